"""How a command ends."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    STOPPED = 130


class UsageError(Exception):
    """Bad usage or input. The message is one line that names the cause."""
