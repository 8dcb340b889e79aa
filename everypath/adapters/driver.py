"""Runs any system on asyncio, or on a virtual clock."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from inspect import isawaitable, iscoroutine
from pathlib import Path
from typing import Any, Self

from everypath.runtime.clock import Alarm, Clock, VirtualClock
from everypath.runtime.dispatcher import Dispatcher, Output, SetTimer, TimerId
from everypath.runtime.errors import EverypathError
from everypath.runtime.instances import Snapshot
from everypath.runtime.machine import Machine
from everypath.runtime.system import System
from everypath.runtime.values import Event, State
lazy from everypath.adapters.private_files import StrPath, replace_file
lazy from everypath.adapters.recording import recording
lazy from everypath.runtime import formats, saving

type Perform = Callable[[Any], Event | Awaitable[Event | None] | None]


class Driver:
    """Sends events to a system, keeps its timers, and calls `perform` with each event that leaves it.

    `perform` may return an event, which is sent next, or be async, in which case each call is a task of its own.
    Use the driver as a context manager: leaving the block cancels its timers and tasks.

    An error is raised to whoever sent the event. A timer or a task has no sender: its error closes the driver,
    and is raised from `wait_for` and when the block is left. An `async with` block is cancelled at once, and
    `on_failure` is called with the error.

    `trace` names a new file in which to record the run, for `everypath replay`. With `restore`, the file that `save`
    wrote or the bytes that `dump` returned, the system carries on from there instead of starting.
    """

    def __init__(
        self,
        system: System | Machine,
        perform: Perform,
        *,
        clock: Clock | None = None,
        delays: Mapping[str, float] | None = None,
        trace: StrPath | None = None,
        restore: StrPath | bytes | None = None,
        on_failure: Callable[[Exception], object] | None = None,
    ) -> None:
        self.system = system if isinstance(system, System) else System(system.name, system)
        self._dispatcher = Dispatcher(self.system, delays)
        self._delays, self._trace, self._restore = dict(delays or {}), trace, restore
        self._recording = ExitStack()
        self._perform, self._on_failure = perform, on_failure
        self._clock = clock
        self._inputs: deque[Callable[[], list[Output]]] = deque()
        self._alarms: dict[TimerId, tuple[Alarm, float]] = {}
        """Each with the time at which it is due."""
        self._tasks: set[asyncio.Future[Event | None]] = set()
        self._moved = asyncio.Event()
        self._used = self._open = self._busy = self._cancelled_host = False
        self._failure: BaseException | None = None
        self._host: asyncio.Task[Any] | None = None

    def send(self, event: Event) -> None:
        """Run the event to completion. From within `perform`, it waits its turn behind the current one."""
        self._run(partial(self._dispatcher.send, event))

    def state(self, member: Machine | str | None = None, key: Hashable = None) -> State:
        """The state of one instance; by default, of the first member."""
        name = self._member(member)
        if key is not None and not self.system.members[name].key:
            raise KeyError(f"member {name!r} has one instance, and so no key {key!r}")
        return self._dispatcher.state(name, key)

    def states(self, member: Machine | str | None = None) -> Mapping[Any, State]:
        """A keyed member's present instances, by key. It is a view, not a copy, so it costs the same for any number."""
        return self._dispatcher.states(self._member(member))

    def snapshot(self) -> Snapshot:
        return self._dispatcher.snapshot()

    def dump(self) -> bytes:
        """The states, and the time left on each timer, as JSON. Effects that are under way are not part of it."""
        self._check_open()
        if self._busy:
            raise EverypathError(f"the system {self.system.name!r} is in the middle of an event; save it between two")
        now = self._clock.time() if self._clock else 0
        return saving.save(self._dispatcher, {timer: round(due - now, 9) for timer, (_, due) in self._alarms.items()})

    def save(self, path: StrPath) -> None:
        """Replace a file with `dump()`. Only its owner can read it."""
        replace_file(path, self.dump())

    async def wait_for(self, condition: Callable[[], object]) -> None:
        """Return once `condition()` holds. It is tried now and whenever the system has moved."""
        while not condition():
            self._check_open()
            await self._moved.wait()

    def __enter__(self) -> Self:
        if self._used:
            raise EverypathError(f"the driver of {self.system.name!r} has been entered before; make a new one")
        if self._clock is None and any(rule.kind == "after" for m in self.system.machines for rule in m.rules):
            self._clock = self._loop("has timers, so it needs a running event loop or a `clock`")
        saved = self._restore
        if not (saved is None or isinstance(saved, bytes)):
            saved = Path(saved).read_bytes()
        if self._trace is not None:
            now = self._clock.time if self._clock else time.monotonic
            self._dispatcher = self._recording.enter_context(recording(self.system, self._trace, self._delays, now))
        self._used = self._open = True
        try:
            self._run(self._dispatcher.start if saved is None else partial(self._resume, saved))
        except BaseException:
            self._close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()
        if self._failure:
            raise self._failure

    async def __aenter__(self) -> Self:
        self.__enter__()
        self._host = asyncio.current_task()
        return self

    async def __aexit__(self, *exception: object) -> None:
        host, self._host = self._host, None
        self._close()
        try:
            if host and self._cancelled_host:
                # Take the cancellation if it is still to come, or it would cut the tasks' clean-up short.
                with suppress(asyncio.CancelledError):
                    await asyncio.sleep(0)
                host.uncancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await asyncio.sleep(0)  # lets `_collect` see the tasks that had already ended
        finally:
            if self._failure:
                raise self._failure

    def _member(self, member: Machine | str | None) -> str:
        member = member or next(iter(self.system.members))
        name = member if isinstance(member, str) else member.name
        if name not in self.system.members:
            raise KeyError(f"system {self.system.name!r} has no member {name!r}, only {list(self.system.members)}")
        return name

    def _resume(self, saved: bytes) -> list[Output]:
        try:
            return [*saving.restore(self._dispatcher, saved, self._delays)]
        except formats.FormatError as error:
            if isinstance(self._restore, bytes):
                raise
            raise formats.FormatError(f"{self._restore}: {error}") from None

    def _run(self, first: Callable[[], list[Output]]) -> None:
        self._check_open()
        self._inputs.append(first)
        if self._busy:
            return
        # The system has moved by the time that an effect fails, so the other effects must still happen.
        errors: list[Exception] = []
        self._busy = True
        try:
            while self._inputs and self._open:
                try:
                    outputs = self._inputs.popleft()()
                except Exception as error:
                    errors.append(error)
                    continue
                for output in outputs:
                    try:
                        self._carry_out(output)
                    except Exception as error:
                        errors.append(error)
        finally:
            self._busy = False
            self._wake()
        if errors:
            raise (errors[0] if len(errors) == 1 else ExceptionGroup("several inputs or effects failed", errors))

    def _carry_out(self, output: Output) -> None:
        if isinstance(output, SetTimer):
            if alarm := self._alarms.pop(output.id, None):
                alarm[0].cancel()
            if output.seconds is not None:
                assert self._clock
                due = self._clock.time() + output.seconds
                self._alarms[output.id] = self._clock.call_later(output.seconds, partial(self._expire, output.id)), due
            return
        result = self._perform(output)
        if result is not None:
            if isawaitable(result):
                self._spawn(result)
            else:
                self._answer(result)

    def _spawn(self, work: Awaitable[Event | None]) -> None:
        try:
            loop = self._loop("has an async `perform`, so it needs a running event loop")
        except EverypathError:
            if iscoroutine(work):
                work.close()
            raise
        task = asyncio.ensure_future(work, loop=loop)
        self._tasks.add(task)
        task.add_done_callback(self._collect)

    def _answer(self, result: object) -> None:
        """Send what `perform` returned. Other values are let pass, unless they were clearly meant as events."""
        if isinstance(result, Event):
            if self._open:
                self.send(result)
        elif (isinstance(result, type) and issubclass(result, Event)) or (
            isinstance(result, tuple | list) and any(isinstance(item, Event) for item in result)
        ):
            raise EverypathError(f"`perform` may return one instance of an event, not {result!r}; `send` any others")

    def _loop(self, need: str) -> asyncio.AbstractEventLoop:
        try:
            return asyncio.get_running_loop()
        except RuntimeError:
            raise EverypathError(f"the driver of {self.system.name!r} {need}") from None

    def _expire(self, timer: TimerId) -> None:
        del self._alarms[timer]
        try:
            self._run(partial(self._dispatcher.expire, timer))
        except Exception as error:
            self._fail(error)
            if isinstance(self._clock, VirtualClock):
                raise

    def _collect(self, task: asyncio.Future[Event | None]) -> None:
        self._tasks.discard(task)
        try:
            if not task.cancelled():
                self._answer(task.result())
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if self._failure is None:
            self._failure = error
            self._close()
            if self._host:
                self._cancelled_host = self._host.cancel()
            if self._on_failure:
                self._on_failure(error)
        elif error is not self._failure:
            self._failure.add_note(f"and then, as the driver closed: {error!r}")

    def _close(self) -> None:
        if not self._open:
            return  # a second cancellation would cut the tasks' clean-up short
        self._open = False
        self._inputs.clear()
        while self._alarms:
            self._alarms.popitem()[1][0].cancel()
        for task in self._tasks:
            task.cancel()
        try:
            self._recording.close()
        except (EverypathError, OSError) as error:
            self._failure = self._failure or error
        self._wake()

    def _wake(self) -> None:
        self._moved.set()
        self._moved.clear()

    def _check_open(self) -> None:
        if not self._open:
            raise self._failure or EverypathError(f"the driver of {self.system.name!r} runs only in its `with` block")
