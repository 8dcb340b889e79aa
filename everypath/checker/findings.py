"""What a search has learnt so far, whichever way it searches."""

from collections.abc import Sequence

from msgspec import Struct

from everypath.checker.components import Fault
from everypath.checker.model import Move
from everypath.checker.watches import Reading, Watch

NO_DEADLOCK = "no deadlock"
NO_FAILURE = "no handler fails"
NO_TIMELOCK = "no timelock"
OVERFLOW = "no channel overflows"
DEADLOCK = "nothing more can happen, and not every machine is final or idle"


class Finding(Struct):
    """`name` is broken in the state with this number (-1 before the first), or by the move `last` from there."""

    name: str
    cause: str
    state: int
    last: Move | None = None


class Run(Struct):
    """A counterexample as moves. The first is the start."""

    name: str
    cause: str
    moves: Sequence[Move]
    loop: int | None = None
    """The moves from this position on repeat for ever. If there are none, the run stops."""
    times: Sequence[int] | None = None
    """When each move is made, in nanoseconds."""


class Findings:
    def __init__(self) -> None:
        self.failures: dict[str, Finding] = {}
        self.overflow: Finding | None = None
        self.lasso: Run | None = None
        """The first failure of liveness."""
        self.witnessed: set[int] = set()
        """The `id` of each property whose test has held (for `sometimes`) or whose trigger has."""
        self.notes: dict[str, str] = {}
        self._seen: set[int] = set()

    def fail(self, name: str, cause: str, state: int, last: Move | None = None) -> None:
        self.failures.setdefault(name, Finding(name, cause, state, last))

    def fault(self, state: int, move: Move) -> None:
        assert move.fault
        if not move.fault.overflow:
            self.fail(NO_FAILURE, move.fault.cause, state, move)
        elif not self.overflow:
            self.overflow = Finding(OVERFLOW, move.fault.cause, state, move)

    def observe(self, watch: Watch, reading: Reading, state: int) -> None:
        if id(reading) in self._seen:
            return
        self._seen.add(id(reading))
        for declared, result in zip(watch.properties, reading, strict=True):
            if isinstance(result, Fault):
                self.fail(declared.name, result.cause, state)
            elif declared.kind == "always" and not result[0]:
                self.fail(declared.name, f"the test at {declared.where} is false", state)
            elif result[declared.kind != "sometimes"]:
                self.witnessed.add(id(declared))

    @property
    def first(self) -> Finding | None:
        """The failure with the shortest story. They are all found at one depth, but some need one more move."""
        return min(self.failures.values(), key=lambda found: (found.last is not None, found.state), default=None)
