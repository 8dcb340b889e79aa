"""Who owns a thread.

O1  A thread has at most one owning run.
O2  The run that owns a thread may claim it again.
O3  An owner whose child is dead is removed, unless its run is active and so looks for another child (C4).
    The lease hears of the exit itself and never compares pids.
O4  An owner with no child is removed after 45 s, and only if its run is no longer active.
O5  The thread is unloaded before the lease is released. A failed unload is reported, and releases it too.
L1  After a stop that could not be confirmed, the thread stays owned until it closes or its child exits.
"""

from everypath.machines.signals import (
    Bind,
    Claim,
    Denied,
    Freed,
    Granted,
    IsRunActive,
    LetGo,
    OfRun,
    Release,
    Released,
    RunInactive,
    Strand,
    Unload,
    Unloaded,
    UnloadThread,
)
from everypath.machines.wire import ChildExited, ThreadClosed
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State

UNBOUND = Delay("lease_without_child", 45)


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


owner_lease = Machine("owner-lease", initial=Free, idle=Free)


def by_owner(state: Owned, event: OfRun) -> bool:
    return event.run == state.run


def its_child(state: Bound, event: ChildExited | ThreadClosed | Unloaded) -> bool:
    return event.child == state.child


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


@owner_lease.on(when=its_child)
def lose_child(state: Held, event: ChildExited) -> Next[Reserved, IsRunActive]:
    return Reserved(state.thread, state.run), IsRunActive(state.thread, state.run)


@owner_lease.after(UNBOUND)
def suspect(state: Reserved) -> Next[Reserved, IsRunActive]:
    return state, IsRunActive(state.thread, state.run)


@owner_lease.on(when=by_owner)
def remove_inactive(state: Reserved, event: RunInactive) -> Free:
    return Free()


@owner_lease.on(when=by_owner)
def release(state: Held, event: Release) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run)


@owner_lease.on(when=by_owner)
def release_without_child(state: Reserved, event: LetGo) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run)


@owner_lease.on(when=by_owner)
def unload(state: Held, event: Unload) -> Next[Unloading, UnloadThread]:
    unloading = Unloading(state.thread, state.run, state.child)
    return unloading, UnloadThread(state.child, state.thread, state.run, force=False)


@owner_lease.on(when=its_child)
def unloaded(state: Unloading, event: Unloaded) -> Next[Free, Released]:
    return Free(), Released(state.thread, state.run, event.failure)


@owner_lease.on(when=by_owner)
def strand(state: Held, event: Strand) -> Next[Stranded, Released]:
    return Stranded(state.thread, state.run, state.child), Released(state.thread, state.run)


@owner_lease.on(when=its_child)
def gone_at_last(state: Stranded, event: ThreadClosed | ChildExited) -> Free:
    return Free()


@owner_lease.on_exit
def announce(state: Owned) -> Freed:
    return Freed(state.thread, state.run)


owner_lease.refuse(State, Bind | LetGo, because="only the owner names its child or lets go, and once")
owner_lease.ignore(State, RunInactive, because="that run is not an owner without a child")
owner_lease.ignore(State, ChildExited | ThreadClosed | Unloaded, because="the lease is not waiting for it")
