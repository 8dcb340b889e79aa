"""A model's states: each is read from the live objects, and can be put back into them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container, Hashable, Iterable, Mapping
from typing import Any

import msgspec

from everypath.adapters.transitions import objects
from everypath.adapters.transitions.memory import Reading, Saved
from everypath.adapters.transitions.objects import CaptureError, is_a
from everypath.adapters.transitions.outline import Outline
from everypath.checker.limits import CutShort
from everypath.runtime.errors import DefinitionError
from everypath.runtime.values import State


class States:
    """Equal states are one object. `beside` is more that belongs to the state, by the name of its field."""

    def __init__(
        self,
        model: object,
        outline: Outline,
        names: Iterable[str],
        supplied: Collection[str],
        beside: Mapping[str, object],
        max_values: int,
    ) -> None:
        self._model, self._outline, self._supplied, self._max_values = model, outline, supplied, max_values
        self._names = [name for name in dict.fromkeys(names) if name not in (*supplied, outline.attribute, *beside)]
        self._beside = beside
        self._defaults = {name: _class_default(type(model), name) for name in self._names}
        self._known = {*self._names, *supplied, outline.attribute, *objects.bookkeeping(type(model))}  # type: ignore[arg-type]
        self._bindings = {name: v for name, v in objects.namespace(model).items() if objects.bound_machine(v)}
        self._states: dict[Hashable, State] = {}
        self._saved: dict[State, Saved] = {}
        self._values: dict[str, set[Hashable]] = defaultdict(set)
        self.shared: list[object] = []
        """Objects of the first state that something outside refers to, so that they matter even if it drops them."""
        self._fields: list[str] = []

    def declare(self) -> None:
        """Make the state classes. An attribute that only holds a machine's definition gets no field."""
        held = objects.attributes(self._model)
        shown = (n for n in self._names if not (objects.is_definition(held.get(n)) or held.get(n) is self._model))
        self._fields = [*[self._outline.attribute] * self._outline.is_parallel, *shown, *self._beside]
        self._outline.declare(self._fields)

    def read(self, outside: Container[int]) -> tuple[Reading, dict[str, Any], Mapping[str, Hashable]]:
        """The walk, each field's value, and what tells that value from others."""
        model, reading = self._model, Reading(self._model, outside)
        held = objects.namespace(model) | objects.slot_values(model)
        for name in held.keys() - self._known:
            if self._bindings.get(name) is not held[name]:
                raise CaptureError(
                    f"it sets the attribute `{name}`, which the model did not have; name it in `attributes`"
                )
        values, keys = {}, {}
        for name in [*self._names, *self._beside]:
            start, value = len(reading.tokens), self._beside.get(name, held.get(name, self._defaults.get(name)))
            values[name] = reading.read(value, name, whole=name in self._beside)
            keys[name] = tuple(reading.tokens[start:])
        for value in self.shared:
            reading.read(value, "an object that the model shared")
        return reading, values, keys

    def capture(self, outside: Container[int]) -> tuple[State, Reading]:
        outline = self._outline
        reading, values, keys = self.read(outside)
        position = getattr(self._model, outline.attribute)
        leaves = outline.leaves(position)
        key = (repr(position), *reading.tokens)
        if key not in self._states:
            self._count(keys)
            values[outline.attribute] = Reading(None, ()).read(position, "")
            for name, simplify in _SIMPLER.items():
                if name in self._beside and name in values:
                    values[name] = simplify(values[name])
            state = self._states[key] = outline.concrete(leaves[0])(*(values[name] for name in self._fields))
            self._saved[state] = reading.saved()
        return self._states[key], reading

    def unknown(self) -> State:
        """A state to start in, if the real one cannot be read."""
        outline = self._outline
        position = getattr(self._model, outline.attribute)
        values = {outline.attribute: Reading(None, ()).read(position, "")}
        return outline.concrete(outline.leaves(position)[0])(*(values.get(n, msgspec.UNSET) for n in self._fields))

    def restore(self, state: State) -> None:
        if state not in self._saved:
            raise DefinitionError(f"{state!r} was not reached from the model's first state, so it cannot be put in it")
        self._saved[state].restore()

    def _count(self, keys: Mapping[str, Hashable]) -> None:
        for name, key in keys.items():
            self._values[name].add(key)
            if len(self._values[name]) > self._max_values:
                self._values[name].remove(key)
                raise CutShort(
                    f"`{name}` takes more than {self._max_values:,} values; "
                    "name it in `ignore` if it decides nothing, or raise `max_values`"
                )


def retry_counts(outline: Outline) -> dict[str, Counter[int]]:
    """Those of the library's `Retry` states that have a limit."""
    held = {name: vars(node.state) for name, node in outline.nodes.items()}
    return {name: state["retry_counts"] for name, state in held.items() if "retry_counts" in state and state["retries"]}


TIMEOUTS, RETRIES = "running_timeouts", "retry_counts"
_SIMPLER: dict[str, Any] = {
    TIMEOUTS: tuple,
    RETRIES: lambda counts: type(counts)({name: sum(count.values()) for name, count in counts.items()}),
}


def _class_default(cls: type[Any], name: str) -> object:
    found = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), msgspec.UNSET)
    return found if is_a(found, (*objects.PLAIN, tuple)) else msgspec.UNSET
