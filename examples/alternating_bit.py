"""The alternating-bit protocol: every item arrives once and in order, over links that lose and repeat frames.

everypath check examples/alternating_bit.py --set n=5
everypath check examples/alternating_bit.py --set ordered=false    # one bit is too few if frames can overtake
"""

from everypath import Event, Machine, Next, Spec, State


class Frame(Event):
    bit: int
    item: int


class Ack(Event):
    bit: int


class Sending(State):
    items: tuple[int, ...]
    bit: int = 0


class Finished(State): ...


sender = Machine("sender", initial=Sending, final=Finished)
sender.ignore(Sending, Ack, because="it is for the frame before")


@sender.on_entry
def send(state: Sending) -> Frame:
    return Frame(state.bit, state.items[0])


@sender.after(1.0)
def send_again(state: Sending) -> Next[Sending, Frame]:
    return state, send(state)


@sender.on(when=lambda state, event: event.bit == state.bit, reenter=True)
def move_on(state: Sending, event: Ack) -> Sending | Finished:
    return Sending(state.items[1:], 1 - state.bit) if state.items[1:] else Finished()


class Receiving(State):
    items: tuple[int, ...] = ()
    bit: int = 0


receiver = Machine("receiver", initial=Receiving, idle=Receiving)


@receiver.on(when=lambda state, event: event.bit == state.bit)
def accept(state: Receiving, event: Frame) -> Next[Receiving, Ack]:
    return Receiving((*state.items, event.item), 1 - state.bit), Ack(event.bit)


@receiver.on
def acknowledge_again(state: Receiving, event: Frame) -> Next[Receiving, Ack]:
    return state, Ack(event.bit)


def alternating_bit(n: int = 3, capacity: int = 2, ordered: bool = True) -> Spec:
    """`n` items, over links that each hold `capacity` frames."""
    spec = Spec("alternating bit")
    items = tuple(range(n))
    source, sink = spec.add(sender, Sending(items)), spec.add(receiver)
    for end in (source, sink):
        spec.channel(end, capacity=capacity, full="drop", lossy=True, duplicating=ordered, ordered=ordered)

    @spec.always(sink)
    def items_arrive_once_and_in_order(state: Receiving) -> bool:
        return state.items == items[: len(state.items)]

    @spec.eventually(sink)
    def every_item_arrives(state: Receiving) -> bool:
        return state.items == items

    return spec
