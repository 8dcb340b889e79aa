"""Random walks, for a model too large to search. They can find a failure, and never prove that there is none."""

from collections.abc import Callable
from random import Random

from everypath.checker.findings import Findings
from everypath.checker.limits import Budget, CutShort, Progress
from everypath.checker.model import Model
from everypath.checker.result import Result
from everypath.checker.search import PlainSearch, Search
from everypath.checker.spec import Spec
from everypath.checker.story import tell
from everypath.checker.timed import TimedSearch
from everypath.checker.verdicts import coverage, judge

_TRIES_FOR_SHORTER = 100


def walk(
    spec: Spec,
    *,
    walks: int = 1000,
    depth: int = 1000,
    seed: int = 0,
    max_states: int | None = None,
    max_seconds: float | None = None,
    max_memory: int | None = None,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """Take so many walks of up to `depth` states each. The verdict is `fail` or `incomplete`, the same for one seed."""
    if walks < 1 or depth < 1:
        raise ValueError(f"walks and depth must be 1 or more, not {walks!r} and {depth!r}")
    walker = _Walker(Model(spec), Budget(spec.name, max_states, max_seconds, max_memory, progress), Random(seed))
    cut_short = f"it took {walks:,} random walks of up to {depth:,} states, with seed {seed}"
    try:
        for _ in range(walks):
            walker.walk(depth)
            if walker.findings.failures:
                break
        for _ in range(_TRIES_FOR_SHORTER if walker.findings.failures else 0):
            walker.walk(walker.moves)
    except CutShort as limit:
        cut_short = f"{limit}, on random walks with seed {seed}"
    findings = walker.findings
    finding = walker.shortest and (findings.first or findings.overflow)
    return Result(
        spec.name,
        "fail" if findings.failures else "incomplete",
        walker.states,
        walker.transitions,
        walker.depth,
        tuple(judge(spec, findings, False)),
        tell(walker.model, walker.shortest.explain(finding)) if walker.shortest and finding else None,
        (),
        tuple(coverage(walker.model)[-1]),
        cut_short=cut_short,
    )


class _Walker:
    """Each walk is a search of its own that expands one new state after another, and backs up from a dead end."""

    def __init__(self, model: Model, budget: Budget, random: Random) -> None:
        self.model, self._budget, self._random = model, budget, random
        self.states = self.transitions = self.depth = self.moves = 0
        self.findings = Findings()
        self.shortest: Search | None = None
        """The walk with the shortest failure, which has `moves` moves; failing that, one that overflowed."""

    def walk(self, most: int) -> None:
        unlimited = Budget(self.model.spec.name)
        timed = self.model.spec.timed
        search = TimedSearch(self.model, unlimited, exact=True) if timed else PlainSearch(self.model, unlimited)
        found = search.findings
        found.witnessed = self.findings.witnessed
        choices = [list(range(len(search)))]
        for _ in range(most):
            while choices and not choices[-1]:
                choices.pop()
            if found.failures or not choices:
                break
            self._budget.spend(self.states + 1, self.depth)
            number, known = choices[-1].pop(self._random.randrange(len(choices[-1]))), len(search)
            before = search.transitions
            search.expand(number, number + 1)
            self.states += 1
            self.transitions += search.transitions - before
            self.depth = max(self.depth, len(choices) - 1)
            choices.append(list(range(known, len(search))))
        if found.failures or (found.overflow and not self.shortest):
            self.shortest, self.findings, self.moves = search, found, len(choices) - 2
