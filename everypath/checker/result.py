"""What a check found. These are plain values: they can be compared, pickled and written as JSON."""

from typing import Literal

from everypath.runtime.notebook import Pictured
from everypath.runtime.values import Value
lazy from everypath.checker.report import report, story

type Verdict = Literal["pass", "fail", "incomplete"]


class PropertyResult(Value):
    name: str
    rules: tuple[str, ...]
    verdict: Verdict
    note: str = ""


class Reaction(Value):
    """One machine taking one rule."""

    who: str
    rule: str
    event: str
    before: str
    after: str
    change: str
    """`after`, without the fields that are as they were; empty if nothing changed."""
    sends: tuple[str, ...]


class Scene(Value):
    """One move of a counterexample."""

    title: str
    reactions: tuple[Reaction, ...]
    choices: tuple[int, ...]
    """Which alternative each handler chose."""
    seconds: float | None = None


class Counterexample(Value, Pictured):
    """The first scene is the start. From the scene at `loop`, they repeat for ever; if there is none, the run stops."""

    property: str
    cause: str
    scenes: tuple[Scene, ...]
    final: tuple[tuple[str, str], ...]
    """Each machine's last state, and what each channel still holds."""
    loop: int | None = None

    def __len__(self) -> int:
        """The number of moves after the start."""
        return len(self.scenes) - 1

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return story(self)


class RuleLine(Value):
    machine: str
    name: str
    kind: str
    where: str


class Result(Value, Pictured):
    """`str(result)` is the report."""

    spec: str
    verdict: Verdict
    states: int
    transitions: int
    depth: int
    properties: tuple[PropertyResult, ...]
    counterexample: Counterexample | None
    """The story of the failure, or of the overflow that left the search incomplete."""
    unfired: tuple[RuleLine, ...]
    """The handlers, timers and acts that never ran. Empty unless the search saw every state."""
    components: tuple[tuple[str, int], ...]
    """How many local states each part and channel had."""
    reduction: str = ""
    cut_short: str = ""
    """Why the search did not see every state, unless that was for a failure."""
    warnings: tuple[str, ...] = ()
    fired: tuple[RuleLine, ...] = ()
    """Those that did run, in any machine. It is for adding up several specs, and is left out of the JSON."""

    def __str__(self) -> str:
        return report(self)
