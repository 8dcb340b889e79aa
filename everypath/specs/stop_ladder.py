"""Stopping, from every point of a run, when Codex helps and when it does not."""

from everypath.checker.spec import Spec
from everypath.specs.scenes import GOAL, MESSAGE, TURN, specs
from everypath.specs.world import Bounds, Scene, job

SCENES = (
    Scene("stop-ladder", (GOAL,), ("turn", "stop", "deaf", "overload", "refusal"), ends=("cancelled",)),
    Scene("stop-ladder/slow", (MESSAGE,), ("stop", "insist", "late", "unanswered"), ends=("completed",)),
    Scene("stop-ladder/fork", (MESSAGE,), ("new goal", "turn", "stop"), fork=True, ends=("cancelled",)),
    Scene(
        "stop-ladder/subagent",
        (TURN,),
        ("subagent", "error", "stop"),
        ends=("cancelled",),
        lulls=("stops", "threads"),
    ),
    Scene("stop-ladder/subagent's status", (TURN,), ("subagent", "status", "error without status"), ahead=1),
    Scene("stop-ladder/hung", (job(task="archive"),), ("close", "hang"), ahead=1),
    Scene("stop-ladder/insist", (TURN,), ("stop", "insist", "errand", "deaf"), ahead=1, ends=("unconfirmed",)),
    Scene(
        "stop-ladder/spared",
        (TURN, job("r2", thread="u", task="continue")),
        ("stop", "deaf"),
        ahead=1,
        ends=("unconfirmed",),
    ),
    Scene("stop-ladder/steer", (MESSAGE,), ("stop", "error"), steer=True, ends=("cancelled", "s completed")),
    Scene(
        "stop-ladder/send now", (MESSAGE,), ("send now", "late", "overload", "refusal"), steer=True, lulls=("steers",)
    ),
    Scene(
        "stop-ladder/send now on the fork",
        (MESSAGE,),
        ("send now", "no echo", "stop"),
        steer=True,
        fork=True,
        ends=("s completed",),
        lulls=("steers",),
    ),
    Scene("stop-ladder/close", (MESSAGE,), ("errand", "close", "crash", "refusal"), ends=("cancelled", "closed")),
    Scene(
        "stop-ladder/timed",
        (MESSAGE,),
        ("stop", "hang"),
        timed=True,
        ahead=1,
        ends=("cancelled", "unconfirmed"),
        overdue=(
            "the opening of the thread",
            "the pause",
            "the interrupt",
            "the thread's status",
            "the unload",
            "its exit",
            "SIGTERM",
            "its death",
            "the last pause",
        ),
    ),
    Scene(
        "stop-ladder/timed subagent",
        (TURN,),
        ("stop", "subagent"),
        timed=True,
        repeat=15,
        ahead=1,
        ends=("cancelled",),
    ),
)


def stop_ladder(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return specs(
        SCENES,
        Bounds(faults, ahead, retries, looks),
        "stop-ladder unloading goal-pause run message child registry errand",
    )
