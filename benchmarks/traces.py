"""What recording costs, and how replay grows with a trace: python benchmarks/traces.py"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from everypath import Driver, Effect, Event, Machine, Next, State, VirtualClock


class Push(Event):
    who: str


class Ring(Effect):
    who: str


class Closed(State): ...


class Open(State):
    by: str


door = Machine("door", initial=Closed)


@door.on
def swing_open(state: Closed, event: Push) -> Next[Open, Ring]:
    return Open(event.who), Ring(event.who)


@door.on
def swing_shut(state: Open, event: Push) -> Closed:
    return Closed()


def drive(events: int, trace: Path | None) -> float:
    """Microseconds of CPU for each event."""
    with Driver(door, lambda effect: None, clock=VirtualClock(), trace=trace) as driver:
        began = time.process_time()
        for number in range(events):
            driver.send(Push(f"visitor {number}"))
        return (time.process_time() - began) / events * 1e6


def replay(trace: Path, *options: str) -> str:
    command = [sys.executable, "-m", "everypath", "replay", str(trace), __file__, *options]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MiB"


if __name__ == "__main__":
    print("| lines | µs an event, no trace | with a trace | `replay --quiet` | `replay` |\n|" + " --: |" * 5)
    with tempfile.TemporaryDirectory() as folder:
        for events in (10_000, 100_000, 1_000_000):
            path = Path(folder, f"{events}.jsonl")
            costs = f"{drive(events, None):.1f} | {drive(events, path):.1f}"
            print(f"| {events:,} | {costs} | {replay(path, '--quiet')} | {replay(path)} |", flush=True)
