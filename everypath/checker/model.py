"""A spec as a graph. A state is a vector of local states; each component's steps are computed once and kept."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from msgspec import Struct

from everypath.checker.channels import Batch, Queue
from everypath.checker.clocks import TimedPart, clock
from everypath.checker.components import OWN, START, Action, Component, Fault, ForeignMachine, Outcome
from everypath.checker.parts import MachinePart, SystemPart
from everypath.checker.spec import Channel, Part, Spec
from everypath.checker.values import Numbering, mutable_part, show
from everypath.runtime.errors import DefinitionError
from everypath.runtime.system import System, addressed
from everypath.runtime.values import Effect, Event

type Vector = tuple[int, ...]

MAX_STEPS = 1000
"""The most deliveries that one move may set off."""
ENDLESS = Fault(f"one move sets off more than {MAX_STEPS} events; send one of them through a channel")


class Port(dict[int, tuple["Step", ...]]):
    """One message to one component: the steps that it causes, by local state."""

    __slots__ = ("component", "message", "model", "number")
    __hash__, __eq__, __ne__ = object.__hash__, object.__eq__, object.__ne__  # type: ignore[assignment]

    def __init__(self, model: Model, component: int, message: Hashable, number: int) -> None:
        self.model, self.component, self.message, self.number = model, component, message, number

    def __missing__(self, local: int) -> tuple[Step, ...]:
        steps = self[local] = self.model.compute(self, local)
        return steps


class Step(Struct, eq=False, gc=False):
    """What a search keeps of an `Outcome`."""

    port: Port
    before: int
    choice: int
    after: int
    sends: tuple[Port, ...]
    fault: Fault | None
    action: Action | None
    rules: tuple[int, ...]
    """The `id` of each rule that it runs."""
    started: tuple[Hashable, ...]
    """The timers that it starts or restarts."""
    clock: int
    kept: tuple[int, ...]
    used: bool = False
    """Whether it has been part of a move that was not blocked."""


class Move(NamedTuple):
    target: Vector
    steps: Sequence[Step]
    fault: Fault | None


type Blocked = tuple[Sequence[Step], Port, int]
"""A move that cannot be made: its steps so far, and the port and local state at which it must wait."""


class Model:
    def __init__(self, spec: Spec) -> None:
        if not spec.parts:
            raise DefinitionError(f"spec {spec.name!r} has no parts; add a machine or a system")
        spec.check_delays()
        self.spec = spec
        self.events = Numbering[Event]()
        self.declared: list[Part | Channel] = [*spec.parts, *spec.channels]
        self.components: list[Component] = [self._part(part) for part in spec.parts]
        for channel in spec.channels:
            delay = clock(channel.name, *channel.delay) if spec.timed and channel.delay else None
            self.components.append(Queue(channel, self.events, delay))
        self.position = {id(declared): index for index, declared in enumerate(self.declared)}
        self.ports: dict[tuple[int, Hashable], Port] = {}
        self.numbered_ports: list[Port] = []
        self.own = [self.port(index, OWN) for index, component in enumerate(self.components) if component.moves]
        self.filled: list[tuple[Port, int]] = []
        """The table entries that Python has had to fill, in order."""
        self.rerun_every = 37
        self._foreign = [machine for machine in spec.machines if isinstance(machine, ForeignMachine)]
        self._sends: dict[tuple[int, tuple[int, ...], bool], tuple[Port, ...] | Fault] = {}
        self._rules: dict[tuple[int, ...], tuple[int, ...]] = {}

    def port(self, component: int, message: Hashable) -> Port:
        if (component, message) not in self.ports:
            self.ports[component, message] = Port(self, component, message, len(self.ports))
            self.numbered_ports.append(self.ports[component, message])
        return self.ports[component, message]

    def starts(self) -> list[Move]:
        """Each way in which the parts' first entry handlers can play out."""
        moves: list[Move] = []
        ports = [self.port(index, START) for index in range(len(self.spec.parts))]
        self.cascade([0] * len(self.components), [], ports, moves)
        blocked = Fault("the events that the parts emit as they start are blocked")
        return moves or [Move((0,) * len(self.components), (), blocked)]

    def moves(
        self, state: Vector, ports: Sequence[Port] | None = None, blocked: list[Blocked] | None = None
    ) -> list[Move]:
        """Every move that is not blocked, including those that fail and those that change nothing."""
        moves: list[Move] = []
        for port in self.own if ports is None else ports:
            index = port.component
            for step in port[state[index]]:
                if step.sends and blocked is None:  # Many moves are blocked at once: spare them the copying.
                    first = step.sends[0]
                    if first.component != index and not first[state[first.component]]:
                        continue
                vector = list(state)
                vector[index] = step.after
                if step.sends:
                    self.cascade(vector, [step], list(step.sends), moves, blocked)
                else:
                    step.used = True
                    moves.append(Move(tuple(vector), (step,), step.fault))
        return moves

    def cascade(
        self,
        vector: list[int],
        steps: list[Step],
        waiting: list[Port],
        moves: list[Move],
        blocked: list[Blocked] | None = None,
    ) -> None:
        """Deliver what is waiting, first in, first out, and add a move for each way in which that can end.

        After a handler fails, only the events that were already waiting can still block the move: they come
        before anything that the handler would have sent, so it could have made no difference to them.
        """
        branches: list[tuple[list[int], list[Step], list[Port], int, Fault | None, int, Step]] = []
        head, failed = 0, -1
        fault: Fault | None = None
        step: Step | None = None
        while True:
            if step is not None:
                steps.append(step)
                vector[step.port.component] = step.after
                if step.fault is None:
                    if failed < 0:
                        waiting += step.sends
                elif step.fault.overflow:
                    fault = fault or step.fault
                elif failed < 0:
                    fault, failed = step.fault, step.port.component
                else:
                    head = len(waiting)
                step = None
            if head < len(waiting):
                if len(waiting) > MAX_STEPS:
                    moves.append(Move(tuple(vector), steps, ENDLESS))
                    return
                port = waiting[head]
                head += 1
                if port.component == failed:
                    continue
                if choices := port[vector[port.component]]:
                    step = choices[0]
                    if len(choices) > 1:
                        branches += [(vector[:], steps[:], waiting[:], head, fault, failed, s) for s in choices[:0:-1]]
                    continue
                if blocked is not None:
                    blocked.append((steps, port, vector[port.component]))
            else:
                for taken in steps:
                    taken.used = True
                moves.append(Move(tuple(vector), steps, fault))
            if not branches:
                return
            vector, steps, waiting, head, fault, failed, step = branches.pop()

    def paces(self, port: Port, local: int) -> bool:
        """Whether this is an act's message to a channel that makes acts wait."""
        component = self.components[port.component]
        return isinstance(component, Queue) and isinstance(port.message, Batch) and component.paces(local, port.message)

    def at_rest(self, state: Vector) -> bool:
        return all(component.at_rest(local) for component, local in zip(self.components, state, strict=True))

    def compute(self, port: Port, local: int) -> tuple[Step, ...]:
        """Call the handlers. Do so twice for a rule's first use and for a sample, to catch those that are impure."""
        component = self.components[port.component]
        outcomes = component.outcomes(local, port.message)
        self.filled.append((port, local))
        known = len(self._rules)
        steps = tuple([self._step(port, local, choice, outcome) for choice, outcome in enumerate(outcomes)])
        sampled = len(self._rules) > known or len(self.filled) % self.rerun_every == 0 or port.message == START
        if sampled and (impure := self._impure(port, local, outcomes)):
            return (self._step(port, local, 0, impure),)
        return steps

    def sends(self, port: Port, outcome: Outcome) -> tuple[Port, ...] | Fault:
        key = (port.component, outcome.emitted, outcome.action is not None and outcome.action.kind == "act")
        if (sends := self._sends.get(key)) is None:
            sends = self._sends[key] = self._route(*key)
        return sends

    def _impure(self, port: Port, local: int, outcomes: list[Outcome]) -> Outcome | None:
        """A failure to put in their place, if these outcomes cannot be kept and used again."""
        component = self.components[port.component]
        for outcome in outcomes:
            for value in (component.value(outcome.after), *map(self.events.values.__getitem__, outcome.emitted)):
                if (part := mutable_part(value)) is not None:
                    cause = f"{component.name} holds or sends a {type(part).__name__}, which can be changed in place"
                    fault = Fault(f"{cause}; use tuples, frozensets, frozendicts and Values")
                    return Outcome(local, action=outcome.action, fault=fault)
        again = component.outcomes(local, port.message)
        if list(map(_essence, again)) == list(map(_essence, outcomes)):
            return None
        odd = next((o for o in outcomes if _essence(o) not in map(_essence, again)), (outcomes or again)[0])
        return Outcome(local, action=odd.action, fault=impurity(component, odd))

    def _destinations(self, sender: int, event: Event) -> list[int] | Fault:
        """The parts and channels that an event goes to."""
        parts = self.spec.parts
        if sender >= len(parts):
            return [self.position[id(self.spec.channels[sender - len(parts)].to)]]
        accepting = [part for part in parts if part.definition.accepts(type(event))]
        hearing = [part for part in accepting if _hears(part, event)]
        if accepting and not hearing:
            names = ", ".join(part.name for part in accepting)
            return Fault(f"{parts[sender].name} sends {show(event)}, which is addressed to none of {names}")
        found = []
        for part in hearing:
            at_once = part is parts[sender] and not isinstance(event, Effect)
            carriers = (
                channel
                for channel in self.spec.channels
                if channel.to is part and isinstance(event, channel.carries) and addressed(channel.address, event)
            )
            found.append(self.position[id(part if at_once else next(carriers, part))])
        return found

    def _step(self, port: Port, local: int, choice: int, outcome: Outcome) -> Step:
        action, fault = outcome.action, outcome.fault
        sends = self.sends(port, outcome) if outcome.emitted and not fault else ()
        if isinstance(sends, Fault):
            fault = sends
            sends = ()
        rules = tuple([id(inner.edge.rule) for inner in outcome.trace])
        for machine in self._foreign:
            rules += tuple([id(rule) for inner in outcome.trace for rule in machine.also_fired(inner)])
        rules = self._rules.setdefault(rules, rules)
        started = tuple([t.id for t in outcome.timers if t.seconds is not None]) if outcome.timers else ()
        return Step(
            port, local, choice, outcome.after, sends, fault, action, rules, started, outcome.clock, outcome.kept
        )

    def _route(self, sender: int, emitted: tuple[int, ...], spontaneous: bool) -> tuple[Port, ...] | Fault:
        deliveries: list[tuple[int, list[int]]] = []
        batches: dict[int, list[int]] = {}
        for event in emitted:
            destinations = self._destinations(sender, self.events.values[event])
            if isinstance(destinations, Fault):
                return destinations
            for index in destinations:
                if index in batches:
                    batches[index].append(event)
                    continue
                deliveries.append((index, [event]))
                if index >= len(self.spec.parts):
                    batches[index] = deliveries[-1][1]
        return tuple(
            self.port(index, Batch(tuple(events), spontaneous) if index in batches else events[0])
            for index, events in deliveries
        )

    def _part(self, part: Part) -> Component:
        inner: MachinePart | SystemPart
        if isinstance(part.definition, System):
            inner = SystemPart(part.name, part.definition, self.events, self.spec.delays)
        else:
            assert part.initial is not None
            try:
                inner = MachinePart(part.name, part.definition, part.initial, self.events, self.spec.delays)
            except TypeError as error:
                raise DefinitionError(f"spec {self.spec.name!r}, part {part.name!r}: {error}") from None
        return TimedPart(inner, part.bounds) if self.spec.timed else inner


def impurity(component: Component, outcome: Outcome) -> Fault:
    rules = dict.fromkeys(f"{inner.edge.rule.name!r} at {inner.edge.rule.where}" for inner in outcome.trace)
    return Fault(
        f"{component.name} is not pure: {' or '.join(rules) or 'a guard'} gave two results for one state and event. "
        "A handler must not read clocks, random numbers or variables that change, "
        "or make a value that differs from its own copy, such as float('nan')"
    )


def _essence(outcome: Outcome) -> object:
    return outcome.after, outcome.emitted, outcome.action, outcome.fault is None


def _hears(part: Part, event: Event) -> bool:
    if isinstance(part.definition, System):
        routes = part.definition.routes(type(event))
        if not any(addressed(route.member.address, event) for route in routes):
            return False
    return addressed(part.address, event)
