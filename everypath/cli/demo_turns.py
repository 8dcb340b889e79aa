"""The demo's two turns on real Codex. Each claim that they print has been tested first."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from codex_cli_bin import bundled_codex_path

from everypath.adapters.codex import LATER, CardOpened, Codex, Run, Thread
from everypath.cli.card_text import describe
from everypath.cli.demo import DemoFailed
from everypath.cli.screen import CYAN, GREEN, Screen
from everypath.cli.transcript import Transcript
from everypath.testing import ScriptedModel, say, shell

_PATIENCE = 60


def drive_codex(screen: Screen) -> None:
    # The commands leave the sandbox, so the demo also works where the system allows none.
    script = (
        shell("echo hello | tee greeting.txt", escalate=True),
        say("I wrote the greeting to greeting.txt.", delay=0.03),
        shell("echo $$ > pid.new; mv pid.new pid; exec sleep 600", escalate=True),
    )
    with ScriptedModel(*script) as model, TemporaryDirectory(prefix="everypath-demo-") as folder:
        env = {"PATH": os.environ.get("PATH", os.defpath), **model.env}
        with Codex(bundled_codex_path(), env=env, inherit_env=False, timeout=_PATIENCE) as codex:
            thread = codex.thread(cwd=folder, on_request=lambda card: LATER)
            _approve(screen, thread, Path(folder, "greeting.txt"))
            _stop(screen, thread, Path(folder, "pid"))
            processes = [psutil.Process(pid) for pid in codex.pids]
        _claim(screen, not any(map(_lives, processes)), "Codex has exited")


def _approve(screen: Screen, thread: Thread, greeting: Path) -> None:
    run, transcript = _until_approved(screen, thread, "Write a greeting", greeting)
    for event in run:
        transcript.show(event)
    done = run.result().outcome == "completed" and greeting.is_file() and greeting.read_text() == "hello\n"
    _claim(screen, done, "the turn completed, and the file is there")


def _stop(screen: Screen, thread: Thread, pid: Path) -> None:
    run, transcript = _until_approved(screen, thread, "Now sleep for ten minutes", pid)
    while not (pid.exists() or run.done):
        time.sleep(0.01)
    _claim(screen, pid.exists(), "the command is running")
    command = psutil.Process(int(pid.read_text()))
    screen.line("> (stop)", CYAN)
    result = run.stop()
    for event in run:
        transcript.show(event)
    stopped = result.outcome == "cancelled" and result.confirmed and not _lives(command)
    _claim(screen, stopped, "the run was cancelled, and the command is gone")


def _until_approved(screen: Screen, thread: Thread, prompt: str, made: Path) -> tuple[Run, Transcript]:
    """`made` is the file that the command will make."""
    screen.line(f"\n> {prompt}", CYAN)
    run, transcript = thread.run(prompt), Transcript(screen, screen, cards_are_asked=True)
    for event in run:
        transcript.show(event)
        if isinstance(event, CardOpened):
            screen.lines(describe(event.card))
            _claim(screen, not made.exists(), "the command waits for an approval")
            screen.line("> (accept)", CYAN)
            event.card.answer("accept")
            return run, transcript
    raise DemoFailed(f"the run was {run.result().outcome} without asking for an approval")


def _claim(screen: Screen, holds: bool, text: str) -> None:
    if not holds:
        raise DemoFailed(f"it is not so that {text}")
    screen.line(f"ok: {text}", GREEN)


def _lives(process: psutil.Process) -> bool:
    """A signal takes a moment to work, and a container may have nobody to reap an orphan."""
    try:
        process.wait(0.5)
    except psutil.TimeoutExpired:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
