"""The ways to break one rule. Each gives a machine that is still well defined, so only a property can object."""

from annotationlib import Format
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from inspect import get_annotations
from typing import Any, Literal

from everypath.checker.components import ForeignMachine
from everypath.checker.spec import Spec
from everypath.checker.values import defaults
from everypath.checker.variants import variant
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Rule
from everypath.runtime.values import Event, State, Value, replace

type Operator = Literal["drop", "flip", "timer", "stay", "redirect"]
type Edit = Callable[[State, tuple[Any, ...]], tuple[Any, ...]]


class Mutant(Value):
    """It edits what the rule's handler returns in a state, or else changes its guard."""

    name: str
    """The same in every spec and on every run, whatever lines the rule moves to."""
    operator: Operator
    rule: Rule
    edit: Edit | None = None
    targets: tuple[type[State], ...] = ()

    def broken(self) -> Rule:
        rule, edit, guard = self.rule, self.edit, self.rule.guard
        if edit:
            return replace(edited(rule, edit), targets=(*rule.targets, *self.targets))
        if guard and self.operator == "flip":
            return replace(rule, guard=lambda *arguments: not guard(*arguments))
        return replace(rule, guard=lambda state: False)


@cache
def mutants(machine: Machine) -> dict[str, Mutant]:
    found: dict[str, Mutant] = {}
    labels = Counter[str]()
    for rule in () if isinstance(machine, ForeignMachine) else machine.rules:
        label = f"{machine.name}: {rule.name if rule.handler else rule}"
        labels[label] += 1
        label += f" #{labels[label]}" if labels[label] > 1 else ""
        for mutant in _mutants(machine, rule):
            name = f"{label}: {mutant.name}"
            found[name] = replace(mutant, name=name)
    return found


def mutated(spec: Spec, name: str) -> Spec:
    def change(machine: Machine) -> Machine:
        if not (name.startswith(f"{machine.name}: ") and (mutant := mutants(machine).get(name))):
            return machine
        return machine.with_rules(mutant.broken() if rule is mutant.rule else rule for rule in machine.rules)

    return variant(spec, change)


def edited(rule: Rule, edit: Edit) -> Rule:
    """The rule, with each result of its handler passed through `edit` as a tuple."""
    handler = rule.handler
    assert handler

    def one(state: State, returned: Any) -> tuple[Any, ...]:
        return edit(state, () if returned is None else returned if type(returned) is tuple else (returned,))

    def handle(state: State, *event: Event) -> Any:
        returned = handler(state, *event)
        return [one(state, choice) for choice in returned] if rule.chooses else one(state, returned)

    return replace(rule, handler=handle)


def _mutants(machine: Machine, rule: Rule) -> Iterator[Mutant]:
    if rule.guard:
        yield Mutant("flip the guard", "flip", rule)
    if rule.kind == "after":
        yield Mutant("remove the timer", "timer", rule)
    for kind in rule.emits:
        yield Mutant(f"drop {kind.__name__}", "drop", rule, _dropping(kind))
    if rule.handler and rule.targets:
        yield Mutant("keep the state", "stay", rule, lambda state, result: (state, *result[1:]), rule.sources)
    for target in rule.targets:
        if target not in rule.sources and (other := _stand_in(machine, rule, target)):
            name = f"go to {other.__name__}, not {target.__name__}"
            yield Mutant(name, "redirect", rule, _redirecting(target, other), (other,))


def _dropping(kind: type[Event]) -> Edit:
    return lambda state, result: tuple([item for item in result if not isinstance(item, kind)])


def _redirecting(target: type[State], other: type[State]) -> Edit:
    shared = [name for name in other.__struct_fields__ if name in target.__struct_fields__]

    def edit(state: State, result: tuple[Any, ...]) -> tuple[Any, ...]:
        if not isinstance(result[0], target):
            return result
        return other(**{name: getattr(result[0], name) for name in shared}), *result[1:]

    return edit


def _stand_in(machine: Machine, rule: Rule, target: type[State]) -> type[State] | None:
    """The state that is most like the target, of those that can be made from its fields."""
    has = _fields(target)

    def fits(other: type[State]) -> bool:
        return all(
            has[name][0] == kind if name in has else not needed for name, (kind, needed) in _fields(other).items()
        )

    def likeness(other: type[State]) -> tuple[int, int]:
        return len({*other.__mro__} & {*target.__mro__}), len(_fields(other).keys() & has.keys())

    others = (state for state in machine.table.states if not issubclass(state, (*rule.sources, target)))
    return max(filter(fits, others), key=likeness, default=None)


def _fields(state: type[State]) -> dict[str, tuple[object, bool]]:
    """Each field's annotation as it was written, which may name what cannot be found, and whether it is required."""
    written = {
        name: kind for base in state.__mro__[::-1] for name, kind in get_annotations(base, format=Format.STRING).items()
    }
    optional = defaults(state)
    return {name: (written[name], name not in optional) for name in state.__struct_fields__}
