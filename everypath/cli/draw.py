"""`everypath draw`: write each machine's diagrams, or check that they are up to date."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from everypath.adapters.private_files import replace_file
from everypath.checker.values import printable
from everypath.cli import drawn, targets
from everypath.cli.exits import Exit, UsageError
from everypath.render.files import SUFFIXES, Diagram, diagrams, leftovers, sequence_charts
from everypath.render.markdown import Page
from everypath.runtime.errors import EverypathError
lazy from everypath.cli import recorded

DEFAULT_FORMATS = ("dot", "mermaid", "svg")
CHART_FORMATS = ("mermaid", "svg")


def configure(parser: argparse.ArgumentParser) -> None:
    targets.add_arguments(parser)
    parser.epilog = (
        "A TARGET that ends in .md is a Markdown file whose marked blocks are refreshed. "
        "Then files are drawn only if --out or --format is given. "
        "One that is a saved counterexample or a trace is drawn as a sequence chart."
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="by default, diagrams")
    parser.add_argument(
        "--format",
        action="append",
        choices=list(SUFFIXES),
        help=f"may be repeated; by default, {', '.join(DEFAULT_FORMATS)}",
    )
    parser.add_argument(
        "--check", action="store_true", help="write nothing, and fail if a file is stale, missing or left over"
    )


def execute(args: argparse.Namespace) -> Exit:
    try:
        wanted, unwanted = _plan(args)
        stale = [file for file in wanted if not file.is_current()]
        if args.check and (stale or unwanted):
            _say([f"{'stale' if file.path.exists() else 'missing'}: {file.path}" for file in stale])
            _say([f"left over: {path}" for path in unwanted])
            _say(["Run `everypath draw` again without --check to bring them up to date."])
            return Exit.FAILED
        # Everything is drawn first, so that a refusal changes nothing.
        for file, content in [(file, file.render()) for file in stale]:
            _write(file, content)
        for path in unwanted:
            path.unlink()
    except (EverypathError, OSError) as error:
        raise UsageError(printable(str(error))) from None
    _say([f"wrote {file.path}" for file in stale] + [f"removed {path}" for path in unwanted])
    _say([f"Up to date: {len(wanted)} file{'s' * (len(wanted) != 1)}."])
    return Exit.OK


def _plan(args: argparse.Namespace) -> tuple[Sequence[Diagram | Page], list[Path]]:
    """The files that there should be, and those that there should no longer be."""
    code, pages, runs = drawn.sort(args)
    folder = args.out or Path("diagrams")
    if folder.is_file():
        raise UsageError(printable(f"--out takes a folder, and {folder} is a file"))
    if runs:
        if pages or len({path.stem.casefold() for path in runs}) < len(runs):
            raise UsageError("draw traces in a command of their own, with no Markdown and no two of the same name")
        return [chart for path in runs for chart in _charts(path, code, folder)], []
    found = drawn.load(code)
    paths = dict.fromkeys(pages or (drawn.configured_pages() if found.project else ()))
    marked = [page for path in paths if (page := Page(path, found.subjects)).blocks]
    if pages and not marked:
        names = ", ".join(map(str, pages))
        raise UsageError(printable(f"{names}: no block is marked with <!-- everypath: diagram NAME -->"))
    if pages and not (args.out or args.format):
        return marked, []
    files = diagrams(found.subjects, folder, dict.fromkeys(args.format or DEFAULT_FORMATS))
    return [*files, *marked], leftovers(folder, found.subjects, found.whole, found.project)


def _charts(path: Path, code: argparse.Namespace, folder: Path) -> list[Diagram]:
    return sequence_charts(recorded.load(path, code), path.stem, folder, dict.fromkeys(code.format or CHART_FORMATS))


def _write(file: Diagram | Page, content: bytes) -> None:
    """A full disk or Ctrl-C leaves the old file whole."""
    path = file.path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    private = isinstance(file, Diagram) and file.private
    path.touch(0o600 if private else 0o666)
    mode = path.stat().st_mode
    replace_file(path, content)
    path.chmod(mode)


def _say(lines: Sequence[str]) -> None:
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)
