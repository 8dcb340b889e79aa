"""Running a system. Drivers and the checker all step it through this one class."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MappingProxyType

from everypath.runtime.edges import Edge, Result
from everypath.runtime.errors import DefinitionError
from everypath.runtime.instances import Instances, Snapshot
from everypath.runtime.rules import check_seconds
from everypath.runtime.system import Member, System, addressed
from everypath.runtime.values import Effect, Event, State, Value

MAX_CASCADE = 1000
"""The longest chain of events, each caused by the one before, that one input may set off."""
MAX_FAN_OUT = 1_000_000
"""The most events that may be waiting within one input."""
_FEW_ROUTES = 8


class TimerId(Value):
    member: str
    key: Hashable
    timer: str


class SetTimer(Value):
    """Start this timer, in place of any that runs under the same id. With `seconds` None, only cancel it."""

    id: TimerId
    seconds: float | None


class Step(Value):
    """One instance taking one edge. A timer has no event."""

    member: str
    key: Hashable
    edge: Edge
    before: State
    event: Event | None
    after: State
    emitted: tuple[Event, ...]


type Output = Event | SetTimer


class Dispatcher:
    """Takes one input at a time, runs it to completion and returns what leaves the system, in order.

    Events between members are delivered first in, first out. If anything raises, the whole input is undone.
    """

    def __init__(self, system: System, delays: Mapping[str, float] | None = None) -> None:
        self.system = system
        self.watch: Callable[[Step], object] | None = None
        """Called with each step as it is taken."""
        self._delays = dict(delays or {})
        known = system.delays
        for name, seconds in self._delays.items():
            if name not in known:
                raise DefinitionError(f"system {system.name!r} has no delay {name!r}, only {sorted(known)}")
            check_seconds(seconds, f"the delay {name!r}")
        self._instances = {name: Instances(member.key) for name, member in system.members.items()}
        self._outputs: list[Output] = []
        self._waiting: list[Event] = []
        self._undo: list[tuple[Instances, Hashable, State | None]] = []

    def start(self) -> list[Output]:
        """Enter the initial states. Call this or `restore` before anything else."""
        return self._complete(self._enter_initial, None)

    def send(self, event: Event) -> list[Output]:
        if not self.system.routes(type(event)):
            raise DefinitionError(f"no machine of the system {self.system.name!r} accepts {event!r}")
        return self._complete(self._deliver, event)

    def expire(self, timer: TimerId) -> list[Output]:
        """Fire a timer. One that no longer runs does nothing."""
        return self._complete(self._expire, timer)

    def timers(self) -> list[TimerId]:
        """The timers that run now."""
        return [
            TimerId(name, key, edge.timer)
            for name, instances in self._instances.items()
            if instances.states
            for key in instances.matching((), None)
            for edge in self.system.members[name].machine.timers(instances.states[key])
        ]

    def state(self, member: str, key: Hashable = None) -> State:
        """One instance's state, which for an absent one is its initial state."""
        return self._instances[member].states.get(key, self.system.members[member].initial)

    def states(self, member: str) -> Mapping[Hashable, State]:
        """A view of a member's present instances, by key."""
        return MappingProxyType(self._instances[member].states)

    def present(self, member: str, key: Hashable) -> State | None:
        return self._instances[member].states.get(key)

    def put(self, member: str, key: Hashable, state: State | None) -> None:
        """`restore`, for one instance. None makes it absent."""
        self._instances[member].put(key, state)

    def snapshot(self) -> Snapshot:
        members = self._instances.items()
        return Snapshot(frozenset([(name, *item) for name, held in members for item in held.states.items()]))

    def restore(self, snapshot: Snapshot) -> None:
        self._instances = {name: Instances(member.key) for name, member in self.system.members.items()}
        for name, key, state in snapshot.instances:
            self._instances[name].states[key] = state

    def _complete(self, begin: Callable[..., object], cause: Event | TimerId | None) -> list[Output]:
        outputs = self._outputs = []
        try:
            begin(cause)
            depth = 0
            while self._waiting:
                events, self._waiting = self._waiting, []
                depth += 1
                if depth > MAX_CASCADE or len(events) > MAX_FAN_OUT:
                    raise self._endless(cause, events[0])
                for event in events:
                    if not self._deliver(event):
                        outputs.append(event)
        except BaseException:
            self._waiting = []
            for instances, key, state in reversed(self._undo):
                instances.put(key, state)
            raise
        finally:
            self._undo.clear()
        return outputs

    def _endless(self, cause: Event | TimerId | None, event: Event) -> DefinitionError:
        rules = ((machine, rule) for machine in self.system.machines for rule in machine.rules)
        senders = (f"machine {m.name!r}, {rule} at {rule.where}" for m, rule in rules if isinstance(event, rule.emits))
        return DefinitionError(
            f"system {self.system.name!r}: {cause or 'its start'} sets off events without end, "
            f"such as {event!r} from {' or '.join(senders)}"
        )

    def _enter_initial(self, _: None) -> None:
        for name, member in self.system.members.items():
            if not member.key:
                state, *emitted = member.machine.start(member.initial)
                self._instances[name].put(None, state)
                for edge in member.machine.timers(state):
                    self._outputs.append(SetTimer(TimerId(name, None, edge.timer), edge.seconds(state, self._delays)))
                self._emit(emitted)

    def _deliver(self, event: Event) -> bool:
        """Step each instance that the event is for; false if it is for no member."""
        heard, routes = False, self.system.routes(type(event))
        for route in routes if len(routes) <= _FEW_ROUTES else self.system.likely_routes(event):
            member = route.member
            if member.address and not addressed(member.address, event):
                continue
            heard = True
            instances = self._instances[member.name]
            value = route.read(event) if route.read else None
            for key in instances.matching(route.fields, value) if route.partial else (value,):
                state = instances.states.get(key, member.initial)
                self._take(member, key, state, member.machine.select(state, event), event)
        return heard

    def _expire(self, timer: TimerId) -> None:
        member, state = self.system.members[timer.member], self.state(timer.member, timer.key)
        for edge in member.machine.timers(state):
            if edge.timer == timer.timer:
                self._take(member, timer.key, state, edge, None)

    def _take(self, member: Member, key: Hashable, before: State, edge: Edge, event: Event | None) -> None:
        result: Result = edge.take(before, event)
        after, machine = result[0], member.machine
        if self.watch:
            self.watch(Step(member.name, key, edge, before, event, after, result[1:]))
        if after is not before:
            instances = self._instances[member.name]
            self._undo.append((instances, key, instances.states.get(key)))
            absent = member.key and (isinstance(after, machine.final) or after == member.initial)
            instances.put(key, None if absent else after)
        if after is not before or event is None or edge.rule.reenter:
            for timer, runs in machine.timer_changes(edge, before, after):
                seconds = timer.seconds(after, self._delays) if runs else None
                self._outputs.append(SetTimer(TimerId(member.name, key, timer.timer), seconds))
        if len(result) > 1:
            self._emit(result[1:])

    def _emit(self, events: Sequence[Event]) -> None:
        for event in events:
            inside = not isinstance(event, Effect) and self.system.routes(type(event))
            (self._waiting if inside else self._outputs).append(event)
