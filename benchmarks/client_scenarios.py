"""Every scenario of the fake Codex, for both blocking clients with their defaults, judged by the same rules."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from client import FAKE, fake, python, sdk_config

PATIENCE = 45
RESUMED = ("active_writer", "resume_unknown_enum")
STOPPED = ("silent", "interrupt_ignored", "interrupt_stale", "goal_stop", "steer_lost")
STEERED = ("steer_lost", "steer_race")
FAILING = ("no_response", "active_writer", "fatal_error_only", "crash_midturn")
TEXTS = {"giant_line": "x" * (16 << 20), "u2028": "a\u2028b\u2029c\u0085d"}
Seen = dict[str, Any]
"""What the client told its caller: `text` or `error`, whether a steer seemed `sent`, and when the run `ended`."""


def ours(name: str, log: str, seen: Seen) -> None:
    from everypath.adapters.codex import Codex, TextDelta, TurnStarted

    with Codex(FAKE, env=fake(name, 100) | {"FAKE_LOG": log}) as codex:
        run, receipt = codex.thread("thread-1" if name in RESUMED else None).run("go"), None
        if name in STEERED + STOPPED:
            next(event for event in run if isinstance(event, TextDelta if name in STOPPED else TurnStarted))
        if name in STEERED:
            receipt = run.steer("more")
        if name in STOPPED:
            time.sleep(0.2)
            run.stop()
        result = run.result()
        seen.update(text=result.text if result.outcome == "completed" else None, ended=time.time())
        seen["alive"] = bool(codex.pids)
        seen["sent"] = receipt and receipt.wait() == "delivered"


def theirs(name: str, log: str, seen: Seen) -> None:
    from openai_codex import Codex, CodexError

    with Codex(sdk_config(name, 100, FAKE_LOG=log)) as codex:
        turn = (codex.thread_resume("thread-1") if name in RESUMED else codex.thread_start()).turn("go")
        if name in STEERED:
            with suppress(CodexError):
                seen["sent"] = bool(turn.steer("more"))
        if name in STOPPED:
            time.sleep(0.2)
            turn.interrupt()
        result = turn.run()
        seen.update(text=result.final_response if result.status.value == "completed" else None, ended=time.time())
        seen["alive"] = True


def fault(name: str, seen: Seen, log: list[dict[str, Any]]) -> str | None:
    said = [row["message"] for row in log if row["kind"] == "out"]
    replies = [row["message"] for row in log if row["kind"] == "reply"]
    if any(map(lives, (row["pid"] for row in log if row["kind"] == "child"))):
        return "leaves a process"
    if name in FAILING:
        return "reports success" if seen.get("text") else None
    if "error" in seen:
        return f"raises {seen['error']}"
    if name in STOPPED:
        methods = [
            row["message"].get("method") for row in log if row["kind"] == "out" and row["at"] < seen["ended"] + 1
        ]
        if seen["alive"] and methods.count("turn/started") > methods.count("turn/completed"):
            return "leaves a turn running"
    elif seen["text"] != TEXTS.get(name, "done"):
        return f"gives the answer {seen['text']!r}"
    if name in STEERED:
        echoes = sum("more" in json.dumps(message) for message in said if message.get("method") == "item/completed")
        if echoes != bool(seen.get("sent")):
            return "takes a lost message for sent"
    for reply in replies:
        result = reply.get("result") or {}
        if result.get("decision") == "accept":
            return "approves unasked"
        if (name == "elicitation" and "action" not in result) or (name == "unknown_request" and "error" not in reply):
            return "sends an invalid reply"
    return None


def lives(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def trial(side: str, name: str) -> str | None:
    with TemporaryDirectory() as folder:
        log = Path(folder, "log")
        try:
            output = subprocess.check_output([sys.executable, __file__, side, name, log], timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            return "hangs"
        return fault(name, json.loads(output), [json.loads(line) for line in log.read_text().split("\n") if line])


def report() -> Iterator[str]:
    names = [line.partition(":")[0] for line in python(FAKE, "--list").splitlines()]
    with ThreadPoolExecutor(4) as pool:
        trials = {name: [pool.submit(trial, side, name) for side in ("ours", "theirs")] for name in names}
    faults = {name: [future.result() for future in pair] for name, pair in trials.items()}
    right = [sum(pair[side] is None for pair in faults.values()) for side in (0, 1)]
    yield f"{f'scenarios that end rightly, of {len(names)}':<58}{right[0]:>10}{right[1]:>10}"
    for name, pair in faults.items():
        yield from (f"  {name}: {who} {what}" for who, what in zip(("everypath", "the SDK"), pair, strict=True) if what)


def main(side: str, name: str, log: str) -> None:
    seen: Seen = {}
    try:
        (ours if side == "ours" else theirs)(name, log, seen)
    except Exception as error:
        seen["error"] = type(error).__name__
    print(json.dumps(seen))


if __name__ == "__main__":
    main(*sys.argv[1:])
