"""`everypath draw`: write each machine's diagrams, or check that they are up to date."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from everypath.checker.values import printable
from everypath.cli import drawn, targets
from everypath.cli.exits import Exit, UsageError
from everypath.render.files import SUFFIXES, Diagram, diagrams, leftovers
from everypath.render.markdown import Page
from everypath.runtime.errors import EverypathError

DEFAULT_FORMATS = ("dot", "mermaid", "svg")


def configure(parser: argparse.ArgumentParser) -> None:
    targets.add_arguments(parser)
    parser.epilog = (
        "A TARGET that ends in .md is a Markdown file whose marked blocks are refreshed. "
        "Then files are drawn only if --out or --format is given."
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
            _write(file.path, content)
        for path in unwanted:
            path.unlink()
    except (EverypathError, OSError) as error:
        raise UsageError(printable(str(error))) from None
    _say([f"wrote {file.path}" for file in stale] + [f"removed {path}" for path in unwanted])
    _say([f"Up to date: {len(wanted)} file{'s' * (len(wanted) != 1)}."])
    return Exit.OK


def _plan(args: argparse.Namespace) -> tuple[list[Diagram | Page], list[Path]]:
    """The files that there should be, and those that there should no longer be."""
    found = drawn.load(args)
    pages = [Page(path, found.subjects) for path in found.pages]
    wanted: list[Diagram | Page] = [page for page in pages if page.blocks]
    if found.pages_named:
        if not wanted:
            names = ", ".join(map(str, found.pages))
            raise UsageError(printable(f"{names}: no block is marked with <!-- everypath: diagram NAME -->"))
        if not (args.out or args.format):
            return wanted, []
    folder, formats = args.out or Path("diagrams"), dict.fromkeys(args.format or DEFAULT_FORMATS)
    unwanted = leftovers(folder, found.subjects, found.whole, found.project)
    return [*diagrams(found.subjects, folder, formats), *wanted], unwanted


def _write(path: Path, content: bytes) -> None:
    """A full disk or Ctrl-C leaves the old file whole."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".everypath-") as scratch:
        draft = Path(scratch, "draft")
        draft.write_bytes(content)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _say(lines: Sequence[str]) -> None:
    sys.stdout.writelines(f"{printable(line)}\n" for line in lines)
