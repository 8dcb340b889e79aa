"""A small system with keyed instances, wiring, timers and payloads, for traces and snapshots."""

from dataclasses import dataclass
from enum import Enum, Flag, auto
from typing import Any, NamedTuple

from everypath import Delay, Effect, Event, Machine, Next, State, System


class Size(Enum):
    SMALL = (1, "s")
    LARGE = (2, "l")


class Extras(Flag):
    MILK = auto()
    SUGAR = auto()


class Point(NamedTuple):
    x: int
    y: int


@dataclass(frozen=True)
class Address:
    street: str
    at: Point


class Order(Event):
    order: int
    note: Any = None
    to: Address | None = None


class Pay(Event):
    order: int


class Paid(Event): ...


class Count(Event): ...


class Print(Effect):
    note: Any


class Lapsed(Effect):
    order: int


class Absent(State): ...


class Unpaid(State):
    order: int
    note: Any


class Till(State):
    takings: int
    price: int


order = Machine("order", initial=Absent, idle=Absent)
order.refuse(Absent, Pay, because="there is no such order")
order.ignore(Unpaid, Order, because="it is a repeat")
till = Machine("till", initial=Till)


@order.on
def take(state: Absent, event: Order) -> Next[Unpaid, Print]:
    return Unpaid(event.order, event.note), Print(event.note)


@order.on
def pay(state: Unpaid, event: Pay) -> Next[Absent, Paid]:
    return Absent(), Paid()


@order.after(Delay("grace", 30))
def lapse(state: Unpaid) -> Next[Absent, Lapsed]:
    return Absent(), Lapsed(state.order)


@till.on_entry
def greet(state: Till) -> Print:
    return Print("open")


@till.on
def add(state: Till, event: Count) -> Till:
    return Till(state.takings + state.price, state.price)


def shop(price: int = 3) -> System:
    system = System("shop")
    system.add(order, key="order")
    system.add(till, Till(0, price))

    @system.wire
    def ring_up(event: Paid) -> Count:
        return Count()

    return system
