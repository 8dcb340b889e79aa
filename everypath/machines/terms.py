"""The values that all of the client's machines share.

Ids are opaque: they are made outside the machines and only compared. Text, items and error details ride
through as payloads that no machine reads, so the checker can use stand-ins for them.
"""

from collections.abc import Hashable
from typing import Literal, TypeAlias

from everypath.runtime.values import Value

Access: TypeAlias = Literal["read-only", "workspace", "unrestricted"]
TurnStatus: TypeAlias = Literal["completed", "failed", "interrupted"]
RequestId: TypeAlias = int | str
Payload: TypeAlias = Hashable

Cause: TypeAlias = Literal[
    "owned",  # another run of this client owns the thread (O1)
    "locked",  # another process holds Codex's writer lock on it (O7)
    "closed",  # the client is closing
    "lost",  # the child has gone
    "refused",  # Codex answered a request with an error
    "busy",  # ... with one that says to try again
    "timeout",  # Codex did not answer
    "turn",  # the turn failed
    "vanished",  # Codex no longer knows the turn or the thread
]


class Failure(Value):
    cause: Cause
    detail: Payload = None


class Job(Value):
    """What the application asks of one run."""

    run: str
    thread: str
    access: Access = "read-only"
    has_handler: bool = False
    keep_loaded: bool = False


class Outcome(Value):
    status: TurnStatus | Literal["cancelled"]
    turn: str | None = None
    failure: Failure | None = None
