"""Concrete times for a run that the timed search has found."""

import math
from collections.abc import Iterable, Sequence

from everypath.checker.components import Clock


class Schedule:
    """Moments in order, the first at time 0, and the least nanoseconds between pairs of them."""

    def __init__(self) -> None:
        self.moments = 1
        self._gaps: list[tuple[int, int, int]] = []

    def wait(self, running: Iterable[tuple[Clock, int]]) -> int:
        """Add a moment that these clocks, each with the moment of its start, do not outlast."""
        now = self.moments
        self.moments += 1
        self.at_least(now - 1, now, 0)
        for clock, started in running:
            if clock.high < math.inf:
                self.at_most(started, now, int(clock.high))
        return now

    def at_least(self, first: int, second: int, gap: int) -> None:
        self._gaps.append((first, second, gap))

    def at_most(self, first: int, second: int, gap: int) -> None:
        self._gaps.append((second, first, -gap))

    def grain(self, *others: int) -> int:
        """The largest unit in which every duration is whole. If anything can be late, it can be late by that much."""
        return math.gcd(*others, *(gap for _, _, gap in self._gaps)) or 10**9

    def earliest(self) -> Sequence[int]:
        times = [0] * self.moments
        both_ways = self._gaps + self._gaps[::-1]
        for _ in range(self.moments + 1):
            before = times[:]
            for first, second, gap in both_ways:
                times[second] = max(times[second], times[first] + gap)
            if times == before:
                return times
        raise AssertionError("the timed search found a run that no times fit")
