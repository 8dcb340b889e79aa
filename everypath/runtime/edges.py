"""A rule as it applies to one concrete state: the thing that is run, checked and drawn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from everypath.runtime.errors import DefinitionError, RefusedError
from everypath.runtime.rules import Rule, check_seconds, is_seconds, names
from everypath.runtime.values import Delay, Event, State

type Result = tuple[State, *tuple[Event, ...]]
type Hooks = Mapping[type[Any], Sequence[Rule]]


class Edge:
    """`rule`, taken from a state of the class `source`, which it matched as `scope` (itself or a superstate)."""

    __slots__ = ("_call", "_crossings", "_emits", "_entry", "_exit", "_plain", "guard", "machine", "rule",
                 "scope", "source", "targets", "timer")  # fmt: skip

    def __init__(
        self,
        machine: str,
        rule: Rule,
        source: type[State],
        scope: type[State],
        targets: frozenset[type[State]],
        hooks: tuple[Hooks, Hooks],
    ) -> None:
        self.machine, self.rule, self.source, self.scope = machine, rule, source, scope
        self.targets = targets
        """Every concrete state that it may lead to."""
        self.timer = f"{scope.__name__}.{rule.name}" if rule.kind == "after" else ""
        """The name of an `after` edge's timer, which the states under its scope share."""
        self.guard = rule.guard
        self._call: Callable[..., Any] = rule.handler or (_stay if rule.kind == "ignore" else self._refuse)
        self._emits = rule.emits
        self._exit, self._entry = hooks
        self._crossings: dict[type[Any], tuple[list[Rule], list[Rule]] | None] = {}
        self._plain: set[type[Any]] = set()
        """The targets that it is known to reach without an exit or entry handler."""

    def take(self, state: State, event: Event | None = None) -> Result:
        """Run the handler, with the exit and entry handlers that it crosses. Timers and acts have no event."""
        try:
            returned = self._call(state) if event is None else self._call(state, event)
        except Exception as error:
            self.explain(error, state, event)
            raise
        return (returned,) if type(returned) in self._plain else self._finish(state, event, returned)

    def alternatives(self, state: State, event: Event | None = None) -> list[Result]:
        """Every result that the handler may choose. None at all means that the move is not possible now."""
        if self.rule.kind == "block":
            return []
        if not self.rule.chooses:
            return [self.take(state, event)]
        try:
            choices = list(self._call(state) if event is None else self._call(state, event))
        except Exception as error:
            error.add_note(self.describe(state, event))
            raise
        return [self._finish(state, event, choice) for choice in choices]

    def leaves(self, scope: type[Any], target: type[State]) -> bool:
        """Whether going to `target` exits `scope`, which is the source or one of its superstates."""
        return not issubclass(target, scope) or (self.rule.reenter and issubclass(scope, self.scope))

    def seconds(self, state: State, delays: Mapping[str, float]) -> float:
        """How long an `after` edge's timer runs when `state` starts it."""
        delay = self.rule.delay
        if isinstance(delay, Delay):
            return delays.get(delay.name, delay.seconds)
        seconds = delay(state) if callable(delay) else delay
        return seconds if is_seconds(seconds) else check_seconds(seconds, f"{self.describe(state)}: its delay")

    def describe(self, state: State, event: Event | None = None) -> str:
        on = "" if event is None else f" on {event!r}"
        return f"{self.rule.where}: machine {self.machine!r}, {self.rule.name!r} in {state!r}{on}"

    def explain(self, error: Exception, state: State, event: Event | None) -> None:
        if not isinstance(error, RefusedError):
            error.add_note(self.describe(state, event))

    def _finish(self, state: State, event: Event | None, returned: Any) -> Result:
        result: Result = returned if type(returned) is tuple and returned else (returned,)
        try:
            crossing = self._crossings[type(result[0])]
        except KeyError:
            crossing = self._cross(state, event, result[0])
        for emitted in result[1:]:
            if not isinstance(emitted, self._emits):
                raise _undeclared(self.describe(state, event), emitted, self.rule)
        if crossing is None:
            return result
        exits, entries = crossing
        after, *events = result
        return after, *(run_hooks(self.machine, exits, state) + events + run_hooks(self.machine, entries, after))

    def _cross(self, state: State, event: Event | None, after: object) -> tuple[list[Rule], list[Rule]] | None:
        target: type[Any] = type(after)
        if target not in self.targets:
            allowed = names(tuple(sorted(self.targets, key=lambda cls: cls.__name__)))
            raise DefinitionError(
                f"{self.describe(state, event)}: it went to {after!r}, but declares only {allowed}{self._advise(after)}"
            )
        exited = [scope for scope in self.source.__mro__ if self.leaves(scope, target)]
        entered = [s for s in reversed(target.__mro__) if s in exited or not issubclass(self.source, s)]
        exits = [rule for scope in exited for rule in self._exit.get(scope, ())]
        entries = [rule for scope in entered for rule in self._entry.get(scope, ())]
        self._crossings[target] = (exits, entries) if exits or entries else None
        if not (exits or entries):
            self._plain.add(target)
        return self._crossings[target]

    def _advise(self, after: object) -> str:
        """Why a target that looks declared is not."""
        if isinstance(after, type):
            return f"; return an instance, {after.__name__}(...)"
        if self.rule.stays and isinstance(after, self.rule.sources):
            return "; a handler that is declared to return the type that it takes must stay in its state"
        if isinstance(after, self.rule.targets):
            return "; a machine's states are the innermost classes that its declarations name"
        return ""

    def _refuse(self, state: State, event: Event) -> State:
        raise RefusedError(self.machine, state, event, self.rule.name)


def run_hooks(machine: str, hooks: Iterable[Rule], state: State) -> list[Event]:
    """What the entry or exit handlers `hooks` emit for `state`."""
    events: list[Event] = []
    for rule in hooks:
        assert rule.handler
        try:
            returned = rule.handler(state)
        except Exception as error:
            error.add_note(_describe_hook(machine, rule, state))
            raise
        for emitted in () if returned is None else returned if type(returned) is tuple else (returned,):
            if not isinstance(emitted, rule.emits):
                raise _undeclared(_describe_hook(machine, rule, state), emitted, rule)
            events.append(emitted)
    return events


def _describe_hook(machine: str, rule: Rule, state: State) -> str:
    return f"{rule.where}: machine {machine!r}, {rule.name!r} on the {rule.kind} of {state!r}"


def _undeclared(about: str, emitted: object, rule: Rule) -> DefinitionError:
    declared = f"only {names(rule.emits)}" if rule.emits else "no events"
    return DefinitionError(f"{about}: it emitted {emitted!r}, but declares {declared}")


def _stay(state: State, event: Event) -> State:
    return state
