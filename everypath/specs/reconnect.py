"""Losing the child at any point, and again while the run finds its way back."""

from everypath.checker.spec import Spec
from everypath.specs.scenes import GOAL, MESSAGE, specs
from everypath.specs.world import Bounds, Scene

SCENES = (
    Scene("reconnect", (GOAL,), ("turn", "crash"), faults=3, ends=("completed", "lost")),
    Scene("reconnect/message", (MESSAGE,), ("error", "crash"), faults=2, ends=("completed", "interrupted", "lost")),
    Scene("reconnect/stop", (GOAL,), ("turn", "stop", "crash"), ends=("cancelled",)),
    Scene("reconnect/refused", (GOAL,), ("crash", "refusal", "late"), faults=2),
)


def reconnect(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return specs(SCENES, Bounds(faults, ahead, retries, looks))
