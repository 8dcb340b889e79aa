"""`everypath draw`, its `--check`, and the blocks that it refreshes in Markdown."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from render_samples import Get, Got, fetching, jobs, words_of

from everypath import Driver, check
from everypath.checker.saved import Saved
from everypath.cli import main
from everypath.render import images
from everypath.runtime.extras import install_command

SOURCE = """
from everypath import *

class Off(State): ...
class On(State): ...
class Press(Event): ...

def make(name):
    machine = Machine(name, initial=Off)

    @machine.on
    def press(state: Off, event: Press) -> On: ...

    machine.ignore(On, Press, because="it is on")
    return machine

lamp = make("lamp")
"""
BLOCK = "<!-- everypath: diagram lamp -->\n<!-- everypath: end -->\n"
ALL = [word for format in ("dot", "mermaid", "svg", "png") for word in ("--format", format)]


@pytest.fixture
def draw(tmp_path, monkeypatch, capsys):
    """Runs the command in a new project, which it imports afresh each time."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("app.py").write_text(SOURCE)

    def run(*arguments):
        code = main(["draw", *arguments])
        for name, module in list(sys.modules.items()):
            if module and str(vars(module).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]
        return code, "".join(capsys.readouterr())

    return run


def edit(path, old, new):
    Path(path).write_bytes(Path(path).read_bytes().replace(old.encode(), new.encode()))


def files(folder="diagrams"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_check_follows_the_machine_and_writes_nothing(draw):
    assert draw("app.py", "--check")[0] == 1
    assert not Path("diagrams").exists()
    assert draw("app.py")[0] == 0
    assert set(files()) == {"lamp.dot", "lamp.mmd", "lamp.svg"}
    edit("app.py", "class Off", "\n# Lines move.\nclass Off")
    assert draw("app.py", "--check")[0] == 0
    before = files()
    edit("app.py", "Press", "Push")
    code, output = draw("app.py", "--check")
    assert (code, output.count("stale: "), files()) == (1, 3, before)
    assert draw("app.py")[0] == draw("app.py", "--check")[0] == 0


def test_check_notices_an_edit_in_each_format(draw):
    draw("app.py", *ALL)
    for name in files():
        edit(f"diagrams/{name}", "IDAT" if name.endswith("png") else "Off", "Oof!")
    assert draw("app.py", *ALL, "--check")[1].count("stale: ") == 4
    assert draw("app.py", *ALL)[1].count("wrote ") == 4


def test_check_needs_neither_graphviz_nor_its_fonts_nor_our_line_endings(draw, monkeypatch):
    with monkeypatch.context() as elsewhere:
        lay_out = images._lay_out
        elsewhere.setattr(images, "_lay_out", lambda *arguments, **more: lay_out(*arguments, **more, nodesep=1, pad=1))
        draw("app.py", *ALL)
    for name in ("lamp.dot", "lamp.mmd", "lamp.svg"):
        path = Path("diagrams", name)
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert draw("app.py", *ALL, "--check")[0] == 0
    assert draw("app.py", "--out", "new") == (
        2,
        f"everypath: SVG and PNG, unlike DOT and Mermaid, need Graphviz: {install_command('draw')}\n",
    )
    assert not Path("new").exists()


def test_every_run_writes_the_same_bytes_and_no_noise(tmp_path):
    (tmp_path / "app.py").write_text("from everypath.machines.client import client\nsystem = client()")
    for seed in "12":
        command = [sys.executable, "-m", "everypath", "draw", "app.py", "--out", seed]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True)
        assert (done.returncode, done.stderr) == (0, b"")
    assert files(tmp_path / "1") == files(tmp_path / "2")
    assert "client.map.svg" in files(tmp_path / "1")


def test_only_our_untouched_files_of_a_vanished_machine_are_removed(draw):
    draw("app.py", *ALL)
    Path("diagrams/logo.svg").write_text("<svg/>")
    Path("diagrams/lamp-v1.svg").write_bytes(files()["lamp.svg"])
    edit("diagrams/lamp.dot", "Off", "Dark")
    edit("app.py", '"lamp"', '"light"')
    code, output = draw("app.py", "--check")
    assert (code, output.count("left over: ")) == (1, 3)
    assert draw("app.py")[0] == draw("app.py", "--check")[0] == 0
    assert set(files()) == {"light.dot", "light.mmd", "light.svg", "logo.svg", "lamp-v1.svg", "lamp.dot"}


def test_commands_can_share_a_folder(draw):
    Path("app.py").write_text(SOURCE + "fan = make('fan')")
    Path("other.py").write_text(
        "import app\nfrom everypath import Spec\n"
        "def spec() -> Spec:\n    made = Spec('s')\n    made.add(app.make('bell'))\n    return made\n"
    )
    draw("app.py")
    draw("other.py")
    assert len(files()) == 9
    for target in ("app.py:fan", "other.py"):
        assert draw(target, "--check")[0] == 0


def test_a_deleted_module_is_noticed(draw):
    Path("gone.py").write_text(SOURCE.replace('"lamp"', '"fan"'))
    draw("app.py", "gone.py")
    Path("pyproject.toml").write_text('[tool.everypath]\ntargets = ["app.py"]')
    assert draw("--check")[0] == 0
    Path("gone.py").unlink()
    assert draw("--check")[1].count("left over: diagrams/fan.") == 3


def test_a_users_own_file_is_never_overwritten(draw):
    Path("lamp.svg").write_text("<svg/>")
    code, output = draw("app.py", "--out", ".")
    assert (code, "lamp.svg was not made by" in output) == (2, True)
    assert Path("lamp.svg").read_text() == "<svg/>"
    assert not Path("lamp.dot").exists()
    assert draw("app.py", "--out", "lamp.svg") == (2, "everypath: --out takes a folder, and lamp.svg is a file\n")


@pytest.mark.parametrize(
    ("name", "stem"), [("../a/b", "a-b"), ("лампа <1>", "лампа-1"), ("CON", "CON_"), ("", "machine")]
)
def test_a_file_stays_in_its_folder(draw, name, stem):
    Path("app.py").write_text(SOURCE.replace('"lamp"', repr(name)), encoding="utf-8")
    assert draw("app.py", "--format", "svg")[0] == draw("app.py", "--format", "svg", "--check")[0] == 0
    assert set(files()) == {f"{stem}.svg"}


def test_names_that_would_share_a_file_are_refused(draw):
    Path("app.py").write_text(SOURCE + "other = make('Lamp')")
    code, output = draw("app.py")
    assert (code, "rename one" in output) == (2, True)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_markdown_keeps_every_byte_outside_its_blocks(draw, ending):
    head = b"\xef\xbb\xbf<!-- everypath: table lamp -->" + ending
    tail = (
        b"<!-- everypath: end -->" + ending + b"caf\xe9  \x0c\r\n\n````\n```\n" + BLOCK.encode() + b"````\nno newline"
    )
    page = Path("doc.md")
    page.write_bytes(head + b"old" + ending + tail)
    page.chmod(0o640)
    assert draw("app.py", "doc.md", "--check")[1].startswith("stale: doc.md")
    assert draw("app.py", "doc.md")[0] == draw("app.py", "doc.md", "--check")[0] == 0
    rows = [
        b"| State | On | If | Goes to | Emits | Rule |",
        b"| --- | --- | --- | --- | --- | --- |",
        b"| Off | Press |  | On |  | press |",
        b"| On | Press |  | *ignored* |  | it is on |",
    ]
    assert page.read_bytes() == head + ending.join([b"", *rows, b"", tail])
    assert page.stat().st_mode & 0o777 == 0o640
    assert not Path("diagrams").exists()
    edit(page, "| --- ", "| ------   ")
    assert draw("app.py", "doc.md", "--check")[0] == 0


def test_the_projects_pages_are_refreshed_through_links_and_in_lists(draw):
    Path("pyproject.toml").write_text('[tool.everypath]\ntargets = ["app.py"]\nmarkdown = ["*.md"]')
    Path("real.txt").write_text("- item\n" + BLOCK.replace("<!--", "  <!--"))
    Path("doc.md").symlink_to("real.txt")
    assert draw()[0] == draw("--check")[0] == 0
    assert "\n  ```mermaid\n  stateDiagram-v2\n" in Path("real.txt").read_text()
    edit("real.txt", "Press", "Push")
    assert draw("--check")[0] == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<!-- everypath: diagram lamp -->\nmy prose\n" + BLOCK, "doc.md:1: this block needs a line"),
        ("\n<!-- everypath: end -->", "doc.md:2: this marker ends no block"),
        (BLOCK.replace("lamp", "lump"), "doc.md:1: the targets have no machine 'lump', only ['lamp']"),
        (BLOCK.replace("diagram", "photo"), "one of diagram, table, map, not 'photo'"),
        ("plain prose", "no block is marked"),
    ],
)
def test_a_bad_marker_is_named_and_nothing_is_lost(draw, text, cause):
    Path("doc.md").write_text(text)
    code, output = draw("app.py", "doc.md")
    assert (code, output.count("\n"), Path("doc.md").read_text()) == (2, 1, text)
    assert cause in output


def test_a_function_that_makes_a_system_gives_its_machines_and_its_map(draw):
    Path("app.py").write_text(SOURCE + "def room() -> System:\n    return System('room', make('a'), make('b'))")
    assert draw("app.py:room", "--format", "dot")[0] == 0
    assert set(files()) == {"a.dot", "b.dot", "room.map.dot"}


def test_a_saved_counterexample_is_drawn_without_its_code_and_is_never_left_over(draw):
    Path("race.json").write_bytes(Saved("s", check(fetching(in_order=False)).counterexample).dump())
    assert draw("race.json")[0] == draw("race.json", "--check")[0] == 0
    assert "Got(job=1) sent in move 2" in words_of(files()["race.sequence.svg"])
    Path("pyproject.toml").write_text('[tool.everypath]\ntargets = ["app.py"]')
    assert "removed" not in draw()[1]
    assert draw("race.json", "--format", "png") == (
        2,
        "everypath: a sequence chart is drawn as svg or mermaid, not png\n",
    )


def test_a_trace_is_drawn_as_privately_as_it_was_recorded_and_only_if_it_still_holds(draw):
    with Driver(jobs(), lambda fetch: Got(fetch.job), trace="run.log") as driver:
        driver.send(Get(7))
    assert draw("run.log", "render_samples:job")[0] == 2
    Path("app.py").write_text(
        "from everypath import System\nfrom render_samples import job\n"
        "system = System('app')\nsystem.add(job, key='job')"
    )
    assert draw("run.log", "app.py")[0] == 0
    words = words_of(files()["run.sequence.svg"])
    assert "(outside) app.job[7]" in words and "Get(job=7) → Fetching sends Fetch(job=7)" in words
    assert Path("diagrams/run.sequence.svg").stat().st_mode & 0o777 == 0o600
    edit("run.log", "Fetching", "Done")
    code, output = draw("run.log", "app.py")
    assert (code, "no longer do what it says" in output) == (2, True)
