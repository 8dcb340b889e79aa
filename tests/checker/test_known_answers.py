"""Classic protocols pass, their classic mistakes fail, and the failures replay."""

import pytest
from checking_rig import example

from everypath import check
from everypath.checker.replay import replay
from everypath.checker.saved import Saved

CASES = {
    "peterson": ({"flag_first": False}, "never both inside", 6),
    "alternating_bit": ({"ordered": False}, "items arrive once and in order", 5),
    "fischer": ({"wait": 1}, "at most one is inside", 6),
    "paxos": ({"adopts": False}, "at most one value is chosen", 14),
}


@pytest.mark.parametrize("name", CASES)
def test_the_right_variant_passes_and_uses_every_rule(name):
    result = check(example(name)())
    assert (result.verdict, result.unfired, result.warnings) == ("pass", (), ())


@pytest.mark.parametrize("name", CASES)
def test_the_broken_variant_fails_in_the_fewest_moves(name):
    settings, broken, moves = CASES[name]
    found = check(example(name)(**settings)).counterexample
    assert (found.property, len(found)) == (broken, moves)
    loaded = Saved.load(Saved(name, found).dump()).counterexample
    assert replay(example(name)(**settings), loaded).counterexample == found
    assert replay(example(name)(), loaded).verdict == "diverges"


def test_fischer_with_six_processes_needs_only_a_nanosecond_to_spare():
    assert check(example("fischer")(n=6, wait=1.000000001)).verdict == "pass"


def test_a_lasso_replays_only_while_it_is_fair():
    lazy = example("peterson")()
    lazy.unfair(lazy.parts[3], "see_my_turn")
    found = check(lazy).counterexample
    assert (found.property, found.loop is None) == ("whoever asks gets in", False)
    assert replay(lazy, found).counterexample == found
    assert replay(example("peterson")(), found).verdict == "holds"


def test_a_deadlock_replays():
    spec = example("philosophers")(n=3, ordered=False)
    found = check(spec).counterexample
    assert replay(spec, found).counterexample == found
    assert found.property == "no deadlock"
