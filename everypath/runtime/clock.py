"""Time, as a driver sees it. An asyncio event loop is a `Clock`, and so is `VirtualClock`."""

import heapq
from collections.abc import Callable
from itertools import count
from typing import Protocol

from everypath.runtime.errors import DefinitionError
from everypath.runtime.rules import check_seconds

MAX_INSTANT_CHAIN = 1000
"""The longest chain of alarms, each set by the one before, that may fire with no time passing."""


class Alarm(Protocol):
    def cancel(self) -> None: ...


class Clock(Protocol):
    def time(self) -> float: ...
    def call_later(self, delay: float, callback: Callable[[], object], /) -> Alarm: ...


class VirtualClock:
    """Time that passes only in `advance`, so that a test of a 30 s timeout takes none."""

    def __init__(self) -> None:
        self._now = 0.0
        self._order = count()
        self._due: list[tuple[float, int]] = []
        self._callbacks: dict[int, Callable[[], object]] = {}

    def time(self) -> float:
        return self._now

    def call_later(self, delay: float, callback: Callable[[], object], /) -> Alarm:
        if len(self._due) > 2 * len(self._callbacks) + 64:
            # Mostly cancelled alarms, which would otherwise stay until they are due.
            self._due = sorted(entry for entry in self._due if entry[1] in self._callbacks)
        number = next(self._order)
        self._callbacks[number] = callback
        heapq.heappush(self._due, (_to_nanoseconds(self._now + delay), number))
        return _VirtualAlarm(self._callbacks, number)

    def advance(self, seconds: float) -> None:
        """Let time pass, firing each alarm at its own moment; those that tie fire in the order they were set."""
        until = _to_nanoseconds(self._now + check_seconds(seconds, "the time to advance"))
        chain, newest = 0, -1
        while self._due and self._due[0][0] <= until:
            moment, number = self._due[0]
            if moment > self._now or number > newest:
                chain, newest = 0 if moment > self._now else chain + 1, next(self._order)
                if chain > MAX_INSTANT_CHAIN:
                    raise DefinitionError(f"time cannot pass {moment} s: a timer of 0 s restarts without end")
            heapq.heappop(self._due)
            self._now = max(self._now, moment)
            if callback := self._callbacks.pop(number, None):
                callback()
        self._now = max(self._now, until)


class _VirtualAlarm:
    def __init__(self, callbacks: dict[int, Callable[[], object]], number: int) -> None:
        self._callbacks, self._number = callbacks, number

    def cancel(self) -> None:
        self._callbacks.pop(self._number, None)


def _to_nanoseconds(seconds: float) -> float:
    # So that 0.7 s and then 0.1 s reach an alarm at 0.8 s.
    return round(seconds, 9)
