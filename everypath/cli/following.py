"""Shows one run to its end, and stops it on a signal or when its reader has gone.

Writing and asking can block for any time, so they have threads of their own, and the main one only listens.
"""

import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Self, TextIO

from everypath.adapters.codex import CardOpened, ClientClosed, Codex, Event, Run, RunResult
from everypath.cli.asking import Dialogue
from everypath.cli.transcript import Transcript

_WAKE = b"\0"
_GRACE_MS = 2000
"""How long a stopped run's output may take to be read."""


class Follower:
    """Inside its `with` block, signals are only noted, so that none cuts a clean-up short."""

    def __init__(self, transcript: Transcript, terminal: TextIO | None) -> None:
        self.stopped = False
        self._transcript, self._terminal = transcript, terminal
        self.fault: Exception | None = None
        """Why the run could not be shown, which also stops it."""
        self._interrupts = 0
        self._poll = select.poll()
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        self._news, self._tell = os.pipe()  # Never closed: a thread that is stuck may still come to write to it.
        os.set_blocking(self._tell, False)
        self._poll.register(self._news, select.POLLIN)
        self._poll.register(sys.stdout, 0)  # Errors and hang-ups are reported unasked.
        self._undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(self._tell))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._undo.callback(signal.signal, number, signal.signal(number, lambda *_: None))
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def follow(self, codex: Codex, start: Callable[[], Run]) -> RunResult:
        with codex.watch() as notices:
            run = start()
            self._spawn(partial(self._show_all, notices))
            ended, shown = self._spawn(run.wait), self._spawn(partial(self._show_run, run))
            while not ended.is_set():
                before = self._interrupts
                self._listen(run)
                if self.stopped or self.fault:
                    run.cancel(insist=self._interrupts > 1)
                if self._interrupts > max(before, 1):
                    _kill(codex.pids)
                elif self._interrupts > before:
                    self._spawn(self._acknowledge)
            while not shown.is_set() and self._listen(run, _GRACE_MS if self.stopped else None):
                pass
        return run.wait()

    def _listen(self, run: Run, milliseconds: int | None = None) -> bool:
        ready = self._poll.poll(milliseconds)
        for descriptor, _ in ready:
            if descriptor == self._news:
                signals = os.read(self._news, 256).replace(_WAKE, b"")
                self._interrupts += signals.count(signal.SIGINT)
                self.stopped |= bool(signals)
            else:
                self._poll.unregister(descriptor)
                self.stopped |= not run.done
        return bool(ready)

    def _spawn(self, work: Callable[[], object]) -> threading.Event:
        done = threading.Event()

        def serve() -> None:
            try:
                with suppress(ClientClosed):
                    work()
            except Exception as error:
                self._fail(error)
            done.set()
            os.write(self._tell, _WAKE)

        threading.Thread(target=serve, daemon=True).start()
        return done

    def _fail(self, error: Exception) -> None:
        if isinstance(error, BrokenPipeError):
            self.stopped = True
        else:
            self.fault = error
        os.write(self._tell, _WAKE)

    def _show_run(self, run: Run) -> None:
        try:
            self._show_all(run)
        except OSError as error:  # The terminal may be gone while standard output is not.
            self._fail(error)
        result = run.wait()
        self._transcript.floor.acquire()  # For good: nothing may follow the result.
        self._transcript.finish(result)

    def _acknowledge(self) -> None:
        with self._transcript.floor:
            self._transcript.note("stopping; Ctrl-C again kills Codex")

    def _show_all(self, events: Iterable[Event]) -> None:
        for event in events:
            with self._transcript.floor:
                self._transcript.show(event)
                if isinstance(event, CardOpened) and self._terminal:
                    Dialogue(self._terminal, event.card).hold()


def _kill(pids: Iterable[int]) -> None:
    """The client takes this like any crash: it ends what Codex had started, and still pauses the goal."""
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
