"""Sets of clock values, as difference-bound matrices over whole nanoseconds.

Entry (i, j) is the most by which clock i can be ahead of clock j. Clock 0 always reads 0, so column 0 holds the
upper bounds and row 0 the lower ones. Every matrix is tight: no entry can be lowered without losing a value.
"""

from collections.abc import Iterable, Sequence
from operator import add, itemgetter
from struct import Struct

UNBOUNDED = 2**62
"""So far past any duration that it stays past them all when a few are subtracted."""

type Limits = tuple[tuple[int, int], ...]
"""For each clock, the most that anything waits for it to reach, and the most that it may reach."""


class Zone:
    """`packed` holds the matrix in 64-bit lanes, so that one subtraction compares every entry of two zones."""

    __slots__ = ("packed", "uppers")

    def __init__(self, packed: int, uppers: Sequence[int]) -> None:
        self.packed, self.uppers = packed, uppers


class Space:
    """The zones over one list of clocks, each made once."""

    def __init__(self, limits: Limits) -> None:
        size = self.size = len(limits) + 1
        self._layout = Struct(f"<{size * size}q")
        self.signs = int.from_bytes(self._layout.pack(*[-(2**63)] * (size * size)), "little")
        self._highs = [high for _, high in limits]
        self._bounded = [i for i, (_, high) in enumerate(limits, 1) if high < UNBOUNDED]
        self._endless = [i for i, (_, high) in enumerate(limits, 1) if high == UNBOUNDED]
        self._loose = [(i, low, high) for i, (low, high) in enumerate(limits, 1) if low < high]
        self._zones: dict[bytes, Zone] = {}

    def matrix(self, zone: Zone) -> Sequence[int]:
        return self._layout.unpack((zone.packed ^ self.signs).to_bytes(self._layout.size, "little"))

    def allows(self, zone: Zone, clock: int, at_least: int, at_most: Iterable[tuple[int, int]]) -> bool:
        """Whether one clock can have reached a value while each of some others is still within its own."""
        if zone.uppers[clock] < at_least:
            return False
        matrix, row = self.matrix(zone), clock * self.size
        return all(most + min(matrix[other], matrix[row + other] - at_least) >= 0 for other, most in at_most)

    def settle(self, matrix: list[int]) -> Zone:
        """Let time pass for as long as every clock allows, and then extrapolate."""
        size, highs = self.size, self._highs
        starts = range(size + 1, size * size, size)
        matrix[size::size] = [min(map(add, matrix[start : start + size - 1], highs)) for start in starts]  # noqa: B912
        if self._loose:
            self._extrapolate(matrix)
        raw = self._layout.pack(*matrix)
        if (zone := self._zones.get(raw)) is None:
            zone = self._zones[raw] = Zone(int.from_bytes(raw, "little") ^ self.signs, matrix[::size])
        return zone

    def _extrapolate(self, matrix: list[int]) -> None:
        """Add the values that can do nothing which those in the zone cannot, so that zones are few and finite.

        A clock with no deadline may as well read less, and one that has been waited for long enough may as well
        read more.
        """
        size = self.size
        for clock in self._endless:
            matrix[clock::size] = matrix[::size]
            matrix[clock * size + clock] = 0
        for clock, low, high in self._loose:
            start = clock * size
            old = matrix[start : start + size]
            if max(old) < low:
                continue
            waited = -matrix[clock] >= low
            most = high if waited or old[0] >= low else old[0]
            row = [UNBOUNDED] * size if most == UNBOUNDED else [most + entry for entry in matrix[:size]]
            for other in () if waited else self._bounded:
                if other != clock and (lead := old[other]) < low:
                    through = matrix[other * size : other * size + size]
                    row = [a if a < lead + b else lead + b for a, b in zip(row, through)]  # noqa: B905
            row[clock] = 0
            matrix[start : start + size] = row


class Jump(dict[Zone, Zone]):
    """What a move does to each zone: wait until `clock` reads `low`, start and stop clocks, and let time pass.

    `kept` has, for each clock afterwards, its number before, or 0 if it starts now.
    """

    __slots__ = ("_clock", "_low", "_pick", "_source", "_target")

    def __init__(self, source: Space, clock: int, low: int, kept: Sequence[int], target: Space) -> None:
        self._source, self._clock, self._low, self._target = source, clock, low, target
        # The spare entry at the end keeps the result a tuple when there is no clock.
        self._pick = itemgetter(*[i * source.size + j for i in (0, *kept) for j in (0, *kept)], 0)

    def __missing__(self, zone: Zone) -> Zone:
        matrix, size, clock, low = self._source.matrix(zone), self._source.size, self._clock, self._low
        if -matrix[clock] < low:
            through = matrix[clock * size : clock * size + size]
            sums = [upper + entry for upper in [upper - low for upper in zone.uppers] for entry in through]
            matrix = [a if a < b else b for a, b in zip(matrix, sums)]  # noqa: B905
        after = self[zone] = self._target.settle(list(self._pick(matrix)[:-1]))
        return after
