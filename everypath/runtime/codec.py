"""States and events as JSON, and back. A file can name only classes that are loaded already, never import one.

Tuples are arrays. Whatever else JSON lacks is an object whose "$" says what it is.
"""

import dataclasses
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from uuid import UUID

import msgspec

from everypath.runtime import hints
from everypath.runtime.formats import FormatError
from everypath.runtime.machine import Machine
from everypath.runtime.secret import Secret
from everypath.runtime.values import Value

_AS_IS = frozenset({type(None), bool, int})
_LIBRARY: dict[str, type[Any]] = {
    cls.__name__.lower(): cls for cls in (bytes, bytearray, Decimal, UUID, date, datetime, timedelta)
}
_PATHS: dict[str, type[PurePath]] = {"path": type(Path()), "pureposixpath": PurePosixPath}
_COLLECTIONS: dict[str, type[Any]] = {"list": list, "set": set, "frozenset": frozenset}
_TAGS = {cls: tag for table in (_LIBRARY, _PATHS, _COLLECTIONS) for tag, cls in table.items()}


class Withheld(Value):
    """In a replay, this stands for a secret or for an object that has no JSON form. Equal ones have one number."""

    type: str
    number: int


class Codec:
    """Knows the classes that the machines declare, those of their fields, and any loaded `Value` or `Enum`.

    With `withhold`, other values and secrets are written as `Withheld`. Without, they are refused.
    """

    def __init__(self, machines: Iterable[Machine], *, withhold: bool = False) -> None:
        self._withhold = withhold
        self._secrets: dict[Secret, int] = {}
        self._classes: dict[str, type[Any]] = {}
        self._names: dict[type[Any], str] = {}
        self._writers: dict[type[Any], Callable[[Any], Any]] = {}
        for cls in _declared(machines):
            name = _name(cls)
            while name in self._classes:  # A function has made two classes from one statement.
                name += "'"
            self._classes[name], self._names[cls] = cls, name
        self._declared = dict(self._classes)

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _AS_IS or (kind is str and value.isascii()):
            return value
        if (writer := self._writers.get(kind)) is None:
            writer = self._writers[kind] = self._writer(kind)
        return writer(value)

    def decode(self, data: Any) -> Any:
        try:
            return self._decode(data)
        except FormatError:
            raise
        except Exception as error:  # A class may check its fields in any way.
            raise FormatError(f"a value does not fit its class: {type(error).__name__}: {error}") from None

    def _writer(self, kind: type[Any]) -> Callable[[Any], Any]:
        encode, tag = self.encode, _TAGS.get(kind)
        if kind is str:
            return _text
        if kind is float:
            return lambda value: value if math.isfinite(value) else {"$": "float", "value": repr(value)}
        if kind is tuple:
            return lambda value: [encode(item) for item in value]
        if kind is list:
            return lambda value: {"$": tag, "value": [encode(item) for item in value]}
        if kind in (dict, frozendict):
            return lambda value: {"$": kind.__name__, "value": [encode(item) for item in value.items()]}
        if tag in _COLLECTIONS:
            return lambda value: {"$": tag, "value": sorted(map(encode, value), key=msgspec.json.encode)}
        if tag in _PATHS:
            return lambda value: {"$": tag, "value": encode(str(value))}
        if tag:
            return lambda value: {"$": tag, "value": msgspec.to_builtins(value)}
        if kind is Withheld:
            return lambda value: {"$": "withheld", "type": value.type, "number": value.number}
        if issubclass(kind, type):
            return lambda value: {"$": "class", "value": name} if (name := self._name(value)) else self._withheld(value)
        if not (name := self._name(kind)):
            return self._withheld
        if issubclass(kind, Enum):
            return lambda value: (
                {"$": name, "name": value.name} if _is_named(value) else {"$": name, "bits": value.value}
            )
        fields = _fields(kind) or ()
        return lambda value: {"$": name, **{field: encode(getattr(value, field)) for field in fields}}

    def _name(self, cls: type[Any]) -> str | None:
        return self._names.get(cls) or (_name(cls) if issubclass(cls, Value | Enum) else None)

    def _withheld(self, value: object) -> Any:
        kind = type(value).__name__
        if not self._withhold:
            raise FormatError(f"a {kind} cannot be saved; keep it outside the machines, and a handle to it inside")
        if isinstance(value, Secret):
            number = self._secrets.setdefault(value, len(self._secrets))
        else:
            number = id(value)
            with suppress(TypeError):
                number = hash(value)
        return {"$": "withheld", "type": kind, "number": number}

    def _decode(self, data: Any) -> Any:
        decode = self._decode
        if type(data) is list:
            return tuple(map(decode, data))
        if type(data) is not dict:
            return data
        tag = data["$"]
        if ":" in tag or tag == "withheld":
            cls: Any = self._classes.get(tag) or (Withheld if tag == "withheld" else self._find(tag))
            if issubclass(cls, Enum):
                return cls[data["name"]] if "name" in data else cls(data["bits"])
            return cls(**{field: decode(item) for field, item in data.items() if field != "$"})
        inner = data["value"]
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](map(decode, inner))
        if tag in _LIBRARY:
            return msgspec.convert(inner, _LIBRARY[tag])
        if tag in _PATHS:
            return _PATHS[tag](decode(inner))
        match tag:
            case "dict":
                return dict(map(decode, inner))
            case "frozendict":
                return frozendict(map(decode, inner))
            case "float":
                return float(inner)
            case "str":
                return bytes.fromhex(inner).decode(errors="surrogatepass")
            case "class":
                return self._classes.get(inner) or self._find(inner)
        raise FormatError(f"there is no kind of value {tag!r}")

    def _find(self, name: str) -> type[Any]:
        """The class of that name; failing that, the one class that differs only in its module."""
        loaded = [*_descendants(Value), *_descendants(Enum)]
        inner = name.partition(":")[2]
        for found in (
            [cls for cls in loaded if _name(cls) == name and cls not in self._names][-1:],
            [cls for known, cls in self._declared.items() if known.partition(":")[2] == inner],
            [cls for cls in dict.fromkeys(loaded) if cls.__qualname__ == inner],
        ):
            if len(found) == 1:
                self._classes[name] = found[0]
                return found[0]
        raise FormatError(f"the machines have no class {name!r}")


def _text(value: str) -> Any:
    try:
        value.encode()
    except UnicodeEncodeError:  # Half a surrogate pair, as in a file name that is not UTF-8.
        return {"$": "str", "value": value.encode(errors="surrogatepass").hex()}
    return value


def _is_named(member: Enum) -> bool:
    """False for a combination of flags."""
    return member.name in type(member).__members__


def _name(cls: type[Any]) -> str:
    module = cls.__module__
    if module == "__main__":  # A replay imports the script under its own name.
        main = sys.modules[module]
        module = main.__spec__.name if main.__spec__ else Path(getattr(main, "__file__", module)).stem
    return f"{module}:{cls.__qualname__}"


def _fields(cls: type[Any]) -> tuple[str, ...] | None:
    if issubclass(cls, msgspec.Struct):
        return cls.__struct_fields__
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls) if field.init)
    return getattr(cls, "_fields", None) if issubclass(cls, tuple) else None


def _descendants(cls: type[Any]) -> Iterator[type[Any]]:
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


def _declared(machines: Iterable[Machine]) -> list[type[Any]]:
    """In an order that follows the declarations, so that it is the same in every process."""
    waiting: list[type[Any]] = []
    for machine in machines:
        events = (*machine.table.events, *(event for rule in machine.rules for event in rule.emits))
        waiting += [*machine.table.states, *events]
    found: dict[type[Any], None] = {}
    for cls in waiting:
        if cls not in found and (issubclass(cls, Enum) or _fields(cls) is not None):
            found[cls] = None
            for base in reversed(cls.__mro__):
                with suppress(TypeError):  # Nothing else need evaluate an annotation such as `"Node" | None`.
                    for hint in hints.annotations(base).values():
                        waiting += hints.mentioned(hint, base)
            if cls.__module__ != Value.__module__:
                waiting += cls.__subclasses__()
    return list(found)
