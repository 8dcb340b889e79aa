"""Runs whose moves somebody else picks. The search's own code says which moves there are, and judges each state."""

from collections.abc import Hashable
from contextlib import suppress
from functools import cache, lru_cache
from typing import cast

from everypath.checker.fairness import has_liveness
from everypath.checker.findings import Run
from everypath.checker.limits import Budget, CutShort
from everypath.checker.model import Model, Move, Vector
from everypath.checker.replay import _judge_loop
from everypath.checker.timed import TimedSearch, _Place
from everypath.checker.zones import Zone

_STATES_FOR_SHORTER = 20_000


class Trails(TimedSearch):
    """A tree of runs: a state that is reached again gets a new number. An untimed spec just has no clocks."""

    def __init__(self, model: Model) -> None:
        super().__init__(model, Budget(model.spec.name), exact=True)
        self._starts, self._moves = model.starts(), cache(model.moves)
        self.first = list(range(len(self)))

    def onward(self, number: int) -> list[int]:
        """Check this state, and return those that it leads to."""
        known = len(self)
        self.expand(number, number + 1)
        following = range(known, len(self))
        return [later for later in following if self.model.spec.timed or self.state(later) != self.state(number)]

    def move(self, number: int) -> Move:
        """The one that led to this state."""
        _, _, parent, position = self._states[number]
        return (self._starts if parent < 0 else self._moves(self.state(parent)))[position]

    def failure(self) -> Run | None:
        return _failure(self)

    def stall(self, number: int) -> Run | None:
        """A fair way to miss a liveness goal for ever, among the states that led to this one."""
        spec = self.model.spec
        # A move that overflows would look impossible, and a run that never makes it would look fair.
        if spec.timed or self.findings.overflow or not has_liveness(spec):
            return None
        return _judge_loop(self.model, [self.move(earlier) for earlier in self.ancestors(number)])

    def _add(self, place: _Place, zone: Zone, parent: int, position: int) -> None:
        self._states.append((place, zone, parent, position))


def movers(model: Model) -> list[Hashable]:
    """Each act and timer of each part, and each thing that each channel does."""
    spec = model.spec
    found: list[Hashable] = [
        (index, rule.name)
        for index, part in enumerate(spec.parts)
        for machine in part.machines
        for rule in machine.rules
        if rule.kind in ("may", "after")
    ]
    for index, channel in enumerate(spec.channels, len(spec.parts)):
        found += [(index, kind) for kind in ["deliver"] + ["lose"] * channel.lossy + ["repeat"] * channel.duplicating]
    return list(dict.fromkeys(found))


def mover(move: Move) -> Hashable:
    first = move.steps[0]
    return first.port.component, first.action and (first.action.name or first.action.kind)


def shortest(model: Model, run: Run) -> Run:
    """The shortest failure that needs no movers but this run's, if a small search finds it."""
    if run.loop is not None or len(run.moves) < 2:
        return run
    budget = Budget(model.spec.name, _STATES_FOR_SHORTER)
    search = TimedSearch(model, budget, exact=True, only=_MovesBy(model, set(map(mover, run.moves[1:]))))
    with suppress(CutShort):
        while not search.finished:
            search.advance()
    return _failure(search) or run


class _MovesBy:
    def __init__(self, model: Model, allowed: set[Hashable]) -> None:
        self._moves, self._allowed = lru_cache(1)(model.moves), allowed

    def __contains__(self, place: object) -> bool:
        state, position = cast(tuple[Vector, int], place)
        return mover(self._moves(state)[position]) in self._allowed


def _failure(search: TimedSearch) -> Run | None:
    if not (finding := search.findings.first):
        return None
    run = search.explain(finding)
    return run if search.model.spec.timed else Run(run.name, run.cause, run.moves, run.loop)
