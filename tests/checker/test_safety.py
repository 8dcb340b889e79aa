"""What a search finds. Each test runs on the plain and on the compiled search."""

import itertools
import sys

import pytest
from small_specs import Count, Message, counter, machine, reached, recorder, sender, verdicts

from everypath import DefinitionError, Effect, Event, Machine, Next, Spec, State, System, check

pytestmark = pytest.mark.usefixtures("each_search")


def test_a_broken_invariant_has_the_shortest_story():
    spec = Spec("race")
    spec.add(counter("bystander", 5))
    part = spec.add(machine("walker", walk=lambda n: [n + 1] * (n < 9), jump=lambda n: [n + 4] * (n < 9)))
    spec.always(part, name="short of nine", rules="R1 R2")(lambda state: state.value != 9)
    result = check(spec)
    assert result.verdict == "fail"
    assert verdicts(result) == {"short of nine": "fail", "no deadlock": "incomplete", "no handler fails": "incomplete"}
    assert result.properties[0].rules == ("R1", "R2")
    assert sorted(scene.title for scene in result.counterexample.scenes[1:]) == ["walker: jump"] * 2 + ["walker: walk"]
    assert result.counterexample.final == (("bystander", "Count(value=0)"), ("walker", "Count(value=9)"))
    assert '"short of nine" is broken after 3 moves' in str(result)


def test_an_invariant_is_checked_in_the_first_state():
    spec = Spec("at once")
    spec.always(spec.add(counter("counter", 3)), name="positive")(lambda state: state.value > 0)
    assert len(check(spec).counterexample) == 0


@pytest.mark.parametrize(("idle", "verdict"), [(True, "pass"), (False, "fail")])
def test_stopping_is_a_deadlock_unless_every_machine_is_idle(idle, verdict):
    spec = Spec("stop")
    spec.add(machine("spinner", spin=lambda n: [n]))
    spec.add(counter("counter", 3, idle=idle))
    result = check(spec)
    assert verdicts(result)["no deadlock"] == verdict
    assert idle or len(result.counterexample) == 3


@pytest.mark.parametrize(("wanted", "verdict"), [(3, "pass"), (4, "fail")])
def test_sometimes_needs_one_state(wanted, verdict):
    spec = Spec("sometimes")
    spec.sometimes(spec.add(counter("counter", 3)), name="there")(lambda state: state.value == wanted)
    assert check(spec).verdict == verdict


@pytest.mark.parametrize(("fail", "cause"), [(lambda: 1 / 0, "ZeroDivisionError"), (sys.exit, "SystemExit")])
def test_a_handler_that_raises_fails_with_its_line(fail, cause):
    spec = Spec("crash")
    spec.add(sender("sender", 1, 2))
    spec.add(machine("taker", on=lambda n, value: [fail() if value == 2 else value]))
    story = check(spec).counterexample
    assert (story.property, len(story)) == ("no handler fails", 2)
    assert story.cause.startswith(f"{cause} at {__file__}:")


def test_a_failure_in_a_move_that_is_blocked_is_none():
    spec = Spec("masked")
    spec.add(sender("sender", 1))
    spec.add(machine("crasher", on=lambda n, value: [1 / 0]))
    spec.add(machine("wall", on=lambda n, value: []))
    assert check(spec).verdict == "pass"


@pytest.mark.parametrize(("test", "cause"), [(lambda s: None, "returned None"), (lambda s: s.lost, "AttributeError")])
def test_a_property_that_gives_no_answer_fails(test, cause):
    spec = Spec("no answer")
    spec.always(spec.add(counter("counter", 1)), name="odd")(test)
    assert cause in check(spec).counterexample.cause


def test_an_impure_handler_is_caught():
    ticks, spec = itertools.count(1), Spec("impure")
    spec.add(machine("clock", read=lambda n: [] if n else [next(ticks)]))
    assert "clock is not pure: 'read'" in check(spec).counterexample.cause


def test_an_impure_property_is_caught():
    ticks, spec = itertools.count(), Spec("impure")
    spec.sometimes(spec.add(counter("counter", 2)), name="odd")(lambda state: next(ticks) % 2)
    assert "not pure" in check(spec).counterexample.cause


def test_a_cascade_without_end_fails():
    spec = Spec("echo")
    spec.add(machine("echo", begin=lambda n: [[n, Message()]], on=lambda n, value: [[n, Message()]] * 2))
    assert "more than 1000 events" in check(spec).counterexample.cause


def test_a_state_that_cannot_be_hashed_fails_with_advice():
    spec = Spec("mutable")
    spec.add(machine("hoarder", keep=lambda n: [{n}]))
    assert "use tuples, frozensets" in check(spec).counterexample.cause


def test_equal_values_of_different_types_are_different_states():
    spec = Spec("lookalikes")
    part = spec.add(machine("chooser", start=None, choose=lambda n: [(1,), (1.0,), (True,)] * (n is None)))
    spec.sometimes(part, name="true")(lambda state: state.value is not None and state.value[0] is True)
    result = check(spec)
    assert (result.verdict, result.states) == ("pass", 4)


@pytest.mark.parametrize(("covers", "unfired"), [(None, ["never", "blocked", "on"]), ([], [])])
def test_rules_that_never_fired_are_listed(covers, unfired):
    spec = Spec("coverage", covers=covers)
    spec.add(machine("actor", fine=lambda n: [1], never=lambda n: [], blocked=lambda n: [[n, Message()]]))
    spec.add(machine("wall", on=lambda n, value: []))
    assert [rule.name for rule in check(spec).unfired] == unfired


def test_a_spec_needs_a_part():
    with pytest.raises(DefinitionError, match="has no parts"):
        check(Spec("empty"))


def test_a_spec_in_which_nothing_moves_has_one_state():
    spec = Spec("still")
    spec.add(recorder())
    result = check(spec)
    assert (result.verdict, result.states, result.transitions) == ("pass", 1, 0)


@pytest.mark.parametrize("live", [False, True])
def test_states_may_outgrow_any_number_of_words(live):
    """A token counts to 6 at each of 60 stations, which is 180 bits, beside a switch that may flip at any time."""
    spec = Spec("wide")
    spec.add(machine("switch", flip=lambda n: [1 - n]))
    for at in range(60):

        def step(n, at=at):
            return [[6, Message(to=str(at + 1))] if n == 5 and at < 59 else n + 1] * (0 < n < 6)

        last = spec.add(machine(f"s{at}", start=int(at == 0), step=step, on=lambda n, _: [1]), where={"to": str(at)})
        spec.fair(last)
    (spec.eventually if live else spec.sometimes)(last, spec.parts[1], name="done")(lambda end, _: end.value == 6)
    result = check(spec, reduce=False)
    assert (result.verdict, result.states, result.transitions) == ("pass", 2 * 301, 2 * 301 + 2 * 300)


def test_a_state_may_have_more_moves_than_any_buffer():
    spec = Spec("fan")
    spec.add(machine("fan", spread=lambda n: [] if n else range(1, 10_000)))
    assert check(spec).states == 10_000


@pytest.mark.parametrize(
    ("options", "received"),
    [
        ({}, {"", "a", "ab"}),
        ({"ordered": False}, {"", "a", "b", "ab", "ba"}),
        ({"lossy": True}, {"", "a", "b", "ab"}),
        ({"duplicating": True}, {"", "a", "aa", "ab", "aaa", "aab", "abb"}),
        ({"duplicating": True, "lossy": True}, {"", "a", "b", "aa", "ab", "bb", "aaa", "aab", "abb", "bbb"}),
        (
            {"duplicating": True, "ordered": False},
            {"".join(word) for size in range(4) for word in itertools.product("ab", repeat=size)},
        ),
        ({"capacity": 1, "full": "block"}, {"", "a", "ab"}),
        ({"capacity": 1, "pace": 1}, {"", "a", "ab"}),
    ],
)
def test_each_kind_of_channel_delivers_what_it_may(options, received):
    spec = Spec("channel")
    spec.add(sender("sender", "a", "b"))
    spec.channel(taker := spec.add(recorder()), **options)
    result, seen = reached(spec, taker, check)
    assert (result.verdict, set(map("".join, seen))) == ("pass", received)


def test_a_full_channel_may_drop():
    spec = Spec("drop")
    spec.add(sender("sender", "a", "b", "c"))
    spec.channel(taker := spec.add(recorder()), capacity=1, full="drop")
    assert set(map("".join, reached(spec, taker, check)[1])) == {"", "a", "ab", "ac", "abc"}


def test_an_overflow_is_never_a_pass():
    spec = Spec("overflow")
    spec.add(sender("sender", "a", "b", "c"))
    spec.channel(spec.add(recorder()), capacity=2)
    result = check(spec)
    assert result.verdict == "incomplete"
    assert "capacity of 2" in result.cut_short
    assert [scene.title for scene in result.counterexample.scenes[1:]] == ["sender: send"] * 3


def test_a_reaction_does_not_wait_for_a_paced_channel():
    spec = Spec("pace")
    spec.add(sender("sender", "a", "b", to="relay"))
    spec.add(machine("relay", on=lambda n, value: [[n, Message(value, "end")]]), where={"to": "relay"})
    queue = spec.channel(spec.add(recorder(), where={"to": "end"}), pace=1)
    spec.sometimes(queue, name="two")(lambda held: len(held) == 2)
    assert check(spec).verdict == "pass"


class Open(Event):
    door: str


class Slammed(Effect):
    door: str


class Shut(State): ...


class Ajar(State):
    door: str


def test_a_system_is_one_part_with_its_keyed_instances_and_timers():
    door, visitor = Machine("door", initial=Shut, idle=Shut), Machine("visitor", initial=Count, idle=Count)
    door.ignore(Ajar, Open, because="it is open")

    @door.on
    def swing(state: Shut, event: Open) -> Ajar:
        return Ajar(event.door)

    @door.after(1)
    def slam(state: Ajar) -> Next[Shut, Slammed]:
        return Shut(), Slammed(state.door)

    @visitor.may(when=lambda state: state.value < 2)
    def push(state: Count) -> Next[Count, Open]:
        return Count(state.value + 1), Open("ab"[state.value])

    house = System("house")
    house.add(door, key="door")
    spec = Spec("house")
    part = spec.add(house)
    spec.add(visitor)
    spec.leads_to(part, when=lambda now: "a" in now.all(door), name="it shuts")(lambda now: not now.all(door))
    result = check(spec)
    assert (result.verdict, result.states, dict(result.components)["house"]) == ("pass", 7, 4)
    spec.always(part, name="one at a time")(lambda now: len(now.all(door)) < 2)
    final = check(spec).counterexample.final
    assert final[:2] == (("house.door['a']", "Ajar(door='a')"), ("house.door['b']", "Ajar(door='b')"))


def test_a_story_leaves_out_the_defaults_of_nested_values():
    spec = Spec("nested")
    part = spec.add(machine("m", wrap=lambda value: [(Message(False), Message(0, "you"))] if value == 0 else []))
    spec.always(part, name="flat")(lambda state: state.value == 0)
    assert "value=(Message(value=False), Message(to='you'))" in str(check(spec).counterexample)


def test_a_frozendict_is_a_value_whose_types_count():
    spec = Spec("frozen")
    part = spec.add(machine("m", fill=lambda value: [frozendict(a=1), frozendict(a=True)] if value == 0 else []))
    spec.always(part, name="no flag")(lambda state: state.value == 0 or state.value["a"] is not True)
    assert "value={'a': True}" in str(check(spec).counterexample)
