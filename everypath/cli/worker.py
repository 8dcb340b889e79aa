"""Jobs in another process, one at a time, so that a job which is killed takes no other with it."""

import hashlib
import json
import os
import select
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

import msgspec
import psutil

from everypath.checker.limits import Progress
from everypath.checker.result import Result
from everypath.checker.spec import Spec
from everypath.cli import targets
from everypath.cli.exits import UsageError
from everypath.cli.jobs import Job, Report
from everypath.runtime.values import Value

_REPORT_SECONDS = 0.2
_MOST_MEMORY_KEPT = 256 * 2**20
"""A process that holds more after a job is ended, so that the others can have it."""


class Flag(Protocol):
    def is_set(self) -> bool: ...


class LostError(Exception):
    """The process ended without a result."""


class Order(Value):
    job: Job
    folder: str
    sources: str = ""
    """If given, the digest that the spec must have."""


class _Message(Value):
    progress: Progress | None = None
    result: Result | None = None
    error: str = ""
    resident: int = 0


def digest(spec: Spec) -> str:
    """Of the files that declare its rules and properties."""
    rules = (rule.where for machine in spec.machines for rule in machine.rules)
    files = {Path(where.rpartition(":")[0]) for where in (*rules, *(declared.where for declared in spec.properties))}
    texts = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files if file.is_file())
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


class Worker:
    """It keeps its process from job to job, since importing can take longer than a search."""

    def __init__(self) -> None:
        self._child: subprocess.Popen[bytes] | None = None

    def run(self, order: Order, stop: Flag, progress: Report | None = None) -> Result:
        if self._child is None:
            folder, pipe = order.folder if Path(order.folder).is_dir() else None, subprocess.PIPE
            # In a group of its own, so that Ctrl-C reaches only the command, which then ends it.
            command = [sys.executable, "-m", __name__]
            self._child = subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder, start_new_session=True)
        child, reusable = self._child, False
        try:
            for message in _exchange(child, order, stop):
                if message.result:
                    reusable = message.resident < _MOST_MEMORY_KEPT
                    return message.result
                if message.error:
                    raise UsageError(message.error)
                if progress and message.progress:
                    progress(message.progress)
        finally:
            if not reusable:
                self.close()
        code = child.returncode
        raise LostError(f"its process {f'was killed by signal {-code}' if code < 0 else f'exited with code {code}'}")

    def close(self) -> None:
        if self._child:
            with self._child as child:
                child.kill()
            self._child = None


def run_apart(order: Order, stop: Flag) -> Result:
    """In a fresh process, so that a cluster's worker never checks a module that it imported before the last edit."""
    with closing(Worker()) as worker:
        return worker.run(order, stop)


def _exchange(child: subprocess.Popen[bytes], order: Order, stop: Flag) -> Iterator[_Message]:
    assert child.stdin and child.stdout
    with suppress(BrokenPipeError):
        os.write(child.stdin.fileno(), _line(order))
    unread = bytearray()  # Not the file's own buffer, which `select` cannot see.
    while not stop.is_set():
        if select.select([child.stdout], [], [], _REPORT_SECONDS)[0]:
            if not (chunk := os.read(child.stdout.fileno(), 1 << 16)):
                return
            unread += chunk
            if b"\n" in chunk:
                *lines, unread = unread.split(b"\n")
                yield from (msgspec.convert(json.loads(line), _Message) for line in lines)


def _line(message: object) -> bytes:
    return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"


def _serve() -> None:
    replies = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)
    orders = SimpleQueue[bytes]()
    threading.Thread(target=_listen, args=(orders,), daemon=True).start()
    reported = time.monotonic()

    def send(message: _Message) -> None:
        sys.stderr.flush()
        replies.write(_line(message))
        replies.flush()

    def report(progress: Progress) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_SECONDS:
            reported = time.monotonic()
            send(_Message(progress=progress))

    while True:
        order = msgspec.convert(json.loads(orders.get()), Order)
        try:
            spec = targets.make(order.job.recipe)
            if order.sources and order.sources != digest(spec):
                target = order.job.recipe.target
                raise UsageError(f"a worker has another version of {target!r}; give it the same files")
            send(_Message(result=order.job.run(spec, report), resident=psutil.Process().memory_info().rss))
        except UsageError as error:
            send(_Message(error=str(error)))


def _listen(orders: SimpleQueue[bytes]) -> None:
    """The pipe closes when the parent ends, however it ends."""
    for line in open(os.dup(0), "rb"):  # noqa: SIM115
        orders.put(line)
    os._exit(1)


if __name__ == "__main__":
    _serve()
