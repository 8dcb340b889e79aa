"""`everypath demo` does what it says, and fails if it does not."""

import os
import sys

import pytest
from checking_rig import COUNTER
from command_rig import finished
from msgspec.structs import replace

from everypath.adapters.codex import Card, Run
from everypath.cli import demo, demo_turns, main
from everypath.runtime.extras import install_command
from everypath.specs import BUNDLED
from everypath.testing import fail


def test_it_checks_draws_and_drives_codex_without_the_users_own(tmp_path):
    home, work = tmp_path / "home", tmp_path / "work"
    (home / ".codex").mkdir(parents=True)
    (home / ".codex/config.toml").write_text("this is not TOML")
    (home / "codex").write_text(f"#!/bin/sh\ntouch '{home}/used'\n")
    (home / "codex").chmod(0o755)
    work.mkdir()
    before = set(home.rglob("*"))
    env = {"HOME": str(home), "CODEX_HOME": str(home / ".codex"), "PATH": f"{home}:{os.environ['PATH']}"}
    done = finished(["demo"], env | {"XDG_CACHE_HOME": str(tmp_path / "cache")}, cwd=work)
    assert done.returncode == 0, done.stdout + done.stderr
    assert all(f"  {name}: pass" in done.stdout for name in BUNDLED)
    assert "ok: the turn completed" in done.stdout and "ok: the run was cancelled" in done.stdout
    assert [path.name for path in work.iterdir()] == ["diagrams"]
    assert {f"{name}.svg" for name in BUNDLED if name != "client"} <= set(os.listdir(work / "diagrams"))
    assert set(home.rglob("*")) == before


@pytest.fixture
def failure(tmp_path, monkeypatch, capfd):
    def run():
        assert main(["demo"]) == 1
        out, err = capfd.readouterr()
        assert "All of it worked" not in out
        return err

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return run


def test_a_spec_that_fails_fails_it(failure, tmp_path, monkeypatch):
    (tmp_path / "wrong.py").write_text(COUNTER.replace("bad: int = -1", "bad: int = 1"))
    monkeypatch.setattr(demo, "QUICK", {"wrong": "wrong.py:counter"})
    assert "the spec counter did not pass" in failure()


@pytest.mark.parametrize(
    ("owner", "name", "fault", "message"),
    [
        (demo_turns, "say", lambda *args, **options: fail("no words"), "no words"),
        (Card, "answer", lambda card, _, answer=Card.answer: answer(card, "decline"), "the file is there"),
        (Run, "stop", lambda run, stop=Run.stop: replace(stop(run), confirmed=False), "the run was cancelled"),
    ],
)
def test_a_turn_that_goes_wrong_fails_it(failure, monkeypatch, owner, name, fault, message):
    monkeypatch.setattr(demo, "_check", lambda screen: None)
    monkeypatch.setattr(demo, "_draw", lambda screen: None)
    monkeypatch.setattr(owner, name, fault)
    assert message in failure()


def test_a_missing_extra_gets_the_command_that_installs_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "codex_cli_bin", None)
    assert main(["demo"]) == 2
    assert capsys.readouterr().err == f"everypath: the demo needs the bundled Codex: {install_command('codex')}\n"
