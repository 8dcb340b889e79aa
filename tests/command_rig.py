"""A command that drives real Codex, on pipes or on a terminal, and every process that it starts."""

import os
import pty
import select
import subprocess
import sys
from contextlib import contextmanager, suppress
from uuid import uuid4

import psutil
from checking_rig import COMMAND, until

# Makes the terminal the command's own, so that a typed Ctrl-C is a signal and closing it is a hang-up.
_LOGIN = "import fcntl, os, sys, termios; fcntl.ioctl(2, termios.TIOCSCTTY); os.execv(sys.argv[1], sys.argv[1:])"


def marked(mark):
    """The living processes with this variable, which Codex and its commands inherit."""
    return [found for found in psutil.process_iter(["environ"]) if mark in (found.info["environ"] or ())]


@contextmanager
def started(command, env, **options):
    """Fails if anything outlives the command."""
    mark = f"MARK_{uuid4().hex}"
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    env = os.environ | env | {mark: "1"}
    with subprocess.Popen(list(map(str, command)), env=env, start_new_session=True, **options) as process:
        process.family = lambda: marked(mark)
        try:
            yield process
            process.wait(60)
            assert marked(mark) == []
        finally:
            for left in marked(mark):
                with suppress(psutil.NoSuchProcess):
                    left.kill()


def finished(arguments, env, input=b"", **options):
    with started([*COMMAND, *arguments], env, stdin=subprocess.PIPE, **options) as process:
        out, err = process.communicate(input, 100)
    return subprocess.CompletedProcess(arguments, process.returncode, (out or b"").decode(), err.decode())


class Terminal:
    def __init__(self, master):
        self.master, self.process = master, None
        self._bytes, self._place = b"", 0

    @property
    def text(self):
        with suppress(OSError):  # The other end has closed.
            while select.select([self.master], [], [], 0)[0] and (more := os.read(self.master, 1 << 16)):
                self._bytes += more
        return self._bytes.decode(errors="replace").replace("\r\n", "\n")

    def expect(self, wanted):
        """All up to the next `wanted`."""
        until(lambda: self.process.poll() is not None or wanted in self.text[self._place :])
        assert wanted in self.text[self._place :], self.text
        start, self._place = self._place, self.text.index(wanted, self._place) + len(wanted)
        return self.text[start : self._place]

    def type(self, keys):
        os.write(self.master, keys.encode())

    def answer(self, prompt, line):
        shown = self.expect(prompt)
        self.type(f"{line}\n")
        return shown

    def wait(self):
        until(lambda: self.text is not None and self.process.poll() is not None)
        return self.process.returncode

    def hang_up(self):
        os.close(self.master)
        self.master = None


@contextmanager
def on_terminal(command, env, **options):
    master, slave = pty.openpty()
    terminal = Terminal(master)
    options = {"stdin": slave, "stdout": slave, "stderr": slave} | options
    try:
        with started([sys.executable, "-Sc", _LOGIN, *command], {"NO_COLOR": "1"} | env, **options) as process:
            os.close(slave)
            terminal.process = process
            yield terminal
    finally:
        if terminal.master is not None:
            terminal.hang_up()
