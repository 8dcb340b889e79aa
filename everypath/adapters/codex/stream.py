"""Events that wait for the application to read them."""

import asyncio
import threading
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
        self._lock = threading.Lock()
        self._sleepers: list[threading.Lock] = []
        self._waiters: list[asyncio.Future[None]] = []

    @property
    def full(self) -> bool:
        return self._size >= self._limit

    def push(self, events: Sequence[Event], size: int = 0) -> None:
        with self._lock:
            self._waiting += events
            self._size += min(size, self._limit // 8 + 1)  # One huge item is no sign of a slow reader.
        self._wake()

    def drop(self, count: int) -> None:
        with self._lock:
            if self._waiting and isinstance(last := self._waiting[-1], Dropped):
                self._waiting[-1] = Dropped(count=last.count + count)
                return
        self.push((Dropped(count=count),))

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._wake()

    def refill_here(self) -> bool:
        """From another thread: wait, and take the lot with no trip to the loop. False if only `refill` can go on."""
        while True:
            with self._lock:
                if self.full or self._closed:
                    return False
                if self._waiting or self.ready:
                    self._hand_over()
                    return True
                bell = threading.Lock()
                bell.acquire()
                self._sleepers.append(bell)
            bell.acquire()

    async def refill(self) -> bool:
        """Wait until `ready` has events, or return false because there will be no more."""
        while not (self._waiting or self.ready):
            if self._closed:
                return False
            waiter: asyncio.Future[None] = asyncio.Future()
            self._waiters.append(waiter)
            try:
                await waiter
            finally:
                self._waiters.remove(waiter)
        was_full = self.full
        with self._lock:
            self._hand_over()
        if was_full and self._on_room:
            self._on_room()
        return True

    def _hand_over(self) -> None:
        self.ready.extend(self._waiting)
        self._waiting, self._size = [], 0

    def _wake(self) -> None:
        for waiter in self._waiters:
            if not waiter.done():
                waiter.set_result(None)
        while self._sleepers:
            self._sleepers.pop().release()

    async def read(self, on_cancel: Callable[[], object]) -> AsyncIterator[Event]:
        ready, reader = self.ready, asyncio.current_task()
        cancellations = reader.cancelling() if reader else 0
        try:
            while ready or await self.refill():
                while ready:
                    yield ready.popleft()
        except asyncio.CancelledError:
            on_cancel()
            raise
        except GeneratorExit:  # The loop was left: by `break`, or by a cancellation that struck in its body.
            if reader and reader.cancelling() > cancellations:
                on_cancel()
            raise
