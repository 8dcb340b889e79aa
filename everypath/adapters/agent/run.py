"""One run: carries out the orders of the agent-lock machine, and tells it what came of them."""

import time
from collections.abc import Iterator
from queue import Empty, SimpleQueue
from secrets import token_hex
from threading import TIMEOUT_MAX, Event, Thread
from threading import Lock as Mutex
from typing import cast

import msgspec

from everypath.adapters.agent.errors import (
    UNKNOWN_TOOL,
    AgentRunCancelled,
    AgentRunDeadlineExceeded,
    AgentRuntimeError,
    Refusal,
)
from everypath.adapters.agent.protocols import Core, Provider, Task, Tool, ToolCall, ToolResult
from everypath.adapters.agent.provider_thread import Answer, ProviderThread
from everypath.machines import agent_lock as m
from everypath.machines.agent_core import Lock
from everypath.runtime.edges import Edge
from everypath.runtime.values import State

POLL = 0.01
"""How often a waiting run looks at its `cancel_event`, which cannot wake it."""

INSPECT = Tool(
    "inspect",
    "Read the project and its revision. Others edit it too: inspect before your first command, and again when a "
    "command is refused with REVISION_CONFLICT or PROJECT_LOCKED.",
    {"type": "object", "properties": {}},
)


class AgentResult(msgspec.Struct, frozen=True):
    """The provider's last words, and the revisions that the run's commands made."""

    text: str
    revisions: tuple[int, ...]


class Run:
    """The caller's thread does everything but think and keep the heartbeat, which have a daemon thread each."""

    def __init__(
        self,
        provider: Provider,
        core: Core,
        agent: str,
        prompt: str,
        *,
        timeout: float | None,
        heartbeat: float,
        cancel: Event | None,
    ) -> None:
        self._core, self._agent, self._heartbeat = core, agent, heartbeat
        self._timeout, self._cancel, self._began = timeout, cancel, time.monotonic()
        self._commands = {tool.name for tool in core.commands}
        self._views = {tool.name for tool in core.views}
        self._task = Task(prompt, (INSPECT, *core.views, *core.commands), Event())
        self._inbox: SimpleQueue[Answer | m.Order] = SimpleQueue()
        self._provider = ProviderThread(provider, self._task, self._inbox.put)

        self._state: State = m.Starting(agent)
        self._mutex = Mutex()
        self._timer: tuple[Edge, float] | None = None
        self._pulse: Thread | None = None

        self._calls: Iterator[ToolCall] = iter(())
        self._call = ToolCall(INSPECT.name)
        self._results: list[ToolResult] = []
        self._text = ""
        self._revisions: list[int] = []
        self._errors: dict[m.Cause, BaseException] = {}

    def finish(self) -> AgentResult:
        try:
            causes = self._reach_end(None)
        finally:
            self._task.ended.set()
            self._provider.leave()
        if not causes:
            return AgentResult(self._text, tuple(self._revisions))
        error = self._errors[causes[0]]
        for cause in causes[1:]:
            error.add_note(f"also ({cause}): {type(self._errors[cause]).__name__}: {self._errors[cause]}")
        if isinstance(error, AgentRuntimeError):
            error.revisions = tuple(self._revisions)
        raise error

    def _reach_end(self, interrupt: m.Interrupted | None) -> tuple[m.Cause, ...]:
        try:
            order = self._send(interrupt) if interrupt else cast(m.Order, m.agent_lock.start(self._state)[-1])
            while not isinstance(order, m.End):
                news = self._carry_out(order) if order else self._wait()
                order = self._check() or (self._send(news) if isinstance(news, m.OfAgent) else news)
            return order.causes
        except BaseException as error:
            if isinstance(self._state, m.Ended):
                raise
            self._errors.setdefault("interrupt", error)
        return self._reach_end(m.Interrupted(self._agent))

    def _send(self, event: m.OfAgent) -> m.Order | None:
        with self._mutex:
            return self._take(m.agent_lock.select(self._state, event), event)

    def _take(self, edge: Edge, event: m.OfAgent | None) -> m.Order | None:
        """Each step gives one order at most, and there is one timer."""
        before = self._state
        self._state, *orders = edge.take(before, event)
        for timer, runs in m.agent_lock.timer_changes(edge, before, self._state):
            self._timer = (timer, time.monotonic() + self._heartbeat) if runs else None
            if not self._pulse:
                self._pulse = Thread(target=self._keep_heartbeat, name="agent heartbeat", daemon=True)
                self._pulse.start()
        return cast(m.Order, orders[0]) if orders else None

    def _check(self) -> m.Order | None:
        """Rule K3: the machine hears of cancellation and the deadline before it hears of anything else."""
        if self._cancel and self._cancel.is_set():
            self._cancel = self._timeout = None
            self._errors["cancel"] = AgentRunCancelled("the run was cancelled")
            return self._send(m.Halt(self._agent, "cancel"))
        if self._timeout and time.monotonic() - self._began >= self._timeout:
            self._errors["deadline"] = AgentRunDeadlineExceeded(f"run_timeout_seconds={self._timeout} ran out")
            self._cancel = self._timeout = None
            return self._send(m.Halt(self._agent, "deadline"))
        return None

    def _wait(self) -> m.OfAgent | m.Order | None:
        try:
            arrived = self._inbox.get(timeout=POLL if self._cancel or self._timeout else None)
        except Empty:
            return None
        match arrived:
            case list():
                self._calls, self._results = iter(arrived), []
                return m.Answered(self._agent, any(call.continued for call in arrived))
            case str():
                self._text = arrived
                return m.Concluded(self._agent)
            case BaseException():
                self._errors["provider"] = arrived
                return m.ProviderFailed(self._agent)
        return arrived

    def _carry_out(self, order: m.Order) -> m.OfAgent | None:
        if isinstance(order, m.TakeCall):
            return self._take_call()
        if isinstance(order, m.Think):
            self._provider.ask(self._results)
            return None
        stopping = isinstance(order, m.StopAgent)
        try:
            return m.Returned(self._agent, self._call_core(order))
        except Refusal as refusal:
            if stopping:
                self._errors["clean-up"] = refusal
            else:
                self._errors["refusal"] = self._errors["core"] = refusal
                self._results.append(ToolResult(refusal.message, refusal.code))
            return m.Refused(self._agent, refusal.code)
        except Exception as error:
            self._errors["clean-up" if stopping else "core"] = error
            return m.Failed(self._agent)

    def _take_call(self) -> m.Wants:
        call = next(self._calls, None)
        if call is None:
            return m.WantsResults(self._agent)
        self._call = call
        if call.name in self._commands:
            return m.WantsCommand(self._agent, Lock(self._agent, token_hex(16)))
        return m.WantsInspection(self._agent) if call.name == INSPECT.name else m.WantsView(self._agent)

    def _call_core(self, order: m.Order) -> int:
        """The revision that the call saw or made, if it has one."""
        core, name, arguments = self._core, self._call.name, self._call.arguments
        match order:
            case m.ResumeAgent():
                core.resume_agent(order.lock, order.revision)
            case m.ExecuteCommand():
                applied = core.execute_command(order.lock, order.revision, name, arguments)
                self._revisions.append(applied.revision)
                self._report(applied)
                return applied.revision
            case m.StopAgent():
                core.stop_agent(order.lock)
            case m.Inspect():
                inspection = core.inspect()
                self._report(inspection)
                return inspection.revision
            case m.View() if name in self._views:
                self._report(core.view(name, arguments))
            case _:
                known = ", ".join(tool.name for tool in self._task.tools)
                raise Refusal(f"there is no tool {name!r}, only {known}", UNKNOWN_TOOL)
        return 0

    def _report(self, value: object) -> None:
        # A copy, so that the provider gets nothing through which it could change a core that lives in memory.
        self._results.append(ToolResult(msgspec.to_builtins(value)))

    def _keep_heartbeat(self) -> None:
        # A timer that is set during a wait is due after that wait, so a command never has to wake this thread.
        while not self._task.ended.wait(min(self._until_beat(), TIMEOUT_MAX)):
            if isinstance(beat := self._fire_timer(), m.SendHeartbeat):
                failed = False
                try:
                    self._core.heartbeat(beat.lock)
                except Refusal:
                    pass
                except BaseException as error:
                    failed = True
                    self._errors.setdefault("heartbeat", error)
                if order := self._send(m.Beat(self._agent, failed)):
                    self._inbox.put(order)

    def _until_beat(self) -> float:
        timer = self._timer
        return timer[1] - time.monotonic() if timer else self._heartbeat

    def _fire_timer(self) -> m.Order | None:
        with self._mutex:
            if self._timer and self._until_beat() <= 0:
                (timer, _), self._timer = self._timer, None
                # An interrupt may have come between a step and its change of timers.
                return self._take(timer, None) if timer in m.agent_lock.timers(self._state) else None
        return None
