"""Pauses a thread's goal, if it is active. Codex would also set a finished goal to paused, so it is read first.

L1  (rung 1) A stop begins with this.
C6  It needs no open thread, so it works on a new child when the run's own has died.
"""

from everypath.machines.signals import Calm, Calmed, ChildLost, ChildReady, Leave, NeedChild
from everypath.machines.terms import Failure
from everypath.machines.wire import (
    ChildExited,
    GetGoal,
    GoalFailed,
    GoalPaused,
    GoalRead,
    PauseFailed,
    PauseGoal,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State


class Absent(State): ...


class Busy(State):
    thread: str
    run: str


class AwaitingChild(Busy): ...


class OnChild(Busy):
    child: int


class Reading(OnChild): ...


class Pausing(OnChild): ...


goal_pause = Machine("goal-pause", initial=Absent)


def its_child(state: OnChild, event: ChildExited | GoalRead | GoalPaused | GoalFailed | PauseFailed) -> bool:
    return event.child == state.child


def read(thread: str, run: str, child: int) -> tuple[Reading, GetGoal]:
    return Reading(thread, run, child), GetGoal(child, run, thread)


def over(state: Busy, failure: Failure | None) -> tuple[Absent, Calmed]:
    return Absent(), Calmed(state.thread, state.run, state.child if isinstance(state, OnChild) else None, failure)


@goal_pause.on
def begin(state: State, event: Calm) -> Next[AwaitingChild | Reading, NeedChild | GetGoal]:
    if event.child is None:
        return AwaitingChild(event.thread, event.run), NeedChild(event.run)
    return read(event.thread, event.run, event.child)


@goal_pause.on
def read_there(state: AwaitingChild, event: ChildReady) -> Next[Reading, GetGoal]:
    return read(state.thread, state.run, event.child)


@goal_pause.on(when=its_child)
def pause_if_active(state: Reading, event: GoalRead) -> Next[Pausing | Absent, PauseGoal | Calmed]:
    if not event.active:
        return over(state, None)
    return Pausing(state.thread, state.run, state.child), PauseGoal(state.child, state.run, state.thread)


@goal_pause.on(when=its_child)
def unreadable(state: Reading, event: GoalFailed) -> Next[Absent, Calmed]:
    return over(state, None if event.failure.cause in ("unsupported", "vanished") else event.failure)


@goal_pause.on(when=its_child)
def paused(state: Pausing, event: GoalPaused | PauseFailed) -> Next[Absent, Calmed]:
    return over(state, event.failure if isinstance(event, PauseFailed) else None)


@goal_pause.on(when=its_child)
def lose_child(state: OnChild, event: ChildExited) -> Next[Absent, Calmed]:
    return over(state, Failure("lost", event.detail))


@goal_pause.on
def no_child(state: AwaitingChild, event: ChildLost) -> Next[Absent, Calmed]:
    return over(state, event.failure)


@goal_pause.on
def give_up(state: Busy, event: Leave) -> Absent:
    return Absent()


goal_pause.ignore(State, Event, because="it is for another machine")
