"""Guards, delays and names, as a reader should see them."""

import ast
import linecache
from collections.abc import Callable
from dis import get_instructions
from functools import lru_cache, partial
from textwrap import wrap
from types import CodeType

from everypath.runtime.rules import Duration, Rule
from everypath.runtime.values import Delay


def fold(text: str, width: int) -> list[str]:
    return wrap(text, width, break_long_words=False, break_on_hyphens=False)


def in_words(name: str) -> str:
    return name.replace("_", " ").strip() or name


def describe(function: Callable[..., object]) -> str:
    """A function's name in words, or a lambda's source."""
    if isinstance(function, partial):
        return describe(function.func)
    name = getattr(function, "__name__", type(function).__name__)
    return _lambda_source(function.__code__) if name == "<lambda>" else in_words(name)


def own_trigger(rule: Rule) -> str:
    """What sets off a timer or an act."""
    return f"may {in_words(rule.name)}" if rule.delay is None else f"after {_duration(rule.delay)}"


def _duration(delay: Duration) -> str:
    if callable(delay):
        return describe(delay)
    seconds = delay.seconds if isinstance(delay, Delay) else delay
    if 0 < seconds < 1:
        return f"{seconds * 1000:.12g} ms"
    for unit, size in (("h", 3600), ("min", 60)):
        if seconds > size and seconds % size == 0:
            return f"{seconds / size:.12g} {unit}"
    return f"{seconds:.12g} s"


def _lambda_source(code: CodeType) -> str:
    # A line may hold several lambdas. Ours is the innermost one whose body holds all of its instructions.
    places = (instruction.positions for instruction in get_instructions(code) if instruction.opname != "RETURN_VALUE")
    spans = [
        ((place.lineno or 0, place.col_offset or 0), (place.end_lineno or 0, place.end_col_offset))
        for place in places
        if place and place.end_col_offset
    ]
    linecache.checkcache(code.co_filename)
    for body in reversed(_lambdas("".join(linecache.getlines(code.co_filename))).get(code.co_firstlineno, [])):
        first, last = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
        if spans and all(first <= start and end <= last for start, end in spans):
            return ast.unparse(body)
    return "lambda"


@lru_cache(maxsize=8)
def _lambdas(source: str) -> dict[int, list[ast.expr]]:
    """The bodies of a file's lambdas by line, outer ones first."""
    found: dict[int, list[ast.expr]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Lambda):
            found.setdefault(node.lineno, []).append(node.body)
    return found
