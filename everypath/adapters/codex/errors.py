"""What the Codex client raises."""


class CodexError(Exception):
    """The root of the Codex client's errors."""


class CodexNotFound(CodexError):
    """There is no Codex executable that can be started. The message names the cause."""


class ProtocolError(CodexError):
    """Codex answered with something that lacks what the client needs."""


class InvalidAnswer(CodexError):
    """An answer does not fit the request that it was given for."""
