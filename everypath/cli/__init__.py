"""The `everypath` command. Each subcommand is a module with `configure` and `execute`, imported when it is named."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import TextIOWrapper
from typing import NoReturn

from everypath import __version__
from everypath.cli.exits import Exit, UsageError

COMMANDS = {
    "demo": "check and draw the bundled machines, then drive real Codex with a scripted model",
    "check": "search every interleaving of a spec",
    "replay": "step a saved counterexample or a trace through the machines",
    "conform": "say whether a recording of Codex, or a log, is a behaviour of its model",
    "mutate": "break the machines in small ways, and list what no property notices",
    "draw": "write a diagram of each machine",
    "run": "give Codex a prompt and follow the run",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else list(argv)
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the locale has no letters for
    parser = _Parser(prog="everypath", description="Run, check and draw state machines.")
    parser.add_argument("--version", action="version", version=f"everypath {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    subparsers = {name: commands.add_parser(name, help=text, description=text) for name, text in COMMANDS.items()}
    try:
        if not argv:
            parser.print_help(sys.stderr)
            return Exit.USAGE
        if argv[0] not in COMMANDS:
            parser.parse_args(argv)
        command = import_module(f"everypath.cli.{argv[0]}")
        command.configure(subparsers[argv[0]])
        return int(command.execute(subparsers[argv[0]].parse_intermixed_args(argv[1:])))
    except UsageError as error:
        print(f"everypath: {error}", file=sys.stderr)
        return Exit.USAGE
    except KeyboardInterrupt:
        return Exit.STOPPED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Keep Python from complaining as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return Exit.FAILED
