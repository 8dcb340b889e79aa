"""Checking a spec: search it and judge it."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from everypath.checker.fairness import LIVENESS
from everypath.checker.limits import Budget, CutShort, Progress
from everypath.checker.result import Result, Verdict
from everypath.checker.search import GraphSearch
from everypath.checker.solo import SoloSearch
from everypath.checker.spec import Spec
from everypath.checker.strategy import Strategy
from everypath.checker.verdicts import coverage, judge, skipped_asserts, slowness, vacuous
lazy from everypath.checker.liveness import check_liveness
lazy from everypath.checker.story import tell


def check(
    spec: Spec,
    *,
    max_states: int | None = None,
    max_seconds: float | None = None,
    max_memory: int | None = None,
    reduce: bool = True,
    progress: Callable[[Progress], object] | None = None,
) -> Result:
    """Search every state of `spec`. A search that reaches a limit is `incomplete`."""
    with _rare_collections():
        return _check(spec, Budget(spec.name, max_states, max_seconds, max_memory, progress), reduce)


def _check(spec: Spec, budget: Budget, reduce: bool) -> Result:
    strategy = Strategy(spec, budget, reduce)
    undecided = {declared.name for declared in spec.properties if declared.kind in LIVENESS and not spec.timed}
    cut_short, exhaustive = "", False
    try:
        strategy.run()
        exhaustive = not (strategy.search.findings.failures or strategy.search.findings.overflow)
        if exhaustive and isinstance(strategy.search, GraphSearch):
            check_liveness(strategy.search, undecided)
    except CutShort as limit:
        cut_short = str(limit)
    except MemoryError:
        cut_short = "the machine ran out of memory"
    budget.lift()
    search = strategy.search
    model, findings = search.model, search.findings
    finding = findings.first or findings.overflow
    run = findings.lasso or (search.explain(finding) if finding else None)
    properties = judge(spec, findings, exhaustive, undecided)
    verdicts = {checked.verdict for checked in properties}
    verdict: Verdict = "fail" if "fail" in verdicts else "incomplete" if "incomplete" in verdicts else "pass"
    search.mark_used()
    fired, unfired, components = coverage(model)
    if isinstance(search, SoloSearch):
        components = [(spec.parts[0].name, len(search))]
    return Result(
        spec.name,
        verdict,
        len(search),
        search.transitions,
        max(0, search.depth(len(search) - 1)),
        tuple(properties),
        tell(model, run) if run else None,
        tuple(unfired) if exhaustive else (),
        tuple(components),
        search.reduction,
        cut_short or (findings.overflow.cause if findings.overflow else ""),
        (*(vacuous(spec, findings) if exhaustive else ()), *skipped_asserts(), *slowness(search)),
        tuple(fired),
    )


@contextmanager
def _rare_collections() -> Iterator[None]:
    """The tables only grow, and walking them again and again for cycles takes as long as filling them."""
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and 100_000, 50, 100)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
