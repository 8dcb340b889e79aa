"""`everypath demo`: check the bundled machines, draw them, and let them drive real Codex."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from io import StringIO

from everypath.checker.values import printable
from everypath.cli.exits import Exit, UsageError
from everypath.cli.screen import BOLD, GREEN, Screen
from everypath.runtime.extras import install_command
from everypath.specs import QUICK
lazy from everypath.adapters.codex import CodexError
lazy from everypath.checker.run import check
lazy from everypath.cli import draw, targets
lazy from everypath.cli.demo_turns import drive_codex

_NEEDS = {"codex_cli_bin": ("codex", "the bundled Codex"), "pygraphviz": ("draw", "Graphviz")}


class DemoFailed(Exception):
    """A part did not do what the demo says of it."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It writes diagrams/ here. It needs no key, and leaves your own Codex and its home alone."


def execute(args: argparse.Namespace) -> Exit:
    if missing := dict(need for module, need in _NEEDS.items() if find_spec(module) is None):
        raise UsageError(f"the demo needs {' and '.join(missing.values())}: {install_command(*missing)}")
    screen = Screen(sys.stdout)
    try:
        screen.line("1. Checking every interleaving of the bundled specs, at small bounds", BOLD)
        _check(screen)
        screen.line("\n2. Drawing the machines", BOLD)
        _draw(screen)
        screen.line("\n3. The same machines drive real Codex; only its model is scripted", BOLD)
        drive_codex(screen)
    except (DemoFailed, CodexError) as error:
        screen.end_line()
        print(printable(f"everypath: the demo failed: {error}"), file=sys.stderr)
        return Exit.FAILED
    screen.line("\nAll of it worked. Next: `everypath check --bundled`, or `everypath run PROMPT`.", GREEN)
    return Exit.OK


def _check(screen: Screen) -> None:
    for spec in targets.load_specs(_arguments("check", list(QUICK.values()))):
        result = check(spec)
        if result.verdict != "pass":
            screen.line(str(result))
            raise DemoFailed(f"the spec {spec.name} did not pass")
        screen.line(f"  {spec.name}: pass, {len(result.properties)} properties in {result.states:,} states")


def _draw(screen: Screen) -> None:
    with redirect_stdout(StringIO()) as said:
        draw.execute(_arguments("draw", ["--bundled"]))
        if draw.execute(_arguments("draw", ["--bundled", "--check"])) != Exit.OK:
            raise DemoFailed("the diagrams that were just drawn are not up to date")
    screen.line(f"  diagrams/ has each as SVG, DOT and Mermaid. {said.getvalue().splitlines()[-1]}")


def _arguments(command: str, words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser()
    import_module(f"everypath.cli.{command}").configure(parser)
    return parser.parse_args(words)
