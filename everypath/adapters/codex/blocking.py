"""The client without `await`. It is the async one on a thread of its own, so each method is documented there."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial, wraps
from typing import Any, Concatenate, Self, Unpack

from everypath.adapters.codex.cards import Card
from everypath.adapters.codex.client import AsyncCodex, Setup, Tool
from everypath.adapters.codex.errors import CodexError
from everypath.adapters.codex.events import Event
from everypath.adapters.codex.inputs import Prompt
from everypath.adapters.codex.options import Options
from everypath.adapters.codex.portal import Portal
from everypath.adapters.codex.runs import AsyncReceipt, AsyncRun
from everypath.adapters.codex.stream import Stream
from everypath.adapters.codex.threads import AsyncThread
from everypath.adapters.codex.timeline import RunResult
from everypath.adapters.codex.watches import AsyncWatch
from everypath.adapters.private_files import StrPath
from everypath.machines.terms import Delivery


class _Blocking[A]:
    def __init__(self, inner: A, portal: Portal) -> None:
        self._inner, self._portal = inner, portal

    def __repr__(self) -> str:
        return repr(self._inner)

    def _read(self, stream: Stream, on_interrupt: Callable[[], object]) -> Iterator[Event]:
        ready = stream.ready
        while True:
            with suppress(IndexError):
                while True:
                    yield ready.popleft()
            try:
                self._portal.check_may_block()
                if not (stream.refill_here() or self._portal.wait(stream.refill)):
                    return
            except KeyboardInterrupt:
                on_interrupt()
                raise


def _blocks[A, **P, T](
    method: Callable[Concatenate[A, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[_Blocking[A], P], T]:
    @wraps(method)
    def call(self: _Blocking[A], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._portal.wait(partial(method, self._inner, *args, **kwargs))

    return call


def _same[A, **P, T](method: Callable[Concatenate[A, P], T]) -> Callable[Concatenate[_Blocking[A], P], T]:
    @wraps(method)
    def call(self: _Blocking[A], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return method(self._inner, *args, **kwargs)

    return call


class Receipt(_Blocking[AsyncReceipt]):
    wait = _blocks(AsyncReceipt.wait)

    @property
    def id(self) -> str:
        return self._inner.id

    @property
    def status(self) -> Delivery | None:
        return self._inner.status

    @property
    def reason(self) -> CodexError | None:
        return self._inner.reason

    def own_run(self) -> Run | None:
        run = self._portal.wait(self._inner.own_run)
        return Run(run, self._portal) if run else None

    def send_now(self) -> Run | None:
        run = self._portal.wait(self._inner.send_now)
        return Run(run, self._portal) if run else None


class Run(_Blocking[AsyncRun]):
    """Iterate it for its events, and call `result`. Ctrl-C during either stops it."""

    wait = _blocks(AsyncRun.wait)
    stop = _blocks(AsyncRun.stop)
    cancel = _same(AsyncRun.cancel)

    @property
    def id(self) -> str:
        return self._inner.id

    @property
    def done(self) -> bool:
        return self._inner.done

    @property
    def receipt(self) -> Receipt | None:
        return Receipt(self._inner.receipt, self._portal) if self._inner.receipt else None

    def __iter__(self) -> Iterator[Event]:
        return self._read(self._inner._stream, self._inner.cancel)

    def result(self) -> RunResult:
        """Wait for the end. Raises if the run failed."""
        return self._portal.wait(self._inner._succeed)

    def steer(self, prompt: Prompt, **options: Unpack[Options]) -> Receipt:
        return Receipt(self._inner.steer(prompt, **options), self._portal)


class Watch(_Blocking[AsyncWatch]):
    close = _same(AsyncWatch.close)

    def __iter__(self) -> Iterator[Event]:
        return self._read(self._inner._stream, self._inner.close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class Thread(_Blocking[AsyncThread]):
    info = _blocks(AsyncThread.info)
    history = _blocks(AsyncThread.history)
    subagents = _blocks(AsyncThread.subagents)
    goal = _blocks(AsyncThread.goal)
    clear_goal = _blocks(AsyncThread.clear_goal)
    rollback = _blocks(AsyncThread.rollback)
    compact = _blocks(AsyncThread.compact)
    archive = _blocks(AsyncThread.archive)

    @property
    def id(self) -> str | None:
        return self._inner.id

    def run(self, prompt: Prompt, **options: Unpack[Options]) -> Run:
        return Run(self._inner.run(prompt, **options), self._portal)

    def pursue(self, objective: str, *, token_budget: int | None = None, **options: Unpack[Options]) -> Run:
        return Run(self._inner.pursue(objective, token_budget=token_budget, **options), self._portal)

    def steer(self, prompt: Prompt, **options: Unpack[Options]) -> Receipt:
        return Receipt(self._inner.steer(prompt, **options), self._portal)

    def watch(self) -> Watch:
        return Watch(self._inner.watch(), self._portal)

    def fork(self) -> Thread:
        return Thread(self._portal.wait(self._inner.fork), self._portal)


class Codex(_Blocking[AsyncCodex]):
    """`AsyncCodex` for a `with` block. It may be used from any thread."""

    answer = _same(AsyncCodex.answer)
    request = _blocks(AsyncCodex.request)
    threads = _blocks(AsyncCodex.threads)
    models = _blocks(AsyncCodex.models)
    account = _blocks(AsyncCodex.account)
    login = _blocks(AsyncCodex.login)
    login_with_key = _blocks(AsyncCodex.login_with_key)
    logout = _blocks(AsyncCodex.logout)

    def __init__(self, executable: StrPath | None = None, **setup: Unpack[Setup]) -> None:
        self._inner = AsyncCodex(executable, **setup)
        self.executable = self._inner.executable
        self._ended: Future[None] = Future()

    @property
    def _portal(self) -> Portal:  # type: ignore[override]
        return self._inner._engine.portal

    def __enter__(self) -> Self:
        entered: Future[Callable[[], object]] = Future()
        self._host = threading.Thread(target=self._serve, args=(entered,), name="everypath codex", daemon=True)
        self._host.start()
        self._cancel = entered.result()
        return self

    def __exit__(self, *exception: object) -> None:
        try:
            self._portal.post(self._cancel)
            self._ended.result()
        except KeyboardInterrupt:  # A second cancellation kills Codex.
            self._portal.post(self._cancel)
            raise
        finally:
            self._host.join()

    @property
    def pids(self) -> list[int]:
        return self._inner.pids

    @property
    def cards(self) -> list[Card]:
        return self._inner.cards

    def thread(
        self,
        id: str | None = None,
        *,
        cwd: StrPath | None = None,
        instructions: str | None = None,
        tools: Sequence[Tool] = (),
        config: Mapping[str, Any] | None = None,
        **options: Unpack[Options],
    ) -> Thread:
        inner = self._inner.thread(id, cwd=cwd, instructions=instructions, tools=tools, config=config, **options)
        return Thread(inner, self._portal)

    def watch(self) -> Watch:
        return Watch(self._inner.watch(), self._portal)

    def _serve(self, entered: Future[Callable[[], object]]) -> None:
        async def hold() -> None:
            async with self._inner:
                task = asyncio.current_task()
                assert task
                entered.set_result(partial(task.cancel))
                await asyncio.Event().wait()

        try:
            with suppress(asyncio.CancelledError):
                asyncio.run(hold())
        except Exception as error:
            (self._ended if entered.done() else entered).set_exception(error)
        else:
            self._ended.set_result(None)
