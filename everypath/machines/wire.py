"""What passes between the client and a child. The adapter and the specs' model of Codex both speak this."""

from typing import ClassVar, Literal, Self

from everypath.machines.terms import Access, Failure, Payload, RequestId, TurnStatus
from everypath.runtime.values import Effect, Event


class Reply(Event):
    """The answer to a request, as the machine that asked hears it."""

    child: int
    run: str
    thread: str


class Request(Event):
    """Each is its own id: a run asks the same thing again only after an answer."""

    child: int
    run: str
    thread: str
    fails: ClassVar[type[Failed] | None] = None

    @property
    def request(self) -> Self:
        return self


class Failed(Reply):
    failure: Failure
    request: Request


# The child


class Initialized(Reply): ...


class HandshakeFailed(Failed): ...


class Initialize(Request):
    fails = HandshakeFailed


class Probed(Reply):
    fork: bool


class Probe(Request):
    """Does the child have the fork's methods?"""


class Done(Reply):
    result: Payload = None


class NotDone(Failed): ...


class Perform(Request):
    """The one request of an errand or a chore."""

    fails = NotDone


# Threads


class ThreadOpened(Reply):
    access: Access | None
    """The level that the thread's settings amount to, if any."""


class OpenFailed(Failed): ...


class OpenThread(Request):
    """`thread/start`, `thread/fork` or `thread/resume`."""

    access: Access
    anew: bool = False
    fails = OpenFailed


class StatusRead(Reply): ...


class StatusFailed(Failed): ...


class ReadStatus(Request):
    fails = StatusFailed


class ParentRead(Reply):
    of: str
    parent: str | None


class ParentFailed(Failed): ...


class ReadParent(Request):
    of: str
    fails = ParentFailed


class Unsubscribed(Reply):
    loaded: bool
    """If so, `ThreadClosed` follows once no turn runs."""


class UnloadFailed(Failed): ...


class Unsubscribe(Request):
    fails = UnloadFailed


class UnloadNow(Request):
    """The fork's `thread/unload`."""

    fails = UnloadFailed


# Turns


class TurnAccepted(Reply):
    turn: str | None
    """A compaction's is not told."""

    @property
    def message(self) -> str:
        return self.run


class StartFailed(Failed):
    @property
    def message(self) -> str:
        return self.run


class StartTurn(Request):
    override: Access | None
    has_message: bool
    fails = StartFailed

    @property
    def message(self) -> str:
        return self.run


class Interrupt(Request):
    """Its answer proves nothing either way, so nobody hears it."""

    turn: str | None
    """None means whichever turn is active, even one that has not been announced."""


class TurnFound(Reply):
    turn: str
    status: TurnStatus | Literal["running", "missing"]
    newest: bool = True
    snapshot: Payload = None


class FindFailed(Failed): ...


class FindTurn(Request):
    turn: str
    fails = FindFailed


class TurnsListed(Reply):
    after: str | None
    turns: tuple[str, ...]


class LastTurnFound(Reply):
    turn: str | None


class ListFailed(Failed): ...


class ListTurns(Request):
    """The turns that follow one, oldest first."""

    after: str | None
    fails = ListFailed


class FindLastTurn(Request):
    """The newest turn that has ended."""

    fails = ListFailed


# Steering


class AboutMessage(Request):
    turn: str
    message: str


class MessageFailed(Failed):
    request: AboutMessage

    @property
    def message(self) -> str:
        return self.request.message


class SteerFailed(MessageFailed): ...


class SteerTurn(AboutMessage):
    """Success only means that the message is queued, so nobody hears it."""

    fails = SteerFailed


class Detached(Reply):
    message: str
    result: Literal["detached", "applied", "blocked", "unsupported"]


class DetachFailed(MessageFailed): ...


class Detach(AboutMessage):
    """The fork's `turn/detachPendingInputForReplay`."""

    fails = DetachFailed


# Goals


class GoalRead(Reply):
    active: bool


class GoalFailed(Failed): ...


class GetGoal(Request):
    fails = GoalFailed


class GoalSet(Reply):
    active: bool


class SetFailed(Failed): ...


class SetGoal(Request):
    fails = SetFailed


class GoalPaused(Reply): ...


class PauseFailed(Failed): ...


class PauseGoal(Request):
    fails = PauseFailed


# To a child


class ToChild(Effect):
    child: int


class Spawn(ToChild): ...


class Send(ToChild):
    request: Request


class ConfirmHandshake(ToChild): ...


class Answer(ToChild):
    """The answer to one of Codex's requests."""

    request: RequestId
    thread: str | None
    body: Payload
    decision: str
    content: Payload = None


class CloseStdin(ToChild): ...


class Terminate(ToChild): ...


class Kill(ToChild): ...


# From a child


class FromChild(Event):
    child: int


class Response(FromChild):
    request: Request
    result: Reply | Failure | None

    @property
    def run(self) -> str:
        return self.request.run


class Asked(FromChild):
    """A request from Codex, which waits for an `Answer`."""

    request: RequestId
    thread: str | None
    turn: str | None
    listed: frozenset[str]
    """The decisions that it offers and that this client knows how to send."""
    body: Payload
    """Equal for two requests exactly if they ask the same thing."""
    is_approval: bool = True
    """It asks for leave, rather than for data."""


class Resolved(FromChild):
    request: RequestId


class FromThread(FromChild):
    thread: str


class Notice(FromThread):
    """A notification whose payload is what the application is shown."""

    turn: str | None
    payload: Payload


class Streamed(Notice):
    """A stretch of ordinary notifications: items, deltas, usage."""


class TurnNotice(Notice):
    turn: str


class TurnStarted(TurnNotice): ...


class TurnCompleted(TurnNotice):
    status: TurnStatus


class FatalError(TurnNotice):
    """An `error` after which Codex does not retry. One with a retry is ordinary, so it is `Streamed`."""


class Echoed(FromThread):
    """The message is in the thread, so the model gets it."""

    message: str


class GoalChanged(FromThread):
    active: bool


class ThreadIdle(FromThread): ...


class Sighted(FromThread):
    """The status of a loaded thread that this client did not open."""

    running: bool


class ThreadClosed(FromThread): ...


class OutputClosed(FromChild):
    """Nothing more can be read from the child, although it may be alive."""


class ChildExited(FromChild):
    """The child and all of its descendants are dead. It is a child's last event."""

    detail: Payload = None
