"""Instances, wiring and run to completion, through the dispatcher that drivers and the checker share."""

import gc
from itertools import product

import pytest

from everypath import DefinitionError, Effect, Event, Machine, Next, RefusedError, State, System
from everypath.runtime.dispatcher import Dispatcher, SetTimer


class Free(State): ...


class Taken(State):
    guests: int = 1


class Gone(State): ...


class Seat(Event):
    room: str
    table: int


class Book(Seat): ...


class Leave(Seat): ...


class Clear(Event):
    room: str


class Close(Event): ...


class Bill(Effect):
    guests: int


table = Machine("table", initial=Free, final=Gone)
table.refuse(Free, Leave, because="nobody sits there")
table.refuse(Free, Clear | Close, because="an absent table hears no broadcast")


@table.on
def book(state: Free | Taken, event: Book) -> Taken:
    return Taken(state.guests + 1 if isinstance(state, Taken) else 1)


@table.on
def leave(state: Taken, event: Leave) -> Free:
    return Free()


@table.on
def clear(state: Taken, event: Clear | Close) -> Next[Gone, Bill]:
    return Gone(), Bill(state.guests)


@table.after(60)
def tire(state: Taken) -> Gone:
    return Gone()


def started(system):
    dispatcher = Dispatcher(system)
    dispatcher.start()
    return dispatcher


def restaurant(*bookings, key=("room", "table")):
    system = System("restaurant")
    system.add(table, key=key, broadcast=Clear | Close)
    dispatcher = started(system)
    for booking in bookings:
        dispatcher.send(Book(*booking))
    return dispatcher


def effects(outputs):
    return [output for output in outputs if not isinstance(output, SetTimer)]


@pytest.mark.parametrize("key", [("room", "table"), ["room", "table"]])
def test_each_key_has_its_own_instance(key):
    dispatcher = restaurant(("hall", 1), ("hall", 2), ("hall", 2), key=key)
    assert dispatcher.snapshot().all(table) == {("hall", 1): Taken(1), ("hall", 2): Taken(2)}


def test_the_initial_states_rules_answer_for_an_absent_instance():
    dispatcher = restaurant()
    assert dispatcher.state("table", ("hall", 1)) == Free()
    with pytest.raises(RefusedError, match="nobody sits there"):
        dispatcher.send(Leave("hall", 1))


@pytest.mark.parametrize("event", [Leave("hall", 1), Close()], ids=["initial", "final"])
def test_an_instance_goes_away_with_its_timers_and_its_key_can_be_used_again(event):
    dispatcher = restaurant(("hall", 1))
    (timer,) = dispatcher.timers()
    assert SetTimer(timer, None) in dispatcher.send(event)
    assert (dispatcher.snapshot().all(table), dispatcher.timers(), dispatcher.expire(timer)) == ({}, [], [])
    assert dispatcher.send(Book("hall", 1)) == [SetTimer(timer, 60)]


def test_a_broadcast_reaches_the_present_instances_that_share_its_part_of_the_key():
    dispatcher = restaurant(("hall", 1), ("yard", 1), ("hall", 2))
    assert effects(dispatcher.send(Clear("attic"))) == []
    dispatcher.send(Book("hall", 3))
    assert effects(dispatcher.send(Clear("hall"))) == [Bill(1)] * 3
    assert list(dispatcher.snapshot().all(table)) == [("yard", 1)]


def test_the_order_of_a_broadcast_does_not_depend_on_history():
    bookings = [("hall", 1), ("hall", 2), ("hall", 2)]
    assert restaurant(*bookings).send(Close()) == restaurant(*reversed(bookings)).send(Close())


def test_a_system_does_not_grow_as_instances_come_and_go():
    dispatcher = restaurant()

    def objects_after(rooms):
        for room in rooms:
            dispatcher.send(Book(str(room), 1))
            dispatcher.send(Clear(str(room)))
        seen, waiting = set(), [dispatcher._instances]
        while waiting:
            if id(item := waiting.pop()) not in seen and not callable(item):
                seen.add(id(item))
                waiting += gc.get_referents(item)
        return len(seen)

    assert objects_after(range(10)) == objects_after(range(10, 1000))


def test_a_keyed_instance_may_have_a_timer_that_does_not_run_while_it_is_absent():
    counter = Machine("counter", initial=Taken(0))

    @counter.on
    def count(state: Taken, event: Clear) -> Taken:
        return Taken(state.guests + 1)

    @counter.after(1, when=lambda state: state.guests > 0)
    def forget(state: Taken) -> Taken:
        return Taken(0)

    system = System("counters")
    system.add(counter, key="room")
    dispatcher = started(system)
    (timer,) = dispatcher.send(Clear("hall"))
    dispatcher.expire(timer.id)
    assert dispatcher.snapshot().all(counter) == {}


def test_a_restored_snapshot_carries_on_as_the_original_does():
    original, copy = restaurant(("hall", 1), ("yard", 1)), restaurant(("attic", 1))
    copy.restore(original.snapshot())
    assert copy.timers() == original.timers()
    assert copy.send(Clear("hall")) == original.send(Clear("hall"))
    assert copy.snapshot() == original.snapshot()


def test_where_gives_a_named_instance_only_its_own_events():
    system = System("rooms")
    for room in ("hall", "yard"):
        system.add(table, name=room, where={"room": room})
    dispatcher = started(system)
    dispatcher.send(Book("yard", 1))
    assert (dispatcher.snapshot()["hall"], dispatcher.snapshot()["yard"]) == (Free(), Taken())


def test_among_many_addresses_an_event_reaches_those_that_fit_it_in_the_order_of_add():
    listener = Machine("listener", initial=Free)
    listener.ignore(Free, Book | Clear | First, because="only its hearing is watched")
    system, wheres = System("many"), []
    heard = []
    for room, number in product(("hall", None, "yard"), (2, None, 1, 3, 2)):
        wheres.append({key: value for key, value in {"room": room, "table": number}.items() if value})
        system.add(listener, name=str(len(wheres)), where=wheres[-1])
        dispatcher = started(system)
        dispatcher.watch = lambda step: heard.append(int(step.member))
        for event in (Book("hall", 2), Book("attic", 1), Book("yard", 9), Clear("yard"), First()):
            heard.clear()
            dispatcher.send(event)
            fits = [all(getattr(event, key, value) == value for key, value in to.items()) for to in wheres]
            assert heard == [place for place, fit in enumerate(fits, 1) if fit]


def test_an_event_that_no_member_accepts_cannot_be_sent():
    with pytest.raises(DefinitionError, match=r"'restaurant' accepts Bill\(guests=1\)"):
        restaurant().send(Bill(1))


class First(Event): ...


class Second(Event): ...


class Third(Event): ...


class Note(Effect):
    text: str


def relay(name, hears, *emits):
    """A machine that counts what it hears, notes its name, and emits `emits`."""
    machine = Machine(name, initial=Taken(0))

    @machine.on
    def hear(state: Taken, event: hears) -> Next[Taken, Event]:
        return Taken(state.guests + 1), Note(name), *emits

    return machine


def test_events_go_first_in_first_out_and_to_members_in_the_order_they_were_added():
    machines = [relay("d", Close), relay("a", First, Second(), Third()), relay("c", Third)]
    system = System("chain", *machines, relay("b1", Second, Close()), relay("b2", Second))
    assert [note.text for note in started(system).send(First())] == ["a", "b1", "b2", "c", "d"]


def test_an_event_that_nobody_accepts_leaves_the_system():
    assert started(System("alone", relay("a", First, Second()))).send(First()) == [Note("a"), Second()]


def test_an_effect_leaves_even_if_a_member_accepts_it():
    system = System("pair", relay("a", First), relay("b", Note))
    assert started(system).send(First()) == [Note("a")]


def test_a_wire_translates_one_machines_event_for_another():
    system = System("pair", relay("a", First, Clear("hall"), Clear("yard")), relay("b", Second))

    @system.wire
    def only_the_hall(event: Clear) -> Second | None:
        return Second() if event.room == "hall" else None

    assert started(system).send(First()) == [Note("a"), Note("b")]


def test_every_member_has_started_before_any_hears_an_entry_event():
    greeter = Machine("greeter", initial=Free)

    @greeter.on_entry
    def greet(state: Free) -> First:
        return First()

    dispatcher = started(System("pair", greeter, relay("a", First)))
    assert dispatcher.state("a") == Taken(1)


def test_an_error_undoes_the_whole_input_and_leaves_nothing_queued():
    system = System("restaurant", relay("host", First, Book("yard", 1), Clear("hall"), Leave("attic", 1), Close()))
    system.add(table, key=("room", "table"), broadcast=Clear | Close)
    dispatcher = started(system)
    dispatcher.send(Book("hall", 1))
    before = dispatcher.snapshot()
    with pytest.raises(RefusedError):
        dispatcher.send(First())
    assert dispatcher.snapshot() == before
    assert dispatcher.send(Clear("yard")) == []
    assert effects(dispatcher.send(Clear("hall"))) == [Bill(1)]


@pytest.mark.parametrize("copies", [1, 3], ids=["long", "wide"])
def test_an_endless_cascade_is_undone_and_names_the_rule_that_feeds_it(copies, monkeypatch):
    monkeypatch.setattr("everypath.runtime.dispatcher.MAX_FAN_OUT", 1000)
    dispatcher = started(System("loop", relay("echo", First, *[First()] * copies)))
    with pytest.raises(DefinitionError, match=r"without end.*'echo', hear \(Taken on First\) at .*test_systems.py:\d+"):
        dispatcher.send(First())
    assert dispatcher.state("echo") == Taken(0)
