"""Codex's requests: each is shown, answered and closed once, whatever crosses it."""

from everypath.checker.spec import Spec
from everypath.specs.monitors import Ledger
from everypath.specs.scenes import MESSAGE, SECOND, TURN, specs
from everypath.specs.world import Bounds, Scene, World, job

SCENES = (
    Scene(
        "approval",
        (MESSAGE,),
        ("approval", "approval", "resend", "resolve", "decline", "cancel", "stop"),
        lulls=("cards",),
    ),
    Scene(
        "approval/faults",
        (MESSAGE,),
        ("approval", "unsupported approval", "resend", "impostor", "crash", "late", "lost completion"),
        lulls=("cards",),
    ),
    Scene(
        "approval/no handler",
        (job(has_handler=False),),
        ("approval", "subagent", "resend"),
        ends=("completed",),
        lulls=("cards", "threads"),
    ),
    Scene(
        "approval/unrestricted",
        (job(access="unrestricted"),),
        ("approval", "unsupported approval", "subagent"),
        lulls=("cards",),
    ),
    Scene(
        "approval/unrestricted stop", (job(access="unrestricted"),), ("approval", "resend", "stop"), lulls=("cards",)
    ),
    Scene(
        "approval/subagent",
        (TURN,),
        ("approval", "subagent", "late", "refusal"),
        ahead=1,
        lulls=("cards",),
        overdue=("the lineage of a thread", "the claim of a request", "a subagent's first turn"),
    ),
    Scene("approval/close", (TURN,), ("approval", "subagent", "close"), ahead=1),
    Scene(
        "approval/abandoned",
        (MESSAGE,),
        ("approval", "resend", "stop", "deaf", "eviction"),
        ahead=1,
        lulls=("cards", "threads"),
    ),
    Scene(
        "approval/old turn",
        (job(keep_loaded=True, has_handler=False), SECOND),
        ("approval for an old turn", "cancel"),
        lulls=("cards", "threads"),
    ),
    Scene(
        "approval/deadlines",
        (job(card_seconds=60, seconds=600),),
        ("approval", "resend", "close"),
        ends=("deadline",),
        lulls=("cards",),
    ),
    Scene("approval/strays", (MESSAGE,), ("stray request", "close"), ends=("completed",), lulls=("strays",)),
)


def approval(faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1) -> list[Spec]:
    return specs(SCENES, Bounds(faults, ahead, retries, looks), "approval lineage", _witnesses)


def _witnesses(world: World) -> None:
    last = world.scene.runs[-1]
    if last.card_seconds:

        @world.spec.sometimes(world.ledger, rules="A1")
        def a_card_can_time_out(ledger: Ledger) -> bool:
            return ledger.timed_out

    if last.access == "unrestricted":

        @world.spec.sometimes(world.ledger, rules="A12")
        def an_approval_is_accepted_unasked(ledger: Ledger) -> bool:
            return ledger.unasked

    elif last.has_handler and "stray request" not in world.scene.may:
        thread = "subagent" if "subagent" in world.scene.may else last.thread

        @world.spec.sometimes(world.ledger, rules="A2 A4 T3" if thread == "subagent" else "A2 A16")
        def a_card_is_shown(ledger: Ledger) -> bool:
            return any(asked.thread == thread for asked in ledger.cards)
