"""One `codex app-server` process: its handshake, the runs that it serves, and its end.

L1  (rung 4) A child is ended by closing its stdin, then terminating it, then killing it. One that serves
    other runs can be spared instead: it takes no new run, and ends when they have.
C1  Losing its output ends a child, as its exit does.
"""

from everypath.machines.terms import Failure
from everypath.machines.wire import (
    ChildExited,
    CloseStdin,
    ConfirmHandshake,
    HandshakeFailed,
    Initialize,
    Initialized,
    Kill,
    OutputClosed,
    Spawn,
    Terminate,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State, replace

AFTER_STDIN = Delay("exit_after_stdin", 2)
AFTER_TERMINATE = Delay("exit_after_terminate", 2)


class Join(Event):
    child: int
    run: str


class Leave(Event):
    run: str


class Retire(Event):
    child: int


class EndChild(Event):
    child: int
    run: str
    thread: str
    force: bool


class ChildReady(Event):
    run: str
    child: int


class ChildLost(Event):
    run: str
    failure: Failure


class Spared(Event):
    child: int
    thread: str


class Retired(Event):
    """The child takes no new run."""

    child: int


class Absent(State): ...


class Alive(State):
    child: int
    runs: frozenset[str]


class Usable(Alive): ...


class Handshaking(Usable): ...


class Ready(Usable): ...


class Retiring(Alive): ...


class Ending(Alive):
    reason: Failure | None


class StdinClosed(Ending): ...


class Terminated(Ending): ...


class Killed(Ending): ...


class Gone(State): ...


child = Machine("child", initial=Absent, final=Gone, idle=Ready)


def may_be_spared(state: Alive, event: EndChild) -> bool:
    return not event.force and bool(state.runs - {event.run})


def serves_runs(state: Alive, event: Retire) -> bool:
    return bool(state.runs)


def last_run(state: Alive, event: Leave) -> bool:
    return state.runs == {event.run}


@child.on
def spawn(state: Absent, event: Join) -> Next[Handshaking, Spawn | Initialize]:
    return Handshaking(event.child, frozenset({event.run})), Spawn(event.child), Initialize(event.child, "", "")


@child.on
def wait_for_handshake(state: Handshaking, event: Join) -> Handshaking:
    return replace(state, runs=state.runs | {event.run})


@child.on
def greet(state: Handshaking, event: Initialized) -> Next[Ready, ConfirmHandshake | ChildReady]:
    events: list[ConfirmHandshake | ChildReady] = [ConfirmHandshake(state.child)]
    events += (ChildReady(run, state.child) for run in sorted(state.runs))
    return Ready(state.child, state.runs), *events


@child.on
def fail_handshake(state: Handshaking, event: HandshakeFailed) -> StdinClosed:
    return StdinClosed(state.child, state.runs, event.failure)


@child.on
def serve(state: Ready, event: Join) -> Next[Ready, ChildReady]:
    return replace(state, runs=state.runs | {event.run}), ChildReady(event.run, state.child)


@child.on
def leave(state: Alive, event: Leave) -> Alive:
    return replace(state, runs=state.runs - {event.run})


@child.on_exit
def take_no_new_run(state: Usable) -> Retired:
    return Retired(state.child)


@child.on(when=serves_runs)
def retire(state: Usable, event: Retire) -> Retiring:
    return Retiring(state.child, state.runs)


@child.on(when=may_be_spared)
def spare(state: Ready | Retiring, event: EndChild) -> Next[Retiring, Spared]:
    return Retiring(state.child, state.runs), Spared(state.child, event.thread)


@child.on(when=last_run)
def end_with_its_runs(state: Retiring, event: Leave) -> StdinClosed:
    return StdinClosed(state.child, frozenset(), None)


@child.on
def end(state: Alive, event: Retire | EndChild) -> StdinClosed:
    return StdinClosed(state.child, state.runs, None)


@child.on
def lose_output(state: Alive, event: OutputClosed) -> StdinClosed:
    return StdinClosed(state.child, state.runs, None)


@child.on_entry
def close_stdin(state: StdinClosed) -> CloseStdin:
    return CloseStdin(state.child)


@child.after(AFTER_STDIN)
def terminate(state: StdinClosed) -> Next[Terminated, Terminate]:
    return Terminated(state.child, state.runs, state.reason), Terminate(state.child)


@child.after(AFTER_TERMINATE)
def kill(state: Terminated) -> Next[Killed, Kill]:
    return Killed(state.child, state.runs, state.reason), Kill(state.child)


@child.on
def exited(state: Alive, event: ChildExited) -> Next[Gone, ChildLost]:
    failure = (state.reason if isinstance(state, Ending) else None) or Failure("lost", event.detail)
    return Gone(), *(ChildLost(run, failure) for run in sorted(state.runs))


child.ignore(Retiring | Ending, Retire, because="it already takes no new run")
child.ignore(Ending, EndChild | OutputClosed, because="it is already being ended")
child.ignore(State, Initialized | HandshakeFailed, because="the handshake was given up")
child.ignore(Absent, Leave | Retire | EndChild, because="the child has gone")
child.refuse(Retiring | Ending, Join, because="the registry gives it no new run")
child.refuse(Absent, OutputClosed | ChildExited, because="a child's exit is its last event")
