"""Runs and receipts: the application's handles on what it has sent."""

import asyncio
from collections.abc import AsyncIterator, Generator
from typing import Any, Unpack

from everypath.adapters.codex.directory import Order
from everypath.adapters.codex.errors import CodexError
from everypath.adapters.codex.events import Delta, Event
from everypath.adapters.codex.inputs import Prompt
from everypath.adapters.codex.options import Options, merge
from everypath.adapters.codex.responses import TurnSnapshot
from everypath.adapters.codex.stream import Stream
from everypath.adapters.codex.timeline import RunResult, Timeline
from everypath.adapters.codex.translation import Batch
from everypath.machines.application import Emptied, Filled, SendNow, Stop
from everypath.machines.terms import Delivery, Outcome
lazy from everypath.adapters.codex.engine import Engine


class AsyncRun:
    """Iterate it for its events, and await it for its result. Cancelling either stops it."""

    def __init__(self, engine: Engine, id: str, order: Order, receipt: AsyncReceipt | None) -> None:
        self.id = id
        self.receipt = receipt
        """That of its first message, if it has one."""
        self._engine, self._order = engine, order
        self._stream = Stream(engine.buffer, lambda: self._tell(Emptied(id)))
        self._timeline = Timeline()
        self._result: RunResult | None = None
        self._ended = asyncio.Event()

    def __repr__(self) -> str:
        return f"<Run {self.id} {self._result.outcome if self._result else 'active'}>"

    @property
    def done(self) -> bool:
        return self._result is not None

    def __aiter__(self) -> AsyncIterator[Event]:
        return self._stream.read(self.cancel)

    def __await__(self) -> Generator[Any, None, RunResult]:
        return self._succeed().__await__()

    async def wait(self) -> RunResult:
        """The result, even of a run that failed."""
        try:
            await self._ended.wait()
        except asyncio.CancelledError:
            self.cancel()
            raise
        assert self._result
        return self._result

    def cancel(self, *, insist: bool = False) -> None:
        """Begin to stop. With `insist`, Codex is ended if nothing else helps, although other runs need it."""
        if not self.done:
            self._engine.portal.call(self._tell, Stop(self.id, insist))

    async def stop(self, *, insist: bool = False) -> RunResult:
        """`cancel`, then `wait`. It takes 15 s at most."""
        self.cancel(insist=insist)
        return await self.wait()

    def steer(self, prompt: Prompt, **options: Unpack[Options]) -> AsyncReceipt:
        """As the thread's `steer`, with this run's options as the defaults."""
        order = self._order
        return self._engine.steer(Order(order.thread, order.settings, merge(order.options, options)), prompt)

    async def _succeed(self) -> RunResult:
        result = await self.wait()
        if result.error:
            raise result.error
        return result

    # What the engine calls

    def _tell(self, event: Stop | Filled | Emptied) -> None:
        if not self.done:
            self._engine.send(event)

    def _receive(self, payload: object, *, shown: bool) -> None:
        batch = as_batch(payload)
        if not isinstance(batch.events[0], Delta):
            self._timeline.absorb(batch.events[0], shown=shown)
        if not shown:
            self._stream.drop(len(batch.events))
            return
        self._stream.push(batch.events, batch.size)
        if self._stream.full:
            self._tell(Filled(self.id))

    def _reconcile(self, snapshot: object, outcome: Outcome | None) -> None:
        assert isinstance(snapshot, TurnSnapshot) and self._order.thread.id
        for event in list(self._timeline.missed(self._order.thread.id, snapshot, outcome.status if outcome else None)):
            self._receive(event, shown=True)

    def _end(self, outcome: Outcome, error: CodexError | None, confirmed: bool, unload: CodexError | None) -> None:
        timeline, thread = self._timeline, self._order.thread
        self._stream.push(timeline.close())
        self._stream.close()
        self._result = RunResult(
            outcome=outcome.status,
            text=timeline.text,
            items=timeline.items,
            usage=timeline.usage,
            thread=thread.id,
            turns=tuple(timeline.turns),
            goal=timeline.goal,
            error=error,
            confirmed=confirmed,
            unload_error=unload,
        )
        if error:
            error.result = self._result
        self._ended.set()


class AsyncReceipt:
    """Await it for what became of a message: `delivered`, `not delivered` or `unknown`."""

    def __init__(self, engine: Engine, id: str, order: Order) -> None:
        self.id = id
        self.status: Delivery | None = None
        self.reason: CodexError | None = None
        """Why it was not delivered, or why that is not known."""
        self._engine, self._order = engine, order
        self._run: AsyncRun | None = None
        self._settled, self._left_lane = asyncio.Event(), asyncio.Event()

    def __repr__(self) -> str:
        return f"<Receipt {self.id} {self.status or 'pending'}>"

    def __await__(self) -> Generator[Any, None, Delivery]:
        return self.wait().__await__()

    async def wait(self) -> Delivery:
        await self._settled.wait()
        assert self.status
        return self.status

    async def own_run(self) -> AsyncRun | None:
        """The run that a steered message became, or None once it is certain that it needs none."""
        await self._left_lane.wait()
        return self._run

    async def send_now(self) -> AsyncRun | None:
        """Stop the run that the message steers, and return the new run that answers it.

        None if it has been answered already, or if it is not known whether the model has it.
        """
        if not self._left_lane.is_set():
            self._engine.send(SendNow(self._order.thread.key, self.id))
        return await self.own_run()

    def _settle(self, status: Delivery, reason: CodexError | None) -> None:
        self.status, self.reason = status, reason
        self._settled.set()

    def _leave_lane(self, run: AsyncRun | None) -> None:
        self._run = run
        self._left_lane.set()


def as_batch(payload: object) -> Batch:
    if isinstance(payload, Batch):
        return payload
    assert isinstance(payload, Event)
    return Batch((payload,), 0)
