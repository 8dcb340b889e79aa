"""From scenes to specs."""

from collections.abc import Callable, Iterable

from everypath.checker.spec import Spec
from everypath.machines.client import client
from everypath.runtime.values import State
from everypath.specs import monitors, users
from everypath.specs.codex_state import Running
from everypath.specs.lulls import promise_lulls
from everypath.specs.manners import promise_manners
from everypath.specs.promises import promise_all
from everypath.specs.tidiness import promise_tidiness
from everypath.specs.world import ROOT, Bounds, Scene, World, job

MESSAGE, SECOND, GOAL = job(), job("r2"), job(task="goal")
TURN = job(task="continue")
"""It has no message to deliver, which keeps a search small that is about something else."""


def specs(
    scenes: Iterable[Scene], bounds: Bounds, covers: str, extra: Callable[[World], object] | None = None
) -> list[Spec]:
    """`covers` names the machines that the scenes are about."""
    members = client().members
    worlds = [World(scene, bounds, [members[name].machine for name in covers.split()]) for scene in scenes]
    for world in worlds:
        promise_all(world)
        promise_manners(world)
        promise_tidiness(world)
        promise_lulls(world)
        if world.scene.overdue:
            _can_be_late(world)
        for ending in world.scene.ends:
            _can_end(world, ending)
        if extra:
            extra(world)
    return [world.spec for world in worlds]


def _can_end(world: World, ending: str) -> None:
    """So that a client which did nothing, or failed every run, could not pass."""
    run, _, how = ending.rpartition(" ")

    @world.spec.sometimes(world.callers[run or "r1"], name=f"{run or 'the run'} can end: {how}")
    def ends(caller: State) -> bool:
        if not isinstance(caller, users.Ended):
            return False
        outcome = caller.outcome
        return how in (outcome.status, outcome.failure and outcome.failure.cause, caller.confirmed or "unconfirmed")


def _can_be_late(world: World) -> None:
    """A wait that has no deadline of its own can still end, by the later deadline of another."""
    log = world.spec.add(monitors.log, monitors.Log(watched=frozenset(world.scene.overdue)))
    for what in world.scene.overdue:

        @world.spec.sometimes(log, name=f"{what} has a deadline, and missing it is reported")
        def reported(state: monitors.Log, what: str = what) -> bool:
            return state.last == what

    @world.spec.always(log, rules="R12 L5")
    def a_missed_deadline_ends_its_wait(state: monitors.Log) -> bool:
        return not state.broken

    if "the end of a turn" in world.scene.overdue:

        @world.spec.always(log, world.threads[ROOT], rules="R3")
        def silence_alone_makes_no_turn_overdue(state: monitors.Log, thread: State) -> bool:
            return not (state.last == "the end of a turn" and isinstance(thread, Running))
