"""Breadth-first search in plain Python: for small, deep and narrow models, and as the oracle of the compiled one."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from itertools import pairwise

from everypath.checker.findings import DEADLOCK, NO_DEADLOCK, Finding, Findings, Run
from everypath.checker.limits import Budget
from everypath.checker.model import Model, Move, Vector
from everypath.checker.watches import watches

_POLL_EVERY = 64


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

    def explain(self, finding: Finding) -> Run:
        moves = moves_along(self.model, [self.state(number) for number in self.ancestors(finding.state)])
        return Run(finding.name, finding.cause, [*moves, finding.last] if finding.last else moves)


class PlainSearch(Search):
    def __init__(self, model: Model, budget: Budget) -> None:
        super().__init__(model, budget)
        self.states: list[Vector] = []
        self.numbers: dict[Vector, int] = {}
        self.parents: list[int] = []
        for move in model.starts():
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

    def add(self, state: Vector, parent: int) -> int:
        number = self.numbers.setdefault(state, len(self.states))
        if number == len(self.states):
            self.states.append(state)
            self.parents.append(parent)
        return number

    def expand(self, start: int, stop: int) -> None:
        findings = self.findings
        for number in range(start, stop):
            state = self.states[number]
            for watch in self.watches:
                findings.observe(watch, watch.read(state), number)
            moves, stuck = self.model.moves(state), True
            for move in moves:
                if move.fault:
                    findings.fault(number, move)
                    stuck = False
                elif move.target != state:
                    stuck = False
            if stuck and not self.model.at_rest(state):
                findings.fail(NO_DEADLOCK, DEADLOCK, number)
            self.follow(number, moves)
            if self.budget.max_states or number % _POLL_EVERY == 0:
                self.budget.spend(len(self.states), len(self.levels) - 1)

    def follow(self, number: int, moves: list[Move]) -> None:
        state = self.states[number]
        for target, _, fault in moves:
            if target != state and not fault:
                self.transitions += 1
                if target not in self.numbers:
                    self.add(target, number)


def moves_along(model: Model, states: list[Vector]) -> list[Move]:
    """The start that leads to the first state, and a move to each of the others."""
    if not states:
        return []
    choices = [(model.starts(), states[0]), *((model.moves(source), target) for source, target in pairwise(states))]
    return [next(move for move in moves if move.target == target and not move.fault) for moves, target in choices]
