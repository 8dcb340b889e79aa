"""From what Codex says unasked to the machines' events."""

from collections.abc import Iterable, Iterator, Sequence

from everypath.adapters.codex import events
from everypath.adapters.codex.exchanges import turn_status
from everypath.adapters.codex.items import Item, UserMessage
from everypath.adapters.codex.requests import Approval, Request
from everypath.machines import wire


class Batch:
    """Events of one turn that are passed on together, and the bytes that they took."""

    __slots__ = ("events", "size")

    def __init__(self, events: Sequence[events.Event], size: int) -> None:
        self.events, self.size = events, size


def translate(event: events.Event, size: int, child: int, thread: str, *, ours: bool) -> Iterator[wire.FromChild]:
    """`thread` is the key of the event's thread, and `ours` whether this client has opened it."""
    if isinstance(event, events.TurnStarted):
        yield wire.TurnStarted(child, thread, event.turn, event)
    elif isinstance(event, events.TurnCompleted):
        yield wire.TurnCompleted(child, thread, event.turn, event, turn_status(event.status))
    elif isinstance(event, events.TurnError) and not event.will_retry:
        yield wire.FatalError(child, thread, event.turn, event)
    elif isinstance(event, events.RequestResolved):
        yield wire.Resolved(child, event.request_id)
    else:
        # A goal is the thread's, although its update may name a turn.
        turn = None if isinstance(event, events.GoalUpdated) else event.turn
        yield wire.Streamed(child, thread, turn, Batch((event,), size))

    if isinstance(event, events.ItemCompleted):
        yield from echoes((event.item,), child, thread)
    elif isinstance(event, events.GoalUpdated):
        yield wire.GoalChanged(child, thread, event.goal is not None and event.goal.status == "active")
    elif isinstance(event, events.ThreadClosed):
        yield wire.ThreadClosed(child, thread)
    elif isinstance(event, events.ThreadStatusChanged) and event.status != "notLoaded":
        if not ours:
            yield wire.Sighted(child, thread, running=event.status == "active")
        elif event.status in ("idle", "systemError"):
            yield wire.ThreadIdle(child, thread)


def echoes(items: Iterable[Item], child: int, thread: str) -> Iterator[wire.Echoed]:
    for item in items:
        if isinstance(item, UserMessage) and item.client_id:
            yield wire.Echoed(child, thread, item.client_id)


def asked(request: Request, child: int, thread: str | None) -> wire.Asked:
    return wire.Asked(child, request.id, thread, request.turn, request.listed, request, isinstance(request, Approval))
