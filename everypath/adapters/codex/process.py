"""One child process on an asyncio loop: lines out, bytes in, and an end that leaves nothing behind.

This module and the two below it, `reaper` and `descendants`, are all that is specific to POSIX.
"""

import asyncio
import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import IO, cast

from everypath.adapters.codex.errors import CodexNotFound
from everypath.adapters.codex.reaper import Reaper

LINE_LIMIT = 128 << 20
"""The most bytes in one line of output."""

TAIL_LIMIT = 8 << 10
"""The most bytes in `Process.stderr_tail`."""

_NOTE_LIMIT = 512
_READ_SIZE = 64 << 10
_READS_IN_A_FULL_PIPE = (1 << 20) // _READ_SIZE


class Process:
    """A child in a session of its own, started by the constructor, which needs a running loop.

    The callbacks run on the loop, never from inside a method, in this order:

    1. `on_lines(lines)`, any number of times: complete lines of standard output, without their LF.
    2. `on_output_closed(reason)`, once: the output ended (None) or broke `LINE_LIMIT`. The child may still run.
    3. `on_exit(returncode)`, once: the child has exited and its descendants are dead. A negative code is a signal.

    The methods never block, and are harmless after the child's death.
    """

    def __init__(
        self,
        argv: Sequence[str | os.PathLike[str]],
        env: Mapping[str, str],
        *,
        on_lines: Callable[[list[bytes]], object],
        on_output_closed: Callable[[str | None], object],
        on_exit: Callable[[int], object],
    ) -> None:
        self._loop = asyncio.get_running_loop()
        self._on_lines, self._on_output_closed, self._on_exit = on_lines, on_output_closed, on_exit
        self._unfinished_line = bytearray()
        self._unsent = bytearray()
        self._tail = bytearray()
        self._accepts_input = True
        self._may_close_stdin = False
        # The random part is in the name, so that a client run by a command keeps the outer marker beside its own.
        marker = f"EVERYPATH_CHILD_{os.urandom(12).hex().upper()}"
        self._child = _spawn(argv, {**env, marker: "1"})
        self.pid = self._child.pid
        pipes = cast(list[IO[bytes]], [self._child.stdin, self._child.stdout, self._child.stderr])
        self._stdin, self._stdout, self._stderr = pipes
        for pipe in pipes:
            os.set_blocking(pipe.fileno(), False)
        self._loop.add_reader(self._stdout, self._read_stdout)
        self._loop.add_reader(self._stderr, self._read_stderr)
        self._reaper = Reaper(self._child, marker, lambda: self._call_on_loop(self._finish))
        self._reaper.start()

    @property
    def stderr_tail(self) -> bytes:
        """The end of what the child wrote to standard error, with the lines given to `note`."""
        return bytes(self._tail)

    @property
    def survivors(self) -> tuple[int, ...]:
        """From `on_exit` on, the pids of descendants that could not be killed, such as another user's."""
        return self._reaper.survivors

    def note(self, line: bytes) -> None:
        """Keep the start of a line of output that made no sense in `stderr_tail`."""
        self._keep(line[:_NOTE_LIMIT] + b"\n")

    def write(self, data: bytes) -> None:
        """Send bytes to standard input. What the pipe does not take at once is buffered."""
        if not self._accepts_input:
            return
        if self._unsent:
            self._unsent += data
        elif (sent := self._send(data)) < len(data):
            self._unsent += memoryview(data)[sent:]
            self._loop.add_writer(self._stdin, self._flush)

    def close_stdin(self) -> None:
        """Close standard input after all that was written. Later writes are dropped."""
        if self._accepts_input:
            self._accepts_input = False
            self._reaper.after_snapshot(lambda: self._call_on_loop(self._close_stdin_once_flushed))

    def terminate(self) -> None:
        """Send SIGTERM."""
        self._reaper.signal(signal.SIGTERM)

    def kill(self) -> None:
        """Send SIGKILL."""
        self._reaper.signal(signal.SIGKILL)

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return os.write(self._stdin.fileno(), data)
        except BlockingIOError:
            return 0
        except BrokenPipeError:
            return len(data)

    def _flush(self) -> None:
        del self._unsent[: self._send(self._unsent)]
        if not self._unsent:
            self._loop.remove_writer(self._stdin)
            if self._may_close_stdin:
                self._close(self._stdin)

    def _close_stdin_once_flushed(self) -> None:
        self._may_close_stdin = True
        if not self._unsent:
            self._close(self._stdin)

    def _read_stdout(self) -> None:
        chunk = self._stdout.read(_READ_SIZE)
        if chunk:
            self._split(chunk)
        elif chunk is not None:
            self._close_output()

    def _split(self, chunk: bytes) -> None:
        lines = chunk.split(b"\n")
        if len(self._unfinished_line) + len(lines[0]) > LINE_LIMIT:
            self._close_output(f"Codex wrote a line longer than the limit of {LINE_LIMIT >> 20} MiB")
            return
        rest = lines.pop()
        if lines and self._unfinished_line:
            lines[0] = b"".join((self._unfinished_line, lines[0]))
            self._unfinished_line.clear()
        self._unfinished_line += rest
        if lines:
            self._on_lines(lines)

    def _close_output(self, reason: str | None = None) -> None:
        if self._stdout.closed:
            return
        self._close(self._stdout)
        if self._unfinished_line:
            self.note(bytes(self._unfinished_line[:_NOTE_LIMIT]))
            self._unfinished_line.clear()
        self._drain(self._stderr, self._read_stderr)  # so that its last words are at hand in the callback
        self._on_output_closed(reason)

    def _read_stderr(self) -> None:
        chunk = self._stderr.read(_READ_SIZE)
        if chunk:
            self._keep(chunk)
        elif chunk is not None:
            self._close(self._stderr)

    def _keep(self, data: bytes) -> None:
        self._tail += data
        del self._tail[:-TAIL_LIMIT]

    def _drain(self, pipe: IO[bytes], read: Callable[[], None]) -> None:
        """Read what the pipe holds, but not up to its end: a process that we cannot kill may keep it open."""
        for _ in range(_READS_IN_A_FULL_PIPE):
            if not pipe.closed:
                read()

    def _close(self, pipe: IO[bytes]) -> None:
        if not pipe.closed:
            self._loop.remove_reader(pipe)
            self._loop.remove_writer(pipe)
            pipe.close()

    def _call_on_loop(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # the loop is closed, so nobody listens
            self._loop.call_soon_threadsafe(callback)

    def _finish(self) -> None:
        self._reaper.join()
        self._accepts_input = False
        self._unsent.clear()
        self._close(self._stdin)
        with ExitStack() as finally_:  # runs from the bottom up, even if a callback raises
            finally_.callback(self._on_exit, self._child.returncode)
            finally_.callback(self._close, self._stderr)
            finally_.callback(self._close_output)
            self._drain(self._stderr, self._read_stderr)
            self._drain(self._stdout, self._read_stdout)


def _spawn(argv: Sequence[str | os.PathLike[str]], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
    pipe = subprocess.PIPE
    try:
        return subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True)
    except OSError as error:
        raise CodexNotFound(f"Codex executable {os.fspath(argv[0])!r} cannot be started: {error.strerror}") from error
