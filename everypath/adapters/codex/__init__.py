"""A client of `codex app-server`, driven by the machines of `everypath.machines`."""

from everypath.adapters.codex.answers import Answer, Answers, FormContent, Grant, NetworkRule, RawResult, ToolResult
from everypath.adapters.codex.blocking import Codex, Receipt, Run, Thread, Watch
from everypath.adapters.codex.cards import LATER, Card, CardClosed, CardOpened, Handler
from everypath.adapters.codex.client import AsyncCodex, Tool
from everypath.adapters.codex.errors import (
    AccessMismatch,
    ClientClosed,
    CodexError,
    CodexNotFound,
    ConnectionLost,
    DeadlineExceeded,
    InvalidAnswer,
    NoAnswer,
    NotSignedIn,
    ProtocolError,
    RequestFailed,
    ThreadBusy,
    ThreadLocked,
    TurnFailed,
)
from everypath.adapters.codex.events import (
    Delta,
    DiffUpdated,
    Dropped,
    Event,
    Failure,
    Goal,
    GoalUpdated,
    ItemCompleted,
    ItemStarted,
    LoginCompleted,
    Notice,
    OutputDelta,
    PlanDelta,
    PlanStep,
    PlanUpdated,
    ReasoningDelta,
    RequestResolved,
    TextDelta,
    ThreadClosed,
    ThreadEvent,
    ThreadStatusChanged,
    TurnCompleted,
    TurnError,
    TurnEvent,
    TurnStarted,
    UnknownEvent,
    Usage,
    UsageUpdated,
)
from everypath.adapters.codex.inputs import Image, Prompt, Skill
from everypath.adapters.codex.items import (
    AgentMessage,
    Change,
    Command,
    Compaction,
    DynamicToolCall,
    FileChange,
    Item,
    McpToolCall,
    Plan,
    Reasoning,
    SubagentActivity,
    SubagentCall,
    ToolCall,
    UnknownItem,
    UserMessage,
    WebSearch,
)
from everypath.adapters.codex.options import Options
from everypath.adapters.codex.requests import (
    Approval,
    CommandApproval,
    ElicitationRequest,
    FileChangeApproval,
    Option,
    PermissionsRequest,
    Question,
    Request,
    ToolCallRequest,
    UnknownRequest,
    UserInputRequest,
)
from everypath.adapters.codex.responses import Account, LoginPrompt, Model, ThreadInfo, TurnSnapshot
from everypath.adapters.codex.runs import AsyncReceipt, AsyncRun
from everypath.adapters.codex.threads import AsyncThread
from everypath.adapters.codex.timeline import RunResult
from everypath.adapters.codex.watches import AsyncWatch

__all__ = [
    "LATER", "AccessMismatch", "Account", "AgentMessage", "Answer", "Answers", "Approval", "AsyncCodex",
    "AsyncReceipt", "AsyncRun", "AsyncThread", "AsyncWatch", "Card", "CardClosed", "CardOpened", "Change",
    "ClientClosed", "Codex", "CodexError", "CodexNotFound", "Command", "CommandApproval", "Compaction",
    "ConnectionLost", "DeadlineExceeded", "Delta", "DiffUpdated", "Dropped", "DynamicToolCall", "ElicitationRequest",
    "Event", "Failure", "FileChange", "FileChangeApproval", "FormContent", "Goal", "GoalUpdated", "Grant", "Handler",
    "Image", "InvalidAnswer", "Item", "ItemCompleted", "ItemStarted", "LoginCompleted", "LoginPrompt", "McpToolCall",
    "Model", "NetworkRule", "NoAnswer", "NotSignedIn", "Notice", "Option", "Options", "OutputDelta",
    "PermissionsRequest", "Plan", "PlanDelta", "PlanStep", "PlanUpdated", "Prompt", "ProtocolError", "Question",
    "RawResult", "Reasoning", "ReasoningDelta", "Receipt", "Request", "RequestFailed", "RequestResolved", "Run",
    "RunResult", "Skill", "SubagentActivity", "SubagentCall", "TextDelta", "Thread", "ThreadBusy", "ThreadClosed",
    "ThreadEvent", "ThreadInfo", "ThreadLocked", "ThreadStatusChanged", "Tool", "ToolCall", "ToolCallRequest",
    "ToolResult", "TurnCompleted", "TurnError", "TurnEvent", "TurnFailed", "TurnSnapshot", "TurnStarted",
    "UnknownEvent", "UnknownItem", "UnknownRequest", "Usage", "UsageUpdated", "UserInputRequest", "UserMessage",
    "Watch", "WebSearch",
]  # fmt: skip
