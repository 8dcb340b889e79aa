"""Running the command as a user does, and loading the examples."""

import json
import runpy
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

EXAMPLES = Path(__file__).parent.parent / "examples"
COMMAND = [sys.executable, "-m", "everypath"]

COUNTER = """
import os
import time
from pathlib import Path
from everypath import Machine, Spec, State

class Count(State):
    value: int = 0

def counter(top: int = 3, bad: int = -1, gate: str = "", name: str = "counter") -> Spec:
    machine = Machine("counter", initial=Count, idle=Count)

    @machine.may(when=lambda state: state.value != top)
    def add(state: Count) -> Count:
        print("chatter") if state.value == 0 else None
        if gate and not Path(gate).exists():  # slow, for as long as a test wants
            Path(f"{gate}-{os.getpid()}.pid").touch()
            time.sleep(0.02)
        return Count(state.value + 1)

    spec = Spec(name)
    spec.always(spec.add(machine), name="not bad", rules="X1 X2")(lambda state: state.value != bad)
    return spec
"""


@cache
def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name=name)[name]


def everypath(*arguments, cwd, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], cwd=cwd, capture_output=True, text=True, **options)


def objects(output):
    return [json.loads(line) for line in output.splitlines()]


def refusal(done):
    """The one line of a command that was refused."""
    assert (done.returncode, done.stdout) == (2, ""), done.stderr
    (line,) = done.stderr.splitlines()
    return line


def until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found
