"""Partial-order reduction: where moves cannot affect each other, try them in one order only.

A root is a component's own moves, with their cascades. In each state the search follows a stubborn set of roots: one
that no moves of the others can enable, disable or change. Who may send to whom is learnt as the search goes. The
first move to send somewhere new is found like any broken invariant, so a round that learns nothing has missed nothing.
"""

from collections.abc import Iterator

from everypath.checker.channels import Queue
from everypath.checker.findings import Findings
from everypath.checker.limits import Budget
from everypath.checker.model import Blocked, Model, Move, Vector
from everypath.checker.search import PlainSearch

_FULL = -1


class StubbornSearch(PlainSearch):
    """Sets of roots are bit masks."""

    def __init__(self, model: Model, budget: Budget) -> None:
        super().__init__(model, budget)
        self.expanded = self.possible = self.skipped = 0
        """States, their moves and the moves left out, over all rounds."""
        components = range(len(model.components))
        self._own = [sum(1 << root for root, port in enumerate(model.own) if port.component == c) for c in components]
        self._senders, self._watchers = [0] * len(components), [0] * len(components)
        self._learnt = False
        self._onward: list[Vector | None] = []
        """For each state, a successor that was followed, or None once it is known to lead to a fully expanded one."""
        self._anchored = 0
        channels = [c.channel if isinstance(c, Queue) else None for c in model.components]
        # Handing over commutes with a send that was accepted, unless what is sent can vanish.
        self._sends_commute = [
            c is not None and c.full != "drop" and not (c.lossy and c.duplicating and not c.ordered) for c in channels
        ]
        # No send changes what this channel does next, and making room early hides no overflow.
        self._head_decides = [c is not None and c.ordered and not c.lossy and c.full == "block" for c in channels]
        self._update_watchers()

    @property
    def reduction(self) -> str:
        return "partial order" if self.skipped else ""

    def depth(self, number: int) -> int:
        return len(self.ancestors(number)) - 1

    def advance(self) -> None:
        super().advance()
        if self.finished and not self.findings.failures:
            if self._learnt and self.skipped:
                self._restart()
            else:
                self._break_cycles()

    def successors(self, number: int, state: Vector) -> list[tuple[Vector, int]]:
        roots = []
        for root, port in enumerate(self.model.own):
            blocked: list[Blocked] = []
            moves = self.model.moves(state, (port,), blocked)
            roots.append((moves, list(self._deliveries(root, moves, blocked))))
        self.inspect(number, state, [move for moves, _ in roots for move in moves])
        targets = [[m.target for m in moves if not m.fault and m.target != state] for moves, _ in roots]
        needs = [self._needs(root, state, targets[root], deliveries) for root, (_, deliveries) in enumerate(roots)]
        chosen = _smallest(needs, list(map(len, targets)))
        followed = [target for root, found in enumerate(targets) if chosen >> root & 1 for target in found]
        possible = sum(map(len, targets))
        self.expanded += 1
        self.possible += possible
        self.skipped += possible - len(followed)
        self._onward.append(followed[0] if len(followed) < possible else None)
        return [(target, 0) for target in followed]

    def _deliveries(self, root: int, moves: list[Move], blocked: list[Blocked]) -> Iterator[tuple[int, bool]]:
        """Each component that the root delivers to, or tries to, and whether that goes through."""
        paths = [move.steps for move in moves] + [steps for steps, _, _ in blocked]
        tried = [(step.port.component, not step.fault) for steps in paths for step in steps[1:]]
        for component, accepted in tried + [(port.component, False) for _, port, _ in blocked]:
            if not self._senders[component] >> root & 1:
                self._senders[component] |= 1 << root
                self._learnt = True
                self._update_watchers()
            yield component, accepted

    def _needs(self, root: int, state: Vector, targets: list[Vector], deliveries: list[tuple[int, bool]]) -> int:
        """The roots that must be in any stubborn set with this one."""
        home = self.model.own[root].component
        needs = 0 if self._head_decides[home] and state[home] else self._senders[home]
        for component, accepted in deliveries:
            needs |= self._senders[component]
            if not (accepted and self._sends_commute[component]):
                needs |= self._own[component]
        for component in (home, *(component for component, _ in deliveries)):
            if self._watchers[component] and any(target[component] != state[component] for target in targets):
                needs |= self._watchers[component]
        return needs

    def _update_watchers(self) -> None:
        """Whoever changes what a property reads depends on everyone else who may."""
        for watch in self.watches:
            roots = 0
            for component in watch.reads:
                roots |= self._own[component] | self._senders[component]
            for component in watch.reads:
                self._watchers[component] |= roots

    def _break_cycles(self) -> None:
        """No move may be put off for ever: from each state, the search must reach one that it expands in full."""
        first, self._anchored = self._anchored, len(self._onward)
        for number in range(first, self._anchored):
            trail = set()
            while (onward := self._onward[number]) is not None:
                trail.add(number)
                self._onward[number], number = None, self.numbers[onward]
            if number in trail:
                state = self.states[number]
                for target, _ in super().successors(number, state):
                    self.transitions += target not in self.numbers
                    self.add(target, number)
        self.budget.spend(len(self), len(self.levels) - 1)

    def _restart(self) -> None:
        self.findings, self.levels, self.transitions = Findings(), [0], 0
        self._learnt, self._onward, self._anchored = False, [], 0
        self.begin()


def _smallest(needs: list[int], sizes: list[int]) -> int:
    """Of the sets that are closed under `needs` and have a move, one with the fewest."""
    best, fewest, tried = _FULL, sum(sizes), 0
    for seed in (root for root, size in enumerate(sizes) if size):
        chosen, waiting, moves = 0, 1 << seed, 0
        # A set that takes in an earlier seed holds all of that one's set, and so is no smaller.
        while waiting and moves < fewest and not waiting & tried:
            root = waiting.bit_length() - 1
            chosen |= 1 << root
            moves += sizes[root]
            waiting = (waiting | needs[root]) & ~chosen
        if not waiting and moves < fewest:
            best, fewest = chosen, moves
        tried |= 1 << seed
    return best
