"""Looks after a root thread's subagents, on behalf of the latest run that opened it.

A16  It claims the requests of its own thread that have no route.
T3   It claims those of its descendants, and lasts as long as any of them runs. Then it unloads them, as their
     root has been.
L6   A stop has it unload them at once. That is done only when no thread is left that may be one of them.
C5   It belongs to one child. A run that reconnects gets a new one.
"""

from everypath.machines.application import Attend, StandDown
from everypath.machines.signals import (
    Appeared,
    Claimed,
    Connected,
    Identify,
    NoObserver,
    Offer,
    Placed,
    Stirred,
    Sweep,
    Swept,
    UnloadThread,
    Vanished,
)
from everypath.machines.terms import Job
from everypath.machines.wire import ChildExited, ThreadClosed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State, Value, replace

RETRACE = Delay("lineage_repeat", 1)


class Family(Value):
    kin: frozenset[str] = frozenset()
    suspects: frozenset[str] = frozenset()
    """Threads whose root is not known yet."""
    running: frozenset[str] = frozenset()


class Absent(State): ...


class Present(State):
    child: int
    job: Job
    family: Family


class Attending(Present): ...


class Lingering(Present):
    """The root thread has closed."""


class Dismissing(Present): ...


observer = Machine("observer", initial=Absent, idle=Attending)

News = Appeared | Placed | Stirred | Vanished


def learn(state: Present, event: News) -> Family:
    family, one = state.family, {event.subagent}
    if isinstance(event, Appeared):
        return Family(family.kin, family.suspects | one, family.running | one)
    if event.subagent not in family.kin | family.suspects:
        return family
    if isinstance(event, Stirred):
        return replace(family, running=family.running | one if event.running else family.running - one)
    if isinstance(event, Placed) and event.root == state.job.thread:
        return Family(family.kin | one, family.suspects - one, family.running)
    if isinstance(event, Placed) and event.root is None:
        return family
    return Family(family.kin - one, family.suspects - one, family.running - one)


def dismiss(state: Present, family: Family, threads: frozenset[str]) -> Next[Dismissing | Absent, UnloadThread]:
    if not (family.kin or family.suspects):
        return Absent()
    orders = (UnloadThread(state.child, thread, "", force=True) for thread in sorted(threads))
    return Dismissing(state.child, state.job, family), *orders


def sweep_up(
    state: Present, family: Family, threads: frozenset[str]
) -> Next[Dismissing | Absent, UnloadThread | Swept]:
    after = dismiss(state, family, threads)
    return (after, Swept(state.child, state.job.thread)) if isinstance(after, Absent) else after


def linger(state: Present, family: Family) -> Next[Lingering | Dismissing | Absent, UnloadThread]:
    return Lingering(state.child, state.job, family) if family.running else dismiss(state, family, family.kin)


@observer.on
def attend(state: Absent, event: Connected) -> Attending:
    return Attending(event.child, event.job, Family())


@observer.on(reenter=True)
def take_over(state: Present, event: Connected) -> Attending:
    return Attending(event.child, event.job, state.family)


@observer.on_entry
def report(state: Present) -> Attend:
    return Attend(state.job.run, state.child)


@observer.on_exit
def stand_down(state: Present) -> StandDown:
    return StandDown(state.job.run, state.child)


@observer.on
def claim(state: Attending | Lingering, event: Offer) -> Next[Attending | Lingering, Claimed]:
    return state, Claimed(event.child, event.request, state.job)


@observer.on
def pass_by(state: Absent | Dismissing, event: Offer) -> Next[Absent | Dismissing, NoObserver]:
    return state, NoObserver(event.child, event.request)


@observer.on
def keep_track(state: Attending, event: News) -> Attending:
    return replace(state, family=learn(state, event))


@observer.on
def outlive_root(state: Attending, event: ThreadClosed) -> Next[Lingering | Dismissing | Absent, UnloadThread]:
    return linger(state, state.family)


@observer.on
def await_rest(state: Lingering, event: News) -> Next[Lingering | Dismissing | Absent, UnloadThread]:
    return linger(state, learn(state, event))


@observer.on
def sweep(state: Present, event: Sweep) -> Next[Dismissing | Absent, UnloadThread | Swept]:
    return sweep_up(state, state.family, state.family.kin)


@observer.after(RETRACE, when=lambda state: bool(state.family.suspects))
def trace_again(state: Dismissing) -> Next[Dismissing, Identify]:
    """Or one failed look for a parent would leave a subagent loaded for good."""
    return state, *(Identify(state.child, thread) for thread in sorted(state.family.suspects))


@observer.on
def dismiss_newcomers(state: Dismissing, event: News) -> Next[Dismissing | Absent, UnloadThread | Swept]:
    family = learn(state, event)
    return sweep_up(state, family, family.kin - state.family.kin)


@observer.on
def nothing_to_sweep(state: Absent, event: Sweep) -> Next[Absent, Swept]:
    return state, Swept(event.child, event.thread)


@observer.on
def lose_child(state: Present, event: ChildExited) -> Absent:
    return Absent()


observer.ignore(State, Event, because="it has no thread there to look after")
