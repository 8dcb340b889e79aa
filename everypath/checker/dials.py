"""Which clocks run in a state of a timed model, and how a move hands them on."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from itertools import accumulate
from operator import call

from everypath.checker.clocks import nanoseconds
from everypath.checker.components import Clock, Component, Fault
from everypath.checker.model import Model, Move, Vector
from everypath.checker.spec import Property
from everypath.checker.zones import UNBOUNDED, Jump, Limits, Space


class Promise:
    """A `within` property, and where its reading is."""

    def __init__(self, declared: Property, watch: int, position: int) -> None:
        assert declared.within is not None
        self.declared, self.watch, self.position = declared, watch, position
        self.limit = nanoseconds(declared.within)
        self.clock = Clock(declared.name, self.limit + 1, math.inf)

    def is_owed(self, reading: tuple[bool, bool] | Fault, was_owed: bool, at_start: bool) -> bool:
        if isinstance(reading, Fault) or reading[0]:
            return False
        kind = self.declared.kind
        return was_owed or reading[1] or kind == "infinitely_often" or (kind == "eventually" and at_start)


class Dial:
    """The clocks that run, numbered from 1: each component's in turn, and then one for each promise that is owed."""

    def __init__(self, clocks: list[Clock], offsets: list[int], owed: tuple[Promise, ...], space: Space) -> None:
        self.clocks, self.owed, self.space = clocks, owed, space
        self.offsets = offsets
        """The number of each component's first clock, and then of the first promise's."""

    def awaited(self, move: Move) -> int:
        """The clock that a move waits for, or 0."""
        first = move.steps[0]
        return 0 if first.clock < 0 else self.offsets[first.port.component] + first.clock

    def kept(self, move: Move, after: Dial) -> tuple[int, ...]:
        """For each clock that runs after a move, its number before, or 0 if it starts then."""
        offsets = self.offsets
        numbers: list[Sequence[int]] = list(map(range, offsets, offsets[1:]))  # noqa: B912
        for step in move.steps:
            before = numbers[step.port.component]
            numbers[step.port.component] = [0 if position < 0 else before[position] for position in step.kept]
        numbers.append([offsets[-1] + self.owed.index(p) if p in self.owed else 0 for p in after.owed])
        return tuple([number for group in numbers for number in group])


class Dials:
    """Many states have one dial, and many dials one space, so that most work on zones is done only once.

    Extrapolation keeps how close a clock is to its deadline only if it is `exact`.
    """

    def __init__(self, model: Model, exact: Callable[[Clock], bool]) -> None:
        self._components, self._exact = model.components, exact
        self._shapes = [_shapes(component) for component in model.components]
        self._dials: dict[Hashable, Dial] = {}
        self._space = cache(Space)
        self._jump = cache(Jump)
        self._jumps: dict[Hashable, Jump] = {}

    def of(self, vector: Vector, owed: tuple[Promise, ...]) -> Dial:
        key = (*map(call, self._shapes, vector), owed)  # noqa: B912
        if (dial := self._dials.get(key)) is None:
            groups = [component.clocks(local) for component, local in zip(self._components, vector, strict=True)]
            clocks = [clock for group in groups for clock in group] + [promise.clock for promise in owed]
            limits: Limits = tuple([self._limits(clock) for clock in clocks])
            offsets = list(accumulate(map(len, groups), initial=1))
            dial = self._dials[key] = Dial(clocks, offsets, owed, self._space(limits))
        return dial

    def jump(self, before: Dial, move: Move, clock: int, after: Dial) -> Jump:
        key = (before, clock, after, *[(step.port.component, step.kept) for step in move.steps if step.kept])
        if (jump := self._jumps.get(key)) is None:
            low = before.clocks[clock - 1].low if clock else 0
            jump = self._jumps[key] = self._jump(before.space, clock, low, before.kept(move, after), after.space)
        return jump

    def _limits(self, clock: Clock) -> tuple[int, int]:
        if math.isinf(clock.high):
            return clock.low, UNBOUNDED
        return int(clock.high) if self._exact(clock) else clock.low, int(clock.high)


def _shapes(component: Component) -> Callable[[int], int]:
    """A number for each list of clocks that its local states have."""
    numbers: dict[tuple[Clock, ...], int] = {}
    return cache(lambda local: numbers.setdefault(component.clocks(local), len(numbers)))
