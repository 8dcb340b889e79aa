"""When timers start, restart and end, and the virtual clock that fires them."""

import tracemalloc

import pytest

from everypath import DefinitionError, Delay, Driver, Effect, Event, Machine, Next, State, VirtualClock


class Asleep(State): ...


class Awake(State): ...


class Reading(Awake):
    page: int = 1


class Eating(Awake): ...


class Go(Event):
    to: State


class Restart(Event): ...


class Yawn(Effect): ...


def yawns(delay, scope, script, *, when=None, delays=None, until=25):
    """The times at which a repeating timer on `scope` fires, when `script` sends its events at their times."""
    person = Machine("person", initial=Reading)

    @person.on
    def go(state: Asleep | Awake, event: Go) -> Asleep | Reading | Eating:
        return event.to

    @person.on(reenter=True)
    def restart(state: Reading, event: Restart) -> Reading:
        return state

    @person.after(delay, when=when)
    def yawn(state: scope) -> Next[scope, Yawn]:
        return state, Yawn()

    person.ignore(State, Restart, because="there is no book")
    clock, times = VirtualClock(), []
    with Driver(person, lambda _: times.append(clock.time()), clock=clock, delays=delays) as driver:
        for moment, event in script.items():
            clock.advance(moment - clock.time())
            driver.send(event)
        clock.advance(until - clock.time())
    return times


def test_a_timer_of_the_initial_state_starts_with_the_machine_and_repeats_while_it_stays():
    assert yawns(10, Reading, {}) == [10, 20]


def test_leaving_the_state_cancels_its_timer_and_coming_back_starts_it_afresh():
    assert yawns(10, Reading, {9: Go(Eating()), 12: Go(Reading())}) == [22]


def test_a_change_of_data_does_not_restart_a_timer():
    assert yawns(10, Reading, {9: Go(Reading(2))}) == [10, 20]


def test_a_superstates_timer_runs_on_through_moves_within_it():
    assert yawns(10, Awake, {9: Go(Eating()), 19: Go(Asleep())}) == [10]


def test_each_state_of_a_union_has_a_timer_of_its_own():
    assert yawns(10, Reading | Eating, {9: Go(Eating())}) == [19]


def test_reentering_restarts_the_states_timer_but_not_its_superstates():
    assert yawns(10, Reading, {9: Restart()}) == [19]
    assert yawns(10, Awake, {9: Restart()}) == [10, 20]


def test_a_guarded_timer_runs_only_while_its_guard_holds():
    script = {3: Go(Reading(2)), 5: Go(Reading(3)), 14: Go(Reading(1))}
    assert yawns(10, Reading, script, when=lambda state: state.page > 1) == [13]


def test_a_computed_delay_is_read_when_the_timer_starts():
    assert yawns(lambda state: 10 / state.page, Reading, {1: Go(Reading(2))}) == [10, 15, 20, 25]


def test_a_computed_delay_must_be_a_time():
    with pytest.raises(DefinitionError, match=r"'person', 'yawn' in Reading\(page=1\): its delay"):
        yawns(lambda state: -1, Reading, {})


def test_a_named_delay_has_a_default_that_the_driver_can_change():
    assert yawns(Delay("boredom", 10), Reading, {}) == [10, 20]
    assert yawns(Delay("boredom", 10), Reading, {}, delays={"boredom": 12}) == [12, 24]


@pytest.mark.parametrize("delays", [{"bordom": 1}, {"boredom": float("nan")}])
def test_a_wrong_setting_of_a_delay_is_refused_by_name(delays):
    with pytest.raises(DefinitionError, match="boredom"):
        yawns(Delay("boredom", 10), Reading, {}, delays=delays)


def test_a_timer_that_stops_time_is_an_error_rather_than_a_hang():
    with pytest.raises(DefinitionError, match="without end"):
        yawns(0, Reading, {})


def test_any_number_of_alarms_may_tie_and_they_fire_in_the_order_they_were_set():
    clock, fired = VirtualClock(), []
    for number in range(3000):
        clock.call_later(0, lambda number=number: fired.append(number))
    clock.advance(0)
    assert fired == list(range(3000))


def test_a_long_run_of_short_timers_is_not_taken_for_a_stop_of_time():
    assert len(yawns(0.01, Reading, {})) == 2500


def test_rounding_does_not_make_an_alarm_late():
    clock, fired = VirtualClock(), []
    clock.call_later(0.8, lambda: fired.append(clock.time()))
    clock.advance(0.7)
    clock.advance(0.1)
    assert fired == [0.8]


def test_time_never_runs_backwards():
    clock = VirtualClock()
    clock.call_later(1, lambda: clock.advance(5))
    clock.advance(2)
    assert clock.time() == 6
    with pytest.raises(DefinitionError):
        clock.advance(-1)


def test_cancelled_alarms_are_not_kept():
    clock = VirtualClock()
    tracemalloc.start()
    for _ in range(10_000):
        clock.call_later(60, print).cancel()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000
