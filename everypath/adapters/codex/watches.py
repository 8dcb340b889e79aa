"""Listeners for the events that belong to no run."""

from collections.abc import AsyncIterator
from typing import Self

from everypath.adapters.codex.directory import ThreadEntry
from everypath.adapters.codex.errors import ClientClosed
from everypath.adapters.codex.events import Event
from everypath.adapters.codex.portal import Portal
from everypath.adapters.codex.stream import Stream
from everypath.adapters.codex.translation import Batch


class Watches:
    def __init__(self, portal: Portal, buffer: int) -> None:
        self.portal, self.buffer = portal, buffer
        self._by_thread: dict[str, set[AsyncWatch]] = {}
        self._mortal: set[AsyncWatch] = set()
        self._closed = False

    def add(self, watch: AsyncWatch) -> None:
        if self._closed:
            raise ClientClosed("the client is closed")
        self._by_thread.setdefault(watch._key, set()).add(watch)

    def remove(self, watch: AsyncWatch) -> None:
        watch._stream.close()
        self._mortal.discard(watch)
        watchers = self._by_thread.get(watch._key, set())
        watchers.discard(watch)
        if not watchers:
            self._by_thread.pop(watch._key, None)

    def end_with_child(self, watch: AsyncWatch) -> None:
        self._mortal.add(watch)

    def lose_child(self) -> None:
        while self._mortal:
            self.remove(self._mortal.pop())

    def tell(self, thread: str, batch: Batch) -> None:
        for watch in self._by_thread.get(thread, ()):
            if watch._stream.full:
                watch._stream.drop(len(batch.events))
            else:
                watch._stream.push(batch.events, batch.size)

    def close(self) -> None:
        self._closed = True
        for watch in [watch for watchers in self._by_thread.values() for watch in watchers]:
            self.remove(watch)


class AsyncWatch:
    """Iterate it for events from now on. Close it, or use it in a `with` block."""

    def __init__(self, watches: Watches, thread: ThreadEntry | None) -> None:
        self._watches, self._thread = watches, thread
        self._key = thread.key if thread else ""
        self._stream = Stream(watches.buffer)
        watches.portal.call(watches.add, self)

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._stream.read(self.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._watches.portal.call(self._watches.remove, self)
