"""All of the client's features together: every pair of the seven meets in one search, or on request all in one."""

from everypath.checker.spec import Spec
from everypath.specs.scenes import GOAL, MESSAGE, SECOND, specs
from everypath.specs.world import Bounds, Scene

FEATURES = {
    "sessions": (),
    "goal": ("turn",),
    "approval": ("approval",),
    "subagent": ("subagent",),
    "steer": ("send now",),
    "stop": ("stop",),
    "crash": ("crash",),
}
GROUPS = (
    ("stop", "crash", "approval"),
    ("sessions", "goal", "stop"),
    ("sessions", "approval", "steer"),
    ("sessions", "subagent", "crash"),
    ("goal", "approval", "subagent"),
    ("goal", "steer", "crash"),
    ("subagent", "steer", "stop"),
)


def client(
    features: str = "", fork: bool = False, faults: int = 0, ahead: int = 2, retries: int = 1, looks: int = 1
) -> list[Spec]:
    """`features` makes one search of those named, with `+` between them, or of `all`."""
    chosen = tuple(FEATURES if features == "all" else features.split("+"))
    if features and (unknown := set(chosen) - FEATURES.keys()):
        raise ValueError(f"there is no feature {min(unknown)!r}, only {', '.join(FEATURES)}")
    groups = [chosen] if features else GROUPS
    scenes = [_scene("client" if group is groups[0] else f"client/{'+'.join(group)}", group, fork) for group in groups]
    return specs(scenes, Bounds(faults, ahead, retries, looks), "outbox observer subagent")


def _scene(name: str, group: tuple[str, ...], fork: bool) -> Scene:
    runs = (GOAL if "goal" in group else MESSAGE, *([SECOND] if "sessions" in group else []))
    may = tuple(what for feature in group for what in FEATURES[feature])
    return Scene(
        name,
        runs,
        may,
        steer="steer" in group,
        fork=fork,
        ahead=1 if {"subagent", "steer"} <= set(group) else 2,
        ends=("completed",),
    )
