"""Which rule takes an event, and what a step emits."""

from collections.abc import Iterator

import pytest

from everypath import Effect, Event, Machine, Next, RefusedError, State, replace


class Off(State): ...


class Powered(State): ...


class Playing(Powered):
    volume: int = 0


class Paused(Powered): ...


class Button(Event): ...


class Play(Button): ...


class Stop(Button): ...


class Say(Effect):
    text: str


def answer(machine, text, states, events, when=None):
    """Declare a rule that stays and says `text`."""

    @machine.on(when=when)
    def handler(state: states, event: events) -> Next[states, Say]:
        return state, Say(text)


def said(result):
    return [effect.text for effect in result[1:]]


@pytest.fixture
def player():
    machine = Machine("player", initial=Off, idle=Playing | Paused)
    machine.ignore(State, Event, because="it does nothing else")
    return machine


def test_values_are_frozen_and_compared_by_class_and_content():
    assert Playing(1) == replace(Playing(0), volume=1)
    assert len({Playing(1), Playing(1), Playing(2), Off(), Paused()}) == 4
    with pytest.raises(AttributeError):
        Playing(1).volume = 2


def test_a_rule_on_a_superstate_serves_each_state_that_has_no_nearer_one(player):
    answer(player, "outer", Powered, Play)
    answer(player, "inner", Paused, Play)
    assert [said(player.step(state, Play())) for state in (Playing(), Paused(), Off())] == [["outer"], ["inner"], []]


def test_a_union_declares_each_pair(player):
    answer(player, "heard", Off | Paused, Play | Stop)
    assert all(said(player.step(s, e)) == ["heard"] for s in (Off(), Paused()) for e in (Play(), Stop()))
    assert player.step(Playing(), Play()) == (Playing(),)


def test_the_nearest_event_wins_within_a_state(player):
    answer(player, "any", Off, Button)
    answer(player, "play", Off, Play)
    assert [said(player.step(Off(), event)) for event in (Play(), Stop())] == [["play"], ["any"]]


def test_a_nearer_state_beats_a_nearer_event(player):
    answer(player, "event", Powered, Play)
    answer(player, "state", Paused, Button)
    assert said(player.step(Paused(), Play())) == ["state"]


def test_guards_go_first_in_their_order_wherever_the_plain_rule_stands(player):
    answer(player, "quiet", Playing, Play)
    answer(player, "loud", Playing, Play, when=lambda state, event: state.volume > 5)
    answer(player, "audible", Playing, Play, when=lambda state, event: state.volume > 0)
    assert [said(player.step(Playing(v), Play())) for v in (9, 3, 0)] == [["loud"], ["audible"], ["quiet"]]


def test_a_failed_guard_falls_through_to_the_superstate(player):
    answer(player, "inner", Playing, Play, when=lambda state, event: state.volume)
    answer(player, "outer", Powered, Play)
    assert [said(player.step(Playing(v), Play())) for v in (1, 0)] == [["inner"], ["outer"]]


def test_a_refusal_says_who_refused_what_and_why(player):
    player.refuse(Off, Play, because="there is no power")
    with pytest.raises(RefusedError, match=r"'player' refuses Play\(\) in Off\(\): there is no power") as caught:
        player.step(Off(), Play())
    assert (caught.value.state, caught.value.event) == (Off(), Play())


def test_a_final_state_ignores_even_what_its_superstate_takes():
    player = Machine("player", initial=Playing, final=Paused)
    answer(player, "heard", Powered, Play)
    assert player.step(Paused(), Play()) == (Paused(),)
    assert player.at_rest(Paused()) and not player.at_rest(Playing())


@pytest.mark.parametrize("volume", [0, 1], ids=["guard", "handler"])
def test_an_exception_keeps_its_type_and_gains_the_place(player, volume):
    @player.on(when=lambda state, event: 1 / state.volume)
    def play(state: Playing, event: Play) -> Playing:
        return Playing(1 // 0)

    with pytest.raises(ZeroDivisionError) as caught:
        player.step(Playing(volume), Play())
    (note,) = caught.value.__notes__
    assert note.startswith(__file__) and f"'player', 'play' in Playing(volume={volume}) on Play()" in note


def test_a_handler_is_still_a_plain_function(player):
    def play(state: Off, event: Play) -> Playing: ...

    assert player.on(play) is play


def test_a_copy_with_other_rules_leaves_the_original_alone(player):
    player.ignore(Paused, Play, because="it is broken")
    answer(player, "heard", Off, Play)
    assert said(player.with_rules(player.rules[:-1]).step(Off(), Play())) == []
    assert said(player.step(Off(), Play())) == ["heard"]


def test_an_environment_offers_each_choice_of_each_enabled_act(player):
    @player.may(when=lambda state: state.volume)
    def wander(state: Playing) -> Iterator[Off | Paused]:
        yield Off()
        yield Paused()

    assert player.acts(Playing(0)) == []
    assert [act.alternatives(Playing(1)) for act in player.acts(Playing(1))] == [[(Off(),), (Paused(),)]]


def test_a_blocked_event_has_no_outcome(player):
    player.block(Off, Play, because="it is not listening")
    assert player.select(Off(), Play()).alternatives(Off(), Play()) == []


def announce(machine, scope):
    @machine.on_entry
    def enter(state: scope) -> Say:
        return Say(f"+{scope.__name__}")

    @machine.on_exit
    def leave(state: scope) -> Say:
        return Say(f"-{scope.__name__}")


@pytest.mark.parametrize(
    ("scope", "before", "after", "reenter", "expected"),
    [
        (Off, Off(), Playing(), False, "-Off move +Powered +Playing"),
        (Playing, Playing(), Off(), False, "-Playing -Powered move +Off"),
        (Playing, Playing(), Paused(), False, "-Playing move +Paused"),
        (Powered, Playing(), Paused(), False, "-Playing move +Paused"),
        (Playing, Playing(0), Playing(1), False, "move"),
        (Playing, Playing(), Playing(), True, "-Playing move +Playing"),
        (Powered, Playing(), Playing(), True, "-Playing -Powered move +Powered +Playing"),
    ],
)
def test_exits_run_outwards_then_the_handler_then_entries_inwards(player, scope, before, after, reenter, expected):
    for state in (Off, Powered, Playing, Paused):
        announce(player, state)

    @player.on(reenter=reenter)
    def move(state: scope, event: Play) -> Next[type(after), Say]:
        return after, Say("move")

    assert said(player.step(before, Play())) == expected.split()


def test_starting_enters_every_superstate(player):
    announce(player, Playing)
    announce(player, Powered)
    assert said(player.start(Playing())) == ["+Powered", "+Playing"]


def test_exit_sees_the_old_state_and_entry_the_new_and_each_may_emit_any_number(player):
    @player.on_exit
    def leave(state: Playing) -> tuple[Say, Say]:
        return Say("was"), Say(str(state.volume))

    @player.on_entry
    def enter(state: Playing) -> Say | None:
        return Say(f"is {state.volume}") if state.volume else None

    @player.on(reenter=True)
    def lower(state: Playing, event: Stop) -> Playing:
        return Playing(state.volume - 1)

    assert said(player.step(Playing(2), Stop())) == ["was", "2", "is 1"]
    assert said(player.step(Playing(1), Stop())) == ["was", "1"]
