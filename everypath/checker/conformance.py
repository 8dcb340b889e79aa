"""Whether a log is a behaviour of a spec."""

import inspect
import os
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import cache
from typing import Any, Literal, cast

from everypath.checker.following import Belief, Follower
from everypath.checker.spec import Spec
from everypath.runtime import hints
from everypath.runtime.errors import DefinitionError, EverypathError
from everypath.runtime.formats import FormatError
from everypath.runtime.rules import Classes, classes
from everypath.runtime.values import Event, Value

type Log = str | os.PathLike[str] | Iterable[str] | Iterable[bytes]
"""A file's path, or its lines."""


class Conformance(Value):
    """`line` is the first that the spec does not allow, or does not cover. `events` is how many were compared."""

    verdict: Literal["conforms", "violates", "uncovered"]
    line: int | None = None
    reason: str = ""
    events: int = 0

    def __bool__(self) -> bool:
        return self.verdict == "conforms"

    def __str__(self) -> str:
        if self:
            return f"conforms ({self.events:,} event{'s' * (self.events != 1)})"
        return f"{self.verdict}{f' at line {self.line}' if self.line else ''}: {self.reason}"


class Uncovered(EverypathError):
    """Raise this for a line that matters, and that the spec has no event for."""


def conform(
    spec: Spec,
    log: Log,
    read: Callable[[str], Event | Iterable[Event] | None],
    *,
    logged: Classes | None = None,
    assumed: Classes = (),
) -> Conformance:
    """`read` gives a line's events, or None to skip it. An event that no part emits is given to the spec.

    The spec must emit the other `logged` events exactly as the log has them; by default, those are the classes in
    the annotation of `read`'s result. One of the `assumed` events that it cannot emit is `uncovered`.
    """
    kinds = _annotated(read) if logged is None else classes(logged, Event, "logged")
    world = classes(assumed, Event, "assumed")
    emitted = tuple({kind for machine in spec.machines for rule in machine.rules for kind in rule.emits})
    follower = Follower(spec, lambda event: event if isinstance(event, kinds) else None)
    belief, count = follower.start(), 0

    @cache
    def way(kind: Any) -> Callable[[Belief, Event], Belief]:
        if not issubclass(kind, kinds):
            raise TypeError(f"it gave a {kind.__name__}, which is not among the logged events")
        return follower.shows if issubclass(kind, emitted) else follower.takes

    for number, line, whole in lines(log):
        try:
            found = read(line.decode())
            events = () if found is None else (found,) if isinstance(found, Event) else tuple(found)
            ways = [way(cast(Any, type(event))) for event in events]
            hash(events)
        except Uncovered as error:
            return Conformance("uncovered", number, str(error), count)
        except Exception as error:
            raise unreadable(number, whole, f"{type(error).__name__}: {error}") from error
        for event, follow in zip(events, ways, strict=True):
            if not (belief := follow(belief, event)).cases:
                reason = belief.why + ("" if whole else " (the log ends within this line, so it may be cut off)")
                return Conformance(verdict_of(belief, isinstance(event, world)), number, reason, count)
            count += 1
    return conforming(count)


def lines(log: Log) -> Iterator[tuple[int, bytes, bool]]:
    """Each line that is not blank: its number, its content, and whether it has its end."""
    is_file = isinstance(log, str | os.PathLike)
    with open(log, "rb") if isinstance(log, str | os.PathLike) else nullcontext(log) as source:
        for number, given in enumerate(source, 1):
            line = given.encode() if isinstance(given, str) else cast(bytes, given)
            if (content := line.removeprefix(BOM_UTF8).rstrip(b"\r\n")) and not content.isspace():
                yield number, content, not is_file or line.endswith(b"\n")


def unreadable(number: int, whole: bool, cause: str) -> FormatError:
    return FormatError(f"line {number} {'cannot be read' if whole else 'is cut off'}: {cause}")


def verdict_of(lost: Belief, assumed: bool = False) -> Literal["violates", "uncovered"]:
    return "uncovered" if assumed or lost.unsure else "violates"


def conforming(events: int) -> Conformance:
    """A log of which nothing was compared must not pass."""
    return Conformance("conforms", events=events) if events else Conformance("uncovered", reason="no line has an event")


def _annotated(read: Callable[..., object]) -> tuple[type[Event], ...]:
    result = hints.annotations(read).get("return") if inspect.isfunction(read) or inspect.ismethod(read) else None
    if name := hints.undefined(result, read):  # To leave it out would change what is compared.
        raise DefinitionError(f"the result of `read` names {name}, which is not defined")
    return tuple(cls for cls in hints.mentioned(result, read) if issubclass(cls, Event)) or (Event,)
