"""What kind of thing a Python object is, and what it holds."""

import dis
import logging
import re
import sys
import sysconfig
import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from datetime import date, time, timedelta, tzinfo
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from functools import cache, partial
from itertools import pairwise
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any, Generic
from uuid import UUID

import transitions
from msgspec import UnsetType
from transitions.extensions.nesting import FunctionWrapper

from everypath.runtime.errors import DefinitionError
from everypath.runtime.values import Value

PLAIN = (type(None), int, float, complex, str, bytes, range, Decimal, Fraction, UUID, PurePath, re.Pattern, Enum,
         date, time, timedelta, tzinfo, Value, UnsetType)  # fmt: skip
"""Values that cannot change."""
CONTAINERS = (OrderedDict, dict, list, set, deque, bytearray)
LOCKS = (type(threading.Lock()), type(threading.RLock()))
LOGGERS = (logging.Logger, logging.LoggerAdapter)
PARTS = (transitions.State, transitions.Event, transitions.Transition, transitions.core.Condition)
"""The pieces of a machine's definition."""

OURS = str(Path(__file__).parents[2])
LIBRARY = str(Path(transitions.__file__).parent)
_STANDARD = (sysconfig.get_path("stdlib"), str(Path(logging.__file__).parents[1]), "<frozen ")
_TRANSPARENT = {object, tuple, frozenset, frozendict, defaultdict, SimpleNamespace, Generic, *CONTAINERS}
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9


class CaptureError(DefinitionError):
    """A `transitions` machine depends on something that a search cannot copy, compare or repeat."""


def is_a(value: object, kinds: type[Any] | tuple[type[Any], ...]) -> bool:
    """`isinstance`, which proxies and mocks cannot answer for themselves."""
    return issubclass(type(value), kinds)


@cache
def is_users_file(file: str) -> bool:
    """Whether it belongs to none of Python, `transitions` and this package."""
    if file.startswith((f"{OURS}/", f"{LIBRARY}/")):
        return False
    return not file.startswith(_STANDARD) or "-packages" in file


def is_users_module(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    return is_users_file(file) if isinstance(file, str) else name not in sys.stdlib_module_names


def is_native(cls: type[Any]) -> bool:
    """Whether the class is written in C."""
    return cls.__flags__ & (_IMMUTABLE_TYPE | _HEAP_TYPE) != _HEAP_TYPE or is_a(
        vars(cls).get("__new__"), BuiltinFunctionType
    )


def is_users_class(cls: type[Any]) -> bool:
    return not is_native(cls) and (cls.__module__ == "builtins" or is_users_module(cls.__module__))


@cache
def is_transparent(cls: type[Any]) -> bool:
    """Whether items and attributes are all that an instance holds."""
    return all(base in _TRANSPARENT or not is_native(base) for base in cls.__mro__)


@cache
def slots(cls: type[Any]) -> dict[str, Any]:
    bases = (base for base in cls.__mro__ if not is_native(base))
    return {name: slot for base in bases for name, slot in vars(base).items() if is_a(slot, MemberDescriptorType)}


def namespace(value: object) -> dict[str, Any]:
    """The live `__dict__`, if there is one, without running the object's own code."""
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError, TypeError:
        return {}
    return found if is_a(found, dict) else {}


def slot_values(value: object) -> dict[str, Any]:
    found = {}
    for name, slot in slots(type(value)).items():  # type: ignore[arg-type]
        try:
            found[name] = slot.__get__(value)
        except AttributeError:
            continue
    return found


def attributes(value: object) -> dict[str, Any]:
    """An instance's attributes, but for those that `transitions` put there."""
    library = bookkeeping(type(value))  # type: ignore[arg-type]
    found = {name: v for name, v in namespace(value).items() if name not in library and not bound_machine(v)}
    return found | slot_values(value)


@cache
def bookkeeping(cls: type[Any]) -> frozenset[str]:
    """The attributes in which the library's own machine classes keep a definition."""
    if not issubclass(cls, transitions.Machine):
        return frozenset()
    bases = (base for base in cls.__mro__ if not is_users_class(base) and base is not object)
    names = {name for base in bases for code in methods(base).values() for name in stored(code, "self")}
    return frozenset({*names, "resolve_callable", "get_graph"})


def methods(cls: type[Any]) -> dict[str, CodeType]:
    """The code of a class's own methods and property setters, under any decorators."""
    found = {}
    for name, member in vars(cls).items():
        function = member.fset if is_a(member, property) else member
        while "__wrapped__" in namespace(function):
            function = function.__wrapped__
        if is_a(function, FunctionType):
            found[name] = function.__code__
    return found


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def stored(code: CodeType, *owners: str) -> list[str]:
    """The attributes that the code assigns on anything with one of these names."""
    pairs = (pair for inner in nested(code) for pair in pairwise(dis.get_instructions(inner)))
    return [
        store.argval
        for load, store in pairs
        if store.opname == "STORE_ATTR" and (load.argval[-1] if type(load.argval) is tuple else load.argval) in owners
    ]


def compared_by_identity(code: CodeType) -> Iterator[str]:
    """The attributes that the code tests with `is`, which no stand-in would notice."""
    steps = list(dis.get_instructions(code))
    for load, *following in zip(steps, steps[1:], [*steps[2:], steps[-1]], strict=False):
        first, second = (step.opname for step in following)
        tested = first == "IS_OP" or first.endswith("_NONE") or (second == "IS_OP" and first != "LOAD_ATTR")
        if load.opname == "LOAD_ATTR" and tested:
            yield load.argval


def bound_machine(value: Any) -> Any:
    """The machine that this belongs to, if it is a trigger or another method that `transitions` gave a model."""
    if type(value) is FunctionWrapper:
        value = value._func
    if type(value) is not partial:
        return None
    function: Any = value.func
    if not is_a(function, MethodType) or is_users_file(function.__func__.__code__.co_filename):
        return None
    owner = function.__self__
    return owner.machine if is_a(owner, transitions.Event) else owner if is_a(owner, transitions.Machine) else None


def name_of(callback: Any) -> str:
    """What a callback or a condition is called."""
    if isinstance(callback, str):
        return callback
    if isinstance(callback, partial):
        return name_of(callback.args[0] if name_of(callback.func) == "_locked_method" else callback.func)
    return getattr(callback, "__name__", type(callback).__name__)


def copied(container: Any) -> Any:
    """A shallow copy, as the built-in type."""
    return next(kind for kind in CONTAINERS if is_a(container, kind))(container)


def refill(container: Any, copy: Any) -> None:
    kind = type(copy)
    kind.clear(container)
    (kind.update if issubclass(kind, dict | set) else kind.extend)(container, copy)


def imported(code: CodeType, module: dict[str, Any]) -> Iterator[str]:
    """The modules that the code may import as it runs."""
    package = module.get("__package__") or ""
    for inner in nested(code):
        names = [step.argval for step in dis.get_instructions(inner) if step.opname == "IMPORT_NAME"]
        for name in names:
            yield name
            parents = package.split(".")
            yield from (".".join([*parents[:depth], name]).strip(".") for depth in range(1, len(parents) + 1))


def is_definition(value: object) -> bool:
    """Whether it is a machine that keeps no data of its user's."""
    return is_a(value, transitions.Machine) and not attributes(value)
