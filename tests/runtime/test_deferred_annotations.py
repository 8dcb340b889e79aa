"""Wherever a user's annotations are read, they may be deferred, aliased, or name what only a type checker knows."""

import subprocess
import sys
from types import ModuleType

import pytest

from everypath import DefinitionError, Driver, Machine, Spec, VirtualClock, conform
from everypath.adapters.agent import SqliteCore
from everypath.cli import targets
from everypath.cli.exits import UsageError
from everypath.cli.foreign import with_specs

PRELUDE = """
from dataclasses import dataclass
from typing import Annotated, Literal, Optional
from everypath import Effect, Event, Machine, Next, Spec, State
lazy from not_installed import Absent

class Shut(State): ...
class Ajar(State): ...
class Push(Event): ...
class Creak(Effect): ...
"""


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["deferred", "future"])
def load(request, monkeypatch):
    def load(source):
        module = ModuleType("users_module")
        module.__file__ = "users_module.py"
        monkeypatch.setitem(sys.modules, module.__name__, module)
        exec(request.param + PRELUDE + source, vars(module))
        return module

    return load


@pytest.mark.parametrize(
    "signature", ["(state: Either) -> Shut", "(state: Shut) -> Either", "(state: Shut) -> Or[Shut]"]
)
def test_a_name_that_an_alias_lacks_is_a_definition_error(load, signature):
    user = load(f"type Either = Shut | Unseen\ntype Or[S] = S | Unseen\ndef move{signature}: ...")
    with pytest.raises(DefinitionError, match=r"handler move.*the alias .*'Unseen'.*TYPE_CHECKING"):
        Machine("door", initial=user.Shut).may(user.move)


def test_a_handler_may_name_generic_classes_and_generic_or_recursive_aliases(load):
    user = load("""
class Carry[T](Event):
    load: T
type OrAjar[S] = S | Ajar
type Nested = Shut | tuple[Nested, ...]
def move(state: OrAjar[Shut], event: Carry[int]) -> Nested | Next[Ajar, Carry[str]]: ...
""")
    door = Machine("door", initial=user.Shut)
    door.on(user.move)
    (rule,) = door.rules
    assert rule.sources == rule.targets == (user.Shut, user.Ajar)
    assert rule.events == rule.emits == (user.Carry,)


@pytest.mark.parametrize(
    "field",
    [
        "Point | Unseen",
        "Unseen[Point]",
        "unseen.Thing | Point",
        "Partly",
        "Tree",
        "Optional['Point']",
        "Annotated[Point, []] | Unseen",
    ],
)
def test_a_dataclass_beside_an_undefined_name_is_saved_and_restored(load, field):
    user = load(f"""
type Partly = Unseen | Point
type Tree = Point | tuple[Tree, ...]
@dataclass(frozen=True)
class Point:
    x: int
    y: Absent | Literal["not python"] = None
class At(State):
    where: {field}
""")
    walker = Machine("walker", initial=user.At(user.Point(1)))
    with Driver(walker, print, clock=VirtualClock()) as driver:
        saved = driver.dump()
    with Driver(walker, print, clock=VirtualClock(), restore=saved) as driver:
        assert driver.state() == user.At(user.Point(1))


@pytest.mark.parametrize(
    ("result", "is_target"),
    [
        *((result, True) for result in ("One", "Again", "Several", "list[One]", "Many[Spec]", "Unseen[Spec]")),
        *((result, False) for result in ("Unseen", "Absent", "list[tuple[int, Spec]]", "Literal['not python']")),
    ],
)
def test_a_function_makes_specs_whatever_its_result_is_called(load, result, is_target):
    aliases = "type One = Spec\ntype Again = One\ntype Several = list[Spec]\ntype Many[T] = list[T]\n"
    assert targets.makes(load(f"{aliases}def make() -> {result}: ...").make, Spec) == is_target


def test_set_goes_through_an_alias_and_names_what_is_undefined(load):
    user = load("""
type Count = int
type Price = Unseen | None
def make(count: Count, price: Price = None) -> Spec:
    return Spec(repr(count))
""")
    source = targets.Source("make", user.make)
    assert targets.call(source, {"count": "3"})[0].name == "3"
    with pytest.raises(UsageError, match="--set price: its annotation names Unseen, which is not defined"):
        targets.call(source, {"count": "3", "price": "1"})


def test_a_transitions_target_may_use_aliases(load):
    user = load("""
import transitions
type Count = int
type Built = transitions.Machine
def build(count: Count) -> Built:
    return transitions.Machine(states=list("abc"[:count]), initial="a")
""")
    made = with_specs(user, {"build": user.build}, drawing=False)["build"]
    assert len(targets.call(targets.Source("build", made), {"count": "2"})) == 1


@pytest.mark.parametrize("result", ["OrCreak[Push]", "Again"])
def test_a_log_is_compared_on_the_events_that_an_alias_names(load, result):
    user = load(f"""
class Unlogged(Effect): ...
type OrCreak[E] = E | Creak
type Both = Push | Creak
type Again = Both
door = Machine("door", initial=Shut, idle=Shut)
@door.on
def push(state: Shut, event: Push) -> Next[Shut, Creak | Unlogged]:
    return state, Unlogged(), Creak()
def read(line: str) -> {result}:
    return Push() if line == "push" else Creak()
def vague(line: str) -> Both | Unseen: ...
""")
    spec = Spec("door")
    spec.add(user.door)
    assert conform(spec, ["push", "creak"], user.read).verdict == "conforms"
    assert conform(spec, ["push", "push"], user.read).verdict == "violates"
    with pytest.raises(DefinitionError, match="names Unseen, which is not defined"):
        conform(spec, ["push"], user.vague)


def test_a_tool_names_the_argument_whose_type_is_undefined(load, tmp_path):
    user = load("def add(document: Unseen, price: list[Unseen]) -> Unseen: ...")
    with pytest.raises(TypeError, match="the command add: the annotation of price names Unseen"):
        SqliteCore(tmp_path / "store.db", [user.add], initial={})


def test_without_hypothesis_only_a_call_of_stateful_fails():
    script = """
import pydoc, sys
sys.modules["hypothesis"] = None
import everypath.testing
from everypath.testing import *
assert "RuleBasedStateMachine" in pydoc.render_doc(everypath.testing)
try:
    stateful(print)
except ModuleNotFoundError as error:
    print(error)
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert said.startswith("`stateful` needs Hypothesis: ") and "'hypothesis>=" in said
