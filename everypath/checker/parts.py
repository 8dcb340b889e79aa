"""Machines and systems as components. This is the only place where the checker calls a handler."""

from collections.abc import Hashable

from everypath.checker.components import OWN, START, Action, Component, Fault, Outcome
from everypath.checker.values import Numbering
from everypath.runtime.dispatcher import Dispatcher, SetTimer, Step, TimerId
from everypath.runtime.edges import Edge
from everypath.runtime.instances import Snapshot
from everypath.runtime.machine import Machine
from everypath.runtime.system import System
from everypath.runtime.values import Event, State

FAILURES = (Exception, SystemExit)
"""What users' code may raise to fail a check."""


class MachinePart(Component):
    def __init__(
        self, name: str, machine: Machine, initial: State, events: Numbering[Event], delays: dict[str, float]
    ) -> None:
        self.name, self.machine, self._events, self._delays = name, machine, events, delays
        self._states = Numbering[State]()
        self._values = self._states.values
        self._states.number(initial)
        self._timed = any(rule.kind == "after" for rule in machine.rules)
        position = {id(rule): index for index, rule in enumerate(machine.rules)}
        self.actions = {
            edge: Action("timer", edge.rule.name, TimerId(name, None, edge.timer))
            if edge.timer
            else Action("act", edge.rule.name, position[id(edge.rule)])
            for edge in machine.table.edges
            if edge.rule.kind in ("may", "after")
        }
        self.moves = bool(self.actions)

    def outcomes(self, local: int, message: int) -> list[Outcome]:
        state, machine = self._values[local], self.machine
        try:
            if message == OWN:
                edges = machine.acts(state) + machine.timers(state) if self._timed else machine.acts(state)
                if len(edges) == 1:
                    return self._take(local, edges[0], None)
                return [outcome for edge in edges for outcome in self._take(local, edge, None)]
            if message == START:
                emitted = tuple(map(self._events.number, machine.start(state)[1:]))
                return [Outcome(local, emitted, timers=[self._set(t, state, True) for t in machine.timers(state)])]
            event = self._events.values[message]
            return self._take(local, machine.select(state, event), event)
        except FAILURES as error:
            return [Outcome(local, fault=Fault.of(error))]

    def value(self, local: int) -> State:
        return self._values[local]

    def number(self, value: State) -> int:
        return self._states.number(value)

    def __len__(self) -> int:
        return len(self._values)

    def at_rest(self, local: int) -> bool:
        return self.machine.at_rest(self._values[local])

    def _take(self, local: int, edge: Edge, event: Event | None) -> list[Outcome]:
        state, action, outcomes = self._values[local], self.actions.get(edge), []
        try:
            for result in edge.alternatives(state, event):
                after, emitted = result[0], result[1:]
                outcome = Outcome(
                    local if after is state else self._states.number(after),
                    tuple(map(self._events.number, emitted)) if emitted else (),
                    action,
                    (Step(self.name, None, edge, state, event, after, emitted),),
                )
                if self._timed:
                    changes = self.machine.timer_changes(edge, state, after)
                    outcome.timers = [self._set(timer, after, runs) for timer, runs in changes]
                outcomes.append(outcome)
        except FAILURES as error:
            trace = (Step(self.name, None, edge, state, event, state, ()),)
            return [Outcome(local, (), action, trace, fault=Fault.of(error))]
        return outcomes

    def _set(self, timer: Edge, state: State, runs: bool) -> SetTimer:
        return SetTimer(TimerId(self.name, None, timer.timer), timer.seconds(state, self._delays) if runs else None)


class SystemPart(Component):
    """A whole system, stepped through the dispatcher that runs it in production."""

    def __init__(self, name: str, system: System, events: Numbering[Event], delays: dict[str, float]) -> None:
        self.name, self.system, self._events = name, system, events
        self.moves = any(rule.kind == "after" for machine in system.machines for rule in machine.rules)
        self._dispatcher = Dispatcher(system, {name: delays[name] for name in delays.keys() & system.delays.keys()})
        self._instances = Numbering[tuple[str, Hashable, State]]()
        self._numbers: dict[frozenset[int], int] = {}
        self._contents: list[tuple[int, ...]] = []
        self._restored = -1
        self.number(Snapshot(frozenset()))

    def outcomes(self, local: int, message: int) -> list[Outcome]:
        if message != OWN:
            return [self._run(local, None if message == START else self._events.values[message], None)]
        self._restore(local)
        try:
            timers = self._dispatcher.timers()
        except FAILURES as error:
            return [Outcome(local, fault=Fault.of(error))]
        return [self._run(local, timer, Action("timer", timer.timer.partition(".")[2], timer)) for timer in timers]

    def value(self, local: int) -> Snapshot:
        return Snapshot(frozenset(map(self._instances.values.__getitem__, self._contents[local])))

    def number(self, value: Snapshot) -> int:
        return self._number(frozenset(map(self._instances.number, value.instances)))

    def __len__(self) -> int:
        return len(self._contents)

    def at_rest(self, local: int) -> bool:
        members = self.system.members
        return all(members[name].machine.at_rest(state) for name, _, state in self.value(local).instances)

    def _restore(self, local: int) -> None:
        if self._restored != local:
            self._dispatcher.restore(self.value(local))
            self._restored = local

    def _run(self, local: int, cause: Event | TimerId | None, action: Action | None) -> Outcome:
        dispatcher = self._dispatcher
        trace: list[Step] = []
        self._restore(local)
        self._restored, dispatcher.watch = -1, trace.append
        try:
            if cause is None:
                outputs = dispatcher.start()
            else:
                outputs = dispatcher.expire(cause) if type(cause) is TimerId else dispatcher.send(cause)  # type: ignore[arg-type]
            changed = cause is None or any([step.after is not step.before for step in trace])  # noqa: C419
            after = self._changed(local) if changed else local
            emitted = tuple([self._events.number(out) for out in outputs if not isinstance(out, SetTimer)])
        except FAILURES as error:
            return Outcome(local, (), action, trace, fault=Fault.of(error))
        self._restored = -1 if changed else local
        return Outcome(after, emitted, action, trace, [out for out in outputs if isinstance(out, SetTimer)])

    def _changed(self, local: int) -> int:
        """The number of the dispatcher's snapshot. Only the instances that have changed are compared in depth."""
        known, number = self._instances.values, self._instances.number
        before = {known[held]: held for held in self._contents[local]}
        numbers = []
        for instance in self._dispatcher.snapshot().instances:
            held = before.get(instance)
            numbers.append(held if held is not None and known[held][2] is instance[2] else number(instance))
        return self._number(frozenset(numbers))

    def _number(self, instances: frozenset[int]) -> int:
        local = self._numbers.setdefault(instances, len(self._contents))
        if local == len(self._contents):
            self._contents.append(tuple(instances))
        return local
