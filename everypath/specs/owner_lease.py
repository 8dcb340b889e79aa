"""Who may work on a thread, and when the next run gets it."""

from everypath.checker.spec import Spec
from everypath.specs.claimants import claimants
from everypath.specs.scenes import MESSAGE, SECOND, specs
from everypath.specs.world import Bounds, Scene, job

SCENES = (
    Scene("owner-lease", (MESSAGE, SECOND), ("stop", "crash"), ends=("completed", "cancelled", "r2 completed")),
    Scene(
        "owner-lease/slow",
        (MESSAGE, SECOND),
        ("late", "overload", "refusal"),
        ends=("unconfirmed", "r2 completed"),
        overdue=("StartTurn", "the start of a turn", "the unload"),
    ),
    Scene("owner-lease/deadline", (MESSAGE, job("r2", seconds=600)), ends=("r2 deadline", "r2 completed")),
    Scene("owner-lease/locked", (MESSAGE, SECOND), ("stop",), locked=True, ends=("locked", "r2 locked")),
    Scene(
        "owner-lease/kept",
        (job(keep_loaded=True), job("r2", access="workspace", keep_loaded=True), job("r3", task="goal")),
        ends=("r2 completed", "r3 access"),
    ),
    Scene("owner-lease/never saved", (job(blank=True), job("r2", blank=True)), ("stop",), ends=("r2 completed",)),
    Scene("owner-lease/three", (MESSAGE, SECOND, job("r3")), ("stop",), ends=("r2 cancelled", "r3 completed")),
    Scene("owner-lease/rollback", (MESSAGE, job("r2", task="revert"), job("r3")), ends=("r2 owned", "r2 completed")),
    Scene("owner-lease/goal rollback", (job(task="revert"),), ("stop", "crash", "refusal"), goal="active"),
    Scene(
        "owner-lease/chores",
        (job(task="compact"), job("r2", task="archive"), job("r3", task="fork")),
        ("compaction", "refusal", "late"),
        ends=("completed", "stuck", "r2 completed", "r3 completed"),
    ),
)


def owner_lease(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return [*specs(SCENES, Bounds(faults, ahead, retries, looks), "owner-lease opening chore"), claimants()]
