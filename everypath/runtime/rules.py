"""One declaration of a machine, and how it is read from a handler's annotations."""

import inspect
import math
import sys
from collections.abc import Callable, Iterator, Mapping
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from everypath.runtime.errors import DefinitionError
from everypath.runtime.values import Delay, Event, State, Value

Kind: TypeAlias = Literal["on", "after", "may", "entry", "exit", "wire", "ignore", "refuse", "block"]
Guard: TypeAlias = Callable[..., object]
Duration: TypeAlias = float | Delay | Callable[[Any], float]
Classes: TypeAlias = type[Any] | UnionType | tuple[type[Any], ...]
"""One class, `A | B`, or a tuple of classes."""

T = TypeVar("T")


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


def classes(given: object, root: type[T], what: str) -> tuple[type[T], ...]:
    """The members of a union or tuple, each of which must derive from `root`."""
    if get_origin(given) in (Union, UnionType):
        given = get_args(given)
    members = given if isinstance(given, tuple) else (given,)
    for member in members:
        if not (isinstance(member, type) and issubclass(member, root)):
            raise DefinitionError(f"{what} must be a subclass of {root.__name__}, not {member!r}")
    return members


def check_seconds(seconds: object, what: str) -> float:
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
        raise DefinitionError(f"{what} must be a finite number of seconds, 0 or more, not {seconds!r}")
    return seconds


def read_handler(kind: Kind, handler: Callable[..., Any], machine: str, where: str, scope: Mapping[str, Any]) -> Rule:
    """The rule that a handler's annotations declare."""
    about = f"{where}: machine {machine!r}, handler {handler.__name__}"
    if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
        raise DefinitionError(f"{about}: a handler cannot be async; emit an Effect and let the driver wait")
    try:
        hints = get_type_hints(handler, localns=dict(scope))
    except NameError as error:
        raise DefinitionError(f"{about}: {error}") from None
    parameters = list(inspect.signature(handler).parameters)
    shape = {"on": ("state", "event"), "wire": ("event",)}.get(kind, ("state",))
    if len(parameters) != len(shape) or not hints.keys() >= {*parameters, "return"}:
        raise DefinitionError(f"{about}: it must take ({', '.join(shape)}), and annotate that and its result")

    returned = list(dict.fromkeys(_mentioned(hints["return"], about)))
    targets = tuple(cls for cls in returned if issubclass(cls, State))
    chooses = inspect.isgeneratorfunction(handler)
    if kind in ("entry", "exit", "wire"):
        if targets or chooses:
            raise DefinitionError(f"{about}: it must return only the events that it emits")
    elif not targets:
        raise DefinitionError(f"{about}: its result's annotation names no state to go to")
    takes = {role: hints[parameter] for role, parameter in zip(shape, parameters, strict=True)}
    return Rule(
        kind,
        handler.__name__,
        sources=classes(takes.get("state", ()), State, f"{about}: its state's type"),
        events=classes(takes.get("event", ()), Event, f"{about}: its event's type"),
        handler=handler,
        targets=targets,
        emits=tuple(cls for cls in returned if issubclass(cls, Event)),
        chooses=chooses,
        where=where,
    )


def _mentioned(annotation: object, about: str) -> Iterator[type[Any]]:
    """The states and events in an annotation, through any nesting of unions, tuples and iterators."""
    if get_origin(annotation):
        for argument in get_args(annotation):
            yield from _mentioned(argument, about)
    elif isinstance(annotation, type) and issubclass(annotation, State | Event):
        yield annotation
    elif annotation not in (None, NoneType, ...):
        raise DefinitionError(f"{about}: {annotation!r} in its result is neither a State nor an Event")
