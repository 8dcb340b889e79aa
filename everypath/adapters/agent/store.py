"""A core on one SQLite file, which the processes of one machine share. The agent-core machine decides everything."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from threading import RLock
from typing import Any, Self, cast

import msgspec

from everypath.adapters.agent import exact_json
from everypath.adapters.agent.errors import INVALID_ARGUMENTS, STORE_BUSY, Refusal, positive_seconds
from everypath.adapters.agent.functions import Functions
from everypath.adapters.agent.protocols import Applied, Inspection, Tool
from everypath.adapters.agent.store_file import is_busy, open_store, tries
from everypath.machines import agent_core as m
from everypath.machines.agent_core import Lock, agent_core
from everypath.runtime.edges import Edge
from everypath.runtime.values import Event

_DENIALS = {
    m.REVISION_CONFLICT: "another editor has changed the project, which is now at revision {}; inspect it again",
    m.PROJECT_LOCKED: "an agent is running a command on the project; inspect it, and try again",
    m.LOCK_LOST: "the lock has expired or was released, so nothing was changed",
}


class Change(msgspec.Struct, frozen=True):
    """The command that made a revision. `agent` is None for an `edit`."""

    revision: int
    agent: str | None
    command: str
    arguments: dict[str, Any]


class _Draft(msgspec.Struct, frozen=True):
    """A command that has run on a copy of the document, and is still to be committed."""

    command: str
    arguments: bytes
    document: bytes


class SqliteCore:
    """A JSON document with a revision, an agent lock and a history. Any thread may use it.

    A command is `function(document, **arguments)`. It changes the document in place, or raises `Refusal`. A view is
    the same, but nothing that it changes is kept. `initial` is the document of a store that does not exist yet.

    `clock` must never go back while the machine is up, and must be the same for all its processes.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        commands: Iterable[Callable[..., Any]] = (),
        *,
        views: Iterable[Callable[..., Any]] = (),
        initial: dict[str, Any] | list[Any] | None = None,
        lock_expiry_seconds: float = m.EXPIRY.seconds,
        busy_timeout_seconds: float = 5,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.lock_expiry_seconds = positive_seconds("lock_expiry_seconds", lock_expiry_seconds)
        self._patience = positive_seconds("busy_timeout_seconds", busy_timeout_seconds)
        if not isinstance(initial, dict | list | None):
            raise TypeError(f"initial must be a dict or a list, which commands can change in place, not {initial!r}")
        self._commands, self._views = Functions("command", commands), Functions("view", views)
        self._clock, self._mutex = clock, RLock()
        document = None if initial is None else exact_json.encode(initial, "initial")
        self._db = open_store(Path(path).absolute(), document, self._patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._mutex:
            self._db.close()

    # Reading, which never waits for a writer

    @property
    def commands(self) -> Sequence[Tool]:
        return self._commands.tools

    @property
    def views(self) -> Sequence[Tool]:
        return self._views.tools

    def inspect(self) -> Inspection:
        with self._mutex:
            revision, body = self._db.execute("SELECT revision, CAST(body AS BLOB) FROM project, document").fetchone()
        return Inspection(revision, msgspec.json.decode(body))

    def view(self, name: str, arguments: Mapping[str, Any]) -> Any:
        return self._views.bind(name, arguments)(self.inspect().document)

    def holder(self) -> Lock | None:
        """The lock, unless there is none or it has expired."""
        state = self._load()
        return state.lock if isinstance(state, m.Locked) else None

    def history(self, after: int = 0) -> list[Change]:
        """The changes since that revision, oldest first."""
        with self._mutex:
            rows = self._db.execute("SELECT * FROM history WHERE revision > ? ORDER BY revision", (after,)).fetchall()
        return [Change(number, agent, name, msgspec.json.decode(given)) for number, agent, name, given in rows]

    # An editor that takes no lock

    def edit(
        self, name: str, arguments: Mapping[str, Any] | None = None, *, expected_revision: int | None = None
    ) -> Applied:
        """Apply a command for a person. It waits up to `busy_timeout_seconds` for an agent's lock to go.

        Without `expected_revision`, a command that another editor overtakes runs again, on the newer document.
        """
        passing = {m.PROJECT_LOCKED} if expected_revision is not None else {m.PROJECT_LOCKED, m.REVISION_CONFLICT}
        for last in tries(self._patience):
            try:
                return self._apply(None, expected_revision, name, arguments or {})
            except Refusal as refusal:
                if last or refusal.code not in passing:
                    raise
        raise AssertionError("the last try returns or raises")

    # An agent

    def resume_agent(self, lock: Lock, expected_revision: int) -> None:
        event = m.Resume(lock, expected_revision)
        _decide(self._load(), event)  # a denial needs no write lock, and so stays out of the owner's way
        self._transact(event)

    def heartbeat(self, lock: Lock) -> None:
        self._transact(m.Renew(lock))

    def execute_command(self, lock: Lock, expected_revision: int, name: str, arguments: Mapping[str, Any]) -> Applied:
        return self._apply(lock, expected_revision, name, arguments)

    def stop_agent(self, lock: Lock) -> None:
        self._transact(m.Release(lock))

    def _apply(self, lock: Lock | None, expected: int | None, name: str, arguments: Mapping[str, Any]) -> Applied:
        """The command runs outside any transaction, so one that is slow or paused holds up no heartbeat or recovery."""
        try:
            given = exact_json.encode(dict(arguments), "arguments")
        except ValueError as error:
            raise Refusal(f"{name}: {error}", INVALID_ARGUMENTS) from None
        command = self._commands.bind(name, msgspec.json.decode(given))
        with self._mutex:
            *row, body = self._db.execute("SELECT project.*, CAST(body AS BLOB) FROM project, document").fetchone()
        state = self._state(*row)
        revision = state.revision if expected is None else expected
        event = m.Commit(lock, revision) if lock else m.Edit(revision)
        _decide(state, event)
        document = msgspec.json.decode(body)
        result = msgspec.to_builtins(command(document))
        draft = _Draft(name, given, exact_json.encode(document, "document"))
        return Applied(self._transact(event, draft).revision, result)

    def _transact(self, event: Event, draft: _Draft | None = None) -> m.Project:
        """Step the machine under SQLite's write lock, and store its new state together with the draft."""
        db = self._db
        try:
            with self._mutex, db:
                # Only a change has to reach the disk: a power cut ends every lock's holder too.
                db.execute("PRAGMA synchronous = FULL" if draft else "PRAGMA synchronous = NORMAL")
                db.execute("BEGIN IMMEDIATE")
                before = self._load()
                edge, state, reply = _decide(before, event)
                if isinstance(reply, m.Committed):
                    assert draft
                    db.execute("UPDATE document SET body = CAST(? AS TEXT)", (draft.document,))
                    change = (reply.revision, reply.lock and reply.lock.agent, draft.command, draft.arguments)
                    db.execute("INSERT INTO history VALUES (?, ?, ?, CAST(? AS TEXT))", change)
                owner = (state.lock.agent, state.lock.id) if isinstance(state, m.Locked) else (None, None)
                db.execute("UPDATE project SET revision = ?, agent = ?, lock = ?", (state.revision, *owner))
                if any(starts for _, starts in agent_core.timer_changes(edge, before, state)):
                    db.execute("UPDATE project SET renewed = ?, expiry = ?", (self._clock(), self.lock_expiry_seconds))
        except sqlite3.OperationalError as error:
            if not is_busy(error):
                raise
            raise Refusal(f"another process kept the store busy for {self._patience} s", STORE_BUSY) from error
        return state

    def _load(self) -> m.Project:
        with self._mutex:
            return self._state(*self._db.execute("SELECT * FROM project").fetchone())

    def _state(self, revision: int, agent: str, lock: str | None, renewed: float, expiry: float) -> m.Project:
        """A stored state, after its timer if that is due. The holder's own expiry counts, not this process's."""
        if lock is None:
            return m.Unlocked(revision)
        state = m.Locked(revision, Lock(agent, lock))
        # A renewal in the future was before a reboot. So whatever the clock restarts at, a lock lasts one expiry.
        if 0 <= self._clock() - renewed < expiry:
            return state
        [timer] = agent_core.timers(state)
        return cast(m.Project, timer.take(state)[0])


def _decide(state: m.Project, event: Event) -> tuple[Edge, m.Project, Event]:
    """The edge that takes the event, the next state and the reply. A denial is raised."""
    edge = agent_core.select(state, event)
    after, reply = cast("tuple[m.Project, Event]", edge.take(state, event))
    if isinstance(reply, m.Denied):
        raise Refusal(_DENIALS[reply.code].format(state.revision), reply.code)
    return edge, after, reply
