"""The examples have the counts that SPIN gives for benchmarks/promela."""

import runpy
from functools import cache
from pathlib import Path

import pytest

from everypath import check
from everypath.checker import kernels, native, strategy


@cache
def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))[name]


@pytest.mark.parametrize(
    ("name", "n", "states", "transitions"),
    [
        ("two_phase_commit", 3, 288, 761),
        ("two_phase_commit", 5, 8_832, 37_345),
        ("two_phase_commit", 7, 296_448, 1_735_809),
        ("two_phase_commit", 8, 1_745_408, 11_657_217),
        ("philosophers", 6, 729, 2_916),
        ("philosophers", 12, 531_441, 4_251_528),
        ("client_server", 2, 46_328, 202_544),
        ("client_server", 3, 4_899_656, 27_342_080),
        ("pipeline", 8, 5_038_848, 33_592_320),
    ],
)
def test_unreduced_counts_are_spins(name, n, states, transitions):
    result = check(example(name)(n), reduce=False)
    assert (result.verdict, result.states, result.transitions, result.reduction) == ("pass", states, transitions, "")
    assert not result.unfired
    assert not result.warnings


def test_without_numba_the_plain_search_gives_the_same_result(monkeypatch):
    compiled = [check(example("two_phase_commit")(5), reduce=False), check(example("client_server")(2))]
    monkeypatch.setattr(native, "_engine", None)
    monkeypatch.setattr(native, "problem", "numba is missing")
    monkeypatch.setattr(native, "_entry", None)
    assert [check(example("two_phase_commit")(5), reduce=False), check(example("client_server")(2))] == compiled


def test_partial_order_reduction_leaves_little_of_a_pipeline():
    result = check(example("pipeline")(8))
    assert (result.verdict, result.reduction, result.unfired) == ("pass", "partial order", ())
    assert result.states <= 1000


def test_a_reduced_search_goes_on_when_the_whole_graph_is_past_the_limit(monkeypatch):
    monkeypatch.setattr(strategy, "STUBBORN_HEAD_START", 0)
    result = check(example("pipeline")(8), max_states=500)
    assert (result.verdict, result.reduction) == ("pass", "partial order")


def test_symmetry_changes_only_the_counts():
    whole, reduced = (check(example("two_phase_commit")(6), reduce=reduce) for reduce in (False, True))
    assert reduced.reduction == "symmetry"
    assert reduced.states * 50 < whole.states
    assert (reduced.properties, reduced.components, reduced.depth) == (whole.properties, whole.components, whole.depth)


@pytest.mark.parametrize("n", [3, 11])
@pytest.mark.parametrize("reduce", [False, True])
def test_philosophers_who_all_start_on_their_left_deadlock_at_once(n, reduce):
    story = check(example("philosophers")(n, ordered=False), reduce=reduce).counterexample
    assert (story.property, len(story)) == ("no deadlock", n)
    assert {value.partition("(")[0] for _, value in story.final} == {"Held", "Hungry"}


@pytest.mark.parametrize("n", [3, 10])
def test_a_meal_ends_only_under_fairness(n):
    spec = example("philosophers")(n, live=True)
    assert check(spec).verdict == "pass"
    spec.unfair(spec.parts[1], "drop_second")
    story = check(spec).counterexample
    assert story.property == "a meal ends"
    assert dict(story.final)["philosopher[0]"].startswith("Full")


def test_the_kernels_are_also_right_as_python(monkeypatch):
    """Python checks each index, which the machine code does not."""
    from everypath.checker import compiled, packing

    def interpret(kernel, *args):
        return kernel(*args)

    monkeypatch.setattr(strategy, "COMPILE_FROM", 0)
    monkeypatch.setattr(strategy, "MIN_WIDTH", 0)
    monkeypatch.setattr(compiled, "_BLOCK", 16)
    monkeypatch.setattr(kernels, "POOL", 64)
    monkeypatch.setattr(kernels, "RECALL_BITS", 4)
    for module in (compiled, packing):
        monkeypatch.setattr(module, "native", interpret)
    assert check(example("two_phase_commit")(3), reduce=False).transitions == 761
    assert check(example("two_phase_commit")(5)).states == 314
    assert check(example("philosophers")(5, live=True)).transitions == 810
