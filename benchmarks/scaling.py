"""How each call and command grows with its input, in CPU time: python benchmarks/scaling.py [PART...]

The parts are machine, project, instances, system, trace and startup.
Each but the last runs at two sizes, ten times apart.
"""

import asyncio
import gc
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from runpy import run_path

from everypath import Driver, Effect, Event, Machine, Next, State, System, VirtualClock, check, render, walk
from everypath.cli import COMMANDS

Times = dict[str, float]


def cpu() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


@contextmanager
def timed(times: Times, what: str) -> Iterator[None]:
    """Keeps the least of several runs."""
    gc.collect()
    began = cpu()
    yield
    spent = cpu() - began
    times[what] = min(spent, times.get(what, spent))


def python(*arguments: str, code: int = 0) -> None:
    done = subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    assert done.returncode == code, done.stderr


def command(times: Times, line: str, code: int = 0) -> None:
    with timed(times, f"`everypath {line}`"):
        python("-m", "everypath", *line.split(), code=code)


def source(size: int) -> str:
    """A user's file: states in superstates of 20, each with a timer and handlers for two of 20 events."""
    choose = random.Random(size)
    lines = ["from everypath import Event, Machine, Spec, State"]
    lines += [f"class E{i}(Event): ..." for i in range(20)]
    lines += [f"class G{i}(State): ..." for i in range(size // 20)]
    lines += [f"class S{i}(G{i // 20}): ..." for i in range(size)]
    lines += ["big = Machine('big', initial=S0)", "big.ignore(State, Event, because='not now')"]
    for i in range(size):
        lines += ["@big.after(5)", f"def next{i}(state: S{i}) -> S{(i + 1) % size}: return S{(i + 1) % size}()"]
        for event in choose.sample(range(20), 2):
            to = f"S{max(0, i - choose.randint(1, 9))}"
            lines += ["@big.on", f"def on{i}_{event}(state: S{i}, event: E{event}) -> {to}: return {to}()"]
    lines += ["class Here(State): ...", "user = Machine('user', initial=Here)"]
    for i in range(20):
        lines += ["@user.may", f"def send{i}(state: Here) -> tuple[Here, E{i}]: return state, E{i}()"]
    lines += ["def spec(broken: bool = False) -> Spec:", "    spec = Spec('big')", "    spec.add(user)"]
    lines += [f"    spec.always(spec.add(big), name='short')(lambda state: not broken or state != S{size - 1}())"]
    return "\n".join([*lines, "    return spec\n"])


def machine(size: int, times: Times) -> None:
    """states"""
    Path("big.py").write_text(source(size))
    with timed(times, "import the file that defines it"):
        module = run_path("big.py")
    big, events = module["big"], [module[f"E{i}"]() for i in range(20)]
    with timed(times, "`build`"):
        big.build()
    with timed(times, "`step`, each event in each state"):
        for state in big.table.states:
            for event in events:
                big.step(state(), event)
    with timed(times, "`check`"):
        assert check(module["spec"]()).states == size
    with timed(times, "`walk`, ten moves for each state"):
        walk(module["spec"](), walks=10, depth=size)
    for name in ("dot", "mermaid", "table", "svg"):
        with timed(times, f"`render.{name}`"):
            getattr(render, name)(big)
    command(times, "check big.py")
    command(times, "check big.py --set broken=true --save found.json", 1)
    command(times, "check big.py --html report.html")
    command(times, "replay found.json big.py", 1)
    command(times, "draw big.py")
    command(times, "draw big.py --check")


def project(size: int, times: Times) -> None:
    """small machines in one file, each with a spec and a block of Markdown"""
    code, page = ["from everypath import Machine, Spec, State"], []
    for i in range(size):
        code += [f"class A{i}(State): ...", f"class B{i}(State): ..."]
        code += [f"m{i} = Machine('m{i}', initial=A{i}, final=B{i})"]
        code += [f"@m{i}.after(1)", f"def go{i}(state: A{i}) -> B{i}: return B{i}()"]
        code += [f"spec{i} = Spec('s{i}')", f"spec{i}.add(m{i})"]
        page += [f"<!-- everypath: diagram m{i} -->", "<!-- everypath: end -->"]
    Path("many.py").write_text("\n".join(code))
    Path("many.md").write_text("\n".join(page))
    command(times, "check many.py --jobs 2")
    command(times, "check many.py --jobs 1 --html report.html")
    command(times, "draw many.py")
    command(times, "draw many.py --check")
    command(times, "draw many.py many.md")


class Call(Event):
    user: int
    id: int


class Answer(Event):
    user: int
    id: int


class LogOut(Event):
    user: int


class Dial(Effect):
    id: int


class Absent(State): ...


class Waiting(State):
    id: int
    tries: int = 0


call = Machine("call", initial=Absent)
call.ignore(State, Event, because="it is a repeat, or comes too late")


@call.on
def dial(state: Absent, event: Call) -> Next[Waiting, Dial]:
    return Waiting(event.id), Dial(event.id)


@call.on
def end(state: Waiting, event: Answer | LogOut) -> Absent:
    return Absent()


@call.after(lambda state: 60 + state.id % 997 / 1000)
def redial(state: Waiting) -> Next[Waiting, Dial]:
    return Waiting(state.id, state.tries + 1), Dial(state.id)


calls = System("calls")
calls.add(call, key=("user", "id"), broadcast=LogOut)


def instances(size: int, times: Times) -> None:
    """live keyed instances, each with a timer"""
    ids = random.Random(size).sample(range(size), size)
    clock, effects = VirtualClock(), []
    with Driver(calls, effects.append, clock=clock) as driver:
        with timed(times, "start each, virtual clock"):
            for number in ids:
                driver.send(Call(number // 4, number))
        with timed(times, "fire each timer, virtual clock"):
            clock.advance(61)
        assert len(effects) == 2 * size
        with timed(times, "`state` of each"):
            for number in ids:
                driver.state(call, (number // 4, number))
        with timed(times, "`snapshot().all`"):
            assert len(driver.snapshot().all(call)) == size
        with timed(times, "`save`"):
            driver.save("saved.json")
        with timed(times, "end them by broadcasts to four each"):
            for user in range(size // 4):
                driver.send(LogOut(user))
    driver = Driver(calls, effects.append, clock=VirtualClock(), restore="saved.json")
    with timed(times, "`restore`"):
        driver.__enter__()
    with timed(times, "leave the `with` block"):
        driver.__exit__()
    asyncio.run(on_asyncio(ids, times))


async def on_asyncio(ids: list[int], times: Times) -> None:
    effects: list[Dial] = []
    async with Driver(calls, effects.append) as driver:
        with timed(times, "start each, asyncio"):
            for number in ids:
                driver.send(Call(number // 4, number))
        loop = asyncio.get_running_loop()
        loop.time = lambda: time.monotonic() + 61
        with timed(times, "fire each timer, asyncio"):
            await driver.wait_for(lambda: len(effects) >= 2 * len(ids))

    turns = asyncio.Semaphore(100)

    async def answer(effect: Dial) -> Answer:
        async with turns:
            await asyncio.sleep(0)
        return Answer(effect.id // 4, effect.id)

    async with Driver(calls, answer) as driver:
        with timed(times, "start each, and `wait_for` async effects to end them, 100 at a time"):
            for number in ids:
                driver.send(Call(number // 4, number))
            await driver.wait_for(lambda: not driver.states(call))


class Pass(Event):
    to: int


class Seat(State):
    number: int


seat = Machine("seat", initial=Seat, idle=Seat)


@seat.on
def hand_on(state: Seat, event: Pass) -> Next[Seat, Pass]:
    return state, Pass(state.number + 1)


def system(size: int, times: Times) -> None:
    """members of one system, each with an address"""
    row = System("row")
    with timed(times, "`add` each"):
        for number in range(size):
            row.add(seat, Seat(number), name=f"seat {number}", where={"to": number})
    left: list[Event] = []
    with Driver(row, left.append) as driver, timed(times, "pass one event along them all"):
        driver.send(Pass(0))
    assert left == [Pass(size)]


def trace(size: int, times: Times) -> None:
    """inputs in a trace"""
    Path("trace.jsonl").unlink(missing_ok=True)
    clock = VirtualClock()
    with timed(times, "record it"), Driver(calls, lambda effect: None, clock=clock, trace="trace.jsonl") as driver:
        for number in range(size // 2):
            driver.send(Call(number // 4, number))
            driver.send(Answer((number - 50) // 4, number - 50))
            clock.advance(0.01)
    Path("app.py").write_text(Path(__file__).read_text())
    command(times, "replay trace.jsonl app.py:calls --quiet")
    command(times, "replay trace.jsonl app.py:calls")
    command(times, "draw trace.jsonl app.py:calls")


def grow(part: Callable[[int, Times], None], size: int) -> None:
    small: Times = {}
    large: Times = {}
    for times, each in [(small, size // 10), (large, size)] * 2:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            part(each, times)
    print(f"| {part.__doc__} | {size // 10:,} | {size:,} | ratio |\n| --- | --: | --: | --: |")
    for what, seconds in large.items():
        print(f"| {what} | {small[what] * 1000:,.1f} | {seconds * 1000:,.0f} | {seconds / small[what]:.1f} |")
    print(flush=True)


def startup() -> None:
    times: Times = {}
    imports = ["Machine", "Driver", "Spec, check", "render"]
    codes = ["pass", "import msgspec", *(f"from everypath import {names}" for names in imports)]
    for _ in range(5):
        for code in (*codes, "from everypath.adapters.codex import AsyncCodex", "import everypath.adapters.agent"):
            with timed(times, f"`python -c '{code}'`"):
                python("-c", code)
        for name in ("", *COMMANDS):
            command(times, f"{name} --help".strip())
    print("| a new process | ms |\n| --- | --: |")
    print(*(f"| {what} | {seconds * 1000:.0f} |" for what, seconds in times.items()), sep="\n")


if __name__ == "__main__":
    sizes = {machine: 1000, project: 500, instances: 100_000, system: 1000, trace: 100_000}
    chosen = sys.argv[1:] or [*(part.__name__ for part in sizes), "startup"]
    with tempfile.TemporaryDirectory() as bytecode:
        # An installed copy has its bytecode, so the commands get theirs too.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = bytecode
        for part, size in sizes.items():
            if part.__name__ in chosen:
                grow(part, size)
        if "startup" in chosen:
            startup()
