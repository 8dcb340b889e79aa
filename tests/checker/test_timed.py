"""Real durations, deadlines and timelocks, on cases that can be worked out by hand."""

import random
from collections.abc import Iterator

import pytest
from checking_rig import example

from everypath import DefinitionError, Delay, Event, Machine, Next, Spec, State, check
from everypath.checker.inclusion import Zones
from everypath.checker.zones import Space


class Asking(State): ...


class Answered(State): ...


class GaveUp(State): ...


class Request(Event): ...


class Response(Event): ...


class Serving(State): ...


class Starting(State): ...


def call(patience=5, delay=(0.1, 0.7), within=None):
    client = Machine("client", initial=Asking, final=Answered | GaveUp)
    server = Machine("server", initial=Serving, idle=Serving)

    @client.on_entry
    def ask(state: Asking) -> Request:
        return Request()

    @client.on
    def hear(state: Asking, event: Response) -> Answered:
        return Answered()

    @client.after(Delay("patience", 5))
    def give_up(state: Asking) -> GaveUp:
        return GaveUp()

    @server.on
    def serve(state: Serving, event: Request) -> Next[Serving, Response]:
        return state, Response()

    spec = Spec("call", timed=True, delays={"patience": patience})
    parts = [spec.add(client), spec.add(server)]
    for part in parts:
        spec.channel(part, delay=delay)
    if within is None:
        spec.always(parts[0], name="answered")(lambda state: not isinstance(state, GaveUp))
    else:
        spec.eventually(parts[0], within=within, name="ends")(lambda state: not isinstance(state, Asking))
    return spec


def test_a_timer_that_time_never_allows_does_not_fire():
    result = check(call(patience=1.400000001))
    assert result.verdict == "pass"
    assert [rule.name for rule in result.unfired] == ["give_up"]


def test_a_timer_may_win_a_tie():
    found = check(call(patience=1.4)).counterexample
    assert [(scene.seconds, scene.title) for scene in found.scenes[1:]] == [
        (0.7, "server receives Request"),
        (1.4, "client: timer give_up"),
    ]


@pytest.mark.parametrize(("delay", "worst"), [((0.1, 0.7), 1.4), ((1, 4), 5), (None, 5)])
def test_within_is_exact(delay, worst):
    assert check(call(delay=delay, within=worst)).verdict == "pass"
    assert check(call(delay=delay, within=worst - 1e-9)).verdict == "fail"


def test_a_missed_deadline_names_round_times():
    cause = check(call(within=1)).counterexample.cause
    assert cause.endswith("must hold within 1 s of 0 s, and can still be false at 1.1 s")


def test_a_deadline_does_not_hold_because_a_blocked_timer_stops_time():
    """Were time to wait for the timer, the server would be forced to start within 1 s."""
    client = Machine("client", initial=Asking, final=Answered)
    server = Machine("server", initial=Starting, idle=Serving)
    server.block(Starting, Request, because="it is not up")
    server.ignore(Serving, Request, because="it is up")

    @client.after(1)
    def send(state: Asking) -> Next[Answered, Request]:
        return Answered(), Request()

    @server.may
    def come_up(state: Starting) -> Serving:
        return Serving()

    spec = Spec("blocked", timed=True)
    spec.add(client)
    spec.eventually(host := spec.add(server), within=2, name="up")(lambda state: isinstance(state, Serving))
    result = check(spec)
    assert {p.name: p.verdict for p in result.properties}["up"] == "incomplete"
    assert result.counterexample.cause == (
        "time stands still at 1 s, because the timer send of client is due and cannot happen"
    )
    spec.takes(host, come_up, at_most=1)
    assert check(spec).verdict == "pass"


@pytest.mark.parametrize("way_out", [False, True])
def test_moves_that_take_no_time_must_be_able_to_end(way_out):
    spinner = Machine("spinner", initial=Asking, final=Answered, idle=Asking)

    @spinner.after(0)
    def again(state: Asking) -> Iterator[Asking | Answered]:
        yield from [state, Answered()][: 1 + way_out]

    spec = Spec("spin", timed=True)
    spec.eventually(spec.add(spinner), within=1, name="ends")(lambda state: isinstance(state, Answered))
    found = check(spec).counterexample
    assert found is None if way_out else (found.property, found.loop, len(found)) == ("no timelock", 1, 1)


def test_an_overflow_is_incomplete_and_has_times():
    sender, sink = Machine("sender", initial=Asking), Machine("sink", initial=Serving, idle=Serving)
    sink.ignore(Serving, Request, because="it has arrived")

    @sender.after(1)
    def send(state: Asking) -> Next[Asking, Request]:
        return state, Request()

    def spec(slowest):
        made = Spec("flood", timed=True)
        made.add(sender)
        made.channel(made.add(sink), capacity=2, delay=(0, slowest))
        return made

    assert check(spec(1.9)).verdict == "pass"
    result = check(spec(2))
    assert (result.verdict, [scene.seconds for scene in result.counterexample.scenes]) == ("incomplete", [0, 1, 2, 3])


def test_a_search_that_is_cut_short_is_no_pass():
    assert check(example("fischer")(n=4), max_states=100).verdict == "incomplete"


def test_the_longest_duration_is_stated():
    years = 365 * 86_400
    assert check(call(patience=10 * years, delay=None, within=10 * years)).verdict == "pass"
    with pytest.raises(DefinitionError, match="ten years at most"):
        check(call(within=11 * years))


def test_the_index_of_zones_agrees_with_comparing_every_pair():
    rng, space = random.Random(0), Space(((10**6, 10**6),) * 2)
    zones, kept = Zones(space.signs), {}

    def within(small, large):
        return all(map(int.__le__, small, large, strict=False))

    for number in range(900):
        lead, width, low = rng.randrange(1000), rng.choice([0, 0, 0, 1, 2, 9]), rng.randrange(4)
        zone = space.settle([0, -lead - low, -low, 0, 0, lead + width, 0, -lead, 0])
        matrix = space.matrix(zone)
        assert zones.includes(zone) == any(within(matrix, old) for old in kept.values())
        if not zones.includes(zone):
            gone = [old for old in kept if within(kept[old], matrix)]
            assert sorted(zones.add(zone, number)) == gone
            kept = {old: kept[old] for old in kept if old not in gone} | {number: matrix}
    assert len(zones) == len(kept) > 200
