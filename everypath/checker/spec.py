"""Declaring a spec: what ships, the world around it, the channels between them, and what must hold."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from itertools import chain, count
from typing import Literal

from everypath.runtime.errors import DefinitionError
from everypath.runtime.machine import Machine
from everypath.runtime.rules import Classes, caller, check_function, check_seconds, classes
from everypath.runtime.system import Address, System, address
from everypath.runtime.values import Delay, Event, State, Value

type Full = Literal["incomplete", "block", "drop"]
type Fairness = Literal["weak", "strong", "none"]
type Kind = Literal["always", "sometimes", "eventually", "leads_to", "infinitely_often"]
type Handler = Callable[..., object] | str
"""An act or a timer: its function, or that function's name."""


class Part:
    """A machine or a whole system in a spec. A property that reads it gets a `State` or a `Snapshot`."""

    def __init__(self, name: str, definition: Machine | System, initial: State | None, to: Address) -> None:
        self.name, self.definition, self.initial, self.address = name, definition, initial, to
        self.fairness: dict[str, Fairness] = {}
        self.bounds: dict[str, tuple[float, float]] = {}

    @property
    def machines(self) -> list[Machine]:
        return self.definition.machines if isinstance(self.definition, System) else [self.definition]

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
    fairness: Fairness
    delay: tuple[float, float] | None


type Reads = Part | Channel | Sequence[Part | Channel]


class Property(Value):
    """`test` gets an argument for each entry of `reads`: its state, or for a list a tuple of their states."""

    kind: Kind
    name: str
    rules: tuple[str, ...]
    reads: tuple[Part | Channel | tuple[Part | Channel, ...], ...]
    test: Callable[..., object]
    where: str
    trigger: Callable[..., object] | None = None
    within: float | None = None


class Spec:
    """Parts that take turns in every possible order.

    A move is one act, timer or delivery, and then every event that follows from it, first in, first out. An event
    goes to each part that accepts it and that it is addressed to: at once, unless a channel carries it there.

    `covers` names the machines whose unfired rules are reported; by default, all.

    A running timer may fire at any moment, unless the spec is `timed`: then it takes its real duration, or the
    seconds that `delays` gives for its `Delay`'s name.
    """

    def __init__(
        self,
        name: str,
        *,
        covers: Iterable[Machine] | None = None,
        timed: bool = False,
        delays: Mapping[str, float] | None = None,
    ) -> None:
        self.name, self.timed, self.delays = name, timed, dict(delays or {})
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
        fairness: Fairness | None = None,
        delay: tuple[float, float] | None = None,
    ) -> Channel:
        """Delay the events `carries` (those that match `where`) on their way `to` a part.

        A message takes the first channel that fits it. A lossy channel may lose any message. A duplicating one may
        deliver a message again: if ordered, until it delivers the next; if not, for ever, so it holds a set.

        Past `capacity`, the search is `incomplete`, or the move that sends is blocked, or the message is dropped.
        With `pace`, a spontaneous act that sends here waits while that many are queued; reactions never wait.

        Delivery is weakly fair, or strongly if the channel is lossy. In a timed spec, each message takes between
        the two numbers of seconds in `delay`; by default, any time.
        """
        about = f"{caller()[0]}: spec {self.name!r}, channel"
        self._check_known(to, about)
        if full not in ("incomplete", "block", "drop"):
            raise DefinitionError(f"{about}: full must be 'incomplete', 'block' or 'drop', not {full!r}")
        if capacity < 1 or (pace is not None and pace < 1):
            raise DefinitionError(f"{about}: capacity and pace must be 1 or more")
        if fairness not in (None, "weak", "strong", "none"):
            raise DefinitionError(f"{about}: fairness must be 'weak', 'strong' or 'none', not {fairness!r}")
        if delay is not None:
            delay = _interval(delay, f"{about}: delay")
            if duplicating and not ordered:
                raise DefinitionError(f"{about}: one that delivers its messages again for ever can have no delay")
        kinds = classes(carries, Event, f"{about}: carries")
        accepted = to.definition.table.events if isinstance(to.definition, Machine) else to.definition.events
        carried = tuple(e for e in accepted if issubclass(e, kinds)) + tuple(
            kind for kind in kinds if issubclass(kind, accepted)
        )
        if not carried:
            raise DefinitionError(f"{about}: {to.name} accepts none of the events that it would carry")
        only = address(where, carried, about)
        name = f"channel to {to.name}" + "".join(f", {field}={value}" for field, value in only)
        if twins := sum(channel.to is to and channel.address == only for channel in self.channels):
            name += f" #{twins + 1}"
        fairness = fairness or ("strong" if lossy else "weak")
        self.channels.append(
            Channel(name, to, kinds, only, capacity, full, pace, ordered, lossy, duplicating, fairness, delay)
        )
        return self.channels[-1]

    def always[F: Callable[..., object]](self, *reads: Reads, name: str = "", rules: str = "") -> Callable[[F], F]:
        """Declare a test that must hold in every state. `rules` are ids of requirements, as in "A1 A7".

        Tests that share a name are reported as one property.
        """
        return self._property("always", caller()[0], reads, name, rules)

    def sometimes[F: Callable[..., object]](self, *reads: Reads, name: str = "", rules: str = "") -> Callable[[F], F]:
        """Declare a test that must hold in at least one state, so that a model that does nothing cannot pass."""
        return self._property("sometimes", caller()[0], reads, name, rules)

    def eventually[F: Callable[..., object]](
        self, *reads: Reads, within: float | None = None, name: str = "", rules: str = ""
    ) -> Callable[[F], F]:
        """Declare a test that must come to hold in every fair run; in a timed spec, `within` seconds of the start."""
        return self._property("eventually", caller()[0], reads, name, rules, within=within)

    def leads_to[F: Callable[..., object]](
        self, *reads: Reads, when: Callable[..., object], within: float | None = None, name: str = "", rules: str = ""
    ) -> Callable[[F], F]:
        """Declare a test that must hold in or after each state in which `when` does. Both get the same arguments."""
        return self._property("leads_to", caller()[0], reads, name, rules, when, within)

    def infinitely_often[F: Callable[..., object]](
        self, *reads: Reads, within: float | None = None, name: str = "", rules: str = ""
    ) -> Callable[[F], F]:
        """Declare a test that never stays false for ever in a fair run; in a timed spec, for more than `within`."""
        return self._property("infinitely_often", caller()[0], reads, name, rules, within=within)

    def fair(self, parts: Part | Sequence[Part], *handlers: Handler, strong: bool = False) -> None:
        """Assume that each of these acts or timers (by default, all) is taken in the end if it stays possible.

        If `strong`, also if it is only possible again and again. Unless told, timers are fair and acts are not.
        """
        for part, handler in self._moves(parts, handlers, f"{caller()[0]}: spec {self.name!r}, fair"):
            part.fairness[handler] = "strong" if strong else "weak"

    def unfair(self, parts: Part | Sequence[Part], *handlers: Handler) -> None:
        """Allow these acts or timers (by default, all) never to be taken."""
        for part, handler in self._moves(parts, handlers, f"{caller()[0]}: spec {self.name!r}, unfair"):
            part.fairness[handler] = "none"

    def takes(
        self, parts: Part | Sequence[Part], *handlers: Handler, at_least: float = 0, at_most: float = math.inf
    ) -> None:
        """In a timed spec, these acts or timers (by default, all) come so many seconds after they become possible."""
        about = f"{caller()[0]}: spec {self.name!r}, takes"
        for part, handler in self._moves(parts, handlers, about):
            part.bounds[handler] = _interval((at_least, at_most), about)

    def check_delays(self) -> None:
        known = {r.delay.name for machine in self.machines for r in machine.rules if isinstance(r.delay, Delay)}
        for name, seconds in self.delays.items():
            if name not in known:
                raise DefinitionError(f"spec {self.name!r} has no delay {name!r}, only {sorted(known)}")
            check_seconds(seconds, f"spec {self.name!r}: the delay {name!r}")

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
        return list(dict.fromkeys(machine for part in self.parts for machine in part.machines))

    @property
    def covered(self) -> list[Machine]:
        return [machine for machine in self.machines if self.covers is None or machine.name in self.covers]

    def _moves(self, parts: Part | Sequence[Part], handlers: Sequence[Handler], about: str) -> list[tuple[Part, str]]:
        wanted = [handler if isinstance(handler, str) else handler.__name__ for handler in handlers]
        found = []
        for part in parts if isinstance(parts, Sequence) else [parts]:
            if part not in self.parts:
                raise DefinitionError(f"{about}: {part!r} is not what this spec's `add` returned")
            moves = [rule for machine in part.machines for rule in machine.rules if rule.kind in ("may", "after")]
            own = [rule.name for rule in moves]
            for name, handler in zip(wanted, handlers, strict=True):
                if name not in own:
                    raise DefinitionError(f"{about}: {part.name} has no act or timer {name!r}, only {own}")
                if callable(handler) and len({rule.handler for rule in moves if rule.name == name}) > 1:
                    raise DefinitionError(
                        f"{about}: {part.name} has several acts or timers named {name!r}; "
                        "rename one, or give the name as a string to mean them all"
                    )
            found += [(part, name) for name in wanted or own]
        return found

    def _name(self, definition: Machine | System, to: Address) -> str:
        """A name that no other part has: a saved story knows its moves by these."""
        if to:
            name = f"{definition.name}[{', '.join(str(value) for _, value in to)}]"
        else:
            twins = [part for part in self.parts if part.definition.name == definition.name]
            if len(twins) == 1 and twins[0].name == definition.name:
                twins[0].name += "[0]"
            name = f"{definition.name}[{len(twins)}]" if twins else definition.name
        taken = {part.name for part in self.parts}
        return next(free for free in chain([name], (f"{name} #{n}" for n in count(2))) if free not in taken)

    def _property[F: Callable[..., object]](
        self,
        kind: Kind,
        where: str,
        reads: tuple[Reads, ...],
        name: str,
        rules: str,
        trigger: Callable[..., object] | None = None,
        within: float | None = None,
    ) -> Callable[[F], F]:
        about = f"{where}: spec {self.name!r}, {kind}"
        if within is not None:
            check_seconds(within, f"{about}: within")
            if not self.timed:
                raise DefinitionError(f"{about}: `within` needs Spec(..., timed=True)")
        elif self.timed and kind not in ("always", "sometimes"):
            raise DefinitionError(f"{about}: in a timed spec, say `within` how many seconds")
        arguments = tuple(tuple(read) if isinstance(read, Sequence) else read for read in reads)
        if not arguments:
            raise DefinitionError(f"{about}: name the parts that the property reads")
        for argument in arguments:
            for read in argument if isinstance(argument, tuple) else (argument,):
                self._check_known(read, about)
        if not isinstance(rules, str):
            raise DefinitionError(f"{about}: give `rules` as one string, such as 'A1 A7', not {rules!r}")
        shape = tuple("states" if isinstance(argument, tuple) else "state" for argument in arguments)
        if kind == "leads_to":
            check_function(trigger, shape, f"{about}: `when`")

        def declare(test: F) -> F:
            check_function(test, shape, f"{about}: the test")
            title = name or getattr(test, "__name__", kind).replace("_", " ")
            self.properties.append(Property(kind, title, tuple(rules.split()), arguments, test, where, trigger, within))
            return test

        return declare

    def _check_known(self, read: object, about: str) -> None:
        if read not in self.parts and read not in self.channels:
            raise DefinitionError(f"{about}: {read!r} is not what this spec's `add` or `channel` returned")


def _interval(bounds: tuple[float, float], about: str) -> tuple[float, float]:
    if not (isinstance(bounds, tuple) and len(bounds) == 2):
        raise DefinitionError(f"{about}: give the least and the most seconds, not {bounds!r}")
    low, high = bounds
    check_seconds(low, f"{about}: the lower bound")
    if high != math.inf and check_seconds(high, f"{about}: the upper bound") < low:
        raise DefinitionError(f"{about}: the upper bound {high} is below the lower bound {low}")
    return bounds
