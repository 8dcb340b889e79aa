"""Slips in a spec that could pass for a proof."""

import dataclasses
import subprocess
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
from small_specs import Count, Message, counter, machine

from everypath import DefinitionError, Machine, Spec, System, Value, check
from everypath.checker.replay import replay


@pytest.fixture(params=["alone", "with another part"])
def spec(request):
    spec = Spec("slip")
    if request.param != "alone":
        spec.add(counter("other", 1))
    return spec


@pytest.mark.parametrize(
    "test",
    [
        lambda state: (value < 2 for value in [state.value]),
        lambda state: [value < 2 for value in [state.value]],
        lambda state: (state.value < 2, "too many"),
        lambda state: state.value.bit_length,
    ],
)
@pytest.mark.parametrize("kind", ["always", "sometimes", "eventually"])
def test_what_is_true_only_by_accident_is_no_answer(spec, kind, test):
    getattr(spec, kind)(spec.add(counter("counter", 3)))(test)
    assert "it must return true or false" in check(spec).counterexample.cause


def test_a_test_must_be_a_plain_function_of_what_it_reads():
    async def waits(state): ...

    def yields(state):
        yield False

    spec = Spec("shapes")
    part = spec.add(counter("counter", 3))
    for test in (waits, yields, lambda: True):
        with pytest.raises(DefinitionError, match=r"must be a plain function of \(state\)"):
            spec.always(part)(test)
        with pytest.raises(DefinitionError, match="`when` must be a plain function"):
            spec.leads_to(part, when=test)
    with pytest.raises(DefinitionError, match="as one string"):
        spec.always(part, rules=["A1"])
    spec.always(part)(partial(lambda most, state: state.value < most, 3))
    assert check(spec).verdict == "fail"


@dataclasses.dataclass(frozen=True)
class Uncompared:
    number: int = dataclasses.field(compare=False)


class AllEqual:
    def __eq__(self, other):
        return type(self) is type(other)

    def __hash__(self):
        return 0


class EqualValue(Value):
    items: tuple
    __eq__, __hash__ = AllEqual.__eq__, AllEqual.__hash__


class EqualObject(AllEqual):
    def __init__(self, number):
        self.number = number


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (0.0, -0.0),
        (Decimal("1"), Decimal("1.0")),
        (frozenset({0.0}), frozenset({-0.0})),
        (Uncompared(0), Uncompared(1)),
        (EqualValue((0,)), EqualValue((1,))),
        (EqualValue((0,)), EqualValue(())),
        (EqualObject(0), EqualObject(1)),
    ],
)
def test_equal_values_that_a_handler_can_tell_apart_are_two_states(spec, first, second):
    assert first == second
    part = spec.add(machine("changer", start=first, change=lambda value: [second]))
    spec.always(part)(lambda state: state.value is first)
    assert len(check(spec).counterexample) == 1


class Box:
    def __init__(self):
        self.number = 0


@dataclasses.dataclass(unsafe_hash=True)
class Unfrozen:
    number: int = 0


@pytest.mark.parametrize("held", [Box(), Unfrozen(), (Uncompared([]),)])
@pytest.mark.parametrize("how", ["starts", "takes", "sends", "in a system"])
def test_what_can_be_changed_in_place_is_refused(spec, held, how):
    if how == "in a system":
        system = System("system")
        system.add(machine("holder", start=held))
        spec.add(system)
    else:
        results = {"starts": [], "takes": [held], "sends": [[0, Message(held)]]}[how]
        spec.add(machine("holder", start=held if how == "starts" else 0, act=lambda value: results))
    assert "which can be changed in place" in check(spec).counterexample.cause


def test_sentinels_functions_and_classes_may_be_held(spec):
    spec.add(machine("holder", start=(object(), len, Box, lambda: 0, Path("a"))))
    assert check(spec).verdict == "pass"


def test_fairness_for_one_function_never_spreads_to_its_namesake():
    steps = Machine("steps", initial=Count)

    def step(state: Count) -> Count:
        return Count(1)

    first = steps.may(step)

    @steps.may
    def step(state: Count) -> Count:
        return Count(2)

    spec = Spec("namesakes")
    with pytest.raises(DefinitionError, match="several acts or timers named 'step'"):
        spec.fair(spec.add(steps), first)


def test_parts_that_one_function_makes_get_names_of_their_own():
    spec = Spec("factory")
    parts = [spec.add(counter("worker", limit)) for limit in (1, 2)]
    parts += [spec.add(machine("reader", on=lambda n, value: [n]), where={"to": "a"}) for _ in range(2)]
    spec.always(parts[1])(lambda state: state.value < 2)
    assert [part.name for part in parts] == ["worker[0]", "worker[1]", "reader[a]", "reader[a] #2"]
    assert replay(spec, check(spec).counterexample).verdict == "fails"


def test_a_deeply_nested_state_can_be_told():
    spec = Spec("deep")
    part = spec.add(machine("nester", start=(0,), nest=lambda value: [(value[0] + 1, value)]))
    spec.always(part)(lambda state: state.value[0] < 400)
    assert len(check(spec).counterexample) == 400


def test_the_report_says_when_asserts_are_skipped():
    code = "from small_specs import *; import everypath; s = everypath.Spec('s'); s.add(counter('c', 1)); "
    command = [sys.executable, "-O", "-c", code + "print(everypath.check(s))"]
    assert "no `assert`" in subprocess.check_output(command, cwd=Path(__file__).parents[1], text=True)
