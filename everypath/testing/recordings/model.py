"""The specs' model of Codex, for one thread and with no faults, and how much of what it says is compared."""

from collections.abc import Callable, Iterable, Iterator
from itertools import product
from typing import get_args

from everypath.checker.following import Belief, Follower
from everypath.checker.spec import Spec
from everypath.machines import wire
from everypath.machines.terms import Access, Failure
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, State, replace
from everypath.specs.allowance import FAULTS, Spend
from everypath.specs.codex_process import Serving, codex_process
from everypath.specs.codex_state import Idle, Running, Session, Stored, Thread, Unloaded
from everypath.specs.codex_thread import codex_thread

THREAD, PARENT = "t", "parent"
"""Every thread is followed on its own, under one name, so that what is learnt from one serves the next."""
NAMELESS = ""
"""A message that was sent with no id, and so has no echo."""
COMPACTION = "compaction"
LEVELS: tuple[Access | None, ...] = (*get_args(Access.__value__), None)


class _Healthy(State): ...


_no_faults = Machine("no faults", initial=_Healthy, idle=_Healthy)
_no_faults.block(_Healthy, Spend, when=lambda state, event: event.what in FAULTS, because="it is an injected fault")
_no_faults.ignore(_Healthy, Spend, because="a recording has no bounds")


def follower() -> Follower:
    spec = Spec("Codex")
    spec.add(codex_thread, Unloaded(Stored(THREAD)))
    spec.add(codex_process, Serving(0, fork=False, has_asked=True))
    spec.add(_no_faults)
    return Follower(spec, view)


def view(event: Event) -> Event | None:
    """An event of the model's or of the adapter's, without its payloads. None if it is not compared."""
    match event:
        case wire.Streamed(turn=None):
            return None
        case wire.Echoed():
            return None if event.message == NAMELESS else event
        case wire.Notice():
            return replace(event, payload=None)
        case wire.Asked():
            return replace(event, listed=frozenset(), body=None, is_approval=True)
        case wire.Response(result=Failure() as failure):
            return replace(event, result=Failure(failure.cause))
        case wire.Response(result=wire.TurnFound() as found):
            return replace(event, result=replace(found, newest=True, snapshot=None))
        case wire.Response(result=wire.TurnAccepted(run=run) as accepted) if run == COMPACTION:
            return replace(event, result=replace(accepted, turn=None))
    return event if isinstance(event, wire.FromChild) else None


def threads(belief: Belief) -> Iterator[Thread]:
    return (values[0] for values, _ in belief.cases)


def settled(belief: Belief) -> bool:
    """Whether the recording has shown all that the model has said."""
    return not any(owed for _, owed in belief.cases)


def revised(belief: Belief, change: Callable[[Thread], Iterable[Thread]]) -> Belief:
    cases = (((after, *values[1:]), owed) for values, owed in belief.cases for after in change(values[0]))
    return Belief(frozenset(cases), belief.unsure)


def unheard(belief: Belief) -> Belief:
    """What a process says just before it is killed may never be read."""
    return Belief(frozenset((values, ()) for values, _ in belief.cases), belief.unsure)


def new(fork: bool) -> list[Stored]:
    return [Stored(THREAD, fork, announces, saved=False) for announces in {True, not fork}]


def old(fork: bool) -> list[Stored]:
    """All that a thread from before the recording may be, or that there is none. Its history is one turn."""
    kinds = product(new(fork), (None, "active", "paused"), (None, PARENT))
    stored = [replace(one, saved=True, turns=("completed",), goal=goal, parent=parent) for one, goal, parent in kinds]
    return stored + [replace(one, turns=("lost",)) for one in new(fork)]


def loaded(stored: Stored, child: int) -> Iterator[Thread]:
    """What it may be doing where an excerpt begins."""
    for level in LEVELS:
        session = Session(child, level)  # type: ignore[arg-type]
        yield from (Idle(stored, session, due) for due in (False, True))
        yield from (Running(stored, session, (), doomed) for doomed in (False, True))
