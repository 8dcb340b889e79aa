"""Takes a run to a new child when its own is lost.

C3   The old child is gone by now. The registry gives the run the current child, or starts one.
C6   Resuming restarts an active goal, so the turns that the old child left are listed first. The reader then
     catches up with exactly those, beginning with the one that was running.
C9   A turn is re-entered once. If its new route fails too, the run ends with that error.
C10  A run reconnects at most twice in a row, that is, with no turn completed in between.

The thread is opened as it was the first time, which moves the access level and the lease (C4), and starts an
observer on the new child (C5).
"""

from everypath.machines.signals import (
    ChildLost,
    ChildReady,
    Connect,
    Connected,
    ConnectFailed,
    Halt,
    Leave,
    NeedChild,
    Reconnect,
    TurnOver,
    WorkOver,
)
from everypath.machines.terms import Failure, Reentry, failed
from everypath.machines.wire import ListFailed, ListTurns, TurnsListed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State

IN_A_ROW = 2


class Steady(State):
    attempts: int = IN_A_ROW


class Shaken(State):
    lost: Reconnect
    attempts: int
    """How many are left."""


class Reconnecting(Shaken): ...


class AwaitingChild(Reconnecting): ...


class Listing(Reconnecting): ...


class Reopening(Reconnecting): ...


class Recovered(Shaken): ...


class Over(State): ...


reconnect = Machine("reconnect", initial=Steady, final=Over)


def may_try_again(state: Recovered, event: Reconnect) -> bool:
    return state.attempts > 0 and (event.turn is None or event.turn != state.lost.turn)


def lost_between_turns(state: Reconnecting, event: ChildLost | ConnectFailed) -> bool:
    return state.attempts > 0 and state.lost.turn is None and event.failure.cause == "lost"


def attempt(lost: Reconnect, attempts: int) -> tuple[AwaitingChild, NeedChild]:
    return AwaitingChild(lost, attempts - 1), NeedChild(lost.run)


def give_up(thread: str, run: str, failure: Failure, *, goal: bool) -> WorkOver:
    """After a timeout the thread may be open. A goal has to be paused, unless another process now has its thread."""
    to_stop = failure.cause == "timeout" or (goal and failure.cause != "locked")
    return WorkOver(thread, run, failed(failure), "turn" if to_stop else "nothing")


@reconnect.on
def begin(state: Steady, event: Reconnect) -> Next[AwaitingChild, NeedChild]:
    return attempt(event, state.attempts)


@reconnect.on
def list_turns(state: AwaitingChild, event: ChildReady) -> Next[Listing, ListTurns]:
    lost = state.lost
    return Listing(lost, state.attempts), ListTurns(event.child, lost.run, lost.thread, lost.turn or lost.last)


@reconnect.on
def reopen(state: Listing, event: TurnsListed) -> Next[Reopening, Connect]:
    lost = state.lost
    turns = event.turns if lost.turn is None else (lost.turn, *event.turns)
    return Reopening(lost, state.attempts), Connect(lost.job, event.child, Reentry(turns, lost.loss))


@reconnect.on
def recover(state: Reopening, event: Connected) -> Recovered:
    return Recovered(state.lost, state.attempts)


@reconnect.on(when=lambda state, event: event.outcome.status == "completed")
def steady_again(state: Recovered, event: TurnOver) -> Over:
    return Over()


@reconnect.on(when=may_try_again)
def lose_again(state: Recovered, event: Reconnect) -> Next[AwaitingChild, NeedChild]:
    return attempt(event, state.attempts)


@reconnect.on
def lose_for_good(state: Recovered, event: Reconnect) -> Next[Over, WorkOver]:
    return Over(), give_up(event.thread, event.run, event.loss, goal=event.goal)


@reconnect.on(when=lost_between_turns)
def try_again(state: Reconnecting, event: ChildLost | ConnectFailed) -> Next[AwaitingChild, NeedChild]:
    return attempt(state.lost, state.attempts)


@reconnect.on
def fail(state: Reconnecting, event: ChildLost | ListFailed | ConnectFailed) -> Next[Over, WorkOver]:
    lost, never_saved = state.lost, event.failure.cause == "vanished"
    return Over(), give_up(lost.thread, lost.run, lost.loss if never_saved else event.failure, goal=lost.goal)


@reconnect.on
def fail_at_first(state: Steady, event: ConnectFailed) -> Next[Steady, WorkOver]:
    """A run that has never been connected has nothing to re-enter."""
    return state, give_up(event.thread, event.run, event.failure, goal=False)


@reconnect.on
def give_way(state: Shaken, event: Halt | Leave) -> Over:
    return Over()


reconnect.ignore(Reopening, ChildLost, because="it comes again as the failure to connect")
reconnect.refuse(Reconnecting, Reconnect, because="there is no route to lose")
reconnect.ignore(State, Event, because="it is for another machine")
