"""Comparing, numbering and printing the values that users' handlers return."""

import dataclasses
from collections.abc import Hashable
from enum import Enum
from types import ModuleType
from typing import Any

from msgspec import NODEFAULT, Struct
from msgspec.structs import astuple

_ATOMS = frozenset({int, str, bool, bytes, type(None)})
_DEEPEST_SHOWN = 100


class Numbering[T: Hashable]:
    """Small numbers for values. `1`, `1.0` and `True` are equal, but a handler can tell them apart, so this does."""

    def __init__(self) -> None:
        self.values: list[T] = []
        self.first: dict[T, int] = {}
        """The number of the first value that was equal."""
        self._lookalikes: dict[int, list[int]] = {}

    def number(self, value: T) -> int:
        fresh = len(self.values)
        try:
            found = self.first.setdefault(value, fresh)
        except TypeError as error:
            raise TypeError(f"{show(value)} holds an {error}; use tuples, frozensets, frozendicts and Values") from None
        if found != fresh:
            if identical(self.values[found], value):
                return found
            lookalikes = self._lookalikes.setdefault(found, [])
            for number in lookalikes:
                if identical(self.values[number], value):
                    return number
            lookalikes.append(fresh)
        self.values.append(value)
        return fresh


def fields(value: Any) -> dict[str, Any] | None:
    """A record's fields by name; None for anything else."""
    if isinstance(value, Struct):
        return dict(zip(value.__struct_fields__, astuple(value), strict=True))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def defaults(struct: Any) -> dict[str, Any]:
    """Those of a `Value` class's fields that have one, by name."""
    pairs = zip(reversed(struct.__struct_fields__), reversed(struct.__struct_defaults__), strict=False)
    return {name: default for name, default in pairs if default is not NODEFAULT}


def show(value: object, depth: int = 0) -> str:
    """Like `repr`, but shorter, and the same on every run."""
    if depth > _DEEPEST_SHOWN:
        return "..."
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if (record := fields(value)) is not None:
        if depth and isinstance(value, Struct):  # Or a story would spell out every nested default on every line.
            for name, default in defaults(type(value)).items():
                if identical(record[name], default):
                    del record[name]
        inside = ", ".join(f"{name}={show(item, depth + 1)}" for name, item in record.items())
        return type(value).__name__ + (f"({inside})" if inside else "")
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(show(item, depth + 1) for item in value)) + "}"
    if isinstance(value, frozendict):
        return "{" + ", ".join(f"{show(key, depth + 1)}: {show(item, depth + 1)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(show(item, depth + 1) for item in value) + ("," if len(value) == 1 else "") + ")"
    return value.__name__ if isinstance(value, type) else repr(value)


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def identical(one: Any, other: Any) -> bool:
    """Whether no handler could tell them apart. `==` overlooks types, the sign of 0.0, and what a class tells it to."""
    kind = type(one)
    if kind is not type(other):
        return False
    if kind is not tuple:
        if isinstance(one, Struct):
            for name in one.__struct_fields__:
                item, twin = getattr(one, name), getattr(other, name)
                if item is not twin and not identical(item, twin):
                    return False
            return True
        if kind in _ATOMS or one is other:
            return bool(one == other)
        if isinstance(one, frozenset):
            if one != other:
                return False
            other = tuple(map({item: item for item in other}.get, one))
        elif isinstance(one, frozendict):
            one, other = tuple(one.items()), tuple(other.items())
        elif not isinstance(one, tuple):
            if (record := fields(one)) is None:
                return bool(one == other and _looks(one) == _looks(other))
            one, other = tuple(record.values()), tuple([getattr(other, name) for name in record])
    if len(one) != len(other):
        return False
    position = 0
    for item in one:  # The hottest loop of a table miss: `zip` alone would double its cost.
        if item is not other[position] and not identical(item, other[position]):
            return False
        position += 1  # noqa: SIM113
    return True


def mutable_part(value: object) -> object | None:
    """Something inside that a handler could change in place, which would change every state that shares it."""
    parts = [value]
    for part in parts:
        kind: Any = type(part)
        if kind in _ATOMS or isinstance(part, Enum | ModuleType) or callable(part):
            continue
        if isinstance(part, tuple | frozenset):
            parts += part
        elif isinstance(part, frozendict):
            parts += part.items()
        elif kind.__hash__ is None or (dataclasses.is_dataclass(part) and not kind.__dataclass_params__.frozen):
            return part
        elif (record := fields(part)) is not None:
            parts += record.values()
        elif kind.__hash__ is object.__hash__ and kind is not object and object.__getstate__(part):
            return part
    return None


def _looks(value: object) -> object:
    return value.__getstate__() if type(value).__repr__ is object.__repr__ else repr(value)
