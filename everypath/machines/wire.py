"""What passes between the client and a child. The adapter and the specs' model of Codex both speak this."""

from typing import ClassVar, Literal, Self

from everypath.machines.terms import Access, Failure, Payload, RequestId, TurnStatus
from everypath.runtime.values import Effect, Event

# Replies, as the machine that asked hears them


class Reply(Event):
    child: int
    run: str
    thread: str


class Failed(Reply):
    failure: Failure


class Initialized(Reply): ...


class HandshakeFailed(Failed): ...


class ThreadOpened(Reply):
    access: Access | None
    """The level that the thread's settings amount to, if any."""


class OpenFailed(Failed): ...


class TurnAccepted(Reply):
    turn: str


class StartFailed(Failed): ...


class TurnFound(Reply):
    status: TurnStatus | Literal["running", "missing"]
    snapshot: Payload = None


class FindFailed(Failed): ...


class StatusRead(Reply):
    running: bool


class StatusFailed(Failed): ...


class Unsubscribed(Reply):
    loaded: bool
    """If so, `ThreadClosed` follows once no turn runs."""


class UnloadFailed(Failed): ...


# Requests. Each is its own id: a run asks the same thing again only after an answer.


class Request(Event):
    child: int
    run: str
    thread: str
    fails: ClassVar[type[Failed] | None] = None

    @property
    def request(self) -> Self:
        return self


class Initialize(Request):
    fails = HandshakeFailed


class OpenThread(Request):
    """`thread/start` or `thread/resume`."""

    access: Access
    fails = OpenFailed


class StartTurn(Request):
    override: Access | None
    fails = StartFailed


class FindTurn(Request):
    turn: str
    fails = FindFailed


class ReadStatus(Request):
    fails = StatusFailed


class Interrupt(Request):
    """Its answer proves nothing either way, so nobody hears it."""

    turn: str | None
    """None means whichever turn is active, even one that has not been announced."""


class Unsubscribe(Request):
    fails = UnloadFailed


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


class Resolved(FromChild):
    request: RequestId


class Notice(FromChild):
    """A notification about a thread. Its payload is what the application is shown."""

    thread: str
    payload: Payload


class TurnNotice(Notice):
    turn: str


class TurnStarted(TurnNotice): ...


class TurnCompleted(TurnNotice):
    status: TurnStatus


class FatalError(TurnNotice):
    """An `error` after which Codex does not retry. One with a retry is ordinary, so it is `Streamed`."""


class Streamed(Notice):
    """A stretch of ordinary notifications: items, deltas, usage."""

    turn: str | None


class ThreadIdle(Notice): ...


class ThreadClosed(FromChild):
    thread: str


class OutputClosed(FromChild):
    """Nothing more can be read from the child, although it may be alive."""

    detail: Payload = None


class ChildExited(FromChild):
    """The child and all of its descendants are dead. It is a child's last event."""

    detail: Payload = None
