"""The threads that the application knows. The machines name a thread by its key, since a new one has no id yet."""

import os
from collections.abc import Mapping
from itertools import count
from weakref import WeakValueDictionary
lazy from uuid import UUID

from msgspec import Raw, Struct

from everypath.adapters.codex.options import Options


class ThreadEntry:
    def __init__(self, key: str, id: str | None, forked_from: str | None) -> None:
        self.key, self.id, self.forked_from = key, id, forked_from
        self.blank = id is None and forked_from is None
        """Codex has saved nothing of it yet."""


class Order(Struct):
    """What the machines leave out of a run or a message: all that is only passed on to Codex."""

    thread: ThreadEntry
    settings: Mapping[str, object]
    """Parameters for opening the thread."""
    options: Options
    content: Raw | None = None
    """A message's input."""
    method: str = ""
    params: Mapping[str, object] | Raw | None = None
    """Those of a goal, a chore or an errand."""
    workspace: Mapping[str, object] | None = None
    """The user's settings for that sandbox, if a turn has to change to it."""


class Directory:
    """An entry lasts while a handle, a run or a child holds it."""

    def __init__(self) -> None:
        self._by_key: WeakValueDictionary[str, ThreadEntry] = WeakValueDictionary()
        self._by_id: WeakValueDictionary[str, ThreadEntry] = WeakValueDictionary()
        self._numbers = count(1)

    def entry(self, id: str | None = None, *, forked_from: str | None = None) -> ThreadEntry:
        if id is not None and (known := self._by_id.get(id := _canonical(id))):
            return known
        entry = ThreadEntry(id or f"new thread {next(self._numbers)}", id, forked_from)
        self._by_key[entry.key] = entry
        if id is not None:
            self._by_id[id] = entry
        return entry

    def name(self, entry: ThreadEntry, id: str) -> None:
        entry.id, self._by_id[id] = id, entry

    def key(self, id: str) -> str:
        return entry.key if (entry := self._by_id.get(id)) else id

    def id(self, key: str) -> str | None:
        return entry.id if (entry := self._by_key.get(key)) else key


def _canonical(id: str) -> str:
    """Codex takes any spelling of a UUID, and two spellings must not get two leases (O1)."""
    try:
        return str(UUID(id.strip()))
    except ValueError:
        return id


def new_id() -> str:
    return os.urandom(16).hex()
