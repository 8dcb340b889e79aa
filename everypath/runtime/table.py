"""A machine's rules, resolved for each concrete state and checked to be total and unambiguous."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any

from everypath.runtime.edges import Edge
from everypath.runtime.errors import DefinitionError
from everypath.runtime.rules import Rule, names
from everypath.runtime.values import Effect, Event, State

_GAPS_SHOWN = 10


class Table:
    """Of the rules that match, the one on the nearest state wins, then the one on the nearest event.

    Guarded rules are tried first, in the order of their declaration; when a guard fails, the next rule is tried.
    """

    def __init__(
        self,
        machine: str,
        where: str,
        rules: Sequence[Rule],
        initial: type[State],
        final: tuple[type[State], ...],
        idle: tuple[type[State], ...],
    ) -> None:
        self._machine = machine
        mentioned = _unique([initial, *(s for r in rules for s in (*r.sources, *r.targets)), *final, *idle])
        inner = {State, *(base for state in mentioned for base in state.__mro__[1:])}
        self.states: list[type[State]] = [state for state in mentioned if state not in inner]
        """The concrete states, in the order of their first mention."""
        self.events: tuple[type[Event], ...] = tuple(
            event for event in _unique(e for r in rules for e in r.events) if event not in (Event, Effect)
        )
        """The events that the machine accepts, with their subclasses."""
        if initial in inner:
            raise DefinitionError(f"{where}: machine {machine!r} starts in the superstate {initial.__name__}")

        self._under: dict[type[Any], list[type[State]]] = defaultdict(list)
        for state in self.states:
            for scope in state.__mro__:
                self._under[scope].append(state)
        self._final = {state for state in self.states if issubclass(state, final)}
        self._finished = Rule("ignore", "it has finished", final, (Event,), where=where)
        self._declared: dict[tuple[type[Any], object], list[Rule]] = defaultdict(list)
        self.exit: dict[type[Any], list[Rule]] = defaultdict(list)
        self.entry: dict[type[Any], list[Rule]] = defaultdict(list)
        self._edges: dict[tuple[int, type[State], type[State]], Edge] = {}
        for rule in sorted(rules, key=lambda rule: rule.guard is None):
            self._file(rule)

        self.cells = {state: {e: self.resolve(state, e) for e in self.events} for state in self.states}
        """For each state and event, the edges to try in order. The last has no guard."""
        self.timers = {state: self._own(state, "after") for state in self.states}
        self.acts = {state: self._own(state, "may") for state in self.states}
        self._check_total(where)
        self._check_used(rules)

    def resolve(self, state: type[State], event: type[Event]) -> tuple[Edge, ...]:
        if state in self._final:
            return (self._edge(self._finished, state, state),)
        edges = []
        for scope, kind in product(_lineage(state, State), _lineage(event, Event)):
            for rule in self._declared.get((scope, kind), ()):
                edges.append(self._edge(rule, state, scope))
                if rule.guard is None:
                    return tuple(edges)
        return tuple(edges)

    @property
    def edges(self) -> list[Edge]:
        """Every edge that can be tried, each once."""
        return list(self._edges.values())

    def _file(self, rule: Rule) -> None:
        if rule.kind in ("entry", "exit"):
            for scope in rule.sources:
                (self.entry if rule.kind == "entry" else self.exit)[scope].append(rule)
            return
        triggers: tuple[object, ...] = rule.events or (rule.kind,)
        for scope, trigger in product(rule.sources, triggers):
            rivals = self._declared[scope, trigger]
            for rival in rivals:
                if isinstance(trigger, type) and rival.guard is None:
                    clash = f"state {scope.__name__} on event {trigger.__name__} is also declared at"
                elif trigger == "after" and rival.name == rule.name:
                    clash = f"state {scope.__name__} already has a timer {rule.name!r}, at"
                else:
                    continue
                raise DefinitionError(f"{rule.where}: machine {self._machine!r}: {clash} {rival.where}")
            rivals.append(rule)

    def _own(self, state: type[State], kind: str) -> tuple[Edge, ...]:
        scopes = () if state in self._final else _lineage(state, State)
        return tuple(self._edge(r, state, s) for s in scopes for r in self._declared.get((s, kind), ()))

    def _edge(self, rule: Rule, state: type[State], scope: type[State]) -> Edge:
        key = (id(rule), state, scope)
        if key not in self._edges:
            stays = rule.stays
            moves = (t for t in rule.targets if not (stays and t in rule.sources))
            targets = {leaf for target in moves for leaf in self._under[target]}
            if stays or rule.kind == "ignore":
                targets.add(state)
            hooks = (self.exit, self.entry)
            self._edges[key] = Edge(self._machine, rule, state, scope, frozenset(targets), hooks)
        return self._edges[key]

    def _check_total(self, where: str) -> None:
        gaps = [
            f"state {state.__name__} on event {event.__name__}"
            + (f", when the guard at {edges[-1].rule.where} fails" if edges else "")
            for state, row in self.cells.items()
            for event, edges in row.items()
            if not edges or edges[-1].guard is not None
        ]
        if gaps:
            more = f"; and {len(gaps) - _GAPS_SHOWN} more" if len(gaps) > _GAPS_SHOWN else ""
            raise DefinitionError(
                f"{where}: machine {self._machine!r} must handle, ignore or refuse "
                f"{'; '.join(gaps[:_GAPS_SHOWN])}{more}"
            )

    def _check_used(self, rules: Sequence[Rule]) -> None:
        used = {id(edge.rule) for edge in self._edges.values()}
        for rule in rules:
            if rule.kind not in ("entry", "exit") and rule.handler and id(rule) not in used:
                raise DefinitionError(
                    f"{rule.where}: machine {self._machine!r}: {rule} can never run: "
                    f"{names(rule.sources)} is final, or nearer rules take every event first"
                )


def _unique(items: Iterable[type[Any]]) -> list[type[Any]]:
    return list(dict.fromkeys(items))


def _lineage(cls: type[Any], root: type[Any]) -> tuple[type[Any], ...]:
    return cls.__mro__[: cls.__mro__.index(root) + 1]
