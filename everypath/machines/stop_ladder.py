"""Stops a run's work, with as little force as will do.

L1  The rungs are: pause the goal; interrupt the turn; abandon it and ask whether the child still answers; end the
    child. The next rung is taken only while something may still be running.
L2  The goal is paused before the turn is interrupted, and again if it becomes active during the stop.
L4  Codex refuses an interrupt by id until it has announced the turn. So a turn that has no id yet is
    interrupted blindly, and every turn that is announced during a stop is interrupted by its id.
L5  Each rung has a deadline, and with the run's last pause they add up to 15 s. A stop is confirmed by evidence,
    never by silence: the thread and its subagents have closed, or the child has exited.
L6  Commands and subagents survive an interrupt, so a stop always unloads the thread, and then its subagents.
"""

from everypath.machines.application import Overdue
from everypath.machines.signals import (
    Abandon,
    Calm,
    Calmed,
    CaughtUp,
    Climb,
    EndChild,
    HaltOpen,
    HaltOpening,
    HaltUnopened,
    Insist,
    RouteClosed,
    Spared,
    Stopped,
    StopTurn,
    Sweep,
    Swept,
    Unloaded,
    UnloadThread,
)
from everypath.machines.wire import (
    ChildExited,
    GoalChanged,
    Interrupt,
    OpenFailed,
    ReadStatus,
    StatusFailed,
    StatusRead,
    ThreadOpened,
    TurnStarted,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State, Value, replace

OPEN = Delay("stop_open", 4.5)
PAUSE = Delay("stop_pause", 1.5)
INTERRUPT = Delay("stop_interrupt", 3)
ASK = Delay("stop_ask", 1.5)
SWEEP = Delay("stop_subagents", 2)
END = Delay("stop_end_child", 2.5)


class Target(Value):
    child: int
    thread: str
    run: str
    insist: bool
    calm: bool = False
    """The goal is known not to be active."""

    @property
    def address(self) -> tuple[int, str, str]:
        return self.child, self.thread, self.run


class Idle(State): ...


class Stopping(State):
    target: Target


class AwaitingThread(Stopping): ...


class Pausing(Stopping): ...


class Paused(Stopping): ...


class Interrupting(Paused): ...


class Asking(Paused): ...


class Unloading(Paused): ...


class Sweeping(Paused): ...


class EndingChild(Stopping): ...


stop_ladder = Machine("stop-ladder", initial=Idle)


def aim(event: Climb) -> Target:
    return Target(event.child, event.thread, event.run, event.insist)


def its_run(state: Stopping, event: Insist) -> bool:
    return event.run == state.target.run


def timed_out(state: AwaitingThread, event: OpenFailed) -> bool:
    return event.failure.cause == "timeout"


def calm(target: Target) -> Calm:
    return Calm(target.thread, target.run, target.child)


def end_child(target: Target, *, answers: bool) -> tuple[EndingChild, EndChild]:
    """A child that does not answer is of no use to its other runs either."""
    return EndingChild(target), EndChild(*target.address, force=target.insist or not answers)


def done(target: Target, *, confirmed: bool) -> tuple[Idle, Stopped]:
    return Idle(), Stopped(target.thread, target.run, confirmed, target.calm)


# Before the thread is open


@stop_ladder.on
def await_thread(state: Idle, event: HaltOpening) -> AwaitingThread:
    return AwaitingThread(aim(event))


@stop_ladder.on
def opened(state: AwaitingThread, event: ThreadOpened) -> Pausing:
    return Pausing(state.target)


@stop_ladder.on(when=timed_out)
def open_timed_out(state: AwaitingThread, event: OpenFailed) -> Next[EndingChild, EndChild]:
    return end_child(state.target, answers=True)


@stop_ladder.on
def not_opened(state: AwaitingThread, event: OpenFailed) -> Next[Idle, Stopped]:
    """The goal of a thread that another process has open is not ours to pause."""
    return done(replace(state.target, calm=event.failure.cause == "locked"), confirmed=True)


@stop_ladder.after(OPEN)
def still_opening(state: AwaitingThread) -> Next[EndingChild, EndChild | Overdue]:
    return *end_child(state.target, answers=True), Overdue("the opening of the thread")


@stop_ladder.on
def maybe_opened(state: Idle, event: HaltUnopened) -> Next[EndingChild, EndChild]:
    return end_child(aim(event), answers=True)


# 1. Pause the goal


@stop_ladder.on
def begin(state: Idle, event: HaltOpen) -> Pausing:
    return Pausing(aim(event))


@stop_ladder.on_entry
def pause(state: Pausing) -> Calm:
    return calm(state.target)


@stop_ladder.on
def paused(state: Pausing, event: Calmed) -> Interrupting:
    return Interrupting(replace(state.target, calm=event.failure is None))


@stop_ladder.after(PAUSE)
def not_paused(state: Pausing) -> Next[Interrupting, Overdue]:
    return Interrupting(state.target), Overdue("the pause")


@stop_ladder.on(when=lambda state, event: event.active)
def pause_again(state: Paused, event: GoalChanged) -> Next[Paused, Calm]:
    return replace(state, target=replace(state.target, calm=False)), calm(state.target)


@stop_ladder.on
def paused_at_last(state: Stopping, event: Calmed) -> Stopping:
    return replace(state, target=replace(state.target, calm=event.failure is None))


# 2. Interrupt the turn


@stop_ladder.on_entry
def interrupt(state: Interrupting) -> StopTurn:
    return StopTurn(*state.target.address)


@stop_ladder.on
def interrupt_announced(state: Interrupting, event: TurnStarted) -> Next[Interrupting, Interrupt]:
    return state, Interrupt(event.child, state.target.run, event.thread, event.turn)


@stop_ladder.on
def turn_over(state: Interrupting, event: CaughtUp | RouteClosed) -> Unloading:
    return Unloading(state.target)


# 3. Abandon it


@stop_ladder.on_exit
def close_route(state: Interrupting) -> Abandon:
    return Abandon(state.target.child, state.target.thread)


@stop_ladder.after(INTERRUPT)
def abandon(state: Interrupting) -> Next[Asking, ReadStatus | Overdue]:
    target = state.target
    return Asking(target), ReadStatus(target.child, target.run, target.thread), Overdue("the interrupt")


@stop_ladder.on
def answers(state: Asking, event: StatusRead | StatusFailed) -> Unloading:
    return Unloading(state.target)


@stop_ladder.after(ASK)
def no_answer(state: Asking) -> Next[EndingChild, EndChild | Overdue]:
    return *end_child(state.target, answers=False), Overdue("the thread's status")


# Whichever rung ended the turn: unload the thread, then its subagents


@stop_ladder.on_entry
def unload(state: Unloading) -> UnloadThread:
    return UnloadThread(*state.target.address, force=True)


@stop_ladder.on(when=lambda state, event: event.failure)
def not_unloaded(state: Unloading, event: Unloaded) -> Next[EndingChild, EndChild]:
    assert event.failure
    return end_child(state.target, answers=event.failure.cause != "timeout")


@stop_ladder.on
def unloaded(state: Unloading, event: Unloaded) -> Next[Sweeping, Sweep]:
    return Sweeping(state.target), Sweep(event.child, event.thread)


@stop_ladder.on
def swept(state: Sweeping, event: Swept) -> Next[Idle, Stopped]:
    return done(state.target, confirmed=True)


# 4. End the child


@stop_ladder.after(SWEEP)
def not_swept(state: Sweeping) -> Next[EndingChild, EndChild | Overdue]:
    return *end_child(state.target, answers=True), Overdue("the end of the subagents")


@stop_ladder.on(when=its_run)
def insist(state: Stopping, event: Insist) -> Stopping:
    return replace(state, target=replace(state.target, insist=True))


@stop_ladder.on
def exited(state: Stopping, event: ChildExited) -> Next[Idle, Stopped]:
    return done(state.target, confirmed=True)


@stop_ladder.on
def spared(state: EndingChild, event: Spared) -> Next[Idle, Stopped | Sweep]:
    return *done(state.target, confirmed=False), Sweep(event.child, event.thread)


@stop_ladder.after(END)
def unkillable(state: EndingChild) -> Next[Idle, Stopped | Overdue]:
    return *done(state.target, confirmed=False), Overdue("its death")


stop_ladder.refuse(Stopping, Climb | Spared, because="a run climbs the ladder once")
stop_ladder.ignore(State, Event, because="this rung is not waiting for it")
