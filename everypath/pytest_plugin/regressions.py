"""Saved counterexamples and traces as tests. Each is `everypath replay`, and passes if that does."""

import os
from collections.abc import Iterator
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from io import StringIO
from pathlib import Path

import pytest

from everypath.checker.saved import Saved
from everypath.cli import main
from everypath.pytest_plugin.reports import save_folder
from everypath.runtime.formats import FormatError
from everypath.testing.failure import SpecFailure


def collect(parent: pytest.Collector, path: Path) -> pytest.Collector | None:
    if path.parent.resolve() == save_folder(parent.config).resolve() and not parent.session.isinitpath(path):
        return None
    return _File.from_parent(parent, path=path)


class _File(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield _Replay.from_parent(self, name="replay")


class _Replay(pytest.Item):
    def runtest(self) -> None:
        arguments = ["replay", str(self.path), *self._targets()]
        with chdir(self.config.rootpath), redirect_stdout(StringIO()) as output, redirect_stderr(output):
            code = main(arguments)
        if code:
            raise SpecFailure(output.getvalue().rstrip())
        self.add_report_section("call", "everypath", output.getvalue())

    def reportinfo(self) -> tuple[os.PathLike[str], int, str]:
        return self.path, 0, self.path.name

    def _targets(self) -> list[str]:
        """The test file that this file is named after, if it has the spec. With none, the project's targets."""
        name = f"{self.path.name.partition('.')[0]}.py"
        beside = [folder / name for folder in self.path.parents[:2] if (folder / name).is_file()]
        if not (beside and name.startswith("test_")):
            return []
        module = pytest.Module.from_parent(self.session, path=beside[0]).obj
        with suppress(FormatError):  # It is a trace, or `replay` will say what is wrong with it.
            maker = Saved.load(self.path.read_bytes()).target.rpartition(":")[2]
            if maker:
                return [f"{module.__name__}:{maker}"] if hasattr(module, maker) else []
        return [module.__name__]
