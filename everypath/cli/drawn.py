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
from everypath.runtime.system import System
from everypath.specs import BUNDLED


class Found(NamedTuple):
    subjects: list[Machine | System]
    whole: set[str]
    """The modules that were named as a whole."""
    project: bool
    """The targets are those of pyproject.toml."""
    pages: list[Path]
    pages_named: bool


def load(args: argparse.Namespace) -> Found:
    pages = [target for target in args.targets if target.lower().endswith((".md", ".markdown"))]
    code = argparse.Namespace(**vars(args) | {"targets": [target for target in args.targets if target not in pages]})
    project = not (code.targets or code.bundled)
    names = targets._targets(code)
    systems = [system for system in dict.fromkeys(_systems(names, args.set)) if len(system.members) > 1]
    files = (name if Path(name).is_file() else getattr(sys.modules.get(name), "__file__", None) for name in names)
    return Found(
        [*targets.load_machines(code), *systems],
        {module_path(file) for file in files if file},
        project,
        list(map(Path, dict.fromkeys(pages or (_configured_pages() if project else ())))),
        bool(pages),
    )


def _systems(names: list[str], settings: list[str]) -> Iterator[System]:
    """The targets' own systems and those of their specs; of a bundled spec, only the one that it is named after."""
    for name in names:
        if name not in BUNDLED:
            yield from (value for value in targets._members(name)[1].values() if isinstance(value, System))
    sources = {name: targets._sources(name) for name in names}
    bundled = {source.target: name for name in names if name in BUNDLED for source in sources[name]}
    for recipe, spec in targets._build([source for found in sources.values() for source in found], settings):
        systems = (part.definition for part in spec.parts if isinstance(part.definition, System))
        yield from (system for system in systems if bundled.get(recipe.target, system.name) == system.name)


def _configured_pages() -> Iterator[str]:
    table = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8-sig"))["tool"]["everypath"]
    try:
        patterns = msgspec.convert(table.get("markdown", []), list[str])
    except msgspec.ValidationError as error:
        raise UsageError(printable(f"pyproject.toml: cannot read `markdown` in [tool.everypath]: {error}")) from None
    for pattern in patterns:
        if not (paths := sorted(glob(pattern, recursive=True))):
            raise UsageError(printable(f"pyproject.toml: no file matches {pattern!r} in `markdown`"))
        yield from paths
