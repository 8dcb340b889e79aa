"""From a command's TARGET arguments to specs and machines."""

import argparse
import importlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, get_args, get_type_hints

import msgspec

from everypath.checker.spec import Spec
from everypath.checker.values import printable
from everypath.cli.exits import UsageError
from everypath.runtime.errors import DefinitionError
from everypath.runtime.machine import Machine
from everypath.runtime.system import System, Wired
from everypath.specs import BUNDLED


class Recipe(NamedTuple):
    """How to make a spec again, in another process: the `index`th one that `target` gives with these settings."""

    target: str
    settings: dict[str, str]
    index_: int


class _Source(NamedTuple):
    """A spec or a function that makes some, and a target that names only it."""

    target: str
    value: Spec | Callable[..., Any]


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
    targets = _targets(args)
    sources = []
    for target in targets:
        if not (found := _sources(target)):
            raise UsageError(printable(f"{target} has no spec: define a Spec, or a function annotated `-> Spec`"))
        sources += found
    return _build(sources, args.set)


def load_machines(args: argparse.Namespace) -> list[Machine]:
    """The targets' own machines and those of their specs; of a bundled spec, only those that ship."""
    targets = _targets(args)
    sources = {target: _sources(target) for target in targets}
    bundled = {source.target for target in targets if target in BUNDLED for source in sources[target]}
    machines: list[Machine] = []
    for target in targets:
        for value in _members(target)[1].values() if target not in BUNDLED else ():
            if isinstance(value, Machine | System):
                machines += value.machines if isinstance(value, System) else [value]
    for recipe, spec in _build([source for found in sources.values() for source in found], args.set):
        machines += filter(_ships, spec.machines) if recipe.target in bundled else spec.machines
    machines = [machine for machine in dict.fromkeys(machines) if machine.initial is not Wired]
    if not machines:
        raise UsageError(printable(f"there is no machine in {', '.join(targets)}"))
    with users_code("a machine"):
        return [machine.build() for machine in machines]


def make(recipe: Recipe) -> Spec:
    (source,) = _sources(recipe.target)
    return _call(source, recipe.settings)[recipe.index_]


@contextmanager
def users_code(about: str) -> Iterator[None]:
    """Keep its prints off standard output, and turn whatever it raises into one line."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (KeyboardInterrupt, UsageError):
        raise
    except DefinitionError as error:
        raise UsageError(printable(str(error))) from None
    except BaseException as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__)[2:] if "importlib" not in f.filename]
        where = f" ({frames[-1].filename}:{frames[-1].lineno})" if frames else ""
        raise UsageError(printable(f"{about}: {type(error).__name__}: {error}{where}")) from None


def configured_targets() -> list[str]:
    import tomllib

    path = Path("pyproject.toml")
    if not path.is_file():
        return []
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig")).get("tool", {}).get("everypath", {})
        return msgspec.convert(table.get("targets", []), list[str])
    except (OSError, ValueError, AttributeError) as error:
        raise UsageError(printable(f"pyproject.toml: cannot read `targets` in [tool.everypath]: {error}")) from None


def _targets(args: argparse.Namespace) -> list[str]:
    targets = [*args.targets, *(BUNDLED if args.bundled else ())] or configured_targets()
    if not targets:
        raise UsageError("name a target, pass --bundled, or list `targets` under [tool.everypath] in pyproject.toml")
    return list(dict.fromkeys(targets))


def _members(target: str) -> tuple[str, dict[str, object]]:
    """The file or module that a target names, and the values that it takes from there."""
    place, name = BUNDLED.get(target, target), ""
    if not Path(place).is_file() and ":" in place:
        place, _, name = place.rpartition(":")
    with users_code(f"cannot import {place}"):
        module = _import(place)
    if not name:
        return place, {
            key: value
            for key, value in vars(module).items()
            if not key.startswith("_") and (not inspect.isfunction(value) or value.__module__ == module.__name__)
        }
    if not hasattr(module, name):
        raise UsageError(printable(f"{place} has nothing named {name!r}"))
    return place, {name: getattr(module, name)}


def _sources(target: str) -> list[_Source]:
    place, members = _members(target)
    found = {id(v): _Source(f"{place}:{name}", v) for name, v in members.items() if _makes_specs(v)}  # type: ignore[arg-type]
    return list(found.values())


def _makes_specs(value: object) -> bool:
    if not inspect.isfunction(value):
        return isinstance(value, Spec)
    returns = value.__annotations__.get("return")
    if isinstance(returns, str):
        return bool(re.fullmatch(r"([\w.]+\[)?(\w+\.)*Spec(, \.\.\.)?\]?", returns.strip("'\"")))
    return returns is Spec or Spec in get_args(returns)


def _import(place: str) -> ModuleType:
    path = Path(place)
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    if not (place.endswith(".py") or "/" in place):
        try:
            return importlib.import_module(place)
        except ModuleNotFoundError as error:
            if not f"{place}.".startswith(f"{error.name}."):
                raise
            raise UsageError(
                printable(f"{place!r} is no file, module or bundled spec ({', '.join(BUNDLED)})")
            ) from None
    if not path.is_file():
        raise UsageError(printable(f"there is no file {place}"))
    return _import_file(path.resolve())


def _import_file(path: Path) -> ModuleType:
    """Import it under the name by which its neighbours would, so that there is one copy of its classes."""
    root, names = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file():
        root, names = root.parent, [root.name, *names]
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    name = ".".join(names)
    while name in sys.modules:
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return sys.modules[name]
        name += "_"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise UsageError(printable(f"{path} is not a Python file"))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _build(sources: Sequence[_Source], assignments: Iterable[str]) -> list[tuple[Recipe, Spec]]:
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
    built = []
    for source in {id(source.value): source for source in sources}.values():
        names = [name for name in values if name in _parameters(source)]
        for chosen in product(*(values[name] for name in names)):
            settings = dict(zip(names, chosen, strict=True))
            built += [(Recipe(source.target, settings, i), spec) for i, spec in enumerate(_call(source, settings))]
    return built


def _parameters(source: _Source) -> Mapping[str, inspect.Parameter]:
    return {} if isinstance(source.value, Spec) else inspect.signature(source.value).parameters


def _call(source: _Source, settings: Mapping[str, str]) -> list[Spec]:
    if isinstance(source.value, Spec):
        return [source.value]
    with users_code(source.target):
        arguments = {}
        for name, parameter in _parameters(source).items():
            if name in settings:
                fallback = str if parameter.default in (None, parameter.empty) else type(parameter.default)
                arguments[name] = _convert(name, settings[name], get_type_hints(source.value).get(name, fallback))
            elif parameter.default is parameter.empty:
                raise UsageError(printable(f"{source.target} needs --set {name}=VALUE"))
        made = source.value(**arguments)
        specs = list(made) if isinstance(made, Iterable) else [made]
    if not specs or not all(isinstance(spec, Spec) for spec in specs):
        raise UsageError(printable(f"{source.target} must return a Spec, or several, not {specs or made!r}"))
    return specs


def _convert(name: str, text: str, kind: Any) -> object:
    try:
        return msgspec.convert(text, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UsageError(printable(f"--set {name}={text}: {str(error).replace(', got `str`', '')}")) from None


def _ships(machine: Machine) -> bool:
    return any(rule.handler and rule.handler.__module__.startswith("everypath.machines") for rule in machine.rules)
