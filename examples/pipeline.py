"""A source, a row of relays and a sink. Their moves commute, so partial-order reduction leaves few states.

everypath check examples/pipeline.py --set n=8
everypath check examples/pipeline.py --set n=8 --no-reduce
"""

from everypath import Event, Machine, Next, Spec, State


class Item(Event):
    stage: int


class Running(State): ...


source = Machine("source", initial=Running)
sink = Machine("sink", initial=Running, idle=Running)
sink.ignore(Running, Item, because="it has arrived")


@source.may
def produce(state: Running) -> Next[Running, Item]:
    return state, Item(0)


class Empty(State): ...


class Holding(State):
    item: Item


relay = Machine("relay", initial=Empty, idle=Empty)
relay.block(Holding, Item, because="it holds one item at a time")


@relay.on
def receive(state: Empty, event: Item) -> Holding:
    return Holding(event)


@relay.may
def forward(state: Holding) -> Next[Empty, Item]:
    return Empty(), Item(state.item.stage + 1)


def pipeline(n: int = 3) -> Spec:
    spec = Spec("pipeline")
    spec.add(source)
    for stage in range(n + 1):
        part = spec.add(relay if stage < n else sink, where={"stage": stage})
        spec.channel(part, capacity=2, full="block")
    return spec
