"""What agent runs and cores raise."""

import sys

from everypath.runtime.errors import EverypathError

COMMAND_REFUSED = "COMMAND_REFUSED"
INVALID_ARGUMENTS = "INVALID_ARGUMENTS"
UNKNOWN_TOOL = "UNKNOWN_TOOL"
STORE_BUSY = "STORE_BUSY"


class AgentRuntimeError(EverypathError):
    """A run did not reach its end. `revisions` are those that its commands had made by then."""

    revisions: tuple[int, ...] = ()


class AgentRunDeadlineExceeded(AgentRuntimeError):
    """`run_timeout_seconds` ran out."""


class AgentRunCancelled(AgentRuntimeError):
    """`cancel_event` was set."""


class Refusal(EverypathError):
    """A core, a command or a view says no, and has changed nothing. A provider gets it as the call's result."""

    def __init__(self, message: str, code: str = COMMAND_REFUSED) -> None:
        super().__init__(message, code)
        self.message, self.code = message, code

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


class StoreError(EverypathError):
    """A path holds no project store that this version can open. Nothing there has been changed."""


def positive_seconds(name: str, seconds: object) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds <= sys.float_info.max:
        raise ValueError(f"{name} must be a positive, finite number of seconds, not {seconds!r}")
    return seconds
