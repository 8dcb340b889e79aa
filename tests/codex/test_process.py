import asyncio
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from uuid import uuid4

import psutil
import pytest
from codex_probe import real_codex

from everypath.adapters.codex import process as process_module
from everypath.adapters.codex.errors import CodexNotFound
from everypath.adapters.codex.events import OutputDelta
from everypath.adapters.codex.process import TAIL_LIMIT, Process
from everypath.testing import ScriptedModel, shell


class Child:
    """A Python script as the child, with every callback logged."""

    def __init__(self, script):
        self.log, self.lines, self.exited = [], [], asyncio.Event()
        argv = [sys.executable, "-Suc", f"import os, signal, subprocess, sys, time\n{script}"]
        self.process = Process(argv, os.environ, on_lines=self.got, on_output_closed=self.log.append, on_exit=self.end)

    def got(self, lines):
        assert lines and not self.log
        self.lines += lines

    def end(self, code):
        self.log.append(code)
        self.exited.set()

    async def first_line(self):
        await until(lambda: self.lines)
        return self.lines[0]


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)


def run(script, act=None):
    async def main():
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: errors.append(context))
        child = Child(script)
        try:
            if act:
                await act(child)
            await asyncio.wait_for(child.exited.wait(), 30)
        finally:
            child.process.kill()
            await child.exited.wait()
        await asyncio.sleep(0.01)
        assert not errors
        return child

    return asyncio.run(main())


def runs(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


CLOSED = None


def test_lines_split_on_lf_only_and_come_before_the_exit():
    child = run(r"os.write(1, 'a\u2028b\rc\n\nd'.encode()); time.sleep(.05); os.write(1, b'e\ncut'); sys.exit(3)")
    assert child.lines == ["a\u2028b\rc".encode(), b"", b"de"]
    assert child.log == [CLOSED, 3]
    assert child.process.stderr_tail == b"cut\n"


def test_a_line_of_64_mib_arrives_whole():
    child = run("print('before'); sys.stdout.buffer.write(b'x' * (64 << 20)); print(); print('after')")
    assert [len(line) for line in child.lines] == [6, 64 << 20, 5]


def test_a_line_past_the_limit_closes_the_output_without_waiting_for_its_end(monkeypatch):
    monkeypatch.setattr(process_module, "LINE_LIMIT", 1 << 20)

    async def act(child):
        await until(lambda: child.log)
        child.process.kill()

    child = run("print('y' * (1 << 20)); os.write(1, b'x' * ((1 << 20) + 1)); time.sleep(60)", act)
    assert child.lines == [b"y" * (1 << 20)]
    assert child.log == ["Codex wrote a line longer than the limit of 1 MiB", -signal.SIGKILL]


def test_a_flood_on_stderr_is_drained_into_a_bounded_tail():
    child = run("sys.stderr.write('e' * (4 << 20)); sys.stderr.write('last words')")
    assert len(child.process.stderr_tail) == TAIL_LIMIT
    child.process.note(b"banner")
    assert child.process.stderr_tail.endswith(b"last wordsbanner\n")


def test_stdin_closes_only_after_all_that_was_written():
    sent = [b"%d" % number * 50_000 for number in range(40)]

    async def act(child):
        for line in sent:
            child.process.write(line + b"\n")
        child.process.close_stdin()
        child.process.write(b"too late\n")

    assert run("time.sleep(.1); sys.stdout.write(sys.stdin.read())", act).lines == sent


def test_methods_are_harmless_when_the_child_is_deaf_or_dead():
    async def act(child):
        child.process.write(b"x" * (1 << 20))
        await child.first_line()
        child.process.write(b"x")
        child.process.terminate()
        await child.exited.wait()
        child.process.write(b"x")
        child.process.close_stdin()
        child.process.terminate()
        child.process.kill()

    assert run("os.close(0); print('deaf'); time.sleep(60)", act).log == [CLOSED, -signal.SIGTERM]


def test_the_child_has_a_session_of_its_own():
    assert run("print(os.getsid(0) == os.getpid())").lines == [b"True"]


@pytest.mark.parametrize("hiding", ["", "start_new_session=True", "env={}, process_group=0"])
def test_an_orphan_that_holds_the_pipes_is_dead_by_the_exit(hiding):
    child = run(f"print(subprocess.Popen(['/bin/sleep', '60'], {hiding}).pid)")
    assert child.log == [CLOSED, 0]
    assert not runs(child.lines[0])
    assert child.process.survivors == ()


@pytest.mark.parametrize("method", ["close_stdin", "terminate", "kill"])
def test_a_descendant_with_no_marker_and_its_own_session_is_known_from_the_snapshot(method):
    async def act(child):
        assert runs(await child.first_line())
        getattr(child.process, method)()

    child = run("print(subprocess.Popen(['/bin/sleep', '60'], env={}, start_new_session=True).pid); os.read(0, 1)", act)
    assert not runs(child.lines[0])


def test_a_sibling_and_a_stranger_that_was_handed_the_marker_are_spared():
    async def act(child):
        marker = (await child.first_line()).decode()
        sibling = Child(f"print(subprocess.Popen(['/bin/sleep', '60'], env={{'{marker}': '1'}}).pid); os.read(0, 1)")
        try:
            stranger = await sibling.first_line()
            child.process.kill()
            await child.exited.wait()
            assert runs(stranger) and runs(sibling.process.pid)
        finally:
            sibling.process.kill()
            await sibling.exited.wait()

    inherited = sorted(os.environ)
    run(f"print(*(n for n in os.environ if n.startswith('EVERYPATH_') and n not in {inherited})); os.read(0, 1)", act)


def test_the_exit_is_reported_even_if_another_callback_raises():
    async def main():
        asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
        exited = asyncio.Future()
        argv = ["/bin/sh", "-c", "echo line; exit 4"]
        Process(argv, {}, on_lines=lambda _: 1 / 0, on_output_closed=lambda _: 1 / 0, on_exit=exited.set_result)
        return await asyncio.wait_for(exited, 30)

    assert asyncio.run(main()) == 4


def test_no_descriptor_thread_or_zombie_is_left(tmp_path):
    (broken := tmp_path / "broken").touch(0o755)
    us = psutil.Process()

    async def main():
        before = us.num_fds(), set(threading.enumerate()), set(us.children())
        children = [Child("time.sleep(60)") for _ in range(5)]
        for child in children:
            child.process.write(b"x" * 200_000)
            child.process.close_stdin()
            child.process.terminate()
            child.process.kill()
        with pytest.raises(CodexNotFound, match="cannot be started: Exec format error"):
            Process([broken], {}, on_lines=print, on_output_closed=print, on_exit=print)
        for child in children:
            await child.exited.wait()
        assert us.num_fds() <= before[0]
        assert set(threading.enumerate()) <= before[1]
        assert set(us.children()) <= before[2]

    asyncio.run(main())


def test_importing_does_not_load_psutil():
    script = "import sys, everypath.adapters.codex.process; sys.exit('psutil' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("sandbox", ["read-only", "danger-full-access"])
def test_no_command_outlives_a_real_codex_that_is_killed_from_outside(tmp_path, sandbox):
    tag = uuid4().hex
    sleeper = f"{sys.executable} -Suc 'import os, time; os.setsid(); print(1); time.sleep(60)' {tag}"

    def sleepers():
        everyone = psutil.process_iter(["cmdline"])
        return [found.pid for found in everyone if tag in (found.info["cmdline"] or ()) and runs(found.pid)]

    async def main(model):
        async with real_codex(model, tmp_path, sandbox=sandbox) as codex:
            await codex.start_turn()
            await codex.until(OutputDelta)
            assert sleepers()
            os.kill(codex.process.pid, signal.SIGKILL)
            await codex.exited.wait()
            assert not sleepers()

    with ScriptedModel(shell(f"sleep 0.3; ({sleeper} &); sleep 60")) as model:
        asyncio.run(main(model))
