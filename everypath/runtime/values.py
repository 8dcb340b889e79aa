"""The vocabulary that machines are written in. Every value is immutable, hashable and compared by content."""

from typing import TYPE_CHECKING, Any, dataclass_transform

import msgspec

if TYPE_CHECKING:
    # Type checkers do not know that msgspec passes `frozen` down to subclasses.
    @dataclass_transform(frozen_default=True)
    class Value:
        __struct_fields__: tuple[str, ...]

    def replace[V: Value](value: V, /, **changes: Any) -> V: ...

else:

    class Value(msgspec.Struct, frozen=True):
        """A frozen record: annotate its fields as in a dataclass."""

    replace = msgspec.structs.replace


class State(Value):
    """What a machine remembers. A class that other states derive from is their superstate."""


class Event(Value):
    """A message. One that a machine emits goes to the machines of its system that accept it."""


class Effect(Event):
    """An order to the world outside. It leaves the system of the machine that emits it."""


type Next[S: State, E: Event] = S | tuple[S, *tuple[E, ...]]
"""What a handler returns: a state, then any events that it emits. `Next[Shown | Done, ShowCard]`."""


class Delay(Value):
    """A named duration, which whoever runs the system can set to another value."""

    name: str
    seconds: float
