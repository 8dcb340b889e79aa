"""Putting mutants through specs, the cheapest way first, until one fails."""

import argparse
import json
import math
import signal
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import Literal, NamedTuple

from everypath.checker.limits import OutOfTime
from everypath.checker.mutation.mutants import Mutant, mutated
from everypath.checker.mutation.scouting import Lead, Scout, probe
from everypath.checker.result import Result
from everypath.checker.spec import Spec
from everypath.cli import targets
from everypath.cli.jobs import Job, Limits
from everypath.cli.scheduling import run_jobs
from everypath.cli.status import StatusLine
from everypath.cli.targets import Recipe, users_code
from everypath.runtime.errors import DefinitionError
from everypath.runtime.values import Value

_SPECS_PROBED = 5
"""A mutant that gets through so many probes is found sooner by searching."""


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
        self._kills = Counter[tuple[int, str | int]]()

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

    def fates(self) -> Generator[tuple[Mutant, Fate]]:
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
            waiting = {name: self._ranked(name, benches) for name, benches in waiting.items()}
            trials = {name: benches.pop(0) for name, benches in waiting.items()}
            with closing(self._search(trials)) as results:
                for name, result in results:
                    if result.verdict == "fail":
                        self._credit(name, trials[name])
                    if result.verdict == "incomplete":
                        doubts.setdefault(name, Fate("incomplete", result.spec, note=result.cut_short))
                    if result.verdict == "fail" or not waiting[name]:
                        del waiting[name]
                        yield self._mutants[name], _killed(result) or doubts.get(name, Fate("survived"))

    def _probe(self, waiting: dict[str, list[_Bench]]) -> Iterator[tuple[str, Fate]]:
        leads: dict[int, dict[str, list[Lead]]] = {}
        for bench in self._benches:
            with users_code(bench.spec.name):
                leads[id(bench)] = bench.scout.leads()
        status = StatusLine(len(waiting))
        for index, (name, benches) in enumerate(waiting.items()):
            status.draw()
            met = [bench for bench in benches if name in leads[id(bench)]] or benches
            for bench in self._ranked(name, met)[:_SPECS_PROBED]:
                if fate := _look(bench, name, leads[id(bench)].get(name, [[0]])):
                    self._credit(name, bench)
                    status.clear()
                    yield name, fate
                    break
            status.finish(index)
        status.clear()

    def _ranked(self, name: str, benches: list[_Bench]) -> list[_Bench]:
        """The likeliest for their cost first. A rule's mutants tend to fail in the same spec, as do a machine's."""
        machine, rule = name.partition(": ")[0], id(self._mutants[name].rule)

        def cost(bench: _Bench) -> float:
            covered = machine in (bench.spec.covers or ())
            odds = 1 + 4 * covered + min(self._kills[id(bench), machine], 4) + 16 * self._kills[id(bench), rule]
            return math.sqrt(bench.states) * (3 if bench.spec.timed else 1) / odds

        return sorted(benches, key=cost)

    def _credit(self, name: str, bench: _Bench) -> None:
        self._kills.update([(id(bench), name.partition(": ")[0]), (id(bench), id(self._mutants[name].rule))])

    def _search(self, trials: dict[str, _Bench]) -> Generator[tuple[str, Result]]:
        work = []
        for name, bench in trials.items():
            recipe = Recipe(f"{__name__}:remake", {"recipe": json.dumps(bench.recipe), "mutant": name}, 0)
            work.append((Job(recipe, bench.limits), mutated(bench.spec, name)))
        status = StatusLine(len(work))
        try:
            with closing(run_jobs(work, self._args, status)) as results:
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
