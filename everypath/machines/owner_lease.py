"""Who owns a thread.

O1  A thread has at most one owning run.
O2  The run that owns a thread may claim it again.
O3  An owner whose child is dead is removed. The lease hears of the exit itself and never compares pids.
O4  An owner with no child is removed after 45 s, and only if its run is no longer active.
O5  The thread is unloaded before the lease is released. A failed unload is reported, and releases it too.
L1  After a stop that could not be confirmed, the thread stays owned until it closes or its child exits.
"""

from everypath.machines.terms import Failure
from everypath.machines.wire import ChildExited, ThreadClosed, UnloadFailed, Unsubscribe, Unsubscribed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State

UNBOUND = Delay("lease_without_child", 45)
UNLOAD = Delay("unload", 5)


class OfRun(Event):
    thread: str
    run: str


class Claim(OfRun): ...


class Bind(OfRun):
    child: int


class LetGo(OfRun):
    """A run is done with its thread, and waits for `Released`."""


class Unload(LetGo): ...


class Release(LetGo):
    """The thread is closed, was never opened, or is to stay loaded."""


class Strand(LetGo):
    """A turn may still be running on the thread."""


class RunInactive(OfRun): ...


class Granted(OfRun): ...


class Denied(OfRun): ...


class IsRunActive(OfRun): ...


class Released(OfRun):
    failure: Failure | None = None
    """Why the thread could not be unloaded."""


class Free(State): ...


class Owned(State):
    thread: str
    run: str


class Reserved(Owned): ...


class Bound(Owned):
    child: int


class Held(Bound): ...


class Unloading(Bound): ...


class Stranded(Bound): ...


owner_lease = Machine("owner-lease", initial=Free)


def by_owner(state: Owned, event: OfRun | Unsubscribed | UnloadFailed) -> bool:
    return event.run == state.run


def its_child(state: Bound, event: ChildExited | ThreadClosed) -> bool:
    return event.child == state.child


def not_loaded(state: Unloading, event: Unsubscribed) -> bool:
    return by_owner(state, event) and not event.loaded


@owner_lease.on
def grant(state: Free, event: Claim) -> Next[Reserved, Granted]:
    return Reserved(event.thread, event.run), Granted(event.thread, event.run)


@owner_lease.on(when=by_owner)
def grant_again(state: Owned, event: Claim) -> Next[Owned, Granted]:
    return state, Granted(event.thread, event.run)


@owner_lease.on
def deny(state: Owned, event: Claim) -> Next[Owned, Denied]:
    return state, Denied(event.thread, event.run)


@owner_lease.on(when=by_owner)
def bind(state: Reserved, event: Bind) -> Held:
    return Held(state.thread, state.run, event.child)


@owner_lease.after(UNBOUND)
def suspect(state: Reserved) -> Next[Reserved, IsRunActive]:
    return state, IsRunActive(state.thread, state.run)


@owner_lease.on(when=by_owner)
def remove_inactive(state: Reserved, event: RunInactive) -> Free:
    return Free()


@owner_lease.on(when=its_child)
def remove_stale(state: Held | Stranded, event: ChildExited) -> Free:
    return Free()


@owner_lease.on(when=by_owner)
def release(state: Reserved | Held, event: Release) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run)


@owner_lease.on(when=by_owner)
def unload(state: Held, event: Unload) -> Next[Unloading, Unsubscribe]:
    return Unloading(state.thread, state.run, state.child), Unsubscribe(state.child, state.run, state.thread)


@owner_lease.on(when=its_child)
def unloaded(state: Unloading, event: ThreadClosed | ChildExited) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run)


@owner_lease.on(when=not_loaded)
def nothing_to_unload(state: Unloading, event: Unsubscribed) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run)


@owner_lease.on(when=by_owner)
def unload_refused(state: Unloading, event: UnloadFailed) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run, event.failure)


@owner_lease.after(UNLOAD)
def unload_timed_out(state: Unloading) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run, Failure("timeout", Unsubscribe.__name__))


@owner_lease.on(when=by_owner)
def strand(state: Held, event: Strand) -> Next[Stranded, Released]:
    return Stranded(state.thread, state.run, state.child), Released(state.thread, state.run)


@owner_lease.on(when=its_child)
def closed_at_last(state: Stranded, event: ThreadClosed) -> Free:
    return Free()


@owner_lease.on
def already_removed(state: State, event: LetGo) -> Next[State, Released]:
    return state, Released(event.thread, event.run)


owner_lease.refuse(State, Bind, because="only the owner names its child, and once")
owner_lease.ignore(State, RunInactive, because="that run is not an owner without a child")
owner_lease.ignore(
    State, ChildExited | ThreadClosed | Unsubscribed | UnloadFailed, because="the lease is not waiting for it"
)
