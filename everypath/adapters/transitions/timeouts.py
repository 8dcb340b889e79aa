"""The library's `Timeout` and `AsyncTimeout` states, with timers that the checker fires instead of a clock."""

from typing import Any

from transitions.extensions import states

from everypath.adapters.transitions.outline import Node, Outline
from everypath.adapters.transitions.stand_ins import Patch


class Timeouts:
    def __init__(self, outline: Outline) -> None:
        self.nodes = [node for node in outline.nodes.values() if vars(node.state).get("timeout") and _has_runner(node)]
        self.running: dict[str, Any] = {}
        """By the state's name, the data of the event that entered it. This is part of the model's state."""
        self.started: set[str] = set()

    def patches(self) -> list[Patch]:
        patches: list[Patch] = [(vars(states), "Timer", _thread_timer)] if self.nodes else []
        for node in self.nodes:
            patches += [
                (vars(node.state), "runner", _Runner(self, node.state)),
                (vars(node.state), "create_timer", _Timer),
            ]
        return patches

    def fire(self, node: Node) -> object:
        return node.state._process_timeout(self.running.pop(node.name))


class _Timer:
    """Passes for a thread and for a task."""

    def __init__(self, event_data: Any) -> None:
        self.event_data = event_data

    def start(self) -> None:
        return None


class _Runner:
    """Passes for a state's table of timers, and for the timer in it."""

    def __init__(self, timeouts: Timeouts, state: Any) -> None:
        self._timeouts, self._state = timeouts, state

    def __setitem__(self, model: int, timer: _Timer) -> None:
        self._timeouts.running[self._state.name] = timer.event_data
        self._timeouts.started.add(self._state.name)

    def get(self, model: int, default: None = None) -> _Runner:
        return self

    def is_alive(self) -> bool:
        return True

    def done(self) -> bool:
        return False

    def cancel(self) -> None:
        self._timeouts.running.pop(self._state.name, None)


def _thread_timer(seconds: float, function: object, args: tuple[Any]) -> _Timer:
    return _Timer(*args)


def _has_runner(node: Node) -> bool:
    return hasattr(node.state, "_process_timeout")
