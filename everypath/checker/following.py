"""Following a log through a spec: every state that the spec can be in, given what has been seen so far."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

from everypath.checker.components import OWN, START, Fault, Outcome
from everypath.checker.disposal import dispose
from everypath.checker.model import Blocked, Model, Move, Step, Vector
from everypath.checker.spec import Spec
from everypath.checker.values import show
from everypath.checker.variants import variant
from everypath.checker.watches import watches
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, State

type Case = tuple[tuple[Any, ...], tuple[Hashable, ...]]
"""The value of each part and channel, and what the last move has emitted that the log has still to show."""

MAX_HIDDEN = 200_000
"""The most states that moves which the log does not show may lead to, between two events."""
_REMEMBERED = 20_000
_OPTIONS_SHOWN = 4


class Belief(NamedTuple):
    """With no cases, the log has left the spec, for the reason `why`. If `unsure`, the spec does not reach that far."""

    cases: frozenset[Case]
    unsure: bool = False
    why: str = ""

    def __or__(self, other: Belief) -> Belief:
        cases, unsure = self.cases | other.cases, self.unsure or other.unsure
        return Belief(cases, unsure, "" if cases else self.why or other.why)


class _Outside(State): ...


class _Outlook:
    """All that can happen until the log shows something."""

    def __init__(self, unsure: bool) -> None:
        self.quiet: list[Vector] = []
        self.next: dict[Hashable, list[tuple[Vector, tuple[Hashable, ...]]]] = {}
        self.failures: dict[Hashable, str] = {}
        self.unsure = unsure


class Follower:
    """`view` says how the log shows an event that a part emits: as some value, or with None, not at all.

    Each answer is kept, so a log that repeats itself costs a look-up a line. When many are kept, all are dropped.
    """

    def __init__(self, spec: Spec, view: Callable[[Event], Hashable | None]) -> None:
        self._spec, self._view = variant(spec, lambda machine: machine), view
        self._spec.timed = False
        self._spec.properties = [declared for declared in self._spec.properties if declared.kind == "always"]
        self._spec.add(Machine("the log", initial=_Outside))
        self._forget()

    def __del__(self) -> None:
        if hasattr(self, "_model"):
            dispose(self._model)

    def start(self) -> Belief:
        return self._gather(self._model.starts(), False)

    def shows(self, belief: Belief, seen: Hashable) -> Belief:
        """The spec emits this next."""
        key = (belief, seen, True)
        return self._answers.get(key) or self._answer(key, self._shows)

    def takes(self, belief: Belief, event: Event) -> Belief:
        """This comes from outside the spec."""
        key = (belief, event, False)
        return self._answers.get(key) or self._answer(key, self._takes)

    def _answer(self, key: tuple[Belief, Any, bool], work: Callable[[Belief, Any], Belief]) -> Belief:
        belief, event, _ = key
        if not belief.cases:
            return belief
        if len(self._answers) + len(self._model.filled) + self._held > _REMEMBERED + self._largest:
            dispose(self._model)
            self._forget()
        after = work(belief, event)
        # One object for each belief, so that a look-up compares identities and not contents.
        after = self._answers[key] = self._beliefs.setdefault(after, after)
        return after

    def _forget(self) -> None:
        self._model = Model(self._spec)
        self._watches = watches(self._model)
        self._answers: dict[tuple[Belief, Hashable, bool], Belief] = {}
        self._beliefs: dict[Belief, Belief] = {}
        self._outlooks: dict[Belief, _Outlook] = {}
        self._shown: dict[Step, tuple[Hashable, ...]] = {}
        self._held = self._largest = 0

    def _shows(self, belief: Belief, seen: Hashable) -> Belief:
        outlook = self._outlook(belief)
        cases = {(values, owed[1:]) for values, owed in belief.cases if owed[:1] == (seen,)}
        cases.update((self._values(vector), owed) for vector, owed in outlook.next.get(seen, ()))
        if cases:
            return Belief(frozenset(cases), outlook.unsure)
        options = {*outlook.next, *(owed[0] for _, owed in belief.cases if owed)}
        return Belief(frozenset(), outlook.unsure, outlook.failures.get(seen) or _instead(seen, options))

    def _takes(self, belief: Belief, event: Event) -> Belief:
        model, outlook = self._model, self._outlook(belief)
        if not outlook.quiet:
            return Belief(frozenset(), outlook.unsure, _instead(event, {owed[0] for _, owed in belief.cases}))
        ports = model.sends(model.port(len(self._spec.parts) - 1, OWN), Outcome(0, (model.events.number(event),)))
        if isinstance(ports, Fault) or not ports:
            return Belief(frozenset(), True, f"no part of the spec takes {show(event)}")
        moves: list[Move] = []
        blocked: list[Blocked] = []
        for vector in outlook.quiet:
            model.cascade(list(vector), [], list(ports), moves, blocked)
        after = self._gather(moves, outlook.unsure)
        if after.cases or not blocked:
            return after
        return Belief(frozenset(), True, f"{model.components[blocked[0][1].component].name} blocks {show(event)}")

    def _gather(self, moves: Iterable[Move], unsure: bool) -> Belief:
        cases, why = set(), ""
        for move in moves:
            if failure := self._failure(move):
                unsure, why = unsure or bool(move.fault and move.fault.overflow), why or failure
            else:
                cases.add((self._values(move.target), self._emitted(move)))
        return Belief(frozenset(cases), unsure, "" if cases else why)

    def _outlook(self, belief: Belief) -> _Outlook:
        if outlook := self._outlooks.get(belief):
            return outlook
        model, outlook = self._model, self._outlooks.setdefault(belief, _Outlook(belief.unsure))
        known = {
            tuple([component.number(value) for component, value in zip(model.components, values, strict=True)])
            for values, owed in belief.cases
            if not owed
        }
        outlook.quiet += known
        for vector in outlook.quiet:
            for move in model.moves(vector):
                shown = self._emitted(move)
                if failure := self._failure(move):
                    outlook.failures.setdefault(shown[0] if shown else None, failure)
                    outlook.unsure |= bool(move.fault and move.fault.overflow)
                elif shown:
                    outlook.next.setdefault(shown[0], []).append((move.target, shown[1:]))
                elif len(known) >= MAX_HIDDEN:
                    outlook.unsure = True
                elif move.target not in known:
                    known.add(move.target)
                    outlook.quiet.append(move.target)
        self._held += len(known)
        self._largest = max(self._largest, 10 * len(known))
        return outlook

    def _failure(self, move: Move) -> str:
        if move.fault:
            return move.fault.cause
        for watch in self._watches:
            for declared, result in zip(watch.properties, watch.read(move.target), strict=True):
                if isinstance(result, Fault) or not result[0]:
                    return result.cause if isinstance(result, Fault) else f'it breaks "{declared.name}"'
        return ""

    def _values(self, vector: Vector) -> tuple[Any, ...]:
        return tuple([part.value(local) for part, local in zip(self._model.components, vector, strict=True)])

    def _emitted(self, move: Move) -> tuple[Hashable, ...]:
        for step in move.steps:
            if step not in self._shown:
                views = map(self._view, self._events(step))
                self._shown[step] = tuple([view for view in views if view is not None])
        return tuple([view for step in move.steps for view in self._shown[step]])

    def _events(self, step: Step) -> Iterable[Event]:
        """What a part emits, also between the members of a system. A channel only passes events on."""
        model, port = self._model, step.port
        if port.component >= len(self._spec.parts):
            return ()
        outcome = model.components[port.component].outcomes(step.before, port.message)[step.choice]
        if port.message == START:
            return [model.events.values[event] for event in outcome.emitted]
        return [event for inner in outcome.trace for event in inner.emitted]


def _instead(seen: object, options: Iterable[object]) -> str:
    texts = [text for _, text in sorted((type(option) is not type(seen), show(option)) for option in options)]
    more = f", and {len(texts) - _OPTIONS_SHOWN} more" if len(texts) > _OPTIONS_SHOWN else ""
    return f"{show(seen)} cannot come here; " + (
        f"the spec can only emit {', '.join(texts[:_OPTIONS_SHOWN])}{more}" if texts else "the spec can emit nothing"
    )
