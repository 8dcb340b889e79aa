"""The dispatcher, with a memory. A system has many states, but its instances take the same few steps in all."""

from collections.abc import Hashable, Mapping

from everypath.runtime.dispatcher import Dispatcher, Output, Step
from everypath.runtime.edges import Edge
from everypath.runtime.system import Member, System
from everypath.runtime.values import Event, State

MOST_KEPT = 200_000


class RecordingDispatcher(Dispatcher):
    """Notes what each step did and, while `replaying`, does that again without calling its handler.

    Steps are known by the identity of their state and event, which a note keeps alive. A replayed step is not
    undone if a later one raises: restore a snapshot.
    """

    def __init__(self, system: System, delays: Mapping[str, float]) -> None:
        super().__init__(system, delays)
        self.replaying = True
        self.trace: list[Step] = []
        self._notes: dict[object, tuple[Step, State | None, list[Output], list[Event]]] = {}

    def begin(self, replaying: bool) -> list[Step]:
        """Returns the list that the next input's steps are added to."""
        self.replaying, self.trace = replaying, []
        self.watch = self.trace.append
        if len(self._notes) > MOST_KEPT:
            self._notes.clear()
        return self.trace

    def _take(self, member: Member, key: Hashable, before: State, edge: Edge, event: Event | None) -> None:
        cause = (member.name, key, id(before), edge, id(event))
        if self.replaying and (note := self._notes.get(cause)):
            step, held, outputs, waiting = note
            self.trace.append(step)
            if step.after is not before:
                self._instances[member.name].put(key, held)
            self._outputs += outputs
            self._waiting += waiting
        else:
            sent, queued = len(self._outputs), len(self._waiting)
            super()._take(member, key, before, edge, event)
            if self.replaying:
                held = self.present(member.name, key)
                self._notes[cause] = (self.trace[-1], held, self._outputs[sent:], self._waiting[queued:])
