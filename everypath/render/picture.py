"""What a machine's statechart shows, in no particular format."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from everypath.checker.values import printable
from everypath.render.nesting import Nesting, Scope
from everypath.render.words import describe, fold, in_words, own_trigger
from everypath.runtime.edges import Edge
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Rule
from everypath.runtime.values import State, Value, replace


class Label(Value):
    """`triggers [guard] (remark) / emits`."""

    triggers: tuple[str, ...]
    guard: str = ""
    remark: str = ""
    emits: tuple[str, ...] = ()
    unfired: bool = False

    @property
    def parts(self) -> tuple[str, str, str]:
        """The cause, the condition and the result. The last two may be empty."""
        condition = [f"[{self.guard}]"] * bool(self.guard) + [f"({self.remark})"] * bool(self.remark)
        condition += ["(never fired)"] * self.unfired
        result = ("/ " if self.triggers and self.emits else "") + ", ".join(self.emits)
        return printable(", ".join(self.triggers)), printable(" ".join(condition)), printable(result)

    def headed(self, heading: str) -> Label:
        return replace(self, triggers=(heading + self.triggers[0], *self.triggers[1:]))

    def lines(self, columns: int) -> list[list[str]]:
        """Each line's share of the three parts. A part that does not fit on a line starts the next."""
        lines: list[list[str]] = []
        for place, part in enumerate(self.parts):
            if part and lines and sum(map(len, lines[-1])) + 1 + len(part) <= columns:
                lines[-1][place] = f" {part}"
            else:
                lines += ([piece if at == place else "" for at in range(3)] for piece in fold(part, columns))
        return lines


class Box(Value):
    """`inside` is what happens without leaving a state.

    Neither format can write in a superstate clear of the arrows, or draw from its border inwards. So it holds a
    box of the kind "any", which stands for whichever of its states the machine is in.
    """

    id: str
    name: str
    kind: Literal["state", "final", "superstate", "any"]
    inside: tuple[Label, ...] = ()
    children: tuple[Box, ...] = ()

    def walk(self) -> Iterator[Box]:
        yield self
        for child in self.children:
            yield from child.walk()

    def states(self) -> list[Box]:
        return [inner for inner in self.walk() if inner.kind in ("state", "final")] or [self]


class Arrow(Value):
    """Every way from a state or superstate to one state."""

    source: Box
    target: Box
    labels: tuple[Label, ...]


class Picture(Value):
    name: str
    boxes: tuple[Box, ...]
    initial: Box | None
    arrows: tuple[Arrow, ...]

    def walk(self) -> Iterator[Box]:
        for box in self.boxes:
            yield from box.walk()


def statechart(machine: Machine, unfired: Callable[[Rule], bool] = lambda rule: False) -> Picture:
    return _Sketch(machine, unfired).finish()


class _Sketch:
    def __init__(self, machine: Machine, unfired: Callable[[Rule], bool]) -> None:
        self._machine, self._table, self._unfired = machine, machine.table, unfired
        rules = [rule for rule in machine.rules if rule.handler]
        self._nesting = Nesting(self._table.states, {scope for rule in rules for scope in rule.sources})
        self._inside: dict[Scope, list[Label]] = defaultdict(list)
        self._between: dict[tuple[Scope, Scope], list[Label]] = defaultdict(list)
        self._boxes: dict[Scope, Box] = {}
        self._stand_ins: dict[Scope, Box] = {}
        self._ids = {scope: f"s{number}" for number, scope in enumerate(self._nesting.under)}
        for rule in sorted(rules, key=lambda rule: {"entry": 0, "exit": 2}.get(rule.kind, 1)):
            for scope in rule.sources:
                self._add(rule, scope)

    def finish(self) -> Picture:
        inward = {(a, b) for a, b in self._between if issubclass(b, a)}
        self._stand_ins = {
            scope: Box(f"{self._ids[scope]}_any", f"any {_name(scope)}", "any", _merge(self._inside[scope]))
            for scope in [*self._inside, *(source for source, _ in inward)]
            if scope is State or scope in self._nesting.children
        }
        outermost = self._contents(None)
        arrows = tuple(
            Arrow((self._stand_ins if (a, b) in inward else self._boxes)[a], self._boxes[b], _merge(labels))
            for (a, b), labels in self._between.items()
        )
        return Picture(printable(self._machine.name), outermost, self._boxes[self._machine.initial], arrows)

    def _contents(self, scope: Scope | None) -> tuple[Box, ...]:
        stand_in = self._stand_ins.get(scope or State)
        return *([stand_in] if stand_in else []), *map(self._box, self._nesting.children[scope])

    def _box(self, scope: Scope) -> Box:
        if scope in self._nesting.children:
            box = Box(self._ids[scope], _name(scope), "superstate", children=self._contents(scope))
        else:
            final = issubclass(scope, self._machine.final)
            box = Box(self._ids[scope], _name(scope), "final" if final else "state", _merge(self._inside[scope]))
        self._boxes[scope] = box
        return box

    def _add(self, rule: Rule, scope: Scope) -> None:
        drawn = scope is State or scope in self._nesting.parent
        for home in [scope] if drawn else self._nesting.cover(self._nesting.under[scope]):
            if rule.kind in ("entry", "exit"):
                own = self._nesting.under[scope] == [scope]
                trigger = rule.kind if own else f"{rule.kind} of {scope.__name__}"
                self._inside[home].append(Label((trigger,), emits=_names(rule.emits)))
                continue
            for label, edges in self._triggers(rule, scope, self._nesting.under[home]):
                targets = {t for edge in edges for t in edge.targets if not (rule.stays and t is edge.source)}
                if rule.stays or home in targets:
                    remarks = filter(None, [label.remark, "re-enters" * rule.reenter or _purpose(rule)])
                    self._inside[home].append(replace(label, remark="; ".join(remarks)))
                for target in sorted(targets - {home}, key=lambda state: int(self._ids[state][1:])):
                    self._between[home, target].append(label)

    def _triggers(self, rule: Rule, scope: Scope, states: list[Scope]) -> Iterator[tuple[Label, list[Edge]]]:
        """A label for each thing that sets the rule off in some of `states`, with the edges that it then takes."""
        table = self._table
        states = [state for state in states if not issubclass(state, self._machine.final)]
        label = Label((), describe(rule.guard) if rule.guard else "", "", _names(rule.emits), self._unfired(rule))
        if not rule.events:
            own = table.acts if rule.delay is None else table.timers
            if edges := _of(rule, scope, (own[state] for state in states)):
                yield replace(label, triggers=(own_trigger(rule),)), edges
        for event in rule.events:
            cells = {state: table.resolve(state, event) for state in states}
            if edges := _of(rule, scope, cells.values()):
                # Ignoring and refusing are not drawn, so the arrow must say where they take its place.
                barred = (s for s, cell in cells.items() if not cell[-1].rule.handler and not _of(rule, scope, [cell]))
                exceptions = ", ".join(_names(self._nesting.cover(barred)))
                guard = label.guard or _otherwise(edges[0], cells[edges[0].source])
                remark = exceptions and f"not in {exceptions}"
                yield replace(label, triggers=(event.__name__,), guard=guard, remark=remark), edges


def _of(rule: Rule, scope: Scope, cells: Iterable[Iterable[Edge]]) -> list[Edge]:
    return [edge for cell in cells for edge in cell if edge.rule is rule and edge.scope is scope]


def _otherwise(edge: Edge, cell: tuple[Edge, ...]) -> str:
    """The condition of a rule that has no guard, but comes after guarded ones on the same state."""
    before = [rival for rival in cell if rival.guard and rival.scope is edge.scope]
    unseen = [describe(rival.guard) for rival in before if rival.guard and not rival.rule.handler]
    words = ["else"] * (len(unseen) < len(before)) + [f"unless {' or '.join(unseen)}"] * bool(unseen)
    return ", ".join(words)


def _purpose(rule: Rule) -> str:
    """The name of a rule that only changes its state's data, for want of anything else to show."""
    echoes = rule.name.replace("_", "").casefold() in (event.__name__.casefold() for event in rule.events)
    return "" if rule.emits or rule.kind == "may" or echoes else in_words(rule.name)


def _name(scope: Scope) -> str:
    return "state" if scope is State else printable(scope.__name__)


def _names(classes: Iterable[type]) -> tuple[str, ...]:
    return tuple(cls.__name__ for cls in classes)


def _merge(labels: Iterable[Label]) -> tuple[Label, ...]:
    """Labels that differ only in their triggers become one."""
    groups: dict[Label, dict[str, None]] = {}
    for label in labels:
        groups.setdefault(replace(label, triggers=()), {}).update(dict.fromkeys(label.triggers))
    return tuple(replace(rest, triggers=tuple(triggers)) for rest, triggers in groups.items())
