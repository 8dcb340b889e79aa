"""Telling a run. Every step is taken again through the real handlers, so a story is never only a table's word."""

from collections.abc import Hashable, Iterator

from everypath.checker.channels import Batch
from everypath.checker.clocks import NANOSECONDS
from everypath.checker.components import START, Fault, Outcome
from everypath.checker.findings import NO_FAILURE, Run
from everypath.checker.model import ENDLESS, Model, Move, Step, Vector, impurity
from everypath.checker.result import Counterexample, Reaction, Scene
from everypath.checker.values import fields, show
from everypath.runtime import dispatcher
from everypath.runtime.instances import Snapshot
from everypath.runtime.system import System, Wired
from everypath.runtime.values import State
lazy from everypath.runtime.playback import Played

IGNORED = " (ignored: "
_ENDLESS_SHOWN = 12


def tell(model: Model, run: Run) -> Counterexample:
    scenes = []
    state: Vector = ()
    for position, move in enumerate(run.moves):
        told, impure = scene(model, move, run.times[position] / NANOSECONDS if run.times else None)
        scenes.append(told)
        if impure:
            return Counterexample(NO_FAILURE, impure.cause, tuple(scenes), tuple(describe(model, state)))
        if not move.fault:
            state = move.target
    return Counterexample(run.name, run.cause, tuple(scenes), tuple(describe(model, state)), run.loop)


def scene(model: Model, move: Move, seconds: float | None = None) -> tuple[Scene, Fault | None]:
    """A move in words, and what went differently this time, if anything did."""
    reactions: list[Reaction] = []
    ignored, impure = "", None
    for step in move.steps[:_ENDLESS_SHOWN] if move.fault is ENDLESS else move.steps:
        component = model.components[step.port.component]
        outcomes = component.outcomes(step.before, step.port.message)
        outcome = outcomes[step.choice] if step.choice < len(outcomes) else Outcome(-1)
        if not step.fault and (outcome.after != step.after or model.sends(step.port, outcome) != step.sends):
            impure = impure or impurity(component, outcome)
        reactions += _reactions(model, step, outcome)
        ignored = next((s.edge.rule.name for s in outcome.trace if s.edge.rule.kind == "ignore"), ignored)
    heading = title(model, move) + (f"{IGNORED}{ignored})" if ignored and not reactions else "")
    return Scene(heading, tuple(reactions), tuple(step.choice for step in move.steps), seconds), impure


def input_scene(system: str, played: Played) -> Scene:
    """One line of a running system's trace, in the same words."""
    value = played.value
    if played.input == "expire":
        heading = f"{_instance(system, value.member, value.key)}: timer {value.timer.partition('.')[2]}"
    else:
        heading = f"{system} receives {show(value)}" if played.input == "send" else played.input
    told = (_reaction(_instance(system, step.member, step.key), step) for step in played.steps)
    reactions = tuple(reaction for reaction in told if reaction.change or reaction.sends)
    if played.error:
        heading += f", and is undone by {type(played.error).__name__}: {played.error}"
    elif played.steps and not reactions and (rule := played.steps[0].edge.rule).kind == "ignore":
        heading += f"{IGNORED}{rule.name})"
    return Scene(heading, reactions, (), played.at)


def describe(model: Model, state: Vector) -> Iterator[tuple[str, str]]:
    for component, local in zip(model.components, state, strict=False):
        value = component.value(local)
        if isinstance(value, Snapshot):
            instances = (entry for entry in value.instances if not isinstance(entry[2], Wired))
            yield from sorted((_instance(component.name, member, key), show(held)) for member, key, held in instances)
        elif isinstance(value, State):
            yield component.name, show(value)
        elif value:
            yield component.name, ", ".join(map(show, value))


def title(model: Model, move: Move) -> str:
    if not move.steps or move.steps[0].port.message == START:
        return "start"
    first = move.steps[0]
    name, action = model.components[first.port.component].name, first.action
    if action is None:
        return f"{name} tries its guards"
    if action.kind == "act":
        return f"{name}: {action.name}"
    if isinstance(action.which, dispatcher.TimerId):
        who = _instance(name, action.which.member, action.which.key) if _is_system(model, first) else name
        return f"{who}: timer {action.name}"
    event = action.which if action.kind == "lose" else first.sends[0].message
    assert isinstance(event, int)
    message = show(model.events.values[event])
    if action.kind == "lose":
        return f"the {name} loses {message}"
    receiver = model.components[first.sends[0].component].name
    return f"{receiver} receives {'a copy of ' if action.kind == 'repeat' else ''}{message}"


def _reactions(model: Model, step: Step, outcome: Outcome) -> Iterator[Reaction]:
    component = model.components[step.port.component]
    message = step.port.message
    if isinstance(message, Batch):
        held = len(component.value(step.before))
        if not step.fault and len(component.value(step.after)) < held + len(message.events):
            channel = model.spec.channels[step.port.component - len(model.spec.parts)]
            if channel.full == "drop" and len(component.value(step.after)) == channel.capacity:
                yield Reaction(component.name, "is full, and drops what does not fit", "", "", "", "", ())
    elif message == START and outcome.emitted:
        sends = tuple(show(model.events.values[event]) for event in outcome.emitted)
        yield Reaction(component.name, "starts", "", "", "", "", sends)
    for inner in outcome.trace:
        who = _instance(component.name, inner.member, inner.key) if _is_system(model, step) else component.name
        told = _reaction(who, inner)
        if told.before != told.after or told.sends or (step.fault and inner is outcome.trace[-1]):
            yield told


def _reaction(who: str, step: dispatcher.Step) -> Reaction:
    before, after = show(step.before), show(step.after)
    event = "" if step.event is None else show(step.event)
    change = "" if before == after else _change(step.before, step.after)
    return Reaction(who, step.edge.rule.name, event, before, after, change, tuple(map(show, step.emitted)))


def _change(before: State, after: State) -> str:
    if type(before) is not type(after):
        return f"{type(before).__name__} -> {show(after)}"
    old, new = fields(before) or {}, fields(after) or {}
    return ", ".join(f"{name}={show(value)}" for name, value in new.items() if show(value) != show(old[name]))


def _is_system(model: Model, step: Step) -> bool:
    return isinstance(model.spec.parts[step.port.component].definition, System)


def _instance(part: str, member: str, key: Hashable) -> str:
    keys = key if isinstance(key, tuple) else (key,)
    return f"{part}.{member}" + ("" if key is None else f"[{', '.join(map(show, keys))}]")
