"""Gets a thread out of its child, which frees Codex's writer lock and ends the thread's commands.

O5  Released Codex is unsubscribed from, and then closes the thread. The fork is asked to unload it.
    Only the thread's closing, or the child's exit, counts as success. A refusal is retried until the deadline,
    since history can show a turn's end before Codex is done with it.
L2  A thread does not close while a turn runs, and a goal can start one that is no longer announced. So a forced
L4  unload interrupts whatever runs, and repeats both requests 250 ms after each answer.
"""

from everypath.machines.application import Overdue
from everypath.machines.signals import AskToUnload, Unloaded, UnloadThread
from everypath.machines.terms import Failure
from everypath.machines.wire import ChildExited, Interrupt, ThreadClosed, UnloadFailed, Unsubscribed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State

DEADLINE = Delay("unload", 5)
FORCED_DEADLINE = Delay("stop_unload", 2.5)
REPEAT = Delay("unload_repeat", 0.25)

SILENT, STUCK = Failure("timeout", "the unload"), Failure("stuck", "the unload")


class Absent(State): ...


class Unloading(State):
    order: UnloadThread
    failure: Failure
    """What to report if the deadline passes."""


class Asking(Unloading): ...


class Closing(Unloading): ...


class Refused(Unloading): ...


unloading = Machine("unloading", initial=Absent)


def forced(state: Unloading) -> bool:
    return state.order.force


def worth_repeating(state: Asking, event: UnloadFailed) -> bool:
    return event.failure.cause != "timeout"


def over(state: Unloading, failure: Failure | None) -> tuple[Absent, Unloaded]:
    return Absent(), Unloaded(state.order.child, state.order.thread, failure)


def too_late(state: Unloading) -> tuple[Absent, Unloaded, Overdue]:
    return *over(state, state.failure), Overdue("the unload")


@unloading.on
def begin(state: Absent, event: UnloadThread) -> Asking:
    return Asking(event, SILENT)


@unloading.on_entry
def ask(state: Asking) -> tuple[Interrupt | AskToUnload, ...]:
    order = state.order
    request = AskToUnload(order.child, order.thread, order.run)
    return (Interrupt(order.child, order.run, order.thread, None), request) if order.force else (request,)


@unloading.on(when=lambda state, event: not event.loaded)
def not_loaded(state: Asking, event: Unsubscribed) -> Next[Asking, ThreadClosed]:
    return state, ThreadClosed(event.child, event.thread)


@unloading.on
def await_closing(state: Asking, event: Unsubscribed) -> Closing:
    return Closing(state.order, STUCK)


@unloading.on(when=worth_repeating)
def refused_for_now(state: Asking, event: UnloadFailed) -> Refused:
    return Refused(state.order, event.failure)


@unloading.on
def unanswered(state: Asking, event: UnloadFailed) -> Next[Absent, Unloaded]:
    return over(state, event.failure)


@unloading.after(REPEAT, when=lambda state: forced(state) or isinstance(state, Refused))
def repeat(state: Closing | Refused) -> Asking:
    return Asking(state.order, state.failure)


@unloading.on
def closed(state: Unloading, event: ThreadClosed | ChildExited) -> Next[Absent, Unloaded]:
    return over(state, None)


@unloading.after(DEADLINE, when=lambda state: not forced(state))
def time_out(state: Unloading) -> Next[Absent, Unloaded | Overdue]:
    return too_late(state)


@unloading.after(FORCED_DEADLINE, when=forced)
def time_out_forced(state: Unloading) -> Next[Absent, Unloaded | Overdue]:
    return too_late(state)


unloading.ignore(Unloading, UnloadThread, because="it is being unloaded")
unloading.ignore(State, Unsubscribed | UnloadFailed | ThreadClosed | ChildExited, because="nothing waits for it")
