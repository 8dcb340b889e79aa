"""The agent runtime beside bare SQLite, in calm and under SIGKILL and SIGSTOP: python benchmarks/agent.py

Both sides do the same durable work for a command: read the document, change it, store it with the next revision and
add a row of history. Afterwards the file is checked against what the workers were told.
"""

import argparse
import itertools
import multiprocessing
import os
import random
import signal
import sqlite3
import statistics
import struct
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec

from everypath.adapters.agent import (
    COMMAND_REFUSED,
    LOCK_LOST,
    AgentRuntime,
    AgentRuntimeError,
    Conversation,
    Refusal,
    SqliteCore,
    Task,
    ToolCall,
)

EXPIRY = 0.05
SIGNAL_EVERY = 0.05
LONGEST_PAUSE = 2 * EXPIRY
BACK_OFF = [0.001, 0.002, 0.005, 0.01, 0.015, 0.02, 0.025, 0.025, 0.025, 0.05, 0.05, 0.1]
"""The pauses of SQLite's own busy handler, which the bare side has."""
ACK = struct.Struct("qq")
"""A command's token, and its revision; or 0 if it was turned down for a lost lock."""
TOKENS_PER_WORKER = 10**9

Signals = Literal["random", "aimed"] | None
Acknowledge = Callable[[int, int], object]
Worker = Callable[[Path, Iterator[int], Acknowledge], None]


def mix(digest: int, token: int) -> int:
    return (digest * 1_000_003 + token) % (2**61 - 1)


def record(document: dict[str, Any], token: int) -> None:
    if not document["left"]:
        raise Refusal("that was all")
    document["left"] -= 1
    document["digest"] = mix(document["digest"], token)


class Tireless:
    """A provider that gives one command an answer. If that is turned down, it waits, inspects and gives it again."""

    def __init__(self, tokens: Iterator[int], acknowledge: Acknowledge) -> None:
        self.tokens, self.acknowledge = tokens, acknowledge

    def converse(self, task: Task) -> Conversation:
        for token in self.tokens:
            for pause in itertools.chain(BACK_OFF, itertools.repeat(BACK_OFF[-1])):
                [result] = yield [ToolCall("record", {"token": token})]
                if result.error == COMMAND_REFUSED:
                    return None
                if not result.error:
                    self.acknowledge(token, result.value["revision"])
                    break
                if result.error == LOCK_LOST:
                    self.acknowledge(token, 0)
                time.sleep(pause)
                [seen] = yield [ToolCall("inspect")]
                if not seen.value["document"]["left"]:
                    return None
        return None


def agent(path: Path, tokens: Iterator[int], acknowledge: Acknowledge) -> None:
    with SqliteCore(path, [record], lock_expiry_seconds=EXPIRY) as core:
        AgentRuntime(Tireless(tokens, acknowledge), core).run("")


def editor(path: Path, tokens: Iterator[int], acknowledge: Acknowledge) -> None:
    with SqliteCore(path, [record], busy_timeout_seconds=600) as core, suppress(Refusal):
        for token in tokens:
            acknowledge(token, core.edit("record", {"token": token}).revision)


def bare(path: Path, tokens: Iterator[int], acknowledge: Acknowledge) -> None:
    db = sqlite3.connect(path, timeout=600, isolation_level=None)
    db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")
    with suppress(Refusal):
        for token in tokens:
            with db:
                db.execute("BEGIN IMMEDIATE")
                revision, body = db.execute("SELECT revision + 1, body FROM project, document").fetchone()
                record(document := msgspec.json.decode(body), token)
                db.execute("UPDATE document SET body = CAST(? AS TEXT)", (msgspec.json.encode(document),))
                db.execute("UPDATE project SET revision = ?", (revision,))
                db.execute("INSERT INTO history VALUES (?, NULL, 'record', ?)", (revision, f'{{"token":{token}}}'))
            acknowledge(token, revision)


class Crew:
    """Worker processes. A token says which of them, counting those that were killed, gave the command."""

    def __init__(self, worker: Worker, path: Path, acks: int, size: int) -> None:
        self._worker, self._path, self._acks = worker, path, acks
        self._numbers = itertools.count()
        self._paused: dict[int, float] = {}
        self.signals: Counter[str] = Counter()
        self.alive: dict[int, multiprocessing.process.BaseProcess] = {}
        for _ in range(size):
            self._hire()

    def harass(self, dice: random.Random, aimed: bool) -> None:
        """Kill or pause any worker, most of whom are waiting their turn; or, if `aimed`, the last one to commit."""
        victim = dice.choice(list(self.alive))
        if aimed and (size := os.fstat(self._acks).st_size):
            victim = ACK.unpack(os.pread(self._acks, ACK.size, size - ACK.size))[0] // TOKENS_PER_WORKER
        if victim not in self.alive or victim in self._paused:
            return
        if dice.random() < 0.5:
            self._signal(victim, signal.SIGKILL)
            self.alive.pop(victim).join()
            self._hire()
        else:
            self._signal(victim, signal.SIGSTOP)
            self._paused[victim] = time.monotonic() + dice.uniform(0, LONGEST_PAUSE)

    def wake(self, now: float) -> None:
        for number in [number for number, until in self._paused.items() if until <= now]:
            del self._paused[number]
            self._signal(number, signal.SIGCONT)

    def _signal(self, number: int, kind: signal.Signals) -> None:
        if self.alive[number].is_alive() and (pid := self.alive[number].pid):
            os.kill(pid, kind)
            self.signals[kind.name] += 1

    def _hire(self) -> None:
        number = next(self._numbers)
        tokens = itertools.count(number * TOKENS_PER_WORKER)
        arguments = (self._path, tokens, lambda token, revision: os.write(self._acks, ACK.pack(token, revision)))
        self.alive[number] = multiprocessing.get_context("fork").Process(target=self._worker, args=arguments)
        self.alive[number].start()


class Trial(NamedTuple):
    rate: float
    cpu: float
    """The workers' CPU seconds for one command."""
    counts: Counter[str]


def workers_cpu() -> float:
    return os.times().children_user + os.times().children_system


def trial(worker: Worker, processes: int, commands: int, rows: int, signals: Signals, seed: int) -> Trial:
    """`rows` are ballast for the document, of about 50 bytes each."""
    ballast = [{"id": row, "name": f"row number {row}", "x": row / 8} for row in range(rows)]
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "acks"), "ab+", buffering=0) as acks:
        path = Path(folder, "project.db")
        SqliteCore(path, initial={"left": commands, "digest": 0, "ballast": ballast}).close()
        dice, began, cpu_before = random.Random(seed), time.monotonic(), workers_cpu()
        crew, next_signal = Crew(worker, path, acks.fileno(), processes), began
        try:
            while all(process.is_alive() for process in crew.alive.values()):
                time.sleep(0.005)
                crew.wake(now := time.monotonic())
                if signals and now >= next_signal:
                    crew.harass(dice, aimed=signals == "aimed")
                    next_signal = now + dice.expovariate(1 / SIGNAL_EVERY)
            seconds = time.monotonic() - began
        finally:
            crew.wake(float("inf"))
            for process in crew.alive.values():
                process.join()
        assert {process.exitcode for process in crew.alive.values()} == {0}, "a worker failed"
        acks.seek(0)
        counts = crew.signals + audit(path, commands, list(ACK.iter_unpack(acks.read())))
        return Trial(commands / seconds, (workers_cpu() - cpu_before) / commands, counts)


def audit(path: Path, commands: int, acks: list[tuple[int, int]]) -> Counter[str]:
    with SqliteCore(path) as core:
        history, final = core.history(), core.inspect()
    tokens = [change.arguments["token"] for change in history]
    applied = [(token, revision) for token, revision in acks if revision]
    assert [change.revision for change in history] == list(range(1, commands + 1)), "the revisions have a gap"
    assert len(set(tokens)) == commands, "a command was applied twice"
    assert all(tokens[revision - 1] == token for token, revision in applied), "an acknowledged command was lost"
    *_, digest = itertools.accumulate(tokens, mix, initial=0)
    assert (final.revision, final.document["digest"]) == (commands, digest), "the document is not its history"
    return Counter({"fenced": len(acks) - len(applied), "applied but killed before its ack": commands - len(applied)})


def compare(title: str, rounds: int, processes: int, commands: int, rows: int = 0, signals: Signals = None) -> None:
    trials: dict[Worker, list[Trial]] = {bare: [], agent: [], editor: []}
    for seed, (worker, done) in itertools.product(range(rounds), trials.items()):
        done.append(trial(worker, processes, commands, rows, signals, seed))
    print(title)
    # The best of each, because other work on the machine, and above all on its disk, only ever slows a trial down.
    best = max(one.rate for one in trials[bare])
    for worker, done in trials.items():
        rates, counts = sorted(one.rate for one in done), sum((one.counts for one in done), Counter[str]())
        print(
            f"  {worker.__name__:7}{rates[-1]:7,.0f} commands/s (at worst {rates[0]:,.0f}), "
            f"{rates[-1] / best:.2f} of bare, {1e6 * min(one.cpu for one in done):,.0f} µs of CPU;",
            *(f"{count} {what};" for what, count in sorted(counts.items()) if what != "SIGCONT"),
            flush=True,
        )


class Hung:
    def converse(self, task: Task) -> Conversation:
        threading.Event().wait()
        yield []


def lateness(core: SqliteCore, seconds: float, cancelled: bool) -> float:
    """How long after the deadline or the cancellation a run leaves a provider that never returns."""
    cancel, due = threading.Event(), [time.monotonic() + seconds]
    if cancelled:
        threading.Timer(seconds, lambda: (due.append(time.monotonic()), cancel.set())).start()
    with suppress(AgentRuntimeError):
        AgentRuntime(Hung(), core, run_timeout_seconds=None if cancelled else seconds).run("", cancel_event=cancel)
    return time.monotonic() - due[-1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    commands, rounds = options.commands, options.rounds
    compare("8 processes, random signals", rounds, 8, commands, signals="random")
    compare("8 processes, every signal aimed at the busy one", rounds, 8, commands, signals="aimed")
    compare("8 processes", rounds, 8, commands)
    compare("1 process", rounds, 1, commands)
    compare("1 process, a document of 1 MB", rounds, 1, max(1, commands // 100), rows=20_000)
    with tempfile.TemporaryDirectory() as folder, SqliteCore(Path(folder, "project.db"), initial={}) as core:
        for name, cancelled in ("the deadline", False), ("cancellation", True):
            late = [1000 * lateness(core, 0.02 + step / 5000, cancelled) for step in range(100)]
            print(f"a hung provider is left {statistics.median(late):.1f} ms after {name}, at worst {max(late):.1f}")


if __name__ == "__main__":
    main()
