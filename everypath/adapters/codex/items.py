"""Items: the pieces of a turn's work.

A `status` is `inProgress`, `completed`, `failed`, `declined`, or whatever a newer Codex adds.
"""

from typing import Any

import msgspec
from msgspec import field

from everypath.adapters.codex.shapes import Shape, text_at, variant


class Item(Shape, frozen=True, kw_only=True):
    """One piece of a turn's work."""

    id: str


class UserMessage(Item, frozen=True, kw_only=True):
    """A message that reached the thread. `client_id` is the id that its sender gave it."""

    content: tuple[Any, ...] = ()
    client_id: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(text for part in self.content if (text := text_at(part, "text")) is not None)


class AgentMessage(Item, frozen=True, kw_only=True):
    """What the agent says. `phase` is `commentary`, `final_answer`, or None if the model does not tell."""

    text: str
    phase: str | None = None


class Reasoning(Item, frozen=True, kw_only=True):
    """The model's reasoning, as far as it is shown."""

    summary: tuple[str, ...] = ()
    content: tuple[str, ...] = ()


class Plan(Item, frozen=True, kw_only=True):
    """A plan that the agent proposes."""

    text: str


class Command(Item, frozen=True, kw_only=True):
    """A shell command. `output` has standard output and standard error together."""

    command: str
    status: str
    cwd: str | None = None
    output: str | None = field(default=None, name="aggregatedOutput")
    exit_code: int | None = None
    duration_ms: int | None = None


class Change(Shape, frozen=True, kw_only=True):
    """What happens to one file. For an added or a deleted file, `diff` is its content."""

    path: str
    diff: str
    operation: Any = field(name="kind")

    @property
    def kind(self) -> str:
        """`add`, `delete` or `update`."""
        return variant(self.operation)

    @property
    def moved_to(self) -> str | None:
        return text_at(self.operation, "move_path")


class FileChange(Item, frozen=True, kw_only=True):
    """A patch."""

    changes: tuple[Change, ...]
    status: str


class ToolCall(Item, frozen=True, kw_only=True):
    """A call of any kind of tool."""

    tool: str
    status: str


class McpToolCall(ToolCall, frozen=True, kw_only=True):
    """A call of a tool on an MCP server."""

    server: str
    arguments: Any = None
    result: Any = None
    error: Any = None
    duration_ms: int | None = None


class DynamicToolCall(ToolCall, frozen=True, kw_only=True):
    """A call of a tool that the application provides."""

    namespace: str | None = None
    arguments: Any = None
    content: tuple[Any, ...] | None = field(default=None, name="contentItems")
    success: bool | None = None
    duration_ms: int | None = None


class SubagentCall(ToolCall, frozen=True, kw_only=True):
    """The agent starts, addresses or waits for the subagents in `threads`."""

    threads: tuple[str, ...] = field(default=(), name="receiverThreadIds")
    prompt: str | None = None


class SubagentActivity(Item, frozen=True, kw_only=True):
    """News of the subagent in `thread`."""

    kind: str
    thread: str = field(name="agentThreadId")
    path: str = field(name="agentPath")


class WebSearch(Item, frozen=True, kw_only=True):
    """A search of the web."""

    query: str
    action: Any = None


class Compaction(Item, frozen=True, kw_only=True):
    """The thread's history was summarised to make room."""


class UnknownItem(Item, frozen=True, kw_only=True):
    """An item of a type that has no class here, or whose shape has changed. `id` is empty if it has none."""

    type: str
    raw: Any


_TYPES: dict[str, type[Item]] = {
    "userMessage": UserMessage,
    "agentMessage": AgentMessage,
    "reasoning": Reasoning,
    "plan": Plan,
    "commandExecution": Command,
    "fileChange": FileChange,
    "mcpToolCall": McpToolCall,
    "dynamicToolCall": DynamicToolCall,
    "collabAgentToolCall": SubagentCall,
    "subAgentActivity": SubagentActivity,
    "webSearch": WebSearch,
    "contextCompaction": Compaction,
}


def parse_item(raw: Any) -> Item:
    """The typed form of any decoded JSON value that stands where an item should."""
    name = text_at(raw, "type") or "unknown"
    try:
        return msgspec.convert(raw, _TYPES[name])
    except KeyError, msgspec.ValidationError:
        return UnknownItem(id=text_at(raw, "id") or "", type=name, raw=raw)
