"""From Codex's errors to the causes that the machines know, and from those to exceptions."""

import re

from everypath.adapters.codex import errors, events
from everypath.adapters.codex.errors import CodexError
from everypath.adapters.codex.responses import TurnSnapshot
from everypath.adapters.codex.wire import METHOD_NOT_FOUND, RpcError
from everypath.machines.terms import Cause, Failure

OVERLOADED = -32001
_STDERR_LINES = 5
_STDERR_CHARACTERS = 1000
# Colour and title sequences, and whatever else a terminal would obey.
_CONTROL = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
# With RUST_BACKTRACE set, these follow the cause and would crowd it out.
_BACKTRACE = r"(?im)^stack backtrace:$(?:\n +(?:\d+:|at) .*)*"

# Codex gives all of these one code, so only the English tells them apart.
_PHRASES: dict[str, Cause] = {
    "already has an active writer": "locked",
    "is closing; retry": "busy",
    "no active turn to": "stale",
    "expected active turn id": "stale",
    "cannot steer a": "stale",
    "no rollout found": "vanished",
    "thread not found": "vanished",
    "thread not loaded": "vanished",
    "is not materialized yet": "vanished",
    "list_turns is not supported yet": "vanished",  # of a thread whose first turn is being saved
}


def cause_of(message: str) -> Cause:
    return next((cause for phrase, cause in _PHRASES.items() if phrase in message), "refused")


def classify(method: str, error: RpcError) -> Failure:
    cause = cause_of(error.message)
    if error.code == OVERLOADED:
        cause = "busy"
    elif f"unknown variant `{method}`" in error.message:  # The name of every other method follows.
        cause, error = "unsupported", RpcError(error.code, "it has no such method")
    elif error.code == METHOD_NOT_FOUND and cause == "refused":
        cause = "unsupported"
    exception = (errors.ThreadLocked if cause == "locked" else errors.RequestFailed)(
        f"Codex refused {method}: {error.message}"
    )
    exception.code, exception.data = error.code, error.data
    return Failure(cause, exception)


def exception(failure: Failure, stderr: bytes) -> CodexError:
    """A new exception each time, since several runs can share one failure."""
    error = _describe(failure)
    error.stderr = re.sub(_CONTROL, "", error.stderr or stderr.decode(errors="replace"))
    lines = [line for line in map(str.strip, re.sub(_BACKTRACE, "", error.stderr).split("\n")) if line]
    if isinstance(error, errors.ConnectionLost | errors.NoAnswer | errors.ProtocolError) and lines:
        error.args = (f"{error}. It last wrote: {' | '.join(lines[-_STDERR_LINES:])[-_STDERR_CHARACTERS:]}",)
    return error


def _describe(failure: Failure) -> CodexError:
    detail = failure.detail
    if isinstance(detail, Failure):
        return _describe(detail)
    if isinstance(detail, CodexError):
        twin = type(detail)(*detail.args)
        vars(twin).update(vars(detail))
        twin.__cause__ = detail.__cause__
        return twin
    match failure.cause:
        case "turn":
            assert isinstance(detail, events.TurnCompleted | events.TurnError | TurnSnapshot)
            return _turn_failed(detail.error)
        case "owned":
            return errors.ThreadBusy("a run owns the thread; stop it, or wait for its end")
        case "closed":
            return errors.ClientClosed("the client is closed")
        case "timeout":
            return errors.NoAnswer(f"Codex did not answer in time ({detail})")
        case "stuck":
            return errors.NoAnswer(f"Codex agreed, but {detail} did not follow")
        case "goal":
            return errors.NoAnswer("the goal starts no turn")
        case "access":
            return errors.AccessMismatch(f"Codex gave the thread the access level {detail or 'of its own settings'}")
        case "deadline":
            return errors.DeadlineExceeded("the run's timeout has passed")
        case "busy":
            return errors.RequestFailed("Codex is overloaded")
        case "vanished":
            return errors.RequestFailed("Codex does not know the thread or its turn")
        case "stopped":
            return CodexError("the turn ended first")
    return errors.ConnectionLost("Codex has gone")


def _turn_failed(failure: events.Failure | None) -> CodexError:
    if failure is None:
        return errors.TurnFailed("the turn failed, and Codex gave no reason")
    info = failure.raw.get("codexErrorInfo") if isinstance(failure.raw, dict) else None
    http = info.get(failure.kind) if isinstance(info, dict) else None
    error: errors.TurnFailed
    if failure.kind == "unauthorized" or (isinstance(http, dict) and http.get("httpStatusCode") == 401):
        error = errors.NotSignedIn(f"Codex is not signed in (run `codex login`): {failure.message}")
    else:
        error = errors.TurnFailed(failure.message)
    error.kind = failure.kind
    return error
