"""The application: it sends, steers, stops, answers and closes, each at any moment."""

from collections.abc import Iterator

from everypath.machines.application import (
    Attend,
    ClientClosed,
    Close,
    CloseCard,
    Decide,
    Deliver,
    Drop,
    Emptied,
    ErrandEnded,
    Filled,
    Receipt,
    Reconcile,
    RunEnded,
    SendNow,
    ShowCard,
    StartErrand,
    StartRun,
    Steer,
    SteerOver,
    Stop,
)
from everypath.machines.terms import Delivery, Job, Outcome
from everypath.machines.wire import Asked
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State, replace
from everypath.specs.allowance import Spend

# One run


class YourTurn(Event):
    run: str


class Expect(Event):
    message: str


class Unsent(State):
    job: Job
    then: str | None = None
    """The run that is sent after this one."""


class Behind(Unsent): ...


class Ready(Unsent): ...


class Dormant(State):
    """A steered message may become this run."""


class Waiting(State):
    run: str
    stopped: bool = False
    full: bool = False


class Ended(State):
    outcome: Outcome
    confirmed: bool


caller = Machine("caller", initial=Ready, idle=Dormant | Ended)


@caller.on
def get_ready(state: Behind, event: YourTurn) -> Ready:
    return Ready(state.job, state.then)


@caller.may
def send(state: Ready) -> Next[Waiting, Expect | StartRun | YourTurn]:
    events: list[Expect | StartRun | YourTurn] = [Expect(state.job.run)] if state.job.task == "message" else []
    events += [StartRun(state.job), *([YourTurn(state.then)] if state.then else [])]
    return Waiting(state.job.run), *events


@caller.on(when=lambda state, event: event.job is not None)
def follow_message(state: Dormant, event: SteerOver) -> Waiting:
    return Waiting(event.message)


@caller.may(when=lambda state: not state.stopped)
def stop(state: Waiting) -> Next[Waiting, Spend | Stop]:
    return replace(state, stopped=True), Spend("stop"), Stop(state.run)


@caller.may
def insist(state: Waiting) -> Next[Waiting, Spend | Stop]:
    return replace(state, stopped=True), Spend("insist"), Stop(state.run, insist=True)


@caller.may
def fall_behind(state: Waiting) -> Next[Waiting, Spend | Filled | Emptied]:
    if state.full:
        return replace(state, full=False), Emptied(state.run)
    return replace(state, full=True), Spend("slow reader"), Filled(state.run)


@caller.on
def hear_end(state: Waiting, event: RunEnded) -> Ended:
    return Ended(event.outcome, event.confirmed)


caller.ignore(Dormant, SteerOver, because="the message needs no run")
caller.ignore(Waiting, Deliver | Drop | Reconcile | Attend, because="the monitors judge these")
caller.refuse(State, Deliver | Drop | Reconcile | Attend, because="a run that has ended is shown nothing")
caller.refuse(State, RunEnded | SteerOver | YourTurn, because="a run begins and ends once")

# One message's receipt


class NotSent(State): ...


class Awaited(State): ...


class Got(State):
    delivery: Delivery


receipt = Machine("receipt", initial=NotSent, idle=NotSent | Got)


@receipt.on
def expect(state: NotSent, event: Expect) -> Awaited:
    return Awaited()


@receipt.on
def get(state: Awaited, event: Receipt) -> Got:
    return Got(event.delivery)


receipt.refuse(State, Expect | Receipt, because="a message has one receipt")

# One steered message


class Thinking(State):
    job: Job


class Steered(State):
    job: Job
    hurried: bool = False


class Finished(State): ...


steerer = Machine("steerer", initial=Thinking, idle=Finished)


@steerer.may
def steer(state: Thinking) -> Next[Steered, Expect | Steer]:
    return Steered(state.job), Expect(state.job.run), Steer(state.job)


@steerer.may(when=lambda state: not state.hurried)
def send_now(state: Steered) -> Next[Steered, Spend | SendNow]:
    return Steered(state.job, hurried=True), Spend("send now"), SendNow(state.job.thread, state.job.run)


@steerer.on
def let_be(state: Steered, event: SteerOver) -> Finished:
    return Finished()


steerer.refuse(State, SteerOver, because="a message leaves its lane once")

# The cards


class Chose(Event):
    asked: Asked


class Cards(State):
    open: frozenset[Asked] = frozenset()
    closed: frozenset[Asked] = frozenset()


judge = Machine("judge", initial=Cards, idle=Cards)


def decision(asked: Asked, name: str) -> Decide:
    return Decide(asked.child, asked.request, asked.body, name)


@judge.on(when=lambda state, event: event.asked not in state.open | state.closed)
def see(state: Cards, event: ShowCard) -> Cards:
    return replace(state, open=state.open | {event.asked})


@judge.on(when=lambda state, event: event.asked in state.open)
def put_away(state: Cards, event: CloseCard) -> Cards:
    return Cards(state.open - {event.asked}, state.closed | {event.asked})


@judge.may
def decide(state: Cards) -> Iterator[Next[Cards, Chose | Spend | Decide]]:
    for asked in sorted(state.open, key=repr):
        yield state, Chose(asked), decision(asked, "accept")
        yield state, Spend("decline"), Chose(asked), decision(asked, "decline")
        yield state, Spend("cancel"), Chose(asked), decision(asked, "cancel")


@judge.may
def accept_too_late(state: Cards) -> Iterator[Next[Cards, Decide]]:
    for asked in sorted(state.closed, key=repr):
        yield state, decision(asked, "accept")


judge.refuse(Cards, ShowCard | CloseCard, because="a card opens once and closes once (A6, A8)")

# The client as a whole


class Using(State): ...


class Asking(State): ...


class Closing(State):
    asking: bool = False


class Closed(State): ...


owner = Machine("owner", initial=Using, idle=Using | Closed)


@owner.may
def ask(state: Using) -> Next[Asking, Spend | StartErrand]:
    return Asking(), Spend("errand"), StartErrand("errand")


@owner.on
def hear_answer(state: Asking, event: ErrandEnded) -> Using:
    return Using()


@owner.may
def close(state: Using | Asking) -> Next[Closing, Spend | Close]:
    return Closing(isinstance(state, Asking)), Spend("close"), Close()


@owner.on(when=lambda state, event: state.asking)
def hear_last_answer(state: Closing, event: ErrandEnded) -> Closing:
    return Closing()


@owner.on(when=lambda state, event: not state.asking)
def leave(state: Closing, event: ClientClosed) -> Closed:
    return Closed()


owner.refuse(State, ErrandEnded | ClientClosed, because="it was not asked for")
