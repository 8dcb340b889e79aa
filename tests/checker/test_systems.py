"""A system part loads only what differs and replays its instances' steps. Neither may change what it does."""

import itertools
import random

from small_specs import Count, Message, sender

from everypath import Machine, Next, Spec, System, check
from everypath.checker.components import OWN, START
from everypath.checker.model import Model
from everypath.runtime.dispatcher import Dispatcher, SetTimer
from everypath.specs.stop_ladder import stop_ladder


def test_each_step_of_the_client_is_what_a_new_dispatcher_does():
    pick = random.Random(0)
    for spec in [spec for spec in stop_ladder() if not spec.timed][:4]:
        model = Model(spec)
        index = next(n for n, part in enumerate(spec.parts) if isinstance(part.definition, System))
        client, compared = model.components[index], []

        def outcomes(local, message, client=client, real=client.outcomes, model=model, compared=compared):
            found = real(local, message)
            for outcome in found if message != START else ():
                dispatcher = Dispatcher(client.system)
                dispatcher.restore(client.value(local))
                if message == OWN:
                    outputs = dispatcher.expire(outcome.action.which)
                elif outcome.fault:
                    continue
                else:
                    outputs = dispatcher.send(model.events.values[message])
                assert client.value(outcome.after) == dispatcher.snapshot()
                emitted = [model.events.values[event] for event in outcome.emitted]
                assert [*emitted, *outcome.timers] == sorted(outputs, key=lambda output: isinstance(output, SetTimer))
                compared.append(outcome)
            return found

        client.outcomes = outcomes
        for _ in range(100):
            moves = model.starts()
            for _ in range(40):
                if moves := [move for move in moves if not move.fault]:
                    moves = model.moves(pick.choice(moves).target)
        assert len(compared) > 50


def test_an_impure_handler_inside_a_system_is_caught():
    ticks, clock = itertools.count(1), Machine("clock", initial=Count, idle=Count)

    @clock.on
    def read(state: Count, event: Message) -> Count:
        return Count(next(ticks))

    spec = Spec("impure")
    spec.add(System("house", clock))
    spec.add(sender("sender", 1))
    assert "house is not pure: 'read'" in check(spec).counterexample.cause


def test_a_failure_that_is_blocked_leaves_the_system_as_it_was():
    first, second = (Machine(name, initial=Count, idle=Count) for name in ("first", "second"))
    wall, source = Machine("wall", initial=Count, idle=Count), Machine("source", initial=Count, idle=Count)
    wall.block(Count, Message, when=lambda state, event: event.value == 0, because="it is 0")
    wall.ignore(Count, Message, because="it is not")

    @first.on
    def count(state: Count, event: Message) -> Count:
        return Count(state.value + 1)

    @second.on
    def divide(state: Count, event: Message) -> Count:
        return Count(1 // event.value)

    @source.may
    def send_zero(state: Count) -> Next[Count, Message]:
        return state, Message(0)

    spec = Spec("masked")
    house = spec.add(System("house", first, second))
    spec.add(wall)
    spec.add(source)
    counter = spec.add(sender("sender", 1, 1))
    spec.always(house, counter, name="counted")(lambda now, sent: now[first] == sent)
    assert check(spec).verdict == "pass"
