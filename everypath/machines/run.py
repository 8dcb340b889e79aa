"""One run, from the application's request to its one result: wait for the thread, claim it, work, let go.

O5  It ends only after its thread is unloaded and its lease released, and only then is the outbox woken.
T4  A chore is refused while another run owns the thread.
L3  A stopped run ends as cancelled, unless its work was finished first.
L5  Stopping twice, or stopping a run that has ended, is harmless.
L7  Closing the client stops it, and so does its own deadline (R4).
C2  If a turn may still run when the work is given up, that turn is stopped too.
C6  If a stop could not pause the goal, it is paused on another child, or the next message would restart it.
    If that fails too, the end of the run that set the goal is unconfirmed.
"""

from everypath.machines.application import Close, Overdue, RunEnded, StartRun, Stop
from everypath.machines.signals import (
    Admit,
    Begin,
    Calm,
    Calmed,
    Claim,
    Denied,
    Granted,
    Halt,
    Insist,
    IsRunActive,
    Release,
    Released,
    RunInactive,
    RunOver,
    Standing,
    Stopped,
    StopRetrying,
    Strand,
    Unload,
    WorkOver,
)
from everypath.machines.terms import Failure, Job, Outcome, failed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State, replace

LAST_PAUSE = Delay("stop_last_pause", 2)

CANCELLED = Outcome("cancelled")
TOO_LATE = failed(Failure("deadline"))


class Absent(State): ...


class Active(State):
    job: Job


class Wanted(Active): ...


class Queued(Wanted): ...


class Claiming(Wanted): ...


class Working(Wanted): ...


class Ending(Active):
    outcome: Outcome


class Stopping(Ending):
    standing: Outcome | None = None


class Calming(Ending):
    confirmed: bool


class Releasing(Ending):
    confirmed: bool = True


run = Machine("run", initial=Absent)


def claim(job: Job) -> tuple[Claiming, Claim]:
    return Claiming(job), Claim(job.thread, job.run)


def halt(job: Job, outcome: Outcome, *, insist: bool = False) -> tuple[Stopping, Halt, StopRetrying]:
    return Stopping(job, outcome), Halt(job.thread, job.run, insist), StopRetrying(job.run)


def let_go(job: Job, outcome: Outcome, *, confirmed: bool) -> tuple[Releasing, Release | Strand]:
    return Releasing(job, outcome, confirmed), (Release if confirmed else Strand)(job.thread, job.run)


def let_go_of_goal(state: Calming, *, paused: bool) -> tuple[Releasing, Release | Strand]:
    """An idle goal does not keep its thread loaded, so the lease goes as it would have."""
    releasing, how = let_go(state.job, state.outcome, confirmed=state.confirmed)
    return releasing if paused or state.job.task != "goal" else replace(releasing, confirmed=False), how


def end(job: Job, ended: RunEnded) -> tuple[Absent, RunOver, RunEnded]:
    return Absent(), RunOver(job.run, job.thread, job.task == "message", ended.outcome.failure), ended


# Getting the thread


@run.on
def submit(state: Absent, event: StartRun) -> Next[Queued | Claiming, Claim]:
    return claim(event.job) if event.job.is_chore else Queued(event.job)


@run.on
def admitted(state: Queued, event: Admit) -> Next[Claiming, Claim]:
    return claim(state.job)


@run.on(when=lambda state, event: state.job.is_chore)
def refused(state: Claiming, event: Denied) -> Next[Absent, RunOver | RunEnded]:
    return end(state.job, RunEnded(event.run, failed(Failure("owned"))))


@run.on
def wait_for_owner(state: Claiming, event: Denied) -> Queued:
    return Queued(state.job)


@run.on
def begin(state: Claiming, event: Granted) -> Next[Working, Begin]:
    return Working(state.job), Begin(state.job)


# Finishing


@run.on(when=lambda state, event: event.left == "turn")
def abandon(state: Working, event: WorkOver) -> Next[Stopping, Halt | StopRetrying]:
    return halt(state.job, event.outcome)


@run.on
def finish(state: Working, event: WorkOver) -> Next[Releasing, StopRetrying | Unload | Release]:
    how = Unload if event.left == "thread" and not state.job.keep_loaded else Release
    return Releasing(state.job, event.outcome), StopRetrying(event.run), how(event.thread, event.run)


@run.on
def released(state: Releasing, event: Released) -> Next[Absent, RunOver | RunEnded]:
    confirmed = state.confirmed and event.failure is None
    return end(state.job, RunEnded(event.run, state.outcome, confirmed, event.failure))


@run.on
def confess(state: Absent, event: IsRunActive) -> Next[Absent, RunInactive]:
    return state, RunInactive(event.thread, event.run)


# Stopping


@run.on
def withdraw(state: Queued, event: Stop | Close) -> Next[Absent, RunOver | RunEnded]:
    return end(state.job, RunEnded(state.job.run, CANCELLED))


@run.on
def stop(state: Working, event: Stop | Close) -> Next[Stopping, Halt | StopRetrying]:
    return halt(state.job, CANCELLED, insist=isinstance(event, Stop) and event.insist)


@run.after(lambda state: state.job.seconds, when=lambda state: state.job.seconds is not None)
def run_out_of_time(state: Wanted) -> Next[Stopping | Absent, Halt | StopRetrying | RunOver | RunEnded]:
    if isinstance(state, Working):
        return halt(state.job, TOO_LATE)
    return end(state.job, RunEnded(state.job.run, TOO_LATE))


@run.on(when=lambda state, event: event.insist)
def insist(state: Stopping, event: Stop) -> Next[Stopping, Insist]:
    return state, Insist(state.job.thread, event.run)


@run.on
def note_outcome(state: Stopping, event: Standing) -> Stopping:
    return replace(state, standing=event.outcome)


@run.on(when=lambda state, event: event.calm)
def stopped(state: Stopping, event: Stopped) -> Next[Releasing, Release | Strand]:
    return let_go(state.job, state.standing or state.outcome, confirmed=event.confirmed)


@run.on
def pause_elsewhere(state: Stopping, event: Stopped) -> Next[Calming, Calm]:
    return Calming(state.job, state.standing or state.outcome, event.confirmed), Calm(event.thread, event.run, None)


@run.on
def calmed(state: Calming, event: Calmed) -> Next[Releasing, Release | Strand]:
    return let_go_of_goal(state, paused=event.failure is None)


@run.after(LAST_PAUSE)
def not_calmed(state: Calming) -> Next[Releasing, Release | Strand | Overdue]:
    return *let_go_of_goal(state, paused=False), Overdue("the last pause")


run.ignore(Absent | Ending, Stop | Close | WorkOver | Standing, because="it is ending already")
run.ignore(Active, IsRunActive, because="it is active")
run.ignore(State, Calmed, because="another machine asked for that")
run.ignore(State, Admit, because="it has been admitted")
run.refuse(State, Event, because="it answers nothing that this run is waiting for")
