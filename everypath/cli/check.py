"""`everypath check`"""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
lazy import shlex

import msgspec

from everypath.checker.result import Result
from everypath.checker.spec import Spec
from everypath.checker.values import printable
from everypath.checker.verdicts import unfired_in_all
from everypath.cli import targets
from everypath.cli.arguments import positive, size
from everypath.cli.exits import Exit, UsageError
from everypath.cli.jobs import Job, Limits, Walks
from everypath.cli.scheduling import run_jobs
from everypath.cli.status import StatusLine
from everypath.runtime.values import replace
lazy from everypath.checker.report import unfired_text
lazy from everypath.cli.saver import Saver
lazy from everypath.render import html_report

_DEPTH = 1000


def configure(parser: argparse.ArgumentParser) -> None:
    targets.add_arguments(parser)
    add = parser.add_argument
    add("--no-reduce", action="store_true", help="turn off symmetry and partial-order reduction")
    add("--json", action="store_true", help="print a line of JSON for each spec")
    add("--save", type=Path, metavar="PATH", help="write each counterexample to this folder, or to this .json file")
    add("--html", type=Path, metavar="FILE", help="also write a report, with diagrams, as one page")
    add = parser.add_argument_group("limits", "for each spec; one that reaches a limit is incomplete").add_argument
    add("--max-states", type=positive(int), metavar="N")
    add("--max-seconds", type=positive(float), metavar="S")
    add("--max-memory", type=size, metavar="SIZE", help="such as 500M or 4G; by default, 80%% of what is free")
    add = parser.add_argument_group(
        "random walks", "for a model that is too large to search; never a pass"
    ).add_argument
    add("--walks", type=positive(int), metavar="N", help="take this many walks instead of searching")
    add("--depth", type=positive(int), metavar="N", help=f"the most states in a walk; by default, {_DEPTH}")
    add("--seed", type=int, action="append", metavar="N", help="by default, 0; repeat it for a job with each")
    add = parser.add_argument_group("several jobs").add_mutually_exclusive_group().add_argument
    add("--jobs", type=positive(int), metavar="N", help="how many to run at once; by default, one for each CPU")
    add("--cluster", metavar="ADDRESS", help="run them on the Dask cluster whose scheduler is there")


def execute(args: argparse.Namespace) -> Exit:
    work = _work(args)
    saver = None
    if args.save:
        saver = Saver(args.save, len(work))
    if args.html and (args.html.is_dir() or not args.html.parent.is_dir()):
        raise UsageError(printable(f"--html: {args.html} is not a file in a folder that exists"))
    status, checked = StatusLine(len(work)), []
    try:
        with closing(run_jobs(work, args, status)) as results:
            for (job, spec), title, result in zip(work, _titles(work), results, strict=True):
                status.clear()
                checked.append((spec, replace(result, spec=title)))
                saved = None
                try:
                    if saver and result.counterexample:
                        saved = saver.save(title, result.spec, job.recipe, result.counterexample)
                finally:
                    shown = replace(result, unfired=()) if len(work) > 1 else result
                    print(_json(job, result, saved) if args.json else _text(job, title, shown, saved), flush=True)
    except KeyboardInterrupt:
        status.clear()
        print(f"everypath: stopped ({status.text()})", file=sys.stderr)
        raise
    finally:
        status.clear()
    if args.html:
        _write_page(args.html, checked)
    verdicts = Counter(result.verdict for _, result in checked)
    if len(work) > 1 and not args.json:
        if unfired := unfired_in_all([result for _, result in checked]):
            print(unfired_text(unfired))
        print(f"{len(work)} checked: " + ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items()))
    return Exit.FAILED if verdicts["fail"] else Exit.INCOMPLETE if verdicts["incomplete"] else Exit.OK


def _work(args: argparse.Namespace) -> list[tuple[Job, Spec]]:
    if not args.walks and (args.seed or args.depth):
        raise UsageError("--seed and --depth are for random walks; give --walks too")
    limits = Limits(args.max_states, args.max_seconds, args.max_memory)
    seeds = dict.fromkeys(args.seed or [0])
    walks = [Walks(args.walks, args.depth or _DEPTH, seed) if args.walks else None for seed in seeds]
    recipes = targets.load_recipes(args)
    return [(Job(recipe, limits, not args.no_reduce, way), spec) for recipe, spec in recipes for way in walks]


def _titles(work: Sequence[tuple[Job, Spec]]) -> list[str]:
    """Each spec's name, with what tells it from others of that name."""
    names, titles = Counter(spec.name for _, spec in work), []
    for job, spec in work:
        details = [f"{name}={value}" for name, value in job.recipe.settings.items()]
        details += [f"seed {job.walks.seed}"] if job.walks else []
        titles.append(f"{spec.name} ({', '.join(details)})" if details and names[spec.name] > 1 else spec.name)
    return titles


def _json(job: Job, result: Result, saved: Path | None) -> str:
    more = {"target": job.recipe.target, "settings": job.recipe.settings, "seed": job.walks and job.walks.seed}
    fields = {name: value for name, value in msgspec.to_builtins(result).items() if name != "fired"}
    return json.dumps(fields | more | {"saved": saved and str(saved)})


def _text(job: Job, title: str, result: Result, saved: Path | None) -> str:
    report = str(replace(result, spec=title))
    if saved is None:
        return report
    return f"{report}\n" + printable(f"Saved: everypath replay {shlex.join([str(saved), job.recipe.target])}")


def _write_page(path: Path, checked: list[tuple[Spec, Result]]) -> None:
    try:
        path.write_text(html_report(checked), encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise UsageError(printable(f"--html: cannot write {path}: {error.strerror}")) from None
