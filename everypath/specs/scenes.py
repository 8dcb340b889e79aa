"""From scenes to specs."""

from collections.abc import Callable, Iterable

from everypath.checker.spec import Spec
from everypath.machines.client import client
from everypath.runtime.values import State
from everypath.specs import users
from everypath.specs.promises import promise_all
from everypath.specs.world import Bounds, Scene, World, job

MESSAGE, SECOND, GOAL = job(), job("r2"), job(task="goal")


def specs(
    scenes: Iterable[Scene], bounds: Bounds, covers: str, extra: Callable[[World], object] | None = None
) -> list[Spec]:
    """`covers` names the machines that the scenes are about."""
    members = client().members
    worlds = [World(scene, bounds, [members[name].machine for name in covers.split()]) for scene in scenes]
    for world in worlds:
        promise_all(world)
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
