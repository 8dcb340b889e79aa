"""What an application brings, a provider and a core, and the plain data that passes between them."""

from collections.abc import Generator, Mapping, Sequence
from threading import Event
from typing import Any, Protocol

from msgspec import Struct

from everypath.machines.agent_core import Lock


class Tool(Struct, frozen=True):
    """`parameters` is the JSON Schema of the arguments."""

    name: str
    description: str
    parameters: Mapping[str, Any]


class ToolCall(Struct, frozen=True):
    """A provider that yields one answer piece by piece marks the calls of its later pieces as `continued`."""

    name: str
    arguments: Mapping[str, Any] = {}
    continued: bool = False


class ToolResult(Struct, frozen=True):
    """If the call was refused, `error` is the code and `value` says why."""

    value: Any
    error: str | None = None


class Task(Struct, frozen=True):
    """`ended` is set when the run is over, so that a provider which is still at work can give up."""

    prompt: str
    tools: tuple[Tool, ...]
    ended: Event


type Conversation = Generator[Sequence[ToolCall], list[ToolResult], str | None]


class Provider(Protocol):
    def converse(self, task: Task) -> Conversation:
        """Yield each answer's tool calls, get their results in the same order, and return the last words.

        The generator runs on a daemon thread of its own, which closes it if the run ends first.
        """


class Inspection(Struct, frozen=True):
    revision: int
    document: Any


class Applied(Struct, frozen=True):
    """The revision that a command made, and what it returned."""

    revision: int
    result: Any = None


class Core(Protocol):
    """A project that others edit too. A method that raises `Refusal` has changed nothing.

    `heartbeat` is called on a thread of its own, and the rest on the thread that called `run`. The run waits for
    every call, so each must end in bounded time.
    """

    @property
    def commands(self) -> Sequence[Tool]: ...

    @property
    def views(self) -> Sequence[Tool]:
        """The tools that only read."""

    @property
    def lock_expiry_seconds(self) -> float:
        """How long a lock lasts without a heartbeat."""

    def inspect(self) -> Inspection: ...

    def view(self, name: str, arguments: Mapping[str, Any]) -> Any: ...

    def resume_agent(self, lock: Lock, expected_revision: int) -> None:
        """Grant this lock, or refuse with `REVISION_CONFLICT` or `PROJECT_LOCKED`."""

    def heartbeat(self, lock: Lock) -> None:
        """Restart this lock's expiry, or refuse with `LOCK_LOST`."""

    def execute_command(self, lock: Lock, expected_revision: int, name: str, arguments: Mapping[str, Any]) -> Applied:
        """Apply all of the command or none of it, and only while both the lock and the revision hold."""

    def stop_agent(self, lock: Lock) -> None:
        """Release this lock, or refuse with `LOCK_LOST` if the project does not have it."""
