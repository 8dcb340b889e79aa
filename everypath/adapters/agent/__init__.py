"""An agent that edits a project which people edit too, and holds its lock only while one command runs."""

from everypath.adapters.agent.errors import (
    COMMAND_REFUSED,
    INVALID_ARGUMENTS,
    STORE_BUSY,
    UNKNOWN_TOOL,
    AgentRunCancelled,
    AgentRunDeadlineExceeded,
    AgentRuntimeError,
    Refusal,
    StoreError,
)
from everypath.adapters.agent.protocols import (
    Applied,
    Conversation,
    Core,
    Inspection,
    Provider,
    Task,
    Tool,
    ToolCall,
    ToolResult,
)
from everypath.adapters.agent.run import AgentResult
from everypath.adapters.agent.runtime import AgentRuntime
from everypath.adapters.agent.store import Change, SqliteCore
from everypath.machines.agent_core import LOCK_LOST, PROJECT_LOCKED, REVISION_CONFLICT, Lock

__all__ = [
    "COMMAND_REFUSED",
    "INVALID_ARGUMENTS",
    "LOCK_LOST",
    "PROJECT_LOCKED",
    "REVISION_CONFLICT",
    "STORE_BUSY",
    "UNKNOWN_TOOL",
    "AgentResult",
    "AgentRunCancelled",
    "AgentRunDeadlineExceeded",
    "AgentRuntime",
    "AgentRuntimeError",
    "Applied",
    "Change",
    "Conversation",
    "Core",
    "Inspection",
    "Lock",
    "Provider",
    "Refusal",
    "SqliteCore",
    "StoreError",
    "Task",
    "Tool",
    "ToolCall",
    "ToolResult",
]
