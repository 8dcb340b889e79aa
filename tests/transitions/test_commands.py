"""`check` and `draw` on files that have never heard of everypath."""

import json
import subprocess
import sys
from pathlib import Path

APP = """
from transitions import Machine

class Lock:
    def __init__(self, limit: int = 2):
        self.limit, self.tries = limit, 0
        self.machine = Machine(self, ["shut", "open"], "shut")
        self.machine.add_transition("turn", "shut", "open", prepare="count", conditions="enough")

    def count(self):
        self.tries += 1
        assert self.tries < 4, "the key snaps"

    def enough(self):
        return self.tries >= self.limit

class Lump: ...

lump = Lump()
matter = Machine(lump, ["solid", "liquid", "gas"], "solid", [["melt", "solid", "liquid"], ["zap", "*", "gas"]])
"""


def everypath(folder, *arguments):
    (folder / "app.py").write_text(APP)
    return subprocess.run([sys.executable, "-m", "everypath", *arguments], cwd=folder, capture_output=True, text=True)


def verdicts(done):
    return [(line["spec"], line["verdict"], line["states"]) for line in map(json.loads, done.stdout.splitlines())]


def test_check_finds_each_machine_once(tmp_path):
    done = everypath(tmp_path, "check", "app.py", "--json", "--jobs", "2")
    assert (done.returncode, verdicts(done)) == (0, [("Lock", "pass", 3), ("lump", "pass", 3)]), done.stderr


def test_a_class_takes_settings_and_its_counterexample_replays(tmp_path):
    done = everypath(tmp_path, "check", "app.py:Lock", "--set", "limit=4", "--save", "c.json", "--html", "r.html")
    assert done.returncode == 1 and "the key snaps" in done.stdout, done.stderr
    assert "the key snaps" in everypath(tmp_path, "replay", "c.json", "app.py:Lock").stdout


def test_mutate_says_that_it_skips_them(tmp_path):
    done = everypath(tmp_path, "mutate", "app.py")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "cannot be mutated: 'Lock', 'lump'" in done.stderr


def test_draw_shows_triggers_conditions_and_callbacks(tmp_path):
    done = everypath(tmp_path, "draw", "app.py", "--format", "mermaid")
    assert done.returncode == 0, done.stderr
    lock, lump = ((tmp_path / "diagrams" / name).read_text() for name in ("Lock.mmd", "lump.mmd"))
    assert all(word in lock for word in ("turn", "enough", "count")) and "may " not in lock
    assert lump.count("zap") == 1 and "to_gas" not in lump and "Model" not in lump


def test_the_example_passes_only_when_it_is_careful(tmp_path):
    example = str(Path(__file__).parents[2] / "examples/vending_machine.py")
    done = everypath(
        tmp_path, "check", example, "--set", "careful=true", "--set", "careful=false", "--json", "--jobs=1"
    )
    assert [verdict for _, verdict, _ in verdicts(done)] == ["pass", "fail"]
