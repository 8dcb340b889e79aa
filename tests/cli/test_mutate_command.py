import pytest
from checking_rig import EXAMPLES, everypath, example, objects, refusal

from everypath import check
from everypath.checker.mutation.mutants import mutants, mutated
from everypath.cli import main

DOOR = """
from everypath import Effect, Event, Machine, Next, Spec, State, System

class Push(Event):
    key: int
class Open(Event):
    key: int
class Chime(Effect): ...
class Alarm(Effect): ...
class Never(Event): ...

class Shut(State): ...
class Ajar(State): ...
class Wedged(State): ...

door = Machine("door", initial=Shut, idle=Shut | Wedged)
door.ignore(State, Open | Never, because="nothing happens")

@door.on(when=lambda state, event: event.key == 1)
def unlock(state: Shut, event: Open) -> Next[Ajar, Chime | Alarm]:
    return Ajar(), Chime()

@door.after(5)
def close(state: Ajar) -> Shut:
    return Shut()

@door.on
def free(state: Wedged, event: Never) -> Shut:
    return Shut()

_house = System("house", door)

@_house.wire
def handle(event: Push) -> Open:
    return Open(event.key)

class Holding(State):
    key: int

visitor = Machine("visitor", initial=Holding, idle=Holding)

@visitor.may
def push(state: Holding) -> Next[Holding, Push]:
    return state, Push(state.key)

def _spec(name, key):
    spec = Spec(name, covers=_house.machines)
    spec.add(visitor, Holding(key))
    return spec, spec.add(_house)

owner, _home = _spec("owner", 1)
owner.sometimes(_home, name="opens")(lambda house: house[door] == Ajar())
owner.always(_home, name="never wedged")(lambda house: house[door] != Wedged())
thief, _raided = _spec("thief", 2)
thief.always(_raided, name="stays shut")(lambda house: house[door] == Shut())
"""

CLIMB = """
import time
from everypath import Machine, Spec, State

class Up(State):
    n: int

def climb(bad: int = 99, endless: bool = False, pause: float = 0) -> Spec:
    machine = Machine("climber", initial=Up(1), idle=Up)

    @machine.may(when=lambda state: state.n < 1)
    def step(state: Up) -> Up:
        while endless:
            pass
        time.sleep(pause if state.n > 70 else 0)
        return Up(state.n + 1)

    spec = Spec("climb")
    spec.always(spec.add(machine), name="low")(lambda state: state.n != bad)
    return spec
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "door.py").write_text(DOOR)
    (tmp_path / "climb.py").write_text(CLIMB)
    return tmp_path


def test_each_kind_of_mutant_is_made_and_judged(folder):
    done = everypath("mutate", "door.py", "--json", cwd=folder)
    *each, totals = objects(done.stdout)
    assert {line["mutant"]: (line["verdict"], line["property"] or line["note"]) for line in each} == {
        "door: unlock: flip the guard": ("killed", "stays shut"),
        "door: unlock: drop Chime": ("survived", ""),
        "door: unlock: drop Alarm": ("survived", "no spec gets the rule to do that"),
        "door: unlock: keep the state": ("killed", "opens"),
        "door: unlock: go to Wedged, not Ajar": ("killed", "never wedged"),
        "door: close: remove the timer": ("killed", "no deadlock"),
        "door: close: keep the state": ("killed", "no deadlock"),
        "door: close: go to Wedged, not Shut": ("killed", "never wedged"),
        "door: free: keep the state": ("survived", "it never fires"),
        "door: free: go to Ajar, not Shut": ("survived", "it never fires"),
        "handle: handle: drop Open": ("killed", "opens"),
    }
    assert (done.returncode, totals) == (1, {"mutants": 11, "killed": 7, "survived": 4, "incomplete": 0})


def test_a_person_sees_the_survivors_and_may_set_a_lower_bar(folder):
    done = everypath("mutate", "door.py", "--only", "unlock: drop C", "--only", "timer", "--fail-under", 50, cwd=folder)
    assert (done.returncode, done.stdout.splitlines()) == (
        0,
        ["survived    door: unlock: drop Chime (door.py:19)", "2 mutants: 1 killed (50%), 1 survived, 0 incomplete"],
    )


@pytest.mark.parametrize(
    ("options", "note"),
    [
        (["--max-states", 80], "it reached the limit of 80 states"),
        (["--max-seconds", 0.2, "--set", "endless=true"], "it reached the limit of 0.2 s"),
    ],
)
def test_a_mutant_that_reaches_its_limit_is_not_killed(folder, options, note):
    done = everypath("mutate", "climb.py", "--json", *options, cwd=folder)
    mutant, totals = objects(done.stdout)
    assert (done.returncode, mutant["verdict"], mutant["note"], totals["killed"]) == (3, "incomplete", note, 0)


def test_slow_mutants_are_made_again_in_processes_of_their_own(folder):
    (folder / "two.py").write_text(
        "from climb import *\nfrom climb import climb as _climb\n"
        "def two() -> list[Spec]:\n"
        "    specs = [_climb(pause=0.02), _climb(bad=90)]\n"
        "    specs[1].machines[0].name = 'second'\n"
        "    return specs\n"
    )
    done = everypath("mutate", "two.py", "--jobs", 2, "--json", cwd=folder)
    assert [line.get("property") for line in objects(done.stdout)] == ["low", "low", None], done.stderr


def test_a_spec_that_fails_as_it_is_kills_nothing(folder):
    done = everypath("mutate", "climb.py", "--set", "bad=1", cwd=folder)
    assert done.returncode == 1
    assert "must pass before" in done.stdout and "killed" not in done.stdout


def test_bad_use_is_refused(folder):
    assert "no mutant's name holds 'window'" in refusal(everypath("mutate", "door.py", "--only", "window", cwd=folder))
    assert "from 0 to 100" in refusal(everypath("mutate", "door.py", "--fail-under", "nan", cwd=folder))


@pytest.mark.parametrize("name", ["alternating_bit", "fischer", "peterson", "two_phase_commit", "client_server"])
def test_the_short_cuts_give_the_verdict_of_a_whole_search(name, capsys):
    main(["mutate", str(EXAMPLES / f"{name}.py"), "--json", "--jobs", "1", "--max-states", "5000"])
    reported = {line["mutant"]: line["verdict"] for line in objects(capsys.readouterr().out)[:-1]}
    spec, words = example(name)(), {"fail": "killed", "pass": "survived", "incomplete": "incomplete"}
    assert len(reported) > 5
    for mutant in (mutant for machine in spec.machines for mutant in mutants(machine)):
        result = check(mutated(spec, mutant), max_states=5000)
        assert reported.get(mutant, "survived") == words[result.verdict], mutant
        assert "but declares" not in str(result.counterexample)
