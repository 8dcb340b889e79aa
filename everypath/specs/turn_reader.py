"""Reading a turn to its end, when Codex's events are early, late or missing."""

from everypath.checker.spec import Spec
from everypath.specs.scenes import GOAL, MESSAGE, SECOND, specs
from everypath.specs.world import Bounds, Scene, job

SCENES = (
    Scene(
        "turn-reader",
        (MESSAGE,),
        ("stream", "error", "slow reader", "lost completion", "early events"),
        ends=("completed", "turn"),
        lulls=("notices",),
        overdue=("the end of a turn", "the end of a failed turn"),
    ),
    Scene(
        "turn-reader/slow",
        (MESSAGE,),
        ("error", "late", "unanswered", "overload", "refusal"),
        faults=2,
        overdue=("StartTurn", "the start of a turn", "the end of a turn"),
    ),
    Scene("turn-reader/odd", (MESSAGE,), ("false idle", "eviction", "stop"), ends=("completed", "vanished")),
    Scene("turn-reader/overload", (MESSAGE,), ("overload",), faults=4, retries=3, ends=("completed", "busy")),
    Scene(
        "turn-reader/late items",
        (job(keep_loaded=True), SECOND),
        ("stream", "stream"),
        ends=("r2 completed",),
        lulls=("notices",),
    ),
    Scene(
        "turn-reader/stop",
        (MESSAGE,),
        ("stop", "error", "lost completion", "early events"),
        ends=("completed",),
        lulls=("stops",),
    ),
    Scene(
        "turn-reader/next turn",
        (GOAL,),
        ("turn", "turn", "lost completion", "stream"),
        ends=("completed",),
        lulls=("turns",),
    ),
)


def turn_reader(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return specs(SCENES, Bounds(faults, ahead, retries, looks), "turn-reader route call")
