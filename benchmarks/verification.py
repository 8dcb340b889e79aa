"""CPU time and peak memory of `everypath conform` and `everypath mutate`, and what the pytest plugin costs.

python benchmarks/verification.py [logs] [recordings] [mutation] [plugin]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

from everypath import check
from everypath.checker.mutation.mutants import mutated
from everypath.specs.agent_lock import agent_lock

ROOT = Path(__file__).parent.parent
SIZES = (10_000, 100_000, 1_000_000)

SHOP = """
from everypath import Effect, Event, Machine, Next, Spec, State, System

class Placed(Event):
    order: str
class Paid(Event):
    order: str
class Shipped(Effect):
    order: str
class Absent(State): ...
class Unpaid(State): ...

order = Machine("order", initial=Absent)
order.refuse(State, Event, because="it is out of order")

@order.on
def place(state: Absent, event: Placed) -> Unpaid:
    return Unpaid()

@order.on
def ship(state: Unpaid, event: Paid) -> Next[Absent, Shipped]:
    return Absent(), Shipped(event.order)

shop = System("shop")
shop.add(order, key="order")
spec = Spec("shop")
spec.add(shop)
KINDS = {"placed": Placed, "paid": Paid, "shipped": Shipped}

def read(line: str) -> Placed | Paid | Shipped:
    kind, name = line.split()
    return KINDS[kind](name)
"""


def run(folder: Path, *arguments: str) -> tuple[float, float, str]:
    """CPU seconds, peak MiB and the output."""
    with subprocess.Popen([sys.executable, "-m", *arguments], cwd=folder, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        output = child.stdout.read()
        _, _, usage = os.wait4(child.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output


def conform(folder: Path, title: str, lines: Iterator[str], size: int, *options: str) -> None:
    with (folder / "log").open("w") as file:
        file.writelines(islice(lines, size))
    seconds, memory, output = run(folder, "everypath", "conform", "log", *options)
    assert output.startswith("log: conforms"), output
    print(f"{title}, {size:,} lines: {seconds:.2f} s, {memory:.0f} MiB", flush=True)


def logs(folder: Path) -> None:
    (folder / "shop.py").write_text(SHOP)
    for title, ids in ("a log with 100 ids", 100), ("a log in which every id is new", sys.maxsize):
        for size in SIZES:
            lines = (f"{kind} {number % ids}\n" for number in count() for kind in ("placed", "paid", "shipped"))
            conform(folder, title, lines, size, "--spec", "shop.py", "--read", "shop.py:read")


def recorded(new_threads: bool) -> Iterator[str]:
    """A real turn again and again under new ids: in one thread, or each in a thread that is then closed."""
    lines = (ROOT / "tests/recordings/unload_delay0.jsonl").read_text().splitlines(keepends=True)
    rows = [(json.loads(line), line) for line in lines if '"proc"' not in line]
    methods = [row["msg"].get("method") for row, _ in rows]
    first = methods.index("thread/start" if new_threads else "turn/start")
    last = methods.index("thread/closed" if new_threads else "turn/completed") + 1 + new_threads
    started = rows[methods.index("turn/started")][0]["msg"]["params"]
    yield from (line for _, line in rows[:first])
    body = "".join(line for _, line in rows[first:last])
    for number in count():
        text = body.replace(started["turn"]["id"], f"turn {number}").replace('"m1"', f'"message {number}"')
        yield from (text.replace(started["threadId"], f"thread {number}") if new_threads else text).splitlines(True)


def recordings(folder: Path) -> None:
    for title, new_threads in ("a recording of one thread", False), ("a recording with a thread for each turn", True):
        for size in SIZES:
            conform(folder, title, recorded(new_threads), size)


def mutation(folder: Path) -> None:
    seconds, _, output = run(folder, "everypath", "mutate", "agent-lock", "--jobs", "1", "--json")
    *mutants, totals = map(json.loads, output.splitlines())
    print(f"everypath mutate agent-lock: {totals}, {seconds:.1f} s", flush=True)
    specs, began = agent_lock(), time.process_time()
    killed = sum(any(check(mutated(spec, one["mutant"])).verdict == "fail" for spec in specs) for one in mutants)
    print(f"`check` of each mutant until a spec fails: {killed} killed, {time.process_time() - began:.1f} s")


def plugin(folder: Path) -> None:
    (folder / "test_many.py").write_text(
        "import pytest\n@pytest.mark.parametrize('n', range(1000))\ndef test_nothing(n): ...\n"
    )
    ways = {"with": (), "without": ("-p", "no:everypath")}
    rounds = [{way: run(folder, "pytest", "-q", *options)[0] for way, options in ways.items()} for _ in range(7)]
    for way in ways:
        print(f"pytest on 1,000 empty tests, {way} the plugin: {min(one[way] for one in rounds):.3f} s")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["logs", "recordings", "mutation", "plugin"]:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[name](Path(scratch))
