"""From the arguments of `everypath draw` to what it draws."""

import argparse
import sys
import tomllib
from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import NamedTuple

import msgspec

from everypath.checker.values import printable
from everypath.cli import targets
from everypath.cli.exits import UsageError
from everypath.render.origins import module_path
from everypath.runtime.machine import Machine
from everypath.runtime.system import System, Wired
from everypath.specs import BUNDLED


class Arguments(NamedTuple):
    """The targets by kind. `code` is the command's arguments with only those that are Python."""

    code: argparse.Namespace
    pages: list[Path]
    runs: list[Path]


class Found(NamedTuple):
    subjects: list[Machine | System]
    whole: set[str]
    """The modules that were named as a whole."""
    project: bool
    """The targets are those of pyproject.toml."""


def sort(args: argparse.Namespace) -> Arguments:
    code, pages, runs = [], [], []
    for target in dict.fromkeys(args.targets):
        path = Path(target)
        if path.suffix.lower() in (".md", ".markdown"):
            pages.append(path)
        elif path.suffix in (".json", ".jsonl") or (path.is_file() and path.suffix != ".py" and target not in BUNDLED):
            runs.append(path)
        else:
            code.append(target)
    return Arguments(argparse.Namespace(**vars(args) | {"targets": code}), pages, runs)


def load(code: argparse.Namespace) -> Found:
    names = targets._targets(code)
    own = [system for name in names if name not in BUNDLED for system in _own_systems(name)]
    machines = [machine for system in own for machine in system.machines if machine.initial is not Wired]
    try:
        machines += targets.load_machines(code)
    except UsageError as error:
        # It does not look into the functions that make systems.
        if not (machines and str(error).startswith("there is no machine")):
            raise
    systems = [system for system in [*own, *_checked_systems(names, code.set)] if len(system.members) > 1]
    files = (name if Path(name).is_file() else getattr(sys.modules.get(name), "__file__", None) for name in names)
    whole = {module_path(file) for file in files if file}
    return Found(list(dict.fromkeys([*machines, *systems])), whole, not targets.named(code))


def _own_systems(target: str) -> Iterator[System]:
    place, values = targets._members(target)
    for name, value in values.items():
        source = targets._Source(f"{place}:{name}", value)
        if targets._makes(value, System) and targets._can_call(source, {}):
            yield from targets._call(source, {}, (System,))


def _checked_systems(names: list[str], settings: list[str]) -> Iterator[System]:
    """Those of the targets' specs; of a bundled spec, only the one that it is named after."""
    sources = {name: targets._sources(name) for name in names}
    bundled = {source.target: name for name in names if name in BUNDLED for source in sources[name]}
    for recipe, spec in targets._build([source for found in sources.values() for source in found], settings):
        systems = (part.definition for part in spec.parts if isinstance(part.definition, System))
        yield from (system for system in systems if bundled.get(recipe.target, system.name) == system.name)


def configured_pages() -> Iterator[Path]:
    table = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8-sig"))["tool"]["everypath"]
    try:
        patterns = msgspec.convert(table.get("markdown", []), list[str])
    except msgspec.ValidationError as error:
        raise UsageError(printable(f"pyproject.toml: cannot read `markdown` in [tool.everypath]: {error}")) from None
    for pattern in patterns:
        if not (paths := sorted(glob(pattern, recursive=True))):
            raise UsageError(printable(f"pyproject.toml: no file matches {pattern!r} in `markdown`"))
        yield from map(Path, paths)
