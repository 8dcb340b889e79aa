"""Declaring a spec: what ships, the world around it, the channels between them, and what must hold."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

from everypath.runtime.errors import DefinitionError
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Classes, caller, classes
from everypath.runtime.system import Address, System, address
from everypath.runtime.values import Event, State, Value

F = TypeVar("F", bound=Callable[..., object])
Full: TypeAlias = Literal["incomplete", "block", "drop"]


class Part:
    """A machine or a whole system in a spec. A property that reads it gets a `State` or a `Snapshot`."""

    def __init__(self, name: str, definition: Machine | System, initial: State | None, to: Address) -> None:
        self.name, self.definition, self.initial, self.address = name, definition, initial, to

    def __repr__(self) -> str:
        return f"<Part {self.name}>"


class Channel(Value):
    """Messages on their way to one part. A property that reads it gets them as a tuple."""

    name: str
    to: Part
    carries: tuple[type[Event], ...]
    address: Address
    capacity: int
    full: Full
    pace: int | None
    ordered: bool
    lossy: bool
    duplicating: bool


Reads: TypeAlias = Part | Channel | Sequence[Part | Channel]


class Property(Value):
    """`test` gets an argument for each entry of `reads`: its state, or for a list a tuple of their states."""

    kind: Literal["always", "sometimes"]
    name: str
    rules: tuple[str, ...]
    reads: tuple[Part | Channel | tuple[Part | Channel, ...], ...]
    test: Callable[..., object]
    where: str


class Spec:
    """Parts that take turns in every possible order.

    A move is one act, timer or delivery, and then every event that follows from it, first in, first out. An event
    goes to each part that accepts it and that it is addressed to: at once, unless a channel carries it there.

    `covers` names the machines whose unfired rules are reported; by default, all.
    """

    def __init__(self, name: str, *, covers: Iterable[Machine] | None = None) -> None:
        self.name = name
        self.covers = None if covers is None else {machine.name for machine in covers}
        self.parts: list[Part] = []
        self.channels: list[Channel] = []
        self.properties: list[Property] = []

    def __repr__(self) -> str:
        return f"<Spec {self.name}>"

    def add(
        self,
        definition: Machine | System,
        initial: State | None = None,
        *,
        name: str | None = None,
        where: Mapping[str, Hashable] | None = None,
    ) -> Part:
        """Add one instance. `where` keeps out every event that has one of these fields with another value."""
        about = f"{caller()[0]}: spec {self.name!r}, part {definition.name!r}"
        if isinstance(definition, Machine):
            initial, events = definition.first_state(initial), definition.table.events
        elif initial is not None:
            raise DefinitionError(f"{about}: a system's members have their own initial states")
        else:
            events = definition.events
        to = address(where, events, about)
        if name and any(part.name == name for part in self.parts):
            raise DefinitionError(f"{about}: there is already a part named {name!r}")
        self.parts.append(Part(name or self._name(definition, to), definition, initial, to))
        return self.parts[-1]

    def channel(
        self,
        to: Part,
        carries: Classes = Event,
        *,
        where: Mapping[str, Hashable] | None = None,
        capacity: int = 16,
        full: Full = "incomplete",
        pace: int | None = None,
        ordered: bool = True,
        lossy: bool = False,
        duplicating: bool = False,
    ) -> Channel:
        """Delay the events `carries` (those that match `where`) on their way `to` a part.

        A message takes the first channel that fits it. A lossy channel may lose any message. A duplicating one may
        deliver a message again: if ordered, until it delivers the next; if not, for ever, so it holds a set.

        Past `capacity`, the search is `incomplete`, or the move that sends is blocked, or the message is dropped.
        With `pace`, a spontaneous act that sends here waits while that many are queued; reactions never wait.
        """
        about = f"{caller()[0]}: spec {self.name!r}, channel"
        self._check_known(to, about)
        if full not in ("incomplete", "block", "drop"):
            raise DefinitionError(f"{about}: full must be 'incomplete', 'block' or 'drop', not {full!r}")
        if capacity < 1 or (pace is not None and pace < 1):
            raise DefinitionError(f"{about}: capacity and pace must be 1 or more")
        kinds = classes(carries, Event, f"{about}: carries")
        accepted = to.definition.table.events if isinstance(to.definition, Machine) else to.definition.events
        carried = tuple(e for e in accepted if issubclass(e, kinds)) + tuple(
            kind for kind in kinds if issubclass(kind, accepted)
        )
        if not carried:
            raise DefinitionError(f"{about}: {to.name} accepts none of the events that it would carry")
        only = address(where, carried, about)
        name = f"channel to {to.name}" + "".join(f", {field}={value}" for field, value in only)
        self.channels.append(Channel(name, to, kinds, only, capacity, full, pace, ordered, lossy, duplicating))
        return self.channels[-1]

    def always(self, *reads: Reads, name: str = "", rules: str = "") -> Callable[[F], F]:
        """Declare a test that must hold in every state. `rules` are ids of requirements, as in "A1 A7".

        Tests that share a name are reported as one property.
        """
        return self._property("always", caller()[0], reads, name, rules)

    def sometimes(self, *reads: Reads, name: str = "", rules: str = "") -> Callable[[F], F]:
        """Declare a test that must hold in at least one state, so that a model that does nothing cannot pass."""
        return self._property("sometimes", caller()[0], reads, name, rules)

    def swap(self, machine: Machine) -> None:
        """Put `machine` in the place of each one with its name, to see whether the properties notice."""
        if all(old.name != machine.name for old in self.machines):
            raise DefinitionError(f"spec {self.name!r} has no machine {machine.name!r}")
        for part in self.parts:
            if isinstance(part.definition, System):
                part.definition = part.definition.with_machine(machine)
            elif part.definition.name == machine.name:
                part.definition = machine

    @property
    def machines(self) -> list[Machine]:
        definitions = (part.definition for part in self.parts)
        return list(dict.fromkeys(m for d in definitions for m in (d.machines if isinstance(d, System) else [d])))

    def _name(self, definition: Machine | System, to: Address) -> str:
        if to:
            return f"{definition.name}[{', '.join(str(value) for _, value in to)}]"
        twins = [part for part in self.parts if part.definition is definition]
        if len(twins) == 1 and twins[0].name == definition.name:
            twins[0].name += "[0]"
        return f"{definition.name}[{len(twins)}]" if twins else definition.name

    def _property(self, kind: Any, where: str, reads: tuple[Reads, ...], name: str, rules: str) -> Callable[[F], F]:
        about = f"{where}: spec {self.name!r}, {kind}"
        arguments = tuple(tuple(read) if isinstance(read, Sequence) else read for read in reads)
        if not arguments:
            raise DefinitionError(f"{about}: name the parts that the property reads")
        for argument in arguments:
            for read in argument if isinstance(argument, tuple) else (argument,):
                self._check_known(read, about)

        def declare(test: F) -> F:
            title = name or test.__name__.replace("_", " ")
            self.properties.append(Property(kind, title, tuple(rules.split()), arguments, test, where))
            return test

        return declare

    def _check_known(self, read: object, about: str) -> None:
        if read not in self.parts and read not in self.channels:
            raise DefinitionError(f"{about}: {read!r} is not what this spec's `add` or `channel` returned")
