"""What waits to be sent on one thread: a lane of runs, and a lane of messages that steer the current run.

O5  The next run is admitted only when the current one has ended, and so has released the thread.
O6  Runs start in the order in which they were sent, each once.
S1  A steered message goes to the running turn. It opens no thread, starts no turn and claims no lease.
S2  Between turns it waits, and each new turn wakes the lane.
S5  One that is left when the run ends becomes the next message, ahead of the runs that wait.
"""

from everypath.machines.application import StartRun, Steer, Stop
from everypath.machines.signals import (
    Admit,
    Freed,
    Halt,
    LastCall,
    LeaveLane,
    OfRun,
    OnThread,
    RouteLost,
    RunOver,
    StopCurrent,
    TurnBegan,
    TurnOver,
    Wake,
    WantTurn,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State, replace


class Empty(State): ...


class InUse(State):
    waiting: tuple[str, ...]
    steers: tuple[str, ...]


class Serving(InUse):
    run: str


class NoTurn(Serving): ...


class InTurn(Serving):
    child: int
    turn: str


class Halted(Serving): ...


class Sorting(InUse):
    """The steered messages are each saying whether they need a run."""

    ahead: tuple[str, ...] = ()


outbox = Machine("outbox", initial=Empty)


def current(state: Serving, event: OfRun | OnThread | RunOver) -> bool:
    return event.run == state.run


def queues(state: State, event: StartRun) -> bool:
    return not event.job.is_chore


def without(lane: tuple[str, ...], entry: str) -> tuple[str, ...]:
    return tuple(other for other in lane if other != entry)


def wake(state: InTurn, thread: str, message: str) -> Wake:
    return Wake(thread, message, state.child, state.run, state.turn)


def go_on(state: Sorting, thread: str) -> Next[Sorting | NoTurn | Empty, Admit]:
    if state.steers:
        return state
    if not (waiting := state.ahead + state.waiting):
        return Empty()
    return NoTurn(waiting[1:], (), waiting[0]), Admit(thread, waiting[0])


# Runs


@outbox.on(when=queues)
def admit(state: Empty, event: StartRun) -> Next[NoTurn, Admit]:
    return NoTurn((), (), event.run), Admit(event.thread, event.run)


@outbox.on(when=queues)
def enqueue(state: Serving, event: StartRun) -> Serving:
    return replace(state, waiting=(*state.waiting, event.run))


@outbox.on(when=lambda state, event: not current(state, event))
def admit_again(state: Serving, event: Freed) -> Next[Serving, Admit]:
    """A chore or a stranded run had the thread."""
    return state, Admit(event.thread, state.run)


@outbox.on(when=current)
def finish(state: Serving, event: RunOver) -> Next[Sorting | NoTurn | Empty, LastCall | Admit]:
    sorting = Sorting(state.waiting, state.steers)
    calls = [LastCall(event.thread, message, event.failure) for message in state.steers]
    return (sorting, *calls) if calls else go_on(sorting, event.thread)


@outbox.on
def withdraw(state: InUse, event: RunOver) -> InUse:
    return replace(state, waiting=without(state.waiting, event.run))


# Steering


@outbox.on
def steer_nothing(state: Empty, event: Steer) -> Next[Empty, LastCall]:
    return state, LastCall(event.thread, event.message)


@outbox.on
def hold(state: NoTurn | Halted, event: Steer) -> NoTurn | Halted:
    return replace(state, steers=(*state.steers, event.message))


@outbox.on
def steer(state: InTurn, event: Steer) -> Next[InTurn, Wake]:
    return replace(state, steers=(*state.steers, event.message)), wake(state, event.thread, event.message)


@outbox.on(when=lambda state, event: event.other_than != state.turn)
def steer_again(state: InTurn, event: WantTurn) -> Next[InTurn, Wake]:
    return state, wake(state, event.thread, event.message)


@outbox.on(when=current)
def wake_lane(state: NoTurn | InTurn, event: TurnBegan) -> Next[InTurn, Wake]:
    in_turn = InTurn(state.waiting, state.steers, state.run, event.child, event.turn)
    return in_turn, *(wake(in_turn, event.thread, message) for message in state.steers)


@outbox.on(when=current)
def close_lane(state: InTurn, event: TurnOver | RouteLost) -> NoTurn:
    return NoTurn(state.waiting, state.steers, state.run)


@outbox.on(when=current)
def halt(state: NoTurn | InTurn, event: Halt) -> Halted:
    return Halted(state.waiting, state.steers, state.run)


@outbox.on
def stop_current(state: Serving, event: StopCurrent) -> Next[Serving, Stop]:
    return state, Stop(state.run)


@outbox.on
def forget(state: Serving, event: LeaveLane) -> Serving:
    return replace(state, steers=without(state.steers, event.message))


@outbox.on
def sort(state: Sorting, event: StartRun | LeaveLane) -> Next[Sorting | NoTurn | Empty, Admit]:
    ahead = (*state.ahead, event.run) if isinstance(event, StartRun) else state.ahead
    return go_on(Sorting(state.waiting, without(state.steers, event.message), ahead), event.thread)


outbox.refuse(Sorting, Steer, because="sorting ends within the run's end")
outbox.ignore(State, Event, because="it concerns neither lane")
