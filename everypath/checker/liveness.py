"""Eventually, leads-to and infinitely-often: each fails if a fair run can avoid its goal for ever."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from everypath.checker.buffers import zeros
from everypath.checker.cycles import AGAIN, KINDS, OUT, RESTARTS, ROOT, TAKES, WAITS, Units, Walk, find_knots
from everypath.checker.fairness import LIVENESS
from everypath.checker.findings import Run
from everypath.checker.search import GraphSearch, moves_along
from everypath.checker.spec import Property
from everypath.checker.watches import Reading

_FUEL = 20_000
_NEXT_ROUND = bytes(ROOT if mark & AGAIN else OUT for mark in range(256))
_CAUSES = {
    "eventually": "the test at {} is never true in this run",
    "leads_to": "the trigger at {} has held, and the test is never true from then on",
    "infinitely_often": "the test at {} is never true again",
}


def check_liveness(search: GraphSearch, undecided: set[str]) -> None:
    """Judge each property on a finished search, and take its name out of `undecided`."""
    findings = search.findings
    groups: dict[str, list[tuple[int, int]]] = {}
    for number, watch in enumerate(search.watches):
        for index, declared in enumerate(watch.properties):
            if declared.kind in LIVENESS:
                groups.setdefault(declared.name, []).append((number, index))
    for name, group in groups.items():
        for number, index in group:
            declared = search.watches[number].properties[index]
            marks = search.marks(number, _marker(declared, index))
            if declared.kind == "eventually":
                for start in range(search.levels[1]):
                    marks[start] = marks[start] or ROOT
            knots = _knots(search, bytearray(marks))
            if knots is not None:
                cause = _CAUSES[declared.kind].format(declared.where)
                findings.lasso = findings.lasso or _Lasso(search, marks, knots).run(name, cause)
                findings.fail(name, cause, -1)
                break
        undecided.discard(name)


def _marker(declared: Property, index: int) -> Callable[[Reading], int]:
    def mark(reading: Reading) -> int:
        result = reading[index]
        assert isinstance(result, tuple)
        holds, triggered = result
        return OUT if holds else ROOT if triggered or declared.kind == "infinitely_often" else 0

    return mark


def _knots(search: GraphSearch, marks: bytearray) -> memoryview | None:
    """For each state that a root leads to, the number of its fair component or 0. None if there is none."""
    assert search.labels
    budget, states, strong = search.budget, len(search), search.labels.strong
    units = Units(strong, bytearray(len(strong)), zeros("i", len(strong), budget), zeros("i", len(strong), budget))
    knots, order, stack, path, lows = (zeros("i", states, budget) for _ in range(5))
    cursors = zeros("q", states, budget)
    while ROOT in marks:
        walk = Walk(zeros("q", 3, budget), order, stack, path, lows, cursors)
        while not search.call(find_knots, search.edges, units, marks, knots, walk, states, _FUEL):
            budget.poll()
        marks = marks.translate(_NEXT_ROUND)
    blocks = (knots[start : start + _FUEL].tobytes() for start in range(0, states, _FUEL))
    return knots if any(block != bytes(len(block)) for block in blocks) else None


class _Lasso:
    """A stem from the earliest trigger that fails, and a loop that goes out of its way only to be fair."""

    def __init__(self, search: GraphSearch, marks: bytearray, knots: memoryview) -> None:
        assert search.labels
        self._search, self._labels, self._marks, self._knots = search, search.labels, marks, knots
        self._edges = search.edges

    def run(self, name: str, cause: str) -> Run:
        search, marks = self._search, self._marks
        roots = (state for state, mark in enumerate(marks) if mark == ROOT)
        route = self._route(roots, lambda state: not marks[state] & OUT, self._knots.__getitem__)
        stem = [*search.ancestors(route[0]), *route[1:]]
        moves = moves_along(search.model, [search.state(state) for state in stem])
        for source, target, label in self._loop(stem[-1]):
            after = search.state(target)
            options = (move for move in search.model.moves(search.state(source)) if move.target == after)
            moves.append(next(move for move in options if label is None or label in self._labels.of(move)))
        return Run(name, cause, moves, len(stem))

    def _loop(self, start: int) -> list[tuple[int, int, int | None]]:
        """Each move as its source, its target and the label that it must have."""
        knot = self._knots[start]

        def inside(state: int) -> bool:
            return self._knots[state] == knot

        loop: list[tuple[int, int, int | None]] = []
        here = start
        while (unit := self._owed({start, *(target for _, target, _ in loop)}, loop)) or here != start:
            goal = (lambda state: self._relief(unit, state, inside) is not None) if unit else start.__eq__
            route = self._route([here], inside, goal)
            loop += [(source, target, None) for source, target in pairwise(route)]
            here = route[-1]
            if unit:
                for target, label in self._relief(unit, here, inside) or ():
                    loop.append((here, target, label))
                    here = target
        return loop

    def _owed(self, states: set[int], loop: list[tuple[int, int, int | None]]) -> int:
        """A unit that this loop is unfair to, or 0."""
        served = {label // KINDS for _, _, label in loop if label}
        possible = {label // KINDS for state in states for _, label in self._out(state) if label % KINDS == TAKES}
        always = set.intersection(*map(self._wanted, states))
        return min((u for u in possible - served if u and (self._labels.strong[u] or u in always)), default=0)

    def _relief(self, unit: int, state: int, inside: Callable[[int], bool]) -> list[tuple[int, int]] | None:
        """The edge from here that serves the unit; none if just being here does; None if it cannot be served here."""
        if not self._labels.strong[unit] and unit not in self._wanted(state):
            return []
        edges = (edge for edge in self._out(state) if edge[1] // KINDS == unit and edge[1] % KINDS != WAITS)
        return next(([edge] for edge in edges if inside(edge[0])), None)

    def _wanted(self, state: int) -> set[int]:
        return {label // KINDS for _, label in self._out(state) if label % KINDS != RESTARTS}

    def _out(self, state: int) -> Iterator[tuple[int, int]]:
        spans, targets, labels = self._edges
        return ((targets[edge], labels[edge]) for edge in range(spans[2 * state], spans[2 * state + 1]))

    def _route(self, roots: Iterable[int], allowed: Callable[[int], bool], goal: Callable[[int], object]) -> list[int]:
        """The shortest way to the goal from the first root that has one."""
        spans, targets, _ = self._edges
        came_from: dict[int, int] = {}
        for root in roots:
            if came_from.setdefault(root, -1) != -1:
                continue
            queue = [root]
            for state in queue:
                if goal(state):
                    route = [state]
                    while route[-1] != root:
                        route.append(came_from[route[-1]])
                    return route[::-1]
                for edge in range(spans[2 * state], spans[2 * state + 1]):
                    if (target := targets[edge]) not in came_from and allowed(target):
                        came_from[target] = state
                        queue.append(target)
                self._search.budget.poll()
        raise AssertionError("a fair component has a way to each of its states")
