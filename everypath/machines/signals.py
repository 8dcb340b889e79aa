"""What the client's machines tell each other. A machine never reads another's state."""

from typing import Literal

from everypath.machines.application import OfJob
from everypath.machines.terms import Access, Failure, Job, Outcome, Payload, Reentry, RequestId
from everypath.runtime.values import Event


class OfRun(Event):
    thread: str
    run: str


class OfThread(Event):
    child: int
    thread: str


class OnThread(Event):
    """About a run's thread on one child."""

    child: int
    thread: str
    run: str


# A run's life


class Admit(OfRun):
    """The run is first in the outbox."""


class Begin(OfJob):
    """The run owns its thread."""


class WorkOver(OfRun):
    outcome: Outcome
    left: Literal["nothing", "thread", "turn"]
    """The most that may be left in the child: a loaded thread, or a turn that runs or that a goal would start."""


class Halt(OfRun):
    """The run is being stopped."""

    insist: bool = False


class Insist(OfRun):
    """End the child if it comes to that, even though other runs need it."""


class Standing(OfRun):
    """The outcome that a run which is being stopped has reached by itself, if any."""

    outcome: Outcome | None


class Stopped(OfRun):
    confirmed: bool
    calm: bool
    """The thread is known to have no active goal, or the run never touched it."""


class StopRetrying(Event):
    run: str


class Leave(Event):
    """A run or an errand has ended."""

    run: str


class RunOver(Leave):
    thread: str
    has_message: bool
    failure: Failure | None

    @property
    def message(self) -> str:
        return self.run


# The lease


class Claim(OfRun): ...


class Granted(OfRun): ...


class Denied(OfRun): ...


class Bind(OfRun):
    child: int


class LetGo(OfRun):
    """A run is done with its thread, and waits for `Released`."""


class Unload(LetGo): ...


class Release(LetGo):
    """The thread is closed, was never opened, or is to stay loaded."""


class Strand(LetGo):
    """A turn may still be running on the thread."""


class Released(OfRun):
    failure: Failure | None = None
    """Why the thread could not be unloaded."""


class Freed(OfRun): ...


class IsRunActive(OfRun): ...


class RunInactive(OfRun): ...


# Children


class NeedChild(Event):
    run: str


class Join(Event):
    child: int
    run: str


class ChildReady(Event):
    run: str
    child: int


class ChildLost(Event):
    run: str
    failure: Failure


class Retire(Event):
    child: int


class Retired(Event):
    """The child takes no new run."""

    child: int


class EndChild(OnThread):
    force: bool


class Spared(OfThread): ...


class ShutDown(Event):
    """The last chance to write to the child."""

    child: int


# Opening and unloading a thread


class Connect(OfJob):
    child: int
    reentry: Reentry | None = None


class Connected(OfJob):
    child: int
    access: Access | None
    reentry: Reentry | None


class ConnectFailed(OfRun):
    failure: Failure


class Reconnect(OfJob):
    turn: str | None
    """The turn that was running, if any."""
    last: str | None
    loss: Failure
    goal: bool
    """The run has followed a goal."""


class UnloadThread(OnThread):
    force: bool
    """Interrupt whatever runs on it."""


class AskToUnload(OnThread):
    """The child knows with which method."""


class Unloaded(OfThread):
    failure: Failure | None


# Reading turns


class OpenRoute(OfJob):
    child: int
    reentry: Reentry | None


class Adopt(OfThread):
    """Read these turns, which were not announced, and then say `CaughtUp`."""

    turns: tuple[str, ...]


class StopTurn(OnThread): ...


class Abandon(OfThread): ...


class TurnBegan(OnThread):
    turn: str


class TurnOver(OnThread):
    turn: str
    outcome: Outcome


class CaughtUp(OnThread):
    """Every turn that the reader knows of has ended."""


class GaveUp(OnThread):
    failure: Failure
    left: Literal["nothing", "thread", "turn"]


class RouteLost(OnThread):
    turn: str | None
    loss: Failure


class RouteClosed(OfThread): ...


class Forward(Event):
    run: str
    payload: Payload
    vital: bool


# Goals


class Calm(OfRun):
    """Pause the thread's goal if it is active: on this child, or else on any."""

    child: int | None


class Calmed(OfRun):
    child: int | None
    failure: Failure | None


# Stopping


class Climb(OnThread):
    insist: bool


class HaltOpening(Climb):
    """The thread is being opened."""


class HaltUnopened(Climb):
    """Codex never said whether it opened the thread."""


class HaltOpen(Climb): ...


class Sweep(OfThread):
    """End the thread's subagents."""


class Swept(OfThread): ...


# Steering


class OfMessage(Event):
    thread: str
    message: str


class WantTurn(OfMessage):
    other_than: str


class Wake(OfMessage):
    child: int
    run: str
    turn: str


class LastCall(OfMessage):
    """The run that it was meant for has ended."""

    failure: Failure | None = None


class LeaveLane(OfMessage): ...


class StopCurrent(Event):
    thread: str


class Withdraw(OnThread):
    """Take a message back from its turn, if the child can."""

    turn: str
    message: str


# Requests from Codex


class OfRequest(Event):
    child: int
    request: RequestId


class FindRoute(OfRequest):
    thread: str | None
    turn: str | None


class NoRoute(OfRequest): ...


class Offer(OfRequest):
    thread: str


class NoObserver(OfRequest): ...


class Claimed(OfRequest):
    job: Job


class TooEarly(OfRequest): ...


# Subagents


class Identify(OfThread):
    """Which root thread does this one descend from?"""


class OfSubagent(Event):
    child: int
    subagent: str


class Appeared(OfSubagent): ...


class Placed(OfSubagent):
    root: str | None
    """None if that could not be proved."""


class Stirred(OfSubagent):
    running: bool


class Vanished(OfSubagent): ...
