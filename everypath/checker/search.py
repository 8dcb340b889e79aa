"""Breadth-first search in plain Python: for small, deep and narrow models, and as the oracle of the compiled one."""

from abc import ABC, abstractmethod
from array import array
from bisect import bisect_right
from collections.abc import Callable
from itertools import pairwise

from everypath.checker.cycles import KINDS, TAKES, Edges
from everypath.checker.fairness import Labels, has_liveness
from everypath.checker.findings import DEADLOCK, NO_DEADLOCK, Finding, Findings, Run
from everypath.checker.limits import Budget
from everypath.checker.model import Blocked, Model, Move, Vector
from everypath.checker.watches import Reading, watches
lazy from everypath.checker.orbits import concrete, views
lazy from everypath.checker.symmetry import Symmetry


class Search(ABC):
    """States are numbered in the order in which they are found."""

    def __init__(self, model: Model, budget: Budget) -> None:
        self.model, self.budget = model, budget
        self.watches = watches(model)
        self.findings = Findings()
        self.transitions = 0
        self.levels = [0]
        """The number of the first state at each depth. Those before the last entry have been expanded."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def state(self, number: int) -> Vector: ...

    @abstractmethod
    def parent(self, number: int) -> int:
        """A state one level up that leads to this one; -1 for a first state."""

    @abstractmethod
    def expand(self, start: int, stop: int) -> None:
        """Check these states and add their successors."""

    @property
    def finished(self) -> bool:
        return bool(self.findings.failures) or self.levels[-1] == len(self)

    @property
    def reduction(self) -> str:
        return ""

    def mark_used(self) -> None:  # noqa: B027
        """Bring each step's `used` up to date."""

    def advance(self) -> None:
        """Go one level deeper."""
        stop = len(self)
        self.expand(self.levels[-1], stop)
        self.levels.append(stop)

    def depth(self, number: int) -> int:
        return bisect_right(self.levels, number) - 1

    def ancestors(self, number: int) -> list[int]:
        """The shortest way to a state, first state first."""
        numbers = []
        while number >= 0:
            numbers.append(number)
            number = self.parent(number)
        return numbers[::-1]

    def path(self, finding: Finding) -> list[Vector]:
        return [self.state(number) for number in self.ancestors(finding.state)]

    def explain(self, finding: Finding) -> Run:
        moves = moves_along(self.model, self.path(finding))
        return Run(finding.name, finding.cause, [*moves, finding.last] if finding.last else moves)


class GraphSearch(Search):
    """An untimed search. It keeps its edges if there is liveness to check."""

    def __init__(self, model: Model, budget: Budget, symmetry: Symmetry | None = None) -> None:
        super().__init__(model, budget)
        self.symmetry = symmetry
        self.labels = Labels(model) if has_liveness(model.spec) else None
        if symmetry:
            self.watches = views(symmetry, self.watches)

    @property
    @abstractmethod
    def edges(self) -> Edges: ...

    @abstractmethod
    def marks(self, watch: int, mark: Callable[[Reading], int]) -> bytearray:
        """`mark` of what that watch reads in each state."""

    def call[**P](self, kernel: Callable[P, int], *args: P.args, **kwargs: P.kwargs) -> int:
        return kernel(*args, **kwargs)

    @property
    def reduction(self) -> str:
        return "symmetry" if self.symmetry else ""

    def advance(self) -> None:
        super().advance()
        if self.symmetry:
            self.symmetry.verify()

    def mark_used(self) -> None:
        if self.symmetry:
            self.symmetry.spread_use()

    def path(self, finding: Finding) -> list[Vector]:
        path = super().path(finding)
        return concrete(self.symmetry, self.watches, path, finding.name) if self.symmetry and path else path

    def successors(self, number: int, state: Vector) -> list[tuple[Vector, int]]:
        """Each edge's target and label."""
        blocked: list[Blocked] | None = [] if self.labels else None
        moves = self.model.moves(state, None, blocked)
        changes = self.inspect(number, state, moves)
        return list(self.labels.edges(state, moves, blocked or [])) if self.labels else changes

    def inspect(self, number: int, state: Vector, moves: list[Move]) -> list[tuple[Vector, int]]:
        """Note failures and deadlock, and return the moves that change the state, as edges."""
        changes, faulty = [], False
        for move in moves:
            if move.fault:
                self.findings.fault(number, move)
                faulty = True
            elif move.target != state:
                changes.append((move.target, 0))
        if not (changes or faulty or self.model.at_rest(state)):
            self.findings.fail(NO_DEADLOCK, DEADLOCK, number)
        return changes


class PlainSearch(GraphSearch):
    def __init__(self, model: Model, budget: Budget, symmetry: Symmetry | None = None) -> None:
        super().__init__(model, budget, symmetry)
        self.recorded = (array("q"), array("i"), array("i"))
        self.begin()

    def begin(self) -> None:
        self.states: list[Vector] = []
        self.numbers: dict[Vector, int] = {}
        self.parents: list[int] = []
        for move in self.model.starts():
            if move.fault:
                self.findings.fault(-1, move)
            else:
                self.add(move.target, -1)

    def __len__(self) -> int:
        return len(self.states)

    def state(self, number: int) -> Vector:
        return self.states[number]

    def parent(self, number: int) -> int:
        return self.parents[number]

    @property
    def edges(self) -> Edges:
        return Edges(*self.recorded)

    def marks(self, watch: int, mark: Callable[[Reading], int]) -> bytearray:
        return bytearray(map(mark, map(self.watches[watch].read, self.states)))

    def add(self, state: Vector, parent: int) -> int:
        if self.symmetry and state not in self.numbers:
            state = self.symmetry.represent(state)
        number = self.numbers.setdefault(state, len(self.states))
        if number == len(self.states):
            self.states.append(state)
            self.parents.append(parent)
        return number

    def expand(self, start: int, stop: int) -> None:
        findings, numbers = self.findings, self.numbers
        for number in range(start, stop):
            state = self.states[number]
            for watch in self.watches:
                findings.observe(watch, watch.read(state), number)
            successors = self.successors(number, state)
            if self.labels:
                self._record(number, successors)
            else:
                self.transitions += len(successors)
                for target, _ in successors:
                    if target not in numbers:
                        self.add(target, number)
            self.budget.spend(len(numbers), len(self.levels) - 1)

    def _record(self, number: int, successors: list[tuple[Vector, int]]) -> None:
        spans, targets, labels = self.recorded
        spans.extend((len(targets), len(targets) + len(successors)))
        for target, label in successors:
            targets.append(self.add(target, number))
            labels.append(label)
            self.transitions += targets[-1] != number and label % KINDS == TAKES


def moves_along(model: Model, states: list[Vector]) -> list[Move]:
    """The start that leads to the first state, and a move to each of the others."""
    if not states:
        return []
    choices = [(model.starts(), states[0]), *((model.moves(source), target) for source, target in pairwise(states))]
    return [next(move for move in moves if move.target == target and not move.fault) for moves, target in choices]
