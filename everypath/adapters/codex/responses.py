"""Typed views of the results of Codex's methods. Each reads only the fields that it shows."""

from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from everypath.adapters.codex.errors import ProtocolError
from everypath.adapters.codex.events import Failure
from everypath.adapters.codex.items import Item, parse_item
from everypath.adapters.codex.notifications import parse_failure
from everypath.adapters.codex.shapes import UNREADABLE, Shape, variant

_View = TypeVar("_View")


class OpenedThread(Struct, frozen=True):
    """A loaded thread and the settings that it really has. One that Codex did not report is `unknown`."""

    thread: str
    status: str
    approval_policy: str
    approvals_reviewer: str
    sandbox: str


class TurnSnapshot(Struct, frozen=True):
    """A turn as history has it."""

    id: str
    status: str
    error: Failure | None
    items: tuple[Item, ...]


class TurnPage(Struct, frozen=True):
    """Some of a thread's turns, and the cursor of the next page if there is one."""

    turns: tuple[TurnSnapshot, ...]
    cursor: str | None


class _Subject(Shape, frozen=True):
    id: str
    status: Any = None


class _ThreadResult(Shape, frozen=True):
    thread: _Subject
    approval_policy: Any = None
    approvals_reviewer: Any = None
    sandbox: Any = None


class _TurnResult(Shape, frozen=True):
    turn: _Subject


class _Turn(_Subject, frozen=True):
    error: Any = None
    items: list[Any] | None = None


class _TurnsResult(Shape, frozen=True):
    data: list[_Turn]
    next_cursor: str | None = None


def opened_thread(result: Raw) -> OpenedThread:
    """Read the result of `thread/start` or `thread/resume`."""
    view = _read(result, _ThreadResult, "thread/start or thread/resume")
    settings = (view.thread.status, view.approval_policy, view.approvals_reviewer, view.sandbox)
    return OpenedThread(view.thread.id, *map(variant, settings))


def started_turn(result: Raw) -> str:
    """The turn id in the result of `turn/start`."""
    return _read(result, _TurnResult, "turn/start").turn.id


def thread_status(result: Raw) -> str:
    """The status in the result of `thread/read`, named as in `ThreadStatusChanged`."""
    return variant(_read(result, _ThreadResult, "thread/read").thread.status)


def turn_page(result: Raw) -> TurnPage:
    """Read the result of `thread/turns/list`."""
    view = _read(result, _TurnsResult, "thread/turns/list")
    return TurnPage(tuple(map(_snapshot, view.data)), view.next_cursor)


def _snapshot(turn: _Turn) -> TurnSnapshot:
    error = None if turn.error is None else parse_failure(turn.error)
    return TurnSnapshot(turn.id, variant(turn.status), error, tuple(map(parse_item, turn.items or ())))


def _read(result: Raw, view: type[_View], method: str) -> _View:
    try:
        return msgspec.json.Decoder(view, float_hook=float).decode(result)
    except UNREADABLE as error:
        raise ProtocolError(f"Codex's answer to {method} cannot be read: {error}") from None
