"""Comparing, numbering and printing the values that users' handlers return."""

import dataclasses
from collections.abc import Hashable
from enum import Enum
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

T = TypeVar("T", bound=Hashable)
_ATOMS = frozenset({int, str, bool, float, bytes, type(None)})


class Numbering(Generic[T]):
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
            raise TypeError(f"{show(value)} holds an {error}; use tuples, frozensets and Values") from None
        if found != fresh:
            if same_types(self.values[found], value):
                return found
            lookalikes = self._lookalikes.setdefault(found, [])
            for number in lookalikes:
                if same_types(self.values[number], value):
                    return number
            lookalikes.append(fresh)
        self.values.append(value)
        return fresh


def fields(value: Any) -> dict[str, Any] | None:
    """A record's fields by name; None for anything else."""
    if isinstance(value, Struct):
        return dict(zip(value.__struct_fields__, astuple(value), strict=True))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.compare}
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    return None


def show(value: object) -> str:
    """Like `repr`, but shorter, and the same on every run."""
    if isinstance(value, Enum):
        return f"{type(value).__name__}.{value.name}"
    if (record := fields(value)) is not None:
        inside = ", ".join(f"{name}={show(item)}" for name, item in record.items())
        return type(value).__name__ + (f"({inside})" if inside else "")
    if isinstance(value, frozenset):
        return "{" + ", ".join(sorted(map(show, value))) + "}"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(show, value)) + ("," if len(value) == 1 else "") + ")"
    return value.__name__ if isinstance(value, type) else repr(value)


def printable(text: str) -> str:
    """One line that a terminal shows and does not obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def same_types(one: Any, other: Any) -> bool:
    """Whether two equal values have the same types throughout."""
    kind = type(one)
    if kind is not type(other):
        return False
    if kind is not tuple:
        if isinstance(one, Struct):
            for name in one.__struct_fields__:
                item, twin = getattr(one, name), getattr(other, name)
                if item is not twin and not same_types(item, twin):
                    return False
            return True
        if kind in _ATOMS or one is other:
            return True
        if isinstance(one, frozenset):
            other = tuple(map({item: item for item in other}.get, one))
        elif not isinstance(one, tuple):
            one, other = tuple((fields(one) or {}).values()), tuple((fields(other) or {}).values())
    position = 0
    for item in one:  # The hottest loop of a table miss: `zip` alone would double its cost.
        if item is not other[position] and not same_types(item, other[position]):
            return False
        position += 1  # noqa: SIM113
    return True
