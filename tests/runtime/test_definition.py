"""A mistake in a definition is an error that says where it is and what it is about."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pytest

from everypath import DefinitionError, Delay, Effect, Event, Machine, Next, State, System


class Shut(State): ...


class Unlatched(State): ...


class Ajar(Unlatched): ...


class Wide(Unlatched): ...


class Push(Event): ...


class Pull(Event): ...


class Creak(Effect): ...


@pytest.fixture
def door():
    return Machine("door", initial=Shut)


def assert_names(caught, line, *words):
    """The message starts with a line of this file that holds `line`, and has the machine's name and `words`."""
    message = str(caught.value)
    place = re.match(rf"{re.escape(__file__)}:(\d+): ", message)
    assert place, message
    assert line in Path(__file__).read_text().splitlines()[int(place[1]) - 1]
    assert [word for word in ("'door'", *words) if word not in message] == [], message


def test_every_gap_is_named(door):
    door.ignore(Shut, Push, because="it is stuck")
    door.ignore(Ajar, Pull, because="it is stuck")
    with pytest.raises(DefinitionError) as caught:
        door.build()
    assert_names(caught, 'Machine("door"', "state Shut on event Pull", "state Ajar on event Push")


def test_a_gap_is_found_on_first_use_even_if_the_step_avoids_it(door):
    door.ignore(Shut, Push, because="it is stuck")
    door.ignore(Ajar, Pull, because="it is stuck")
    with pytest.raises(DefinitionError, match="must handle, ignore or refuse"):
        door.step(Shut(), Push())


def test_a_long_list_of_gaps_is_cut_short(door):
    door.ignore(Ajar, tuple(type(f"Knock{n}", (Event,), {}) for n in range(25)), because="it is open")
    with pytest.raises(DefinitionError, match=r"and 15 more$"):
        door.build()


def test_a_guard_needs_a_rule_for_when_it_fails(door):
    door.ignore(Shut, Push, because="it is stuck", when=lambda state, event: True)
    with pytest.raises(DefinitionError) as caught:
        door.build()
    assert_names(caught, 'Machine("door"', "state Shut on event Push, when the guard at")


def test_two_rules_for_one_pair_name_both_lines(door):
    door.ignore(Shut, Push, because="it is stuck")
    door.refuse(Shut | Ajar, Push, because="it is locked")
    with pytest.raises(DefinitionError) as caught:
        door.build()
    assert_names(caught, "door.refuse", "state Shut on event Push", f"also declared at {__file__}:")


def test_two_timers_of_a_state_need_two_names(door):
    for seconds in (1, 2):

        @door.after(seconds)
        def swing(state: Shut) -> Ajar: ...

    with pytest.raises(DefinitionError) as caught:
        door.build()
    assert_names(caught, "@door.after", "Shut", "'swing'")


def test_a_handler_that_nearer_rules_hide_is_an_error(door):
    @door.on
    def close(state: Unlatched, event: Push) -> Shut: ...

    door.ignore(Shut | Ajar, Push, because="it is stuck")
    with pytest.raises(DefinitionError) as caught:
        door.build()
    assert_names(caught, "@door.on", "Unlatched on Push", "can never run")


def test_a_handler_on_a_final_state_is_an_error():
    door = Machine("door", initial=Shut, final=Wide)
    door.ignore(Shut, Push, because="it is stuck")

    @door.on
    def close(state: Wide, event: Push) -> Shut: ...

    with pytest.raises(DefinitionError) as caught:
        door.build()
    assert_names(caught, "@door.on", "Wide on Push", "final")


def test_a_machine_cannot_start_in_a_superstate():
    with pytest.raises(DefinitionError) as caught:
        Machine("door", initial=Unlatched, idle=Ajar).build()
    assert_names(caught, "initial=Unlatched", "superstate Unlatched")


@pytest.mark.parametrize("option", ["initial", "final", "idle"])
def test_a_machine_is_made_of_states(option):
    with pytest.raises(DefinitionError) as caught:
        Machine("door", **{"initial": Shut, option: Push})
    assert_names(caught, 'Machine("door"', option, "Push")


def test_an_initial_state_with_fields_needs_a_value():
    class Angled(State):
        degrees: int

    door = Machine("door", initial=Angled)
    with pytest.raises(DefinitionError) as caught:
        door.start()
    assert_names(caught, "initial=Angled", "Angled", "degrees")
    assert door.start(Angled(3)) == (Angled(3),)


def test_a_rule_cannot_be_added_once_the_machine_is_in_use(door):
    door.build()
    with pytest.raises(DefinitionError) as caught:
        door.ignore(Shut, Push, because="it is stuck")
    assert_names(caught, "door.ignore", "Shut on Push", "too late")


@pytest.mark.parametrize(
    ("states", "events", "because", "words"),
    [(Shut, Push, " ", "reason for Shut on Push"), (Push, Shut, "no", "first"), (Shut, Push(), "no", "Push()")],
)
def test_ignoring_takes_states_events_and_a_reason(door, states, events, because, words):
    with pytest.raises(DefinitionError) as caught:
        door.ignore(states, events, because=because)
    assert_names(caught, "door.ignore", words)


async def waits(state: Shut, event: Push) -> Ajar: ...
def bare(state, event): ...
def no_result(state: Shut, event: Push): ...
def no_event(state: Shut) -> Ajar: ...
def swapped(event: Push, state: Shut) -> Ajar: ...
def goes_nowhere(state: Shut, event: Push) -> Creak: ...
def returns_text(state: Shut, event: Push) -> tuple[Ajar, str]: ...
def misspelt(state: Shut, event: Push) -> Ajarr: ...  # noqa: F821
def unreadable(state: Shut, event: Push) -> Ajar[0]: ...


@pytest.mark.parametrize(
    ("handler", "words"),
    [
        (waits, ["waits", "Shut on Push", "async"]),
        (bare, ["bare", "annotate"]),
        (no_result, ["no_result", "annotate"]),
        (no_event, ["no_event", "(state, event)"]),
        (swapped, ["swapped", "subclass of State", "Push"]),
        (goes_nowhere, ["Shut on Push", "no state to go to"]),
        (returns_text, ["Shut on Push", "str"]),
        (misspelt, ["misspelt", "Ajarr"]),
        (unreadable, ["unreadable", "cannot be read"]),
        (Shut, ["Shut", "annotations"]),
        (partial(no_event), ["a handler is a function"]),
    ],
)
def test_a_malformed_handler_is_refused_as_it_is_declared(door, handler, words):
    with pytest.raises(DefinitionError) as caught:
        door.on(handler)
    assert_names(caught, "door.on(handler)", *words)


def test_an_entry_handler_cannot_change_the_state(door):
    with pytest.raises(DefinitionError) as caught:
        door.on_entry(no_event)
    assert_names(caught, "door.on_entry", "Shut", "only the events")


async def always_truthy(state, event): ...


@pytest.mark.parametrize("guard", [always_truthy, lambda state: True, False, lambda state, event: (yield)])
def test_a_guard_is_a_plain_function_of_the_state_and_the_event(door, guard):
    with pytest.raises(DefinitionError) as caught:
        door.ignore(Shut, Push, because="it is stuck", when=guard)
    assert_names(caught, "door.ignore", "Shut on Push", "guard")


@pytest.mark.parametrize("delay", [-1, math.nan, math.inf, True, "5", None, Delay("swing", -1), lambda: 1])
def test_a_delay_is_a_finite_time(door, delay):
    with pytest.raises(DefinitionError) as caught:
        door.after(delay)(no_event)
    assert_names(caught, "door.after", "Shut", "delay")


def test_after_without_a_delay_is_an_error(door):
    with pytest.raises(DefinitionError) as caught:
        door.after(no_event)
    assert_names(caught, "door.after", "after(seconds)")


def test_a_delay_function_may_have_any_numeric_annotation(door):
    def patience(state: Shut) -> int | float:
        return 2

    door.after(patience)(no_event)
    assert [timer.seconds(Shut(), {}) for timer in door.timers(Shut())] == [2]


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        (Shut(), "went to Shut(), but declares only Ajar"),
        (None, "went to None"),
        (Ajar, "return an instance"),
        ((Ajar(), Pull()), "emitted Pull(), but declares only Creak"),
        (type("Cracked", (Ajar,), {})(), "classes that its declarations name"),
    ],
)
def test_a_handler_is_held_to_its_annotation(door, returned, words):
    @door.on
    def open_(state: Shut, event: Push) -> Next[Ajar, Creak]:
        return returned

    door.ignore(Ajar, Push, because="it is open")
    with pytest.raises(DefinitionError) as caught:
        door.step(Shut(), Push())
    assert_names(caught, "@door.on", "in Shut() on Push()", words)


def test_a_handler_that_returns_the_type_it_takes_is_told_that_it_must_stay(door):
    @door.on
    def toggle(state: Shut | Ajar, event: Push) -> Shut | Ajar:
        return Ajar()

    with pytest.raises(DefinitionError) as caught:
        door.step(Shut(), Push())
    assert_names(caught, "@door.on", "in Shut() on Push()", "must stay")


def test_an_entry_handler_is_held_to_its_annotation(door):
    @door.on_entry
    def settle(state: Shut) -> Creak:
        return Pull()

    with pytest.raises(DefinitionError) as caught:
        door.start()
    assert_names(caught, "@door.on_entry", "entry of Shut()", "Pull()")


@pytest.mark.parametrize(("state", "event", "words"), [(Wide(), Push(), "Wide()"), (Shut(), Pull(), "Pull()")])
def test_a_foreign_state_or_event_is_an_error(door, state, event, words):
    door.ignore(Shut, Push, because="it is stuck")
    with pytest.raises(DefinitionError) as caught:
        door.step(state, event)
    assert_names(caught, 'Machine("door"', words)


def test_members_of_a_system_have_distinct_names(door):
    with pytest.raises(DefinitionError) as caught:
        System("house", door, door)
    assert_names(caught, 'System("house"', "already a member")


def test_a_system_needs_a_name(door):
    with pytest.raises(DefinitionError, match="first argument is its name"):
        System(door)


@pytest.mark.parametrize(
    ("options", "words"), [({"key": "room"}, "Push lacks the key 'room'"), ({"where": {"room": 1}}, "'room'")]
)
def test_a_key_or_an_address_must_be_a_field_of_the_events(door, options, words):
    door.ignore(Shut, Push, because="it is stuck")
    with pytest.raises(DefinitionError) as caught:
        System("house").add(door, **options)
    assert_names(caught, ".add(door", words)


def test_an_absent_instance_cannot_have_a_timer(door):
    door.after(1)(no_event)
    with pytest.raises(DefinitionError) as caught:
        System("house").add(door, key="room")
    assert_names(caught, ".add(door", "Shut()", "timer")


def chooses(state: Shut, event: Push) -> Iterator[Shut]:
    yield state


@pytest.mark.parametrize(
    "declare",
    [lambda m: m.may(no_event), lambda m: m.on(chooses), lambda m: m.block(Shut, Push, because="it is busy")],
)
def test_a_system_that_ships_makes_no_choices(door, declare):
    declare(door)
    with pytest.raises(DefinitionError) as caught:
        System("house", door)
    assert_names(caught, 'System("house"', "Shut", "environment")
