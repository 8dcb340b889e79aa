"""The bounds of a search: how often each thing may happen in it, and how many faults.

The models of Codex and of the users can do anything at any time, but say `Spend` when they do. A move that spends
what is not left is not made.

A missed deadline counts as a fault too. So a search with no faults shows that nothing waits for a deadline, and
after any fault that can delay Codex, every deadline may pass at any moment.
"""

from everypath.machines.application import Overdue
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, State, replace

DELAYING = frozenset({"late", "hang", "deaf", "unanswered", "lost completion"})
FAULTS = DELAYING | {"crash", "overload", "refusal", "early events", "impostor"}


class Spend(Event):
    what: str


class Allowed(State):
    left: tuple[str, ...] = ()
    kinds: frozenset[str] = frozenset()
    """The faults that may happen."""
    faults: int = 0
    slow: bool = False
    faulted: bool = False


allowance = Machine("allowance", initial=Allowed, idle=Allowed)


def fault(state: Allowed, kind: str) -> Allowed:
    return replace(state, faults=state.faults - 1, slow=state.slow or kind in DELAYING, faulted=True)


def may_fault(state: Allowed, kind: str) -> bool:
    return state.faults > 0 and kind in state.kinds


@allowance.on(when=lambda state, event: event.what in state.left)
def spend(state: Allowed, event: Spend) -> Allowed:
    index = state.left.index(event.what)
    return replace(state, left=state.left[:index] + state.left[index + 1 :])


@allowance.on(when=lambda state, event: may_fault(state, event.what))
def spend_fault(state: Allowed, event: Spend) -> Allowed:
    return fault(state, event.what)


allowance.ignore(Allowed, Overdue, when=lambda state, event: state.slow, because="Codex is slow by now")


@allowance.on(when=lambda state, event: may_fault(state, "late"))
def be_late(state: Allowed, event: Overdue) -> Allowed:
    return fault(state, "late")


allowance.block(Allowed, Spend | Overdue, because="it is past the bounds of this search")
