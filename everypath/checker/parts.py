"""Machines and systems as components. This is the only place where the checker calls a handler."""

from collections.abc import Hashable, Iterable
from functools import cache, lru_cache

from everypath.checker.components import OWN, START, Action, Component, Fault, Outcome
from everypath.checker.recording import MOST_KEPT, RecordingDispatcher
from everypath.checker.values import Numbering
from everypath.runtime.dispatcher import SetTimer, Step, TimerId
from everypath.runtime.edges import Edge
from everypath.runtime.instances import Snapshot
from everypath.runtime.machine import Machine
from everypath.runtime.system import System
from everypath.runtime.values import Event, State

FAILURES = (Exception, SystemExit)
"""What users' code may raise to fail a check."""
_SNAPSHOTS_KEPT = 20_000


class MachinePart(Component):
    def __init__(
        self, name: str, machine: Machine, initial: State, events: Numbering[Event], delays: dict[str, float]
    ) -> None:
        self.name, self.machine, self._events, self._delays = name, machine, events, delays
        self.states = Numbering[State]()
        self._values = self.states.values
        self.states.number(initial)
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
        return self.states.number(value)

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
                    local if after is state else self.states.number(after),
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
    """A whole system, stepped through the dispatcher that runs it in production.

    A local state is the sorted numbers of its instances. Only those that differ are loaded, and numbered again.
    """

    def __init__(self, name: str, system: System, events: Numbering[Event], delays: dict[str, float]) -> None:
        self.name, self.system, self._events = name, system, events
        self.moves = any(rule.kind == "after" for machine in system.machines for rule in machine.rules)
        own_delays = {name: delays[name] for name in delays.keys() & system.delays.keys()}
        self._dispatcher = RecordingDispatcher(system, own_delays)
        self._instances = Numbering[tuple[str, Hashable, State]]()
        self._numbers: dict[tuple[int, ...], int] = {(): 0}
        self._contents: list[tuple[int, ...]] = [()]
        self._local = 0
        self._loaded: dict[tuple[str, Hashable], int] = {}
        """The instances of `_local`, which the dispatcher holds, by member and key."""
        self._met: dict[object, tuple[object, int]] = {}
        """The numbers of the objects that replayed steps return again and again, by their identity."""
        self._asked: set[int] = set()
        self._snapshot = lru_cache(_SNAPSHOTS_KEPT)(self._build_snapshot)
        self._action = cache(lambda timer: Action("timer", timer.timer.partition(".")[2], timer))

    def outcomes(self, local: int, message: int) -> list[Outcome]:
        # Whoever asks again is testing purity or telling a story, and gets the handlers themselves.
        question = message << 32 | local
        first = question not in self._asked
        self._asked.add(question)
        if message != OWN:
            return [self._run(local, None if message == START else self._events.values[message], None, first)]
        self._load(local)
        try:
            timers = self._dispatcher.timers()
        except FAILURES as error:
            return [Outcome(local, fault=Fault.of(error))]
        return [self._run(local, timer, self._action(timer), first) for timer in timers]

    def value(self, local: int) -> Snapshot:
        return self._snapshot(local)

    def number(self, value: Snapshot) -> int:
        return self._number(map(self._instances.number, value.instances))

    def __len__(self) -> int:
        return len(self._contents)

    def at_rest(self, local: int) -> bool:
        members, instances = self.system.members, map(self._instances.values.__getitem__, self._contents[local])
        return all(members[name].machine.at_rest(state) for name, _, state in instances)

    def _build_snapshot(self, local: int) -> Snapshot:
        return Snapshot(frozenset(map(self._instances.values.__getitem__, self._contents[local])))

    def _load(self, local: int) -> None:
        if self._local != local:
            values, put, loaded = self._instances.values, self._dispatcher.put, self._loaded
            differing = set(self._contents[self._local]).symmetric_difference(self._contents[local])
            for number in differing.intersection(self._contents[local]):
                member, key, state = values[number]
                put(member, key, state)
                differing.discard(loaded.get((member, key)))
                differing.remove(number)
                loaded[member, key] = number
            for number in differing:
                member, key, _ = values[number]
                put(member, key, None)
                del loaded[member, key]
            self._local = local

    def _run(self, local: int, cause: Event | TimerId | None, action: Action | None, replaying: bool) -> Outcome:
        dispatcher = self._dispatcher
        self._load(local)
        trace = dispatcher.begin(replaying)
        try:
            if cause is None:
                outputs = dispatcher.start()
                after = self.number(dispatcher.snapshot())
                self._unload()
            else:
                outputs = dispatcher.expire(cause) if type(cause) is TimerId else dispatcher.send(cause)  # type: ignore[arg-type]
                after = self._follow(trace)
            emitted, timers = [], []
            for output in outputs:
                if isinstance(output, SetTimer):
                    timers.append(output)
                else:
                    known = self._met.get(id(output)) or self._meet(id(output), output, self._events.number(output))
                    emitted.append(known[1])
        except FAILURES as error:
            self._unload()
            return Outcome(local, (), action, trace, fault=Fault.of(error))
        return Outcome(after, tuple(emitted), action, trace, timers)

    def _follow(self, trace: list[Step]) -> int:
        """The local state that these steps have left the dispatcher in."""
        changed = {(step.member, step.key): None for step in trace if step.after is not step.before}
        if changed:
            loaded, present, instances = self._loaded, self._dispatcher.present, self._instances
            for place in changed:
                if (state := present(*place)) is None:
                    loaded.pop(place, None)
                else:
                    identity = (place, id(state))
                    known = self._met.get(identity) or self._meet(identity, state, instances.number((*place, state)))
                    loaded[place] = known[1]
            self._local = self._number(loaded.values())
        return self._local

    def _meet(self, identity: object, value: object, number: int) -> tuple[object, int]:
        if len(self._met) > MOST_KEPT:
            self._met.clear()
        return self._met.setdefault(identity, (value, number))

    def _unload(self) -> None:
        self._dispatcher.restore(self.value(0))
        self._local, self._loaded = 0, {}

    def _number(self, instances: Iterable[int]) -> int:
        contents = tuple(sorted(instances))
        local = self._numbers.setdefault(contents, len(self._contents))
        if local == len(self._contents):
            self._contents.append(contents)
        return local
