"""Events: what Codex reports unasked. Every enum is a plain string, since a newer Codex may add values."""

from typing import Any

from msgspec import field

from everypath.adapters.codex.items import Item
from everypath.adapters.codex.shapes import RequestId, Shape


class Event(Shape, frozen=True, kw_only=True):
    """Something that happened, with the ids of its thread and its turn where it has them."""

    thread: str | None = field(default=None, name="threadId")
    turn: str | None = field(default=None, name="turnId")


class ThreadEvent(Event, frozen=True, kw_only=True):
    """An event that always has a thread."""

    thread: str = field(name="threadId")


class TurnEvent(ThreadEvent, frozen=True, kw_only=True):
    """An event that always has a thread and a turn."""

    turn: str = field(name="turnId")


class Failure(Shape, frozen=True, kw_only=True):
    """What went wrong in a turn. `kind` is Codex's class for it, such as `usageLimitExceeded`."""

    message: str
    details: str | None = None
    kind: str | None = None
    raw: Any = None

    def __hash__(self) -> int:
        return hash(self.message)


class TurnStarted(TurnEvent, frozen=True, kw_only=True):
    """A turn runs, and can be interrupted from now on."""


class TurnCompleted(TurnEvent, frozen=True, kw_only=True):
    """A turn has ended as `completed`, `interrupted` or `failed`."""

    status: str
    error: Failure | None = None


class TurnError(TurnEvent, frozen=True, kw_only=True):
    """An error in a turn. It does not end the turn by itself."""

    error: Failure
    will_retry: bool


class Delta(TurnEvent, frozen=True, kw_only=True, gc=False):
    """More text of the item whose id is `item`."""

    item: str = field(name="itemId")
    text: str = field(name="delta")


class TextDelta(Delta, frozen=True, kw_only=True):
    """More of an agent message."""


class ReasoningDelta(Delta, frozen=True, kw_only=True):
    """More of one part of a reasoning item: of its summary, or of its content."""

    summary_index: int | None = None
    content_index: int | None = None


class PlanDelta(Delta, frozen=True, kw_only=True):
    """More of a proposed plan."""


class OutputDelta(Delta, frozen=True, kw_only=True):
    """More of a command's output."""


class ItemStarted(TurnEvent, frozen=True, kw_only=True):
    """An item has begun."""

    item: Item


class ItemCompleted(TurnEvent, frozen=True, kw_only=True):
    """An item in its final form. If `cut_short`, the run ended first, and this is the item as it began."""

    item: Item
    cut_short: bool = False


class Usage(Shape, frozen=True, kw_only=True):
    """Token counts."""

    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    reasoning_output_tokens: int = 0
    total_tokens: int = 0


class UsageUpdated(TurnEvent, frozen=True, kw_only=True):
    """The tokens of the `last` call of the model, and the `total` over the thread's life."""

    last: Usage
    total: Usage
    context_window: int | None = field(default=None, name="modelContextWindow")


class DiffUpdated(TurnEvent, frozen=True, kw_only=True):
    """The unified diff of all that the turn has changed so far."""

    diff: str


class PlanStep(Shape, frozen=True, kw_only=True):
    """A step that is `pending`, `inProgress` or `completed`."""

    step: str
    status: str


class PlanUpdated(TurnEvent, frozen=True, kw_only=True):
    """The agent's list of things to do."""

    steps: tuple[PlanStep, ...] = field(name="plan")
    explanation: str | None = None


class ThreadStatusChanged(ThreadEvent, frozen=True, kw_only=True):
    """The thread is `active`, `idle`, `systemError` or `notLoaded`. A flag, such as `waitingOnApproval`, says more."""

    status: str
    flags: tuple[str, ...] = ()


class ThreadClosed(ThreadEvent, frozen=True, kw_only=True):
    """Codex has unloaded the thread."""


class Goal(Shape, frozen=True, kw_only=True):
    """`status` is `active`, `paused`, `blocked`, `usageLimited`, `budgetLimited` or `complete`."""

    status: str
    objective: str = ""
    token_budget: int | None = None
    tokens_used: int = 0
    time_used_seconds: int = 0
    created_at: int = 0
    updated_at: int = 0


class GoalUpdated(ThreadEvent, frozen=True, kw_only=True):
    """The thread's goal as it is now, or None if it has none."""

    goal: Goal | None = None


class LoginCompleted(Event, frozen=True, kw_only=True):
    """A sign-in has ended."""

    success: bool
    login_id: str | None = None
    error: str | None = None


class Dropped(Event, frozen=True, kw_only=True):
    """So many events are missing here, because too many were waiting to be read."""

    count: int


class RequestResolved(Event, frozen=True, kw_only=True):
    """A request of Codex's needs no answer any more, perhaps because it has had one."""

    request_id: RequestId


class Notice(Event, frozen=True, kw_only=True):
    """A warning for the user, whose `kind` is `warning`, `config`, `deprecation` or `guardian`."""

    kind: str
    message: str
    details: str | None = None


class UnknownEvent(Event, frozen=True, kw_only=True):
    """A notification that has no class here, or whose shape has changed."""

    method: str
    params: Any
