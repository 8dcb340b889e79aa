"""Puts the shipped client between the models of its users and of Codex."""

from collections.abc import Sequence

from everypath.checker.spec import Channel, Spec
from everypath.machines.client import client
from everypath.machines.reconnect import IN_A_ROW
from everypath.machines.terms import Job
from everypath.machines.wire import FromChild, ToChild
from everypath.runtime.machine import Machine
from everypath.runtime.values import Value, replace
from everypath.specs import codex_process, codex_thread, monitors, users
from everypath.specs.allowance import EVERY_DEADLINE, FAULTS, Allowed, allowance
from everypath.specs.codex_state import SUBAGENT, GoalStatus, Stored, Unloaded

ROOT = "t"


class Scene(Value):
    """What one search covers."""

    name: str
    runs: tuple[Job, ...]
    """Sent in this order."""
    may: tuple[str, ...] = ()
    """What may happen, once for each mention. Of the faults among these, `Bounds.faults` happen in all."""
    steer: bool = False
    goal: GoalStatus | None = None
    """That of the thread at the start."""
    fork: bool = False
    announces: bool = True
    locked: bool = False
    faults: int = 1
    ends: tuple[str, ...] = ()
    """Ends that must be possible: a status, a cause or `unconfirmed`, after the run's id unless it is the first."""
    overdue: tuple[str, ...] = ()
    """Deadlines that Codex must be able to miss, by the names under which they are reported."""
    lulls: tuple[str, ...] = ()
    """What to check whenever the pipes are empty. These read most of the state, which is slow in a large scene."""
    endless: bool = False
    """A turn may go on for ever, and then its run is stopped."""
    ahead: int = 2
    retries: int = 1
    looks: int = 1
    """These three stand in place of the defaults of `Bounds`, and grow with them."""
    reconnects: int = IN_A_ROW
    repeat: float = 2
    """In a timed search, the seconds between the client's repeats. Each costs states, and none puts off a deadline."""
    timed: bool = False
    """The client's timers take their real durations, and the stop comes within 1 s. Codex reads at once, and takes
    any time at all to act and to answer."""


class Bounds(Value):
    faults: int = 0
    """More than each scene's own."""
    ahead: int = 2
    """Codex does nothing by itself while so many of its messages are unread."""
    retries: int = 1
    looks: int = 1


def job(run: str = "r1", **fields: object) -> Job:
    return replace(Job(run, ROOT, has_handler=True), **fields)


class World:
    def __init__(self, scene: Scene, bounds: Bounds, covers: Sequence[Machine]) -> None:
        self.scene, timed = scene, scene.timed
        delays = dict.fromkeys(("unload_repeat", "lineage_repeat") if timed else (), scene.repeat)
        self.spec = spec = Spec(scene.name, covers=covers, timed=timed, delays=delays)
        kinds = FAULTS.intersection(scene.may)
        features = tuple(sorted(what for what in scene.may if what not in FAULTS))
        self.faults = faults = scene.faults + bounds.faults if kinds else 0
        excused = frozenset([EVERY_DEADLINE] if timed else [])
        self.allowance = spec.add(allowance, Allowed(features, kinds, faults, timed, excused))
        retries, looks = bounds.retries + scene.retries - Bounds().retries, bounds.looks + scene.looks - Bounds().looks
        self.client = spec.add(client(retries, looks, scene.reconnects))
        self._add_users()
        self._add_codex(bounds, children=1 + faults + timed)
        self.ledger = spec.add(monitors.ledger)
        self.transcript = spec.add(monitors.transcript)
        self.tap = spec.add(monitors.tap)

    def may(self, *things: str) -> bool:
        return not set(things).isdisjoint(self.scene.may) or (self.scene.timed and "late" in things)

    @property
    def has_goal(self) -> bool:
        return bool(self.scene.goal) or self.may("new goal") or any(job.task == "goal" for job in self.scene.runs)

    def _add_users(self) -> None:
        spec, scene = self.spec, self.scene
        self.jobs = {job.run: job for job in scene.runs}
        self.callers = {}
        for number, one in enumerate(scene.runs):
            then = scene.runs[number + 1].run if number + 1 < len(scene.runs) else None
            first = (users.Behind if number else users.Ready)(one, then)
            self.callers[one.run] = spec.add(users.caller, first, name=f"caller {one.run}", where=_id(one.run))
        if scene.steer:
            self.jobs["s"] = job("s")
            self.callers["s"] = spec.add(users.caller, users.Dormant(), name="caller s", where=_id("s"))
            self.steerer = spec.add(users.steerer, users.Thinking(self.jobs["s"]))
        self.receipts = {
            run: spec.add(users.receipt, name=f"receipt {run}", where={"message": run})
            for run, one in self.jobs.items()
            if one.task == "message"
        }
        self.judge, self.owner = spec.add(users.judge), spec.add(users.owner)
        spec.fair(self.judge, users.decide)
        if scene.timed:
            spec.takes(list(self.callers.values()), users.stop, at_most=1)
        if scene.endless or self.may("hang", "unanswered", "deaf"):  # Silence alone never ends a run.
            spec.fair(list(self.callers.values()), users.stop)

    def _add_codex(self, bounds: Bounds, children: int) -> None:
        spec, scene = self.spec, self.scene
        self.processes = []
        self.pipes: list[Channel] = []
        for child in range(children):
            dead, its = codex_process.Dead(child, scene.fork), {"child": child}
            process = spec.add(codex_process.codex_process, dead, name=f"codex {child}", where=its)
            if not scene.timed:
                self.pipes.append(spec.channel(process, ToChild, capacity=24))
            pace = max(1, bounds.ahead + scene.ahead - Bounds().ahead)
            self.pipes.append(spec.channel(self.client, FromChild, where=its, capacity=24, pace=pace))
            spec.fair(process, codex_process.finish_exiting, strong=True)
            self.processes.append(process)
        stored = [
            Stored(
                name,
                scene.fork,
                scene.announces,
                locked=scene.locked,
                saved=not scene.runs[0].blank,
                goal=scene.goal if name == ROOT else None,
            )
            for name in dict.fromkeys(job.thread for job in self.jobs.values())
        ]
        if "subagent" in scene.may:
            stored[0] = replace(stored[0], has_subagent=True)
            stored.append(Stored(SUBAGENT, scene.fork, parent=ROOT))
        self.threads = {
            one.name: spec.add(
                codex_thread.codex_thread, Unloaded(one), name=f"thread {one.name}", where={"thread": one.name}
            )
            for one in stored
        }
        spec.fair(list(self.threads.values()), *codex_thread.FAIR, strong=True)
        if scene.endless:
            spec.unfair(self.threads[ROOT], codex_thread.finish)


def _id(run: str) -> dict[str, str]:
    return {"run": run, "message": run}
