"""A job in a fresh process of its own.

So a job that is killed takes no other with it, its memory goes back when it ends, and a long-lived worker of a
cluster never checks a module that it imported before the last edit.
"""

import hashlib
import json
import os
import select
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Protocol

import msgspec

from everypath.checker.limits import Progress
from everypath.checker.result import Result
from everypath.checker.spec import Spec
from everypath.cli import targets
from everypath.cli.exits import UsageError
from everypath.cli.jobs import Job, Report
from everypath.runtime.values import Value

_REPORT_SECONDS = 0.2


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


def digest(spec: Spec) -> str:
    """Of the files that declare its rules and properties."""
    rules = (rule.where for machine in spec.machines for rule in machine.rules)
    files = {Path(where.rpartition(":")[0]) for where in (*rules, *(declared.where for declared in spec.properties))}
    texts = sorted(file.read_bytes().replace(b"\r\n", b"\n") for file in files if file.is_file())
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


def run_apart(order: Order, stop: Flag, progress: Report | None = None) -> Result:
    command = [sys.executable, "-m", __name__]
    folder = order.folder if Path(order.folder).is_dir() else None
    pipe = subprocess.PIPE
    # In a group of its own, so that Ctrl-C reaches only the command, which then ends it.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=folder, start_new_session=True) as child:
        assert child.stdin and child.stdout
        try:
            os.write(child.stdin.fileno(), _line(order))
            while not stop.is_set():
                if not select.select([child.stdout], [], [], _REPORT_SECONDS)[0]:
                    continue
                if not (line := child.stdout.readline()).endswith(b"\n"):
                    break
                message = msgspec.convert(json.loads(line), _Message)
                if message.result:
                    return message.result
                if message.error:
                    raise UsageError(message.error)
                if progress and message.progress:
                    progress(message.progress)
        except BrokenPipeError:
            pass
        finally:
            child.kill()
    code = child.returncode
    raise LostError(f"its process was killed by signal {-code}" if code < 0 else f"its process exited with code {code}")


def _line(message: object) -> bytes:
    return json.dumps(msgspec.to_builtins(message)).encode() + b"\n"


def _serve() -> None:
    order = msgspec.convert(json.loads(sys.stdin.buffer.readline()), Order)
    replies = open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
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

    try:
        spec = targets.make(order.job.recipe)
        if order.sources and order.sources != digest(spec):
            raise UsageError(f"a worker has another version of {order.job.recipe.target!r}; give it the same files")
        send(_Message(result=order.job.run(spec, report)))
    except UsageError as error:
        send(_Message(error=str(error)))


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    _serve()
    os._exit(0)  # The parent has all that it needs, and waits for the end of the pipe.
