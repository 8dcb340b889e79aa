"""A target that has no spec, but has machines of the `transitions` library, gets a spec for each."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from types import ModuleType
from typing import Any

from everypath.adapters.transitions import Imported, finding
from everypath.adapters.transitions.imported import Driving, default_name
from everypath.adapters.transitions.outline import Outline
from everypath.adapters.transitions.runner import Options
from everypath.checker.spec import Spec
from everypath.checker.values import printable
from everypath.runtime import hints


def with_specs(module: ModuleType, values: Mapping[str, object], *, drawing: bool) -> dict[str, object]:
    """`values`, with a function that makes specs in place of each such machine, model, class or function."""
    if ours := {name: value for name, value in values.items() if isinstance(value, Imported)}:
        return {**values, **{name: _alone(machine) for name, machine in ours.items()}}
    chosen = values.keys() if len(values) == 1 and finding.is_candidate(*values.values()) else _likely(module, values)
    return {**values, **{name: _maker(module, name, values[name], drawing) for name in chosen}}


def _likely(module: ModuleType, values: Mapping[str, object]) -> list[str]:
    """The models and machines, each once, and the classes and functions that make others."""
    names, seen, kinds = [], set[tuple[int, int]](), set[type[Any]]()
    for name, value in values.items():
        pairs = [] if finding.is_bare(value) else finding.pairs(value)
        if (found := {(id(machine), id(model)) for machine, model in pairs}) - seen:
            names.append(name)
            seen |= found
            kinds.update(base for pair in pairs for one in pair for base in type(one).__mro__)
    for name, value in values.items():
        if finding.makes_machine(value) and value.__module__ == module.__name__ and value not in kinds:
            names.append(name)
    return names or [name for name, value in values.items() if finding.is_bare(value)]


def _maker(module: ModuleType, name: str, value: Any, drawing: bool) -> Callable[..., list[Spec]]:
    is_maker = inspect.isclass(value) or inspect.isfunction(value)

    def make(**settings: object) -> list[Spec]:
        pairs = finding.pairs(value(**settings) if is_maker else value)
        return [_alone(machine) for machine in _import(pairs, name, f"{module.__file__}:{_line(value)}", drawing)]

    if is_maker:  # so that --set reaches its parameters
        vars(make)["__signature__"] = hints.signature(value)
        function = value if inspect.isfunction(value) else value.__init__
        kinds = {key: hints.meaning(hint, function) for key, hint in hints.annotations(function).items()}
        simple = {key: kind for key, kind in kinds.items() if kind in (int, float, bool, str)}
        make.__annotations__ = simple | {"return": list[Spec]}
    return make


def _import(pairs: list[tuple[Any, Any]], variable: str, where: str, drawing: bool) -> Iterator[Imported]:
    for number, (machine, model) in enumerate(pairs):
        name = default_name(machine, None, variable) + f"-{number + 1}" * (len(pairs) > 1)
        outline = Outline(machine)
        start = getattr(model, machine.model_attribute)
        if isinstance(machine.initial, str) and outline.leaves(start) != outline.node(machine.initial).entered():
            print(printable(f"everypath: {name} starts in {start!r}, where its model is now"), file=sys.stderr)
        # A picture shows a trigger as an event. In a check, nothing would send it.
        yield Imported(name, where, machine, model, Options(), Driving(calls=() if drawing else None))


def _alone(machine: Imported) -> Spec:
    spec = Spec(machine.name)
    spec.add(machine)
    return spec


def _line(value: Any) -> int:
    function = getattr(value, "__init__", None) if inspect.isclass(value) else value
    return function.__code__.co_firstlineno if inspect.isfunction(function) else 1
