"""Which child a new run gets, and the closing of the client.

A child is started when a run first needs one, and shared until it retires or dies. Its number is the lowest
that no living child has.

L7  Closing ends every child, so that no process is left behind.
"""

from itertools import count

from everypath.machines.application import ClientClosed, Close
from everypath.machines.signals import ChildLost, Join, NeedChild, Retire, Retired
from everypath.machines.terms import Failure
from everypath.machines.wire import ChildExited
from everypath.runtime.machine import Machine
from everypath.runtime.values import Next, State, replace


class Open(State):
    alive: frozenset[int] = frozenset()
    current: int | None = None


class Closing(State):
    alive: frozenset[int]


class Closed(State): ...


registry = Machine("registry", initial=Open, idle=Open | Closed)


@registry.on
def assign(state: Open, event: NeedChild) -> Next[Open, Join]:
    child = next(n for n in count() if n not in state.alive) if state.current is None else state.current
    return Open(state.alive | {child}, child), Join(child, event.run)


@registry.on(when=lambda state, event: event.child == state.current)
def pass_over(state: Open, event: Retired) -> Open:
    return replace(state, current=None)


@registry.on
def forget(state: Open, event: ChildExited) -> Open:
    return Open(state.alive - {event.child}, None if event.child == state.current else state.current)


@registry.on
def close(state: Open, event: Close) -> Next[Closing | Closed, Retire]:
    return Closing(state.alive) if state.alive else Closed(), *map(Retire, sorted(state.alive))


@registry.on
def count_down(state: Closing, event: ChildExited) -> Closing | Closed:
    return Closing(alive) if (alive := state.alive - {event.child}) else Closed()


@registry.on_entry
def report(state: Closed) -> ClientClosed:
    return ClientClosed()


@registry.on
def turn_away(state: Closing | Closed, event: NeedChild) -> Next[Closing | Closed, ChildLost]:
    return state, ChildLost(event.run, Failure("closed"))


registry.ignore(State, Retired, because="new runs do not go to that child")
registry.ignore(Closing | Closed, Close, because="closing twice is harmless")
registry.refuse(Closed, ChildExited, because="no child is alive")
