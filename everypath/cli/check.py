"""`everypath check`"""

import argparse

import msgspec

from everypath.checker.run import check
from everypath.cli import targets
from everypath.cli.exits import Exit


def configure(parser: argparse.ArgumentParser) -> None:
    targets.add_arguments(parser)
    parser.add_argument("--no-reduce", action="store_true", help="turn off symmetry and partial-order reduction")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each spec")
    parser.add_argument("--max-states", type=int)
    parser.add_argument("--max-seconds", type=float)


def execute(args: argparse.Namespace) -> Exit:
    verdicts = set()
    for spec in targets.load_specs(args):
        with targets.users_code(spec.name):
            result = check(spec, max_states=args.max_states, max_seconds=args.max_seconds, reduce=not args.no_reduce)
        print(msgspec.json.encode(result).decode() if args.json else result, flush=True)
        verdicts.add(result.verdict)
    return Exit.FAILED if "fail" in verdicts else Exit.INCOMPLETE if "incomplete" in verdicts else Exit.OK
