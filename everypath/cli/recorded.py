"""The moves in a saved counterexample or a trace, for `everypath draw`."""

import argparse
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import msgspec

from everypath.checker.result import Counterexample, Scene
from everypath.checker.saved import Saved
from everypath.checker.values import printable
from everypath.cli import replay
from everypath.cli.exits import Exit, UsageError
from everypath.runtime.formats import COUNTEREXAMPLE, FormatError

_HEAD = 200


def load(path: Path, code: argparse.Namespace) -> Counterexample | list[Scene]:
    """A counterexample holds its own story. A trace holds only inputs and results, so it is replayed."""
    with path.open("rb") as file:
        if COUNTEREXAMPLE.encode() in (head := file.read(_HEAD)):
            try:
                return Saved.load(head + file.read()).counterexample
            except FormatError as error:
                raise UsageError(printable(f"{path}: {error}")) from None
    with redirect_stdout(StringIO()) as output:
        ending = replay.execute(argparse.Namespace(**vars(code), file=path, json=True, step=False, quiet=False))
    if ending != Exit.OK:
        raise UsageError(printable(f"{path}: the machines no longer do what it says; `everypath replay` shows where"))
    return [msgspec.json.decode(line, type=Scene) for line in output.getvalue().splitlines()[:-1]]
