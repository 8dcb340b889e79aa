import sys

import pytest
from codex_cli_bin import bundled_codex_path
from codex_probe import play

from everypath.adapters.codex.errors import CodexNotFound
from everypath.adapters.codex.executable import find_codex
from everypath.testing import ScriptedModel, say, shell


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The current folder, whose `bin` is the whole PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_codex_on_path_comes_before_the_bundled_one(folder):
    assert find_codex(None) == bundled_codex_path()
    (folder / "bin/codex").touch(0o755)
    assert find_codex(None) == folder / "bin/codex"


def test_a_name_or_a_relative_path_becomes_absolute(folder, monkeypatch):
    monkeypatch.setenv("HOME", str(folder))
    (mine := folder / "bin/my codex").touch(0o755)
    assert {find_codex(given) for given in ("my codex", "bin/my codex", "~/bin/my codex", mine)} == {mine}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("./missing", "does not exist"),
        ("missing", "not found on PATH"),
        ("", "not found on PATH"),
        ("two\nlines", "not found on PATH"),
        ("./bin", "is a directory"),
        ("bin/plain", "is not executable"),
        ("plain", "is not executable"),
        ("here", "write './here'"),
    ],
)
def test_the_error_names_the_cause_in_one_line(folder, given, cause):
    (folder / "bin/plain").touch(0o644)
    (folder / "here").touch(0o755)
    with pytest.raises(CodexNotFound, match=cause) as raised:
        find_codex(given)
    assert "\n" not in str(raised.value)


def test_with_no_codex_at_all_the_error_names_the_extra(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "codex_cli_bin", None)
    with pytest.raises(CodexNotFound, match=r"pip install .*openai-codex-cli-bin"):
        find_codex(None)


def test_the_bundled_codex_puts_its_own_tools_on_path(folder):
    model = ScriptedModel(shell("command -v rg"), say("done"))
    play(model, folder, sandbox="danger-full-access")
    assert "codex-path/rg" in model.requests[1].tool_outputs[0]
