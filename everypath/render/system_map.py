"""What a system's map shows: which machine sends which events to which, and what comes in and goes out."""

from collections.abc import Iterable

from everypath.checker.values import printable, show
from everypath.render.picture import Arrow, Box, Label, Picture
from everypath.runtime.machine import Machine
from everypath.runtime.system import Member, System, Wired
from everypath.runtime.values import Effect, Event

_MEMBERS_NAMED = 4


def system_map(system: System) -> Picture:
    """A box for each machine, however many members it serves as."""
    members: dict[Machine, list[Member]] = {}
    for member in system.members.values():
        members.setdefault(member.machine, []).append(member)
    sends = {machine: _unique(event for rule in machine.rules for event in rule.emits) for machine in members}
    takes = {m: _unique(event for rule in m.rules if rule.handler for event in rule.events) for m in members}
    talk = {
        (sender, receiver): events
        for sender in members
        for receiver in members
        if (events := _heard(sends[sender], receiver, takes[receiver]))
    }
    inner = _unique(event for events in talk.values() for event in events)
    accepted, boxes = system.events, {}
    for number, (machine, named) in enumerate(members.items()):
        comes = [event for event in takes[machine] if not any(_overlap(event, sent) for sent in inner)]
        goes = [e for e in sends[machine] if issubclass(e, Effect) or not any(_overlap(e, kind) for kind in accepted)]
        inside = [
            *([Label((), remark=remark)] if (remark := _instances(named)) else []),
            *([Label(_names(comes, "in: "))] if comes else []),
            *([Label((), emits=_names(goes, "out: "))] if goes else []),
        ]
        boxes[machine] = Box(f"m{number}", printable(machine.name), "state", tuple(inside))
    arrows = (Arrow(boxes[a], boxes[b], (Label(_names(events)),)) for (a, b), events in talk.items())
    return Picture(printable(system.name), tuple(boxes.values()), None, tuple(arrows))


def _heard(sent: list[type[Event]], receiver: Machine, handled: list[type[Event]]) -> list[type[Event]]:
    """What the receiver acts on. Where one side names a base class and the other a subclass, the subclass."""
    pairs = ((one, other) for one in sent for other in handled if _overlap(one, other))
    narrower = (one if issubclass(one, other) else other for one, other in pairs)
    return _unique(event for event in narrower if receiver.accepts(event) and not issubclass(event, Effect))


def _overlap(one: type[Event], other: type[Event]) -> bool:
    return issubclass(one, other) or issubclass(other, one)


def _instances(members: list[Member]) -> str:
    if members[0].machine.initial is Wired:
        return "wire"
    if len(members) > _MEMBERS_NAMED:
        return f"{len(members):,} members"
    return "; ".join(filter(None, map(_member, members)))


def _member(member: Member) -> str:
    words = [member.name] * (member.name != member.machine.name)
    words += [f"one per {', '.join(member.key)}"] * bool(member.key)
    return ", ".join(words + [f"{field}={show(value)}" for field, value in member.address])


def _names(events: list[type[Event]], heading: str = "") -> tuple[str, ...]:
    return heading + events[0].__name__, *(event.__name__ for event in events[1:])


def _unique(events: Iterable[type[Event]]) -> list[type[Event]]:
    return list(dict.fromkeys(events))
