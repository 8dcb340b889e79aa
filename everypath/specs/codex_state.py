"""What Codex knows of one thread. The thread outlives the processes that load it."""

from typing import Any, Literal

from everypath.machines.terms import Access, TurnStatus
from everypath.machines.wire import Asked, FromChild, Sighted, ThreadIdle
from everypath.runtime.values import Event, State, Value, replace
from everypath.specs.codex_process import Relay

type GoalStatus = Literal["active", "paused", "complete", "blocked"]
SUBAGENT = "subagent"


class Stored(Value):
    """What is on disk, and how this Codex behaves."""

    name: str
    fork: bool = False
    announces: bool = True
    """Whether a goal's turns are announced. The fork need not."""
    parent: str | None = None
    has_subagent: bool = False
    locked: bool = False
    """A process of someone else's has the thread."""
    saved: bool = True
    """A thread is saved with its first turn or its goal. Until then it cannot be resumed."""
    turns: tuple[TurnStatus | Literal["lost"], ...] = ()
    """Those that have ended."""
    goal: GoalStatus | None = None
    heard: tuple[tuple[str, str | None], ...] = ()
    """Each message that the model has been given, with the turn under which history lists it."""
    requests: int = 0

    @property
    def turn(self) -> str:
        """The id of the turn that runs, or of the next."""
        return f"{self.name}{len(self.turns)}"

    @property
    def messages(self) -> list[str]:
        return [message for message, _ in self.heard]


class Session(Value):
    child: int
    access: Access
    subscribed: bool = True
    asked: frozenset[Asked] = frozenset()


class Thread(State):
    stored: Stored


class Unloaded(Thread): ...


class Loaded(Thread):
    session: Session


class Idle(Loaded):
    due: bool = False
    """It is about to start a turn by itself. A pause comes too late for that."""


class InTurn(Loaded):
    inputs: tuple[str, ...] = ()
    """Messages that it has accepted, and not yet given to the model."""
    doomed: bool = False


class Pending(InTurn):
    """The turn has been accepted but not announced."""


class Running(InTurn): ...


class Ending(Loaded):
    """History has the turn's end, but the client has not been told."""


class Wake(Event):
    """The parent spawns this subagent."""

    thread: str
    session: Session


def store[T: Thread](state: T, **changes: object) -> T:
    return replace(state, stored=replace(state.stored, **changes))


def note[L: Loaded](state: L, **changes: object) -> L:
    return replace(state, session=replace(state.session, **changes))


def tell[Said: FromChild](state: Loaded, *events: Said) -> tuple[Said, ...]:
    """A client that has unsubscribed hears nothing of turns and items."""
    return events if state.session.subscribed else ()


def broadcast(state: Loaded, event: FromChild) -> FromChild | Relay:
    """An unsubscribed thread has little left to say. If it waited for room, a client that polls could starve it."""
    return event if state.session.subscribed else Relay(event.child, event)


def status(state: Loaded, *, running: bool) -> tuple[FromChild | Relay, ...]:
    child, thread = state.session.child, state.stored.name
    if state.stored.parent:
        return (broadcast(state, Sighted(child, thread, running)),)
    return () if running else (broadcast(state, ThreadIdle(child, thread)),)


def move[T: Thread](state: T, *events: Any) -> tuple[T, *tuple[Any, ...]]:
    """A type checker cannot follow two `*` in one tuple. The machine still checks each event as it is emitted."""
    return state, *events
