"""From a command's TARGET arguments to specs and machines."""

import argparse
import inspect
import sys
import traceback
from annotationlib import Format
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import msgspec

from everypath.checker.spec import Spec
from everypath.checker.values import printable
from everypath.cli import project
from everypath.cli.exits import UsageError
from everypath.cli.importing import import_place
from everypath.runtime import hints
from everypath.runtime.errors import DefinitionError
from everypath.runtime.machine import Machine
from everypath.runtime.system import System
from everypath.specs import BUNDLED
lazy from everypath.cli.foreign import with_specs


class Recipe(NamedTuple):
    """How to make a spec again, in another process: the `index`th one that `target` gives with these settings."""

    target: str
    settings: dict[str, str]
    index_: int


class Source(NamedTuple):
    """A spec or a function that makes some, and a target that names only it."""

    target: str
    value: Any


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="TARGET",
        help="a bundled spec's name, a file, a module, or file.py:name; "
        "by default, `targets` under [tool.everypath] in pyproject.toml",
    )
    parser.add_argument("--bundled", action="store_true", help=f"take every bundled spec: {', '.join(BUNDLED)}")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="set a parameter of the functions that make the specs; repeat a name to take each of its values",
    )


def load_specs(args: argparse.Namespace) -> list[Spec]:
    return [spec for _, spec in load_recipes(args)]


def load_recipes(args: argparse.Namespace) -> list[tuple[Recipe, Spec]]:
    targets = named_or_configured(args)
    sources = []
    for target in targets:
        if not (found := spec_sources(target)):
            raise UsageError(printable(f"{target} has no spec: define a Spec, or a function annotated `-> Spec`"))
        sources += found
    return build(sources, args.set)


def named(args: argparse.Namespace) -> list[str]:
    return [*args.targets, *(BUNDLED if args.bundled else ())]


def find_spec(
    places: Sequence[str], name: str, was: str, settings: Mapping[str, str], assignments: Sequence[str]
) -> Spec | None:
    """The spec with this name, made with `settings` and then `assignments`. `was` its target, and is only a hint."""
    sources = [source for place in places for source in spec_sources(place)]
    settings = {**settings, **{key: values[-1] for key, values in _settings(sources, assignments).items()}}
    likely = [source for source in sources if source.target.rpartition(":")[2] == was.rpartition(":")[2]]
    for source in likely or [source for source in sources if can_call(source, settings)]:
        specs: list[Spec] = call(source, settings)
        for spec in specs:
            if spec.name == name:
                if lost := settings.keys() - _parameters(source).keys():
                    raise UsageError(printable(f"{source.target} has no parameter {min(lost)!r} any more"))
                return spec
    return None


def find_system(
    places: Sequence[str], name: str, members: Iterable[str], assignments: Sequence[str], *, exactly: bool
) -> System | Machine | None:
    """The system with this name and these members; unless `exactly`, also one with others, or its only machine."""
    sources = []
    for place, values in map(values_in, places):
        wanted = {key: v for key, v in values.items() if isinstance(v, Machine) or makes(v, System) or makes(v, Spec)}
        sources += [Source(f"{place}:{key}", value) for key, value in wanted.items()]
    settings = {key: values[-1] for key, values in _settings(sources, assignments).items()} if sources else {}
    fallback: System | Machine | None = None
    for source in sorted(sources, key=lambda source: makes(source.value, Spec)):
        for made in call(source, settings, (Spec, System, Machine)) if can_call(source, settings) else ():
            parts: list[System | Machine] = [p.definition for p in made.parts] if isinstance(made, Spec) else [made]
            for found in parts:
                if isinstance(found, Machine):
                    fallback = fallback or (found if [found.name] == list(members) else None)
                elif found.name == name:
                    if list(found.members) == list(members):
                        return found
                    fallback = fallback or found
    return None if exactly else fallback


def make(recipe: Recipe) -> Spec:
    (source,) = spec_sources(recipe.target)
    specs: list[Spec] = call(source, recipe.settings)
    return specs[recipe.index_]


@contextmanager
def users_code(about: str, *let_through: type[Exception]) -> Iterator[None]:
    """Keep its prints off standard output, and turn whatever it raises into one line."""
    passed: tuple[type[BaseException], ...] = (KeyboardInterrupt, UsageError, *let_through)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except passed:
        raise
    except DefinitionError as error:
        raise UsageError(printable(str(error))) from None
    except SyntaxError as error:
        where = f" ({error.filename}:{error.lineno})" if error.filename else ""
        raise UsageError(printable(f"{about}: {type(error).__name__}: {error.msg}{where}")) from None
    except BaseException as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__)[2:] if "importlib" not in f.filename]
        where = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
        raise UsageError(printable(f"{about}: {type(error).__name__}: {error}{where}")) from None


def named_or_configured(args: argparse.Namespace) -> list[str]:
    targets = named(args) or project.settings().targets
    if not targets:
        raise UsageError("name a target, pass --bundled, or list `targets` under [tool.everypath] in pyproject.toml")
    return list(dict.fromkeys(targets))


def values_in(target: str, drawing: bool = False) -> tuple[str, dict[str, object]]:
    """The file or module that a target names, and the values that it takes from there."""
    place, name = BUNDLED.get(target, target), ""
    if not Path(place).is_file() and ":" in place:
        place, _, name = place.rpartition(":")
    with users_code(f"cannot import {place}"):
        module = import_place(place)
        keys = [name] if name else [key for key in vars(module) if not key.startswith("_")]
        # By attribute, which resolves a lazy import: it may be a spec.
        members = {key: getattr(module, key) for key in keys if hasattr(module, key)}
    if not name:
        members = {k: v for k, v in members.items() if not inspect.isfunction(v) or v.__module__ == module.__name__}
    elif not members:
        raise UsageError(printable(f"{place} has nothing named {name!r}"))
    if "transitions.core" in sys.modules and not any(makes(value, Spec) for value in members.values()):
        with users_code(place):
            members = with_specs(module, members, drawing=drawing)
    return place, members


def spec_sources(target: str, drawing: bool = False) -> list[Source]:
    place, members = values_in(target, drawing)
    found = {id(v): Source(f"{place}:{name}", v) for name, v in members.items() if makes(v, Spec)}
    return list(found.values())


def makes(value: object, kind: type[Any]) -> bool:
    """Whether it is one, or a function that is annotated to return one or several."""
    if not inspect.isfunction(value):
        return isinstance(value, kind)
    returns = hints.annotations(value).get("return")
    return any(
        part is kind or (isinstance(part, hints.Unknown) and part.__name__ == kind.__name__)
        for part in (hints.meaning(returns, value), *hints.arguments(returns, value))
    )


def _settings(sources: Sequence[Source], assignments: Iterable[str]) -> dict[str, list[str]]:
    values: dict[str, list[str]] = {}
    known = sorted({name for source in sources for name in _parameters(source)})
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise UsageError(f"--set takes NAME=VALUE, not {assignment!r}")
        if name not in known:
            raise UsageError(
                f"--set: there is no parameter {name!r}; "
                + (f"try {', '.join(known)}" if known else "the specs take none")
            )
        values.setdefault(name, []).append(value)
    return values


def build(sources: Sequence[Source], assignments: Iterable[str]) -> list[tuple[Recipe, Spec]]:
    values, built = _settings(sources, assignments), []
    for source in {id(source.value): source for source in sources}.values():
        names = [name for name in values if name in _parameters(source)]
        for chosen in product(*(values[name] for name in names)):
            settings = dict(zip(names, chosen, strict=True))
            built += [(Recipe(source.target, settings, i), spec) for i, spec in enumerate(call(source, settings))]
    return built


def _parameters(source: Source) -> Mapping[str, inspect.Parameter]:
    if not inspect.isfunction(source.value):
        return {}
    parameters = hints.signature(source.value).parameters
    return {name: p for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}


def can_call(source: Source, settings: Mapping[str, str]) -> bool:
    return all(name in settings or p.default is not p.empty for name, p in _parameters(source).items())


def call(source: Source, settings: Mapping[str, str], kinds: tuple[type[Any], ...] = (Spec,)) -> list[Any]:
    if not inspect.isfunction(source.value):
        return [source.value]
    with users_code(source.target):
        arguments = {}
        for name, parameter in _parameters(source).items():
            if name in settings:
                fallback = str if parameter.default in (None, parameter.empty) else type(parameter.default)
                kind = hints.annotations(source.value).get(name, fallback)
                if missing := hints.undefined(kind, source.value):
                    raise UsageError(printable(f"--set {name}: its annotation names {missing}, which is not defined"))
                kind = get_type_hints(source.value, format=Format.FORWARDREF).get(name, fallback)
                arguments[name] = _convert(name, settings[name], kind)
            elif parameter.default is parameter.empty:
                raise UsageError(printable(f"{source.target} needs --set {name}=VALUE"))
        made = source.value(**arguments)
        specs = list(made) if isinstance(made, Iterable) else [made]
    if not specs or not all(isinstance(spec, kinds) for spec in specs):
        raise UsageError(printable(f"{source.target} must return a Spec, or several, not {specs or made!r}"))
    return specs


def _convert(name: str, text: str, kind: Any) -> object:
    try:
        return msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(printable(f"--set {name}={text}: {str(error).replace(', got `str`', '')}")) from None
