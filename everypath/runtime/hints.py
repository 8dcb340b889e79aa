"""Users' annotations, which may be quoted, go through `type` statements, or name what only a type checker knows."""

import inspect
import sys
from annotationlib import Format, ForwardRef, call_evaluate_function, get_annotations
from collections.abc import Iterator
from types import GenericAlias
from typing import Annotated, Any, Literal, TypeAliasType, get_args, get_origin

type _Seen = dict[object, object]
"""What has been opened already. It is held, so that its id stays its own."""


class Unknown(type):
    """Each class of this kind stands for a name that is not defined, so that the rest of an annotation can be read."""

    def __getattr__(cls, name: str) -> Unknown:
        if name.startswith("_"):
            raise AttributeError(name)
        return Unknown(name, (), {})

    def __getitem__(cls, arguments: Any) -> GenericAlias:
        return GenericAlias(cls, arguments)


def annotations(owner: Any) -> dict[str, Any]:
    """Those of a function, or a class's own, to pass to `meaning` or `mentioned`."""
    return get_annotations(owner, format=Format.FORWARDREF)


def signature(function: Any) -> inspect.Signature:
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def meaning(hint: Any, owner: Any) -> Any:
    """What one of `owner`'s annotations stands for. Its arguments stay as they were written."""
    return _opened(hint, owner, {})[0]


def arguments(hint: Any, owner: Any) -> list[Any]:
    """The meaning of each of its arguments."""
    hint, owner = _opened(hint, owner, {})
    return [meaning(argument, owner) for argument in get_args(hint)]


def mentioned(hint: Any, owner: Any, seen: _Seen | None = None) -> Iterator[type[Any]]:
    """Every class in it, at any depth."""
    seen = {} if seen is None else seen
    hint, owner = _opened(hint, owner, seen)
    if isinstance(hint, type):
        yield hint
    elif (origin := get_origin(hint)) is Annotated:
        yield from mentioned(get_args(hint)[0], owner, seen)
    elif origin and origin is not Literal:
        for part in (origin, *get_args(hint)):
            yield from mentioned(part, owner, seen)


def undefined(hint: Any, owner: Any) -> str | None:
    """The first name in it that is not defined."""
    return next((cls.__name__ for cls in mentioned(hint, owner) if isinstance(cls, Unknown)), None)


def _opened(hint: Any, owner: Any, seen: _Seen) -> tuple[Any, Any]:
    """The meaning, and the function, class or alias in whose scope its arguments were written."""
    while True:
        if isinstance(hint, str | ForwardRef):
            hint = _evaluated(hint, owner, seen)
        elif not isinstance(hint, TypeAliasType):
            return hint, owner
        elif hint in seen:  # An alias may name itself.
            return None, owner
        else:
            seen[hint] = hint
            hint, owner = call_evaluate_function(hint.evaluate_value, Format.FORWARDREF, owner=hint), hint


def _evaluated(hint: str | ForwardRef, owner: Any, seen: _Seen) -> Any:
    text = hint if isinstance(hint, str) else hint.__forward_arg__
    if (key := (text if isinstance(hint, str) else id(hint), id(owner))) in seen:  # A reference may not be hashable.
        return None
    seen[key] = hint
    module = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    home = getattr(inspect.unwrap(owner), "__globals__", module)
    # A class's members come after the module's names, as in `typing`: a field's default may hide its own type.
    names = {name: value for name, value in vars(owner).items() if name not in home} if isinstance(owner, type) else {}
    while True:
        try:
            reference = ForwardRef(hint) if isinstance(hint, str) else hint
            return reference.evaluate(globals=home, locals=names, owner=owner)
        except Exception as error:  # An annotation is any expression, and may set off a lazy import.
            if not isinstance(error, NameError) or not error.name or error.name in names:
                return Unknown(text, (), {})
            names[error.name] = Unknown(error.name, (), {})
