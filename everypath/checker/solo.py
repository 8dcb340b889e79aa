"""A spec that is one machine and nothing else. Each of its steps is taken once, so tables would only cost time."""

from bisect import bisect_right
from collections.abc import Callable

from everypath.checker.fairness import has_liveness
from everypath.checker.limits import Budget
from everypath.checker.model import Model, Vector
from everypath.checker.parts import FAILURES, MachinePart
from everypath.checker.search import PlainSearch, Search
from everypath.checker.spec import Spec
from everypath.checker.values import identical
from everypath.runtime.edges import Edge
from everypath.runtime.machine import Machine

_SAMPLE_EVERY, _SPEND_EVERY = 1009, 32


def is_solo(spec: Spec) -> bool:
    machine = spec.parts[0].definition
    return (
        len(spec.parts) == 1
        and isinstance(machine, Machine)
        and not machine.table.events
        and all(rule.kind != "after" for rule in machine.rules)
        and all(declared.reads == (spec.parts[0],) for declared in spec.properties)
        and not has_liveness(spec)
    )


class SoloSearch(Search):
    """A short cut through the states that have nothing to report. A local state's number is the state's number.

    The plain search looks at the others, at each rule's first use, and at a sample to see that they are pure.
    """

    def __init__(self, model: Model, budget: Budget) -> None:
        super().__init__(model, budget)
        (part,) = model.components
        assert isinstance(part, MachinePart)
        model.rerun_every = 1
        self._part, self._plain = part, PlainSearch(model, budget)
        self.findings = self._plain.findings
        self._known = [1]
        """How many states there were before each one was expanded."""

    def __len__(self) -> int:
        return len(self._part)

    def state(self, number: int) -> Vector:
        return (number,)

    def parent(self, number: int) -> int:
        return bisect_right(self._known, number) - 1

    def advance(self) -> None:
        """Every level at once: in a chain, each has one state."""
        machine, states, known, levels = self._part.machine, self._part.states, self._known, self.levels
        values, first_equal, acts = states.values, states.first.setdefault, machine.acts
        fired: set[Edge] = set()
        quiet, stop, size, transitions = self._quiet(), 1, 1, 0
        try:
            for number, state in enumerate(values):
                if number == stop:
                    levels.append(stop)
                    stop = size
                    if self.findings.failures:
                        return
                moves, usual = 0, number % _SAMPLE_EVERY
                try:
                    for test, answers in quiet:
                        if test(state) not in answers:
                            usual = False
                    for edge in acts(state):
                        results = edge.alternatives(state, None)
                        if edge not in fired and results:
                            fired.add(edge)
                            usual = False
                        for result in results:
                            after = result[0]
                            if (found := first_equal(after, size)) == size:  # `states.number`, without the call
                                values.append(after)
                                size += 1
                            elif not identical(values[found], after):
                                found, size = states.number(after), len(values)
                            if found != number:
                                moves += 1
                except FAILURES:
                    usual = False
                if usual and (moves or machine.at_rest(state)):
                    transitions += moves
                else:
                    self.expand(number, number + 1)
                    quiet, size = self._quiet(), len(values)
                known.append(size)
                if not number % _SPEND_EVERY:
                    self.budget.spend(size, len(levels) - 1)
            self.budget.spend(len(values), len(levels) - 1)
            levels.append(len(values))
        finally:
            self.transitions += transitions

    def expand(self, start: int, stop: int) -> None:
        for number in range(start, stop):
            for watch in self.watches:
                self.findings.observe(watch, watch.evaluate((number,)), number)
            self.transitions += len(self._plain.successors(number, (number,)))

    def _quiet(self) -> list[tuple[Callable[..., object], tuple[bool, ...]]]:
        """Each test, with its answers that would be no news."""
        witnessed = self.findings.witnessed
        return [
            (p.test, (True,) if p.kind == "always" else (False, True) if id(p) in witnessed else (False,))
            for p in self.model.spec.properties
        ]
