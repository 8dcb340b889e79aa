"""Properties' tests, run once for each combination of the local states that they read."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from everypath.checker.components import Fault
from everypath.checker.model import Model, Vector
from everypath.checker.parts import FAILURES, MachinePart
from everypath.checker.spec import Property

_RERUN_FIRST, _RERUN_EVERY = 8, 37

type Reading = tuple[tuple[bool, bool] | Fault, ...]
"""For each property of a watch: whether its test holds and whether its trigger does, or how one of them failed."""


class Watch:
    """The properties that read the same components."""

    def __init__(self, model: Model, properties: Sequence[Property]) -> None:
        self.properties = properties
        self._arguments = [
            tuple(model.position[id(item)] for item in read) if isinstance(read, tuple) else model.position[id(read)]
            for read in properties[0].reads
        ]
        self.look_at(sorted({i for read in self._arguments for i in (read if isinstance(read, tuple) else (read,))}))
        self._values: list[Callable[[int], Any]] = [
            c.states.values.__getitem__ if isinstance(c, MachinePart) else c.value for c in model.components
        ]
        self._distinct: dict[Reading, Reading] = {}

    def look_at(self, reads: Sequence[int]) -> None:
        self.reads = reads
        self.key: Callable[[Vector], Any] = itemgetter(*reads) if reads else lambda state: ()
        self.readings: dict[Any, Reading] = {}

    def read(self, state: Vector) -> Reading:
        key = self.key(state)
        if (reading := self.readings.get(key)) is None:
            reading = self.readings[key] = self.evaluate(state, len(self.readings))
        return reading

    def evaluate(self, state: Vector | dict[int, int], count: int = 0) -> Reading:
        """Run the tests. `count` is how often that has been done, and picks the sample that is run twice."""
        values = self._values
        arguments = [
            values[read](state[read]) if isinstance(read, int) else tuple([values[i](state[i]) for i in read])
            for read in self._arguments
        ]
        reading = tuple([_test(declared, arguments) for declared in self.properties])
        if count < _RERUN_FIRST or count % _RERUN_EVERY == 0:
            reading = tuple(
                first
                if isinstance(first, Fault) or first == _test(declared, arguments)
                else Fault(f"{declared.where}: the test is not pure: it gave two results for one state")
                for declared, first in zip(self.properties, reading, strict=True)
            )
        return self._distinct.setdefault(reading, reading)


def watches(model: Model) -> list[Watch]:
    groups: dict[object, list[Property]] = {}
    for declared in model.spec.properties:
        groups.setdefault(declared.reads, []).append(declared)
    return [Watch(model, group) for group in groups.values()]


def _test(declared: Property, arguments: list[Any]) -> tuple[bool, bool] | Fault:
    try:
        holds = declared.test(*arguments)
        if type(holds) is not bool and (mistake := _no_answer(holds)):
            return Fault(f"{declared.where}: the test returned {mistake}; it must return true or false")
        return bool(holds), declared.trigger is not None and bool(declared.trigger(*arguments))
    except FAILURES as error:
        return Fault.of(error)


def _no_answer(result: object) -> str:
    """What a test returns when `return`, `all` or a call has been forgotten. Most of these would count as true."""
    if result is None:
        return "None"
    answers = isinstance(result, tuple | list | set | frozenset) and any(type(item) is bool for item in result)
    return (
        f"a {type(result).__name__}" if answers or callable(result) or isinstance(result, Iterator | Awaitable) else ""
    )
