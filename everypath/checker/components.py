"""What the searches know of a part or a channel: numbered local states, and what each can do."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, Final, Literal, NamedTuple

from msgspec import Struct

from everypath.runtime.dispatcher import SetTimer, Step
from everypath.runtime.errors import EverypathError
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Rule

OWN: Final = -1
"""In place of a message: whatever the component can do by itself."""
START: Final = -2
"""In place of a message: enter the initial state."""

_PACKAGE = Path(__file__).parent.parent
_MACHINERY = (str(_PACKAGE / "runtime"), str(_PACKAGE / "checker"))


class Action(NamedTuple):
    """What begins a move, and the unit of fairness."""

    kind: Literal["act", "timer", "deliver", "repeat", "lose"]
    name: str = ""
    """The handler's name."""
    which: Hashable = None
    """What tells it from others of that name: a rule's position, a `TimerId` or an event's number."""


class Fault(Struct, frozen=True):
    """Why a move has no next state. An overflow only cuts the search short; anything else fails it."""

    cause: str
    overflow: bool = False

    @classmethod
    def of(cls, error: BaseException) -> Fault:
        if isinstance(error, MemoryError):
            raise error
        if isinstance(error, EverypathError):
            return cls(str(error))
        frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(_MACHINERY)]
        where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        notes = "".join(f" ({note})" for note in getattr(error, "__notes__", ()))
        return cls(f"{type(error).__name__}{where}: {error}".removesuffix(": ") + notes)


class Clock(NamedTuple):
    """Counts the nanoseconds since something began. That can end after `low`, and must by `high`."""

    name: Hashable
    low: int
    high: float


class Outcome(Struct):
    """One way in which one component can take one step."""

    after: int
    emitted: tuple[int, ...] = ()
    action: Action | None = None
    trace: Sequence[Step] = ()
    timers: Sequence[SetTimer] = ()
    fault: Fault | None = None
    clock: int = -1
    """The position of the clock that this step waits for, if any."""
    kept: tuple[int, ...] = ()
    """For each clock that runs afterwards, its position before, or -1 if it starts now."""


class ForeignMachine(Machine, ABC):
    """One that another library runs. Its rules only describe it, so they cannot be changed."""

    @abstractmethod
    def also_fired(self, step: Step) -> Iterable[Rule]:
        """The rules that callbacks set off during this step; none if the step is another machine's."""


class Component(ABC):
    """Local state 0 is the one before the start."""

    name: str
    moves: bool
    """Whether it ever does anything by itself."""

    @abstractmethod
    def outcomes(self, local: int, message: Any) -> list[Outcome]:
        """Run the real handlers. No outcome at all means that the message must wait."""

    @abstractmethod
    def value(self, local: int) -> Any:
        """What a property sees."""

    @abstractmethod
    def number(self, value: Any) -> int:
        """The local state that has this value."""

    @abstractmethod
    def __len__(self) -> int:
        """How many local states have a number."""

    def at_rest(self, local: int) -> bool:
        return True

    def clocks(self, local: int) -> tuple[Clock, ...]:
        return ()
