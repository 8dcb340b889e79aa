"""From a notification's method and parameters to its event.

An event that steers the client is built from only the fields that it needs, so that no change elsewhere can hide it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec import ValidationError, convert

from everypath.adapters.codex import events
from everypath.adapters.codex.events import Event, Failure
from everypath.adapters.codex.items import parse_item
from everypath.adapters.codex.shapes import object_at, text_at, variant

_Params = dict[str, Any]


def parse_event(method: str, params: Any) -> Event:
    """The typed form of any notification."""
    if isinstance(params, dict) and (build := _BUILDERS.get(method)):
        try:
            return build(params)
        except ValidationError:
            pass
    thread = text_at(params, "threadId") or text_at(object_at(params, "thread"), "id")
    return events.UnknownEvent(thread=thread, turn=text_at(params, "turnId"), method=method, params=params)


def has_event(method: str) -> bool:
    return method in _BUILDERS


def parse_failure(raw: Any) -> Failure:
    """The typed form of whatever stands where a turn's error should."""
    info = raw.get("codexErrorInfo") if isinstance(raw, dict) else None
    return Failure(
        message=text_at(raw, "message") or str(raw),
        details=text_at(raw, "additionalDetails"),
        kind=None if info is None else variant(info),
        raw=raw,
    )


def _build[E: Event](event: type[E], params: _Params, **overrides: Any) -> E:
    return convert(params | overrides, event)


def _turn_started(params: _Params) -> Event:
    return _build(events.TurnStarted, params, turnId=object_at(params, "turn").get("id"))


def _turn_completed(params: _Params) -> Event:
    turn = object_at(params, "turn")
    error = None if turn.get("error") is None else parse_failure(turn["error"])
    return _build(events.TurnCompleted, params, turnId=turn.get("id"), status=variant(turn.get("status")), error=error)


def _turn_error(params: _Params) -> Event:
    return _build(events.TurnError, params, error=parse_failure(params.get("error")))


def _status_changed(params: _Params) -> Event:
    flags = object_at(params, "status").get("activeFlags")
    names = [variant(flag) for flag in flags] if isinstance(flags, list) else []
    return _build(events.ThreadStatusChanged, params, status=variant(params.get("status")), flags=names)


def _item_event(event: type[events.ItemStarted | events.ItemCompleted], params: _Params) -> Event:
    ids = convert(params, events.TurnEvent)
    return event(thread=ids.thread, turn=ids.turn, item=parse_item(params.get("item")))


def _usage_updated(params: _Params) -> Event:
    return convert(object_at(params, "tokenUsage") | params, events.UsageUpdated)


def _notice(kind: str, params: _Params) -> Event:
    return _build(events.Notice, params, kind=kind, message=params.get("message", params.get("summary")))


_BUILDERS: dict[str, Callable[[_Params], Event]] = {
    "turn/started": _turn_started,
    "turn/completed": _turn_completed,
    "error": _turn_error,
    "thread/status/changed": _status_changed,
    "thread/closed": partial(_build, events.ThreadClosed),
    "thread/archived": partial(_build, events.ThreadClosed),
    "thread/goal/updated": partial(_build, events.GoalUpdated),
    "thread/goal/cleared": partial(_build, events.GoalUpdated),
    "account/login/completed": partial(_build, events.LoginCompleted),
    "serverRequest/resolved": partial(_build, events.RequestResolved),
    "item/started": partial(_item_event, events.ItemStarted),
    "item/completed": partial(_item_event, events.ItemCompleted),
    "thread/tokenUsage/updated": _usage_updated,
    "turn/diff/updated": partial(_build, events.DiffUpdated),
    "turn/plan/updated": partial(_build, events.PlanUpdated),
    "warning": partial(_notice, "warning"),
    "configWarning": partial(_notice, "config"),
    "deprecationNotice": partial(_notice, "deprecation"),
    "guardianWarning": partial(_notice, "guardian"),
}
