"""What a spec assumes will happen in the end, as labels on the edges of its graph."""

from collections.abc import Hashable, Iterator
from typing import cast

from everypath.checker.cycles import KINDS, RESTARTS, WAITS
from everypath.checker.model import Blocked, Model, Move, Step, Vector
from everypath.checker.spec import Channel, Fairness, Spec
from everypath.runtime.dispatcher import TimerId

LIVENESS = ("eventually", "leads_to", "infinitely_often")


def has_liveness(spec: Spec) -> bool:
    return any(declared.kind in LIVENESS for declared in spec.properties)


class Labels:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._units: dict[tuple[int, Hashable], int] = {}
        self.strong = bytearray(1)
        """By unit."""

    def taken(self, step: Step) -> int:
        """The label of a move that begins with this step."""
        action, component = step.action, step.port.component
        if action is None or action.kind in ("repeat", "lose"):
            return 0
        owner = self._model.declared[component]
        if isinstance(owner, Channel):
            return self._label(component, action.which, owner.fairness)
        default: Fairness = "weak" if action.kind == "timer" else "none"
        return self._label(component, action.which, owner.fairness.get(action.name, default))

    def restarted(self, step: Step) -> Iterator[int]:
        """A timer that is restarted again and again need never fire, unless it is strongly fair."""
        component = step.port.component
        for timer in cast(tuple[TimerId, ...], step.started):
            if self._model.spec.parts[component].fairness.get(timer.timer.partition(".")[2], "weak") == "weak":
                yield self._label(component, timer, "weak") + RESTARTS

    def of(self, move: Move) -> list[int]:
        return [self.taken(move.steps[0]), *(label for s in move.steps if s.started for label in self.restarted(s))]

    def edges(self, state: Vector, moves: list[Move], blocked: list[Blocked]) -> Iterator[tuple[Vector, int]]:
        for move in moves:
            if not move.fault:
                yield from ((move.target, label) for label in self.of(move) if label or move.target != state)
        for steps, port, local in blocked:
            if self._model.paces(port, local) and (label := self.taken(steps[0])):
                yield state, label + WAITS

    def _label(self, component: int, which: Hashable, fairness: Fairness) -> int:
        if fairness == "none":
            return 0
        unit = self._units.setdefault((component, which), len(self.strong))
        if unit == len(self.strong):
            self.strong.append(fairness == "strong")
        return unit * KINDS
