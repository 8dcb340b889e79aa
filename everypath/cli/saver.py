"""Where `check --save` puts counterexamples."""

import re
from pathlib import Path

from everypath.adapters.private_files import replace_file
from everypath.checker.result import Counterexample
from everypath.checker.saved import Saved
from everypath.checker.values import printable
from everypath.cli.exits import UsageError
from everypath.cli.targets import Recipe

_LONGEST_NAME = 100


class Saver:
    def __init__(self, path: Path, jobs: int) -> None:
        """Refuses a bad path now, and not after a long search."""
        self._file = path if path.suffix == ".json" and not path.is_dir() else None
        self._folder = path.parent if self._file else path
        self._names: set[str] = set()
        if self._file and jobs > 1:
            raise UsageError(f"--save: there are {jobs} jobs, so name a folder and not a file")
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(printable(f"--save: cannot make the folder {self._folder}: {error.strerror}")) from None

    def save(self, title: str, spec: str, recipe: Recipe, counterexample: Counterexample) -> Path:
        stem = name = "-".join(re.findall(r"[a-z0-9]+", title.lower().replace("'", "")))[:_LONGEST_NAME] or "spec"
        while name in self._names:
            name = f"{stem}-{len(self._names) + 1}" if name == stem else f"{name}-2"
        self._names.add(name)
        path = self._file or self._folder / f"{name}.json"
        try:
            replace_file(path, Saved(spec, counterexample, recipe.target, recipe.settings).dump())
        except OSError as error:
            raise UsageError(printable(f"--save: cannot write {path}: {error.strerror or error}")) from None
        return path
