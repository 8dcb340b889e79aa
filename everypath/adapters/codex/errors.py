"""What the Codex client raises."""

from typing import Any

lazy from everypath.adapters.codex.timeline import RunResult


class CodexError(Exception):
    """The root of the Codex client's errors."""

    stderr = ""
    """The end of what Codex had written to standard error."""
    result: RunResult | None = None
    """What a failed run had done."""


class CodexNotFound(CodexError):
    """There is no Codex executable that can be started. The message names the cause."""


class ProtocolError(CodexError):
    """Codex answered with something that lacks what the client needs."""


class InvalidAnswer(CodexError):
    """An answer does not fit the request that it was given for."""


class ClientClosed(CodexError):
    """The client is used outside its `with` block."""


class ConnectionLost(CodexError):
    """Codex exited, or its output ended."""


class NoAnswer(CodexError):
    """Codex did not answer in time, or did not do what it had agreed to."""


class RequestFailed(CodexError):
    """Codex answered a request with a JSON-RPC error."""

    code = 0
    data: Any = None


class ThreadLocked(RequestFailed):
    """Another process has the thread open."""


class ThreadBusy(CodexError):
    """A run of this client owns the thread."""


class AccessMismatch(CodexError):
    """Codex opened the thread with another access level than the run's, and nothing can override it."""


class DeadlineExceeded(CodexError):
    """The run's `timeout` has passed."""


class TurnFailed(CodexError):
    """The turn failed. `kind` is Codex's class for the cause, such as `usageLimitExceeded`."""

    kind: str | None = None


class NotSignedIn(TurnFailed):
    """The model's provider does not accept Codex's credentials, or there are none."""
