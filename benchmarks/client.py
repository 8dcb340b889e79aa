"""The Codex client beside the official SDK: python benchmarks/client.py [PART...]

Install the SDK without its own Codex: pip install pydantic && pip install --no-deps openai-codex==0.180.0

Each figure comes from a new process, and is that process's CPU time on all of its threads, without Codex's. The wire
load comes from tests/fake_codex.py. Every measurement checks that all of its work arrived.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

FAKE = str(Path(__file__).resolve().parent.parent / "tests" / "fake_codex.py")
DELTA = "item/agentMessage/delta"
REPEATS = 5

# What a measuring process runs. Each imports only its own client.


def fake(scenario: str, size: int = 0) -> dict[str, str]:
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return {"FAKE_SCENARIO": scenario, "FAKE_N": str(size), "PATH": path}


def sdk_config(scenario: str, size: int = 0, executable: str = FAKE, **env: str) -> Any:
    from openai_codex import CodexConfig

    return CodexConfig(codex_bin=executable, env=fake(scenario, size) | env)


def stream_sync(size: int, executable: str = FAKE) -> float:
    from everypath.adapters.codex import Codex, TextDelta

    with Codex(executable, env=fake("flood", size)) as codex:
        codex.threads()
        start = time.process_time()
        count = sum(isinstance(event, TextDelta) for event in codex.thread().run("go"))
        return spent(start, count == size + 1)


async def stream_async(size: int, executable: str = FAKE) -> float:
    from everypath.adapters.codex import AsyncCodex, TextDelta

    async with AsyncCodex(executable, env=fake("flood", size)) as codex:
        await codex.threads()
        start, count = time.process_time(), 0
        async for event in codex.thread().run("go"):
            count += isinstance(event, TextDelta)
        return spent(start, count == size + 1)


def sdk_stream_sync(size: int, executable: str = FAKE) -> float:
    from openai_codex import Codex

    with Codex(sdk_config("flood", size, executable)) as codex:
        thread, start = codex.thread_start(), time.process_time()
        count = sum(event.method == DELTA for event in thread.turn("go").stream())
        return spent(start, count == size + 1)


async def sdk_stream_async(size: int, executable: str = FAKE) -> float:
    from openai_codex import AsyncCodex

    async with AsyncCodex(sdk_config("flood", size, executable)) as codex:
        thread, start, count = await codex.thread_start(), time.process_time(), 0
        async for event in (await thread.turn("go")).stream():
            count += event.method == DELTA
        return spent(start, count == size + 1)


async def approve(size: int, handler: Any) -> float:
    from everypath.adapters.codex import AsyncCodex, CardClosed

    async with AsyncCodex(FAKE, env=fake("pingpong", size)) as codex:
        await codex.threads()
        start, count = time.process_time(), 0
        async for event in codex.thread().run("go", on_request=handler):
            count += isinstance(event, CardClosed) and event.why == "answered"
        return spent(start, count == size)


async def approve_async(size: int) -> float:
    async def accept(card: object) -> str:
        return "accept"

    return await approve(size, accept)


async def approve_plain(size: int) -> float:
    return await approve(size, lambda card: "accept")


def approve_sync(size: int) -> float:
    from everypath.adapters.codex import CardClosed, Codex

    with Codex(FAKE, env=fake("pingpong", size)) as codex:
        codex.threads()
        start = time.process_time()
        run = codex.thread().run("go", on_request=lambda card: "accept")
        return spent(start, sum(isinstance(event, CardClosed) and event.why == "answered" for event in run) == size)


def sdk_approve(size: int) -> float:
    """Its default handler accepts, on its only reader thread."""
    from openai_codex import Codex

    with Codex(sdk_config("pingpong", size)) as codex:
        thread, start = codex.thread_start(), time.process_time()
        return spent(start, thread.run("go").final_response == "done")


def lag(size: int) -> float:
    """The reader takes nothing until Codex has sent everything."""
    from everypath.adapters.codex import Codex, Dropped, TextDelta

    with Codex(FAKE, env=fake("flood", size)) as codex:
        run = codex.thread().run("go")
        assert run.result().text == "done"
        assert sum(one.count if isinstance(one, Dropped) else isinstance(one, TextDelta) for one in run) > size
    return peak_memory()


def sdk_lag(size: int) -> float:
    from openai_codex import Codex

    with Codex(sdk_config("flood", size)) as codex:
        thread = codex.thread_start()
        turn = thread.turn("go")
        thread.read()  # The fake answers this only after its flood.
        assert sum(event.method == DELTA for event in turn.stream()) > size
    return peak_memory()


async def crowd(size: int, executable: str = FAKE, answer: str = "done") -> float:
    from everypath.adapters.codex import AsyncCodex

    async with AsyncCodex(executable, env=fake("ok")) as codex:
        await codex.threads()
        start = time.process_time()
        results = await asyncio.gather(*(codex.thread().run("go") for _ in range(size)))
        return spent(start, all(result.text == answer and result.confirmed for result in results))


async def sdk_crowd(size: int, executable: str = FAKE, answer: str = "done") -> float:
    from openai_codex import AsyncCodex

    async def one() -> Any:
        return await (await codex.thread_start()).run("go")

    async with AsyncCodex(sdk_config("ok", 0, executable)) as codex:
        start = time.process_time()
        results = await asyncio.gather(*(one() for _ in range(size)))
        return spent(start, all(result.final_response == answer for result in results))


async def queue(size: int) -> float:
    """Runs that wait for one thread."""
    from everypath.adapters.codex import AsyncCodex

    async with AsyncCodex(FAKE, env=fake("ok"), delays={"drain": 1e-6}) as codex:
        await codex.threads()
        thread, start = codex.thread(), time.process_time()
        results = await asyncio.gather(*(thread.run("go") for _ in range(size)))
        return spent(start, all(result.text == "done" for result in results))


def spent(start: float, complete: bool) -> float:
    assert complete, "some of the work is missing"
    return time.process_time() - start


def peak_memory() -> float:
    """In MiB. Unlike `getrusage`, this does not count what the parent had."""
    (line,) = (line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) / 1024


# The report


def python(*arguments: str, env: dict[str, str] | None = None) -> str:
    return subprocess.check_output([sys.executable, *arguments], text=True, env=os.environ | (env or {}))


def measure(work: Callable[..., Any], *arguments: object, **env: str) -> float:
    return float(python(__file__, "--call", json.dumps([work.__name__, *arguments]), env=env))


def best(*jobs: tuple[Callable[..., Any], int], repeats: int = REPEATS) -> list[float]:
    """Seconds for one unit of each job's work. The jobs take turns, so that a busy spell strikes them alike."""
    rounds = [[measure(work, size) / size for work, size in jobs] for _ in range(repeats)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def row(what: str, ours: float, theirs: float) -> str:
    return f"{what:<58}{ours:>10,.2f}{theirs:>10,.2f}{ours / theirs:>9.3f}"


def on_real_codex(work: Callable[..., Any], size: int, *more: object, answer: str, delay: float = 0) -> float:
    from codex_cli_bin import bundled_codex_path

    from everypath.testing import ScriptedModel, say

    with ScriptedModel(default=say(answer, delay=delay)) as model:
        return measure(work, size, str(bundled_codex_path()), *more, **model.env)


def events() -> Iterator[str]:
    for name, ours, theirs, size in [
        ("blocking", stream_sync, sdk_stream_sync, 100_000),
        ("async", stream_async, sdk_stream_async, 30_000),
    ]:
        yield row(f"streamed event, {name} (us)", *(cost * 1e6 for cost in best((ours, size), (theirs, size))))
        costs = (on_real_codex(work, 999, answer="word " * 1000, delay=0.003) * 1e3 for work in (ours, theirs))
        yield row("  one every 3 ms, from real Codex (us)", *costs)


def approvals() -> Iterator[str]:
    kinds = {"async handler": approve_async, "plain handler": approve_plain, "plain, blocking client": approve_sync}
    theirs, *costs = best(*((work, 2_000) for work in (sdk_approve, *kinds.values())))
    for name, ours in zip(kinds, costs, strict=True):
        yield row(f"approval, {name} (us)", ours * 1e6, theirs * 1e6)


def imports() -> Iterator[str]:
    def cost(code: str) -> float:
        timed = f"import time; start = time.process_time(); {code}; print(time.process_time() - start)"
        return min(float(python("-c", timed)) for _ in range(REPEATS)) * 1e3

    ours, theirs = "from everypath.adapters.codex import AsyncCodex, Codex", "from openai_codex import *"
    yield row("import (ms)", cost(ours), cost(theirs))
    ours += f"\nwith Codex({FAKE!r}, env={fake('ok')}) as c: c.thread().run('go').result()\npass"
    config = f"CodexConfig(codex_bin={FAKE!r}, env={fake('ok')})"
    theirs += f"\nwith Codex({config}) as c: c.thread_start().run('go')\npass"
    yield row("import, start, one run and close (ms)", cost(ours), cost(theirs))


def memory() -> Iterator[str]:
    for size in (200_000, 1_000_000):
        peaks = (measure(work, size) for work in (lag, sdk_lag))
        yield row(f"peak memory with {size:,} unread events (MiB)", *peaks)


def concurrency() -> Iterator[str]:
    yield row("200 runs at once (ms a run)", *(cost * 1e3 for cost in best((crowd, 200), (sdk_crowd, 200))))
    answer = "word " * 200
    costs = (on_real_codex(work, 200, answer, answer=answer) * 5 for work in (crowd, sdk_crowd))
    yield row("  of 200 words each, on real Codex (ms a run)", *costs)


def scaling() -> Iterator[str]:
    for name, work, size in [
        ("streamed events", stream_async, 200_000),
        ("approvals", approve_async, 1_000),
        ("runs at once", crowd, 20),
        ("runs at once", crowd, 200),
        ("runs that wait for one thread", queue, 200),
    ]:
        small, large = best((work, size), (work, 10 * size), repeats=3)
        yield f"{10 * size:,} {name} cost {10 * large / small:.1f} times as much as {size:,}"


def scenarios() -> Iterator[str]:
    from client_scenarios import report

    return report()


PARTS = {part.__name__: part for part in (events, approvals, imports, memory, concurrency, scaling, scenarios)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--call", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.call:
        name, *arguments = json.loads(args.call)
        result = globals()[name](*arguments)
        print(asyncio.run(result) if asyncio.iscoroutine(result) else result)
        return
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)!r}")
    with TemporaryDirectory() as scratch:
        # Both clients get compiled bytecode, as after an install, and neither sees the user's Codex home.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.update(PYTHONPYCACHEPREFIX=scratch, CODEX_HOME=scratch)
        python("-c", "import everypath.adapters.codex, everypath.machines.client, openai_codex")
        print(f"{'':<58}{'everypath':>10}{'SDK':>10}{'ratio':>9}")
        for name in args.parts or PARTS:
            for line in PARTS[name]():
                print(line, flush=True)


if __name__ == "__main__":
    main()
