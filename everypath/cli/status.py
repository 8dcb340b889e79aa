"""The line that shows a search's progress, on a terminal only."""

import os
import sys
import time
lazy from concurrent.futures import Future

from everypath.checker.limits import Progress
from everypath.checker.values import printable

_QUIET_SECONDS, _REDRAW_SECONDS = 0.3, 0.1


class StatusLine:
    """Any thread may `note` or `finish`; only the main one draws."""

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._running: dict[int, Progress] = {}
        self._done: set[int] = set()
        self._live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._next = time.monotonic() + _QUIET_SECONDS
        self._drawn = False

    def note(self, job: int, progress: Progress) -> None:
        self._running[job] = progress
        self._done.discard(job)

    def show(self, job: int, progress: Progress) -> None:
        self.note(job, progress)
        self.draw()

    def finish(self, job: int) -> None:
        self._running.pop(job, None)
        self._done.add(job)

    def follow[T](self, job: int, future: Future[T]) -> Future[T]:
        def end(_: object) -> None:
            if not (future.cancelled() or future.exception()):
                self.finish(job)

        future.add_done_callback(end)
        return future

    def draw(self) -> None:
        if self._live and time.monotonic() >= self._next:
            self._next = time.monotonic() + _REDRAW_SECONDS
            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            print(f"\r{self.text()[: columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = True

    def clear(self) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
            self._drawn = False

    def text(self) -> str:
        running = [progress for _, progress in sorted(self._running.copy().items())]
        parts = [f"{len(self._done)} of {self._jobs} done"] if self._jobs > 1 or not running else []
        for one in running:
            more = f", depth {one.depth:,}, {one.states / one.seconds:,.0f}/s, {one.memory / 2**20:,.0f} MiB"
            parts.append(f"{one.spec}: {one.states:,} states{more * (len(running) == 1)}, {one.seconds:.0f} s")
        return printable(" | ".join(parts))
