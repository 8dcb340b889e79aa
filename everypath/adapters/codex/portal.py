"""The way to a client's event loop, from any thread."""

import asyncio
import concurrent.futures
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar, TypeVarTuple

from everypath.adapters.codex.errors import ClientClosed

T = TypeVar("T")
Ts = TypeVarTuple("Ts")

_POLL = 0.1


class Portal:
    """Made on the loop's own thread."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._home = threading.get_ident()

    def post(self, function: Callable[[*Ts], object], *args: *Ts) -> None:
        with suppress(RuntimeError):  # The loop is closed, so nobody listens.
            self.loop.call_soon_threadsafe(function, *args)

    def call(self, function: Callable[[*Ts], T], *args: *Ts) -> T:
        if threading.get_ident() == self._home:
            return function(*args)

        async def there() -> T:
            return function(*args)

        return self.wait(there())

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        """Block until the work is done. Ctrl-C cancels it."""
        try:
            if threading.get_ident() == self._home:
                raise RuntimeError("this call blocks, so it cannot be made from an async handler; use a plain one")
            if self.loop.is_closed():
                raise ClientClosed("the client is closed")
            future = asyncio.run_coroutine_threadsafe(work, self.loop)
        except BaseException:
            work.close()
            raise
        try:
            # A loop that stops never runs what it was last given.
            while not concurrent.futures.wait([future], _POLL).done:
                if self.loop.is_closed():
                    raise ClientClosed("the client is closed")
            return future.result()
        except concurrent.futures.CancelledError:
            raise ClientClosed("the client is closed") from None
        except BaseException:
            with suppress(RuntimeError):
                future.cancel()
            raise
