"""Declaring a system: machines, and how an event finds the instances that it is for."""

from collections.abc import Callable, Hashable, Mapping
from operator import attrgetter
from typing import Any

from everypath.runtime.errors import DefinitionError
from everypath.runtime.machine import Machine
from everypath.runtime.notebook import Pictured
from everypath.runtime.rules import Classes, Rule, caller, classes, read_handler
from everypath.runtime.values import Delay, Event, State, Value, replace

type Address = tuple[tuple[str, Hashable], ...]


class Member(Value):
    """A machine in a system: one instance, or with `key` an instance for each value of those event fields."""

    name: str
    machine: Machine
    initial: State
    key: tuple[str, ...] = ()
    broadcast: tuple[type[Event], ...] = ()
    address: Address = ()


class Route(Value):
    """How one class of event reaches a member: by `fields`, which are all or part of its key."""

    member: Member
    fields: tuple[str, ...]
    read: Callable[[Event], Hashable] | None
    partial: bool


class _Directory:
    """The routes of one class of event, by the field that tells most of their members' addresses apart."""

    def __init__(self, routes: tuple[Route, ...], event: type[Event]) -> None:
        values: dict[str, set[Hashable]] = {}
        for field, value in (entry for route in routes for entry in route.member.address if hasattr(event, entry[0])):
            values.setdefault(field, set()).add(value)
        self._field = max(values, key=lambda field: len(values[field]), default="")
        self._listed: dict[Hashable, list[Route]] = {value: [] for value in values.get(self._field, ())}
        self._others: list[Route] = []
        for route in routes:
            to = dict(route.member.address) if values else {}
            for found in (
                [self._listed[to[self._field]]] if self._field in to else [*self._listed.values(), self._others]
            ):
                found.append(route)

    def find(self, event: Event) -> list[Route]:
        return self._listed.get(getattr(event, self._field), self._others) if self._field else self._others


class Wired(State):
    """The one state of a `System.wire` function."""


class System(Pictured):
    """Machines that talk to each other. An event goes to every member that accepts it, in the order of `add`.

    An `Effect`, and an event that no member accepts, leaves the system.
    """

    def __init__(self, name: str, *machines: Machine) -> None:
        self.name = name
        self.members: dict[str, Member] = {}
        self._routes: dict[type[Event], tuple[Route, ...]] = {}
        self._directories: dict[type[Event], _Directory] = {}
        self.where, _ = caller()
        if not isinstance(name, str):
            raise DefinitionError(f"{self.where}: a system's first argument is its name, not {name!r}")
        for machine in machines:
            self._join(self.where, Member(machine.name, machine, machine.first_state()))

    def __repr__(self) -> str:
        return f"<System {self.name}>"

    def add(
        self,
        machine: Machine,
        initial: State | None = None,
        *,
        name: str | None = None,
        key: str | tuple[str, ...] = (),
        broadcast: Classes = (),
        where: Mapping[str, Hashable] | None = None,
    ) -> None:
        """Add one instance of `machine`, or with `key` as many as there are values of those fields in its events.

        A keyed instance is absent, and costs nothing, while it is in its initial state and once it is final. The
        initial state's rules therefore say what an event for an absent instance does. A `broadcast` event may
        lack some of the key's fields; it goes to each present instance that agrees with it on the others.

        `where` keeps out every event that has one of these fields with another value.
        """
        line, _ = caller()
        about = f"{line}: system {self.name!r}, machine {machine.name!r}"
        member = Member(
            name or machine.name,
            machine,
            machine.first_state(initial),
            (key,) if isinstance(key, str) else tuple(key),
            classes(broadcast, Event, f"{about}: broadcast"),
            address(where, machine.table.events, about),
        )
        self._join(line, member)

    def wire[F: Callable[..., Any]](self, translate: F) -> F:
        """Declare `translate(event)`, which returns what one machine's event means to others, or None."""
        where, scope = caller()
        rule = read_handler("wire", translate, self.name, where, scope)

        def relay(state: Wired, event: Event) -> Any:
            result = translate(event)
            return (state, *(() if result is None else result if type(result) is tuple else (result,)))

        rule = replace(rule, kind="on", sources=(Wired,), targets=(Wired,), handler=relay)
        self._join(where, Member(rule.name, Machine(rule.name, initial=Wired, idle=Wired, rules=[rule]), Wired()))
        return translate

    def with_machine(self, machine: Machine) -> System:
        """A copy in which `machine` takes the place of the one with its name."""
        copy = System(self.name)
        copy.where = self.where
        for member in self.members.values():
            same = member.machine.name == machine.name
            copy._join(machine.where, replace(member, machine=machine) if same else member)
        return copy

    @property
    def machines(self) -> list[Machine]:
        return list(dict.fromkeys(member.machine for member in self.members.values()))

    @property
    def events(self) -> tuple[type[Event], ...]:
        return tuple(dict.fromkeys(event for machine in self.machines for event in machine.table.events))

    @property
    def delays(self) -> dict[str, float]:
        """The named durations of its timers, with their defaults."""
        rules = (rule for machine in self.machines for rule in machine.rules)
        return {rule.delay.name: rule.delay.seconds for rule in rules if isinstance(rule.delay, Delay)}

    def accepts(self, event: type[Event]) -> bool:
        return bool(self.routes(event))

    def routes(self, event: type[Event]) -> tuple[Route, ...]:
        try:
            return self._routes[event]
        except KeyError:
            members = (member for member in self.members.values() if member.machine.accepts(event))
            routes = self._routes[event] = tuple(_route(member, event) for member in members)
            return routes

    def likely_routes(self, event: Event) -> list[Route]:
        """Its `routes` in their order, less many that are for other addresses, without a look at each."""
        if (kind := type(event)) not in self._directories:
            self._directories[kind] = _Directory(self.routes(kind), kind)
        return self._directories[kind].find(event)

    def _join(self, where: str, member: Member) -> None:
        about = f"{where}: system {self.name!r}, machine {member.machine.name!r}"
        table = member.machine.table
        if member.name in self.members:
            raise DefinitionError(f"{about}: there is already a member {member.name!r}; give this one a name")
        for rule in member.machine.rules:
            if _is_nondeterministic(rule):
                raise DefinitionError(f"{about}: {rule} at {rule.where} can only be in a spec's environment")
        if member.key and member.machine.timers(member.initial):
            raise DefinitionError(f"{about}: a keyed instance is absent in {member.initial!r}, so no timer runs")
        for event in table.events:
            missing = [field for field in member.key if not hasattr(event, field)]
            if missing and not issubclass(event, member.broadcast):
                raise DefinitionError(
                    f"{about}: event {event.__name__} lacks the key {missing[0]!r}; add it, or broadcast the event"
                )
        self.members[member.name] = member
        self._routes.clear()
        self._directories.clear()


def address(where: Mapping[str, Hashable] | None, events: tuple[type[Event], ...], about: str) -> Address:
    for field in where or ():
        if not any(hasattr(event, field) for event in events):
            raise DefinitionError(f"{about}: none of its events has the field {field!r} that `where` names")
    return tuple((where or {}).items())


def addressed(to: Address, event: Event) -> bool:
    return all(getattr(event, field, value) == value for field, value in to)


def _is_nondeterministic(rule: Rule) -> bool:
    return rule.chooses or rule.kind in ("may", "block")


def _route(member: Member, event: type[Event]) -> Route:
    fields = tuple(field for field in member.key if hasattr(event, field))
    return Route(member, fields, attrgetter(*fields) if fields else None, fields != member.key)
