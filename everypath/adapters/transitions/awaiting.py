"""Runs an `AsyncMachine`'s trigger to its end, on an event loop that has no I/O and never waits."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from everypath.adapters.transitions.objects import CaptureError


class _Loop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector, self._now = self, 0.0

    def time(self) -> float:
        return self._now

    def select(self, timeout: float | None) -> list[Any]:
        if timeout is None:
            raise CaptureError("it waits for something that only another task or the outside could do")
        self._now += timeout
        return []

    def _process_events(self, events: object) -> None:
        return None


def finish(work: Awaitable[object]) -> None:
    loop, outer = _Loop(), asyncio._get_running_loop()
    asyncio._set_running_loop(None)  # A notebook's own loop is running.
    try:
        loop.run_until_complete(work)
        if asyncio.all_tasks(loop) or any(not timer.cancelled() for timer in loop._scheduled):  # type: ignore[attr-defined]
            raise CaptureError("it leaves work running in the background; name the callback that starts it in `ignore`")
    finally:
        for task in asyncio.all_tasks(loop):
            task._log_destroy_pending = False  # type: ignore[attr-defined]
        loop.close()
        asyncio._set_running_loop(outer)
