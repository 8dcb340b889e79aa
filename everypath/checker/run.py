"""Checking a spec: choose the search, run it and judge it."""

from collections.abc import Callable

from everypath.checker.limits import Budget, CutShort, Progress
from everypath.checker.model import Model
from everypath.checker.result import Result, Verdict
from everypath.checker.search import PlainSearch, Search
from everypath.checker.spec import Spec
from everypath.checker.story import tell
from everypath.checker.verdicts import coverage, judge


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
    model = Model(spec)
    budget = Budget(spec.name, max_states, max_seconds, max_memory, progress)
    search: Search
    if spec.timed:
        from everypath.checker.timed import TimedSearch

        search = TimedSearch(model, budget)
    else:
        search = PlainSearch(model, budget)
    cut_short = ""
    try:
        while not search.finished:
            search.advance()
    except CutShort as limit:
        cut_short = str(limit)
    findings = search.findings
    finding = findings.first or findings.overflow
    counterexample = tell(model, search.explain(finding)) if finding else None
    cut_short = cut_short or (findings.overflow.cause if findings.overflow else "")
    exhaustive = not (cut_short or findings.failures)
    properties = judge(spec, findings, exhaustive)
    verdicts = {checked.verdict for checked in properties}
    verdict: Verdict = "fail" if "fail" in verdicts else "pass" if exhaustive else "incomplete"
    unfired, components = coverage(model)
    return Result(
        spec.name,
        verdict,
        len(search),
        search.transitions,
        search.depth(len(search) - 1),
        tuple(properties),
        counterexample,
        tuple(unfired) if exhaustive else (),
        tuple(components),
        cut_short=cut_short,
    )
