"""Everything that a model's code can reach but that is not part of its state: globals, closures, classes, the machine.

None of it may change. That is checked after each call, against shallow copies of every mutable object in it.
"""

import gc
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Set
from contextlib import suppress
from functools import partial
from types import CellType, CodeType, FunctionType, GeneratorType, LazyImportType, MethodType, ModuleType
from typing import Any
from weakref import ref

import transitions

from everypath.adapters.transitions import objects
from everypath.adapters.transitions.objects import is_a

_CHANGES_HARMLESSLY = {"model_graphs", "_markup", "_needs_update", "_next_scope", "retry_counts"}
"""In the library's objects: drawings, caches, and counts that are either captured or never read."""
_REFLECTION = {"globals", "getattr", "vars", "eval", "exec", "__dict__"}
_HEADS = (FunctionType, MethodType, partial, property, staticmethod, classmethod)


class Surroundings:
    """`owned` are the objects that are part of the state. The walk stops at those, and lists them in `shared`."""

    def __init__(self, owned: Mapping[int, object], originals: Iterable[tuple[str, object]]) -> None:
        self.objects: dict[int, object] = {}
        self.shared: dict[int, object] = {}
        self.generators: list[Any] = []
        self._owned = owned
        self._modules: list[ModuleType] = []
        self._names: set[str] = set()
        """Every name that the watched code uses. Of a module, only the members by these names are followed."""
        self._codes: dict[tuple[int, int], CodeType] = {}
        self._waiting: deque[tuple[str, Any]] = deque()
        self._live: list[Any] = []
        self._copies: list[Any] = []
        self._paths: list[str] = []
        self._probes: list[tuple[str, Callable[[], Any], Any]] = []
        self.watch(originals)

    def watch(self, things: Iterable[tuple[str, object]]) -> None:
        self._waiting += things
        while self._waiting:
            path, value = self._waiting.popleft()
            if id(value) not in self.objects:
                self._visit(path, value)

    def watch_code(self, code: CodeType, module: dict[str, Any]) -> None:
        self._add_code(code, module)
        self.watch(())

    def watch_imports(self, code: CodeType, module: dict[str, Any]) -> None:
        """For code that may just have imported something for the first time."""
        self._add_imports(code, module)
        self.watch(())

    def change(self) -> str:
        """The name of something that has changed, if anything has."""
        if not _equal(self._live, self._copies):
            for path, live, copy in zip(self._paths, self._live, self._copies, strict=True):
                if not _equal(live, copy):
                    return _difference(path, live, copy)
        for path, probe, was in self._probes:
            if not _equal(now := probe(), was):
                return _difference(path, now, was)
        return ""

    def _visit(self, path: str, value: Any) -> None:
        kind = type(value)
        if issubclass(kind, objects.PLAIN) and not (objects.is_users_class(kind) and objects.namespace(value)):
            return
        if issubclass(kind, transitions.Machine):
            self._add_machine(path, value)
        if id(value) in self._owned:
            self.shared[id(value)] = value
            return
        self.objects[id(value)] = value
        if issubclass(kind, (transitions.Machine, *objects.LOGGERS)) or kind.__module__.startswith("everypath."):
            return
        if issubclass(kind, type):
            self._waiting += ((base.__name__, base) for base in value.__bases__)
            if objects.is_users_class(value):
                self._hold(f"{value.__name__}.", vars(value), dict(vars(value)))
                self._waiting += ((f"{value.__name__}.{name}", item) for name, item in vars(value).items())
        elif issubclass(kind, ModuleType):
            if objects.is_users_module(value.__name__) and "-packages" not in str(vars(value).get("__file__")):
                _resolve_lazy_imports(vars(value))
            self._hold(f"{value.__name__}.", vars(value), dict(vars(value)))
            if objects.is_users_module(value.__name__):
                self._modules.append(value)
                self._add_members([value], self._names)
        elif kind is FunctionType:
            self._add_function(value)
        else:
            self._add_instance(path, value)

    def _add_machine(self, path: str, machine: Any) -> None:
        held = vars(machine)
        if id(held) not in self.objects:
            self.objects[id(held)] = held
            self._add_some(path, held, objects.bookkeeping(type(machine)) if id(machine) in self._owned else None)  # type: ignore[arg-type]
            self._waiting.append((path, type(machine)))

    def _add_some(self, path: str, held: dict[str, Any], only: Iterable[str] | None = None) -> None:
        def probe() -> dict[str, Any]:
            return {name: held[name] for name in only or held if name in held and name not in _CHANGES_HARMLESSLY}

        self._probes.append((f"{path}.", probe, probe()))
        self._waiting += ((f"{path}.{name}", item) for name, item in probe().items())

    def _add_function(self, function: FunctionType) -> None:
        name = function.__name__
        file = function.__code__.co_filename
        if objects.is_users_file(file):
            if "-packages" not in file:  # An installed library is followed only as far as it really runs.
                self._add_code(function.__code__, function.__globals__)
            self._add_attributes(name, vars(function))
        self._waiting += [(f"a default argument of {name}", (function.__defaults__, function.__kwdefaults__))]
        cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
        self._waiting += ((f"{variable}, in the closure of {name}", cell) for variable, cell in cells)

    def _add_code(self, code: CodeType, module: dict[str, Any]) -> None:
        if (id(code), id(module)) in self._codes:
            return
        self._codes[id(code), id(module)] = code
        if id(module) not in self.objects:
            _resolve_lazy_imports(module)
            self.objects[id(module)] = module
            self._hold("the global ", module, dict(module))
        used = (name for inner in objects.nested(code) for name in (*inner.co_names, *inner.co_consts))
        names = dict.fromkeys(name for name in used if type(name) is str)
        for name in (
            [n for n in module if n.isidentifier() and not n.startswith("__")] if names.keys() & _REFLECTION else names
        ):
            if name in module:
                self._waiting.append((f"the global {name}", module[name]))
        self._add_members(self._modules, names.keys() - self._names)
        self._names.update(names)
        self._add_imports(code, module)

    def _add_members(self, modules: Iterable[ModuleType], names: Set[str]) -> None:
        for module in modules:
            self._waiting += ((f"{module.__name__}.{n}", vars(module)[n]) for n in sorted(names & vars(module).keys()))

    def _add_imports(self, code: CodeType, module: dict[str, Any]) -> None:
        self._waiting += ((name, sys.modules.get(name)) for name in objects.imported(code, module))

    def _add_instance(self, path: str, value: Any) -> None:
        kind = type(value)
        self._waiting.append((kind.__name__, kind))
        if is_a(value, objects.CONTAINERS):
            self._hold(path, value, objects.copied(value))
        if is_a(value, (dict, frozendict)):
            self._waiting += ((f"{path}[{key!r}]" if type(key) in (str, int) else path, v) for key, v in value.items())
        if is_a(value, (*objects.CONTAINERS, tuple, frozenset, frozendict)):
            self._waiting += ((path, item) for item in value)
        elif kind is CellType or is_a(value, _HEADS):
            self._probes += [(path, partial(gc.get_referents, value), gc.get_referents(value))] * (kind is CellType)
            self._waiting += ((path, item) for item in gc.get_referents(value))
            return
        elif kind is GeneratorType:
            self.generators.append(value)
        elif is_a(value, ref):
            self._waiting.append((path, value()))
        elif not objects.is_transparent(kind):  # type: ignore[arg-type]
            if callable(value):
                self._waiting.append((path, getattr(value, "__self__", None)))
            elif not hasattr(kind, "__get__"):
                self._probes.append((path, partial(_fingerprint, value), _fingerprint(value)))
        if objects.slots(kind):  # type: ignore[arg-type]
            self._probes.append((f"{path}.", partial(objects.slot_values, value), objects.slot_values(value)))
            self._waiting += ((f"{path}.{name}", item) for name, item in objects.slot_values(value).items())
        held = objects.namespace(value)
        if is_a(value, objects.PARTS) and held.keys() & _CHANGES_HARMLESSLY:
            self._add_some(path, held)
        elif held or kind.__dictoffset__:
            self._add_attributes(path, held)

    def _add_attributes(self, path: str, held: dict[str, Any]) -> None:
        self._hold(f"{path}.", held, dict(held))
        self._waiting += ((f"{path}.{name}", item) for name, item in held.items())

    def _hold(self, path: str, live: Any, copy: Any) -> None:
        """A path that ends in a dot or a space is followed by the key that has changed."""
        self._paths.append(path)
        self._live.append(live)
        self._copies.append(copy)


def _resolve_lazy_imports(module: dict[str, Any]) -> None:
    """Or the first use of one would look like a change, and what it brings would not be watched."""
    for name, value in list(module.items()):
        if type(value) is LazyImportType:
            with suppress(ImportError):
                module[name] = value.resolve()


def _fingerprint(value: object) -> object:
    """The most that an object written in C tells about its state."""
    with suppress(Exception):
        return pickle.dumps(value)
    return repr(value)


def _equal(one: object, other: object) -> bool:
    try:
        return bool(one == other)
    except Exception:  # Items are compared only if they are not the same object, so something was replaced.
        return False


def _difference(path: str, now: Any, was: Any) -> str:
    if not path.endswith((".", " ")):
        return path
    absent = object()
    keys = (key for key in [*now, *was] if not _equal([now.get(key, absent)], [was.get(key, absent)]))
    return f"{path}{next(keys, '')}"
