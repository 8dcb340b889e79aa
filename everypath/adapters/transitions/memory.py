"""A model's data as a value, and back.

Going back refills the very objects that held the data, so whatever else refers to them sees what it would have seen.
"""

from collections import defaultdict, deque
from collections.abc import Container, Mapping
from functools import partial
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any
from weakref import ProxyTypes, ref

import transitions

from everypath.adapters.transitions import objects
from everypath.adapters.transitions.objects import CaptureError, is_a
from everypath.adapters.transitions.stand_ins import Ignored
from everypath.checker.values import show

_BY_IDENTITY = (type, ModuleType, ref, *ProxyTypes, *objects.LOCKS, *objects.LOGGERS, *objects.PARTS)
_CALLABLES = (FunctionType, MethodType, BuiltinFunctionType, partial)


class _Copy:
    """What a property reads. It equals the list, dict or set that it copies, and can be hashed."""

    def __hash__(self) -> int:
        return 0


class _List(_Copy, list[Any]): ...  # type: ignore[misc]


class _Dict(_Copy, dict[Any, Any]): ...  # type: ignore[misc]


class _Set(_Copy, set[Any]):  # type: ignore[misc]
    def __repr__(self) -> str:
        return show(frozenset(self))


class _Record(_Copy, SimpleNamespace):  # type: ignore[misc]
    __slots__ = ("_kind",)

    def __repr__(self) -> str:
        return f"{self._kind}({', '.join(f'{name}={show(value)}' for name, value in vars(self).items())})"


class _Name(str):
    """Stands for something that is not data, such as a function."""

    def __repr__(self) -> str:
        return f"<{self}>"


class Saved:
    """The contents of some mutable objects at one moment."""

    __slots__ = ("cells", "containers", "slotted")

    def __init__(self) -> None:
        self.containers: list[tuple[Any, Any]] = []
        self.slotted: list[tuple[object, dict[str, Any]]] = []
        self.cells: list[tuple[CellType, object]] = []

    def add(self, value: Any) -> None:
        if is_a(value, objects.CONTAINERS):
            self.containers.append((value, objects.copied(value)))
        if type(value) is CellType:
            self.cells.append((value, value.cell_contents))
        elif type(value).__dictoffset__:
            held = objects.namespace(value)
            self.containers.append((held, dict(held)))
        if objects.slots(type(value)):  # type: ignore[arg-type]
            self.slotted.append((value, objects.slot_values(value)))

    def restore(self) -> None:
        for container, copy in self.containers:
            objects.refill(container, copy)
        for cell, contents in self.cells:
            cell.cell_contents = contents
        for owner, values in self.slotted:
            now = objects.slot_values(owner)
            for name, slot in objects.slots(type(owner)).items():  # type: ignore[arg-type]
                if name in values:
                    slot.__set__(owner, values[name])
                elif name in now:
                    slot.__delete__(owner)


class Reading:
    """One walk over a model's data. Two with equal `tokens` have seen the same values, shared in the same way.

    What is `outside` is read but not saved, and counts by its identity as well.
    """

    def __init__(self, model: object, outside: Container[int]) -> None:
        self.tokens: list[Any] = []
        self.owned: dict[int, object] = {id(model): model}
        """The mutable objects that it met."""
        self.referred: list[tuple[str, object]] = []
        """What it only named. That must not change, so someone else has to watch it."""
        self._outside, self._foreign = outside, 0
        self._seen: dict[int, tuple[int, Any]] = {id(model): (0, _Name("model"))}

    def saved(self) -> Saved:
        saved = Saved()
        for value in self.owned.values():
            saved.add(value)
        return saved

    def read(self, value: Any, path: str, *, whole: bool = False) -> Any:
        """A copy that is safe to keep. With `whole`, even a part of the machine's definition counts as data."""
        kind, tokens = type(value), self.tokens
        if issubclass(kind, objects.PLAIN):
            # Equal values may still differ, as 0.0 and -0.0 do, or Decimal("1") and Decimal("1.0").
            tokens.append((kind, value if kind in (int, str, bool) else repr(value)))
            return value
        if issubclass(kind, tuple) and not kind.__dictoffset__:
            tokens.append((kind, len(value)))
            return tuple.__new__(kind, [self.read(item, f"{path}[{at}]") for at, item in enumerate(value)])
        if id(value) in self._seen:
            tokens.append(self._seen[id(value)][0])
            return self._seen[id(value)][1]
        if kind is Ignored:
            raise CaptureError(f"`{path}` takes its value from {value!r}, so that cannot be ignored")
        if not whole and self._is_only_named(value):
            self.referred.append((path, value))
            tokens.append((None, id(value)))
            return _Name(objects.name_of(value) if is_a(value, (*_CALLABLES, type, ModuleType)) else kind.__name__)
        place, foreign = len(self._seen), id(value) in self._outside
        self._seen[id(value)] = place, _Name(path)
        tokens.append((kind, id(value) if foreign else None))
        if not (foreign or self._foreign):
            self.owned[id(value)] = value
        self._foreign += foreign
        copy = self._callable(value, path) if is_a(value, _CALLABLES) else self._data(value, path)
        self._foreign -= foreign
        self._seen[id(value)] = place, copy
        return copy

    def _is_only_named(self, value: Any) -> bool:
        if is_a(value, _BY_IDENTITY) or objects.is_definition(value) or objects.bound_machine(value):
            return True
        return id(value) in self._outside and not objects.is_transparent(type(value))  # type: ignore[arg-type]

    def _callable(self, function: Any, path: str) -> Any:
        if is_a(function, FunctionType):
            self.tokens.append(id(function.__code__))
            cells = function.__closure__ or ()
            held = (function.__defaults__, function.__kwdefaults__, vars(function), cells)
        elif is_a(function, partial):
            held = (function.func, function.args, function.keywords, ())
        else:
            self.tokens.append(function.__name__)
            held = (getattr(function, "__func__", None), function.__self__, None, ())
        self.read(held, path)
        return _Name(objects.name_of(function))

    def _data(self, value: Any, path: str) -> Any:
        kind = type(value)
        if kind is CellType:
            return self.read(value.cell_contents, path)
        if not objects.is_transparent(kind):  # type: ignore[arg-type]
            raise CaptureError(
                f"`{path}` holds a {kind.__name__}, which cannot be copied; "
                "name the attribute in `ignore` if it decides nothing, or in `inputs`"
            )
        if is_a(value, transitions.Machine):
            self.referred.append((path, value))
        if objects.is_users_class(kind):
            self.referred.append((kind.__name__, kind))
        held = self._attributes(objects.attributes(value), path)
        if not is_a(value, (*objects.CONTAINERS, tuple, frozenset, frozendict)):
            record = _Record(**held)
            record._kind = kind.__name__
            return record
        self.tokens.append((len(value), value.maxlen if is_a(value, deque) else None))
        if is_a(value, defaultdict):
            self.read(value.default_factory, path)
        if is_a(value, (dict, frozendict)):
            return _Dict({self.read(key, path): self.read(item, f"{path}[{key!r}]") for key, item in value.items()})
        if is_a(value, (set, frozenset)):
            plain = all(is_a(item, objects.PLAIN) for item in value)
            return _Set([self.read(item, path) for item in (sorted(value, key=repr) if plain else value)])
        items = [self.read(item, f"{path}[{at}]") for at, item in enumerate(value)]
        return bytes(items) if is_a(value, bytearray) else tuple(items) if is_a(value, tuple) else _List(items)

    def _attributes(self, held: Mapping[str, Any], path: str) -> dict[str, Any]:
        names = tuple(sorted(held))
        self.tokens.append(names)
        return {name: self.read(held[name], f"{path}.{name}") for name in names}
