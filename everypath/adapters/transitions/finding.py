"""From whatever a user has (a machine, a model, a class or a function) to machines and their models."""

import copy
import inspect
from types import ModuleType
from typing import Any
from weakref import ProxyTypes

import transitions

from everypath.adapters.transitions import objects
from everypath.adapters.transitions.objects import is_a
from everypath.runtime import hints
from everypath.runtime.errors import DefinitionError


class Blank:
    """The model of a machine that has none."""


def machines_of(model: object) -> list[Any]:
    """Those that have given this object its triggers."""
    bound = (objects.bound_machine(value) for value in objects.namespace(model).values())
    found = {id(machine): machine for machine in bound if machine is not None}
    return [machine for machine in found.values() if any(_unwrapped(known) is model for known in machine.models)]


def pairs(subject: Any) -> list[tuple[Any, Any]]:
    """Each machine that `subject` is, has or is run by, with a model."""
    if is_a(subject, transitions.Machine):
        if is_bare(subject):
            subject = copy.deepcopy(subject)
            subject.add_model(Blank())
        return [(subject, _unwrapped(model)) for model in subject.models]
    if is_a(subject, (type, ModuleType)):
        return []
    held = (value for value in objects.namespace(subject).values() if is_a(value, transitions.Machine))
    return [(machine, subject) for machine in machines_of(subject)] or [pair for one in held for pair in pairs(one)]


def resolve(subject: Any, about: str) -> tuple[Any, Any]:
    if inspect.isclass(subject) or inspect.isroutine(subject):
        subject = subject()
    found = pairs(subject)
    if not found:
        raise DefinitionError(f"{about}: {subject!r} is neither a `transitions` machine with a model, nor such a model")
    if len({id(model) for _, model in found}) > 1:
        raise DefinitionError(f"{about}: it has {len(found)} models; pass the one to check")
    return found[0]


def is_bare(value: Any) -> bool:
    """Whether it is a machine that has no model."""
    return is_a(value, transitions.Machine) and not value.models and value.initial is not None


def is_candidate(value: object) -> bool:
    return is_bare(value) or makes_machine(value) or bool(pairs(value))


def makes_machine(value: object) -> bool:
    """Whether this is a class or a function whose code shows that it makes a machine or joins one."""
    if is_a(value, type):
        classes = [base for base in value.__mro__ if objects.is_users_class(base)]  # type: ignore[attr-defined]
        if issubclass(value, transitions.Machine):  # type: ignore[arg-type]
            # One that only passes its arguments on is a kind of machine, not a machine.
            made = hints.signature(value).parameters
            return "states" not in made and all(p.kind is not p.VAR_KEYWORD for p in made.values())
        functions = [vars(base).get(name) for base in classes for name in ("__init__", "__post_init__")]
        return any(_builds(function, classes) for function in functions)
    if not inspect.isfunction(value):
        return False
    return _is_machine_class(hints.meaning(hints.annotations(value).get("return"), value), value)


def _unwrapped(model: Any) -> Any:
    """The library lets a model be a weak proxy. The data is in the object behind it."""
    return model.__repr__.__self__ if is_a(model, ProxyTypes) else model


def _builds(function: Any, classes: list[type[Any]], depth: int = 2) -> bool:
    if not inspect.isfunction(function):
        return False
    names = function.__code__.co_names
    helpers = (vars(base).get(name) for base in classes for name in names if depth)
    return (
        "add_model" in names
        or any(_is_machine_class(name, function) for name in names)
        or any(_builds(helper, classes, depth - 1) for helper in helpers)
    )


def _is_machine_class(named: object, function: Any) -> bool:
    value = function.__globals__.get(named.partition(".")[0]) if isinstance(named, str) else named
    if inspect.ismodule(value):
        return value.__name__.partition(".")[0] == "transitions"
    return inspect.isclass(value) and issubclass(value, transitions.Machine)
