"""Codex's requests: each is shown, answered and closed once, whatever crosses it."""

from everypath.checker.spec import Spec
from everypath.specs.monitors import Ledger
from everypath.specs.scenes import MESSAGE, SECOND, specs
from everypath.specs.world import Bounds, Scene, World, job

SCENES = (
    Scene("approval", (MESSAGE,), ("approval", "approval", "resend", "resolve", "decline", "cancel", "stop")),
    Scene(
        "approval/faults",
        (MESSAGE,),
        ("approval", "unsupported approval", "resend", "impostor", "crash", "late", "lost completion"),
    ),
    Scene("approval/no handler", (job(has_handler=False),), ("approval", "subagent"), ends=("completed",)),
    Scene("approval/unrestricted", (job(access="unrestricted"),), ("approval", "unsupported approval", "subagent")),
    Scene("approval/subagent", (MESSAGE,), ("approval", "subagent", "late", "refusal"), ahead=1),
    Scene("approval/old turn", (job(keep_loaded=True), SECOND), ("approval for an old turn", "cancel")),
    Scene("approval/deadlines", (job(card_seconds=60, seconds=600),), ("approval", "close"), ends=("deadline",)),
    Scene("approval/strays", (MESSAGE,), ("stray request", "close"), ends=("completed",)),
)


def approval(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return specs(SCENES, Bounds(faults, ahead, retries, looks), "approval lineage", _witnesses)


def _witnesses(world: World) -> None:
    first = world.scene.runs[0]
    if first.access == "unrestricted":

        @world.spec.sometimes(world.ledger, rules="A12")
        def an_approval_is_accepted_unasked(ledger: Ledger) -> bool:
            return ledger.unasked

    elif first.has_handler and "stray request" not in world.scene.may:
        thread = "subagent" if "subagent" in world.scene.may else first.thread

        @world.spec.sometimes(world.ledger, rules="A2 A4 T3" if thread == "subagent" else "A2 A16")
        def a_card_is_shown(ledger: Ledger) -> bool:
            return any(asked.thread == thread for asked in ledger.cards)
