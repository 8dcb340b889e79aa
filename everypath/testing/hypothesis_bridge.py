"""Any spec as a Hypothesis state machine."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar

from everypath.checker.findings import Run
from everypath.checker.model import Model
from everypath.checker.spec import Spec
from everypath.checker.story import tell, title
from everypath.checker.trails import Trails, mover, movers, shortest
from everypath.runtime.errors import DefinitionError
from everypath.runtime.extras import install_command
from everypath.testing.failure import failure, target_of

try:
    from hypothesis import Phase, settings
    from hypothesis import strategies as st
    from hypothesis.control import current_build_context
    from hypothesis.stateful import RuleBasedStateMachine, initialize, rule
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"`stateful` needs Hypothesis: {install_command('test')}", name=error.name) from None

type Maker = Callable[..., Spec | Iterable[Spec]]

_MODELS_KEPT = 16


def state_machine(spec: Spec | Maker, arguments: Mapping[str, Any]) -> type[SpecMachine]:
    if isinstance(spec, Spec) and arguments:
        raise DefinitionError(f"the spec {spec.name!r} is made already; give its function, to pass it arguments")
    if not (isinstance(spec, Spec) or callable(spec)):
        raise DefinitionError(f"stateful takes a Spec or a function that makes some, not {spec!r}")
    maker: Maker = (lambda: spec) if isinstance(spec, Spec) else spec
    drawn = {name: v if isinstance(v, st.SearchStrategy) else st.just(v) for name, v in arguments.items()}

    @lru_cache(_MODELS_KEPT)
    def models(given: _Arguments) -> list[Model]:
        made = maker(**given)
        specs = list(made) if isinstance(made, Iterable) else [made]
        if not specs or not all(isinstance(one, Spec) for one in specs):
            raise DefinitionError(f"{maker!r} must return a Spec, or several, not {specs or made!r}")
        return list(map(Model, specs))

    @st.composite
    def openings(draw: st.DrawFn) -> _Opening:
        given = _Arguments({name: draw(strategy) for name, strategy in drawn.items()})
        made = models(given)
        model = draw(st.sampled_from(made))
        known = movers(model)
        shy = draw(st.frozensets(st.sampled_from(known))) if known else frozenset()
        return _Opening(given, [other.spec for other in made], model, known, shy)

    class Machine(SpecMachine):
        target = "" if isinstance(spec, Spec) else target_of(spec)

        @initialize(spec=openings())
        def start(self, spec: _Opening) -> None:
            self.opening, self._trails = spec, Trails(spec.model)
            self._following = self._trails.first
            self._report(self._trails.failure())

    # Hypothesis tells one machine's saved examples from another's by this name.
    Machine.__name__ = Machine.__qualname__ = spec.name if isinstance(spec, Spec) else getattr(spec, "__name__", "spec")
    # The story is the explanation, and tracing lines for another makes shrinking several times slower.
    inherited = Machine.TestCase.settings
    Machine.TestCase.settings = settings(inherited, phases=set(inherited.phases) - {Phase.explain})
    return Machine


class _Arguments(dict[str, Any]):
    """Known by their text, since they need not be hashable and `1` is not `True`."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)


@dataclass(repr=False)
class _Opening:
    arguments: _Arguments
    made: list[Spec]
    model: Model
    movers: list[Hashable]
    shy: frozenset[Hashable]
    """These wait while any other can move. Without that, nearly every run would crash or give up at once."""

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return self.model.spec.name + (f" ({given})" if given else "")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(str(self)))


class _Choice:
    def __init__(self, trails: Trails, number: int) -> None:
        self._trails, self.number = trails, number

    def __repr__(self) -> str:
        return repr(title(self._trails.model, self._trails.move(self.number)))


@st.composite
def _choices(draw: st.DrawFn) -> _Choice | None:
    """A mover is drawn from all of the spec's, so that a draw keeps its meaning when earlier ones are shrunk away."""
    machine: SpecMachine = draw(st.runner())
    trails, opening = machine._trails, machine.opening
    if not (numbers := machine._following):
        return None
    if numbers is not trails.first:
        ways: dict[Hashable, list[int]] = {}
        for number in numbers:
            ways.setdefault(mover(trails.move(number)), []).append(number)
        eager = ways.keys() - opening.shy or ways.keys()
        numbers = ways[draw(st.sampled_from(opening.movers).filter(eager.__contains__))]
    return _Choice(trails, numbers[draw(st.integers(0, len(numbers) - 1))])


class SpecMachine(RuleBasedStateMachine):
    target: ClassVar[str]
    opening: _Opening
    _trails: Trails
    _following: list[int]
    _here: int | None = None

    @rule(move=_choices())
    def make(self, move: _Choice | None) -> None:
        if move is not None:
            self._here = None  # So that a failure is not followed by another, in `teardown`.
            self._following = self._trails.onward(move.number)
            self._report(self._trails.failure())
            self._here = move.number

    def teardown(self) -> None:
        if self._here is not None:
            self._report(self._trails.stall(self._here))

    def _report(self, run: Run | None) -> None:
        __tracebackhide__ = True
        if run is None:
            return
        opening, model = self.opening, self.opening.model
        # Shrinking fails hundreds of times, and nobody reads those stories.
        found = tell(model, shortest(model, run)) if current_build_context().is_final else None
        story = f"{opening}: {found or run.name}"
        raise failure(story, found, model.spec, opening.made, self.target, opening.arguments)
