"""CPU time and memory of the timed search, each model in a process of its own: python benchmarks/timed.py"""

import resource
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from everypath import Effect, Event, Machine, Next, Spec, State, System, check

sys.path.insert(0, str(Path(__file__).parent.parent / "examples"))
from fischer import fischer


class Begin(Event):
    job: int


class Answer(Event):
    job: int


class Ask(Effect):
    job: int


class Resting(State): ...


class Busy(State):
    job: int


class Asking(Busy): ...


class Insisting(Busy): ...


class Killing(Busy): ...


ladder = Machine("ladder", initial=Resting, idle=Resting)
ladder.ignore(Resting, Answer, because="it is late")
ladder.ignore(Busy, Begin, because="it has begun")


@ladder.on
def begin(state: Resting, event: Begin) -> Next[Asking, Ask]:
    return Asking(event.job), Ask(event.job)


@ladder.on
def finish(state: Busy, event: Answer) -> Resting:
    return Resting()


@ladder.after(lambda state: 2 + state.job)
def insist(state: Asking) -> Next[Insisting, Ask]:
    return Insisting(state.job), Ask(state.job)


@ladder.after(3)
def kill(state: Insisting) -> Killing:
    return Killing(state.job)


@ladder.after(12)
def give_up(state: Busy) -> Resting:
    return Resting()


class Peer(State):
    unstarted: frozenset[int]
    asked: frozenset[int] = frozenset()


peer = Machine("peer", initial=Peer, idle=Peer)


@peer.may
def start(state: Peer) -> Iterator[Next[Peer, Begin]]:
    for job in sorted(state.unstarted):
        yield Peer(state.unstarted - {job}, state.asked), Begin(job)


@peer.on
def hear(state: Peer, event: Ask) -> Peer:
    return Peer(state.unstarted, state.asked | {event.job})


@peer.may
def answer(state: Peer) -> Iterator[Next[Peer, Answer]]:
    for job in sorted(state.asked):
        yield Peer(state.unstarted, state.asked - {job}), Answer(job)


def ladders(n: int = 3) -> Spec:
    """One system of `n` keyed instances, each with two timers, and a peer that answers late or never."""
    system = System("ladders")
    system.add(ladder, key="job")
    spec = Spec("ladders", timed=True)
    part = spec.add(system)
    spec.add(peer, Peer(frozenset(range(n))))
    spec.channel(part, Answer, delay=(0, 1), pace=1)
    spec.infinitely_often(part, within=12, name="job 0 ends")(lambda system: 0 not in system.all(ladder))
    return spec


class Alive(State): ...


class Expired(State): ...


lease = Machine("lease", initial=Alive, final=Expired)


@lease.after(0.1)
def beat(state: Alive) -> Alive:
    return state


@lease.after(3600)
def expire(state: Alive) -> Expired:
    return Expired()


def heartbeat() -> Spec:
    """A short repeating timer under a long deadline: one place with a zone for each repeat."""
    spec = Spec("heartbeat", timed=True)
    spec.eventually(spec.add(lease), within=3600, name="it expires")(lambda state: isinstance(state, Expired))
    return spec


CASES = {
    "Fischer, 6 processes": lambda: fischer(6),
    "Fischer, 8 processes": lambda: fischer(8),
    "Fischer, 9 processes": lambda: fischer(9),
    "Fischer, 8 processes, 1 ms and 1 h": lambda: fischer(8, write=0.001, wait=3600),
    "one system, 6 timers": lambda: ladders(3),
    "one system, 8 timers": lambda: ladders(4),
    "0.1 s heartbeat under 1 h": heartbeat,
}


def measure(name: str) -> str:
    spec, began = CASES[name](), time.process_time()
    result = check(spec)
    seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    assert result.verdict == "pass", result
    return f"| {name} | {result.states:,} | {result.transitions:,} | {seconds:.2f} | {peak:.0f} |"


if __name__ == "__main__":
    print("| model | states | transitions | CPU s | peak MiB |\n| --- | --: | --: | --: | --: |")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for row in pool.map(measure, CASES):
            print(row, flush=True)
