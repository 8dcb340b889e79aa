"""Sequence charts, and pictures in a notebook."""

import subprocess
import sys

import pytest
from render_samples import AWKWARD, Absent, Get, fetching, jobs, words_of

from everypath import Machine, check, render
from everypath.checker.result import Counterexample, Reaction, Scene


def test_a_counterexample_shows_who_sent_what_and_when():
    lines = render.mermaid(check(fetching(in_order=False)).counterexample).splitlines()
    assert [line.strip() for line in lines if "participant" in line or ">>" in line] == [
        "participant p0 as user",
        "participant p1 as app.job[0]",
        "participant p2 as server",
        "participant p3 as app.job[1]",
        "p0->>p1: Get(job=0)",
        "p1->>p2: Fetch(job=0)",
        "p0->>p3: Get(job=1)",
        "p3->>p2: Fetch(job=1)",
        "p2-->>p3: Got(job=1)<br/>sent in move 2",
    ]


def scene(title, who="", event="", sends=()):
    return Scene(title, (Reaction(who, "rule", event, "A", "A", "", sends),) if who else (), ())


def test_a_lost_message_is_not_the_one_that_arrives_and_a_copy_keeps_its_sender():
    scenes = (
        scene("start", "a", sends=("M",)),
        scene("the channel to b loses M"),
        scene("c: act", "c", sends=("M",)),
        scene("b receives a copy of M", "b", "M"),
        scene("b receives M", "b", "M"),
    )
    text = render.mermaid(Counterexample("p", "", scenes, (), loop=3))
    assert text.count("p1-->>p2: M<br/>sent in move 2") == 2
    assert text.index("for ever") < text.index("b receives a copy")


@pytest.mark.parametrize("text", AWKWARD)
def test_names_stay_text(text):
    scenes = [scene(f"T {text}", f"W {text}", f"E {text}")]
    assert all(f"{place} {text}" in words_of(render.svg(scenes)) for place in "TE")
    assert text not in render.mermaid(scenes) or text.replace(" ", "").isalpha()


def test_a_notebook_gets_pictures():
    assert "Fetching" in words_of(jobs().machines[0]._repr_mimebundle_()["image/svg+xml"])
    assert "one per job" in words_of(jobs()._repr_mimebundle_(include=None, exclude=None)["image/svg+xml"])
    html = check(fetching(in_order=False))._repr_mimebundle_()["text/html"]
    assert "<img" in html and "fetching: fail" in html


def test_showing_a_machine_leaves_it_open_to_the_next_cell():
    machine = Machine("draft", initial=Absent)
    machine.ignore(Absent, Get, when=lambda state, event: event.job, because="some")
    assert "must handle, ignore or refuse" in machine._repr_mimebundle_()["text/plain"]
    machine.ignore(Absent, Get, because="the rest")
    assert "image/svg+xml" in machine._repr_mimebundle_()
    machine.on_entry(_greet)
    assert "entry / Get" in words_of(machine._repr_mimebundle_()["image/svg+xml"])


def _greet(state: Absent) -> Get: ...


def test_running_machines_never_loads_the_renderer():
    program = (
        "import sys; from everypath import Driver; from everypath.machines.client import client; client()\n"
        "assert not [name for name in sys.modules if 'render' in name or 'graphviz' in name]"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
