"""Showing a spec's failure, and saving its counterexample."""

import os
import re
import shlex
import zlib
from pathlib import Path

import pytest

from everypath.adapters.private_files import replace_file
from everypath.checker.saved import Saved
from everypath.checker.values import printable
from everypath.testing.failure import SpecFailure

_LONGEST_NAME = 100


def save_folder(config: pytest.Config) -> Path:
    given: Path | None = config.getoption("everypath_save")
    return config.invocation_params.dir / given if given else config.rootpath / ".everypath"


def tell(item: pytest.Item, error: BaseException, report: pytest.TestReport) -> None:
    """The story takes the place of the traceback, which only leads into the checker."""
    if isinstance(error, SpecFailure):
        report.longrepr = f"{error}\n{_save(item, error.saved)}" if error.saved else str(error)


def _save(item: pytest.Item, saved: Saved) -> str:
    # The test file's name comes first, so that the file is a regression test as soon as it is moved there.
    name = "-".join(re.findall(r"\w+", item.nodeid.partition("::")[2], re.ASCII))[:_LONGEST_NAME]
    folder, data = save_folder(item.config), saved.dump()
    path = folder / f"{item.path.stem}.{name}.{zlib.crc32(item.nodeid.encode() + data):08x}.json"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        replace_file(path, data)
    except OSError as error:
        return printable(f"The counterexample could not be saved in {folder}: {error.strerror or error}")
    command = shlex.join(["everypath", "replay", os.path.relpath(path), saved.target or "TARGET"])
    keep = f"To keep it as a regression test, move it beside {os.path.relpath(item.path)}."
    return f"{printable(f'Saved: {command}')}\n{printable(keep)}"
