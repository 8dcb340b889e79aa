"""The way to a client's event loop, from any thread."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from everypath.adapters.codex.errors import ClientClosed

_POLL = 0.1


class Portal:
    """Made on the loop's own thread."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._home = threading.get_ident()

    def post[*Ts](self, function: Callable[[*Ts], object], *args: *Ts) -> None:
        with suppress(RuntimeError):  # The loop is closed, so nobody listens.
            self.loop.call_soon_threadsafe(function, *args)

    def call[*Ts, T](self, function: Callable[[*Ts], T], *args: *Ts) -> T:
        if threading.get_ident() == self._home:
            return function(*args)

        async def there() -> T:
            return function(*args)

        return self.wait(there)

    def check_may_block(self) -> None:
        if threading.get_ident() == self._home and not self.loop.is_closed():
            raise RuntimeError("this call blocks, so it cannot be made from an async handler; use a plain one")

    def wait[T](self, start: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Block until the work is done. Ctrl-C cancels it."""
        self.check_may_block()
        work = start()
        try:
            future = asyncio.run_coroutine_threadsafe(work, self.loop)
        except RuntimeError:
            return _without_loop(work)
        try:
            # A loop that stops cancels what it was last given, or never runs it.
            while not concurrent.futures.wait([future], _POLL).done:
                if self.loop.is_closed():
                    with suppress(RuntimeError):
                        future.cancel()
                    work.close()
                    break
        except BaseException:
            with suppress(RuntimeError):
                future.cancel()
            raise
        return _without_loop(start()) if future.cancelled() else future.result()


def _without_loop[T](work: Coroutine[Any, Any, T]) -> T:
    """Closing has ended every run and every wait, so each call has its answer, or its error, at once."""
    try:
        work.send(None)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]
    raise ClientClosed("the client is closed")
