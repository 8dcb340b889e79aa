"""`check --save` and `everypath replay`."""

import json
import shutil
import subprocess
import sys

import pytest
import shop
from checking_rig import COUNTER, everypath, objects, refusal

from everypath import Driver, VirtualClock

RUN = """
if __name__ == "__main__":
    from everypath import Driver, VirtualClock
    with Driver(shop(5), print, clock=(clock := VirtualClock()), trace="run.jsonl") as driver:
        driver.send(Order(1, "\\x1b[2J"))
        driver.send(Order(2))
        driver.send(Pay(1))
        clock.advance(60)
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    (folder / "counter.py").write_text(COUNTER)
    done = everypath(
        *["check", "counter.py", "--set", "bad=2", "--set", "name=../up", "--save", "out", "--json"], cwd=folder
    )
    assert objects(done.stdout)[0]["saved"] == "out/up.json"
    with open(shop.__file__) as source:
        (folder / "store.py").write_text(source.read() + RUN)
    subprocess.run([sys.executable, "store.py"], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def project(made, tmp_path):
    return shutil.copytree(made, tmp_path / "project", ignore=shutil.ignore_patterns("__pycache__"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_counterexample_fails_again_until_it_is_mended(project):
    assert (project / "out/up.json").stat().st_mode & 0o777 == 0o600
    assert json.loads((project / "out/up.json").read_text())["version"] == 1
    done = everypath("replay", "out/up.json", "counter.py", "--json", cwd=project)
    *moves, end = objects(done.stdout)
    assert [move["title"] for move in moves] == ["start", "counter: add", "counter: add"]
    assert (done.returncode, end["verdict"], end["property"]) == (1, "fails", "not bad")
    for setting, words in [("bad=3", "no longer break any property"), ("top=1", "Move 2 (counter: add) can no longer")]:
        done = everypath("replay", "out/up.json", "counter.py", "--set", setting, cwd=project)
        assert (done.returncode, words in done.stdout) == (0, True)


def test_a_renamed_rule_does_not_look_mended(project):
    edit(project / "counter.py", "def add", "def increase")
    done = everypath("replay", "out/up.json", "counter.py", cwd=project)
    assert (done.returncode, "has no act or timer 'add'" in done.stderr) == (2, True)


def test_the_file_does_not_choose_what_is_imported(project):
    (project / "trap.py").write_text("open('sprung', 'w')")
    edit(project / "out/up.json", "counter.py:counter", "trap.py:counter")
    edit(project / "run.jsonl", "store:", "trap:")
    assert "everypath replay out/up.json trap.py:counter" in refusal(everypath("replay", "out/up.json", cwd=project))
    (project / "pyproject.toml").write_text('[tool.everypath]\ntargets = ["counter.py", "store.py"]')
    assert everypath("replay", "out/up.json", "--step", cwd=project, input="\n").returncode == 1
    assert everypath("replay", "run.jsonl", cwd=project).returncode == 0
    assert not (project / "sprung").exists()


def test_a_script_s_trace_is_reproduced_until_its_machines_change(project):
    done = everypath("replay", "run.jsonl", "store.py", cwd=project)
    assert (done.returncode, "\x1b" in done.stdout) == (0, False)
    assert "   6. at 30 s, shop.order[2]: timer lapse\n        Unpaid -> Absent; sends Lapsed(order=2)\n" in done.stdout
    assert done.stdout.endswith("5 inputs did exactly what the trace says.\n")
    edit(project / "store.py", "state.takings + state.price", "state.takings - state.price")
    done = everypath("replay", "run.jsonl", "store.py", "--quiet", cwd=project)
    assert (done.returncode, done.stdout.splitlines()[0]) == (1, "Line 5 differs in its changes.")


def test_a_trace_without_its_end_says_so(project):
    lines = (project / "run.jsonl").read_bytes().splitlines(keepends=True)
    (project / "run.jsonl").write_bytes(b"".join(lines[:4]))
    assert "stops at line 4 with no end mark" in everypath("replay", "run.jsonl", "store.py", cwd=project).stdout


def test_a_bundled_system_needs_no_target(project):
    from everypath.machines.client import client
    from everypath.machines.registry import Close

    with Driver(client(retries=1), lambda effect: None, clock=VirtualClock(), trace=project / "client.jsonl") as driver:
        driver.send(Close())
    assert everypath("replay", "client.jsonl", cwd=project).stdout.endswith("did exactly what the trace says.\n")


@pytest.mark.parametrize(("name", "target", "code"), [("out/up.json", "counter.py", 1), ("run.jsonl", "store.py", 0)])
def test_files_as_people_save_them(project, name, target, code):
    clean = (project / name).read_bytes()

    def replayed(data):
        (project / name).write_bytes(data)
        return everypath("replay", name, target, "--quiet", cwd=project)

    assert replayed(b"\xef\xbb\xbf\r\n" + clean.replace(b"\n", b"\r\n\r\n")).returncode == code
    assert "line 4 is cut off" in refusal(replayed(b"\n".join(clean.splitlines()[:4])[:-3]))
    assert "version 9" in refusal(replayed(clean.replace(b'"version": 1', b'"version": 9')))
    assert "it is empty" in refusal(replayed(b"\n"))
