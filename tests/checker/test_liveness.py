"""Fairness, case by case. Each test runs on the plain and on the compiled search."""

import pytest
from small_specs import Count, Message, counter, machine, sender, verdicts

from everypath import Machine, Spec, check

pytestmark = pytest.mark.usefixtures("each_search")


def test_an_act_need_not_happen_unless_it_is_fair():
    spec = Spec("lazy")
    part = spec.add(counter("counter", 2))
    spec.eventually(part, name="done")(lambda state: state.value == 2)
    result = check(spec)
    assert verdicts(result) == {"done": "fail", "no deadlock": "pass", "no handler fails": "pass"}
    assert "The run may stop here" in str(result)
    spec.fair(part)
    assert check(spec).verdict == "pass"


@pytest.mark.parametrize(("strong", "verdict"), [(False, "fail"), (True, "pass")])
def test_only_strong_fairness_forces_what_is_possible_now_and_then(strong, verdict):
    spec = Spec("blink")
    part = spec.add(machine("light", blink=lambda n: [1 - n] * (n < 2), leave=lambda n: [2] * (n == 1)))
    spec.fair(part, "blink")
    spec.fair(part, "leave", strong=strong)
    spec.eventually(part, name="left")(lambda state: state.value == 2)
    result = check(spec)
    assert result.verdict == verdict
    if story := result.counterexample:
        assert [scene.title for scene in story.scenes[story.loop :]] == ["light: blink"] * 2


def test_fairness_does_not_choose_among_an_acts_alternatives():
    spec = Spec("dither")
    spec.fair(part := spec.add(machine("coin", toss=lambda n: [n, 1])))
    spec.eventually(part, name="heads")(lambda state: state.value == 1)
    assert check(spec).verdict == "fail"


def test_each_property_gets_its_own_verdict():
    spec = Spec("once")
    spec.fair(part := spec.add(counter("counter", 2)))
    spec.eventually(part, name="one at some time")(lambda state: state.value == 1)
    spec.infinitely_often(part, name="one again and again")(lambda state: state.value == 1)
    spec.leads_to(part, when=lambda state: state.value == 1, name="one, then two")(lambda state: state.value == 2)
    spec.leads_to(part, when=lambda state: state.value == 2, name="two, then one")(lambda state: state.value == 1)
    result = check(spec)
    assert [checked.verdict for checked in result.properties[:4]] == ["pass", "fail", "pass", "fail"]
    assert not result.warnings


def test_a_trigger_that_never_happens_is_a_warning():
    spec = Spec("vacuous")
    spec.leads_to(spec.add(counter("counter", 2)), when=lambda state: state.value > 2, name="late")(lambda _: False)
    result = check(spec)
    assert result.verdict == "pass"
    assert "holds only because its trigger never happens" in result.warnings[0]


@pytest.mark.parametrize(("reenter", "verdict"), [(False, "pass"), (True, "fail")])
def test_a_timer_fires_unless_it_is_restarted_again_and_again(reenter, verdict):
    watchdog = Machine("watchdog", initial=Count, idle=Count)

    @watchdog.on(reenter=reenter)
    def feed(state: Count, event: Message) -> Count:
        return state

    @watchdog.after(1, when=lambda state: not state.value)
    def bark(state: Count) -> Count:
        return Count(1)

    spec = Spec("watchdog")
    spec.add(machine("keeper", feed=lambda n: [[n, Message()]]))
    spec.eventually(spec.add(watchdog), name="it barks")(lambda state: state.value == 1)
    assert check(spec).verdict == verdict


@pytest.mark.parametrize(("resend", "fairness", "verdict"), [(1, None, "pass"), (0, None, "fail"), (1, "weak", "fail")])
def test_a_lossy_channel_delivers_what_is_sent_again_and_again(resend, fairness, verdict):
    spec = Spec("lossy")
    spec.fair(spec.add(machine("sender", send=lambda n: [[1, Message()]] * (resend or not n))))
    taker = spec.add(machine("taker", on=lambda n, value: [1]))
    spec.channel(taker, lossy=True, capacity=1, full="drop", fairness=fairness)
    spec.eventually(taker, name="it arrives")(lambda state: state.value == 1)
    assert check(spec).verdict == verdict


@pytest.mark.parametrize(("options", "verdict"), [({"pace": 1}, "pass"), ({"capacity": 1, "full": "block"}, "fail")])
def test_waiting_for_a_paced_channel_does_not_starve_a_fair_act(options, verdict):
    spec = Spec("crowded")
    spec.add(machine("chatter", talk=lambda n: [[n, Message(0)]]))
    spec.fair(spec.add(sender("quiet", 1)))
    spec.channel(taker := spec.add(machine("taker", on=lambda n, value: [n or value])), **options)
    spec.eventually(taker, name="it is heard")(lambda state: state.value == 1)
    assert check(spec).verdict == verdict


def test_liveness_is_not_judged_on_part_of_a_graph():
    spec = Spec("endless")
    spec.fair(part := spec.add(counter("counter")))
    spec.eventually(part, name="ten")(lambda state: state.value == 10)
    assert verdicts(check(spec, max_states=100))["ten"] == "incomplete"
