"""Events that wait for the application to read them."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence

from everypath.adapters.codex.events import Dropped, Event

BUFFER = 16 << 20
"""How many bytes of Codex's output may wait before a stream is full."""


class Stream:
    """The reader takes over all that waits whenever it has read the last lot, so at most two lots are held."""

    def __init__(self, limit: int, on_room: Callable[[], object] | None = None) -> None:
        self.ready: deque[Event] = deque()
        """The reader's lot, which any thread may take from."""
        self._waiting: list[Event] = []
        self._limit, self._on_room = limit, on_room
        self._size = 0
        self._closed = False
        self._changed = asyncio.Event()

    @property
    def full(self) -> bool:
        return self._size >= self._limit

    def push(self, events: Sequence[Event], size: int = 0) -> None:
        self._waiting += events
        self._size += min(size, self._limit // 8 + 1)  # One huge item is no sign of a slow reader.
        self._changed.set()

    def drop(self, count: int) -> None:
        if self._waiting and isinstance(last := self._waiting[-1], Dropped):
            self._waiting[-1] = Dropped(count=last.count + count)
        else:
            self.push((Dropped(count=count),))

    def close(self) -> None:
        self._closed = True
        self._changed.set()

    async def refill(self) -> bool:
        """Wait until `ready` has events, or return false because there will be no more."""
        while not (self._waiting or self.ready):
            if self._closed:
                return False
            self._changed.clear()
            await self._changed.wait()
        was_full = self.full
        self.ready.extend(self._waiting)
        self._waiting, self._size = [], 0
        if was_full and self._on_room:
            self._on_room()
        return True

    async def read(self, on_cancel: Callable[[], object]) -> AsyncIterator[Event]:
        ready = self.ready
        while True:
            while ready:
                yield ready.popleft()
            try:
                if not await self.refill():
                    return
            except asyncio.CancelledError:
                on_cancel()
                raise
