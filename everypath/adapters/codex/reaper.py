"""Signal a child, wait for it and clear up after it, on threads, so that the event loop never blocks."""

import os
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

lazy from everypath.adapters.codex.descendants import Descendants  # psutil is slow to import


class Reaper:
    """Calls `on_reaped`, on its own thread, once the child has exited and its descendants are dead."""

    def __init__(self, child: subprocess.Popen[bytes], marker: str, on_reaped: Callable[[], None]) -> None:
        self.survivors: tuple[int, ...] = ()
        self._child, self._marker, self._on_reaped = child, marker, on_reaped
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        self._run(self._reap)

    def after_snapshot(self, action: Callable[[], None]) -> None:
        """Note the child's descendants while their ancestry still shows, then act. Does nothing once it is reaped."""

        def snapshot_and_act() -> None:
            with self._lock:
                if self._child.returncode is None:
                    try:
                        self._descendants.find()
                    finally:
                        action()

        if self._child.returncode is None:
            self._run(snapshot_and_act)

    def signal(self, number: int) -> None:
        """Signal the child's process group, since the child may be only a launcher of Codex."""

        def send() -> None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)

        self.after_snapshot(send)

    def join(self) -> None:
        """Wait for the threads, which after `on_reaped` have nothing left to do."""
        for thread in self._threads:
            thread.join()

    @cached_property
    def _descendants(self) -> Descendants:
        return Descendants(self._child.pid, self._marker)

    def _run(self, job: Callable[[], None]) -> None:
        # Not the loop's executor: the application may have filled it, and a kill must not queue.
        thread = threading.Thread(target=job, name=f"everypath-reaper-{self._child.pid}", daemon=True)
        thread.start()
        self._threads.append(thread)

    def _reap(self) -> None:
        self._wait_for_exit()
        with self._lock:
            try:
                self.survivors = self._descendants.kill()
            finally:
                self._child.wait()
                self._on_reaped()

    def _wait_for_exit(self) -> None:
        # The child stays a zombie, so no stranger can get its pid, which is also its group's and its session's.
        with suppress(ChildProcessError):  # the application ignores SIGCHLD
            os.waitid(os.P_PID, self._child.pid, os.WEXITED | os.WNOWAIT)
