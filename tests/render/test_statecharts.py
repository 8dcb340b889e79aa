"""What a machine's picture, a system's map and a table of rules say."""

import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from render_samples import AWKWARD, awkward, kind, move, ring, total, words_of

from everypath import Delay, Effect, Event, Machine, Next, State, System, render
from everypath.machines.client import client
from everypath.render.picture import statechart
from everypath.render.system_map import system_map


class Dial(Event):
    urgent: bool = False


class Answer(Event): ...


class Drop(Event): ...


class Ring(Effect): ...


class Billed(Event): ...


class Idle(State): ...


class Busy(State): ...


class Ringing(Busy): ...


class Talking(Busy): ...


class Broken(State): ...


phone = Machine("phone", initial=Idle, final=Broken)


@phone.on(when=lambda state, event: event.urgent)
def barge(state: Idle, event: Dial) -> Talking: ...


@phone.on
def dial(state: Idle, event: Dial) -> Next[Ringing, Ring]: ...


@phone.on
def pick_up(state: Ringing, event: Answer) -> Talking: ...


@phone.after(0.5)
def ring_again(state: Ringing) -> Next[Ringing, Ring]: ...


@phone.after(Delay("wear", 7200))
def wear_out(state: Talking) -> Broken: ...


@phone.on
def drop(state: Busy, event: Drop) -> Idle: ...


@phone.on_exit
def bill(state: Talking) -> Billed: ...


phone.ignore(Ringing, Drop, because="it rings on")
phone.refuse(State, Event, because="out of turn")


def said(labels):
    return [" ".join(filter(None, label.parts)) for label in labels]


def arrows(picture):
    return {(arrow.source.name, arrow.target.name): said(arrow.labels) for arrow in picture.arrows}


def test_arrows_show_guards_effects_timers_and_exceptions():
    assert arrows(statechart(phone)) == {
        ("Idle", "Talking"): ["Dial [event.urgent]"],
        ("Idle", "Ringing"): ["Dial [else] / Ring"],
        ("Ringing", "Talking"): ["Answer"],
        ("Talking", "Broken"): ["after 2 h"],
        ("Busy", "Idle"): ["Drop (not in Ringing)"],
    }


def test_boxes_nest_and_hold_what_does_not_leave_them():
    boxes = {box.name: box for box in statechart(phone).walk()}
    assert [child.name for child in boxes["Busy"].children] == ["Talking", "Ringing"]
    assert said(boxes["Ringing"].inside) == ["after 500 ms / Ring"]
    assert said(boxes["Talking"].inside) == ["exit / Billed"]
    assert boxes["Broken"].kind == "final"


def test_the_table_has_every_rule_with_guarded_ones_first():
    assert render.table(phone).splitlines()[2:] == [
        "| Idle | Dial | event.urgent | Talking |  | barge |",
        "| Idle | Dial |  | Ringing | Ring | dial |",
        "| Busy | Drop |  | Idle |  | drop |",
        "| Talking | after 2 h |  | Broken |  | wear_out |",
        "| Talking | *exit* |  |  | Billed | bill |",
        "| Ringing | Answer |  | Talking |  | pick_up |",
        "| Ringing | after 500 ms |  | *stays* | Ring | ring_again |",
        "| Ringing | Drop |  | *ignored* |  | it rings on |",
        "| *any* | *any* |  | *refused* |  | out of turn |",
    ]


def test_the_map_shows_talk_wires_and_the_outside():
    system = System("exchange", phone)

    @system.wire
    def hang_up(event: Billed) -> Drop: ...

    chart = system_map(system)
    assert arrows(chart) == {("phone", "hang_up"): ["Billed"], ("hang_up", "phone"): ["Drop"]}
    assert [said(box.inside) for box in chart.boxes] == [["in: Dial, Answer", "out: Ring"], ["(wire)"]]
    assert "↓ Billed ↑ Drop" in words_of(render.svg(system))


def assert_draws_every_move(machine):
    """The moves that the table allows have arrows, from their state or from around it, and nothing else has."""
    chart = statechart(machine)
    members = {box.name: {state.name for state in box.states()} for box in chart.walk()}
    members["state"] = {state.__name__ for state in machine.table.states}
    moves = {
        (edge.source.__name__, target.__name__)
        for edge in machine.table.edges
        for target in edge.targets
        if edge.rule.handler
    }
    drawn = [
        {(source, arrow.target.name) for source in members[arrow.source.name.removeprefix("any ")]}
        for arrow in chart.arrows
    ]
    assert {(a, b) for a, b in moves if a != b} <= set().union(*drawn)
    assert all(covered & moves for covered in drawn)
    words = words_of(render.svg(machine))
    assert all(state in words for state in members["state"])


@pytest.mark.parametrize("machine", client().machines, ids=lambda machine: machine.name)
def test_the_bundled_machines_are_drawn_whole(machine):
    assert_draws_every_move(machine)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.data())
def test_any_hierarchy_is_drawn_whole(data):
    supers, mixin = [State], kind("Mixin", State)
    for number in range(data.draw(st.integers(0, 3))):
        supers.append(kind(f"Super{number}", data.draw(st.sampled_from(supers))))
    states = [
        type(State)(f"Leaf{number}", (mixin,) * data.draw(st.booleans()) + (data.draw(st.sampled_from(supers)),), {})
        for number in range(data.draw(st.integers(2, 6)))
    ]
    scopes = list(dict.fromkeys(scope for state in states for scope in state.__mro__ if issubclass(scope, State)))
    pairs = data.draw(st.lists(st.tuples(st.sampled_from(scopes), st.sampled_from(states)), max_size=8))
    rules = [move(source, kind(f"E{i}", Event), target) for i, (source, target) in enumerate(pairs)]
    assert_draws_every_move(total("random", states[0], rules))


@pytest.mark.parametrize("text", AWKWARD)
def test_names_stay_text_in_every_format(text):
    machine = awkward(text)
    places = [f"{text} O", f"B {text}", f"{text} E", f"F {text}"]
    table = MarkdownIt().enable(["table", "strikethrough"]).render(render.table(machine))
    cells = [unescape(cell) for cell in re.findall(r"<td>([^<]*)</td>", table)]
    mermaid = render.mermaid(machine).replace("<br/>", " ")
    assert set(places[1:]) <= set(cells)
    assert not re.search(r"[`<&$|\\%]|direction|classDef", mermaid)
    for shown in (words_of(render.svg(machine)), re.sub(r"#(\d+);", lambda code: chr(int(code[1])), mermaid)):
        assert all(place in shown for place in places)


def test_control_characters_are_spelled_out():
    assert r"B a\nb\x1b[2J" in words_of(render.svg(awkward("a\nb\x1b[2J")))


def test_arrows_that_are_too_long_and_many_to_follow_are_written_in_their_states():
    words = words_of(render.svg(ring(100, reset=True)))
    assert "S99 → S0: Step, Reset" in words and "S98 → S0: Reset" in words
    assert "→" not in words_of(render.svg(ring(10, reset=True)))


def test_a_huge_machine_is_refused_as_an_image_but_not_as_text():
    machine = ring(2600)
    with pytest.raises(render.DrawingError, match="'ring' has too many states and arrows"):
        render.svg(machine)
    assert render.mermaid(machine).count("-->") == 1 + 2600


def test_a_png_is_refused_rather_than_shrunk():
    with pytest.raises(render.DrawingError, match="draw it as SVG"):
        render.png(ring(180))
