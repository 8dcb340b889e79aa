"""Stopping, from every point of a run, when Codex helps and when it does not."""

from everypath.checker.spec import Spec
from everypath.specs.scenes import GOAL, MESSAGE, specs
from everypath.specs.world import Bounds, Scene, job

SCENES = (
    Scene("stop-ladder", (GOAL,), ("turn", "stop", "deaf", "overload", "refusal"), ends=("cancelled",)),
    Scene("stop-ladder/slow", (MESSAGE,), ("stop", "insist", "late", "unanswered"), ends=("completed",)),
    Scene("stop-ladder/fork", (MESSAGE,), ("new goal", "turn", "stop"), fork=True, ends=("cancelled",)),
    Scene("stop-ladder/subagent", (MESSAGE,), ("subagent", "error", "stop"), ends=("cancelled",)),
    Scene("stop-ladder/spared", (MESSAGE, job("r2", thread="u")), ("stop", "deaf"), ahead=1, ends=("unconfirmed",)),
    Scene("stop-ladder/send now", (MESSAGE,), ("send now", "late", "overload", "refusal"), steer=True),
    Scene(
        "stop-ladder/send now on the fork",
        (MESSAGE,),
        ("send now", "no echo"),
        steer=True,
        fork=True,
        ends=("s completed",),
    ),
    Scene("stop-ladder/close", (MESSAGE,), ("errand", "close", "crash", "refusal"), ends=("cancelled", "closed")),
    Scene("stop-ladder/timed", (MESSAGE,), ("stop", "hang"), timed=True, ahead=1, ends=("cancelled", "unconfirmed")),
    Scene(
        "stop-ladder/timed subagent",
        (MESSAGE,),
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
