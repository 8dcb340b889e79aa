"""The bounds of a search: how often each thing may happen in it, and how many faults.

The models of Codex and of the users can do anything at any time, but say `Spend` when they do. A move that spends
what is not left is not made.

A missed deadline counts as a fault too, `late`, which can strike any deadline at any moment. So a search with no
faults shows that nothing waits for one. Where another fault leaves the client waiting, that wait's deadline is free.
"""

from everypath.machines.application import Overdue
from everypath.machines.wire import Request
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, State, replace

EVERY_DEADLINE = "every deadline"
EXCUSES = {
    "deaf": frozenset({"deaf", "the interrupt", "the unload"}),
    "lost completion": frozenset({"the end of a turn", "the end of a failed turn"}),
    "false idle": frozenset({"the end of a turn"}),
    "stale history": frozenset({"the end of a turn"}),
    "unanswered": frozenset({"the interrupt", "the end of the subagents"}),
    "hang": frozenset({EVERY_DEADLINE}),
}
DELAYING = frozenset({"late", *EXCUSES})
FAULTS = DELAYING | {"crash", "overload", "refusal", "early events", "impostor", "eviction", "error without status"}


class Spend(Event):
    what: str
    dropped: Request | None = None


class Allowed(State):
    left: tuple[str, ...] = ()
    kinds: frozenset[str] = frozenset()
    """The faults that may happen."""
    faults: int = 0
    faulted: bool = False
    excused: frozenset[str | Request] = frozenset()


allowance = Machine("allowance", initial=Allowed, idle=Allowed)


def is_excused(state: Allowed, event: Spend | Overdue) -> bool:
    return event.what in state.excused or (
        isinstance(event, Overdue) and not state.excused.isdisjoint((EVERY_DEADLINE, event.request))
    )


def may_fault(state: Allowed, event: Spend | Overdue) -> bool:
    return state.faults > 0 and (event.what if isinstance(event, Spend) else "late") in state.kinds


allowance.ignore(Allowed, Spend | Overdue, when=is_excused, because="it follows from an earlier fault")


@allowance.on(when=lambda state, event: event.what in state.left)
def spend(state: Allowed, event: Spend) -> Allowed:
    index = state.left.index(event.what)
    return replace(state, left=state.left[:index] + state.left[index + 1 :])


@allowance.on(when=may_fault)
def fault(state: Allowed, event: Spend | Overdue) -> Allowed:
    dropped = {event.dropped} if isinstance(event, Spend) and event.dropped else set()
    excused = state.excused | EXCUSES.get(event.what, frozenset()) | dropped
    return replace(state, faults=state.faults - 1, faulted=True, excused=excused)


allowance.block(Allowed, Spend | Overdue, because="it is past the bounds of this search")
