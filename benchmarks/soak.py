"""Many runs on real Codex, with random stops, steers and kills: python benchmarks/soak.py

Every message has a text of its own. At the end each thread gets one more turn, and what the model is then sent is
held against the receipts. The model has a process of its own, so the memory measured here is the client's.
The exit code is 1 if anything was wrong.
"""

import argparse
import asyncio
import gc
import logging
import multiprocessing
import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

import psutil

from everypath.adapters.codex import (
    AsyncCodex,
    AsyncReceipt,
    AsyncRun,
    AsyncThread,
    ConnectionLost,
    RunResult,
    TurnStarted,
)
from everypath.testing import ModelRequest, Reply, ScriptedModel, hang, say, shell

HANG, STOP_BOUND = 120, 15
ROUNDS = 10
ACTIONS = {"wait": 30, "stop": 22, "steer": 20, "send now": 14, "steer and stop": 8, "goal": 5}
LEEWAY = {"MiB": 4, "objects": 500, "descriptors": 0, "threads": 0, "processes": 0}


class Heard(NamedTuple):
    ever: set[str]
    doubled: set[str]
    finally_: set[str]


def serve_model(pipe: Connection) -> None:
    """A message's first word says how the model treats it."""
    heard = Heard(set(), set(), set())

    def reply(request: ModelRequest) -> Reply:
        texts, after_tool = request.user_texts, request.body["input"][-1].get("type", "").endswith("_call_output")
        request.body.clear()  # The model keeps every request.
        heard.ever.update(texts)
        heard.doubled.update(text for text, count in Counter(texts).items() if count > 1)
        kind = texts[-1].split()[0] if texts and not after_tool else "say"
        if kind == "audit":
            heard.finally_.update(texts)
        if kind in ("command", "approval"):
            return shell("sleep 0.2", escalate=kind == "approval")
        return hang() if kind == "hang" else say("word " * 10, delay=0.01)

    with ScriptedModel(default=reply) as model:
        pipe.send(model.env)
        pipe.recv()
        pipe.send(tuple(heard))


class Soak:
    def __init__(self, codex: AsyncCodex, at_once: int, kills: int) -> None:
        self.codex, self.room = codex, asyncio.Semaphore(at_once)
        self.actions = ACTIONS | {"kill": kills}
        self.receipts: dict[str, str | None] = {}
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.longest_stop = 0.0
        self.killed: set[int] = set()

    async def work(self, thread: AsyncThread, names: list[str]) -> None:
        for name in names:
            async with self.room:
                try:
                    async with asyncio.timeout(HANG):
                        await self.one(thread, name)
                except TimeoutError:
                    self.faults.append(f"run {name} on thread {thread.id} hangs")

    async def one(self, thread: AsyncThread, name: str) -> None:
        choose = random.Random(name)
        (action,) = choose.choices(list(self.actions), list(self.actions.values()))
        kinds = ["say", "command", "approval"] + ["hang"] * (action not in ("wait", "kill"))
        text, steer = f"{choose.choice(kinds)} {name}", f"steer {name}"
        kills = len(self.killed.difference(self.codex.pids))  # One that is still dying counts as to come.
        run = thread.pursue(f"goal {name}") if action == "goal" else thread.run(text)
        runs: list[AsyncRun | None] = [run]
        receipts: dict[str, AsyncReceipt | None] = {text: run.receipt}
        if choose.random() < 0.75:  # Otherwise the action may strike while the thread is being opened.
            async for event in run:
                if isinstance(event, TurnStarted):
                    break
        await asyncio.sleep(choose.choice([0, 0.003, 0.03, 0.3]) * choose.random())
        if action in ("steer", "send now", "steer and stop"):
            receipt = receipts[steer] = run.steer(steer)
            await asyncio.sleep(choose.choice([0, 0.01, 0.1]) * choose.random())
            if action == "steer and stop":
                await self.stop(run)
            runs.append(await (receipt.send_now() if action == "send now" else receipt.own_run()))
        elif action in ("stop", "goal"):
            await self.stop(run)
        elif action == "kill":
            for pid in self.codex.pids:
                self.killed.add(pid)
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
        results = [await run.wait() for run in runs if run]
        statuses = {text: await receipt for text, receipt in receipts.items() if receipt}
        self.judge(f"run {name} ({action})", results, statuses, len(self.killed) > kills)
        if action == "goal":
            await self.end_goal(thread, name, results[0])

    async def end_goal(self, thread: AsyncThread, name: str, result: RunResult) -> None:
        """An unconfirmed end can leave the goal active. This model never finishes one, so the next run would hang."""
        while True:
            with suppress(ConnectionLost):
                if (goal := await thread.goal()) and goal.status == "active":
                    self.counts[f"goals left active by a {result.outcome} run"] += 1
                    self.faults += [f"run {name} (goal): its goal is still active"] if result.confirmed else []
                    await thread.clear_goal()
                return

    async def stop(self, run: AsyncRun) -> None:
        start = time.monotonic()
        await run.stop()
        self.longest_stop = max(self.longest_stop, time.monotonic() - start)

    def judge(self, what: str, results: list[RunResult], statuses: dict[str, str], saw_kill: bool) -> None:
        self.receipts.update(statuses)
        self.counts.update(f"runs {result.outcome}" for result in results)
        self.counts.update(f"messages {status}" for status in statuses.values())
        if not saw_kill:
            self.faults += [f"{what}: {text!r} is unknown" for text, status in statuses.items() if status == "unknown"]
        for result in results:
            if result.outcome in ("failed", "interrupted") and not saw_kill:
                self.faults.append(f"{what}: {result.outcome} with no kill: {result.error!r}")
            elif result.error:
                self.counts[f"failures by {type(result.error).__name__}"] += 1
            if not result.confirmed and saw_kill and what.endswith("(goal)"):
                self.counts["goals whose pause was not confirmed"] += 1
            elif not result.confirmed:
                self.faults.append(f"{what}: its end is not confirmed: {result.unload_error!r}")

    async def audit(self, thread: AsyncThread) -> None:
        async with self.room:
            await thread.run("audit", timeout=HANG)

    def compare(self, heard: Heard) -> None:
        self.faults += [f"the model got {text!r} twice" for text in heard.doubled]
        for text, status in self.receipts.items():
            if status == "delivered" and text not in heard.finally_:
                self.faults.append(f"{text!r} was delivered, but is not in its conversation")
            elif status == "not delivered" and text in heard.ever:
                self.faults.append(f"{text!r} was not delivered, but the model got it")
        if self.longest_stop > STOP_BOUND:
            self.faults.append(f"a stop took {self.longest_stop:.1f} s")


async def footprint(codex: AsyncCodex) -> dict[str, float]:
    """With Codex running and at rest. Its own processes count, wherever their parents have gone."""
    await codex.account()
    await asyncio.sleep(0.5)
    gc.collect()
    me = psutil.Process()
    family = [one for one in psutil.process_iter(["environ"]) if (one.info["environ"] or {}).get("SOAK") == str(me.pid)]
    return {
        "MiB": round(me.memory_info().rss / 2**20, 1),
        "objects": len(gc.get_objects()),
        "descriptors": me.num_fds(),
        "threads": me.num_threads(),
        "processes": len(family),
    }


async def accept(card: object) -> str:
    await asyncio.sleep(0.05)
    return "accept"


async def soak(args: argparse.Namespace, model: Connection) -> list[str]:
    env = model.recv() | {"SOAK": str(os.getpid())}
    async with AsyncCodex(args.codex, env=env, on_request=accept, record=args.record) as codex:
        soak, samples = Soak(codex, args.at_once, args.kills), []
        threads = [codex.thread(cwd=env["HOME"]) for _ in range(args.threads)]
        for round in range(ROUNDS):
            numbers = range(args.runs * round // ROUNDS, args.runs * (round + 1) // ROUNDS)
            shares = [[f"{args.seed}.{n}" for n in numbers if n % len(threads) == i] for i in range(len(threads))]
            await asyncio.gather(*map(soak.work, threads, shares, strict=False))
            samples.append(await footprint(codex))
            print(f"{numbers.stop:>6} runs, {len(soak.killed):>3} kills, {len(soak.faults)} faults:", samples[-1])
        await asyncio.gather(*map(soak.audit, threads))
    model.send("report")
    soak.compare(Heard(*model.recv()))
    for name, leeway in LEEWAY.items():
        if (grown := samples[-1][name] - samples[1][name]) > leeway:
            soak.faults.append(f"the client has grown by {grown:g} {name} since the second round")
    print(*(f"{count:>6} {what}" for what, count in sorted(soak.counts.items())), sep="\n")
    print(f"The longest stop took {soak.longest_stop:.2f} s, and the client {time.process_time():.1f} s of CPU in all.")
    return soak.faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"runs": 2000, "threads": 50, "at-once": 10, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"by default, {default}")
    parser.add_argument("--kills", type=int, default=1, help="kills for each 99 other actions; by default, 1")
    parser.add_argument("--codex", metavar="PATH")
    parser.add_argument("--record", metavar="FILE", help="write what passes over the wire to this new file")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO)
    ours, theirs = multiprocessing.Pipe()
    model = multiprocessing.Process(target=serve_model, args=(theirs,), daemon=True)
    model.start()
    faults = asyncio.run(soak(args, ours))
    model.join()
    print(*faults or ["No run hung, no message was doubled, every receipt was true, and nothing grew."], sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
