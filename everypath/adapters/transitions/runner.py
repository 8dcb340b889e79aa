"""Runs the user's own machine and model, one call at a time, from any state that it has reached."""

import inspect
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from everypath.adapters.transitions import objects
from everypath.adapters.transitions.memory import Reading, Saved
from everypath.adapters.transitions.objects import CaptureError, is_a, name_of
from everypath.adapters.transitions.outline import Outline
from everypath.adapters.transitions.sentry import Sentry, Stopped
from everypath.adapters.transitions.stand_ins import Choices, Ignored, Patch, Supplied, patched
from everypath.adapters.transitions.states import RETRIES, TIMEOUTS, States, retry_counts
from everypath.adapters.transitions.surroundings import Surroundings
from everypath.adapters.transitions.timeouts import Timeouts
from everypath.runtime.errors import DefinitionError
from everypath.runtime.values import Event, State
lazy from everypath.adapters.transitions.awaiting import finish

type Emit = Event | Callable[[Any], Event | None]

MAX_VALUES = 1000
_TAKEN = "everypath: a transition is taken"
"""The name of a callback that tells which."""
_LOCK = threading.RLock()


class Options(NamedTuple):
    """As in `from_transitions`."""

    inputs: Mapping[str, Sequence[object]] = {}
    ignore: Collection[str] = ()
    emits: Mapping[str, Emit] = {}
    attributes: Collection[str] = ()
    capture: Mapping[str, object] = {}
    sequential: bool = False
    max_values: int = MAX_VALUES


class Ending(NamedTuple):
    """One way in which a call can end."""

    state: State
    emitted: tuple[Event, ...] = ()
    taken: tuple[object, ...] = ()
    """The transitions, in order."""
    started: frozenset[str] = frozenset()
    """The states whose timeouts it started."""
    error: BaseException | None = None


class Runner:
    def __init__(self, machines: Sequence[Any], model: Any, outline: Outline, options: Options, about: str) -> None:
        self.timeouts = Timeouts(outline)
        self._machines, self._model, self._outline, self._options = machines, model, outline, options
        self._sentry, self._choices = Sentry(options.ignore, self._disarm), Choices()
        self._emitted: list[Event] = []
        self._taken: list[object] = []
        self._disarmed: list[tuple[list[Any], list[Any]]] = []
        self._refused: dict[tuple[State, Hashable], Ending] = {}
        self._stand_ins: dict[str, Callable[..., object]] = {}
        self._patches = [*self.timeouts.patches(), *self._supply(about), *self._listen()]
        self._states = States(model, outline, self._names(), self._stand_ins, self._beside(), options.max_values)
        self._states.declare()
        self._owned: dict[int, object] = {}
        self.refusal: CaptureError | None = None
        """Why it cannot be run at all. It can still be drawn."""
        self.initial: State
        self._surroundings: Surroundings
        try:
            with _LOCK, patched(self._patches):
                self._begin()
        except CaptureError as error:
            self.initial, self.refusal = self._states.unknown(), error

    @contextmanager
    def session(self) -> Iterator[None]:
        """Put the stand-ins in place, and afterwards leave the user's objects as they were."""
        if self.refusal:
            raise self.refusal
        with _LOCK, patched(self._patches):
            if self._surroundings.change():  # Between steps, the rest of the program may do as it likes.
                self._surroundings = self._survey()
            before = Saved()
            for value in self._owned.values():
                before.add(value)
            try:
                yield
            finally:
                before.restore()

    def endings(self, state: State, key: Hashable, call: Callable[[], object]) -> list[Ending]:
        """Within a session. `key` tells this call from others."""
        if (state, key) in self._refused:  # The first time may have changed what it would be noticed by.
            return [self._refused[state, key]]
        found = []
        try:
            for _ in self._choices.each_way():
                found.append(self._run(state, call))
        except CaptureError as error:
            self._refused[state, key] = Ending(state, taken=tuple(self._taken), error=error)
            return [self._refused[state, key]]
        return list(dict.fromkeys(found))

    def _begin(self) -> None:
        if not self._options.sequential and any(inspect.iscoroutinefunction(m.callback) for m in self._machines):
            raise CaptureError(
                "the triggers of an AsyncMachine can overlap, and that is not searched; "
                "pass sequential=True if each is awaited before the next"
            )
        first = self._states.read(())[0]
        self._owned, self._referred = first.owned, first.referred
        self._surroundings = self._survey()
        self._states.shared = [value for value in self._surroundings.shared.values() if value is not self._model]
        self.initial = self._states.capture(self._surroundings.objects)[0]

    def _survey(self) -> Surroundings:
        machines = [("machine", machine) for machine in self._machines]
        named = (name for name in self._outline.callbacks() if isinstance(name, str) and "." in name)
        parts = (name.rpartition(".") for name in named)
        modules = [(name, getattr(sys.modules.get(module), name, None)) for module, _, name in parts]
        model = (type(self._model).__name__, type(self._model))
        return Surroundings(self._owned, [model, *self._referred, *machines, *modules])

    def _run(self, state: State, call: Callable[[], object]) -> Ending:
        sentry, surroundings = self._sentry, self._surroundings
        self._states.restore(state)
        self._emitted, self._taken, self.timeouts.started = [], [], set()
        error: BaseException | None = None
        try:
            with sentry.watching(surroundings):
                if inspect.isawaitable(work := call()):
                    finish(work)
        except CaptureError, MemoryError:
            raise
        except (Exception, SystemExit, Stopped) as raised:
            error = raised
        finally:
            while self._disarmed:
                objects.refill(*self._disarmed.pop())
        if sentry.refusal:
            raise CaptureError(sentry.refusal)
        if sentry.ran_users_code and (change := surroundings.change()):
            raise CaptureError(
                f"it changes {change}, which is not part of the model; "
                "keep that in an attribute, pass it in `capture`, or name the callback in `ignore`"
            )
        after, reading = self._states.capture(surroundings.objects)
        self._keep_watch(reading)
        if error and self._choices.made:
            error.add_note("with " + ", ".join(f"{name}={value!r}" for name, value in self._choices.made))
        return Ending(after, tuple(self._emitted), tuple(self._taken), frozenset(self.timeouts.started), error)

    def _keep_watch(self, reading: Reading) -> None:
        self._surroundings.watch(reading.referred)
        if len(self._surroundings.shared.keys() - {id(self._model), *map(id, self._states.shared)}):
            kind = type(list(self._surroundings.shared.values())[-1]).__name__
            raise CaptureError(f"code that was loaded late shares a {kind} with the model; import it beforehand")

    def _disarm(self) -> None:
        for machine in self._machines:
            for callbacks in (machine.on_exception, machine.finalize_event):
                if isinstance(callbacks, list):
                    self._disarmed.append((callbacks, callbacks[:]))
                    callbacks.clear()

    def _names(self) -> Iterator[str]:
        """The attributes that the model has, or that its code shows that it may get."""
        model = self._model
        yield from objects.attributes(model)
        yield from objects.slots(type(model))  # type: ignore[arg-type]
        yield from self._options.attributes
        found = [vars(node.state)["volatile_hook"] for node in self._outline.nodes.values() if _is_volatile(node.state)]
        for base in filter(objects.is_users_class, type(model).__mro__):
            for code in objects.methods(base).values():
                found += objects.stored(code, *code.co_varnames[:1], "model")
        for callback in filter(inspect.isfunction, self._outline.callbacks()):
            found += objects.stored(callback.__code__, "model")
        library = objects.bookkeeping(type(model))  # type: ignore[arg-type]
        for name in found:
            if name not in library and not is_a(inspect.getattr_static(type(model), name, None), property):
                yield name

    def _beside(self) -> dict[str, object]:
        beside = dict(self._options.capture)
        if self.timeouts.nodes:
            beside[TIMEOUTS] = self.timeouts.running
        if counts := retry_counts(self._outline):
            beside[RETRIES] = counts
        machine, held = self._outline.machine, [self._model, *objects.attributes(self._model).values()]
        if not objects.is_definition(machine) and not any(machine is value for value in held):
            beside.setdefault("machine", machine)
        return beside

    def _supply(self, about: str) -> Iterator[Patch]:
        """Put stand-ins in the place of what `inputs`, `ignore` and `emits` name."""
        options, cls = self._options, type(self._model)
        callbacks = {name_of(callback) for callback in self._outline.callbacks()}
        of_model = {*dir(cls), *self._names()}
        for name in [*options.inputs, *options.ignore, *options.emits]:
            if name in self._stand_ins or name == self._outline.attribute:
                raise DefinitionError(f"{about}: {name!r} is the state, or is in two of `inputs`, `ignore` and `emits`")
            if name not in callbacks and name not in of_model:
                raise DefinitionError(f"{about}: {name!r} is no attribute or method of the model, and no callback")
            member = inspect.getattr_static(self._model, name, None)
            is_called = name not in of_model or callable(member) or is_a(member, classmethod)
            self._stand_ins[name], get = self._stand_in(name, is_called, about)
            if name in of_model:
                if objects.is_native(cls):
                    raise DefinitionError(f"{about}: {name!r} cannot be replaced in a {cls.__name__}; use a class")
                yield cls, name, Supplied(get)

    def _stand_in(self, name: str, is_called: bool, about: str) -> tuple[Callable[..., object], Callable[[], object]]:
        """What to call in place of a callback, and what gives the attribute's value."""
        function: Callable[..., object] = Ignored(name, self._sentry.refuse)
        if name in self._options.emits:
            function = partial(self._emit, self._options.emits[name])
        elif name in self._options.inputs:
            values = list(self._options.inputs[name])
            if not values or not all(is_a(value, (*objects.PLAIN, tuple, frozenset, frozendict)) for value in values):
                raise DefinitionError(f"{about}: give the input {name!r} one or more values that cannot change")
            pick = partial(self._choices.pick if is_called else self._choices.pick_once, name, values)
            function = partial(self._answer, pick)
            if not is_called:
                return function, pick
        member = inspect.getattr_static(self._model, name, None)
        if inspect.iscoroutinefunction(member):
            function = partial(_at_once, function)
        return function, lambda: function

    def _answer(self, pick: Callable[[], object], /, *args: object, **kwargs: object) -> object:
        return pick()

    def _emit(self, emit: Emit, /, *args: object, **kwargs: object) -> None:
        event = emit if isinstance(emit, Event) else emit() if isinstance(emit, type) else emit(self._model)
        if not isinstance(event, Event | None):
            self._sentry.refuse(f"a function in `emits` returned {event!r}, which is no Event")
        self._emitted += [] if event is None else [event]

    def _listen(self) -> Iterator[Patch]:
        for machine in self._machines:
            held = vars(machine)
            yield held, "resolve_callable", partial(self._resolve, machine.resolve_callable)
            yield held, "_before_state_change", [_TAKEN, *machine.before_state_change]
            if "model_graphs" in held:
                yield held, "model_graphs", defaultdict(partial(Ignored, "graph", self._sentry.refuse))

    def _resolve(self, resolve: Callable[..., object], callback: object, event_data: Any) -> object:
        if callback is _TAKEN:
            self._taken.append(event_data.transition)
            return _nothing
        self._sentry.ran_users_code = True
        name = name_of(callback)
        return self._stand_ins[name] if name in self._stand_ins else resolve(callback, event_data)


def _nothing(*args: object, **kwargs: object) -> None:
    return None


async def _at_once(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    return function(*args, **kwargs)


def _is_volatile(state: object) -> bool:
    return "volatile_hook" in vars(state)
