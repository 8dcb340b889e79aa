"""Which superstates can be drawn as boxes, and what each holds."""

from collections.abc import Collection, Iterable, Sequence

from everypath.runtime.values import State

type Scope = type[State]


class Nesting:
    """A tree of states and superstates.

    A superstate is left out if it has no rules and only one state, or if multiple inheritance makes it overlap a
    larger one. So is `State`, which would hold everything.
    """

    def __init__(self, states: Sequence[Scope], with_rules: Collection[Scope]) -> None:
        self.under: dict[Scope, list[Scope]] = {}
        """The concrete states of every scope, drawn or not."""
        for state in states:
            for scope in reversed(state.__mro__):
                if issubclass(scope, State):
                    self.under.setdefault(scope, []).append(state)

        self.parent: dict[Scope, Scope | None] = {}
        innermost: dict[Scope, Scope | None] = dict.fromkeys(states)
        for scope, members in sorted(self.under.items(), key=lambda item: -len(item[1])):
            parents = {innermost[member] for member in members}
            wanted = scope in innermost or (scope is not State and (scope in with_rules or len(members) > 1))
            if wanted and len(parents) == 1:
                self.parent[scope] = parents.pop()
                innermost.update(dict.fromkeys(members, scope))

        self.children: dict[Scope | None, list[Scope]] = {}
        for scope in self.under:
            if scope in self.parent:
                self.children.setdefault(self.parent[scope], []).append(scope)

    def cover(self, states: Iterable[Scope]) -> list[Scope]:
        """The fewest drawn scopes that hold exactly these states."""
        chosen = dict.fromkeys(states)
        return list(dict.fromkeys(self._widest(state, chosen) for state in chosen))

    def _widest(self, scope: Scope, within: Collection[Scope]) -> Scope:
        while (parent := self.parent[scope]) and all(state in within for state in self.under[parent]):
            scope = parent
        return scope
