"""One search, described so that any process can do it."""

from collections.abc import Callable

from everypath.checker.limits import Progress
from everypath.checker.result import Result
from everypath.checker.run import check
from everypath.checker.spec import Spec
from everypath.cli.targets import Recipe, users_code
from everypath.runtime.values import Value
lazy from everypath.checker.walks import walk

type Report = Callable[[Progress], object]


class Limits(Value):
    states: int | None = None
    seconds: float | None = None
    memory: int | None = None


class Walks(Value):
    count: int
    depth: int
    seed: int


class Job(Value):
    recipe: Recipe
    limits: Limits = Limits()
    reduce: bool = True
    walks: Walks | None = None

    def run(self, spec: Spec, progress: Report | None) -> Result:
        states, seconds, memory = self.limits.states, self.limits.seconds, self.limits.memory
        with users_code(spec.name):
            if self.walks is None:
                return check(
                    spec,
                    reduce=self.reduce,
                    max_states=states,
                    max_seconds=seconds,
                    max_memory=memory,
                    progress=progress,
                )
            return walk(
                spec,
                walks=self.walks.count,
                depth=self.walks.depth,
                seed=self.walks.seed,
                max_states=states,
                max_seconds=seconds,
                max_memory=memory,
                progress=progress,
            )
