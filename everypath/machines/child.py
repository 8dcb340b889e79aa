"""One `codex app-server` process: its handshake, its dialect, the runs that it serves, and its end.

L1  (rung 4) A child is ended by closing its stdin, then terminating it, then killing it. One that serves
    other runs can be spared instead: it takes no new run, and ends when they have.
C1  Losing its output ends a child, as its exit does.
C3  It has 1 s to exit by itself. Its runs hear that it is lost only when it is gone, and its writer locks with it.
A9  A request that comes during the handshake is declined.

It is asked once whether it has the fork's methods.
"""

from everypath.machines.application import Overdue
from everypath.machines.signals import (
    AskToUnload,
    ChildLost,
    ChildReady,
    EndChild,
    Join,
    Leave,
    Retire,
    Retired,
    ShutDown,
    Spared,
    TooEarly,
    Withdraw,
)
from everypath.machines.terms import Failure
from everypath.machines.wire import (
    Asked,
    ChildExited,
    CloseStdin,
    ConfirmHandshake,
    Detach,
    Detached,
    HandshakeFailed,
    Initialize,
    Initialized,
    Kill,
    OutputClosed,
    Probe,
    Probed,
    Spawn,
    Terminate,
    UnloadNow,
    Unsubscribe,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State, replace

AFTER_STDIN = Delay("exit_after_stdin", 1)
AFTER_TERMINATE = Delay("exit_after_terminate", 1)


class Absent(State): ...


class Alive(State):
    child: int
    runs: frozenset[str]
    fork: bool | None


class Usable(Alive): ...


class Handshaking(Usable): ...


class Ready(Usable): ...


class Retiring(Alive): ...


class Ending(Alive):
    reason: Failure | None


class StdinClosed(Ending): ...


class Terminated(Ending): ...


class Killed(Ending): ...


child = Machine("child", initial=Absent, idle=Ready)


def may_be_spared(state: Alive, event: EndChild) -> bool:
    return not event.force and bool(state.runs - {event.run})


def serves_runs(state: Alive, event: Retire) -> bool:
    return bool(state.runs)


def last_run(state: Alive, event: Leave) -> bool:
    return state.runs == {event.run}


def shut_down(state: Alive, reason: Failure | None = None) -> tuple[StdinClosed, ShutDown]:
    return StdinClosed(state.child, state.runs, state.fork, reason), ShutDown(state.child)


# Starting


@child.on
def spawn(state: Absent, event: Join) -> Next[Handshaking, Spawn | Initialize]:
    handshaking = Handshaking(event.child, frozenset({event.run}), None)
    return handshaking, Spawn(event.child), Initialize(event.child, "", "")


@child.on
def wait_for_handshake(state: Handshaking, event: Join) -> Handshaking:
    return replace(state, runs=state.runs | {event.run})


@child.on
def turn_request_away(state: Handshaking, event: Asked) -> Next[Handshaking, TooEarly]:
    return state, TooEarly(event.child, event.request)


@child.on
def greet(state: Handshaking, event: Initialized) -> Next[Ready, ConfirmHandshake | Probe | ChildReady]:
    events: list[ConfirmHandshake | Probe | ChildReady] = [ConfirmHandshake(state.child), Probe(state.child, "", "")]
    events += (ChildReady(run, state.child) for run in sorted(state.runs))
    return Ready(state.child, state.runs, None), *events


@child.on
def fail_handshake(state: Handshaking, event: HandshakeFailed) -> Next[StdinClosed, ShutDown]:
    """To its runs the child is lost. A timeout would tell them that their thread may be open."""
    return shut_down(state, Failure("lost", event.failure))


# Serving


@child.on
def serve(state: Ready, event: Join) -> Next[Ready, ChildReady]:
    return replace(state, runs=state.runs | {event.run}), ChildReady(event.run, state.child)


@child.on
def leave(state: Alive, event: Leave) -> Alive:
    return replace(state, runs=state.runs - {event.run})


@child.on
def learn_dialect(state: Alive, event: Probed) -> Alive:
    return replace(state, fork=event.fork)


@child.on
def unload(state: Alive, event: AskToUnload) -> Next[Alive, UnloadNow | Unsubscribe]:
    return state, (UnloadNow if state.fork else Unsubscribe)(state.child, event.run, event.thread)


@child.on(when=lambda state, event: state.fork is False)
def cannot_withdraw(state: Alive, event: Withdraw) -> Next[Alive, Detached]:
    return state, Detached(state.child, event.run, event.thread, event.message, "unsupported")


@child.on
def withdraw(state: Alive, event: Withdraw) -> Next[Alive, Detach]:
    return state, Detach(state.child, event.run, event.thread, event.turn, event.message)


# Ending


@child.on_exit
def take_no_new_run(state: Usable) -> Retired:
    return Retired(state.child)


@child.on(when=serves_runs)
def retire(state: Ready, event: Retire) -> Retiring:
    return Retiring(state.child, state.runs, state.fork)


@child.on(when=may_be_spared)
def spare(state: Ready | Retiring, event: EndChild) -> Next[Retiring, Spared]:
    return Retiring(state.child, state.runs, state.fork), Spared(state.child, event.thread)


@child.on(when=last_run)
def end_with_its_runs(state: Retiring, event: Leave) -> Next[StdinClosed, ShutDown]:
    return shut_down(replace(state, runs=frozenset()))


@child.on
def end(state: Alive, event: Retire | EndChild | OutputClosed) -> Next[StdinClosed, ShutDown]:
    return shut_down(state)


@child.on
def close_stdin(state: StdinClosed, event: ShutDown) -> Next[StdinClosed, CloseStdin]:
    """The approvals hear `ShutDown` first, so their refusals are written before this (A7)."""
    return state, CloseStdin(state.child)


@child.after(AFTER_STDIN)
def terminate(state: StdinClosed) -> Next[Terminated, Terminate | Overdue]:
    return Terminated(state.child, state.runs, state.fork, state.reason), Terminate(state.child), Overdue("its exit")


@child.after(AFTER_TERMINATE)
def kill(state: Terminated) -> Next[Killed, Kill | Overdue]:
    return Killed(state.child, state.runs, state.fork, state.reason), Kill(state.child), Overdue("SIGTERM")


@child.on
def exited(state: Alive, event: ChildExited) -> Next[Absent, ChildLost]:
    failure = (state.reason if isinstance(state, Ending) else None) or Failure("lost", event.detail)
    return Absent(), *(ChildLost(run, failure) for run in sorted(state.runs))


child.ignore(Retiring | Ending, Retire, because="it already takes no new run")
child.ignore(Ending, EndChild | OutputClosed, because="it is already being ended")
child.ignore(State, Initialized | HandshakeFailed, because="the handshake was given up")
child.ignore(State, Asked, because="the handshake is over")
child.ignore(Absent, Leave | Retire | EndChild | AskToUnload | Withdraw, because="the child has gone")
child.refuse(Retiring | Ending, Join, because="the registry gives it no new run")
child.refuse(State, ShutDown, because="only the child itself says so")
child.refuse(Absent, Probed | OutputClosed | ChildExited, because="a child's exit is its last event")
