"""Losing the child at any point, and again while the run finds its way back."""

from everypath.checker.spec import Spec
from everypath.machines.reconnect import Recovered
from everypath.runtime.instances import Snapshot
from everypath.specs.monitors import Reentries, reentries
from everypath.specs.scenes import GOAL, MESSAGE, specs
from everypath.specs.world import Bounds, Scene, World

SCENES = (
    Scene("reconnect", (GOAL,), ("turn", "crash"), faults=3, ends=("completed", "lost")),
    Scene(
        "reconnect/message",
        (MESSAGE,),
        ("error", "crash"),
        faults=2,
        reconnects=3,
        ends=("completed", "interrupted", "lost"),
    ),
    Scene("reconnect/stop", (GOAL,), ("turn", "stop", "crash"), reconnects=3, ends=("cancelled",)),
    Scene("reconnect/unanswered", (GOAL,), ("crash", "unanswered"), faults=2, ends=("lost",)),
    Scene("reconnect/refused", (GOAL,), ("crash", "refusal", "late"), faults=2, reconnects=3),
)


def reconnect(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return specs(SCENES, Bounds(faults, ahead, retries, looks), "reconnect", _bounded)


def _bounded(world: World) -> None:
    if world.faults < 2:
        return
    monitor = world.spec.add(reentries)

    @world.spec.always(monitor, rules="C9 C10")
    def a_turn_is_entered_again_once_and_a_run_twice_in_a_row(state: Reentries) -> bool:
        return not state.broken

    if not world.may("error"):

        @world.spec.always(monitor, world.client, rules="C10")
        def a_completed_turn_gives_a_run_its_attempts_back(state: Reentries, client: Snapshot) -> bool:
            return state.opens > 1 or not any(isinstance(one, Recovered) for _, _, one in client.instances)

    @world.spec.sometimes(monitor, rules="C1 C3 C6")
    def a_turn_is_entered_again(state: Reentries) -> bool:
        return state.reentered
