"""Witnesses of the agent lock. They see only what passes between the machines, and stop at the first broken rule."""

from everypath.machines import agent_core as core
from everypath.machines import agent_lock as run
from everypath.machines.agent_core import Lock
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State, replace
from everypath.specs.agent_world import CoreCall, Crash, Gone, Read, Revision, Stall

ONE_OWNER = "a lock is granted only while there is none, and goes only by its owner's stop or by expiry"
FENCED = "a change needs the lock, or for a person that there is none"
NO_LOST_UPDATE = "a lock or a change needs the current revision, and revisions have no gap"
TRUE_DENIAL = "a denial names its true cause"

HALTED = "after cancellation, the deadline or a failure nothing new is begun"
SILENT = "a run that has ended orders nothing"
IN_ORDER = "a command goes resume, execute with a heartbeat, stop"
OWN_LOCK = "each command has a lock of its own"
SEEN = "a command expects the revision that its provider was shown"
STOPPED = "every lock is stopped before the run goes on or ends"
ERRORS = "a run ends with all its errors, the command's first and the clean-up's last"
GOES_ON = "a refusal goes back to the provider, and only the provider ends a run that has no error"
KEPT_ALIVE = "a lock does not expire while its holder is well"


class Broken(State):
    promise: str


def unless[S: State](state: S, *checks: tuple[object, str]) -> S | Broken:
    """`state`, unless a check fails."""
    return next((Broken(promise) for holds, promise in checks if not holds), state)


# The ledger follows the core.


class Ledger(State):
    revision: int = 0
    holder: Lock | None = None
    asked: core.Resume | core.Renew | core.Commit | core.Release | core.Edit | None = None


ledger = Machine("ledger", initial=Ledger, final=Broken, idle=Ledger)


@ledger.on
def tell(state: Ledger, event: Read) -> Next[Ledger, Revision]:
    return state, Revision(state.revision)


@ledger.on
def asked(state: Ledger, event: core.Resume | core.Renew | core.Commit | core.Release | core.Edit) -> Ledger:
    return replace(state, asked=event)


def rightful(state: Ledger) -> bool:
    if isinstance(state.asked, core.Renew | core.Commit | core.Release):
        return state.asked.lock == state.holder
    return state.holder is None


def current(state: Ledger) -> bool:
    return not isinstance(state.asked, core.Resume | core.Commit | core.Edit) or state.asked.revision == state.revision


@ledger.on
def granted(state: Ledger, event: core.Granted) -> Ledger | Broken:
    return unless(Ledger(state.revision, event.lock), (rightful(state), ONE_OWNER), (current(state), NO_LOST_UPDATE))


@ledger.on
def renewed(state: Ledger, event: core.Renewed) -> Ledger | Broken:
    return unless(replace(state, asked=None), (rightful(state), ONE_OWNER))


@ledger.on
def committed(state: Ledger, event: core.Committed) -> Ledger | Broken:
    follows = current(state) and event.revision == state.revision + 1
    return unless(Ledger(event.revision, state.holder), (rightful(state), FENCED), (follows, NO_LOST_UPDATE))


@ledger.on
def released(state: Ledger, event: core.Released) -> Ledger | Broken:
    return unless(Ledger(state.revision), (rightful(state), ONE_OWNER))


@ledger.on
def denied(state: Ledger, event: core.Denied) -> Ledger | Broken:
    outsider = isinstance(state.asked, core.Resume | core.Edit)
    true = {
        core.REVISION_CONFLICT: not current(state),
        core.PROJECT_LOCKED: outsider and current(state) and not rightful(state),
        core.LOCK_LOST: not outsider and not rightful(state),
    }
    return unless(replace(state, asked=None), (true[event.code], TRUE_DENIAL))


@ledger.on
def expired(state: Ledger, event: core.Expired) -> Ledger:
    return Ledger(state.revision)


# An auditor follows one run.


class Auditing(State):
    agent: str
    call: type[run.Order] | None = None
    """What the caller's thread is waiting for."""
    shown: int | None = None
    read: int | None = None
    lock: Lock | None = None
    """The lock of the command in hand."""
    may_execute: bool = False
    owes_stop: bool = False
    beating: bool = False
    refused: bool = False
    concluded: bool = False
    unwell: bool = False
    """Whether a thread has stalled during this command, which excuses an expiry."""
    troubles: frozenset[run.Cause] = frozenset()


class Over(State): ...


auditor = Machine("auditor", initial=Auditing, final=Broken | Gone, idle=Auditing | Over)


def troubled(state: Auditing, cause: run.Cause) -> Auditing:
    return replace(state, troubles=state.troubles | {cause})


def free_to_go_on(state: Auditing) -> tuple[tuple[bool, str], ...]:
    return (not state.troubles, HALTED), (not state.owes_stop, STOPPED)


@auditor.on
def thinks(state: Auditing, event: run.Think) -> Auditing | Broken:
    shown = state.read if state.shown is None else state.shown
    return unless(Auditing(state.agent, None, shown, state.read), *free_to_go_on(state))


@auditor.on
def hears(state: Auditing, event: run.Answered) -> Auditing:
    return state if event.continued else replace(state, shown=state.read)


@auditor.on
def concludes(state: Auditing, event: run.Concluded) -> Auditing:
    return replace(state, concluded=True)


@auditor.on
def reads(state: Auditing, event: run.TakeCall | run.Inspect | run.View) -> Auditing | Broken:
    call = None if isinstance(event, run.TakeCall) else type(event)
    return unless(Auditing(state.agent, call, state.shown, state.read), *free_to_go_on(state))


@auditor.on
def wants(state: Auditing, event: run.WantsCommand) -> Auditing:
    return replace(state, lock=event.lock)


@auditor.on
def resumes(state: Auditing, event: run.ResumeAgent) -> Auditing | Broken:
    return unless(
        replace(state, call=run.ResumeAgent, owes_stop=True),
        *free_to_go_on(state),
        (event.lock == state.lock, OWN_LOCK),
        (event.revision == state.shown, SEEN),
    )


@auditor.on
def executes(state: Auditing, event: run.ExecuteCommand) -> Auditing | Broken:
    return unless(
        replace(state, call=run.ExecuteCommand, may_execute=False),
        (not state.troubles, HALTED),
        (state.may_execute and event.lock == state.lock, OWN_LOCK),
        (event.revision == state.shown, SEEN),
    )


@auditor.on
def beats(state: Auditing, event: run.SendHeartbeat) -> Auditing | Broken:
    during_command = state.call is run.ExecuteCommand and event.lock == state.lock
    return unless(replace(state, beating=True), (during_command, IN_ORDER))


@auditor.on
def stops(state: Auditing, event: run.StopAgent) -> Auditing | Broken:
    all_quiet = "interrupt" in state.troubles or not (state.beating or state.call)
    after = replace(state, call=run.StopAgent, may_execute=False, owes_stop=False)
    return unless(after, (all_quiet and event.lock == state.lock, IN_ORDER))


@auditor.on
def learns(state: Auditing, event: run.Outcome) -> Auditing:
    call, after = state.call, replace(state, call=None)
    match event:
        case run.Returned() if call is run.Inspect:
            return replace(after, read=event.revision)
        case run.Returned() if call is run.ExecuteCommand:
            return replace(after, shown=event.revision, read=event.revision)
        case run.Returned():
            return replace(after, may_execute=call is run.ResumeAgent)
        case run.Refused() if call is run.StopAgent:
            return after if event.code == core.LOCK_LOST else troubled(after, "clean-up")
        case run.Refused() if call is run.ExecuteCommand:
            return replace(after, refused=True)
        case run.Refused() if state.shown is not None:
            return replace(after, owes_stop=False)
    return troubled(after, "clean-up" if call is run.StopAgent else "core")


@auditor.on
def beat_over(state: Auditing, event: run.Beat) -> Auditing:
    after = replace(state, beating=False)
    return troubled(after, "heartbeat") if event.failed and "interrupt" not in state.troubles else after


@auditor.on
def suffers(state: Auditing, event: run.Halt | run.Interrupted | run.ProviderFailed) -> Auditing:
    if isinstance(event, run.Halt):
        return troubled(state, event.cause)
    return troubled(state, "interrupt" if isinstance(event, run.Interrupted) else "provider")


@auditor.on
def stalls(state: Auditing, event: Stall) -> Auditing:
    return replace(state, unwell=state.lock is not None)


@auditor.on(when=lambda state, event: event.lock == state.lock)
def loses_lock(state: Auditing, event: core.Expired) -> Auditing | Broken:
    return unless(state, (state.unwell or state.troubles & {"heartbeat", "interrupt"}, KEPT_ALIVE))


@auditor.on
def ends(state: Auditing, event: run.End) -> Over | Broken:
    errors = state.troubles | {"refusal"} if state.refused and "clean-up" in state.troubles else state.troubles
    ranked = [cause for cause in event.causes if cause != "interrupt"]
    in_order = "core" not in ranked[1:] and "clean-up" not in ranked[:-1]
    return unless(
        Over(),
        (not state.owes_stop, STOPPED),
        (set(event.causes) == errors and in_order, ERRORS),
        (errors or state.concluded, GOES_ON),
    )


@auditor.on
def orders_after_end(state: Over, event: CoreCall | run.Think | run.TakeCall | run.End) -> Broken:
    return Broken(SILENT)


@auditor.on
def crashes(state: Auditing, event: Crash) -> Gone:
    return Gone()


auditor.ignore(State, Event, because="no rule speaks of it")
