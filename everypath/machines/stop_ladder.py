"""Stops a run's turn, with as little force as will do.

L1  The rungs are: interrupt the turn; abandon it and ask whether it still runs; end the child. The next rung
    is taken only while the turn may still be running.
L4  Codex refuses an interrupt by id until it has announced the turn. So a turn that has no id yet is
    interrupted blindly, and every turn that is announced during a stop is interrupted by its id.
L5  Each rung has a deadline: 4 + 2 + 3 + 5.5 s at most. A stop is confirmed by evidence, never by silence:
    the thread has closed, or the child has exited.
L6  Commands survive an interrupt but not an unload, so a stop always unloads the thread.
"""

from everypath.machines.child import EndChild, Spared
from everypath.machines.turn_reader import Abandon, OfThread, TurnOver
from everypath.machines.wire import (
    ChildExited,
    Interrupt,
    OpenFailed,
    ReadStatus,
    StatusFailed,
    StatusRead,
    ThreadClosed,
    ThreadOpened,
    TurnStarted,
    UnloadFailed,
    Unsubscribe,
    Unsubscribed,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State, Value, replace

OPEN = Delay("stop_open", 4)
INTERRUPT = Delay("stop_interrupt", 4)
ASK = Delay("stop_ask", 2)
UNLOAD = Delay("stop_unload", 3)
END = Delay("stop_end_child", 5.5)


class Halt(OfThread):
    run: str
    insist: bool
    """End the child if it comes to that, even though other runs need it."""


class HaltOpening(Halt):
    """The thread is being opened."""


class HaltUnopened(Halt):
    """Codex never said whether it opened the thread."""


class HaltTurn(Halt):
    turn: str | None


class HaltAbandoned(Halt):
    """The reader has given up on the turn."""


class Insist(OfThread): ...


class Stopped(Event):
    run: str
    confirmed: bool


class Target(Value):
    child: int
    run: str
    thread: str


class Idle(State): ...


class Stopping(State):
    target: Target
    insist: bool


class AwaitingThread(Stopping): ...


class Loaded(Stopping): ...


class Interrupting(Loaded): ...


class Asking(Loaded): ...


class Unloading(Loaded):
    answers: bool = False


class EndingChild(Stopping): ...


class Done(State): ...


stop_ladder = Machine("stop-ladder", initial=Idle, final=Done)


def timed_out(state: Stopping, event: OpenFailed) -> bool:
    return event.failure.cause == "timeout"


def aim(event: Halt) -> Target:
    return Target(event.child, event.run, event.thread)


def interrupt(target: Target, turn: str | None) -> Interrupt:
    return Interrupt(target.child, target.run, target.thread, turn)


def end_child(target: Target, *, force: bool) -> tuple[EndingChild, EndChild]:
    return EndingChild(target, force), EndChild(target.child, target.run, target.thread, force)


def done(state: Stopping, *, confirmed: bool) -> tuple[Done, Stopped]:
    return Done(), Stopped(state.target.run, confirmed)


# Before there is a turn


@stop_ladder.on
def await_thread(state: Idle, event: HaltOpening) -> AwaitingThread:
    return AwaitingThread(aim(event), event.insist)


@stop_ladder.on
def opened(state: AwaitingThread, event: ThreadOpened) -> Unloading:
    return Unloading(state.target, state.insist)


@stop_ladder.on(when=timed_out)
def open_timed_out(state: AwaitingThread, event: OpenFailed) -> Next[EndingChild, EndChild]:
    return end_child(state.target, force=state.insist)


@stop_ladder.on
def not_opened(state: AwaitingThread, event: OpenFailed) -> Next[Done, Stopped]:
    return done(state, confirmed=True)


@stop_ladder.after(OPEN)
def still_opening(state: AwaitingThread) -> Next[EndingChild, EndChild]:
    return end_child(state.target, force=state.insist)


@stop_ladder.on
def maybe_opened(state: Idle, event: HaltUnopened) -> Next[EndingChild, EndChild]:
    return end_child(aim(event), force=event.insist)


# Interrupt


@stop_ladder.on
def interrupt_turn(state: Idle, event: HaltTurn) -> Next[Interrupting, Interrupt]:
    return Interrupting(aim(event), event.insist), interrupt(aim(event), event.turn)


@stop_ladder.on
def interrupt_announced(state: Loaded, event: TurnStarted) -> Next[Loaded, Interrupt]:
    return state, interrupt(state.target, event.turn)


@stop_ladder.on
def turn_over(state: Interrupting, event: TurnOver) -> Unloading:
    return Unloading(state.target, state.insist)


# Abandon


@stop_ladder.after(INTERRUPT)
def abandon(state: Interrupting) -> Next[Asking, Abandon | ReadStatus]:
    child, run, thread = state.target.child, state.target.run, state.target.thread
    return Asking(state.target, state.insist), Abandon(child, thread), ReadStatus(child, run, thread)


@stop_ladder.on(when=lambda state, event: event.running)
def still_running(state: Asking, event: StatusRead) -> Next[Unloading, Interrupt]:
    return Unloading(state.target, state.insist), interrupt(state.target, None)


@stop_ladder.on
def not_running(state: Asking, event: StatusRead | StatusFailed) -> Unloading:
    return Unloading(state.target, state.insist)


@stop_ladder.after(ASK)
def no_answer(state: Asking) -> Next[EndingChild, EndChild]:
    return end_child(state.target, force=True)


@stop_ladder.on
def interrupt_abandoned(state: Idle, event: HaltAbandoned) -> Next[Unloading, Interrupt]:
    return Unloading(aim(event), event.insist), interrupt(aim(event), None)


# Unload


@stop_ladder.on_entry
def unsubscribe(state: Unloading) -> Unsubscribe:
    return Unsubscribe(state.target.child, state.target.run, state.target.thread)


@stop_ladder.on(when=lambda state, event: not event.loaded)
def not_loaded(state: Unloading, event: Unsubscribed) -> Next[Done, Stopped]:
    return done(state, confirmed=True)


@stop_ladder.on
def note_answer(state: Unloading, event: Unsubscribed | UnloadFailed) -> Unloading:
    return replace(state, answers=isinstance(event, Unsubscribed) or event.failure.cause != "timeout")


@stop_ladder.on
def closed(state: Loaded, event: ThreadClosed) -> Next[Done, Stopped]:
    return done(state, confirmed=True)


# End the child


@stop_ladder.after(UNLOAD)
def not_closed(state: Unloading) -> Next[EndingChild, EndChild]:
    return end_child(state.target, force=state.insist or not state.answers)


@stop_ladder.on
def insist(state: Stopping, event: Insist) -> Stopping:
    return replace(state, insist=True)


@stop_ladder.on
def exited(state: Stopping, event: ChildExited) -> Next[Done, Stopped]:
    return done(state, confirmed=True)


@stop_ladder.on
def spared(state: EndingChild, event: Spared) -> Next[Done, Stopped]:
    return done(state, confirmed=False)


@stop_ladder.after(END)
def unkillable(state: EndingChild) -> Next[Done, Stopped]:
    return done(state, confirmed=False)


stop_ladder.ignore(Idle, Event, because="nothing is being stopped")
stop_ladder.ignore(
    Stopping,
    (
        ThreadOpened,
        OpenFailed,
        TurnStarted,
        TurnOver,
        StatusRead,
        StatusFailed,
        Unsubscribed,
        UnloadFailed,
        ThreadClosed,
    ),
    because="this rung is not waiting for it",
)
stop_ladder.refuse(Stopping, Halt | Spared, because="a run climbs the ladder once")
