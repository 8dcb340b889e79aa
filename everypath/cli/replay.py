"""`everypath replay`: step a counterexample or a trace through the machines.

The file never chooses what is imported: that is the TARGET, the project's own targets, or something bundled.
"""

import argparse
import json
import shlex
import sys
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from everypath.checker import report
from everypath.checker.replay import replay
from everypath.checker.result import Scene
from everypath.checker.saved import Saved
from everypath.checker.story import input_scene
from everypath.checker.values import printable, show
from everypath.cli import project, targets
from everypath.cli.exits import Exit, UsageError
from everypath.runtime.formats import TRACE, FormatError
from everypath.runtime.playback import Playback, Played
from everypath.specs import BUNDLED

BUNDLED_SYSTEMS = {"client": "everypath.machines.client:client"}
_NO_PROOF = "Only `everypath check` can show that no other run fails."


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="TRACE", help="a counterexample from `check --save`, or a trace")
    targets.add_arguments(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print a line of JSON for each move, and one with the verdict")
    add("--step", action="store_true", help="wait for Enter after each move")
    parser.add_argument("--quiet", action="store_true", help="print only the verdict")


def execute(args: argparse.Namespace) -> Exit:
    try:
        file = args.file.open("rb")
    except OSError as error:
        raise UsageError(printable(f"cannot read {args.file}: {error.strerror}")) from None
    try:
        with file:
            head = _head(file)
            if TRACE.encode() in head[-1] and b'"scenes"' not in head[-1]:
                return _replay_trace(Playback(chain(head, file)), args)
            return _replay_counterexample(Saved.load(b"".join(head) + file.read()), args)
    except FormatError as error:
        raise UsageError(printable(f"{args.file}: {error}")) from None


def _head(file: BinaryIO) -> list[bytes]:
    """The lines up to the first that is not blank."""
    lines = []
    for line in file:
        lines.append(line)
        if text := line.removeprefix(BOM_UTF8).strip():
            if not text.startswith(b"{"):
                raise FormatError("it is neither a trace nor a counterexample, which are JSON in UTF-8")
            return lines
    raise FormatError("it is empty")


def _replay_counterexample(saved: Saved, args: argparse.Namespace) -> Exit:
    bundled = [name for name, target in BUNDLED.items() if target == saved.target]
    places = targets.named(args) or bundled or project.settings().targets
    spec = targets.find_spec(places, saved.spec, saved.target, saved.settings, args.set)
    if spec is None:
        raise _not_found(f"spec {saved.spec!r}", args, saved.target or "TARGET")
    with targets.users_code(spec.name, FormatError):
        replayed = replay(spec, saved.counterexample)
    found = replayed.counterexample
    for number, scene in enumerate(() if args.quiet else replayed.scenes):
        _show(args, scene, number, report.scene_text(number, scene, found.loop if found else None))
    if found:
        text = f"{report.ending_text(found)}\n" + printable(f'"{found.property}" is broken.')
    elif replayed.verdict == "holds":
        text = f"These moves no longer break any property. {_NO_PROOF}"
    else:
        move = saved.counterexample.scenes[len(replayed.scenes)].title
        text = printable(f"Move {len(replayed.scenes)} ({move}) can no longer be made. {_NO_PROOF}")
    broken = {"property": found and found.property, "cause": found and found.cause}
    _conclude(args, text, spec=spec.name, verdict=replayed.verdict, moves=max(len(replayed.scenes) - 1, 0), **broken)
    return Exit.FAILED if found else Exit.OK


def _replay_trace(playback: Playback, args: argparse.Namespace) -> Exit:
    header = playback.header
    bundled = [BUNDLED_SYSTEMS[header.system]] if header.system in BUNDLED_SYSTEMS else []
    if places := targets.named(args):
        system = targets.find_system(places, header.system, header.members, args.set, exactly=False)
    else:
        system = targets.find_system(bundled, header.system, header.members, args.set, exactly=True)
        system = system or targets.find_system(
            project.settings().targets, header.system, header.members, args.set, exactly=False
        )
    if system is None:
        raise _not_found(f"system or machine {header.system!r}", args, "TARGET")
    inputs, last = 0, None
    for last in _guarded(playback.play(system)):
        if last.input != "end":
            inputs += 1
            if not args.quiet:
                scene = input_scene(header.system, last)
                _show(args, scene, last.line, report.scene_text(last.line, scene))
    if last is None:
        raise FormatError("it is cut off after its first line")
    if last.differs:
        field, then, now = last.differs
        lines = (f"Line {last.line} differs in its {field}.", f"  recorded: {show(then)}", f"  now:      {show(now)}")
        text = "\n".join(map(printable, lines))
    else:
        text = f"{inputs:,} input{'s' * (inputs != 1)} did exactly what the trace says."
        if last.input != "end":
            text += f" It stops at line {last.line} with no end mark: it is cut off, or its process died or still runs."
    verdict = "differs" if last.differs else "reproduced"
    _conclude(
        args, text, system=header.system, verdict=verdict, inputs=inputs, line=last.line, whole=last.input == "end"
    )
    return Exit.FAILED if last.differs else Exit.OK


def _guarded(played: Iterator[Played]) -> Iterator[Played]:
    """Keep what handlers print off standard output, where it would spoil the JSON."""
    out = sys.stdout
    try:
        sys.stdout = sys.stderr
        for one in played:
            sys.stdout = out
            yield one
            sys.stdout = sys.stderr
    finally:
        sys.stdout = out


def _not_found(what: str, args: argparse.Namespace, target: str) -> UsageError:
    if places := targets.named(args):
        return UsageError(printable(f"there is no {what} in {', '.join(places)}"))
    command = shlex.join(["everypath", "replay", str(args.file), target])
    return UsageError(printable(f"a file cannot choose the code that is run, so say where the {what} is: {command}"))


def _show(args: argparse.Namespace, scene: Scene, number: int, text: str) -> None:
    if args.json:
        print(json.dumps({"number": number, **msgspec.to_builtins(scene)}))
    elif text:
        print(text, flush=args.step)
        if args.step:
            sys.stdin.readline()


def _conclude(args: argparse.Namespace, text: str, **fields: Any) -> None:
    print(json.dumps(fields) if args.json else text)
