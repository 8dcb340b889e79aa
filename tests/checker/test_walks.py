"""Random walks find real failures, repeat with their seed, and never pass."""

import random

import pytest
from checking_rig import example
from timed_oracle import random_world, to_spec

from everypath import check, walk
from everypath.checker.replay import replay


def test_walks_that_see_every_state_still_do_not_pass():
    result = walk(example("fischer")(n=2), walks=20)
    assert result.verdict == "incomplete"
    assert [p.name for p in result.properties if p.verdict == "pass"] == ["a process gets in"]
    assert "20 random walks" in result.cut_short


@pytest.mark.parametrize(("name", "settings"), [("fischer", {"n": 12, "wait": 1}), ("paxos", {"adopts": False})])
def test_a_failure_is_found_repeats_and_replays(name, settings):
    spec = example(name)(**settings)
    result = walk(spec, depth=60, seed=1)
    assert result.verdict == "fail"
    assert result == walk(spec, depth=60, seed=1)
    assert result.counterexample != walk(spec, depth=60, seed=2).counterexample
    assert replay(spec, result.counterexample).counterexample.property == result.counterexample.property


def test_limits_end_the_walks():
    result = walk(example("philosophers")(n=30), max_states=500)
    assert (result.verdict, result.states) == ("incomplete", 500)
    with pytest.raises(ValueError, match="1 or more"):
        walk(example("peterson")(), walks=0)


def test_on_random_timed_systems_walks_invent_nothing_and_every_failure_replays():
    failures = 0
    for seed in range(60):
        spec = to_spec(random_world(random.Random(seed)))
        searched, walked = check(spec, max_states=2000), walk(spec, walks=3, depth=15)
        assert (searched.verdict, walked.verdict) != ("pass", "fail"), seed
        for result in (searched, walked):
            if result.verdict == "fail":
                failures += 1
                assert replay(spec, result.counterexample).verdict == "fails", seed
    assert failures > 30
