"""From the arguments of `everypath draw` to what it draws."""

import argparse
import sys
from collections.abc import Iterator
from glob import glob
from pathlib import Path
from typing import NamedTuple

from everypath.checker.values import printable
from everypath.cli import project, targets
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
    """The targets' own machines and systems, and those of their specs; of a bundled spec, only those that ship."""
    names = targets.named_or_configured(code)
    own = [subject for name in names if name not in BUNDLED for subject in _own(name)]
    sources = {name: targets.spec_sources(name, drawing=True) for name in names}
    bundled = {source.target: name for name in names if name in BUNDLED for source in sources[name]}
    systems = [subject for subject in own if isinstance(subject, System)]
    machines = [m for subject in own for m in (subject.machines if isinstance(subject, System) else [subject])]
    for recipe, spec in targets.build([source for found in sources.values() for source in found], code.set):
        machines += filter(_ships, spec.machines) if recipe.target in bundled else spec.machines
        checked = (part.definition for part in spec.parts if isinstance(part.definition, System))
        # Of a bundled spec, only the system that it is named after.
        systems += (system for system in checked if bundled.get(recipe.target, system.name) == system.name)
    with targets.users_code("a machine"):
        machines = [machine.build() for machine in machines if machine.initial is not Wired]
    if not machines:
        raise UsageError(printable(f"there is no machine in {', '.join(names)}"))
    maps = [system for system in systems if len(system.members) > 1]
    files = (name if Path(name).is_file() else getattr(sys.modules.get(name), "__file__", None) for name in names)
    whole = {module_path(file) for file in files if file}
    return Found(list(dict.fromkeys([*machines, *maps])), whole, not targets.named(code))


def _own(target: str) -> Iterator[Machine | System]:
    place, values = targets.values_in(target)
    for name, value in values.items():
        source = targets.Source(f"{place}:{name}", value)
        if isinstance(value, Machine):
            yield value
        elif targets.makes(value, System) and targets.can_call(source, {}):
            yield from targets.call(source, {}, (System,))


def _ships(machine: Machine) -> bool:
    return any(rule.handler and rule.handler.__module__.startswith("everypath.machines") for rule in machine.rules)


def configured_pages() -> Iterator[Path]:
    for pattern in project.settings().markdown:
        if not (paths := sorted(glob(pattern, recursive=True))):
            raise UsageError(printable(f"pyproject.toml: no file matches {pattern!r} in `markdown`"))
        yield from map(Path, paths)
