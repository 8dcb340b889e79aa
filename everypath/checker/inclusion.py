"""The zones of one place, searched by inclusion without comparing every pair."""

from functools import reduce
from operator import attrgetter
from typing import NamedTuple

from everypath.checker.zones import Zone

_LOOSE, _BRANCHES = 24, 5


class _Group(NamedTuple):
    """Like zones, with the greatest and the least of each entry: one test can rule them all out."""

    greatest: int
    least: int
    zones: list[Zone]
    groups: list[_Group]


class Zones(dict[Zone, int]):
    """The zones that no other includes, with the numbers of their states.

    The newest are loose. The others are in trees, each at least twice the size of the next, so that a zone is sorted
    only a logarithmic number of times. A tree may still hold zones that have been removed.
    """

    __slots__ = ("_loose", "_signs", "_trees")

    def __init__(self, signs: int) -> None:
        self._signs = signs
        self._loose: list[Zone] = []
        self._trees: tuple[_Group, ...] = ()

    def includes(self, zone: Zone) -> bool:
        signs = self._signs
        less = signs - zone.packed
        zones, waiting = self._loose, [*self._trees]
        while True:
            for old in zones:
                if (old.packed + less) & signs == signs:
                    return True
            while waiting:
                greatest, _, zones, groups = waiting.pop()
                if (greatest + less) & signs == signs:
                    if not groups:
                        break
                    waiting += groups
            else:
                return False

    def add(self, zone: Zone, number: int) -> list[int]:
        """Remove the zones that the new one includes, and return their numbers."""
        signs = self._signs
        more = signs + zone.packed
        included = [old for old in self._loose if (more - old.packed) & signs == signs]
        for old in included:
            self._loose.remove(old)
        waiting = [*self._trees]
        while waiting:
            _, least, zones, groups = waiting.pop()
            if (more - least) & signs == signs:
                if groups:
                    waiting += groups
                else:
                    included += [old for old in zones if (more - old.packed) & signs == signs and old in self]
        self[zone] = number
        self._loose.append(zone)
        if len(self._loose) == _LOOSE:
            self._plant()
        return [self.pop(old) for old in included]

    def _plant(self) -> None:
        zones, self._loose, trees = self._loose, [], [*self._trees]
        while trees and len(trees[-1].zones) < 2 * len(zones):
            zones += filter(self.__contains__, trees.pop().zones)
        self._trees = (*trees, self._group(sorted(zones, key=attrgetter("packed"))))

    def _group(self, zones: list[Zone]) -> _Group:
        if len(zones) > 2 * _BRANCHES:
            size = max(-(-len(zones) // _BRANCHES), _BRANCHES)
            groups = [self._group(zones[start : start + size]) for start in range(0, len(zones), size)]
            greatest, least = [group.greatest for group in groups], [group.least for group in groups]
        else:
            groups = []
            greatest = least = [zone.packed for zone in zones]
        return _Group(
            reduce(lambda one, other: other ^ self._excess(one, other), greatest),
            reduce(lambda one, other: one ^ self._excess(one, other), least),
            zones,
            groups,
        )

    def _excess(self, one: int, other: int) -> int:
        """The bits in which two matrices differ, in the lanes where the first is the greater."""
        signs = (one + self._signs - other) & self._signs
        return (one ^ other) & ((signs << 1) - (signs >> 63))
