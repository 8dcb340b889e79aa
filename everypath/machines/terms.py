"""The values that all of the client's machines share.

Ids are opaque: they are made outside the machines and only compared. Text, items and error details ride
through as payloads that no machine reads, so the checker can use stand-ins for them.
"""

from collections.abc import Hashable
from typing import Literal

from everypath.runtime.values import Value

type Access = Literal["read-only", "workspace", "unrestricted"]
type TurnStatus = Literal["completed", "failed", "interrupted"]
type Delivery = Literal["delivered", "not delivered", "unknown"]
type RequestId = int | str
type Payload = Hashable

type Task = Literal[
    "message",  # a turn for a message, whose id is the run's
    "continue",  # a turn with no input, for a message that was delivered but not answered
    "goal",
    "compact",
    "revert",
    "archive",
    "fork",
]

type Cause = Literal[
    "owned",  # another run of this client owns the thread (O1)
    "locked",  # another process holds Codex's writer lock on it (O7)
    "closed",  # the client is closing
    "lost",  # the child has gone
    "refused",  # Codex answered a request with an error
    "busy",  # ... with one that says to try again
    "stale",  # ... that the turn has ended
    "unsupported",  # ... that it has no such method
    "vanished",  # ... that it does not know the turn or the thread
    "timeout",  # Codex did not answer
    "stuck",  # it answered, but did not do it
    "turn",  # the turn failed
    "access",  # the thread has another access level than the run (A17)
    "goal",  # the goal starts no turn
    "deadline",  # the run's own time is up
    "stopped",  # the turn was stopped first
]


class Failure(Value):
    cause: Cause
    detail: Payload = None


class Job(Value):
    """What the application asks of one run."""

    run: str
    thread: str
    task: Task = "message"
    access: Access = "read-only"
    has_handler: bool = False
    keep_loaded: bool = False
    blank: bool = False
    """This client made the thread, and has seen no turn in it."""
    seconds: float | None = None
    card_seconds: float | None = None

    @property
    def is_chore(self) -> bool:
        """A chore works on the thread's history. It does not wait in the outbox."""
        return self.task not in ("message", "continue", "goal")

    @property
    def has_turns(self) -> bool:
        return self.task == "compact" or not self.is_chore


class Outcome(Value):
    status: TurnStatus | Literal["cancelled"]
    failure: Failure | None = None


class Reentry(Value):
    """The turns to catch up with on a new child, oldest first, and how the old child was lost."""

    turns: tuple[str, ...]
    loss: Failure


def failed(failure: Failure) -> Outcome:
    return Outcome("failed", failure)
