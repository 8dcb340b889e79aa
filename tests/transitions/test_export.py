"""An exported machine and its source agree, edge for edge."""

import importlib
import pkgutil
import random
import subprocess
import sys
import threading
from collections import Counter
from enum import Enum
from types import NoneType, UnionType
from typing import Literal, Union, get_args, get_origin, get_type_hints

import msgspec
import pytest
import transitions
from transitions.extensions import GraphMachine

import everypath.machines
from everypath import Delay, Effect, Event, Machine, Next, RefusedError, State
from everypath.adapters.transitions import to_transitions
from everypath.runtime.extras import install_command

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(everypath.machines.__path__, "everypath.machines.")
]
BUNDLED = list(dict.fromkeys(v for module in MODULES for v in vars(module).values() if isinstance(v, Machine)))


def sample(hint, rng, depth=0):
    """A value from a small range, so that fields are often equal and guards go both ways."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return sample(rng.choice(arguments), rng, depth)
    if origin is Literal:
        return rng.choice(arguments)
    if origin is frozenset or (origin is tuple and arguments[-1:] == (...,)):
        return origin([sample(arguments[0], rng, depth + 1) for _ in range(rng.choice([0, 1, 1, 2]) * (depth < 4))])
    if origin is tuple:
        return tuple(sample(argument, rng, depth) for argument in arguments)
    if hint is NoneType:
        return None
    if isinstance(hint, type) and issubclass(hint, Enum):
        return rng.choice(list(hint))
    if isinstance(hint, type) and issubclass(hint, msgspec.Struct):
        cls = rng.choice([hint, *hint.__subclasses__()]) if depth and hint.__module__ != Event.__module__ else hint
        return cls(**{name: sample(kind, rng, depth + 1) for name, kind in fields(cls)})
    return rng.choice({bool: [False, True], int: [0, 1, 1, 2], float: [0.0, 1.0]}.get(hint, ["a", "a", "b", ""]))


def fields(cls, known={}):  # noqa: B006
    if cls not in known:
        known[cls] = [(name, kind) for name, kind in get_type_hints(cls).items() if name in cls.__struct_fields__]
    return known[cls]


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except RefusedError, transitions.MachineError:
        return "refused"
    except Exception as error:  # Not every sample is a state that could be reached.
        return type(error)


def ours(machine, state, edge, event):
    edge = edge or machine.select(state, event)
    after, *emitted = edge.take(state, event)
    running = {timer.rule.name for timer in machine.timers(state)}
    for timer, runs in machine.timer_changes(edge, state, after):
        (running.add if runs else running.discard)(timer.rule.name)
        runs and timer.seconds(after, {})
    return type(after).__name__, after, emitted, {f"after_{name}" for name in running}


def theirs(model, machine, state, edge, event):
    model.machine.set_state(type(state).__name__)
    model.data, model.timers = state, {f"after_{timer.rule.name}": 1 for timer in machine.timers(state)}
    model.emitted.clear()
    model.trigger(f"after_{edge.rule.name}") if edge else model.send(event)
    return model.state, model.data, model.emitted, set(model.timers)


def export(machine):
    state = sample(machine.initial, random.Random(0))
    return to_transitions(machine, state, call_later=None, machine_class=transitions.Machine)


def test_the_walk_finds_the_bundled_machines():
    assert len(BUNDLED) >= 7


@pytest.mark.parametrize("machine", BUNDLED, ids=lambda machine: machine.name)
def test_a_bundled_machine_has_the_same_edges_and_takes_them_alike(machine):
    model, table, rng = export(machine), machine.table, random.Random(0)
    cells = [(s, e.__name__, e, edges) for s, row in table.cells.items() for e, edges in row.items()]
    cells += [(s, f"after_{edge.rule.name}", None, (edge,)) for s, timers in table.timers.items() for edge in timers]

    declared = Counter(
        (state.__name__, trigger, target.__name__)
        for state, trigger, _, edges in cells
        for edge in edges
        for target in edge.targets or [state] * (len(edges) > 1)
    )
    exported = Counter(
        (source, trigger, transition.dest or source)
        for trigger, event in model.machine.events.items()
        for source, rivals in event.transitions.items()
        for transition in rivals
    )
    assert exported == declared

    moved = 0
    for cls, _, kind, edges in cells:
        for _ in range(6 * sum(len(edge.targets) for edge in edges if edge.rule.handler) or 1):
            state, event, timer = sample(cls, rng), kind and sample(kind, rng), None if kind else edges[0]
            if timer is None or timer in machine.timers(state):
                expected = outcome(ours, machine, state, timer, event)
                assert outcome(theirs, model, machine, state, timer, event) == expected, (state, event)
                moved += isinstance(expected, tuple) and expected[1:3] != (state, [])
    assert moved


class Shut(State): ...


class Ajar(State):
    by: str


class Gone(State): ...


class Push(Event):
    by: str


class Shove(Push): ...


class Creak(Effect): ...


class Slam(Effect): ...


door = Machine("door", initial=Shut, final=Gone)
door.refuse(Shut, Push, when=lambda state, event: event.by == "cat", because="it is too heavy")
door.refuse(Ajar, Push, because="it is open")


@door.on
def push(state: Shut, event: Push) -> Next[Ajar, Creak]:
    return Ajar(event.by), Creak()


@door.after(Delay("spring", 60))
def swing_back(state: Ajar) -> Shut:
    return Shut()


@door.on_exit
def slam(state: Ajar) -> Slam:
    return Slam()


def test_it_is_used_as_any_transitions_model_is():
    model = to_transitions(door, call_later=None)
    entered = []
    model.machine.on_enter_Ajar(lambda call: entered.append(call.model.data))
    assert model.is_Shut() and model.may_Push("me") and model.state == "Shut" and not model.emitted
    model.Push(by="me")
    assert (model.state, entered, model.timers) == ("Ajar", [Ajar("me")], {"after_swing_back": 60})
    model.after_swing_back()
    assert (model.data, model.emitted, model.timers) == (Shut(), [Creak(), Slam()], {})
    assert model.machine.get_state("Gone").final


def test_what_is_refused_raises_and_changes_nothing():
    model = to_transitions(door, call_later=None)
    with pytest.raises(transitions.MachineError, match="too heavy"):
        model.Push("cat")
    model.send(Shove("me"))
    with pytest.raises(transitions.MachineError):
        model.Push("you")
    with pytest.raises(transitions.MachineError, match="no trigger"):
        model.send(Creak())
    assert (model.data, model.emitted) == (Ajar("me"), [Creak()])


def test_timers_run_by_themselves():
    slammed = threading.Event()
    model = to_transitions(door, delays={"spring": 0.01}, emit=lambda event: event == Slam() and slammed.set())
    model.Push("me")
    assert slammed.wait(30) and model.is_Shut()


def test_a_timer_that_is_cancelled_too_late_does_nothing():
    calls = []

    def call_later(seconds, function):
        calls.append(function)
        return threading.Timer(seconds, function)

    model = to_transitions(door, call_later=call_later)
    model.Push("me"), model.after_swing_back(), model.Push("you")
    calls[0]()
    assert model.data == Ajar("you")
    model.close()
    calls[1]()
    assert (model.data, model.timers) == (Ajar("you"), {})


def test_an_environment_keeps_its_acts_choices_and_waits():
    wind = Machine("wind", initial=Shut)
    wind.block(Shut, Push, when=lambda state, event: event.by == "cat", because="not yet")
    wind.on(push)
    wind.ignore(State, Push, because="late")

    @wind.may
    def blow(state: Ajar) -> Shut | Gone:
        yield Shut()
        yield Gone()

    model = to_transitions(wind, choose=lambda results: results[-1], queued=False)
    assert not model.Push("cat") and model.is_Shut()
    assert model.Push("me") and model.blow() and model.is_Gone()


def test_the_library_can_draw_it():
    model = to_transitions(door, machine_class=GraphMachine, graph_engine="mermaid")
    assert "Shut --> Ajar: Push" in model.get_graph().draw(None)


def test_without_the_library_the_error_says_how_to_install_it():
    code = "import sys; sys.modules['transitions'] = None; import everypath.adapters.transitions"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert install_command("transitions") in done.stderr
