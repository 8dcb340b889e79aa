"""The project's side of the agent lock: who holds it, at which revision, and until when.

K8   A command is applied only for the lock's owner, and only at the revision that it expects.
K10  A refusal changes nothing, so a failed resume leaves another owner's lock as it was.
K11  A resume at any revision but the current one is a `REVISION_CONFLICT`.
K14  A lock goes by its owner's stop, or by expiry. After that its holder is a stranger, whose heartbeat cannot
     bring it back. Only the expiry reads a clock: a clock that is wrong cannot make two owners.
"""

from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State, Value, replace

EXPIRY = Delay("lock_expiry", 15)

REVISION_CONFLICT = "REVISION_CONFLICT"
PROJECT_LOCKED = "PROJECT_LOCKED"
LOCK_LOST = "LOCK_LOST"


class Lock(Value):
    """One agent's hold on the project, for one command. No `id` is used twice."""

    agent: str
    id: str


class Resume(Event):
    lock: Lock
    revision: int


class Renew(Event):
    lock: Lock


class Commit(Event):
    lock: Lock
    revision: int


class Release(Event):
    lock: Lock


class Edit(Event):
    """A change by an editor that takes no lock, such as a person."""

    revision: int


class Granted(Event):
    lock: Lock


class Renewed(Event): ...


class Committed(Event):
    """The change is to be stored, together with this revision."""

    lock: Lock | None
    revision: int


class Released(Event):
    lock: Lock


class Denied(Event):
    code: str


class Expired(Event):
    lock: Lock


class Project(State):
    revision: int


class Unlocked(Project): ...


class Locked(Project):
    lock: Lock


agent_core = Machine("agent-core", initial=Unlocked(0), idle=Unlocked)


def current(state: Project, event: Resume | Commit | Edit) -> bool:
    return event.revision == state.revision


def by_owner(state: Locked, event: Renew | Commit | Release) -> bool:
    return event.lock == state.lock


def by_owner_and_current(state: Locked, event: Commit) -> bool:
    return by_owner(state, event) and current(state, event)


# Anyone


@agent_core.on(when=current)
def grant(state: Unlocked, event: Resume) -> Next[Locked, Granted]:
    return Locked(state.revision, event.lock), Granted(event.lock)


@agent_core.on(when=current)
def edit(state: Unlocked, event: Edit) -> Next[Unlocked, Committed]:
    return Unlocked(state.revision + 1), Committed(None, state.revision + 1)


@agent_core.on(when=current)
def deny_locked(state: Locked, event: Resume | Edit) -> Next[Locked, Denied]:
    return state, Denied(PROJECT_LOCKED)


@agent_core.on
def deny_stale(state: Project, event: Resume | Edit) -> Next[Project, Denied]:
    return state, Denied(REVISION_CONFLICT)


# The owner


@agent_core.on(when=by_owner, reenter=True)
def renew(state: Locked, event: Renew) -> Next[Locked, Renewed]:
    return state, Renewed()


@agent_core.on(when=by_owner_and_current)
def commit(state: Locked, event: Commit) -> Next[Locked, Committed]:
    return replace(state, revision=state.revision + 1), Committed(event.lock, state.revision + 1)


@agent_core.on(when=by_owner)
def deny_stale_command(state: Locked, event: Commit) -> Next[Locked, Denied]:
    return state, Denied(REVISION_CONFLICT)


@agent_core.on(when=by_owner)
def release(state: Locked, event: Release) -> Next[Unlocked, Released]:
    return Unlocked(state.revision), Released(event.lock)


# Recovery


@agent_core.after(EXPIRY)
def expire(state: Locked) -> Next[Unlocked, Expired]:
    return Unlocked(state.revision), Expired(state.lock)


@agent_core.on
def deny_stranger(state: Project, event: Renew | Commit | Release) -> Next[Project, Denied]:
    return state, Denied(LOCK_LOST)
