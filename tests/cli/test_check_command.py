"""`everypath check`: its targets, its output and its exit codes."""

import os
import pty
import signal
import subprocess

import pytest
from checking_rig import COMMAND, COUNTER, everypath, objects, refusal

from everypath import __version__


@pytest.fixture
def project(tmp_path):
    (tmp_path / "counter.py").write_text(COUNTER)
    return tmp_path


@pytest.mark.parametrize(
    ("options", "code", "verdict"),
    [
        ("--no-reduce", 0, "pass"),
        ("--set bad=2", 1, "fail"),
        ("--max-states 2", 3, "incomplete"),
        ("--set top=-1 --max-seconds 0.1", 3, "incomplete"),
        ("--set top=-1 --max-memory 2M", 3, "incomplete"),
        ("--walks 5", 3, "incomplete"),
        ("--walks 5 --set bad=2", 1, "fail"),
    ],
)
def test_json_is_all_that_is_printed_and_the_exit_code_follows_it(project, options, code, verdict):
    done = everypath("check", "counter.py", "--json", *options.split(), cwd=project)
    (line,) = objects(done.stdout)
    assert (done.returncode, line["spec"], line["verdict"]) == (code, "counter", verdict)
    assert line["properties"][0].items() >= {"name": "not bad", "rules": ["X1", "X2"], "verdict": verdict}.items()
    assert verdict != "pass" or (line["states"], line["transitions"]) == (4, 3)
    assert set(done.stderr.split()) == {"chatter"}


def test_a_failure_outranks_a_limit_and_each_result_is_named(project):
    done = everypath("check", "counter", "--set=bad=1", "--set=bad=9", "--max-states=3", "--html=a.html", cwd=project)
    assert done.returncode == 1
    assert "counter (bad=1): fail" in done.stdout
    assert done.stdout.endswith("2 checked: 1 fail, 1 incomplete\n")
    assert "counter (bad=9)" in (project / "a.html").read_text()


def test_without_a_target_it_takes_those_of_the_project(project):
    assert "name a target" in refusal(everypath("check", cwd=project))
    (project / "pyproject.toml").write_bytes(b'\xef\xbb\xbf[tool.everypath]\r\ntargets = ["counter.py:counter"]\r\n')
    assert everypath("check", cwd=project).stdout.startswith("counter: pass")
    (project / "pyproject.toml").write_text('[tool.everypath]\ntargets = ["counter.py"]\nmarkdwon = ["*.md"]')
    assert "unknown field `markdwon`" in refusal(everypath("draw", "--check", cwd=project))


def test_the_bare_command_lists_the_others_and_it_knows_its_version(project):
    done = everypath(cwd=project)
    assert done.returncode == 2
    assert "search every interleaving" in done.stderr
    assert everypath("--version", cwd=project).stdout == f"everypath {__version__}\n"


def test_a_name_that_the_locale_cannot_spell_is_escaped(project):
    done = everypath(
        "check", "counter.py", "--set=name=門", cwd=project, env=os.environ | {"PYTHONIOENCODING": "ascii"}
    )
    assert done.returncode == 0
    assert done.stdout.startswith("\\u9580")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("broken.py", "cannot import broken.py: ModuleNotFoundError: No module named 'absent'"),
        ("exits.py", "cannot import exits.py: SystemExit"),
        ("typo.py", "typo.py:2)"),
        ("empty.py", "empty.py has no spec"),
        ("missing.py", "there is no file missing.py"),
        (".", ". is a folder; name its files, as in *.py"),
        (".hidden", "there is no file .hidden"),
        ("stop-lader", "is no file, module or bundled spec"),
        ("counter.py:nothing", "has nothing named 'nothing'"),
        ("counter.py --set size=2", "no parameter 'size'; try bad, gate, name, top"),
        ("counter.py --set top=many", "--set top=many: Expected `int`"),
        ("counter.py --max-states 0", "must be more than 0"),
        ("counter.py --max-seconds nan", "must be more than 0"),
        ("counter.py --max-memory 500", "such as 500M"),
        ("counter.py --seed 1", "give --walks too"),
        ("counter.py --save counter.py", "cannot make the folder"),
        ("counter.py --set top=1 --set top=2 --save one.json", "name a folder"),
        ("counter.py --html nowhere/a.html", "in a folder that exists"),
    ],
)
def test_bad_usage_gets_one_line(project, arguments, cause):
    for name, text in {"broken": "import absent", "exits": "raise SystemExit(0)", "empty": "", "typo": "\ndef"}.items():
        (project / f"{name}.py").write_text(text)
    assert cause in refusal(everypath("check", *arguments.split(), cwd=project))


def test_a_terminal_shows_progress_and_ctrl_c_stops(project):
    ours, theirs = pty.openpty()
    command = [*COMMAND, "check", "counter.py", "--json", "--set", "top=-1", "--set", "gate=shut"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=theirs, env=environment) as child:
        try:
            shown = b""
            while b"MiB" not in shown:
                shown += os.read(ours, 1000)
            child.send_signal(signal.SIGINT)
            while b"everypath: stopped (counter: " not in shown:
                shown += os.read(ours, 1000)
            assert (child.wait(), child.stdout.read()) == (130, b"")
        finally:
            child.kill()
            os.close(ours)
            os.close(theirs)
    assert b"\rcounter: " in shown
    assert b"Traceback" not in shown


def test_a_spec_that_a_target_imports_lazily_is_checked(tmp_path):
    (tmp_path / "made.py").write_text(COUNTER + "broken = counter(bad=2)")
    (tmp_path / "listed.py").write_text("lazy from made import broken")
    assert everypath("check", "listed.py", cwd=tmp_path).returncode == 1


def test_annotations_that_only_a_type_checker_can_resolve_do_no_harm(tmp_path):
    source = """
from everypath import Machine, State

class Count(State):
    value: Unseen = 0

class Done(State):
    value: Unseen = 0

def helper(thing: Unseen) -> Unseen: ...

def small(state: Unseen) -> bool:
    return state.value < 2

def counter(top: int = 1, other: Unseen = None) -> list[Spec]:
    from everypath import Spec

    machine = Machine("counter", initial=Count, idle=Count | Done)

    @machine.may(when=small)
    def add(state: Count) -> Done:
        return Done(state.value + top)

    spec = Spec("counter")
    spec.always(spec.add(machine), name="even")(lambda state: state.value % 2 == 0)
    return [spec]
"""
    (tmp_path / "deferred.py").write_text(source)
    for command, top, code in ("check", 1, 1), ("check", 2, 0), ("mutate", 2, 1), ("draw", 2, 0):
        done = everypath(command, "deferred.py", f"--set=top={top}", cwd=tmp_path)
        assert (done.returncode, done.stderr) == (code, "")
