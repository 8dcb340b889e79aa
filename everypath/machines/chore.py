"""Work on a thread's history: rolling it back, compacting, forking or archiving it.

T4  A chore holds the owner lease like any run.
G9  Opening a thread restarts its active goal, and a chore must start no turn. So it pauses the goal first.
"""

from everypath.machines.signals import (
    Begin,
    Calm,
    Calmed,
    ChildLost,
    ChildReady,
    Connect,
    Connected,
    ConnectFailed,
    Halt,
    NeedChild,
    WorkOver,
)
from everypath.machines.terms import Failure, Job, Outcome, failed
from everypath.machines.wire import Done, NotDone, Perform
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State

COMPLETED = Outcome("completed")


class Absent(State): ...


class Busy(State):
    job: Job


class AwaitingChild(Busy): ...


class Calming(Busy): ...


class Opening(Busy): ...


class Performing(Busy): ...


chore = Machine("chore", initial=Absent)


def fail(job: Job, failure: Failure) -> tuple[Absent, WorkOver]:
    return Absent(), WorkOver(job.thread, job.run, failed(failure), "nothing")


def perform(job: Job, child: int) -> tuple[Performing, Perform]:
    return Performing(job), Perform(child, job.run, job.thread)


@chore.on(when=lambda state, event: event.job.is_chore)
def find_child(state: Absent, event: Begin) -> Next[AwaitingChild, NeedChild]:
    return AwaitingChild(event.job), NeedChild(event.run)


@chore.on(when=lambda state, event: state.job.task == "archive")
def archive(state: AwaitingChild, event: ChildReady) -> Next[Performing, Perform]:
    return perform(state.job, event.child)


@chore.on
def calm(state: AwaitingChild, event: ChildReady) -> Next[Calming, Calm]:
    return Calming(state.job), Calm(state.job.thread, event.run, event.child)


@chore.on
def open_thread(state: Calming, event: Calmed) -> Next[Opening | Absent, Connect | WorkOver]:
    if event.failure or event.child is None:
        return fail(state.job, event.failure or Failure("lost"))
    return Opening(state.job), Connect(state.job, event.child)


@chore.on
def opened(state: Opening, event: Connected) -> Next[Performing | Absent, Perform | WorkOver]:
    if state.job.task == "revert":
        return perform(state.job, event.child)
    if state.job.task == "fork":
        return Absent(), WorkOver(event.thread, event.run, COMPLETED, "thread")
    return Absent()  # A compaction is a turn, which the goal chain reads.


@chore.on
def done(state: Performing, event: Done | NotDone) -> Next[Absent, WorkOver]:
    outcome = failed(event.failure) if isinstance(event, NotDone) else COMPLETED
    return Absent(), WorkOver(event.thread, event.run, outcome, "thread")


@chore.on
def lose_child(state: AwaitingChild | Performing, event: ChildLost) -> Next[Absent, WorkOver]:
    return fail(state.job, event.failure)


@chore.on
def give_way(state: Busy, event: Halt | ConnectFailed) -> Absent:
    return Absent()


chore.ignore(State, Event, because="it is for another machine")
