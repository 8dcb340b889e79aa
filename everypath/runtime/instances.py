"""The present instances of a system: as a changing store, and as a value."""

from collections.abc import Callable, Collection, Hashable
from operator import itemgetter
from typing import Any

from everypath.runtime.machine import Machine
from everypath.runtime.values import State, Value

_Index = tuple[Callable[[Any], Hashable], dict[Hashable, set[Hashable]]]


class Snapshot(Value):
    """The state of a whole system, as (member, key, state). A member with one instance has the key None."""

    instances: frozenset[tuple[str, Hashable, State]]

    def all(self, member: Machine | str) -> dict[Any, State]:
        """The states of a keyed member's present instances, by key."""
        name = member if isinstance(member, str) else member.name
        return {key: state for owner, key, state in self.instances if owner == name}

    def __getitem__(self, member: Machine | str) -> State:
        """The state of a member that has one instance."""
        states = self.all(member)
        if None not in states:
            raise KeyError(f"{member!r} is not a member with one instance; use .all() for a keyed one")
        return states[None]


class Instances:
    """One member's instances, which can be found by any part of their key without a scan."""

    __slots__ = ("_fields", "_indexes", "states")

    def __init__(self, fields: tuple[str, ...]) -> None:
        self.states: dict[Hashable, State] = {}
        self._fields = fields
        self._indexes: dict[tuple[str, ...], _Index] = {}

    def put(self, key: Hashable, state: State | None) -> None:
        """Set an instance's state; None removes the instance."""
        if state is not None:
            if self._indexes and key not in self.states:
                for part, groups in self._indexes.values():
                    groups.setdefault(part(key), set()).add(key)
            self.states[key] = state
        elif self.states.pop(key, None) is not None:
            for part, groups in self._indexes.values():
                group = groups[part(key)]
                group.remove(key)
                if not group:
                    del groups[part(key)]

    def matching(self, fields: tuple[str, ...], value: Hashable) -> list[Hashable]:
        """The keys whose `fields` are `value`, in an order that does not depend on the system's history."""
        keys: Collection[Hashable] = self.states
        if fields and keys:
            if fields not in self._indexes:
                self._indexes[fields] = self._index(fields)
            keys = self._indexes[fields][1].get(value, ())
        return sorted(keys, key=repr) if len(keys) > 1 else list(keys)

    def _index(self, fields: tuple[str, ...]) -> _Index:
        part: Callable[[Any], Hashable] = itemgetter(*map(self._fields.index, fields))
        groups: dict[Hashable, set[Hashable]] = {}
        for key in self.states:
            groups.setdefault(part(key), set()).add(key)
        return part, groups
