"""A spec's machines in the report: their diagrams, and which state each instance is in after each move."""

from collections.abc import Iterator

from everypath.checker.result import Result, Scene
from everypath.checker.spec import Spec
from everypath.checker.values import printable, show
from everypath.render import images
from everypath.render.dot_source import to_dot
from everypath.render.markup import Markup, tag
from everypath.render.picture import Picture, statechart
from everypath.runtime.machine import Machine
from everypath.runtime.system import Member, Wired

type Change = tuple[str, int, str, str, bool]
"""An instance, the place of its card, its state's box and value, and whether it is absent from then on."""


class Cards:
    """Machines that look the same share a card."""

    def __init__(self, spec: Spec, result: Result) -> None:
        unfired = {(rule.machine, rule.name, rule.where) for rule in result.unfired}
        self._pictures: dict[Picture, int] = {}
        self._members: dict[str, Member] = {}
        for part in spec.parts:
            if isinstance(part.definition, Machine):
                self._members[part.name] = Member(part.name, part.definition, part.definition.first_state(part.initial))
            else:
                members = (m for m in part.definition.members.values() if m.machine.initial is not Wired)
                self._members |= {f"{part.name}.{member.name}": member for member in members}

        def look(machine: Machine) -> tuple[int, dict[str, str]]:
            picture = statechart(machine, lambda rule: (machine.name, rule.name, rule.where) in unfired)
            boxes = {box.name: box.id for box in picture.walk() if box.kind in ("state", "final")}
            return self._pictures.setdefault(picture, len(self._pictures)), boxes

        self._looks = {m: look(m) for m in dict.fromkeys(member.machine for member in self._members.values())}

    def markup(self, drawn: dict[Picture, Markup]) -> Markup:
        """`drawn` keeps each layout for the page's other specs."""
        for picture in self._pictures.keys() - drawn.keys():
            drawn[picture] = _image(picture)
        cards = (tag("figure card", drawn[p], tag("dl instances"), aria_label=p.name) for p in self._pictures)
        return tag("div cards", cards)

    def changes(self, number: int, scene: Scene) -> Iterator[Change]:
        if not number:
            yield from (self._change(who, m, show(m.initial)) for who, m in self._members.items() if not m.key)
        for reaction in scene.reactions:
            who = reaction.who
            names = [who, *(who[:place] for place, character in enumerate(who) if character == "[")]
            member = next((self._members[name] for name in names if name in self._members), None)
            if member and reaction.after:
                yield self._change(who, member, reaction.after)

    def _change(self, who: str, member: Member, value: str) -> Change:
        card, boxes = self._looks[member.machine]
        ends = [len(value), *(place for place, character in enumerate(value) if character == "(")]
        name = next((name for end in ends if (name := printable(value[:end])) in boxes), "")
        absent = bool(member.key) and (name in _final(member.machine) or value == show(member.initial))
        return printable(who), card, boxes.get(name, ""), printable(value), absent


def _final(machine: Machine) -> set[str]:
    return {printable(state.__name__) for state in machine.table.states if issubclass(state, machine.final)}


def _image(picture: Picture) -> Markup:
    try:
        return Markup(images.svg(to_dot(picture)))
    except images.DrawingError as error:
        states = (tag(f"span chip {box.id}", box.name) for box in picture.walk() if box.kind in ("state", "final"))
        return tag("div", tag("h4", picture.name), tag("p", states), tag("p quiet", str(error)))
