"""A channel as a component. Its local state is the numbers of the messages that it holds."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from everypath.checker.components import OWN, Action, Clock, Component, Fault, Outcome
from everypath.checker.spec import Channel
from everypath.checker.values import Numbering, show
from everypath.runtime.values import Event

_DELIVER, _REPEAT = Action("deliver"), Action("repeat")


class Batch(NamedTuple):
    """What one step sends to one channel."""

    events: tuple[int, ...]
    paced: bool


class Queue(Component):
    moves = True

    def __init__(self, channel: Channel, events: Numbering[Event], clock: Clock | None) -> None:
        self.name, self.channel, self._events, self._clock = channel.name, channel, events, clock
        self.contents: list[tuple[int, ...]] = [()]
        self._numbers: dict[tuple[int, ...], int] = {(): 0}
        self._is_set = channel.duplicating and not channel.ordered
        # By text, so that the order does not depend on which message the search met first.
        self._rank = cache(lambda event: (show(events.values[event]), event))

    def outcomes(self, local: int, message: Any) -> list[Outcome]:
        return self._hand_over(local) if message == OWN else self._accept(local, message)

    def value(self, local: int) -> tuple[Event, ...]:
        return tuple(map(self._events.values.__getitem__, self.contents[local]))

    def number(self, value: Iterable[Event]) -> int:
        held = tuple(map(self._events.number, value))
        return self._number(held if self.channel.ordered else tuple(sorted(held, key=self._rank)))

    def __len__(self) -> int:
        return len(self.contents)

    def clocks(self, local: int) -> tuple[Clock, ...]:
        return (self._clock,) * len(self.contents[local]) if self._clock else ()

    def paces(self, local: int, batch: Batch) -> bool:
        return batch.paced and self.channel.pace is not None and len(self.contents[local]) >= self.channel.pace

    def _hand_over(self, local: int) -> list[Outcome]:
        channel, held, outcomes = self.channel, self.contents[local], []
        for position, event in enumerate(held):
            if position and held[position - 1] == event and not self._clock:
                continue
            if position == 0 or not channel.ordered:
                action = _DELIVER if channel.ordered else Action("deliver", which=event)
                outcomes.append(self._without(local, position, not self._is_set, (event,), action))
                if channel.duplicating and channel.ordered:
                    outcomes.append(self._without(local, position, False, (event,), _REPEAT))
            if channel.lossy:
                outcomes.append(self._without(local, position, True, (), Action("lose", which=event)))
            elif channel.ordered:
                break
        return outcomes

    def _without(self, local: int, position: int, remove: bool, emitted: tuple[int, ...], action: Action) -> Outcome:
        held = self.contents[local]
        outcome = Outcome(self._number(held[:position] + held[position + 1 :]) if remove else local, emitted, action)
        if self._clock:
            outcome.clock = position if emitted else -1
            outcome.kept = tuple(index for index in range(len(held)) if index != position or not remove)
        return outcome

    def _accept(self, local: int, batch: Batch) -> list[Outcome]:
        channel, before = self.channel, self.contents[local]
        if self.paces(local, batch):
            return []
        held = tuple(dict.fromkeys(before + batch.events)) if self._is_set else before + batch.events
        fault = None
        if len(held) > channel.capacity:
            if channel.full == "block":
                return []
            if channel.full == "incomplete":
                fault = Fault(f"the {self.name} would hold more than its capacity of {channel.capacity}", True)
            held = held[: channel.capacity]
        order: Iterable[int] = range(len(held))
        if not channel.ordered:
            order = sorted(order, key=list(map(self._rank, held)).__getitem__)
            held = tuple(map(held.__getitem__, order))
        kept = tuple(index if index < len(before) else -1 for index in order) if self._clock else ()
        return [Outcome(self._number(held), fault=fault, kept=kept)]

    def _number(self, held: tuple[int, ...]) -> int:
        local = self._numbers.setdefault(held, len(self.contents))
        if local == len(self.contents):
            self.contents.append(held)
        return local
