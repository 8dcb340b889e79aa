"""A result as text for a person."""

import os
from collections.abc import Iterable, Iterator

from everypath.checker.result import Counterexample, Reaction, Result, RuleLine, Scene
from everypath.checker.values import printable

_MARKS = {"pass": "pass", "fail": "FAIL", "incomplete": "   ?"}
_LOOP = "  From here on, for ever:"
_SCENES_SHOWN = 200
_COMPONENTS_SHOWN = 12


def report(result: Result) -> str:
    return _text(_report(result))


def story(counterexample: Counterexample) -> str:
    return _text(_story(counterexample))


def scene_text(number: int, scene: Scene, loop: int | None = None) -> str:
    return _text([_LOOP] * (number == loop) + [*_scene(number, scene)])


def ending_text(counterexample: Counterexample) -> str:
    return _text(_ending(counterexample))


def unfired_text(rules: Iterable[RuleLine]) -> str:
    return _text(_unfired("Never fired in any spec that covers them:", rules))


def _unfired(title: str, rules: Iterable[RuleLine]) -> Iterator[str]:
    yield title
    yield from (f"  {rule.machine}: {rule.name} at {rule.where}" for rule in rules)


def _text(lines: Iterable[str]) -> str:
    here = f" {os.getcwd()}/"
    return "\n".join(printable(line.replace(here, " ").replace(f"({here[1:]}", "(")) for line in lines)


def _report(result: Result) -> Iterator[str]:
    reduced = f", reduced by {result.reduction}" if result.reduction else ""
    yield (
        f"{result.spec}: {result.verdict} "
        f"({result.states:,} states, {result.transitions:,} transitions, depth {result.depth:,}{reduced})"
    )
    for checked in result.properties:
        rules = f" [{' '.join(checked.rules)}]" if checked.rules else ""
        yield f"  {_MARKS[checked.verdict]}  {checked.name}{rules}" + (f": {checked.note}" if checked.note else "")
    largest = sorted(result.components, key=lambda entry: -entry[1])
    more = f", and {len(largest) - _COMPONENTS_SHOWN} more" if len(largest) > _COMPONENTS_SHOWN else ""
    if largest:
        yield "  Local states: " + ", ".join(f"{name} {count:,}" for name, count in largest[:_COMPONENTS_SHOWN]) + more
    if result.unfired:
        yield from (f"  {line}" for line in _unfired("Never fired:", result.unfired))
    if result.cut_short:
        yield f"  Not every state was searched: {result.cut_short}."
    yield from (f"  Warning: {warning}." for warning in result.warnings)
    if result.counterexample:
        yield ""
        yield from _story(result.counterexample)


def _story(found: Counterexample) -> Iterator[str]:
    yield f'"{found.property}" is broken after {len(found):,} move{"" if len(found) == 1 else "s"}:'
    skipped = range(_SCENES_SHOWN // 2, len(found.scenes) - _SCENES_SHOWN // 2)
    for number, scene in enumerate(found.scenes):
        if number == found.loop:
            yield _LOOP
        if number not in skipped:
            yield from _scene(number, scene)
        elif number == skipped.start:
            yield f"  ... {len(skipped):,} more moves; --json and --save have them all"
    yield from _ending(found)


def _ending(found: Counterexample) -> Iterator[str]:
    if found.loop == len(found.scenes):
        yield "  The run may stop here: nothing that is fair can happen."
    yield f"Cause: {found.cause}."
    if found.final:
        yield "Last state:"
        yield from (f"  {name}: {value}" for name, value in found.final)


def _scene(number: int, scene: Scene) -> Iterator[str]:
    if number or scene.reactions:
        at = "" if scene.seconds is None else f"at {scene.seconds:.12g} s, "
        yield f"{number:4}. {at}{scene.title}"
    for reaction in scene.reactions:
        yield f"        {_reaction(reaction, scene.title)}"


def _reaction(reaction: Reaction, title: str) -> str:
    parts = [reaction.change, "sends " + ", ".join(reaction.sends) if reaction.sends else ""]
    what = "; ".join(filter(None, parts))
    if title in (f"{reaction.who}: {reaction.rule}", f"{reaction.who}: timer {reaction.rule}") and not reaction.event:
        return what or "fails"
    on = f" on {reaction.event.partition('(')[0]}" if reaction.event else ""
    return f"{reaction.who} ({reaction.rule}{on})" + (f": {what}" if what else "")
