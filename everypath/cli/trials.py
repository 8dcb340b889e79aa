"""Putting mutants through specs, the cheapest way first, until one fails."""

import argparse
import json
import signal
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Literal, NamedTuple

from everypath.checker.limits import OutOfTime
from everypath.checker.mutation.mutants import Mutant, mutated
from everypath.checker.mutation.scouting import Lead, Scout, probe
from everypath.checker.result import Result
from everypath.checker.spec import Spec
from everypath.cli import targets
from everypath.cli.check import _results
from everypath.cli.jobs import Job, Limits
from everypath.cli.status import StatusLine
from everypath.cli.targets import Recipe, users_code
from everypath.runtime.errors import DefinitionError
from everypath.runtime.values import Value


class Fate(Value):
    verdict: Literal["killed", "survived", "incomplete"]
    spec: str | None = None
    property: str | None = None
    note: str = ""


class _Bench(NamedTuple):
    """A spec that passes."""

    recipe: Recipe
    spec: Spec
    states: int
    limits: Limits
    scout: Scout


class Trials:
    def __init__(self, mutants: dict[str, Mutant], args: argparse.Namespace) -> None:
        self._mutants, self._args = mutants, args
        self._benches: list[_Bench] = []

    def add(self, recipe: Recipe, spec: Spec) -> Result:
        """Check a spec as it is, and learn which mutants would make a difference to it."""
        scout, status, began = Scout(spec, self._mutants), StatusLine(1), time.monotonic()
        try:
            result = Job(recipe).run(scout.spec, lambda progress: status.show(0, progress))
        finally:
            status.clear()
        states = self._args.max_states or 10 * result.states + 100_000
        seconds = self._args.max_seconds or round(30 * (time.monotonic() - began) + 60)
        self._benches.append(_Bench(recipe, spec, result.states, Limits(states, seconds), scout))
        self._benches.sort(key=lambda bench: bench.states)
        return result

    def fates(self) -> Generator[tuple[Mutant, Fate], None, None]:
        waiting: dict[str, list[_Bench]] = {}
        for name, mutant in self._mutants.items():
            if benches := [bench for bench in self._benches if name in bench.scout.differing]:
                waiting[name] = benches
            elif not (mutant.operator == "stay" and mutant.rule.stays):  # That would be the rule as it is.
                fired = any(name in bench.scout.fired for bench in self._benches)
                yield mutant, Fate("survived", note="no spec gets the rule to do that" if fired else "it never fires")
        for name, fate in self._probe(dict(waiting)):
            del waiting[name]
            yield self._mutants[name], fate
        doubts: dict[str, Fate] = {}
        while waiting:
            with closing(self._search({name: benches.pop(0) for name, benches in waiting.items()})) as results:
                for name, result in results:
                    if result.verdict == "incomplete":
                        doubts.setdefault(name, Fate("incomplete", result.spec, note=result.cut_short))
                    if result.verdict == "fail" or not waiting[name]:
                        del waiting[name]
                        yield self._mutants[name], _killed(result) or doubts.get(name, Fate("survived"))

    def _probe(self, waiting: dict[str, list[_Bench]]) -> Iterator[tuple[str, Fate]]:
        for bench in self._benches:
            names = [name for name, benches in waiting.items() if any(bench is other for other in benches)]
            if not names:
                continue
            with users_code(bench.spec.name):
                leads = bench.scout.leads()
            status = StatusLine(len(names))
            for index, name in enumerate(names):
                status.draw()
                fate = _look(bench, name, leads.get(name, [[0]]))
                status.finish(index)
                if fate:
                    del waiting[name]
                    status.clear()
                    yield name, fate
            status.clear()

    def _search(self, trials: dict[str, _Bench]) -> Generator[tuple[str, Result], None, None]:
        work = []
        for name, bench in trials.items():
            recipe = Recipe(f"{__name__}:remake", {"recipe": json.dumps(bench.recipe), "mutant": name}, 0)
            work.append((Job(recipe, bench.limits), mutated(bench.spec, name)))
        status = StatusLine(len(work))
        try:
            with closing(_results(work, self._args, status)) as results:
                for name, result in zip(trials, results, strict=True):
                    status.clear()
                    yield name, result
        finally:
            status.clear()


def remake(recipe: str, mutant: str) -> Spec:
    """A mutated spec as a target, so that any worker can make it."""
    return mutated(targets.make(Recipe(*json.loads(recipe))), mutant)


def _look(bench: _Bench, name: str, leads: list[Lead]) -> Fate | None:
    assert bench.limits.seconds
    with users_code(name):
        try:
            with _cpu_limit(bench.limits.seconds):
                broken = probe(mutated(bench.spec, name), leads)
        except OutOfTime as limit:
            return Fate("incomplete", bench.spec.name, note=str(limit))
        except DefinitionError as error:
            return Fate("killed", bench.spec.name, note=str(error))
    return Fate("killed", bench.spec.name, broken) if broken else None


def _killed(result: Result) -> Fate | None:
    failed = [checked.name for checked in result.properties if checked.verdict == "fail"]
    return Fate("killed", result.spec, failed[0]) if failed else None


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    """A search looks at the clock between handlers, but a broken guard can let a handler loop for ever."""

    def expire(*_: object) -> None:
        raise OutOfTime(f"it reached the limit of {seconds:g} s")

    before = signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
