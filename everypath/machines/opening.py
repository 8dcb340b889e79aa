"""Opens a run's thread on a child, and so knows what a stop has to undo.

O5   A thread that never had a turn cannot be resumed. Nothing is lost with it, so it is started anew.
O7   A thread that Codex refuses to open fails the run with that cause.
A17  The thread is opened with the run's own access level, also on a new child (C4).
C4   The lease is told which child has the thread.
"""

from everypath.machines.signals import (
    Begin,
    Bind,
    ChildLost,
    ChildReady,
    Connect,
    Connected,
    ConnectFailed,
    Halt,
    HaltOpen,
    HaltOpening,
    HaltUnopened,
    Leave,
    NeedChild,
    Stopped,
)
from everypath.machines.terms import Job, Reentry
from everypath.machines.wire import OpenFailed, OpenThread, ThreadOpened
from everypath.runtime.machine import Machine
from everypath.runtime.values import Next, State


class Absent(State): ...


class AwaitingChild(State):
    job: Job


class OnChild(State):
    child: int


class Opening(OnChild):
    job: Job
    reentry: Reentry | None


class Open(OnChild): ...


class InDoubt(OnChild): ...


opening = Machine("opening", initial=Absent)


def never_saved(state: Opening, event: OpenFailed) -> bool:
    tried = isinstance(event.request, OpenThread) and event.request.anew
    return event.failure.cause == "vanished" and state.job.blank and state.reentry is None and not tried


def open_on(child: int, job: Job, reentry: Reentry | None) -> tuple[Opening, Bind, OpenThread]:
    request = OpenThread(child, job.run, job.thread, job.access)
    return Opening(child, job, reentry), Bind(job.thread, job.run, child), request


@opening.on(when=lambda state, event: not event.job.is_chore)
def find_child(state: Absent, event: Begin) -> Next[AwaitingChild, NeedChild]:
    return AwaitingChild(event.job), NeedChild(event.run)


@opening.on
def open_thread(state: AwaitingChild, event: ChildReady) -> Next[Opening, Bind | OpenThread]:
    return open_on(event.child, state.job, None)


@opening.on
def open_there(state: Absent, event: Connect) -> Next[Opening, Bind | OpenThread]:
    return open_on(event.child, event.job, event.reentry)


@opening.on
def opened(state: Opening, event: ThreadOpened) -> Next[Open, Connected]:
    return Open(state.child), Connected(state.job, state.child, event.access, state.reentry)


@opening.on(when=never_saved)
def start_anew(state: Opening, event: OpenFailed) -> Next[Opening, OpenThread]:
    return state, OpenThread(state.child, event.run, event.thread, state.job.access, anew=True)


@opening.on
def not_opened(state: Opening, event: OpenFailed) -> Next[InDoubt | Absent, ConnectFailed]:
    after = InDoubt(state.child) if event.failure.cause == "timeout" else Absent()
    return after, ConnectFailed(event.thread, event.run, event.failure)


@opening.on
def no_child(state: AwaitingChild | Opening, event: ChildLost) -> Next[Absent, ConnectFailed]:
    return Absent(), ConnectFailed(state.job.thread, event.run, event.failure)


@opening.on
def forget(state: OnChild, event: ChildLost | Leave) -> Absent:
    return Absent()


@opening.on
def halt_untouched(state: AwaitingChild, event: Halt) -> Next[Absent, Stopped]:
    return Absent(), Stopped(event.thread, event.run, confirmed=True, calm=True)


@opening.on
def halt_between_children(state: Absent, event: Halt) -> Next[Absent, Stopped]:
    return state, Stopped(event.thread, event.run, confirmed=True, calm=False)


@opening.on
def halt(state: OnChild, event: Halt) -> Next[Absent, HaltOpening | HaltOpen | HaltUnopened]:
    climb = HaltOpen if isinstance(state, Open) else HaltOpening if isinstance(state, Opening) else HaltUnopened
    return Absent(), climb(state.child, event.thread, event.run, event.insist)


opening.ignore(Absent, Begin, because="a chore finds its own child")
opening.ignore(State, ChildReady | ChildLost | Leave | ThreadOpened | OpenFailed, because="it is for another machine")
opening.refuse(State, Begin | Connect, because="a run has its thread open on one child at a time")
