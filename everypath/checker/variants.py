"""A spec with other machines in it."""

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

from everypath.checker.spec import Spec
from everypath.runtime.machine import Machine
from everypath.runtime.system import System
from everypath.runtime.values import replace


def variant(spec: Spec, change: Callable[[Machine], Machine]) -> Spec:
    """Unlike `Spec.swap`, this leaves the spec as it is, and tells apart two machines that have one name."""
    change, other = cache(change), copy(spec)
    other.parts = list(map(copy, spec.parts))
    for part in other.parts:
        old = part.definition
        part.definition = _system(old, change) if isinstance(old, System) else change(old)
    twins: dict[int, Any] = dict(zip(map(id, spec.parts), other.parts, strict=True))
    other.channels = [replace(channel, to=twins[id(channel.to)]) for channel in spec.channels]
    twins.update(zip(map(id, spec.channels), other.channels, strict=True))

    def twin(read: object) -> Any:
        return tuple(map(twin, read)) if isinstance(read, tuple) else twins[id(read)]

    other.properties = [replace(declared, reads=twin(declared.reads)) for declared in spec.properties]
    return other


def _system(system: System, change: Callable[[Machine], Machine]) -> System:
    other = System(system.name)
    for name, member in system.members.items():
        machine, where = change(member.machine), dict(member.address)
        other.add(machine, member.initial, name=name, key=member.key, broadcast=member.broadcast, where=where)
    return other
