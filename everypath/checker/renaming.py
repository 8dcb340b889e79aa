"""A guess at which values name a spec's interchangeable instances. `Symmetry` proves it or drops it."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any
from zlib import crc32

from everypath.checker.spec import Channel, Part, Spec
from everypath.checker.values import fields, show
from everypath.runtime.values import replace

type Slot = Hashable
"""Where an atom stands: the nearest field's name, with its position if it is in a pair inside a collection."""
type Traits = tuple[tuple[Slot, Hashable], ...]
type Label = tuple[Hashable, Traits]
"""How a component was declared: what renaming cannot change, and what it can."""


class Names:
    """One name for each instance. Outside the `foreign` slots, an equal atom is taken to mean that instance."""

    def __init__(self, names: Sequence[Hashable], anonymous: Sequence[Part] = ()) -> None:
        self.names, self._kind = names, type(names[0])
        self._index = {name: index for index, name in enumerate(names)}
        self._anonymous = dict(zip(anonymous, names, strict=False))
        self._foreign: set[Slot] = set()

    def learn(self, sample: Counter[tuple[Slot, type[Any], Hashable]]) -> None:
        """In whole levels of a symmetric graph, a slot that holds names holds each equally often."""
        for slot in {slot for slot, _, _ in sample}:
            if len({sample[slot, self._kind, name] for name in self.names}) > 1:
                self._foreign.add(slot)

    def renamed(self, value: Any, order: Sequence[int], slot: Slot = "", nested: bool = False) -> Any:
        """`value`, with instance `order[i]` wherever it has instance `i`."""
        if type(value) is self._kind:
            index = None if slot in self._foreign else self._index.get(value)
            return value if index is None else self.names[order[index]]
        if type(value) in (tuple, frozenset):
            return type(value)([self.renamed(item, order, at, True) for at, item in _items(value, slot, nested)])
        if record := fields(value):
            return type(value)(**{name: self.renamed(item, order, name) for name, item in record.items()})
        return value

    def marks(self, value: Any, slot: Slot = "", nested: bool = False, bag: bool = False) -> tuple[int, dict[int, int]]:
        """A hash that ignores names, and for each instance that is named a hash of where. Renaming changes neither."""
        if type(value) is self._kind and slot not in self._foreign and value in self._index:
            return 0, {self._index[value]: 1}
        if type(value) in (tuple, frozenset):
            inner = [self.marks(item, at, True) for at, item in _items(value, slot, nested)]
        elif record := fields(value):
            inner = [self.marks(item, name) for name, item in record.items()]
        else:
            return crc32(show(value).encode(errors="replace")), {}
        unordered = bag or type(value) is frozenset
        shapes = [shape for shape, _ in inner]
        shape = hash((crc32(type(value).__name__.encode()), *(sorted(shapes) if unordered else shapes)))
        marks: dict[int, int] = {}
        for position, (_, named) in enumerate(inner):
            for instance, mark in named.items():
                marks[instance] = marks.get(instance, 0) + hash((shape, 0 if unordered else position, mark))
        return shape, marks

    def label(self, declared: Part | Channel) -> Label:
        if isinstance(declared, Channel):
            kind, traits = self.label(declared.to)
            return (kind, replace(declared, name="", to=None, address=())), traits + declared.address
        own = (("", self._anonymous[declared]),) if declared in self._anonymous else ()
        return declared.definition, own + _traits(declared)


def guesses(spec: Spec) -> list[Names]:
    """Parts of one definition that differ in one field or in none, the largest family first."""
    families: dict[object, list[Part]] = {}
    twins: dict[Hashable, list[Part]] = {}
    for part in spec.parts:
        families.setdefault((part.definition, type(part.initial)), []).append(part)
        twins.setdefault((part.definition, _traits(part)), []).append(part)
    found = [Names([f"\0{n}" for n in range(len(parts))], parts) for parts in twins.values() if len(parts) > 1]
    lists: dict[frozenset[Hashable], list[Hashable]] = {}
    for parts in families.values():
        slots: dict[object, dict[Hashable, None]] = {}
        for part in parts if len(parts) > 1 else ():
            for slot, kind, atom in (atom for at, value in _traits(part) for atom in atoms(value, at)):
                slots.setdefault((slot, kind), {})[atom] = None
        for names in slots.values():
            if len(names) == len(parts):
                lists.setdefault(frozenset(names), list(names))
    return sorted(found + [Names(names) for names in lists.values()], key=lambda guess: -len(guess.names))


def atoms(value: Any, slot: Slot = "", nested: bool = False) -> Iterator[tuple[Slot, type[Any], Hashable]]:
    if type(value) in (tuple, frozenset):
        for at, item in _items(value, slot, nested):
            yield from atoms(item, at, True)
    elif (record := fields(value)) is not None:
        for name, item in record.items():
            yield from atoms(item, name)
    else:
        yield slot, type(value), value


def _items(collection: Iterable[Any], slot: Slot, nested: bool) -> list[tuple[Slot, Any]]:
    if nested and type(collection) is tuple:
        return [((slot, position), item) for position, item in enumerate(collection)]
    return [(slot, item) for item in collection]


def _traits(part: Part) -> Traits:
    return (("", part.initial), *part.address)
