"""The agent-lock spec passes, and finds the faults that it is there to find."""

import re
from pathlib import Path

import pytest

from everypath import check, replace
from everypath.machines import agent_core as core
from everypath.machines import agent_lock as run
from everypath.specs import agent_witnesses as witnesses
from everypath.specs.agent_lock import agent_lock


def broken(result):
    assert result.verdict == "fail"
    return result.counterexample.property


def with_change(machine, name, **changes):
    assert name in [rule.name for rule in machine.rules]
    return machine.with_rules(replace(rule, **changes) if rule.name == name else rule for rule in machine.rules)


@pytest.mark.parametrize("spec", agent_lock(), ids=lambda spec: spec.name)
def test_the_spec_passes_and_fires_every_rule(spec):
    result = check(spec)
    assert result.verdict == "pass", result
    assert result.unfired == ()


def test_every_rule_is_named_by_a_property_or_a_test():
    named = {rule for spec in agent_lock() for declared in spec.properties for rule in declared.rules}
    for file in Path(__file__).parent.glob("test_*.py"):
        named |= {f"K{number}" for number in re.findall(r"def test_k(\d+)_", file.read_text())}
    assert named == {f"K{number}" for number in range(1, 15)}


def test_a_heartbeat_must_leave_time_for_a_reply_and_a_call_before_the_expiry():
    def verdict(heartbeat):
        return check(agent_lock(faults=0, edits=0, heartbeat=heartbeat, expiry=15, latency=1)[0])

    assert verdict(12.999).verdict == "pass"
    assert broken(too_slow := verdict(13)) == witnesses.KEPT_ALIVE
    assert too_slow.counterexample.scenes[-1].seconds == 15


def test_a_skipped_stop_on_cancellation_is_found():
    def executed(state, event):
        done = run.after_command(state, event)
        return run.end(event.agent, *done.causes) if "cancel" in done.causes else run.stop(done)

    spec = agent_lock()[0]
    targets, emits = (run.Stopping, run.Ended), (run.StopAgent, run.End)
    spec.swap(with_change(run.agent_lock, "executed", handler=executed, targets=targets, emits=emits))
    result = check(spec)
    assert broken(result) == witnesses.STOPPED
    assert "Halt(agent='A', cause='cancel')" in str(result.counterexample)


def always(state, event):
    return True


@pytest.mark.parametrize(
    ("machine", "rule", "change", "promise"),
    [
        (run.agent_lock, "admit", {"guard": always}, witnesses.HALTED),
        (run.agent_lock, "inspected", {"handler": lambda state, event: run.choose(state.run)}, witnesses.SEEN),
        (run.agent_lock, "stop_failed", {"handler": lambda s, e: run.end(e.agent, "clean-up")}, witnesses.ERRORS),
        (run.agent_lock, "resume_refused", {"guard": lambda state, event: False}, witnesses.GOES_ON),
        (core.agent_core, "grant", {"guard": always}, witnesses.NO_LOST_UPDATE),
        (core.agent_core, "commit", {"guard": core.by_owner}, witnesses.NO_LOST_UPDATE),
        (core.agent_core, "commit", {"guard": core.current}, witnesses.FENCED),
        (core.agent_core, "release", {"guard": always}, witnesses.ONE_OWNER),
        (core.agent_core, "renew", {"reenter": False}, witnesses.KEPT_ALIVE),
    ],
)
def test_a_broken_machine_is_found(machine, rule, change, promise):
    spec = agent_lock()[0]
    spec.swap(with_change(machine, rule, **change))
    assert broken(check(spec)) == promise
