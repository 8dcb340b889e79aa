"""What a run has done, collected ahead of its route so that it is whole even if events are dropped (R7)."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, structs

from everypath.adapters.codex import events
from everypath.adapters.codex.errors import CodexError
from everypath.adapters.codex.events import Event, Goal, ItemCompleted, ItemStarted, Usage
from everypath.adapters.codex.items import AgentMessage, Item
from everypath.adapters.codex.responses import TurnSnapshot


class RunResult(Struct, frozen=True, kw_only=True):
    """`text` is the last answer. If not `confirmed`, something of the run may still be running or loaded."""

    outcome: Literal["completed", "failed", "interrupted", "cancelled"]
    text: str
    items: tuple[Item, ...]
    usage: Usage
    thread: str | None
    turns: tuple[str, ...]
    goal: Goal | None
    error: CodexError | None
    confirmed: bool
    unload_error: CodexError | None


class Timeline:
    def __init__(self) -> None:
        self.turns: dict[str, None] = {}
        self.usage = Usage()
        self.goal: Goal | None = None
        self._items: dict[tuple[str, str], ItemStarted | ItemCompleted] = {}
        self._shown_open: dict[tuple[str, str], None] = {}
        self._total: Usage | None = None

    @property
    def items(self) -> tuple[Item, ...]:
        return tuple(event.item for event in self._items.values())

    @property
    def text(self) -> str:
        messages = [item for item in self.items if isinstance(item, AgentMessage) and item.text]
        answers = [item for item in messages if item.phase != "commentary"] or messages
        return answers[-1].text if answers else ""

    def absorb(self, event: Event, *, shown: bool = True) -> None:
        if isinstance(event, ItemStarted | ItemCompleted):
            key = (event.turn, event.item.id or str(len(self._items)))
            if isinstance(event, ItemCompleted) or key not in self._items:
                self._items[key] = event
            if shown and isinstance(event, ItemStarted):
                self._shown_open[key] = None
            elif shown:
                self._shown_open.pop(key, None)
        elif isinstance(event, events.TurnStarted):
            self.turns[event.turn] = None
        elif isinstance(event, events.GoalUpdated):
            self.goal = event.goal
        elif isinstance(event, events.UsageUpdated) and event.total != self._total:
            self._total = event.total
            sums = {name: getattr(self.usage, name) + more for name, more in structs.asdict(event.last).items()}
            self.usage = Usage(**sums)

    def missed(self, thread: str, turn: TurnSnapshot, status: str | None) -> Iterator[Event]:
        """The events that bring the application level with history, each once (C8)."""
        if turn.id not in self.turns:
            yield events.TurnStarted(thread=thread, turn=turn.id)
        for item in turn.items:
            seen = self._items.get((turn.id, item.id))
            if getattr(item, "status", None) != "inProgress":
                if not isinstance(seen, ItemCompleted):
                    yield ItemCompleted(thread=thread, turn=turn.id, item=item)
            elif seen is None:
                yield ItemStarted(thread=thread, turn=turn.id, item=item)
        if status is not None:
            yield events.TurnCompleted(thread=thread, turn=turn.id, status=status, error=turn.error)

    def close(self) -> list[Event]:
        """End every item, and return the ends that the application has yet to see (R11)."""
        for key, event in self._items.items():
            if isinstance(event, ItemStarted):
                running = getattr(event.item, "status", None) == "inProgress"
                item = structs.replace(event.item, status="interrupted") if running else event.item
                self._items[key] = ItemCompleted(thread=event.thread, turn=event.turn, item=item, cut_short=True)
        return [self._items[key] for key in self._shown_open]
