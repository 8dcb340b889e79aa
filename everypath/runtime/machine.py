"""Declaring a machine, and stepping it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, overload

from everypath.runtime.edges import Edge, Result, run_hooks
from everypath.runtime.errors import DefinitionError
from everypath.runtime.notebook import Pictured
from everypath.runtime.rules import (
    Classes,
    Duration,
    Guard,
    Kind,
    Rule,
    caller,
    check_function,
    check_seconds,
    classes,
    is_handler,
    names,
    read_handler,
)
from everypath.runtime.table import Table
from everypath.runtime.values import Delay, Event, State, replace

type StateGuard = Callable[[Any], object]
type EventGuard = Callable[[Any, Any], object]


class Machine(Pictured):
    """A pure function from a state and an event to a new state and the events that it emits.

    A handler's annotations are its declaration: the states and events that it takes, the states that it may
    go to and the events that it may emit. The machine is built, and checked for gaps, when it is first used.

    `final` states take no more events. `idle` states do, but it is no deadlock to stay in one for ever.
    """

    def __init__(
        self,
        name: str,
        *,
        initial: State | type[State],
        final: Classes = (),
        idle: Classes = (),
        rules: Iterable[Rule] = (),
    ) -> None:
        self.name = name
        self.where, _ = caller()
        about = f"{self.where}: machine {name!r}"
        self._initial = initial
        start = type(initial) if isinstance(initial, State) else initial
        (self.initial,) = classes((start,), State, f"{about}: initial")
        self.final = classes(final, State, f"{about}: final")
        self.idle = classes(idle, State, f"{about}: idle")
        self.rules = list(rules)
        self._cells: dict[type[State], dict[type[Event], tuple[Edge, ...]]] = {}
        self._sure: dict[type[State], dict[type[Event], Edge | None]] = {}
        """The edge of each cell that has no guards."""

    def __repr__(self) -> str:
        return f"<Machine {self.name}>"

    # Declaring

    @overload
    def on[F: Callable[..., Any]](self, handler: F, /) -> F: ...
    @overload
    def on[F: Callable[..., Any]](
        self, /, *, when: EventGuard | None = None, reenter: bool = False
    ) -> Callable[[F], F]: ...
    def on(self, handler: Any = None, /, *, when: EventGuard | None = None, reenter: bool = False) -> Any:
        """Declare `handler(state, event)`, for the cases in which `when(state, event)` holds.

        With `reenter`, staying in the state counts as leaving and entering it, which restarts its timers.
        """
        declare = self._decorator("on", *caller(), guard=when, reenter=reenter)
        return declare if handler is None else declare(handler)

    def after[F: Callable[..., Any]](self, delay: Duration, *, when: StateGuard | None = None) -> Callable[[F], F]:
        """Declare `handler(state)` as a timer, which runs while the machine is in that state and `when(state)`.

        The delay is seconds, a `Delay` or a function of the state. If the handler stays, the timer restarts.
        """
        where, scope = caller()
        if is_handler(delay, scope):
            # A bare `@machine.after` would take the handler for the delay, and declare nothing.
            raise DefinitionError(f"{where}: machine {self.name!r}: write @machine.after(seconds)")
        return self._decorator("after", where, scope, guard=when, delay=delay)

    @overload
    def may[F: Callable[..., Any]](self, handler: F, /) -> F: ...
    @overload
    def may[F: Callable[..., Any]](self, /, *, when: StateGuard | None = None) -> Callable[[F], F]: ...
    def may(self, handler: Any = None, /, *, when: StateGuard | None = None) -> Any:
        """Declare `handler(state)` as something that an environment may do by itself whenever `when(state)`."""
        declare = self._decorator("may", *caller(), guard=when)
        return declare if handler is None else declare(handler)

    def on_entry[F: Callable[..., Any]](self, handler: F, /) -> F:
        """Declare `handler(state)`, which returns the events to emit whenever that state is entered."""
        return self._decorator("entry", *caller())(handler)

    def on_exit[F: Callable[..., Any]](self, handler: F, /) -> F:
        """Declare `handler(state)`, which returns the events to emit whenever that state is left."""
        return self._decorator("exit", *caller())(handler)

    def ignore(self, states: Classes, events: Classes, *, because: str, when: EventGuard | None = None) -> None:
        """These events change nothing in these states."""
        self._pass("ignore", caller()[0], states, events, because, when)

    def refuse(self, states: Classes, events: Classes, *, because: str, when: EventGuard | None = None) -> None:
        """These events must not come in these states: the sender gets `RefusedError`, and a check fails."""
        self._pass("refuse", caller()[0], states, events, because, when)

    def block(self, states: Classes, events: Classes, *, because: str, when: EventGuard | None = None) -> None:
        """In an environment, these events wait in these states: the move that would send one is not made."""
        self._pass("block", caller()[0], states, events, because, when)

    def build(self) -> Machine:
        """Check the definition now, rather than on first use."""
        _ = self.table
        return self

    def with_rules(self, rules: Iterable[Rule]) -> Machine:
        """A copy with other rules."""
        copy = Machine(self.name, initial=self._initial, final=self.final, idle=self.idle, rules=rules)
        copy.where = self.where
        return copy

    # Stepping

    @cached_property
    def table(self) -> Table:
        table = Table(self.name, self.where, self.rules, self.initial, self.final, self.idle)
        self._cells = {state: dict(row) for state, row in table.cells.items()}
        self._sure = {state: {e: _only(edges) for e, edges in row.items()} for state, row in table.cells.items()}
        return table

    def first_state(self, state: State | None = None) -> State:
        """`state`, if it is one of this machine's, or else the initial one."""
        if state is not None:
            self._check_state(state)
            return state
        try:
            return self._initial if isinstance(self._initial, State) else self._initial()
        except TypeError as error:
            raise DefinitionError(
                f"{self.where}: machine {self.name!r} needs a value of {self.initial.__name__} to start in: {error}"
            ) from None

    def start(self, state: State | None = None) -> Result:
        """The first state, then what its entry handlers emit."""
        state = self.first_state(state)
        hooks = [rule for scope in reversed(type(state).__mro__) for rule in self.table.entry.get(scope, ())]
        return state, *run_hooks(self.name, hooks, state)

    def step(self, state: State, event: Event) -> Result:
        """The next state, then the events emitted: `state, *emitted = machine.step(state, event)`."""
        # `select` and `take` in one frame, for the usual results: the calls cost as much as a handler does.
        try:
            edge = self._sure[type(state)][type(event)]
        except KeyError:
            edge = None
        if edge is None:
            edge = self.select(state, event)
        try:
            returned = edge._call(state, event)
        except Exception as error:
            edge.explain(error, state, event)
            raise
        kind = type(returned)
        if kind in edge._plain:
            return (returned,)
        if kind is tuple and len(returned) == 2 and type(returned[0]) in edge._plain:  # noqa: SIM102
            if isinstance(returned[1], edge._emits):
                return returned  # type: ignore[no-any-return]
        return edge._finish(state, event, returned)

    def select(self, state: State, event: Event) -> Edge:
        """The edge that takes this event."""
        try:
            edges = self._cells[type(state)][type(event)]
        except KeyError:
            edges = self._learn(state, event)
        try:
            for edge in edges:
                if edge.guard is None or edge.guard(state, event):
                    break
        except Exception as error:
            error.add_note(f"{edge.describe(state, event)}: in its guard")
            raise
        return edge

    def timers(self, state: State) -> list[Edge]:
        """The timers that run in this state."""
        return _enabled(self.table.timers[type(state)], state)

    def timer_changes(self, edge: Edge, before: State, after: State) -> list[tuple[Edge, bool]]:
        """The timers that taking `edge` cancels (false), then those that it starts or restarts (true)."""
        timers = self.table.timers
        if not (timers[type(before)] or timers[type(after)]):
            return []
        ran = {timer.timer: timer for timer in self.timers(before)}
        started = []
        for timer in self.timers(after):
            old = ran.pop(timer.timer, None)
            if old is None or old is edge or edge.leaves(timer.scope, type(after)):
                started.append((timer, True))
        return [(timer, False) for timer in ran.values()] + started

    def acts(self, state: State) -> list[Edge]:
        """What an environment may do by itself in this state."""
        return _enabled(self.table.acts[type(state)], state)

    def accepts(self, event: type[Event]) -> bool:
        return issubclass(event, self.table.events)

    def at_rest(self, state: State) -> bool:
        return isinstance(state, self.final + self.idle)

    def _learn(self, state: State, event: Event) -> tuple[Edge, ...]:
        self._check_state(state)
        if not self.accepts(type(event)):
            raise DefinitionError(
                f"{self.where}: machine {self.name!r} in {state!r} got {event!r}, "
                f"but its events are {names(self.table.events) or 'none'}"
            )
        edges = self._cells[type(state)][type(event)] = self.table.resolve(type(state), type(event))
        self._sure[type(state)][type(event)] = _only(edges)
        return edges

    def _check_state(self, state: State) -> None:
        if type(state) not in self.table.cells:
            raise DefinitionError(
                f"{self.where}: machine {self.name!r} has no state {state!r}, "
                f"only instances of {names(tuple(self.table.states))}"
            )

    def _decorator[F: Callable[..., Any]](self, kind: Kind, where: str, scope: Any, **options: Any) -> Callable[[F], F]:
        def declare(handler: F) -> F:
            self._add(replace(read_handler(kind, handler, self.name, where, scope), **options))
            return handler

        return declare

    def _pass(
        self, kind: Kind, where: str, states: Classes, events: Classes, because: str, guard: Guard | None
    ) -> None:
        about = f"{where}: machine {self.name!r}, {kind}"
        sources = classes(states, State, f"{about}: the first argument")
        kinds = classes(events, Event, f"{about}: the second argument")
        if not because.strip():
            raise DefinitionError(f"{about}: give a reason for {names(sources)} on {names(kinds)}")
        self._add(Rule(kind, because, sources, kinds, guard=guard, where=where))

    def _add(self, rule: Rule) -> None:
        if "table" in vars(self):
            raise DefinitionError(f"{rule.where}: machine {self.name!r} is already in use; {rule} comes too late")
        about = f"{rule.where}: machine {self.name!r}, {rule}"
        if rule.guard is not None:
            check_function(rule.guard, ("state", "event") if rule.events else ("state",), f"{about}: its guard")
        if callable(rule.delay):
            check_function(rule.delay, ("state",), f"{about}: its delay")
        elif rule.kind == "after":
            check_seconds(rule.delay.seconds if isinstance(rule.delay, Delay) else rule.delay, f"{about}: its delay")
        self.rules.append(rule)


def _only(edges: tuple[Edge, ...]) -> Edge | None:
    return edges[0] if len(edges) == 1 else None


def _enabled(edges: tuple[Edge, ...], state: State) -> list[Edge]:
    enabled = []
    for edge in edges:
        try:
            if edge.guard is None or edge.guard(state):
                enabled.append(edge)
        except Exception as error:
            error.add_note(f"{edge.describe(state)}: in its guard")
            raise
    return enabled
