"""A machine's rules as a Markdown table. Unlike the statechart, it shows what is ignored and refused too."""

import re
from collections.abc import Iterable

from everypath.checker.values import printable
from everypath.render.words import describe, own_trigger
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Rule
from everypath.runtime.values import Event, State

_PASSES = {"ignore": "ignored", "refuse": "refused", "block": "waits"}
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def to_table(machine: Machine) -> str:
    """A row for each rule, by state. Within a state they are as they are tried: those with a guard come first."""
    places: dict[type, int] = {}
    for state in machine.table.states:
        for scope in reversed(state.__mro__[: state.__mro__.index(State)]):
            places.setdefault(scope, len(places))
    rules = [(scope, rule) for rule in machine.rules for scope in rule.sources]
    rules.sort(key=lambda entry: (places.get(entry[0], len(places)), entry[1].guard is None))
    rows = [["State", "On", "If", "Goes to", "Emits", "Rule"], ["---"] * 6, *(_row(*entry) for entry in rules)]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _row(scope: type[State], rule: Rule) -> list[str]:
    hook = rule.kind in ("entry", "exit")
    trigger = f"*{rule.kind}*" if hook else _names(rule.events) or _text(own_trigger(rule))
    if rule.handler is None:
        result = f"*{_PASSES[rule.kind]}*"
    else:
        stay = ["*re-enters*" if rule.reenter else "*stays*"] * (rule.stays and not hook)
        others = _names(target for target in rule.targets if not (rule.stays and target in rule.sources))
        result = ", ".join(filter(None, [*stay, others]))
    guard = _text(describe(rule.guard)) if rule.guard else ""
    return [_names([scope]), trigger, guard, result, _names(rule.emits), _text(rule.name)]


def _names(classes: Iterable[type]) -> str:
    return ", ".join("*any*" if cls in (State, Event) else _text(cls.__name__) for cls in classes)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(text))
