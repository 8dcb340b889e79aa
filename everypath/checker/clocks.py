"""A part in a timed spec: its local state also says which clocks run, and for how long."""

import math
from collections.abc import Hashable, Mapping
from typing import Any

from everypath.checker.components import Clock, Component, Fault, Outcome
from everypath.checker.parts import FAILURES, MachinePart, SystemPart
from everypath.runtime.errors import DefinitionError

NANOSECONDS = 10**9
MAX_SECONDS = 10 * 366 * 86_400


def nanoseconds(duration: float) -> int:
    if duration > MAX_SECONDS:
        raise DefinitionError(f"a duration in a timed spec can be ten years at most, not {duration:g} s")
    return round(duration * NANOSECONDS)


def clock(name: Hashable, at_least: float, at_most: float) -> Clock:
    return Clock(name, nanoseconds(at_least), at_most if math.isinf(at_most) else nanoseconds(at_most))


def seconds(count: int) -> str:
    return f"{count / NANOSECONDS:.9f}".rstrip("0").rstrip(".") + " s"


class TimedPart(Component):
    """`bounds` are the least and most seconds that acts and timers take, by the name of their handler."""

    def __init__(self, part: MachinePart | SystemPart, bounds: Mapping[str, tuple[float, float]]) -> None:
        self.name, self.moves, self.part, self._bounds = part.name, part.moves, part, bounds
        self._locals: list[tuple[int, tuple[Clock, ...]]] = [(0, ())]
        self._numbers = {self._locals[0]: 0}

    def outcomes(self, local: int, message: int) -> list[Outcome]:
        inner, before = self._locals[local]
        positions = {running.name: position for position, running in enumerate(before)}
        outcomes = self.part.outcomes(inner, message)
        for outcome in outcomes:
            if outcome.action:
                outcome.clock = positions.get(outcome.action.which, -1)
            try:
                running = self._running(before, outcome)
            except FAILURES as error:
                running, outcome.fault = [], Fault.of(error)
            outcome.kept = tuple(position for _, position in running)
            after = (outcome.after, tuple(running for running, _ in running))
            outcome.after = self._numbers.setdefault(after, len(self._locals))
            if outcome.after == len(self._locals):
                self._locals.append(after)
        return outcomes

    def value(self, local: int) -> Any:
        return self.part.value(self._locals[local][0])

    def number(self, value: Any) -> int:
        raise TypeError("a value does not say which clocks run")

    def __len__(self) -> int:
        return len(self._locals)

    def at_rest(self, local: int) -> bool:
        return self.part.at_rest(self._locals[local][0])

    def clocks(self, local: int) -> tuple[Clock, ...]:
        return self._locals[local][1]

    def _running(self, before: tuple[Clock, ...], outcome: Outcome) -> list[tuple[Clock, int]]:
        """The clocks that run after a step, each with its earlier position."""
        running = {old.name: (old, position) for position, old in enumerate(before)}
        for change in outcome.timers:
            if change.seconds is None:
                running.pop(change.id, None)
            else:
                bounds = self._bounds.get(change.id.timer.partition(".")[2], (change.seconds, change.seconds))
                running[change.id] = (clock(change.id, *bounds), -1)
        if self._bounds and isinstance(self.part, MachinePart) and not outcome.fault:
            self._time_acts(self.part, running, outcome)
        return sorted(running.values(), key=lambda entry: repr(entry[0].name))

    def _time_acts(self, part: MachinePart, running: dict[Hashable, tuple[Clock, int]], outcome: Outcome) -> None:
        """An act's clock runs like a timer: while its state and guard hold, and afresh after each time."""
        earlier: dict[Hashable, tuple[Clock, int]]
        earlier = {name: running.pop(name) for name in list(running) if isinstance(name, int)}
        state = part.value(outcome.after)
        for act in part.machine.acts(state):
            if act.rule.name in self._bounds:
                name = part.actions[act].which
                afresh = any(s.edge.rule is act.rule or s.edge.leaves(act.scope, type(state)) for s in outcome.trace)
                fresh = (clock(name, *self._bounds[act.rule.name]), -1)
                running[name] = fresh if afresh else earlier.get(name, fresh)
