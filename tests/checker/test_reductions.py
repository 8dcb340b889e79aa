"""Specs that a careless reduction would pass."""

import pytest
from small_specs import Count, Message, counter, machine, reached, recorder

from everypath import Spec, check
from everypath.checker import strategy

pytestmark = pytest.mark.usefixtures("each_search")


def test_identical_parts_are_interchangeable():
    spec, twin = Spec("twins"), counter("counter", 3)
    spec.always([spec.add(twin) for _ in range(6)], name="any")(lambda states: True)
    result = check(spec)
    assert (result.reduction, result.states) == ("symmetry", 84)  # multisets of 6 out of 4 values


@pytest.mark.parametrize("reads", [[0, 1], [3, 1], [0, 1, 2, 3]])
def test_a_property_need_not_treat_the_instances_alike(reads):
    spec, twin = Spec("twins"), counter("counter", 9)
    parts = [spec.add(twin) for _ in range(4)]
    spec.always([parts[at] for at in reads], name="close")(lambda states: (states[0].value, states[1].value) != (9, 4))
    result = check(spec)
    assert (result.reduction, len(result.counterexample)) == ("symmetry", 13)
    assert [result.counterexample.final[at][1] for at in reads[:2]] == ["Count(value=9)", "Count(value=4)"]


@pytest.mark.parametrize("odd_one", ["a", "b", "c", None])
def test_a_handler_that_tells_instances_apart_only_late_is_noticed(odd_one):
    spec = Spec("favourite")
    worker = machine("worker", step=lambda v: [(v[0], v[1] + 1 + (v == (odd_one, 11)))] * (v[1] < 12))
    parts = [spec.add(worker, Count((name, 0))) for name in "abc"]
    spec.always(parts, name="at most 12")(lambda states: all(state.value[1] <= 12 for state in states))
    result = check(spec)
    assert (result.verdict, result.reduction) == (("fail", "") if odd_one else ("pass", "symmetry"))


def test_instances_that_answer_a_broadcast_in_their_order_are_not_interchangeable(monkeypatch):
    monkeypatch.setattr(strategy, "SYMMETRY_SAMPLE", 2)
    spec = Spec("roll call")
    spec.add(machine("caller", wait=lambda n: [n + 1] * (n < 3), call=lambda n: [[4, Message(to="all")]] * (n == 3)))
    pupil = machine("pupil", on=lambda name, _: [[name, Message(name, "list")]])
    for name in "abc":
        spec.add(pupil, Count(name), name=name, where={"to": "all"})
    result, seen = reached(spec, spec.add(recorder(), where={"to": "list"}), check)
    assert seen == {(), ("a", "b", "c")}
    assert result.reduction != "symmetry"


def test_independent_parts_move_in_one_order():
    spec = Spec("apart")
    for number in range(12):
        spec.add(counter(f"counter {number}", 5))
    result = check(spec)
    assert (result.verdict, result.reduction, result.states) == ("pass", "partial order", 61)


def test_a_part_that_spins_does_not_hide_the_others():
    spec = Spec("spin")
    spec.add(machine("spinner", flip=lambda n: [1 - n]))
    spec.always(spec.add(counter("counter", 3)), name="small")(lambda state: state.value < 3)
    assert len(check(spec).counterexample) == 3


def test_a_failure_too_deep_for_the_whole_graph_is_found_by_the_reduced_one():
    spec = Spec("deep")
    for number in range(20):
        spec.add(counter(f"counter {number}", 5, idle=number > 0))
    result = check(spec, max_states=2000)
    assert (result.verdict, result.reduction, len(result.counterexample)) == ("fail", "partial order", 100)


@pytest.mark.parametrize(
    ("options", "received"),
    [
        ({"full": "block"}, {"", "a", "ab"}),
        ({"full": "drop"}, {"", "a", "ab"}),
        ({"full": "block", "capacity": 2, "ordered": False}, {"", "a", "b", "ab", "ba"}),
    ],
)
def test_a_send_that_depends_on_the_room_in_a_channel_is_tried_both_ways(options, received):
    """The sender can also give up, which must not be all that is tried while the channel is full."""
    spec = Spec("room")
    spec.add(
        machine("sender", send=lambda n: [[n + 1, Message(m)] for m in "ab"[n : n + 1]], quit=lambda n: [9] * (n == 1))
    )
    spec.channel(taker := spec.add(recorder()), **{"capacity": 1} | options)
    assert set(map("".join, reached(spec, taker, check)[1])) == received


def test_liveness_turns_both_reductions_off():
    spec, twin = Spec("live"), counter("counter", 2)
    spec.fair(parts := [spec.add(twin) for _ in range(3)])
    spec.eventually(parts[0], name="done")(lambda state: state.value == 2)
    result = check(spec)
    assert (result.verdict, result.reduction, result.states) == ("pass", "", 27)
