"""Typed views of the results of Codex's methods. Each reads only the fields that it shows."""

from typing import Any

import msgspec
from msgspec import Raw, Struct, field

from everypath.adapters.codex.errors import ProtocolError
from everypath.adapters.codex.events import Failure, Goal
from everypath.adapters.codex.items import Item, parse_item
from everypath.adapters.codex.notifications import parse_failure
from everypath.adapters.codex.shapes import UNREADABLE, Shape, text_at, variant


class OpenedThread(Struct, frozen=True):
    """A loaded thread and the settings that it really has. One that Codex did not report is `unknown`."""

    thread: str
    status: str
    approval_policy: str
    approvals_reviewer: str
    sandbox: str
    cwd: str | None = None


class TurnSnapshot(Struct, frozen=True):
    """A turn as history has it."""

    id: str
    status: str
    error: Failure | None
    items: tuple[Item, ...]

    def __hash__(self) -> int:
        return hash(self.id)


class TurnPage(Struct, frozen=True):
    """Some of a thread's turns, and the cursor of the next page if there is one."""

    turns: tuple[TurnSnapshot, ...]
    cursor: str | None


class ThreadInfo(Shape, frozen=True, kw_only=True):
    """A thread as Codex lists it. `path` is its file, and a subagent's has a `parent`."""

    id: str
    preview: str = ""
    name: str | None = None
    cwd: str | None = None
    path: str | None = None
    parent: str | None = field(default=None, name="parentThreadId")
    created_at: int = 0
    updated_at: int = 0
    state: Any = field(default=None, name="status")

    @property
    def status(self) -> str:
        """Named as in `ThreadStatusChanged`."""
        return variant(self.state)


class Model(Shape, frozen=True, kw_only=True):
    """A model that a run can name."""

    id: str
    name: str = field(default="", name="displayName")
    description: str = ""
    is_default: bool = False
    supported_reasoning_efforts: tuple[Any, ...] = ()

    @property
    def efforts(self) -> tuple[str, ...]:
        return tuple(filter(None, (text_at(one, "reasoningEffort") for one in self.supported_reasoning_efforts)))


class Account(Shape, frozen=True, kw_only=True):
    """Who Codex is signed in as. `details` has the `type`, and for ChatGPT the `email` and the `planType`."""

    details: dict[str, Any] | None = field(default=None, name="account")
    needs_login: bool = field(default=False, name="requiresOpenaiAuth")

    @property
    def ready(self) -> bool:
        """Codex is signed in, or its model provider does not need that."""
        return self.details is not None or not self.needs_login


class LoginPrompt(Shape, frozen=True, kw_only=True):
    """What the user has to do to sign in: open `url`, and type `code` if there is one."""

    login_id: str
    auth_url: str | None = None
    verification_url: str | None = None
    code: str | None = field(default=None, name="userCode")

    @property
    def url(self) -> str:
        return self.auth_url or self.verification_url or ""


class Page[V](Shape, frozen=True):
    data: list[V]
    next_cursor: str | None = None


class _InfoResult(Shape, frozen=True):
    thread: ThreadInfo


class _GoalResult(Shape, frozen=True):
    goal: Goal | None = None


class _Subject(Shape, frozen=True):
    id: str
    status: Any = None


class _ThreadResult(Shape, frozen=True):
    thread: _Subject
    approval_policy: Any = None
    approvals_reviewer: Any = None
    sandbox: Any = None
    cwd: str | None = None


class _TurnResult(Shape, frozen=True):
    turn: _Subject


class _Turn(_Subject, frozen=True):
    error: Any = None
    items: list[Any] | None = None


def opened_thread(result: Raw) -> OpenedThread:
    """Read the result of `thread/start` or `thread/resume`."""
    view = read(result, _ThreadResult, "thread/start or thread/resume")
    settings = (view.thread.status, view.approval_policy, view.approvals_reviewer, view.sandbox)
    status, policy, reviewer, sandbox = map(variant, settings)
    return OpenedThread(view.thread.id, status, policy, reviewer, sandbox, view.cwd)


def started_turn(result: Raw) -> str:
    """The turn id in the result of `turn/start`."""
    return read(result, _TurnResult, "turn/start").turn.id


def thread_info(result: Raw) -> ThreadInfo:
    """Read the result of `thread/read`."""
    return read(result, _InfoResult, "thread/read").thread


def goal(result: Raw) -> Goal | None:
    """Read the result of `thread/goal/get` or `thread/goal/set`."""
    return read(result, _GoalResult, "a request about a goal").goal


def turn_page(result: Raw) -> TurnPage:
    """Read the result of `thread/turns/list`."""
    view = read(result, Page[_Turn], "thread/turns/list")
    return TurnPage(tuple(map(_snapshot, view.data)), view.next_cursor)


def _snapshot(turn: _Turn) -> TurnSnapshot:
    error = None if turn.error is None else parse_failure(turn.error)
    return TurnSnapshot(turn.id, variant(turn.status), error, tuple(map(parse_item, turn.items or ())))


def read[V](result: Raw, view: type[V], method: str) -> V:
    try:
        return msgspec.json.Decoder(view, float_hook=float).decode(result)
    except UNREADABLE as error:
        raise ProtocolError(f"Codex's answer to {method} cannot be read: {error}") from None
