"""Importing the file or module that a target names."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from everypath.checker.values import printable
from everypath.cli.exits import UsageError
from everypath.specs import BUNDLED


def import_place(place: str) -> ModuleType:
    path = Path(place)
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    if not (place.endswith(".py") or "/" in place or place.startswith(".")):
        try:
            return importlib.import_module(place)
        except ModuleNotFoundError as error:
            if not f"{place}.".startswith(f"{error.name}."):
                raise
            raise UsageError(
                printable(f"{place!r} is no file, module or bundled spec ({', '.join(BUNDLED)})")
            ) from None
    if path.is_dir():
        raise UsageError(printable(f"{place} is a folder; name its files, as in {path / '*.py'}"))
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
