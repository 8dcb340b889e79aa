"""The ways in which people write annotations, and what a type checker makes of them."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Annotated, Optional, Union

import everypath
from everypath import Effect, Event, Machine, Next, State


class Shut(State): ...


class Ajar(State): ...


class Push(Event): ...


class Creak(Effect): ...


def test_postponed_annotations_may_name_classes_that_are_local_to_a_function():
    class Wide(State): ...

    door = Machine("door", initial=Shut, final=Wide)

    @door.on
    def open_(state: Shut, event: Push) -> Next[Wide, Creak]:
        return Wide(), Creak()

    assert door.step(Shut(), Push()) == (Wide(), Creak())


def test_older_spellings_of_a_union_mean_the_same():
    door = Machine("door", initial=Shut)

    @door.on
    def open_(state: Union[Shut, Ajar], event: Annotated[Push, "hard"]) -> Ajar:  # noqa: UP007
        return Ajar()

    @door.on_entry
    def creak(state: Ajar) -> Optional[Creak]:  # noqa: UP045
        return Creak()

    assert door.step(Shut(), Push()) == (Ajar(), Creak())


def test_type_statements_are_seen_through():
    type Closed = Shut
    type Anywhere = Closed | Ajar
    type Noisy[S] = S | tuple[S, Creak]
    type Opening = Noisy[Ajar]

    door = Machine("door", initial=Shut)
    door.ignore(Anywhere, Creak, because="it is old")

    @door.on
    def open_(state: Anywhere, event: Push) -> Opening:
        return Ajar(), Creak()

    assert door.step(Shut(), Push()) == (Ajar(), Creak())


PROGRAM = """
from everypath import Delay, Driver, Effect, Event, Machine, Next, State, System, VirtualClock, replace

class Shut(State): ...
class Ajar(State):
    degrees: int
class Push(Event): ...
class Pull(Event): ...
class Creak(Effect): ...

door = Machine("door", initial=Shut, idle=Shut | Ajar)
door.ignore(Shut | Ajar, Pull, because="it has no handle")

@door.on
def open_(state: Shut, event: Push) -> Next[Ajar, Creak]:
    return Ajar(10), Creak()

@door.on(when=lambda state, event: state.degrees < 90)
def widen(state: Ajar, event: Push) -> Ajar:
    return replace(state, degrees=state.degrees + 10)

door.refuse(Ajar, Push, because="it is at the wall")

@door.after(Delay("spring", 5))
def close(state: Ajar) -> Shut:
    return Shut()

def perform(effect: Creak) -> None: ...

with Driver(System("house", door), perform, clock=VirtualClock()) as driver:
    driver.send(Push())
state, *emitted = door.step(Shut(), Push())
"""
MISTAKES = {
    "target": ("return Ajar(10), Creak()", "return Shut(), Creak()"),
    "emitted": ("return Ajar(10), Creak()", "return Ajar(10), Pull()"),
    "field": ("return Ajar(10), Creak()", "return Ajar('10'), Creak()"),
    "guard": ('@door.after(Delay("spring", 5))', "@door.after(5, when=lambda state, event: True)"),
    "frozen": ("return Shut()", "state.degrees = 0; return Shut()"),
    "event_class": ("driver.send(Push())", "driver.send(Push)"),
}


def test_mypy_passes_a_users_program_and_catches_each_mistake_on_its_line(tmp_path):
    (tmp_path / "right.py").write_text(PROGRAM)
    expected = set()
    for name, (right, wrong) in MISTAKES.items():
        (tmp_path / f"wrong_{name}.py").write_text(PROGRAM.replace(right, wrong))
        expected.add(f"wrong_{name}.py:{PROGRAM[: PROGRAM.index(right)].count(chr(10)) + 1}")
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = silent\n[mypy-numba.*,numpy.*]\nfollow_imports = skip")
    environment = os.environ | {"MYPYPATH": str(Path(everypath.__file__).parents[1])}
    command = [sys.executable, "-m", "mypy", "--strict", "."]
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True).stdout
    assert {line.split(": error:")[0] for line in output.splitlines() if ": error:" in line} == expected, output


def test_embedding_imports_nothing_heavy():
    script = f"{PROGRAM}\nimport sys; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "everypath.adapters.driver" in loaded
    assert not loaded & {"numba", "numpy", "networkx", "pygraphviz", "hypothesis", "everypath.checker"}
