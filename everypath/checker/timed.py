"""Breadth-first search with real durations. A state is a place (local states, and what is owed) and a zone.

Each `within` property that is owed has a clock of its own, and is broken if that clock can pass its limit. That
proves something only if time goes on, so it must be able to by nothing but the moves that are due. If a due move is
blocked, or moves that take no time follow each other without end, that is a timelock.
"""

import math
from collections.abc import Container, Sequence

from everypath.checker.clocks import seconds
from everypath.checker.components import Clock
from everypath.checker.dials import Dial, Dials, Promise
from everypath.checker.findings import DEADLOCK, NO_DEADLOCK, NO_TIMELOCK, Finding, Findings, Run
from everypath.checker.inclusion import Zones
from everypath.checker.limits import Budget
from everypath.checker.model import Model, Move, Step, Vector
from everypath.checker.schedule import Schedule
from everypath.checker.search import Search
from everypath.checker.zones import Jump, Zone
from everypath.runtime.dispatcher import TimerId

_POLL_EVERY = 64
_ZENO = "time stands still, because moves that take no time follow each other without end"


class _Place:
    __slots__ = ("blocked", "dial", "due", "exits", "first", "vector", "zones")

    def __init__(self, vector: Vector, dial: Dial) -> None:
        self.vector, self.dial = vector, dial
        self.first = -1
        """The number of its first state."""
        self.zones = Zones(dial.space.signs)
        self.exits: list[_Exit] | None = None
        self.due: Sequence[tuple[int, int]] = ()
        """Each clock whose move can be made when its time is up, with the last moment before that."""
        self.blocked: Sequence[int] = ()
        """The clocks whose move cannot."""


class _Exit:
    """A move from a place. Where it leads is worked out when time first allows it."""

    __slots__ = ("clock", "jump", "low", "move", "position", "target", "urgent")
    jump: Jump
    target: _Place

    def __init__(self, move: Move, position: int, clock: int, low: int, urgent: bool) -> None:
        self.move: Move | None = move
        self.position, self.clock, self.low, self.urgent = position, clock, low, urgent


class _StartAgain(Exception):
    """Extrapolation has forgotten how close a clock is to its deadline, and that turns out to matter."""


class TimedSearch(Search):
    """With `exact`, it never has to start again, and may need more states.

    With `only`, it makes no moves but those that take no time and those listed, by state and position.
    """

    def __init__(
        self, model: Model, budget: Budget, *, exact: bool = False, only: Container[tuple[Vector, int]] | None = None
    ) -> None:
        super().__init__(model, budget)
        self._promises = [
            Promise(declared, index, position)
            for index, watch in enumerate(self.watches)
            for position, declared in enumerate(watch.properties)
            if declared.within is not None
        ]
        self._all_exact, self._only = exact, only
        self._exact: set[Clock] = set()
        self._taken: set[Step] = set()
        self._start()

    def __len__(self) -> int:
        return len(self._states)

    def state(self, number: int) -> Vector:
        return self._states[number][0].vector

    def parent(self, number: int) -> int:
        return self._states[number][2]

    def advance(self) -> None:
        try:
            super().advance()
        except _StartAgain:
            self._start()
        if self.finished:
            self._find_zeno()

    def mark_used(self) -> None:
        """The model has also marked the moves that time never allows."""
        for port in self.model.ports.values():
            for steps in port.values():
                for step in steps:
                    step.used = step in self._taken

    def expand(self, start: int, stop: int) -> None:
        self._next_level = stop
        for number in range(start, stop):
            if number in self._covered:
                self._covered.remove(number)
                continue
            place, zone, _, _ = self._states[number]
            exits = self._open(place, number) if place.exits is None else place.exits
            if place.dial.owed or place.blocked:
                self._check_waiting(place, zone, number)
            uppers = zone.uppers
            for way in exits:
                if uppers[way.clock] < way.low:
                    continue
                if move := way.move:
                    self._taken.update(move.steps)
                    if move.fault:
                        self.findings.fault(number, move)
                        continue
                    way.target = self._place(move.target, place)
                    way.jump = self._dials.jump(place.dial, move, way.clock, way.target.dial)
                    way.move = None
                self.transitions += 1
                if (after := way.jump[zone]) not in way.target.zones:
                    self._add(way.target, after, number, way.position)
            if self.budget.max_states or number % _POLL_EVERY == 0:
                self.budget.spend(len(self._states), len(self.levels) - 1)

    def explain(self, finding: Finding) -> Run:
        if finding.state < 0:
            assert finding.last
            return Run(finding.name, finding.cause, [finding.last], times=[0])
        path = [self._states[number] for number in self.ancestors(finding.state)]
        places, positions, loop = [state[0] for state in path], [state[3] for state in path], None
        if finding.cause == _ZENO:
            seen: dict[_Place, int] = {}
            while places[-1] not in seen:
                seen[places[-1]] = len(places)
                way = next(way for way in places[-1].exits or () if way.urgent)
                places.append(way.target)
                positions.append(way.position)
            loop = seen[places[-1]]
        moves = [self.model.starts()[positions[0]]]
        moves += [self.model.moves(place.vector)[at] for place, at in zip(places, positions[1:], strict=False)]
        moves += [finding.last] if finding.last else []

        schedule, started = Schedule(), [0] * (len(places[0].dial.clocks) + 1)
        for index, (place, move) in enumerate(zip(places, moves[1:], strict=False), 1):
            now = started[0] = schedule.wait(zip(place.dial.clocks, started[1:], strict=True))
            if clock := place.dial.awaited(move):
                schedule.at_least(started[clock], now, place.dial.clocks[clock - 1].low)
            if not move.fault:
                started = [started[clock] for clock in (0, *place.dial.kept(move, places[index].dial))]
        cause = finding.cause or self._wait_out(self._endings[finding.name], places[-1], schedule, started)
        return Run(finding.name, cause, moves, loop, schedule.earliest())

    def _start(self) -> None:
        self._dials = Dials(self.model, lambda clock: self._all_exact or clock in self._exact)
        self._places: dict[tuple[Vector, tuple[Promise, ...]], _Place] = {}
        self._states: list[tuple[_Place, Zone, int, int]] = []
        """Each with its parent, and the position of the move from there."""
        self._covered: set[int] = set()
        self._endings: dict[str, Promise | int] = {}
        """For a failure that takes a wait after the last move, the promise or the blocked clock to wait for."""
        self.findings = Findings()
        self._next_level = self.transitions = 0
        self.levels = [0]
        for position, move in enumerate(self.model.starts()):
            self._taken.update(move.steps)
            if move.fault:
                self.findings.fault(-1, move)
            else:
                place = self._place(move.target, None)
                self._add(place, place.dial.space.settle([0] * place.dial.space.size**2), -1, position)

    def _place(self, vector: Vector, before: _Place | None) -> _Place:
        owed: tuple[Promise, ...] = ()
        for promise in self._promises:
            reading = self.watches[promise.watch].read(vector)[promise.position]
            if promise.is_owed(reading, before is not None and promise in before.dial.owed, before is None):
                owed += (promise,)
        if (place := self._places.get((vector, owed))) is None:
            place = self._places[vector, owed] = _Place(vector, self._dials.of(vector, owed))
        return place

    def _add(self, place: _Place, zone: Zone, parent: int, position: int) -> None:
        if place.zones.includes(zone):
            return
        for number in place.zones.add(zone, len(self._states)):
            # One that is nearer to the start is still expanded, so that a counterexample is the shortest.
            if number >= self._next_level:
                self._covered.add(number)
        self._states.append((place, zone, parent, position))

    def _open(self, place: _Place, number: int) -> list[_Exit]:
        """Check what does not depend on time, and list the moves."""
        vector, clocks, offsets = place.vector, place.dial.clocks, place.dial.offsets
        place.first = number
        for watch in self.watches:
            self.findings.observe(watch, watch.read(vector), number)
        place.exits, free, stuck = [], set(), True
        for position, move in enumerate(self.model.moves(vector)):
            low, urgent = 0, False
            if clock := place.dial.awaited(move):
                low, action = clocks[clock - 1].low, move.steps[0].action
                if action and action.kind != "repeat":
                    free.add(clock)
                    urgent = clocks[clock - 1].high == 0
            stuck = stuck and move.target == vector and not move.fault
            if self._only is None or urgent or (vector, position) in self._only:
                place.exits.append(_Exit(move, position, clock, low, urgent))
        if stuck and not self.model.at_rest(vector):
            self.findings.fail(NO_DEADLOCK, DEADLOCK, number)
        if len(free) < offsets[-1] - 1:
            self._note_blocked(place, offsets, free)
        return place.exits

    def _note_blocked(self, place: _Place, offsets: Sequence[int], free: set[int]) -> None:
        deadlines = {i: clock for i, clock in enumerate(place.dial.clocks, 1) if clock.high < math.inf}
        for index, channel in enumerate(self.model.spec.channels, len(self.model.spec.parts)):
            for behind in range(offsets[index] + 1, offsets[index + 1]) if channel.ordered else ():
                deadlines.pop(behind, None)  # It is never due before the message at the head.
        place.blocked = [i for i in deadlines if i not in free]
        if place.blocked:
            place.due = [(i, int(clock.high) - 1) for i, clock in deadlines.items() if i in free]
            loose = {deadlines[i] for i in place.blocked if deadlines[i].low < deadlines[i].high}
            if not (self._all_exact or loose <= self._exact):
                self._exact |= loose
                raise _StartAgain

    def _check_waiting(self, place: _Place, zone: Zone, number: int) -> None:
        for promise, upper in zip(reversed(place.dial.owed), reversed(zone.uppers), strict=False):
            if upper > promise.limit:
                self._fail_waiting(promise.declared.name, promise, number)
        for clock in place.blocked:
            if place.dial.space.allows(zone, clock, int(place.dial.clocks[clock - 1].high), place.due):
                self._fail_waiting(NO_TIMELOCK, clock, number)

    def _fail_waiting(self, name: str, ending: Promise | int, number: int) -> None:
        """The cause names a time, so `explain` words it."""
        self._endings.setdefault(name, ending)
        self.findings.fail(name, "", number)

    def _find_zeno(self) -> None:
        if self.findings.failures:
            return
        sources: dict[_Place, list[_Place]] = {}
        trapped: set[_Place] = set()
        for place in self._places.values():
            urgent = [way for way in place.exits or () if way.urgent]
            if urgent and not any(way.move for way in urgent):
                trapped.add(place)
                for way in urgent:
                    sources.setdefault(way.target, []).append(place)
        free = [place for place in sources if place not in trapped]
        while free:
            escaping = trapped.intersection(sources.get(free.pop(), ()))
            trapped -= escaping
            free += escaping
        if trapped:
            self.findings.fail(NO_TIMELOCK, _ZENO, min(place.first for place in trapped))

    def _wait_out(self, ending: Promise | int, place: _Place, schedule: Schedule, started: list[int]) -> str:
        """Schedule the wait that ends a counterexample, and say what is wrong then."""
        end = schedule.wait(zip(place.dial.clocks, started[1:], strict=True))
        if isinstance(ending, Promise):
            since = started[place.dial.owed.index(ending) - len(place.dial.owed)]
            schedule.at_least(since, end, ending.limit + schedule.grain(ending.limit))
            times = schedule.earliest()
            return (
                f"the test at {ending.declared.where} must hold within {seconds(ending.limit)} "
                f"of {seconds(times[since])}, and can still be false at {seconds(times[end])}"
            )
        schedule.at_least(started[ending], end, int(place.dial.clocks[ending - 1].high))
        grain = schedule.grain()
        for clock, most in place.due:
            schedule.at_most(started[clock], end, most + 1 - grain)
        due = self._describe(place, ending)
        return f"time stands still at {seconds(schedule.earliest()[end])}, because {due} is due and cannot happen"

    def _describe(self, place: _Place, clock: int) -> str:
        index = sum(offset <= clock for offset in place.dial.offsets) - 1
        name, owner = place.dial.clocks[clock - 1].name, self.model.components[index].name
        if isinstance(name, TimerId):
            return f"the timer {name.timer.partition('.')[2]} of {owner}"
        if isinstance(name, int):
            return f"the act {self.model.spec.parts[index].machines[0].rules[name].name} of {owner}"
        return f"a delivery by the {owner}"
