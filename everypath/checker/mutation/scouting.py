"""Where each mutant would first do something else than its machine does, and a quick look from there.

Up to that point the two make the same runs. So a spec in which there is no such point passes with the mutant too, and
in the others, a few runs that go through it find most failures long before a breadth-first search would get that deep.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from random import Random
from typing import Any

from everypath.checker.disposal import dispose
from everypath.checker.model import Model
from everypath.checker.mutation.mutants import Mutant, edited, mutants
from everypath.checker.spec import Spec
from everypath.checker.trails import Trails, mover, movers
from everypath.checker.variants import variant
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Rule
from everypath.runtime.values import State, replace

type Lead = Sequence[int]
"""The start of a run: which of the possible states comes next, each time."""

_LEADS_KEPT = 4
_FRUITLESS_WALKS = 100
"""After so many in a row, the mutants that are left need a search."""
_DEPTH = 60
_BRANCHES = 8


class Scout:
    """`spec` behaves as the one given, and adds to `differing` each mutant that would not."""

    def __init__(self, spec: Spec, names: Collection[str]) -> None:
        self.differing: set[str] = set()
        self.fired: set[str] = set()
        """The mutants whose rule has run."""
        self._names = names
        self.spec = variant(spec, self._watched)

    def leads(self) -> dict[str, list[Lead]]:
        """For each mutant that random walks meet, the shortest runs to a state in which it differs."""
        trails, random = Trails(Model(self.spec)), Random(0)
        leads: dict[str, list[Lead]] = {}
        differing, self.differing = self.differing, set()
        fruitless = 0
        while fruitless < _FRUITLESS_WALKS and len(leads) < len(differing):
            met = len(leads)
            lead: list[int] = []
            for position, _ in _walk(trails, trails.first, random):
                lead.append(position)
                # A handler runs once for each state and event, so no two leads end in the same case.
                while self.differing:
                    leads.setdefault(self.differing.pop(), []).append(lead[:])
            fruitless = 0 if len(leads) > met else fruitless + 1
        self.differing = differing
        dispose(trails.model)
        return {name: sorted(found, key=len)[:_LEADS_KEPT] for name, found in leads.items()}

    def _watched(self, machine: Machine) -> Machine:
        by_rule: dict[int, list[Mutant]] = {}
        for name, mutant in mutants(machine).items():
            if name in self._names:
                by_rule.setdefault(id(mutant.rule), []).append(mutant)
        rules = [self._watch(rule, by_rule[id(rule)]) if id(rule) in by_rule else rule for rule in machine.rules]
        return machine.with_rules(rules) if by_rule else machine

    def _watch(self, rule: Rule, its: list[Mutant]) -> Rule:
        names = [mutant.name for mutant in its]
        flips = [mutant.name for mutant in its if mutant.operator == "flip"]
        timers = [mutant.name for mutant in its if mutant.operator == "timer"]
        edits = [(mutant.name, mutant.edit) for mutant in its if mutant.edit]
        holds: Callable[..., object] = rule.guard or (lambda state: True)

        def guard(*arguments: Any) -> object:
            held = holds(*arguments)
            self.differing.update(flips, timers if held else ())
            return held

        def note(state: State, result: tuple[Any, ...]) -> tuple[Any, ...]:
            self.fired.update(names)
            for name, edit in edits:
                if name not in self.differing and edit(state, result) != result:
                    self.differing.add(name)
            return result

        watched = edited(rule, note) if edits else rule
        return replace(watched, guard=guard) if flips or timers else watched


def probe(spec: Spec, leads: Sequence[Lead]) -> str | None:
    """A property that the mutated spec breaks on some run that begins with a lead. None proves nothing."""
    model = Model(spec)
    try:
        return _probe(Trails(model), leads, Random(0))
    finally:
        dispose(model)


def _probe(trails: Trails, leads: Sequence[Lead], random: Random) -> str | None:
    for lead in leads:
        following = trails.first
        for position in lead:
            following = following and trails.onward(following[position % len(following)])
        for branch in random.sample(following, min(len(following), _BRANCHES)):
            *_, (_, last) = _walk(trails, [branch], random)
            if not trails.findings.failures and (run := trails.stall(last)):
                return run.name
    return finding.name if (finding := trails.findings.first) else None


def _walk(trails: Trails, following: list[int], random: Random) -> Iterator[tuple[int, int]]:
    """Each state's position among those that were possible, and its number, once it has been checked."""
    shyness = random.random()
    shy = {known for known in movers(trails.model) if random.random() < shyness / 2}
    for _ in range(_DEPTH):
        eager = [number for number in following if mover(trails.move(number)) not in shy]
        number = random.choice(eager or following)
        position, following = following.index(number), trails.onward(number)
        yield position, number
        if not following or trails.findings.failures:
            return
