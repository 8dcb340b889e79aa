"""One declaration of a machine, and how it is read from a handler's annotations."""

import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType, NoneType, UnionType
from typing import Any, Literal, TypeAliasType, TypeGuard, get_args, get_origin, get_type_hints

from everypath.runtime.errors import DefinitionError
from everypath.runtime.hints import signature
from everypath.runtime.values import Delay, Event, State, Value

type Kind = Literal["on", "after", "may", "entry", "exit", "wire", "ignore", "refuse", "block"]
type Guard = Callable[..., object]
type Duration = float | Delay | Callable[[Any], float]
type Classes = type[Any] | UnionType | TypeAliasType | tuple[type[Any], ...]
"""One class, `A | B`, or a tuple of classes."""


class Rule(Value):
    """One declaration. Machines that are generated, rather than written, are made of these directly."""

    kind: Kind
    name: str
    """The handler's name, or the reason given to `ignore`, `refuse` or `block`."""
    sources: tuple[type[State], ...]
    events: tuple[type[Event], ...] = ()
    handler: Callable[..., Any] | None = None
    targets: tuple[type[State], ...] = ()
    emits: tuple[type[Event], ...] = ()
    guard: Guard | None = None
    delay: Duration | None = None
    reenter: bool = False
    chooses: bool = False
    """The handler yields alternatives."""
    where: str = "<generated>"
    """`file:line` of the declaration."""

    @property
    def stays(self) -> bool:
        """A handler that is declared to return what it takes leaves the state's class as it is."""
        return set(self.sources) <= set(self.targets)

    def __str__(self) -> str:
        text = f"{names(self.sources)} on {names(self.events)}" if self.events else names(self.sources)
        return f"{self.name if self.handler else self.kind} ({text})"


def names(classes: tuple[type[Any], ...]) -> str:
    return " | ".join(cls.__name__ for cls in classes)


def caller() -> tuple[str, Mapping[str, Any]]:
    """The source line and the local names of whoever called the function that calls this."""
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}", frame.f_locals


def classes[T](given: Any, root: type[T], what: str) -> tuple[type[T], ...]:
    """The members of a union or tuple, each of which must derive from `root`."""
    if isinstance(given, TypeAliasType):
        return classes(_value(given, what), root, what)
    if isinstance(origin := get_origin(given), TypeAliasType):
        return classes(_applied(origin, get_args(given), what), root, what)
    if isinstance(origin, type) and issubclass(origin, root):  # A generic class.
        given = origin
    if isinstance(given, UnionType):
        given = get_args(given)
    if isinstance(given, tuple):
        return tuple(dict.fromkeys(cls for member in given for cls in classes(member, root, what)))
    if not (isinstance(given, type) and issubclass(given, root)):
        raise DefinitionError(f"{what} must be a subclass of {root.__name__}, not {given!r}")
    return (given,)


def is_seconds(seconds: object) -> TypeGuard[float]:
    return isinstance(seconds, (int, float)) and not isinstance(seconds, bool) and 0 <= seconds < math.inf


def check_seconds(seconds: object, what: str) -> float:
    if not is_seconds(seconds):
        raise DefinitionError(f"{what} must be a finite number of seconds, 0 or more, not {seconds!r}")
    return seconds


def check_function(function: Any, shape: tuple[str, ...], what: str) -> None:
    """Refuse a guard or a delay that cannot be called with `shape`, or whose result would always count as true."""
    problem = f"{what} must be a plain function of ({', '.join(shape)})"
    if _is_async(function) or inspect.isgeneratorfunction(function):
        raise DefinitionError(f"{problem}, not async or a generator")
    try:
        signature(function).bind(*shape)
    except TypeError as error:
        raise DefinitionError(f"{problem}: {error}") from None
    except ValueError:
        pass  # a builtin that has no signature


def read_handler(kind: Kind, handler: Callable[..., Any], machine: str, where: str, scope: Mapping[str, Any]) -> Rule:
    """The rule that a handler's annotations declare."""
    if not (inspect.isfunction(handler) or inspect.ismethod(handler)):
        raise DefinitionError(
            f"{where}: machine {machine!r}: a handler is a function whose annotations name its states and events, "
            f"not {handler!r}"
        )
    about = f"{where}: machine {machine!r}, handler {handler.__name__}"
    try:
        # Not the globals themselves, or `typing` would reuse what a name meant in another module.
        hints = get_type_hints(handler, localns=MappingProxyType(scope))
    except NameError as error:
        raise _undefined(about, error) from None
    except (TypeError, AttributeError, SyntaxError) as error:
        raise DefinitionError(f"{about}: its annotations cannot be read: {error}") from None
    parameters = list(inspect.signature(handler).parameters)
    shape = {"on": ("state", "event"), "wire": ("event",)}.get(kind, ("state",))
    if len(parameters) != len(shape) or not hints.keys() >= {*parameters, "return"}:
        raise DefinitionError(f"{about}: it must take ({', '.join(shape)}), and annotate that and its result")

    takes = {role: hints[parameter] for role, parameter in zip(shape, parameters, strict=True)}
    sources = classes(takes.get("state", ()), State, f"{about}: its state's type")
    events = classes(takes.get("event", ()), Event, f"{about}: its event's type")
    about += f" ({' on '.join(names(group) for group in (sources, events) if group)})"
    if _is_async(handler):
        raise DefinitionError(f"{about}: a handler cannot be async; emit an Effect and let the driver wait")

    returned = list(dict.fromkeys(_mentioned(hints["return"], about)))
    targets = tuple(cls for cls in returned if issubclass(cls, State))
    chooses = inspect.isgeneratorfunction(handler)
    if kind in ("entry", "exit", "wire"):
        if targets or chooses:
            raise DefinitionError(f"{about}: it must return only the events that it emits")
    elif not targets:
        raise DefinitionError(f"{about}: its result's annotation names no state to go to")
    return Rule(
        kind,
        handler.__name__,
        sources=sources,
        events=events,
        handler=handler,
        targets=targets,
        emits=tuple(cls for cls in returned if issubclass(cls, Event)),
        chooses=chooses,
        where=where,
    )


def is_handler(function: Any, scope: Mapping[str, Any]) -> bool:
    """Whether this is a function of a state that is declared to return a state."""
    try:
        return bool(read_handler("after", function, "", "", scope))
    except DefinitionError:
        return False


def _is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function)


def _undefined(about: str, error: NameError) -> DefinitionError:
    return DefinitionError(
        f"{about}: {error}; define it first, in this scope or in the module's, and not under TYPE_CHECKING"
    )


def _value(alias: TypeAliasType, about: str) -> Any:
    try:
        return alias.__value__
    except NameError as error:
        raise _undefined(f"{about}: the alias {alias.__name__}", error) from None


def _applied(alias: TypeAliasType, arguments: tuple[Any, ...], about: str) -> Any:
    """The value of a generic alias, with `arguments` in place of its parameters."""
    value, given = _value(alias, about), dict(zip(alias.__type_params__, arguments, strict=False))
    if parameters := getattr(value, "__parameters__", ()):
        return value[tuple(given.get(parameter, parameter) for parameter in parameters)]
    return given.get(value, value)


def _mentioned(annotation: Any, about: str, within: tuple[object, ...] = ()) -> Iterator[type[Any]]:
    """The states and events in an annotation, through any nesting of aliases, unions, tuples and iterators.

    `within` holds the aliases that are being read, which may name themselves, and their parameters.
    """
    if annotation in (None, NoneType, ..., *within):
        return
    if isinstance(annotation, TypeAliasType):
        yield from _mentioned(_value(annotation, about), about, (*within, annotation))
    elif isinstance(origin := get_origin(annotation), type) and issubclass(origin, State | Event):
        yield origin  # Its arguments are the types of its fields.
    elif origin:
        for argument in get_args(annotation):
            yield from _mentioned(argument, about, within)
        if isinstance(origin, TypeAliasType):
            yield from _mentioned(origin, about, (*within, *origin.__type_params__))
    elif isinstance(annotation, type) and issubclass(annotation, State | Event):
        yield annotation
    else:
        raise DefinitionError(f"{about}: {annotation!r} in its result is neither a State nor an Event")
