"""`everypath conform`"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec

from everypath.checker.conformance import Conformance, conform
from everypath.checker.values import printable
from everypath.cli import targets
from everypath.cli.exits import Exit, UsageError
from everypath.runtime.formats import FormatError
lazy from everypath.testing.recordings import conform_recording

_EXITS = {"conforms": Exit.OK, "uncovered": Exit.INCOMPLETE, "violates": Exit.FAILED}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="RECORDING", help="a recording of Codex's wire, or with --spec a log")
    add("--json", action="store_true", help="print a line of JSON for each file")
    add = parser.add_argument_group("a log and a spec of your own").add_argument
    add("--spec", metavar="TARGET", help="a file, a module or file.py:name that gives one spec")
    add("--read", metavar="FILE.py:NAME", help="the function from a line to its events")
    add("--set", action="append", default=[], metavar="NAME=VALUE", help="set a parameter of the spec's function")


def execute(args: argparse.Namespace) -> Exit:
    judge = _own(args) if args.spec or args.read or args.set else conform_recording
    exits = set()
    for file in args.files:
        try:
            with targets.users_code(str(file), FormatError, OSError):
                found = judge(file)
        except (FormatError, OSError) as error:
            print(printable(f"everypath: {file}: {getattr(error, 'strerror', None) or error}"), file=sys.stderr)
            exits.add(Exit.USAGE)
            continue
        fields = {"file": str(file), **msgspec.to_builtins(found)}
        print(json.dumps(fields) if args.json else printable(f"{file}: {found}"), flush=True)
        exits.add(_EXITS[found.verdict])
    return next(code for code in (Exit.USAGE, Exit.FAILED, Exit.INCOMPLETE, Exit.OK) if code in exits)


def _own(args: argparse.Namespace) -> Callable[[Path], Conformance]:
    if not (args.spec and args.read):
        raise UsageError("a log of your own needs both --spec and --read")
    specs = targets.load_specs(argparse.Namespace(targets=[args.spec], bundled=False, set=args.set))
    if len(specs) > 1:
        raise UsageError(printable(f"--spec: {args.spec} gives {len(specs)} specs; name one, as in file.py:name"))
    place, members = targets.values_in(args.read)
    if place == args.read or not callable(read := next(iter(members.values()))):
        raise UsageError(printable(f"--read takes a function, as in file.py:name, not {args.read}"))
    return partial(conform, specs[0], read=read)
