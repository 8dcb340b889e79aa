"""Whether a thread that no run opened is at work.

R8  It no longer counts as running 5 s after an error without retry.

A new one is first seen idle, just before its first turn, so it counts as running for that long too.
"""

from everypath.machines.application import Overdue
from everypath.machines.signals import Appeared, Identify, Stirred, Vanished
from everypath.machines.wire import ChildExited, FatalError, Sighted, ThreadClosed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State

FADE = Delay("subagent_without_turn", 5)


class Absent(State): ...


class Loaded(State):
    child: int
    thread: str


class Running(Loaded): ...


class Fading(Loaded): ...


class New(Fading): ...


class Failing(Fading): ...


class Resting(Loaded): ...


subagent = Machine("subagent", initial=Absent, idle=Resting)


def running(state: State, event: Sighted) -> bool:
    return event.running


@subagent.on
def appear(state: Absent, event: Sighted) -> Next[Running | New, Appeared | Identify]:
    after = (Running if event.running else New)(event.child, event.thread)
    return after, Appeared(event.child, event.thread), Identify(event.child, event.thread)


@subagent.on(when=running)
def work(state: Fading | Resting, event: Sighted) -> Running:
    return Running(state.child, state.thread)


@subagent.on(when=lambda state, event: not event.running)
def rest(state: Running, event: Sighted) -> Resting:
    return Resting(state.child, state.thread)


@subagent.on
def fail(state: Running, event: FatalError) -> Failing:
    return Failing(state.child, state.thread)


@subagent.after(FADE)
def fade(state: Failing) -> Resting:
    return Resting(state.child, state.thread)


@subagent.after(FADE)
def never_start(state: New) -> Next[Resting, Overdue]:
    return Resting(state.child, state.thread), Overdue("a subagent's first turn")


@subagent.on_entry
def rests(state: Resting) -> Stirred:
    return Stirred(state.child, state.thread, running=False)


@subagent.on_entry
def runs(state: Running) -> Stirred:
    return Stirred(state.child, state.thread, running=True)


@subagent.on
def close(state: Loaded, event: ThreadClosed) -> Next[Absent, Vanished]:
    return Absent(), Vanished(state.child, state.thread)


@subagent.on
def die(state: Loaded, event: ChildExited) -> Absent:
    return Absent()


subagent.ignore(State, Sighted | FatalError | ThreadClosed | ChildExited, because="it changes nothing")
