"""The plugin, in a pytest of its own."""

import re
import shlex
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest
from checking_rig import everypath

HEAD = """
import os
import pytest
from everypath import Machine, Spec, State

class Count(State):
    value: int = 0

def _counter(top=3, bad=-1):
    machine = Machine("counter", initial=Count, idle=Count)

    @machine.may(when=lambda state: state.value != top)
    def add(state: Count) -> Count:
        return Count(state.value + 1)

    spec = Spec("counter")
    spec.always(spec.add(machine), name="not bad")(lambda state: state.value != bad or "MENDED" in os.environ)
    return spec
"""

SPECS = """
from hypothesis import Phase, settings, strategies as st
from everypath.testing import stateful

good = _counter()
broken = _counter(bad=2)
_private = _counter(bad=2)

def made(top: int = 2, bad: int = 9) -> Spec:
    return _counter(top, bad)

def needs_an_argument(top: int) -> Spec:
    return _counter(top, 0)

@pytest.fixture
def given() -> Spec:
    return _counter(bad=0)

@pytest.mark.parametrize("bad", [1, 7])
def test_sized(bad: int) -> list[Spec]:
    first = _counter()
    first.name = "first"
    return [first, _counter(bad=bad)]

def test_namesakes():
    return _counter(), _counter(bad=1)

def test_unannotated(given):
    return given

@pytest.mark.everypath(max_states=10)
def test_cut_short():
    return _counter(top=100)

def test_none_made() -> list[Spec]:
    return []

@pytest.mark.xfail(strict=True)
def test_known_to_fail():
    return _counter(bad=3)

def test_ordinary():
    assert 1 + 1 == 3

TestDeep = stateful(made, top=st.integers(9, 12)).TestCase
TestDeep.settings = settings(TestDeep.settings, derandomize=True, phases=[Phase.generate])
"""


def run_pytest(folder, *arguments):
    """Each test's name, with its failure or None."""
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", "--strict-markers", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    cases = ET.parse(folder / "out.xml").iter("testcase")
    return {f"{case.get('classname')}:{case.get('name')}": case.findtext("failure") for case in cases}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "tests").mkdir()
    (folder / "tests/test_count.py").write_text(HEAD + SPECS)
    return folder, {name.partition(":")[2]: failure for name, failure in run_pytest(folder).items()}


def test_each_spec_in_a_test_file_is_a_test(project):
    _, results = project
    assert {name for name, failure in results.items() if not failure} == {
        *("good", "made", "test_sized[7]", "test_known_to_fail")
    }
    assert {name for name, failure in results.items() if failure} == {
        *("broken", "test_sized[1]", "test_unannotated", "test_cut_short", "test_none_made", "test_ordinary"),
        *("runTest", "test_namesakes"),
    }


def test_a_search_that_is_cut_short_fails(project):
    assert "limit of 10 states" in project[1]["test_cut_short"]


def test_a_counterexample_that_would_be_replayed_on_another_spec_is_not_saved(project):
    assert "Not saved" in project[1]["test_namesakes"]


def test_an_ordinary_failure_is_reported_as_ever(project):
    assert "assert (1 + 1) == 3" in project[1]["test_ordinary"]
    assert "pytest_plugin" not in project[1]["test_ordinary"]


@pytest.mark.parametrize(("name", "moves"), [("broken", 2), ("test_sized[1]", 1), ("runTest", 9)])
def test_a_failure_tells_the_story_and_a_command_that_replays_it(project, name, moves):
    folder, results = project
    assert f'"not bad" is broken after {moves} move' in results[name]
    assert "1. counter: add" in results[name]
    _, *arguments = shlex.split(re.search("Saved: (.*)", results[name])[1])
    replayed = everypath(*arguments, cwd=folder)
    assert (replayed.returncode, replayed.stdout.splitlines()[-1]) == (1, '"not bad" is broken.'), replayed.stderr


def test_a_saved_counterexample_fails_until_the_fault_is_mended(project, tmp_path, monkeypatch):
    (tmp_path / "counterexamples").mkdir()
    (tmp_path / "test_count.py").write_text(HEAD + SPECS)
    for name, folder in ("broken", tmp_path), ("TestDeep", tmp_path / "counterexamples"):
        (saved,) = (project[0] / ".everypath").glob(f"test_count.{name}*")
        data = saved.read_bytes()
        (folder / f"test_count.{name}.json").write_bytes(b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n"))
    (tmp_path / "test_count.cut.json").write_bytes(data[:200])
    (tmp_path / "test_gone.json").write_bytes(data)
    (tmp_path / "test_data.json").write_text("{}")

    def replays(*options):
        results = run_pytest(tmp_path, "-k", "replay", *options)
        return {name.split(".")[-2]: failure for name, failure in results.items()}

    before = replays()
    assert before.keys() == {"broken", "TestDeep", "cut", "test_gone"}
    assert all('"not bad" is broken.' in before[name] for name in ("broken", "TestDeep"))
    assert re.search(r"line \d+ is cut off", before["cut"])
    assert "say where the spec 'counter' is" in before["test_gone"]
    monkeypatch.setenv("MENDED", "")
    assert [name for name, failure in replays("--import-mode=importlib").items() if failure] == ["cut", "test_gone"]


def test_a_project_with_no_spec_loads_nothing_but_the_hooks(tmp_path):
    (tmp_path / "test_other.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    loaded = [name for name in sys.modules if name.startswith(('everypath', 'msgspec'))]\n"
        "    assert sorted(loaded) == ['everypath', 'everypath.pytest_plugin']\n"
    )
    assert run_pytest(tmp_path) == {"test_other:test_light": None}
