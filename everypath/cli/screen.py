"""Where a run is shown. What is written here came from a model or a command, so a terminal must not obey it."""

import os
import re
import threading
from collections.abc import Iterable
from typing import TextIO

BOLD, DIM, RED, GREEN, YELLOW, CYAN = "1", "2", "31", "32", "33", "36"

# Controls, and the marks that reorder a line. Joiners and wide spaces are part of ordinary prose.
_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_RETURNS = re.compile(r"(?<!\r)\r+(?=\n|\Z)")


class Screen:
    """Unbuffered, so that a thread which is stuck on a full pipe holds no lock that Python needs to exit."""

    def __init__(self, file: TextIO) -> None:
        file.flush()
        self.descriptor, self._encoding = file.fileno(), file.encoding
        self._colours = file.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._in_line = False
        self._lock = threading.Lock()

    def write(self, text: str, style: str = "") -> None:
        if not (text := _OBEYED.sub(lambda match: ascii(match[0])[1:-1], _RETURNS.sub("", text))):
            return
        self._in_line = not text.endswith("\n")
        if style and self._colours:
            text = f"\x1b[{style}m{text}\x1b[0m"
        data = memoryview(text.encode(self._encoding, "backslashreplace"))
        with self._lock:
            while data:
                data = data[os.write(self.descriptor, data) :]

    def line(self, text: str, style: str = "") -> None:
        self.write(f"{text}\n", style)

    def lines(self, styled: Iterable[tuple[str, str]]) -> None:
        for text, style in styled:
            self.line(text, style)

    def end_line(self) -> None:
        if self._in_line:
            self.write("\n")

    def line_was_typed(self) -> None:
        self._in_line = False
