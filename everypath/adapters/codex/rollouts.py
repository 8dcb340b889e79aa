"""Finds the echoes that an interrupt has swallowed (S3, S4).

Codex saves a message, then lists it in history, then echoes it. On a busy machine an interrupt can abort the turn
between any two of these: the model gets the message with every later turn, and no method shows that. The thread's file
does, and Codex flushes it before it completes an interrupted turn. It is read only if an echo is missing then.
"""

import os
from collections import defaultdict
from contextlib import suppress
from typing import Any

from msgspec import Raw, Struct

from everypath.adapters.codex.shapes import UNREADABLE, decode_json, object_at, text_at


class _Sent(Struct):
    content: Raw
    offset: int
    """The size of the file when the message was sent."""
    echoed: bool = False


class Rollouts:
    """Threads are named by Codex's ids."""

    def __init__(self) -> None:
        self._paths: dict[str, str] = {}
        self._sent: defaultdict[str, dict[str, _Sent]] = defaultdict(dict)

    def opened(self, result: Raw) -> None:
        with suppress(*UNREADABLE):
            thread = object_at(decode_json(result), "thread")
            if (id := text_at(thread, "id")) and (path := text_at(thread, "path")):
                self._paths[id] = path

    def closed(self, thread: str) -> None:
        self._paths.pop(thread, None)
        self._sent.pop(thread, None)

    def sent(self, thread: str, message: str, content: Raw) -> None:
        if path := self._paths.get(thread):
            offset = 0
            with suppress(OSError):  # A new thread has no file yet.
                offset = os.path.getsize(path)
            self._sent[thread][message] = _Sent(content, offset)

    def refused(self, thread: str, message: str) -> None:
        self._sent.get(thread, {}).pop(message, None)

    def echoed(self, thread: str, message: str) -> None:
        if sent := self._sent.get(thread, {}).get(message):
            sent.echoed = True

    def saved_without_echo(self, thread: str) -> list[str]:
        """Call it as a turn completes. The file has no ids, so each entry accounts for one message that it matches."""
        messages = self._sent.pop(thread, {})
        if all(sent.echoed for sent in messages.values()):
            return []
        entries, found = _user_entries(self._paths[thread], min(sent.offset for sent in messages.values())), []
        for id, sent in sorted(messages.items(), key=lambda item: not item[1].echoed):
            parts = decode_json(sent.content)
            if (entry := next((entry for entry in entries if _matches(parts, entry)), None)) is not None:
                entries.remove(entry)
                found += [] if sent.echoed else [id]
        return found


def _user_entries(path: str, offset: int) -> list[list[Any]]:
    """The content of each message in the user's role, from this place on."""
    entries = []
    with suppress(OSError), open(path, "rb") as file:
        file.seek(offset)
        for line in file:
            with suppress(*UNREADABLE):
                row = decode_json(line) if b'"user"' in line else None
                item = object_at(row, "payload")
                if text_at(row, "type") == "response_item" and item.get("role") == "user":
                    entries.append(content if isinstance(content := item.get("content"), list) else [])
    return entries


def _matches(parts: list[dict[str, str]], entry: list[Any]) -> bool:
    """Codex keeps each text as it is, wraps an image in texts of its own, and puts a skill in another entry."""
    texts = {part["text"] for part in parts if "text" in part}
    if texts:
        return texts <= {text_at(part, "text") for part in entry}
    if all(part["type"] == "skill" for part in parts):
        return not entry
    return any(text_at(part, "type") == "input_image" for part in entry)
