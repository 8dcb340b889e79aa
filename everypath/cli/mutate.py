"""`everypath mutate`"""

import argparse
import json
import os
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import msgspec

import everypath.specs
from everypath.checker.components import ForeignMachine
from everypath.checker.mutation.mutants import Mutant, mutants
from everypath.checker.spec import Spec
from everypath.checker.values import printable
from everypath.cli import targets
from everypath.cli.arguments import positive
from everypath.cli.exits import Exit, UsageError
from everypath.cli.trials import Fate, Trials

_WORLD = f"{Path(everypath.specs.__file__).parent}{os.sep}"


def configure(parser: argparse.ArgumentParser) -> None:
    targets.add_arguments(parser)
    add = parser.add_argument
    add("--only", action="append", metavar="TEXT", help="take only the mutants whose name holds this; may be repeated")
    add("--fail-under", type=_percent, default=100, metavar="PERCENT", help="how many must be killed; by default, all")
    add("--json", action="store_true", help="print a line of JSON for each mutant, and one with the totals")
    add = parser.add_argument_group("limits", "for each mutant in each spec; reaching one is not a kill").add_argument
    add("--max-states", type=positive(int), metavar="N", help="by default, 10 times the spec's own, and 100,000 more")
    add("--max-seconds", type=positive(float), metavar="S", help="by default, 30 times the spec's own, and 60 more")
    add = parser.add_argument_group("several jobs").add_mutually_exclusive_group().add_argument
    add("--jobs", type=positive(int), metavar="N", help="how many to run at once; by default, one for each CPU")
    add("--cluster", metavar="ADDRESS", help="run them on the Dask cluster whose scheduler is there")


def execute(args: argparse.Namespace) -> Exit:
    recipes = targets.load_recipes(args)
    chosen = _choose([spec for _, spec in recipes], args.only)
    trials = Trials(chosen, args)
    for recipe, spec in recipes:
        result = trials.add(recipe, spec)
        if result.verdict != "pass":
            why = f"The spec {spec.name!r} must pass before a mutant's failure can mean anything."
            print(json.dumps(msgspec.to_builtins(result)) if args.json else f"{result}\n{printable(why)}")
            return Exit.FAILED if result.verdict == "fail" else Exit.INCOMPLETE
    counts = Counter[str]()
    with closing(trials.fates()) as fates:
        for mutant, fate in fates:
            counts[fate.verdict] += 1
            if args.json or fate.verdict != "killed":
                print(_json(mutant, fate) if args.json else _text(mutant, fate), flush=True)
    total, killed, unsure = counts.total(), counts["killed"], counts["incomplete"]
    if not total:
        raise UsageError(_nothing(args.only))
    if args.json:
        print(json.dumps({"mutants": total, "killed": killed, "survived": counts["survived"], "incomplete": unsure}))
    else:
        score = f"{1000 * killed // total / 10:g}%"
        print(f"{total:,} mutants: {killed:,} killed ({score}), {counts['survived']:,} survived, {unsure:,} incomplete")
    needed = args.fail_under * total
    return Exit.OK if 100 * killed >= needed else Exit.INCOMPLETE if 100 * (killed + unsure) >= needed else Exit.FAILED


def _choose(specs: list[Spec], only: list[str] | None) -> dict[str, Mutant]:
    """Those of the machines that a spec covers, unless they are the bundled specs' own world."""
    machines = [machine for spec in specs for machine in spec.covered]
    chosen = {
        name: mutant
        for machine in machines
        for name, mutant in mutants(machine).items()
        if not mutant.rule.where.startswith(_WORLD) and (not only or any(text in name for text in only))
    }
    foreign = ", ".join(dict.fromkeys(repr(m.name) for m in machines if isinstance(m, ForeignMachine)))
    skipped = printable(f"a machine from `transitions` cannot be mutated: {foreign}")
    if not chosen:
        raise UsageError(f"{_nothing(only)}; {skipped}" if foreign else _nothing(only))
    if foreign:
        print(f"everypath: {skipped}", file=sys.stderr)
    return chosen


def _nothing(only: list[str] | None) -> str:
    return printable(f"no mutant's name holds {' or '.join(map(repr, only))}") if only else "there is nothing to mutate"


def _json(mutant: Mutant, fate: Fate) -> str:
    about = {"mutant": mutant.name, "operator": mutant.operator, "where": mutant.rule.where}
    return json.dumps(about | msgspec.to_builtins(fate))


def _text(mutant: Mutant, fate: Fate) -> str:
    where = mutant.rule.where.removeprefix(os.getcwd() + os.sep)
    return printable(f"{fate.verdict:10}  {mutant.name} ({where})" + (f": {fate.note}" if fate.note else ""))


def _percent(text: str) -> float:
    if not 0 <= (value := float(text)) <= 100:
        raise argparse.ArgumentTypeError(f"must be from 0 to 100, not {text!r}")
    return value
