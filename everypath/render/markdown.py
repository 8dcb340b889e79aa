"""The marked blocks in a user's Markdown. Every byte outside them stays as it is.

<!-- everypath: diagram NAME -->
<!-- everypath: end -->
"""

import re
from collections.abc import Iterator, Sequence
from io import StringIO
from pathlib import Path
from urllib.parse import unquote

from everypath.render.files import picture
from everypath.render.images import DrawingError
from everypath.render.mermaid_source import to_mermaid
from everypath.render.rule_table import to_table
from everypath.runtime.machine import Machine
from everypath.runtime.system import System

END = "<!-- everypath: end -->"
_MARKER = re.compile(r"\ufeff?([ \t>]*)<!--\s*everypath:\s*(\w*)\s*(.*?)\s*-->\s*")
_FENCE = re.compile(r"\ufeff?[ \t>]*(?:(?:[-+*]|\d+[.)])[ \t]+)*(`{3,}(?!.*`)|~{3,})(.*)")
_KINDS = {"diagram": Machine, "table": Machine, "map": System}


class Page:
    def __init__(self, path: Path, subjects: Sequence[Machine | System]) -> None:
        self.path, self._subjects = path, subjects
        self._old = list(StringIO(path.read_bytes().decode(errors="surrogateescape"), newline=""))
        self._new: list[str] = []
        self.blocks = kept = 0
        for first, last in self._blocks():
            self._new += self._old[kept : first + 1] + self._refreshed(first, last)
            self.blocks, kept = self.blocks + 1, last
        self._new += self._old[kept:]

    def is_current(self) -> bool:
        return self._new == self._old

    def render(self) -> bytes:
        return "".join(self._new).encode(errors="surrogateescape")

    def _blocks(self) -> Iterator[tuple[int, int]]:
        """The places of each pair of markers. One in a fenced code block is an example, not a marker."""
        fence, opened = "", None
        for place, line in enumerate(self._old):
            if fenced := _FENCE.match(line):
                closes = fenced[1].startswith(fence) and not fenced[2].strip()
                fence = fenced[1] if not fence else "" if closes else fence
            elif not fence and (marker := _MARKER.fullmatch(line)):
                if marker[2] == "end" and opened is None:
                    raise self._error(place, "this marker ends no block")
                if opened is None:
                    opened = place
                elif marker[2] == "end":
                    yield opened, place
                    opened = None
                else:
                    break
        if opened is not None:
            raise self._error(opened, f"this block needs a line {END}")

    def _refreshed(self, first: int, last: int) -> list[str]:
        marker = _MARKER.fullmatch(self._old[first])
        assert marker
        indent, kind, name = marker.groups()
        if kind not in _KINDS:
            raise self._error(first, f"a block is one of {', '.join(_KINDS)}, not {kind!r}")
        known = [subject for subject in self._subjects if isinstance(subject, _KINDS[kind])]
        named = [subject for subject in known if subject.name in (name, unquote(name))]
        texts = {_content(kind, subject) for subject in named}
        if len(texts) != 1:
            what, names = _KINDS[kind].__name__.lower(), sorted({subject.name for subject in known})
            others = f"only {names}" if names else "nor any other"
            problem = f"different {what}s named {name!r}" if texts else f"no {what} {name!r}, {others}"
            raise self._error(first, f"the targets have {problem}")
        ending = self._old[first][len(self._old[first].rstrip("\r\n")) :]
        lines = [(indent + line).rstrip() + ending for line in ["", *texts.pop().splitlines(), ""]]
        old = self._old[first + 1 : last]
        return old if _gist(old) == _gist(lines) else lines

    def _error(self, place: int, problem: str) -> DrawingError:
        return DrawingError(f"{self.path}:{place + 1}: {problem}")


def _content(kind: str, subject: Machine | System) -> str:
    if kind == "table":
        assert isinstance(subject, Machine)
        return to_table(subject)
    return f"```mermaid\n{to_mermaid(picture(subject))}```"


def _gist(lines: list[str]) -> list[list[str]]:
    """What is left after a Markdown formatter has had its way with blank lines, padding and a table's rule."""
    return [words for line in lines if (words := re.sub("-{4,}", "---", line).split())]
