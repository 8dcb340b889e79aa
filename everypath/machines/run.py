"""One run, from the application's request to its one result: claim the thread, open it, read a turn, let go.

O5   It ends only after its thread is unloaded and its lease released.
O7   A thread that Codex refuses to open fails the run with that cause.
A17  It has its own access level. If the opened thread has another, the turn overrides it.
L3   A stopped run ends as cancelled, unless its turn finished first.
L5   Stopping twice, or stopping a run that has ended, is harmless.
L7   Closing the client stops it.
C2   A turn that may still run when the reader gives up is stopped too.
"""

from everypath.machines.call import HangUp, StopRetrying
from everypath.machines.child import ChildLost, ChildReady, Leave
from everypath.machines.owner_lease import (
    Bind,
    Claim,
    Denied,
    Granted,
    IsRunActive,
    Release,
    Released,
    RunInactive,
    Strand,
    Unload,
)
from everypath.machines.registry import Close, NeedChild
from everypath.machines.route import Emptied
from everypath.machines.stop_ladder import HaltAbandoned, HaltOpening, HaltTurn, HaltUnopened, Insist, Stopped
from everypath.machines.terms import Failure, Job, Outcome
from everypath.machines.turn_reader import ReadTurn, TurnBegan, TurnOver
from everypath.machines.wire import OpenFailed, OpenThread, ThreadOpened
from everypath.runtime.machine import Machine
from everypath.runtime.values import Effect, Event, Next, State, replace

CANCELLED = Outcome("cancelled")


class StartRun(Event):
    job: Job

    @property
    def run(self) -> str:
        return self.job.run


class Stop(Event):
    run: str
    insist: bool = False


class ThreadSaved(Effect):
    """The thread has a turn, so from now on it can be resumed."""

    thread: str


class RunEnded(Effect):
    run: str
    outcome: Outcome
    confirmed: bool = True
    """Nothing of the run is known to be left running, other than what it was asked to keep."""
    unload_failure: Failure | None = None


class Absent(State): ...


class Active(State):
    job: Job


class Claiming(Active): ...


class AwaitingChild(Active): ...


class OnChild(Active):
    child: int


class Opening(OnChild): ...


class Reading(OnChild):
    turn: str | None = None


class Stopping(OnChild):
    outcome: Outcome


class Releasing(Active):
    outcome: Outcome
    confirmed: bool = True


class Ended(State): ...


run = Machine("run", initial=Absent, final=Ended)


def timed_out(state: Opening, event: OpenFailed) -> bool:
    return event.failure.cause == "timeout"


def insists(event: Stop | Close) -> bool:
    return isinstance(event, Stop) and event.insist


def release(state: Active, outcome: Outcome) -> tuple[Releasing, Release]:
    return Releasing(state.job, outcome), Release(state.job.thread, state.job.run)


# Getting started


@run.on
def claim(state: Absent, event: StartRun) -> Next[Claiming, Claim]:
    return Claiming(event.job), Claim(event.job.thread, event.run)


@run.on
def denied(state: Claiming, event: Denied) -> Next[Ended, RunEnded]:
    return Ended(), RunEnded(event.run, Outcome("failed", None, Failure("owned")))


@run.on
def granted(state: Claiming, event: Granted) -> Next[AwaitingChild, NeedChild]:
    return AwaitingChild(state.job), NeedChild(event.run)


@run.on
def open_thread(state: AwaitingChild, event: ChildReady) -> Next[Opening, Bind | OpenThread]:
    job, child = state.job, event.child
    return Opening(job, child), Bind(job.thread, job.run, child), OpenThread(child, job.run, job.thread, job.access)


@run.on
def lose_child(state: AwaitingChild | Opening, event: ChildLost) -> Next[Releasing, Release]:
    return release(state, Outcome("failed", None, event.failure))


@run.on(when=timed_out)
def open_timed_out(state: Opening, event: OpenFailed) -> Next[Stopping, HaltUnopened]:
    stopping = Stopping(state.job, state.child, Outcome("failed", None, event.failure))
    return stopping, HaltUnopened(state.child, event.thread, event.run, insist=False)


@run.on
def open_refused(state: Opening, event: OpenFailed) -> Next[Releasing, Release]:
    return release(state, Outcome("failed", None, event.failure))


@run.on
def read(state: Opening, event: ThreadOpened) -> Next[Reading, ReadTurn]:
    override = None if event.access == state.job.access else state.job.access
    return Reading(state.job, state.child), ReadTurn(state.child, event.thread, state.job, override)


@run.on
def note_turn(state: Reading, event: TurnBegan) -> Next[Reading, ThreadSaved]:
    return replace(state, turn=event.turn), ThreadSaved(event.thread)


# Finishing


@run.on(when=lambda state, event: event.settled)
def finish(state: Reading, event: TurnOver) -> Next[Releasing, Unload | Release]:
    let_go = Release if state.job.keep_loaded else Unload
    return Releasing(state.job, event.outcome), let_go(event.thread, event.run)


@run.on
def abandon(state: Reading, event: TurnOver) -> Next[Stopping, StopRetrying | HaltAbandoned]:
    halt = HaltAbandoned(state.child, event.thread, event.run, insist=False)
    return Stopping(state.job, state.child, event.outcome), StopRetrying(state.child, event.run), halt


@run.on
def end(state: Releasing, event: Released) -> Next[Ended, RunEnded]:
    return Ended(), RunEnded(event.run, state.outcome, state.confirmed and event.failure is None, event.failure)


@run.on_exit
def tidy_up(state: Active) -> tuple[HangUp, Leave, Emptied]:
    return HangUp(state.job.run), Leave(state.job.run), Emptied(state.job.run)


@run.on
def confess(state: Absent, event: IsRunActive) -> Next[Absent, RunInactive]:
    return state, RunInactive(event.thread, event.run)


# Stopping


@run.on
def stop_waiting(state: AwaitingChild, event: Stop | Close) -> Next[Releasing, Release]:
    return release(state, CANCELLED)


@run.on
def stop_opening(state: Opening, event: Stop | Close) -> Next[Stopping, StopRetrying | HaltOpening]:
    halt = HaltOpening(state.child, state.job.thread, state.job.run, insists(event))
    return Stopping(state.job, state.child, CANCELLED), halt, StopRetrying(state.child, state.job.run)


@run.on
def stop_reading(state: Reading, event: Stop | Close) -> Next[Stopping, StopRetrying | HaltTurn]:
    halt = HaltTurn(state.child, state.job.thread, state.job.run, insists(event), state.turn)
    return Stopping(state.job, state.child, CANCELLED), halt, StopRetrying(state.child, state.job.run)


@run.on(when=lambda state, event: event.insist)
def insist(state: Stopping, event: Stop) -> Next[Stopping, Insist]:
    return state, Insist(state.child, state.job.thread)


@run.on
def note_late_turn(state: Stopping, event: TurnBegan) -> Next[Stopping, ThreadSaved]:
    return state, ThreadSaved(event.thread)


@run.on
def note_outcome(state: Stopping, event: TurnOver) -> Stopping:
    outcome = event.outcome
    finished = outcome.status == "completed" or (outcome.failure is not None and outcome.failure.cause == "turn")
    return replace(state, outcome=outcome if finished else replace(CANCELLED, turn=outcome.turn))


@run.on
def stopped(state: Stopping, event: Stopped) -> Next[Releasing, Release | Strand]:
    let_go = Release if event.confirmed else Strand
    return Releasing(state.job, state.outcome, event.confirmed), let_go(state.job.thread, event.run)


run.ignore(Absent | Stopping | Releasing, Stop | Close, because="it is ending already")
run.ignore(Absent | Reading | Stopping | Releasing, ChildLost, because="the reader or the ladder hears the exit itself")
run.ignore(Absent | Stopping, ThreadOpened | OpenFailed, because="the ladder hears it")
run.ignore(Active, IsRunActive, because="it is active")
run.refuse(State, Event, because="it answers nothing that this run is waiting for")
