"""A vending machine that is written with the `transitions` library, and a customer who is written with this one.

everypath check examples/vending_machine.py
everypath check examples/vending_machine.py --set careful=false    # a jam swallows the coins
everypath draw examples/vending_machine.py
"""

import random

import transitions

from everypath import Event, Machine, Next, Spec, State
from everypath.adapters.transitions import from_transitions

PRICE = 2


class Vendor:
    """As it would be in a program that has never heard of everypath."""

    def __init__(self, careful=True):
        self.credit, self.sold = 0, 0
        self.machine = transitions.Machine(self, ["ready", "paid", "jammed"], "ready", queued=True)
        add = self.machine.add_transition
        add("coin", "ready", "paid", prepare="count", conditions="has_enough")
        add("press", "paid", "ready", conditions="motor_turns", after=["drop_can", "book_sale"])
        add("press", "paid", "jammed", after="return_coins" if careful else None)
        add("repair", "jammed", "ready", after="clear")

    def count(self):
        self.credit += 1

    def has_enough(self):
        return self.credit >= PRICE

    def motor_turns(self):
        return random.random() > 0.01

    def book_sale(self):
        self.credit, self.sold = 0, self.sold + 1

    def clear(self):
        self.credit = 0

    def drop_can(self):
        print("clunk")

    def return_coins(self):
        print("clink")


class Coin(Event): ...


class Press(Event): ...


class Can(Event): ...


class Refund(Event): ...


class Thirsty(State):
    coins: int = PRICE


class Waiting(State): ...


class Gone(State): ...


customer = Machine("customer", initial=Thirsty, final=Gone)
customer.refuse(Thirsty, Can | Refund, because="the button has not been pressed")


@customer.may(when=lambda state: state.coins > 0)
def pay(state: Thirsty) -> Next[Thirsty, Coin]:
    return Thirsty(state.coins - 1), Coin()


@customer.may(when=lambda state: state.coins == 0)
def choose(state: Thirsty) -> Next[Waiting, Press]:
    return Waiting(), Press()


@customer.on
def leave(state: Waiting, event: Can | Refund) -> Gone:
    return Gone()


def vending(careful: bool = True) -> Spec:
    vendor = from_transitions(
        Vendor(careful),
        on={Coin: "coin", Press: "press"},
        emits={"drop_can": Can(), "return_coins": Refund()},
        inputs={"motor_turns": [True, False]},
        ignore=["sold"],
        idle=["ready"],
    )
    spec = Spec("vending")
    box, buyer = spec.add(vendor), spec.add(customer)
    spec.fair(buyer)

    @spec.always(box)
    def a_sale_is_paid_for(state: State) -> bool:
        return not state.is_in("paid") or state.credit == PRICE

    @spec.eventually(buyer)
    def the_customer_gets_a_can_or_the_coins(state: State) -> bool:
        return state == Gone()

    return spec
