"""One request that needs no thread of its own, such as the list of models. It ends once, whatever the child does."""

from everypath.machines.application import Close, ErrandEnded, StartErrand, Stop
from everypath.machines.signals import ChildLost, ChildReady, Leave, NeedChild
from everypath.machines.terms import Failure, Payload
from everypath.machines.wire import Done, NotDone, Perform
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State


class Absent(State): ...


class Busy(State):
    run: str


class AwaitingChild(Busy): ...


class Asking(Busy): ...


errand = Machine("errand", initial=Absent)


def over(state: Busy, result: Payload, failure: Failure | None) -> tuple[Absent, ErrandEnded, Leave]:
    return Absent(), ErrandEnded(state.run, result, failure), Leave(state.run)


@errand.on
def find_child(state: Absent, event: StartErrand) -> Next[AwaitingChild, NeedChild]:
    return AwaitingChild(event.run), NeedChild(event.run)


@errand.on
def ask(state: AwaitingChild, event: ChildReady) -> Next[Asking, Perform]:
    return Asking(state.run), Perform(event.child, state.run, "")


@errand.on
def done(state: Asking, event: Done) -> Next[Absent, ErrandEnded | Leave]:
    return over(state, event.result, None)


@errand.on
def fail(state: Busy, event: NotDone | ChildLost) -> Next[Absent, ErrandEnded | Leave]:
    return over(state, None, event.failure)


@errand.on
def cancel(state: Busy, event: Stop | Close) -> Next[Absent, ErrandEnded | Leave]:
    return over(state, None, Failure("closed"))


errand.ignore(Absent, Event, because="it is for a run")
errand.refuse(Busy, Event, because="it answers nothing that this errand is waiting for")
