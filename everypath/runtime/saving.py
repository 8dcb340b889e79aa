"""A system and its timers as JSON, to carry on later or elsewhere."""

from collections.abc import Hashable, Mapping
from typing import Annotated, Any

import msgspec

from everypath.runtime.codec import Codec
from everypath.runtime.dispatcher import Dispatcher, SetTimer, TimerId
from everypath.runtime.formats import SNAPSHOT, FormatError, read_document, write_document
from everypath.runtime.instances import Snapshot
from everypath.runtime.system import System, Wired
from everypath.runtime.values import State, Value


class _Instance(Value):
    member: str
    key: Any
    state: Any


class _Timer(Value):
    member: str
    key: Any
    timer: str
    seconds_left: Annotated[float, msgspec.Meta(ge=0, le=1e300)]


class _Saved(Value):
    system: str
    instances: tuple[_Instance, ...]
    timers: tuple[_Timer, ...]


def save(dispatcher: Dispatcher, seconds_left: Mapping[TimerId, float]) -> bytes:
    """`seconds_left` has each running timer, in the order in which they were set."""
    encode = Codec(dispatcher.system.machines).encode
    present = (entry for entry in dispatcher.snapshot().instances if not isinstance(entry[2], Wired))
    instances = sorted(present, key=lambda entry: (entry[0], repr(entry[1])))
    saved = _Saved(
        dispatcher.system.name,
        tuple(_Instance(member, encode(key), encode(state)) for member, key, state in instances),
        tuple(_Timer(t.member, encode(t.key), t.timer, max(left, 0)) for t, left in seconds_left.items()),
    )
    # `json` indents in Python, which would be most of the time that this takes.
    return msgspec.json.format(write_document(SNAPSHOT, saved, indent=0), indent=1) + b"\n"


def restore(dispatcher: Dispatcher, data: bytes, delays: Mapping[str, float]) -> list[SetTimer]:
    """Call this in place of `start`, and set the timers that it returns. No entry handler runs again.

    If the machines have changed since, a timer that they have gained starts now and one that they have lost is dropped.
    """
    system, saved = dispatcher.system, read_document(SNAPSHOT, data, _Saved)
    if saved.system != system.name:
        raise FormatError(f"it holds the system {saved.system!r}, not {system.name!r}")
    decode = Codec(system.machines).decode
    snapshot = fitted(system, [(one.member, decode(one.key), decode(one.state)) for one in saved.instances])
    fresh = {
        TimerId(name, key, edge.timer): edge.seconds(state, delays)
        for name, key, state in sorted(snapshot.instances, key=lambda entry: (entry[0], repr(entry[1])))
        for edge in system.members[name].machine.timers(state)
    }
    timers = []
    for timer in saved.timers:
        named = TimerId(timer.member, _hashable(decode(timer.key)), timer.timer)
        if fresh.pop(named, None) is not None:
            timers.append(SetTimer(named, timer.seconds_left))
    dispatcher.restore(snapshot)
    return timers + [SetTimer(*entry) for entry in fresh.items()]


def fitted(system: System, instances: list[tuple[str, Any, Any]]) -> Snapshot:
    """Instances that have been read from a file, as a snapshot, if the system can be in it."""
    states: dict[tuple[str, Hashable], State] = {}
    for name, key, state in instances:
        if (member := system.members.get(name)) is None:
            raise FormatError(f"the system {system.name!r} has no member {name!r}, only {list(system.members)}")
        if type(state) not in member.machine.table.states:
            raise FormatError(f"the machine {member.machine.name!r} has no state {state!r}")
        fields = len(member.key)
        if (fields == 0 and key is not None) or (fields > 1 and not (isinstance(key, tuple) and len(key) == fields)):
            raise FormatError(f"the member {name!r} has the key fields {list(member.key)}, which {key!r} does not fit")
        if states.setdefault((name, _hashable(key)), _hashable(state)) is not state:
            raise FormatError(f"it has two states for the member {name!r} with the key {key!r}")
    for name, member in system.members.items():
        if isinstance(member.initial, Wired):
            states[name, None] = member.initial
        elif not member.key and (name, None) not in states:
            raise FormatError(f"it has no state for the member {name!r}")
    return Snapshot(frozenset((*instance, state) for instance, state in states.items()))


def _hashable(value: Any) -> Any:
    try:
        hash(value)
    except TypeError as error:
        raise FormatError(f"{value!r} holds an {error}") from None
    return value
