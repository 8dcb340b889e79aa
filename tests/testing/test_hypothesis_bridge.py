import subprocess
import sys

import pytest
from checking_rig import EXAMPLES, everypath, example
from hypothesis import Phase
from hypothesis import strategies as st
from small_specs import Message, counter, machine, recorder, sender
from stateful_rig import explore

from everypath import DefinitionError, Spec, check
from everypath.checker.replay import replay
from everypath.testing import SpecFailure, stateful


def found(spec, /, shrink=False, **arguments):
    with pytest.raises(SpecFailure) as caught:
        explore(stateful(spec, **arguments), examples=200, phases=[Phase.generate, *[Phase.shrink] * shrink])
    return caught.value


def alone(part):
    spec = Spec("alone")
    return spec, spec.add(part)


def test_it_shrinks_the_data_and_the_run_to_what_the_checker_finds():
    def greeting(text: str, others: int) -> Spec:
        spec = Spec("greeting")
        spec.add(sender("sender", "hello", text))
        spec.always(spec.add(recorder()), name="plain")(lambda state: "".join(state.value).isascii())
        for _ in range(others):
            spec.add(counter("other", 2))
        return spec

    saved = found(greeting, shrink=True, text=st.text(), others=st.integers(0, 3)).saved
    assert saved.settings == {"text": "\x80", "others": "0"}
    assert saved.counterexample == check(greeting("\x80", 0)).counterexample


def test_a_timed_failure_past_the_checkers_bounds_is_replayed_by_the_command(tmp_path):
    failure = found(example("fischer"), n=12, wait=1.0)
    assert failure.saved.counterexample.property == "at most one is inside"
    assert failure.saved.counterexample.scenes[-1].seconds >= 2
    (tmp_path / "found.json").write_bytes(failure.saved.dump())
    assert everypath("replay", "found.json", EXAMPLES / "fischer.py", cwd=tmp_path).returncode == 1


def test_it_makes_no_move_that_time_forbids():
    explore(stateful(example("fischer"), n=3))


def test_it_goes_round_loops_and_past_a_way_to_give_up():
    spec, part = alone(machine("climber", up=lambda n: [n + 1] * (n >= 0), fall=lambda n: [0], quit=lambda n: [-1]))
    spec.always(part, name="low")(lambda state: state.value < 30)
    assert len(found(spec).saved.counterexample) == 30


@pytest.mark.parametrize(
    ("part", "broken"),
    [
        (counter("stuck", 2, idle=False), "no deadlock"),
        (machine("raises", step=lambda n: [n + 1 + 0 // (2 - n)]), "no handler fails"),
    ],
)
def test_it_checks_what_every_spec_promises(part, broken):
    spec, _ = alone(part)
    assert found(spec).saved.counterexample == check(spec).counterexample
    assert check(spec).counterexample.property == broken


def spinner(strong):
    spec, part = alone(machine("spinner", spin=lambda n: [1 - n] * (n < 2), leave=lambda n: [2] * (n == 1)))
    spec.fair(part, strong=strong)
    spec.eventually(part, name="leaves")(lambda state: state.value == 2)
    return spec


def test_a_loop_fails_only_if_it_is_fair():
    explore(stateful(spinner, strong=True))
    story = found(spinner, strong=False).saved.counterexample
    assert story.loop is not None
    assert replay(spinner(False), story).verdict == "fails"


def test_a_move_that_would_overflow_a_channel_is_left_out_and_breaks_nothing():
    spec, source = alone(machine("source", send=lambda n: [[n + 1, Message()]] * (n < 3)))
    spec.channel(spec.add(recorder()), capacity=1, fairness="none")
    spec.fair(source)
    spec.eventually(source, name="all sent")(lambda state: state.value == 3)
    explore(stateful(spec))


def test_bad_use_is_refused():
    with pytest.raises(DefinitionError, match="give its function"):
        stateful(spinner(True), strong=False)
    with pytest.raises(DefinitionError, match="takes a Spec or a function"):
        stateful("agent-lock")
    with pytest.raises(DefinitionError, match="must return a Spec"):
        explore(stateful(lambda: None))


def test_hypothesis_is_imported_only_for_the_bridge():
    code = "import sys, everypath.testing; assert not {'hypothesis', 'everypath.checker'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
