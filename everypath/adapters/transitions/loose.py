"""The table of a machine whose steps another library decides."""

from collections.abc import Sequence
from typing import Any

from everypath.runtime.edges import Edge
from everypath.runtime.rules import Rule
from everypath.runtime.table import Table
from everypath.runtime.values import Event, State


class _LooseEdge(Edge):
    """It is drawn to where it is declared to go. A callback may take it further, and emit what it likes."""

    __slots__ = ()

    def _cross(self, state: State, event: Event | None, after: object) -> None:
        return None


class LooseTable(Table):
    """Rules may leave gaps and hide each other, as transitions may."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.by_rule: list[Edge] = []
        """One edge for each rule, in their order, that serves whichever state the machine is in."""
        for rule in arguments[2]:
            scope = rule.sources[0] if rule.sources else State
            if rule.kind not in ("entry", "exit"):
                self.by_rule.append(self._edge(rule, self._under[scope][0], scope))

    def _file(self, rule: Rule) -> None:
        if rule.kind not in ("entry", "exit"):
            self._declared[rule.sources[0], rule.events[0] if rule.events else rule.kind].append(rule)

    def _edge(self, rule: Rule, state: type[State], scope: type[State]) -> Edge:
        edge = super()._edge(rule, state, scope)
        edge.__class__, edge._emits = _LooseEdge, (Event,)
        return edge

    def _check_total(self, where: str) -> None:
        return None

    def _check_used(self, rules: Sequence[Rule]) -> None:
        return None
