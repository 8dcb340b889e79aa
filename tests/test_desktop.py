"""The Tk example, on real Codex and a real X server."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_rig import started

pytest.importorskip("tkinter", exc_type=ImportError)


@pytest.fixture
def display():
    if not shutil.which("Xvfb"):
        pytest.skip("Xvfb is not installed")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1024x768x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def test_a_user_answers_cards_steers_stops_and_closes_the_window(display, tmp_path):
    scenes = [sys.executable, Path(__file__).with_name("desktop_scenes.py")]
    with started(scenes, {"DISPLAY": display}, cwd=tmp_path) as process:
        errors = process.communicate()[1].decode()
    assert process.returncode == 0 and "Traceback" not in errors, errors
