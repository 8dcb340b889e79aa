"""Runs the client's machines on an event loop, and carries out their effects. It decides nothing itself."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count

from msgspec import Raw, structs

from everypath.adapters.codex.cards import Desk
from everypath.adapters.codex.connection import Connection, Pipes
from everypath.adapters.codex.directory import Directory, Order, ThreadEntry, new_id
from everypath.adapters.codex.errors import ClientClosed, CodexError
from everypath.adapters.codex.failures import exception
from everypath.adapters.codex.inputs import Prompt, encode_prompt
from everypath.adapters.codex.portal import Portal
from everypath.adapters.codex.recorder import Recorder
from everypath.adapters.codex.requests import Request
from everypath.adapters.codex.runs import AsyncReceipt, AsyncRun, as_batch
from everypath.adapters.codex.watches import Watches
from everypath.adapters.driver import Driver
from everypath.adapters.private_files import StrPath
from everypath.machines import application as app
from everypath.machines.terms import Failure, Job, Outcome, Task
from everypath.machines.wire import ChildExited, Spawn, ToChild
from everypath.runtime.system import System
from everypath.runtime.values import Event

_log = logging.getLogger("everypath.codex")
_NO_THREAD = ThreadEntry("", None, None)
_LAST_WAIT = 5


class Engine:
    def __init__(
        self,
        system: System,
        start: Callable[..., Pipes],
        *,
        buffer: int,
        delays: Mapping[str, float] | None,
        record: StrPath | None,
        trace: StrPath | None,
    ) -> None:
        self.portal, self.directory, self.buffer = Portal(), Directory(), buffer
        self.desk = Desk(self.portal, self.send)
        self.watches = Watches(self.portal, buffer)
        self.children: dict[int, Connection] = {}
        self._start, self._processes = start, count(1)
        self._runs: dict[str, AsyncRun] = {}
        self._attending: dict[tuple[str, int], AsyncRun] = {}
        self._receipts: dict[str, AsyncReceipt] = {}
        self._steers: dict[str, AsyncReceipt] = {}
        self._errands: dict[str, tuple[Order, asyncio.Future[Raw]]] = {}
        self._stderr = b""
        self._closing = self._broken = False
        self._closed = asyncio.Event()
        with ExitStack() as resources:
            self.driver = Driver(system, self._perform, delays=delays, trace=trace, on_failure=self._break)
            self._recorder = None if record is None else Recorder(record)
            if self._recorder:
                resources.callback(self._recorder.close)
            resources.enter_context(self.driver)
            self._resources = resources.pop_all()

    # From the application

    def start(self, task: Task, order: Order) -> AsyncRun:
        return self.portal.call(self._start_run, task, order)

    def steer(self, order: Order, prompt: Prompt) -> AsyncReceipt:
        return self.portal.call(self._steer, structs.replace(order, content=encode_prompt(prompt)))

    async def ask(self, method: str, params: Raw | None) -> Raw:
        self._check_open()
        id, future = new_id(), self.portal.loop.create_future()
        self._errands[id] = Order(_NO_THREAD, {}, {}, method=method, params=params), future
        self.send(app.StartErrand(id))
        try:
            result: Raw = await future
            return result
        finally:
            if id in self._errands:
                self.send(app.Stop(id))

    async def close(self) -> None:
        """Stop every run and end every child. If this is cancelled in turn, the children are killed."""
        self._closing = True
        try:
            self.send(app.Close())
            await self._closed.wait()
        finally:
            try:
                await self._kill_children()
            finally:
                self._abort(ClientClosed("the client is closed"))
                self._resources.close()

    def send(self, event: Event) -> None:
        if self._broken:
            return
        try:
            self.driver.send(event)
        except Exception as error:
            self._break(error)

    def _check_open(self) -> None:
        if self._closing or self._broken:
            raise ClientClosed("the client is closed")

    def _start_run(self, task: Task, order: Order) -> AsyncRun:
        self._check_open()
        id, receipt = new_id(), None
        if task == "message":
            receipt = self._receipts[id] = AsyncReceipt(self, id, order)
            receipt._leave_lane(None)
        run = self._runs[id] = AsyncRun(self, id, order, receipt)
        self.send(app.StartRun(_job(id, task, order)))
        return run

    def _steer(self, order: Order) -> AsyncReceipt:
        self._check_open()
        id = new_id()
        receipt = self._receipts[id] = self._steers[id] = AsyncReceipt(self, id, order)
        self.send(app.Steer(_job(id, "message", order)))
        return receipt

    # From the machines

    def _perform(self, effect: Event) -> None:
        match effect:
            case app.Deliver():
                self._runs[effect.run]._receive(effect.payload, shown=True)
            case Spawn():
                self._spawn(effect.child)
            case ToChild():
                if connection := self.children.get(effect.child):
                    connection.perform(effect)
            case app.ShowCard():
                self._show(effect)
            case app.CloseCard():
                self.desk.close(effect)
            case app.Overhear():
                self.watches.tell(effect.thread, as_batch(effect.payload))
            case app.Drop():
                self._runs[effect.run]._receive(effect.payload, shown=False)
            case app.Reconcile():
                self._runs[effect.run]._reconcile(effect.snapshot, effect.outcome)
            case app.Attend():
                self._attending[effect.run, effect.child] = self._runs[effect.run]
            case app.StandDown():
                del self._attending[effect.run, effect.child]
            case app.Receipt():
                self._receipts.pop(effect.message)._settle(effect.delivery, self._error(effect.reason))
            case app.SteerOver():
                receipt, run = self._steers.pop(effect.message), None
                if effect.job:
                    run = self._runs[effect.message] = AsyncRun(self, effect.message, receipt._order, receipt)
                receipt._leave_lane(run)
            case app.RunEnded():
                error, unload_error = self._error(effect.outcome.failure), self._error(effect.unload_failure)
                if unload_error:
                    _log.warning("the thread could not be unloaded: %s", unload_error)
                self._runs.pop(effect.run)._end(effect.outcome, error, effect.confirmed, unload_error)
            case app.ErrandEnded():
                self._end_errand(effect.run, effect.result, self._error(effect.failure))
            case app.Overdue():
                _log.info("Codex is late: %s", effect.what)
            case app.ClientClosed():
                self._closed.set()

    def _spawn(self, child: int) -> None:
        record = partial(self._recorder.write, next(self._processes)) if self._recorder else None
        try:
            self.children[child] = Connection(child, self._start, self._hear, self.directory, self._order, record)
        except CodexError as error:
            self.send(ChildExited(child, error))

    def _hear(self, event: Event) -> None:
        if type(event) is ChildExited:
            self._stderr = self.children.pop(event.child).process.stderr_tail
            self.watches.lose_child()
        self.send(event)

    def _order(self, id: str) -> Order:
        handle = self._runs.get(id) or self._steers.get(id)
        return handle._order if handle else self._errands[id][0]

    def _show(self, effect: app.ShowCard) -> None:
        asked = effect.asked
        run = self._attending[effect.run, asked.child]
        handler = run._order.options.get("on_request")
        assert handler and isinstance(asked.body, Request)
        self.desk.show(asked, run.id, self.children[asked.child].changes(asked.body), run._stream, handler)

    def _end_errand(self, id: str, result: object, error: CodexError | None) -> None:
        _, future = self._errands.pop(id)
        if future.done():
            return
        if error:
            future.set_exception(error)
        else:
            assert isinstance(result, Raw)
            future.set_result(result)

    def _error(self, failure: Failure | None) -> CodexError | None:
        if failure is None:
            return None
        newest = next(reversed(self.children.values()), None)
        return exception(failure, newest.process.stderr_tail if newest else self._stderr)

    # When the machines cannot finish the job

    def _break(self, cause: Exception) -> None:
        """A fault of the client's own must not leave its callers waiting, or Codex working."""
        _log.error("the client has failed", exc_info=cause)
        error = CodexError(f"the client has failed: {cause!r}")
        error.__cause__ = cause
        for connection in self.children.values():
            connection.process.kill()
        self._abort(error)

    def _abort(self, error: CodexError) -> None:
        self._broken = True
        self.desk.shut()
        self.watches.close()
        while self._runs:
            self._runs.popitem()[1]._end(Outcome("failed"), self._error(Failure("closed", error)), False, None)
        while self._receipts:
            self._receipts.popitem()[1]._settle("unknown", error)
        while self._steers:
            self._steers.popitem()[1]._leave_lane(None)
        for id in list(self._errands):
            self._end_errand(id, None, error)
        self._closed.set()

    async def _kill_children(self) -> None:
        connections = list(self.children.values())
        self._broken = True  # Or the machines would reconnect.
        for connection in connections:
            connection.process.kill()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WAIT):
                for connection in connections:
                    await connection.exited.wait()


def _job(id: str, task: Task, order: Order) -> Job:
    options = order.options
    return Job(
        id,
        order.thread.key,
        task,
        options.get("access", "read-only"),
        options.get("on_request") is not None,
        options.get("keep_loaded", False),
        order.thread.blank and task in ("message", "goal"),
        options.get("timeout"),
        options.get("card_timeout"),
    )
