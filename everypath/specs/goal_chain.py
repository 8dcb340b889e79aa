"""A goal's turns as one run, on released Codex and on the fork."""

from everypath.checker.spec import Spec
from everypath.specs.scenes import GOAL, MESSAGE, specs
from everypath.specs.world import Bounds, Scene

SCENES = (
    Scene(
        "goal-chain",
        (GOAL,),
        ("turn", "turn", "error", "stop"),
        ends=("completed", "turn", "cancelled"),
        lulls=("stops",),
    ),
    Scene(
        "goal-chain/updates",
        (GOAL,),
        ("turn", "goal update", "goal update", "stop"),
        ends=("completed", "cancelled"),
        lulls=("stops",),
    ),
    Scene("goal-chain/spent budget", (GOAL,), ("spent budget", "stop"), goal="complete", ends=("completed", "goal")),
    Scene("goal-chain/cancel", (GOAL,), ("turn", "approval", "cancel"), ends=("interrupted",)),
    Scene("goal-chain/already active", (MESSAGE,), ("turn", "early events", "refusal", "stop"), goal="active"),
    Scene("goal-chain/made in a turn", (MESSAGE,), ("new goal", "turn", "stop"), ends=("completed",), lulls=("stops",)),
    Scene(
        "goal-chain/slow",
        (GOAL,),
        ("turn", "late", "overload", "refusal"),
        ends=("goal",),
        overdue=("the goal's next turn",),
    ),
    Scene(
        "goal-chain/steer", (GOAL,), ("turn", "turn"), steer=True, ends=("completed", "s completed"), lulls=("steers",)
    ),
    Scene("goal-chain/fork", (GOAL,), ("turn", "approval", "cancel", "stop"), fork=True, ends=("cancelled",)),
    Scene("goal-chain/unannounced", (GOAL,), ("turn", "turn", "stop"), fork=True, announces=False, ends=("completed",)),
    Scene("goal-chain/overtaken", (GOAL,), ("turn", "turn", "stale history"), announces=False, ends=("completed",)),
    Scene("goal-chain/endless", (GOAL,), ("turn", "stop"), announces=False, endless=True, looks=2, ends=("cancelled",)),
)


def goal_chain(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return specs(SCENES, Bounds(faults, ahead, retries, looks), "goal-chain")
