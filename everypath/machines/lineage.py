"""Which root thread a subagent descends from. Codex does not announce that, so each parent is read in turn.

A4  The descent is proved within 10 s, or not at all.
"""

from everypath.machines.application import Overdue
from everypath.machines.signals import Identify, Placed
from everypath.machines.wire import ChildExited, ParentFailed, ParentRead, ReadParent, ThreadClosed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State, replace

DEADLINE = Delay("lineage", 10)


class Unknown(State): ...


class Tracing(State):
    child: int
    thread: str
    at: str


class Known(State):
    root: str


lineage = Machine("lineage", initial=Unknown, idle=Known)


def asked(state: Tracing, event: ParentRead) -> bool:
    return event.of == state.at


def read_parent(state: Tracing) -> tuple[Tracing, ReadParent]:
    return state, ReadParent(state.child, "", state.thread, state.at)


@lineage.on
def begin(state: Unknown, event: Identify) -> Next[Tracing, ReadParent]:
    return read_parent(Tracing(event.child, event.thread, event.thread))


@lineage.on(when=asked)
def climb(state: Tracing, event: ParentRead) -> Next[Tracing | Known, ReadParent | Placed]:
    if event.parent is None:
        return Known(state.at), Placed(state.child, state.thread, state.at)
    return read_parent(replace(state, at=event.parent))


@lineage.on
def fail(state: Tracing, event: ParentFailed) -> Next[Unknown, Placed]:
    return Unknown(), Placed(state.child, state.thread, None)


@lineage.after(DEADLINE)
def time_out(state: Tracing) -> Next[Unknown, Placed | Overdue]:
    return Unknown(), Placed(state.child, state.thread, None), Overdue("the lineage of a thread")


@lineage.on
def recall(state: Known, event: Identify) -> Next[Known, Placed]:
    return state, Placed(event.child, event.thread, state.root)


@lineage.on
def forget(state: State, event: ThreadClosed | ChildExited) -> Unknown:
    return Unknown()


lineage.ignore(Tracing, Identify, because="the answer goes to everyone")
lineage.ignore(State, ParentRead | ParentFailed, because="that search was given up")
