"""One of our machines as a `transitions` machine, with a state for each state and a transition for each arrow."""

import random
import threading
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import transitions
from transitions.extensions import LockedMachine

from everypath.runtime.edges import Edge, Result
from everypath.runtime.errors import DefinitionError
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, State


class Cancellable(Protocol):
    def cancel(self) -> object: ...


type CallLater = Callable[[float, Callable[[], object]], Cancellable]


def _in_a_thread(seconds: float, function: Callable[[], object]) -> Cancellable:
    timer = threading.Timer(seconds, function)
    timer.daemon = True
    timer.start()
    return timer


def to_transitions(
    machine: Machine,
    state: State | None = None,
    *,
    emit: Callable[[Event], object] | None = None,
    call_later: CallLater | None = _in_a_thread,
    delays: Mapping[str, float] | None = None,
    choose: Callable[[Sequence[Result]], Result] = random.choice,
    machine_class: type[Any] = LockedMachine,
    **options: Any,
) -> Exported:
    """A model that a new `machine_class(**options)` runs, in the machine's initial state or in `state`.

    `emit` gets each event that it emits; by default, they gather in the model's `emitted`. Timers run in threads, or
    through `call_later`; with None, you call their triggers. `choose` picks a result where a handler yields several.
    """
    return Exported(machine, machine.first_state(state), emit, call_later, delays or {}, choose, machine_class, options)


class Exported:
    """`state` is the name of the state, and `data` is the state itself, with its fields.

    Each event is a trigger with its class's name, which takes its fields. A timer's trigger is `after_<handler>`,
    and an act's is its handler's name.
    """

    state: str
    trigger: Callable[..., bool]

    def __init__(
        self,
        source: Machine,
        state: State,
        emit: Callable[[Event], object] | None,
        call_later: CallLater | None,
        delays: Mapping[str, float],
        choose: Callable[[Sequence[Result]], Result],
        machine_class: type[Any],
        options: dict[str, Any],
    ) -> None:
        self.data = state
        self.emitted: list[Event] = []
        self.timers: dict[str, float] = {}
        """The trigger of each timer that runs, and the seconds that it was set for."""
        self._source, self._emit, self._call_later = source, emit or self.emitted.append, call_later
        self._delays, self._choose = delays, choose
        self._running: dict[str, tuple[object, Cancellable]] = {}
        self._triggers: dict[type[Event], str] = {}
        table = source.table
        if unknown := delays.keys() - {getattr(rule.delay, "name", None) for rule in source.rules}:
            raise DefinitionError(f"machine {source.name!r} has no delay {min(unknown)!r}")
        self._names = _unique({cls: cls.__name__ for cls in table.states})
        self._own = _own_triggers(source)
        self.machine: Any = machine_class(
            model=self,
            states=[{"name": name, "final": issubclass(cls, source.final)} for cls, name in self._names.items()],
            initial=self._names[type(state)],
            **{"name": source.name, "auto_transitions": False, "queued": True} | options,
            send_event=True,
        )
        for event in table.events:
            self._add_event(event)
        for cls in table.states:
            for edge in (*table.timers[cls], *table.acts[cls]):
                self._add_edge(self._own[edge], edge, None, ())
        self._locked(self._start)

    def __getattr__(self, name: str) -> Any:
        """Tells type checkers that there are triggers."""
        raise AttributeError(f"the exported machine has no trigger or attribute {name!r}")

    def send(self, event: Event) -> bool:
        """Call the trigger of this event."""
        if type(event) not in self._triggers:
            if not self._source.accepts(type(event)):
                raise transitions.MachineError(f"{self.machine.name}there is no trigger for {event!r}")
            self._add_event(type(event))
        return self.trigger(self._triggers[type(event)], event)

    def close(self) -> None:
        """Cancel its timers."""
        for trigger in set(self._own.values()):
            self._locked(partial(self._set, trigger, None))

    # Declaring

    def _add_event(self, event: type[Event]) -> None:
        trigger = event.__name__
        while trigger in self._triggers.values() or trigger in self._own.values():
            trigger += "_"
        self._triggers[event] = trigger
        for cls, name in self._names.items():
            edges = self._source.table.resolve(cls, event)
            for at, edge in enumerate(edges):
                if edge.rule.kind == "refuse" and len(edges) > 1:
                    # A trigger whose conditions all fail returns False, which would pass for being ignored.
                    conditions = self._conditions(edge, event, edges[:at])
                    self.machine.add_transition(trigger, name, None, conditions, before=partial(self._refuse, edge))
                elif edge.rule.kind != "refuse":
                    self._add_edge(trigger, edge, event, edges[:at])
        if trigger not in self.machine.events:
            self.machine.add_transition(trigger, [], None)

    def _add_edge(self, trigger: str, edge: Edge, event: type[Event] | None, earlier: Sequence[Edge]) -> None:
        tests = self._conditions(edge, event, earlier)
        source = self._names[edge.source]
        if edge.rule.kind == "block":
            self.machine.add_transition(trigger, source, None, conditions=_named(lambda _: False, "not_now"))
        for target, name in self._names.items():
            if target in edge.targets:
                leads_there = _named(partial(self._leads_to, edge, event, target), f"{edge.rule.name}_gives_{name}")
                self.machine.add_transition(
                    trigger,
                    source,
                    name if target is not edge.source or edge.rule.reenter else None,
                    conditions=[*tests, leads_there] if edge.rule.handler else tests,
                    before=partial(self._commit, edge) if edge.rule.handler else None,
                    after=self._announce if edge.rule.handler else None,
                )

    def _conditions(self, edge: Edge, event: type[Event] | None, earlier: Sequence[Edge]) -> list[Any]:
        """An earlier rule that yields nothing, or blocks, takes no transition, but must still keep this one out."""
        tests = [(edge.guard, True)] if edge.guard else []
        tests[:0] = [(one.guard, False) for one in earlier if one.guard and (one.rule.chooses or not one.targets)]
        named = (
            _named(
                partial(self._holds, guard, event, wanted), "not_" * (not wanted) + getattr(guard, "__name__", "guard")
            )
            for guard, wanted in tests
        )
        return list(named)

    # Running

    def _holds(self, guard: Callable[..., object], kind: type[Event] | None, wanted: bool, call: Any) -> bool:
        return bool(guard(self.data) if kind is None else guard(self.data, _event(kind, call))) == wanted

    def _leads_to(self, edge: Edge, kind: type[Event] | None, target: type[State], call: Any) -> bool:
        """The handler is pure, so it can run in a condition. It runs once, and `call` keeps its result."""
        if getattr(call, "edge", None) is not edge:
            results = edge.alternatives(self.data, None if kind is None else _event(kind, call))
            call.edge, call.outcome = edge, self._choose(results) if len(results) > 1 else next(iter(results), None)
        return call.outcome is not None and type(call.outcome[0]) is target

    def _commit(self, edge: Edge, call: Any) -> None:
        before, after = self.data, call.outcome[0]
        changes = self._source.timer_changes(edge, before, after)
        seconds = [timer.seconds(after, self._delays) if runs else None for timer, runs in changes]
        self.data = after
        for (timer, _), duration in zip(changes, seconds, strict=True):
            self._set(self._own[timer], duration)

    def _announce(self, call: Any) -> None:
        for event in call.outcome[1:]:
            self._emit(event)

    def _refuse(self, edge: Edge, call: Any) -> None:
        raise transitions.MachineError(
            f"{self.machine.name}Can't trigger event {call.event.name} from state {self.state}: {edge.rule.name}"
        )

    def _start(self) -> None:
        for timer in self._source.timers(self.data):
            self._set(self._own[timer], timer.seconds(self.data, self._delays))
        for event in self._source.start(self.data)[1:]:
            self._emit(event)

    def _set(self, trigger: str, seconds: float | None) -> None:
        self.timers.pop(trigger, None)
        if trigger in self._running:
            self._running.pop(trigger)[1].cancel()
        if seconds is not None:
            self.timers[trigger] = seconds
            if self._call_later:
                token = object()
                expire = partial(self._locked, partial(self._expire, trigger, token))
                self._running[trigger] = token, self._call_later(seconds, expire)

    def _expire(self, trigger: str, token: object) -> None:
        """A thread that was already waiting for the lock cannot be cancelled, so it must find out that it is late."""
        if trigger in self._running and self._running[trigger][0] is token:
            self.trigger(trigger)

    def _locked(self, function: Callable[[], object]) -> None:
        if isinstance(self.machine, LockedMachine):
            self.machine._locked_method(function)
        else:
            function()


def _event(kind: type[Event], call: Any) -> Event:
    """A trigger takes an event, or its fields."""
    if len(call.args) == 1 and type(call.args[0]) is kind:
        event: Event = call.args[0]
        return event
    return kind(*call.args, **call.kwargs)


def _own_triggers(machine: Machine) -> dict[Edge, str]:
    """Timers and acts of one name share a trigger, unless some state has two of them."""
    table = machine.table
    rows = [(*table.timers[state], *table.acts[state]) for state in table.states]
    names = {edge: "after_" * bool(edge.timer) + edge.rule.name for row in rows for edge in row}
    clashing = {name for row in rows for name, count in Counter(map(names.get, row)).items() if count > 1}
    numbered = _unique({(e.scope, id(e.rule)): name for e, name in names.items() if name in clashing})
    return {edge: numbered.get((edge.scope, id(edge.rule)), name) for edge, name in names.items()}


def _unique(names: dict[Any, str]) -> dict[Any, str]:
    """Number the second and later bearers of a name."""
    seen: Counter[str] = Counter()
    unique = {}
    for key, name in names.items():
        seen[name] += 1
        unique[key] = name if seen[name] == 1 else f"{name}_{seen[name]}"
    return unique


def _named(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    function.__name__ = name
    return function
