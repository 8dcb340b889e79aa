"""What the rest of a program may do to a model: its triggers, and those of its methods that change it."""

import dis
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from types import CodeType, MethodType
from typing import Any

from everypath.adapters.transitions import objects
from everypath.adapters.transitions.objects import is_a, name_of
from everypath.adapters.transitions.outline import Outline

type Arguments = Mapping[str, object] | tuple[object, ...]
"""Keyword or positional arguments."""

_STORES = {"STORE_ATTR", "DELETE_ATTR", "STORE_SUBSCR", "DELETE_SUBSCR", "STORE_SLICE", "STORE_GLOBAL", "STORE_DEREF"}
_CHANGERS = {
    *("append", "appendleft", "extend", "insert", "pop", "popleft", "popitem", "remove", "clear", "add", "discard"),
    *("update", "setdefault", "sort", "reverse", "rotate", "setattr", "set_state", "to", "trigger", "dispatch"),
}


class Calls:
    def __init__(self, model: Any, outlines: Sequence[Outline]) -> None:
        self._model, self._outlines = model, outlines
        self.triggers = {trigger: outline for outline in reversed(outlines) for trigger in outline.triggers}
        bases = filter(objects.is_users_class, reversed(type(model).__mro__))
        self._methods = {name: code for base in bases for name, code in objects.methods(base).items()}

    def exists(self, name: str) -> bool:
        return name in self.triggers or callable(getattr(type(self._model), name, None))

    def is_plain_trigger(self, name: str) -> bool:
        """False if the model has a method of its own by that name, which is then what a program calls."""
        return name in self.triggers and not (name in self._methods and name not in objects.namespace(self._model))

    def usual(self) -> list[str]:
        """The declared triggers, or failing those the automatic ones. Then the methods that change the model."""
        every = [(name, outline.is_automatic(name)) for outline in self._outlines for name in outline.triggers]
        declared = [name for name, automatic in every if not automatic] or [name for name, _ in every]
        return list(dict.fromkeys([*declared, *self._changers()]))

    def bind(self, name: str, arguments: Arguments) -> Callable[[], object]:
        args, kwargs = ((), arguments) if isinstance(arguments, Mapping) else (arguments, {})
        if self.is_plain_trigger(name):
            return partial(self.triggers[name].machine._get_trigger, self._model, name, *args, **kwargs)
        return lambda: getattr(self._model, name)(*args, **kwargs)

    def _changers(self) -> Iterator[str]:
        """The public methods that may change something, and that neither the machine nor the model calls itself."""
        used = {name_of(callback) for outline in self._outlines for callback in outline.callbacks()}
        used |= {name for owner, code in self._methods.items() for name in _names(code) if name != owner}
        for name, code in self._methods.items():
            method = getattr(self._model, name, None) if self.exists(name) else None
            if (
                not name.startswith("_")
                and name not in used
                and is_a(method, MethodType)
                and self._changes(code, set())
            ):
                yield name

    def _changes(self, code: CodeType, seen: set[CodeType]) -> bool:
        seen.add(code)
        names = _names(code)
        helpers = (self._methods[name] for name in names if name in self._methods)
        return (
            bool(names & (_CHANGERS | self.triggers.keys()))
            or any(step.opname in _STORES for inner in objects.nested(code) for step in dis.get_instructions(inner))
            or any(helper not in seen and self._changes(helper, seen) for helper in helpers)
        )


def _names(code: CodeType) -> set[str]:
    return {name for inner in objects.nested(code) for name in inner.co_names}
