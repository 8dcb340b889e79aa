"""An application's functions as tools: the signature is the schema, and the docstring the description."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_type_hints

import msgspec

from everypath.adapters.agent.errors import INVALID_ARGUMENTS, UNKNOWN_TOOL, Refusal
from everypath.adapters.agent.protocols import Tool
from everypath.runtime import hints


class Functions:
    """Each function takes the document, and then the tool's arguments by name."""

    def __init__(self, kind: str, functions: Iterable[Callable[..., Any]]) -> None:
        self._kind = kind
        self._known: dict[str, tuple[Callable[..., Any], type[msgspec.Struct]]] = {}
        self.tools: list[Tool] = []
        for function in functions:
            name, shape = function.__name__, self._shape(function)
            if name in self._known:
                raise ValueError(f"two {kind}s have the name {name!r}")
            self._known[name] = function, shape
            self.tools.append(Tool(name, inspect.getdoc(function) or name, _schema(shape)))

    def bind(self, name: str, arguments: Mapping[str, Any]) -> Callable[[Any], Any]:
        """The call, as a function of the document."""
        if name not in self._known:
            raise Refusal(f"there is no {self._kind} {name!r}, only {list(self._known)}", UNKNOWN_TOOL)
        function, shape = self._known[name]
        try:
            checked = msgspec.structs.asdict(msgspec.convert(arguments, shape))
        except msgspec.ValidationError as error:
            raise Refusal(f"{name}: {error}", INVALID_ARGUMENTS) from None
        return lambda document: function(document, **checked)

    def _shape(self, function: Callable[..., Any]) -> type[msgspec.Struct]:
        parameters = list(hints.signature(function).parameters.values())
        named = all(p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY) for p in parameters[1:])
        lazy = inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function)
        if not (parameters and named and function.__name__.isidentifier()) or lazy:
            raise TypeError(
                f"the {self._kind} {function.__name__} must be a plain `def` that takes the document, "
                "and then named arguments"
            )
        for p in parameters[1:]:
            if missing := hints.undefined(p.annotation, function):
                raise TypeError(
                    f"the {self._kind} {function.__name__}: the annotation of {p.name} names {missing}, "
                    "which is not defined"
                )
        kinds = get_type_hints(function, include_extras=True, format=Format.FORWARDREF)
        fields = [
            (p.name, kinds.get(p.name, Any), msgspec.NODEFAULT if p.default is p.empty else p.default)
            for p in parameters[1:]
        ]
        return msgspec.defstruct(f"{function.__name__}_arguments", fields, kw_only=True, forbid_unknown_fields=True)


def _schema(shape: type[msgspec.Struct]) -> dict[str, Any]:
    _, definitions = msgspec.json.schema_components([shape])
    schema: dict[str, Any] = definitions.pop(shape.__name__)
    del schema["title"]
    return schema | {"$defs": definitions} if definitions else schema
