"""Find and end every process that a child started. Everything here blocks, so it runs off the event loop.

No one sign finds them all. Codex gives each command a session of its own, and once Codex is killed its commands'
children belong to init. So a process is a descendant if it was seen to be one earlier, if it is an orphan that carries
the child's marker in its environment, or if its parent or its session's leader is the child or a descendant.
"""

import os
import time
from collections import defaultdict
from contextlib import suppress

import psutil

PATIENCE = 3.0
"""Seconds after which a process that outlives SIGKILL, such as one stuck in a device driver, is given up."""

_PAUSE = 0.002


class Descendants:
    """The processes below `root`, a session leader that has not been reaped, so that its pid is still its own."""

    def __init__(self, root: int, marker: str) -> None:
        self._root, self._marker = root, marker
        # A psutil.Process is a pid and a start time: it neither equals nor signals a later user of the pid.
        self._known: set[psutil.Process] = set()

    def find(self) -> set[psutil.Process]:
        """The descendants of this moment, which are remembered for when their ancestry no longer shows."""
        adopters = _adopters()
        found: set[psutil.Process] = set()
        below: defaultdict[int, list[psutil.Process]] = defaultdict(list)
        for pid in set(psutil.pids()) - adopters - {self._root}:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                parent = process.ppid()
                below[parent].append(process)
                below[os.getsid(pid)].append(process)
                # A stranger can be handed the marker, as an editor is by its launcher; it is then no orphan.
                if process in self._known or (parent in adopters and self._marker in process.environ()):
                    found.add(process)
        pending = [self._root, *(process.pid for process in found)]
        while pending:
            children = below.pop(pending.pop(), [])
            found.update(children)
            pending.extend(child.pid for child in children)
        self._known = found
        return found

    def kill(self) -> tuple[int, ...]:
        """Kill them all and wait until they are dead. Returns the pids of any that cannot be killed."""
        deadline = time.monotonic() + PATIENCE
        forbidden: set[psutil.Process] = set()
        quiet_looks = 0
        while True:
            alive = {process for process in self.find() - forbidden if _strike(process, forbidden)}
            # One look can miss a process: its environment reads as empty in the middle of an exec.
            quiet_looks = 0 if alive else quiet_looks + 1
            if quiet_looks == 2 or time.monotonic() > deadline:
                return tuple(sorted(process.pid for process in alive | forbidden))
            time.sleep(_PAUSE)


def _adopters() -> set[int]:
    """Who can inherit an orphan of our child: init, or a subreaper among this process and its ancestors."""
    adopters = {1, os.getpid()}
    with suppress(psutil.Error):
        adopters.update(parent.pid for parent in psutil.Process().parents())
    return adopters


def _strike(process: psutil.Process, forbidden: set[psutil.Process]) -> bool:
    """Send SIGKILL, and say whether the process still ran. One that we may not signal joins `forbidden`."""
    running = True
    try:
        running = process.status() != psutil.STATUS_ZOMBIE
        process.kill()  # a zombie too: its other threads may live
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        if running:
            forbidden.add(process)
    return running
