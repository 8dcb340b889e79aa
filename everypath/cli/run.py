"""`everypath run`: one run of Codex, with the user's own set-up."""

import argparse
import json
import os
import sys
from typing import TextIO, get_args

from everypath.checker.values import printable
from everypath.cli.exits import Exit, UsageError
from everypath.machines.terms import Access
lazy from everypath.adapters.codex import LATER, Codex, CodexError, CodexNotFound, RunResult
lazy from everypath.cli.following import Follower
lazy from everypath.cli.screen import Screen
lazy from everypath.cli.transcript import JsonTranscript, Transcript

PROMPT_LIMIT = 1 << 20
"""The most characters that Codex takes in one message."""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", metavar="PROMPT", help="what to ask; - reads it from standard input")
    add("--codex", metavar="PATH", help="by default, the codex on PATH, else the bundled one")
    add("--cwd", metavar="DIR", help="where Codex works; by default, here, or where the thread did")
    add("--thread", metavar="ID", help="go on with this thread")
    add("--goal", action="store_true", help="make PROMPT a goal, and follow all of its turns")
    add("--access", choices=get_args(Access.__value__), default="read-only", help="by default, read-only")
    add("--json", action="store_true", help="print a line of JSON for each event, and last one for the result")
    parser.epilog = (
        "Approvals are asked for on a terminal, and declined without one. "
        "Ctrl-C stops the run, and a second one kills Codex."
    )


def execute(args: argparse.Namespace) -> Exit:
    try:
        return _run(args)
    except (UsageError, KeyboardInterrupt) as error:
        if args.json:
            end = {"outcome": "failed", "error": str(error)} if error.args else {"outcome": "cancelled", "error": None}
            print(json.dumps({"type": "RunResult", "text": "", "thread": args.thread, **end}))
        raise


def _run(args: argparse.Namespace) -> Exit:
    terminal = _terminal(args.prompt)
    kind = JsonTranscript if args.json else Transcript
    transcript = kind(Screen(sys.stdout), Screen(sys.stderr), cards_are_asked=terminal is not None)
    try:
        client = Codex(args.codex, access=args.access, on_request=lambda card: LATER if terminal else "decline")
        if args.cwd is not None and not os.path.isdir(os.path.expanduser(args.cwd)):
            raise ValueError(f"--cwd {args.cwd!r} is not a directory")
        prompt = _prompt(args.prompt)
        with Follower(transcript, terminal) as follower, client as codex:
            thread = codex.thread(args.thread, cwd=args.cwd)
            result = follower.follow(codex, lambda: thread.pursue(prompt) if args.goal else thread.run(prompt))
    except (CodexError, OSError, ValueError) as error:
        raise UsageError(printable(str(error))) from None
    if follower.stopped:
        return Exit.STOPPED
    if follower.fault:
        print(printable(f"everypath: the run was stopped, since it cannot be shown: {follower.fault}"), file=sys.stderr)
        return Exit.FAILED
    return Exit.USAGE if isinstance(result.error, CodexNotFound) else _verdict(result, args.goal)


def _verdict(result: RunResult, pursued: bool) -> Exit:
    reached = not pursued or result.goal is None or result.goal.status == "complete"
    return Exit.OK if result.outcome == "completed" and reached else Exit.FAILED


def _prompt(given: str) -> str:
    if given == "-":
        try:
            with open(0, encoding="utf-8-sig", closefd=False) as file:
                given = file.read(PROMPT_LIMIT + 1)
        except (OSError, UnicodeDecodeError) as error:
            raise ValueError(f"the prompt cannot be read from standard input: {error}") from None
    if not given.strip():
        raise ValueError("the prompt is empty")
    if len(given) > PROMPT_LIMIT:
        raise ValueError(f"the prompt is longer than Codex's limit of {PROMPT_LIMIT:,} characters")
    return given


def _terminal(prompt: str) -> TextIO | None:
    """Standard input's. If that brings the prompt, the user is where standard error goes."""
    descriptor = next(filter(os.isatty, (0, 2) if prompt == "-" else (0,)), None)
    return None if descriptor is None else open(descriptor, "w", encoding=sys.stderr.encoding, closefd=False)
