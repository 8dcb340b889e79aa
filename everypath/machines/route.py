"""The bounded path from a run's reader to the application. A slow consumer never stops the pipe being read.

R6  A full route drops ordinary events, but never a completion or a fatal error.
R7  A drop is never silent, and what is dropped still counts towards the run's items.
A18 Cards do not take this path, so they are never dropped.
"""

from everypath.machines.application import Deliver, Drop, Emptied, Filled
from everypath.machines.signals import Forward, Leave
from everypath.runtime.machine import Machine
from everypath.runtime.values import Next, State


class Flowing(State): ...


class Full(State): ...


route = Machine("route", initial=Flowing, idle=Full)


@route.on
def deliver(state: Flowing, event: Forward) -> Next[Flowing, Deliver]:
    return state, Deliver(event.run, event.payload)


@route.on(when=lambda state, event: event.vital)
def deliver_anyway(state: Full, event: Forward) -> Next[Full, Deliver]:
    return state, Deliver(event.run, event.payload)


@route.on
def drop(state: Full, event: Forward) -> Next[Full, Drop]:
    return state, Drop(event.run, event.payload)


@route.on
def fill(state: Flowing, event: Filled) -> Full:
    return Full()


@route.on
def empty(state: Full, event: Emptied | Leave) -> Flowing:
    return Flowing()


route.ignore(State, Filled | Emptied | Leave, because="that is so already")
