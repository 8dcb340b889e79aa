"""Where a machine is defined, in words that are the same in every checkout, and whether it still is.

A folder may hold the diagrams of several commands, so a file that this one did not draw is not thereby left over.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

from everypath.runtime.machine import Machine
from everypath.runtime.system import System

BY_FUNCTION = "()"
"""Ends the origin of a machine that its module does not hold, so that importing it does not tell if it exists."""


class Origins:
    """The modules that are imported now."""

    def __init__(self) -> None:
        modules = list(sys.modules.values())
        self._globals = {
            file: vars(m) for m in modules if isinstance(file := getattr(m, "__dict__", {}).get("__file__"), str)
        }
        self._held: dict[str, set[Machine | System]] = {}

    def of(self, subject: Machine | System) -> str:
        file = defining_file(subject)
        return module_path(file) + ("" if subject in self._holdings(file) else BY_FUNCTION) if file else ""

    def held_by(self, path: str) -> set[Machine | System] | None:
        """What the module at this `module_path` holds; None if it is not imported."""
        files = [file for file in self._globals if Path(file).match(path) and module_path(file) == path]
        return {subject for file in files for subject in self._holdings(file)} if files else None

    def _holdings(self, file: str) -> set[Machine | System]:
        if file not in self._held:
            self._held[file] = {held for value in self._globals.get(file, {}).values() for held in _within(value)}
        return self._held[file]


def defining_file(subject: Machine | System) -> str:
    return subject.where.rpartition(":")[0]


def module_path(file: str) -> str:
    """The file's path from the folder that holds its outermost package."""
    root = Path(file).absolute().parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return Path(file).absolute().relative_to(root).as_posix()


def can_be_found(path: str) -> bool:
    return any(Path(folder, path).exists() for folder in sys.path)


def _within(value: object) -> Iterator[Machine | System]:
    if isinstance(value, Machine | System):
        yield value
    if isinstance(value, System):
        yield from value.machines
