"""The application's handle on a thread."""

from collections.abc import Mapping
from typing import Unpack

from msgspec import Raw

from everypath.adapters.codex import responses
from everypath.adapters.codex.directory import Order, ThreadEntry
from everypath.adapters.codex.errors import CodexError, RequestFailed
from everypath.adapters.codex.events import Goal
from everypath.adapters.codex.failures import cause_of
from everypath.adapters.codex.inputs import Prompt, encode_prompt, frozen_json
from everypath.adapters.codex.options import Options, merge
from everypath.adapters.codex.responses import ThreadInfo, TurnSnapshot
from everypath.adapters.codex.runs import AsyncReceipt, AsyncRun
from everypath.adapters.codex.watches import AsyncWatch
from everypath.machines.terms import Task
lazy from everypath.adapters.codex.client import AsyncCodex


class AsyncThread:
    """A conversation. Its runs take turns, in the order in which they were sent, through whichever handle."""

    def __init__(self, codex: AsyncCodex, entry: ThreadEntry, settings: Mapping[str, object], options: Options):
        self._codex, self._entry, self._settings, self._options = codex, entry, settings, options

    def __repr__(self) -> str:
        return f"<Thread {self.id or 'not started'}>"

    @property
    def id(self) -> str | None:
        """Codex's id for it. A new thread has none until its first run has opened it."""
        return self._entry.id

    # Runs

    def run(self, prompt: Prompt, **options: Unpack[Options]) -> AsyncRun:
        """Send a message, for a turn of its own. If the thread has an active goal, the run follows that too."""
        order = self._order(options)
        order.content = encode_prompt(prompt)
        return self._codex._engine.start("message", order)

    def pursue(self, objective: str, *, token_budget: int | None = None, **options: Unpack[Options]) -> AsyncRun:
        """Set a goal. The run is all of its turns."""
        if not isinstance(objective, str) or not objective.strip():
            raise ValueError(f"the objective must be some text, not {objective!r}")
        if token_budget is not None and (type(token_budget) is not int or token_budget < 1):
            raise ValueError(f"token_budget must be a whole number above 0, or None; not {token_budget!r}")
        order = self._order(options)
        order.params = {"objective": frozen_json(objective, "the objective"), "tokenBudget": token_budget}
        return self._codex._engine.start("goal", order)

    def steer(self, prompt: Prompt, **options: Unpack[Options]) -> AsyncReceipt:
        """Add a message to the running turn. If no turn takes it, it becomes the next run, with these options."""
        return self._codex._engine.steer(self._order(options), prompt)

    def watch(self) -> AsyncWatch:
        """The events that belong to no run: a subagent's, and those of commands that outlive their turn."""
        return AsyncWatch(self._codex._engine.watches, self._entry)

    # Looking, which never starts a turn

    async def info(self) -> ThreadInfo:
        return responses.thread_info(await self._codex._ask("thread/read", self._params()))

    async def history(self) -> list[TurnSnapshot]:
        """Its turns, oldest first."""
        turns: list[TurnSnapshot] = []
        params = self._params(sortDirection="asc", itemsView="full")
        while answer := await self._ask_if_saved("thread/turns/list", params):
            page = responses.turn_page(answer)
            turns += page.turns
            if page.cursor is None or not page.turns:
                break
            params["cursor"] = page.cursor
        return turns

    async def subagents(self) -> list[ThreadInfo]:
        """All the threads that descend from it."""
        return await self._codex._list("thread/list", ThreadInfo, {"ancestorThreadId": self._params()["threadId"]})

    async def goal(self) -> Goal | None:
        answer = await self._ask_if_saved("thread/goal/get", self._params()) if self.id else None
        return responses.goal(answer) if answer else None

    async def clear_goal(self) -> None:
        """A run that follows the goal ends with its current turn."""
        await self._ask_if_saved("thread/goal/clear", self._params())

    # Chores. Each but `fork` raises `ThreadBusy` while a run owns the thread.

    async def rollback(self, turn: str) -> None:
        """Forget this turn and all later ones. Files stay as they are. An active goal is paused."""
        await self._chore("revert", "thread/revert", self._params(beforeTurnId=turn))

    async def compact(self) -> None:
        """Have the model summarise the history, to make room. An active goal is paused."""
        await self._chore("compact", "thread/compact/start", self._params())

    async def archive(self) -> None:
        await self._chore("archive", "thread/archive", self._params())

    async def fork(self) -> AsyncThread:
        """A new thread with a copy of this one's history."""
        engine = self._codex._engine
        self._params()
        twin = AsyncThread(self._codex, engine.directory.entry(forked_from=self.id), self._settings, self._options)
        await twin._chore("fork", "", {})
        return twin

    async def _ask_if_saved(self, method: str, params: dict[str, object]) -> Raw | None:
        """Codex does not know a new thread whose first run ended before anything was saved. That one is empty."""
        try:
            return await self._codex._ask(method, params)
        except RequestFailed as error:
            if self._entry.blank and cause_of(str(error)) == "vanished":
                return None
            raise

    async def _chore(self, task: Task, method: str, params: Mapping[str, object]) -> None:
        order = self._order({})
        order.method, order.params = method, frozen_json(params, "a parameter")
        result = await self._codex._engine.start(task, order)
        if result.outcome != "completed":
            raise CodexError(f"the {task} of the thread was {result.outcome}")

    def _order(self, options: Options) -> Order:
        return Order(self._entry, self._settings, merge(self._options, options))

    def _params(self, **params: object) -> dict[str, object]:
        if self.id is None:
            raise CodexError("the thread has not been started yet; it begins with its first run")
        return {"threadId": self.id, **params}
