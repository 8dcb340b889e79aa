"""A `transitions` machine as one of ours. Its rules are what it declares; its steps are what it really does."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property, partial
from typing import Any, NamedTuple

import msgspec
from transitions import MachineError

from everypath.adapters.transitions import finding
from everypath.adapters.transitions.calls import Arguments, Calls
from everypath.adapters.transitions.loose import LooseTable
from everypath.adapters.transitions.objects import CaptureError, name_of
from everypath.adapters.transitions.outline import Arrow, Node, Outline, actions, condition
from everypath.adapters.transitions.runner import MAX_VALUES, Emit, Ending, Options, Runner
from everypath.adapters.transitions.states import TIMEOUTS
from everypath.checker.components import ForeignMachine
from everypath.checker.values import fields
from everypath.runtime import hints
from everypath.runtime.dispatcher import Step
from everypath.runtime.edges import Edge, Result
from everypath.runtime.errors import DefinitionError, RefusedError
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Kind, Rule, caller, classes
from everypath.runtime.table import Table
from everypath.runtime.values import Effect, Event, State

type Given = Sequence[Arguments] | Callable[[Any], Arguments]


def from_transitions(
    subject: object,
    *,
    name: str = "",
    calls: Iterable[str] | None = None,
    on: Mapping[type[Event], str] | None = None,
    arguments: Mapping[str, Given] | None = None,
    inputs: Mapping[str, Sequence[object]] | None = None,
    ignore: Iterable[str] = (),
    emits: Mapping[str, Emit] | None = None,
    attributes: Iterable[str] = (),
    capture: Mapping[str, object] | None = None,
    idle: Iterable[str | Enum] = (),
    sequential: bool = False,
    max_values: int = MAX_VALUES,
) -> Imported:
    """`subject` is a `transitions` machine, its model, or a class or function that makes either.

    The outside may make any of `calls` at any moment, with each of its `arguments`; an event in `on` makes one too.
    `inputs` are the values that an attribute, method or condition may have. What is in `ignore` is neither run nor
    kept, and a callback in `emits` sends an event instead of running. The state is the model's attributes, with any
    that are named in `attributes` and the objects in `capture`.
    """
    where, _ = caller()
    machine, model = finding.resolve(subject, f"{where}: from_transitions")
    options = Options(
        inputs or {}, _listed(ignore), emits or {}, _listed(attributes), capture or {}, sequential, max_values
    )
    driving = Driving(None if calls is None else _listed(calls), on or {}, arguments or {}, _listed(idle))
    return Imported(name or default_name(machine, model), where, machine, model, options, driving)


def default_name(machine: Any, model: object, fallback: str = "machine") -> str:
    own = model is not None and type(model).__module__.partition(".")[0] not in ("transitions", "everypath")
    return machine.name.removesuffix(": ") or (type(model).__name__ if own else fallback)


class Driving(NamedTuple):
    """As in `from_transitions`."""

    calls: Collection[str] | None
    on: Mapping[type[Event], str] = {}
    arguments: Mapping[str, Given] = {}
    idle: Collection[str | Enum] = ()


class _Call(NamedTuple):
    """A trigger or a method, as an act or an event. `rules` are positions, with the arrows that they stand for."""

    name: str
    rules: dict[int, Arrow | None]
    by_transition: dict[int, int]
    sources: set[Node | None]


class Imported(ForeignMachine):
    def __init__(self, name: str, where: str, machine: Any, model: Any, options: Options, driving: Driving) -> None:
        about = f"{where}: machine {name!r}"
        self._outline = outline = Outline(machine)
        others = [other for other in finding.machines_of(model) if other is not machine]
        self._calls = Calls(model, [outline, *map(Outline, others)])
        self._runner = Runner([machine, *others], model, outline, options, about)
        self._driving, self._options = driving, options
        self._last: tuple[State | None, Event | Node | None, dict[int, list[Ending]]] = (None, None, {})
        self._labels: dict[str, type[Event]] = {}
        self._acts: list[_Call] = []
        self._reactions: dict[type[Event], _Call] = {}
        self._timeouts: dict[str, int] = {}
        self._causes: dict[type[State], Node] = {}
        self._moves: list[Arrow] = []
        self._nested: dict[tuple[Edge, State, Event | None, State], set[int]] = {}
        """For a step in which callbacks fired triggers, the positions of their rules."""
        self.events: dict[str, type[Event]] = {}
        """An event for each trigger that is in neither `calls` nor `on`."""
        super().__init__(name, initial=self._runner.initial)
        self.where = where
        self._declare(about)
        resting = {outline.node(state) for state in driving.idle}
        self._resting = {
            node for node in outline.nodes.values() if resting.intersection(node.lineage) or self._is_end(node)
        }
        used = {node for arrow in self._moves for node in outline.nodes.values() if _starts_in(arrow, node)}
        self.final = tuple(outline.concrete(n) for n in outline.nodes.values() if n.state.final and n not in used)

    # What the checker asks

    @cached_property
    def table(self) -> Table:
        return LooseTable(self.name, self.where, self.rules, self.initial, self.final, ())

    def acts(self, state: State) -> list[Edge]:
        return [self._edges[position] for position in sorted(self._explore(state, None, fresh=True))]

    def select(self, state: State, event: Event) -> Edge:
        if not self.accepts(type(event)):
            return super().select(state, event)
        return self._edges[next(iter(self._explore(state, event, fresh=True)))]

    def step(self, state: State, event: Event) -> Result:
        return self.select(state, event).take(state, event)

    def timers(self, state: State) -> list[Edge]:
        return [self._edges[self._timeouts[name]] for name in getattr(state, TIMEOUTS, ()) or ()]

    def timer_changes(self, edge: Edge, before: State, after: State) -> list[tuple[Edge, bool]]:
        if not self._timeouts:
            return []
        ran, runs = self.timers(before), self.timers(after)
        # The acts are run together, so if a timeout has run since, they must be run again.
        cause = self._causes.get(edge.rule.sources[0]) if edge.timer else self._last[1] if edge.rule.events else None
        endings = self._explore(before, cause).get(self._edges.index(edge), ())
        ours = (ending for ending in endings if ending.state is after)
        restarted = {self._edges[self._timeouts[name]] for ending in ours for name in ending.started}
        started = [(timer, True) for timer in runs if timer not in ran or timer in restarted]
        return [(timer, False) for timer in ran if timer not in runs] + started

    def at_rest(self, state: State) -> bool:
        return self._resting.issuperset(self._outline.leaves(getattr(state, self._outline.attribute)))

    def first_state(self, state: State | None = None) -> State:
        return super().first_state() if state is None else state

    def also_fired(self, step: Step) -> list[Rule]:
        return [self.rules[at] for at in sorted(self._nested.get((step.edge, step.before, step.event, step.after), ()))]

    def with_rules(self, rules: Iterable[Rule]) -> Machine:
        if list(rules) == self.rules:
            return self
        raise DefinitionError(
            f"{self.where}: machine {self.name!r} is run by `transitions`, so its rules cannot change"
        )

    @cached_property
    def _edges(self) -> list[Edge]:
        assert isinstance(self.table, LooseTable)
        return self.table.by_rule

    # Running

    def _explore(self, state: State, cause: Event | Node | None, *, fresh: bool = False) -> dict[int, list[Ending]]:
        """How an event, a state's timeout or each of the acts can end, by the rule that it is told under."""
        if fresh or self._last[0] is not state or self._last[1] is not cause:
            try:
                with self._runner.session():
                    found = self._run(state, cause)
            except CaptureError as error:
                raise self._refusal(error) from None
            self._last = state, cause, found
        return self._last[2]

    def _run(self, state: State, cause: Event | Node | None) -> dict[int, list[Ending]]:
        if isinstance(cause, Node):
            fire = partial(self._runner.timeouts.fire, cause)
            return {self._timeouts[cause.name]: self._runner.endings(state, cause, fire)}
        active = {None, *self._outline.active(getattr(state, self._outline.attribute))}
        found: dict[int, list[Ending]] = {}
        if cause is not None:
            call = next(self._reactions[kind] for kind in type(cause).__mro__ if kind in self._reactions)
            endings = list(self._endings(state, call, cause))
            return {self._position(call, endings[0], active): endings}
        machine = self._outline.machine
        for call in self._acts:
            # A trigger that is not valid here changes nothing, unless the machine has callbacks for that.
            invalid = active.isdisjoint(call.sources)
            if not invalid or machine.on_exception or machine.finalize_event:
                for ending in self._endings(state, call, None):
                    if isinstance(ending.error, MachineError) and self._may_be_turned_down(call, ending, invalid):
                        ending = ending._replace(error=None)
                    if ending.error or ending.taken or ending.emitted or ending.state is not state:
                        found.setdefault(self._position(call, ending, active), []).append(ending)
        return found

    def _may_be_turned_down(self, call: _Call, ending: Ending, invalid: bool) -> bool:
        """Whether the caller merely tried something that is not valid now, rather than a callback."""
        is_declared = call.name in self._outline.triggers and self._calls.is_plain_trigger(call.name)
        return invalid if is_declared else not ending.taken

    def _endings(self, state: State, call: _Call, event: Event | None) -> Iterator[Ending]:
        given = self._driving.arguments.get(call.name)
        if callable(given):
            given = [given(event)]
        for at, arguments in enumerate(given or [fields(event) or ()]):
            bound = self._calls.bind(call.name, copy.deepcopy(arguments))
            for ending in self._runner.endings(state, (call.name, event, at), bound):
                if isinstance(ending.error, TypeError) and "required" in str(ending.error) and not arguments:
                    ending.error.add_note(f"give {call.name!r} its `arguments`, or leave it out of `calls`")
                elif ending.error and arguments and not isinstance(ending.error, CaptureError):
                    ending.error.add_note(f"with the arguments {arguments!r}")
                yield ending

    def _position(self, call: _Call, ending: Ending, active: set[Node | None]) -> int:
        """The rule of the transition that was taken; failing that, of one that was tried."""
        tried = (at for at, arrow in call.rules.items() if arrow is None or arrow.source in active)
        position = call.by_transition.get(id(ending.taken[0])) if ending.taken else None
        return next(tried, next(iter(call.rules))) if position is None else position

    def _results(self, position: int, timeout: Node | None, state: State, event: Event | None = None) -> list[Result]:
        endings = self._explore(state, timeout or event).get(position, [])
        for ending in endings:
            if isinstance(ending.error, CaptureError):
                raise self._refusal(ending.error)
            if event is not None and isinstance(ending.error, MachineError):
                raise RefusedError(self.name, state, event, str(ending.error.value))
            if ending.error:
                raise ending.error
            self._note_nested(position, state, event, ending)
        return list(dict.fromkeys((ending.state, *ending.emitted) for ending in endings))

    def _note_nested(self, position: int, state: State, event: Event | None, ending: Ending) -> None:
        calls = (*self._acts, *self._reactions.values())
        if nested := {call.by_transition.get(id(t), position) for call in calls for t in ending.taken} - {position}:
            self._nested.setdefault((self._edges[position], state, event, ending.state), set()).update(nested)

    def _refusal(self, error: CaptureError) -> CaptureError:
        hint = " (see from_transitions in everypath.adapters.transitions)"
        return CaptureError(f"{self.where}: machine {self.name!r} cannot be checked as it is: {error}{hint}")

    # Declaring

    def _declare(self, about: str) -> None:
        driving, outline, calls = self._driving, self._outline, self._calls
        usual = [name for name in calls.usual() if name not in (*self._options.ignore, *self._options.emits)]
        acts = [name for name in usual if name not in driving.on.values()] if driving.calls is None else driving.calls
        for name in [*acts, *driving.on.values(), *driving.arguments]:
            if not calls.exists(name):
                raise DefinitionError(f"{about}: there is no trigger or method {name!r}, only {', '.join(usual)}")
        for name, given in driving.arguments.items():
            if name in acts if callable(given) else not (given and all(isinstance(g, Mapping | tuple) for g in given)):
                raise DefinitionError(f"{about}: the arguments of {name!r} must be a list of tuples or of dicts")
        self._acts = [self._add_call(name, None) for name in acts]
        for name in usual:
            if name in outline.triggers and name not in (*acts, *driving.on.values()):
                self.events[name] = msgspec.defstruct(name, [], bases=(Event,), module=__name__)  # type: ignore[assignment]
        classes(tuple(driving.on), Event, f"{about}: each key of `on`")
        for event, name in [*driving.on.items(), *((event, name) for name, event in self.events.items())]:
            self._reactions[event] = self._add_call(name, event)
        for node in self._runner.timeouts.nodes:
            self._timeouts[node.name], self._causes[outline.scope(node)] = len(self.rules), node
            sources, emits = (outline.scope(node),), self._effects(node.state.on_timeout)
            self._add_rule("after", "timeout", node.name, sources, sources, node, emits=emits, delay=node.state.timeout)
        self._add_hooks()

    def _add_call(self, name: str, event: type[Event] | None) -> _Call:
        outline, call = self._outline, _Call(name, {}, {}, set())
        kind: Kind = "may" if event is None else "on"
        events = () if event is None else (event,)
        for arrow in outline.arrows(name):
            transition, sources = arrow.transitions[0], (outline.scope(arrow.source),)
            call.by_transition.update(dict.fromkeys(map(id, arrow.transitions), len(self.rules)))
            call.rules[len(self.rules)] = arrow
            call.sources.add(arrow.source)
            self._moves.append(arrow)
            entered = arrow.dest.entered() if arrow.dest else []
            guard = _named(partial(self._is_taken, len(self.rules)), condition(transition))
            self._add_rule(
                *(kind, name, str(arrow), sources, tuple(map(outline.concrete, entered)) or sources, None),
                events=events,
                emits=self._effects(actions(transition)),
                guard=guard if transition.conditions else None,
                reenter=not arrow.is_internal and entered in ([], [arrow.source]),
            )
        if not (call.rules and self._calls.is_plain_trigger(name)):
            call.sources.add(None)
        if not call.rules:
            call.rules[len(self.rules)] = None
            self._add_rule(kind, name, "", (State,), (State,), None, events=events)
        return call

    def _add_rule(
        self,
        kind: Kind,
        name: str,
        detail: str,
        sources: tuple[type[State], ...],
        targets: tuple[type[State], ...],
        timeout: Node | None,
        **more: Any,
    ) -> None:
        given = self._driving.arguments.get(name, ())
        chooses = kind == "may" or bool(self._options.inputs) or (not callable(given) and len(given) > 1)
        results = partial(self._results, len(self.rules), timeout)
        handler = _named(results if chooses else lambda *cause: results(*cause)[0], name)
        # What follows the last colon is taken for the line.
        where = self.where + (f" ({detail.replace(':', ' ')})" if detail else "")
        self.rules.append(
            Rule(kind, name, sources, handler=handler, targets=targets, chooses=chooses, where=where, **more)
        )

    def _add_hooks(self) -> None:
        """These rules only show what the library will run."""
        outline, nothing = self._outline, lambda state: None
        for node in outline.nodes.values():
            hooks: dict[Kind, Any] = {"entry": node.state.on_enter, "exit": node.state.on_exit}
            for kind, callbacks in hooks.items():
                if emits := self._effects(callbacks):
                    self.rules.append(
                        Rule(kind, kind, (outline.scope(node),), (), nothing, (), emits, where=self.where)
                    )
        leaves = tuple(outline.concrete(node) for node in outline.nodes.values() if not node.children)
        emitted = tuple(kind for emit in self._options.emits.values() for kind in _kinds(emit) or (Event,))
        self.rules.append(Rule("entry", "any state and event", (), (), nothing, leaves, emitted, where=self.where))

    def _effects(self, callbacks: Iterable[object]) -> tuple[type[Event], ...]:
        """What an arrow shows for its callbacks: the events that they emit, or else their names."""
        shown: list[type[Event]] = []
        for name in map(name_of, callbacks):
            if name not in self._labels:
                self._labels[name] = msgspec.defstruct(name, [], bases=(Effect,), module=__name__)  # type: ignore[assignment]
            shown += _kinds(self._options.emits.get(name)) or [self._labels[name]]
        return tuple(dict.fromkeys(shown))

    def _is_taken(self, position: int, state: State, event: Event | None = None) -> bool:
        return position in self._explore(state, event)

    def _is_end(self, node: Node) -> bool:
        """Whether it is final, or nothing is declared to lead out of it."""
        leaving = (arrow for arrow in self._moves if _starts_in(arrow, node) and arrow.dest)
        return node.state.final or all(arrow.dest and arrow.dest.entered() == [node] for arrow in leaving)


def _starts_in(arrow: Arrow, node: Node) -> bool:
    return arrow.source is None or arrow.source in node.lineage


def _kinds(emit: Emit | None) -> tuple[type[Event], ...]:
    """The classes of event that an entry of `emits` is known to give."""
    gives = hints.meaning(hints.annotations(emit).get("return"), emit) if inspect.isfunction(emit) else emit
    kind = gives if isinstance(gives, type) else type(gives)
    return (kind,) if issubclass(kind, Event) else ()


def _named(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    def named(*arguments: Any) -> Any:
        return function(*arguments)

    named.__name__ = name
    return named


def _listed[T](names: Iterable[T]) -> list[T]:
    return [names] if isinstance(names, str | Enum) else list(dict.fromkeys(names))  # type: ignore[list-item]
