"""What a `transitions` machine declares: its states as classes, and its transitions as arrows between them."""

from collections.abc import Collection, Iterable, Iterator
from enum import Enum
from typing import Any, ClassVar, NamedTuple

import msgspec
from transitions.core import listify
from transitions.extensions.nesting import HierarchicalMachine

from everypath.adapters.transitions.objects import name_of
from everypath.runtime.errors import DefinitionError
from everypath.runtime.values import State


class ModelState:
    """A model at one moment. It has the model's attributes, and among them the state, as `state` by default.

    Each is also a `State`. This class is not, so that it is not drawn as a superstate.
    """

    __slots__ = ()
    _outline: ClassVar[Outline]

    def is_in(self, *states: str | Enum) -> bool:
        """Whether the model is in one of these states, or in a state that is nested in one."""
        outline = self._outline
        wanted = [outline.node(state) for state in states]
        return any(node in wanted for node in outline.active(getattr(self, outline.attribute)))


class Node:
    """A state, at its place in the tree."""

    def __init__(self, name: str, state: Any, parent: Node | None) -> None:
        self.name, self.state = name, state
        self.lineage: list[Node] = [self, *(parent.lineage if parent else ())]
        self.children: dict[str, Node] = {}

    @property
    def initial(self) -> list[Node]:
        names = (getattr(name, "name", name) for name in listify(getattr(self.state, "initial", None)))
        return [self.children[name] for name in names if name in self.children]

    def entered(self) -> list[Node]:
        """Where the model comes to rest if it is sent here."""
        return [inner for child in self.initial for inner in child.entered()] or [self]


class Arrow(NamedTuple):
    """A declared transition, or with no source a wildcard's."""

    trigger: str
    source: Node | None
    dest: Node | None
    transitions: tuple[Any, ...]

    @property
    def is_internal(self) -> bool:
        return not self.transitions[0].dest

    def __str__(self) -> str:
        dest = self.dest.name if self.dest else "internal" if self.is_internal else "="
        return f"{self.source.name if self.source else '*'} -> {dest}"


class Outline:
    def __init__(self, machine: Any) -> None:
        self.machine, self.attribute = machine, machine.model_attribute
        self._separator = machine.state_cls.separator if isinstance(machine, HierarchicalMachine) else ""
        self.nodes: dict[str, Node] = {}
        self._scopes: list[tuple[str, Any]] = [("", machine)]
        self._top = list(self._add_states(machine, None).values())
        self._by_member = {n.state.value: n for n in reversed(self.nodes.values()) if isinstance(n.state.value, Enum)}
        self.triggers = list(dict.fromkeys(trigger for _, scope in self._scopes for trigger in scope.events))
        self.is_parallel = any(len(node.initial) > 1 for node in self.nodes.values()) or any(
            isinstance(getattr(model, self.attribute), list) for model in machine.models
        )
        self._classes: dict[tuple[Node, bool], type[State]] = {}
        self._fields: list[str] = []

    def is_automatic(self, trigger: str) -> bool:
        """Whether it is one of the `to_<state>` triggers that the library adds by itself."""
        prefixes = ("to_", f"to_{self.attribute}_") if self.machine.auto_transitions else ()
        return any(trigger.startswith(prefix) and trigger[len(prefix) :] in self.nodes for prefix in prefixes)

    def node(self, state: object) -> Node:
        found = self._by_member.get(state) or self.nodes.get(state.name) if isinstance(state, Enum) else None
        if not (found := found or (self.nodes.get(state) if isinstance(state, str) else None)):
            raise DefinitionError(f"there is no state {state!r}, only {', '.join(self.nodes)}")
        return found

    def leaves(self, value: object) -> list[Node]:
        """The states that a value of the model's state attribute names."""
        if isinstance(value, list | tuple):
            return [leaf for inner in value for leaf in self.leaves(inner)]
        return [self.node(value)]

    def active(self, value: object) -> list[Node]:
        return [node for leaf in self.leaves(value) for node in leaf.lineage]

    def arrows(self, trigger: str) -> list[Arrow]:
        """In the order of their declaration. A transition from a state that does not exist is never taken."""
        found = []
        for prefix, scope in self._scopes:
            for source, rivals in scope.events[trigger].transitions.items() if trigger in scope.events else ():
                for transition in rivals if prefix + source in self.nodes else ():
                    dest = transition.dest and (
                        self.nodes.get(prefix + transition.dest) or self.nodes.get(transition.dest)
                    )
                    found.append(Arrow(trigger, self.nodes[prefix + source], dest or None, (transition,)))
        return self._as_wildcard(found) or found

    def callbacks(self) -> Iterator[Any]:
        """Every callback and condition, as it was given."""
        for kind in ("prepare_event", "before_state_change", "after_state_change", "finalize_event", "on_exception"):
            yield from getattr(self.machine, kind)
        for owner in (self.machine, *(node.state for node in self.nodes.values())):
            for kind in ("on_enter", "on_exit", "on_final", "_on_final", "_on_timeout", "on_failure"):
                yield from listify(vars(owner).get(kind))
        for _, scope in self._scopes:
            for event in scope.events.values():
                for transition in (one for rivals in event.transitions.values() for one in rivals):
                    yield from (*transition.prepare, *transition.before, *transition.after)
                    yield from (condition.func for condition in transition.conditions)

    def declare(self, fields: Iterable[str]) -> None:
        """Set the fields of the state classes."""
        self._fields = list(fields)

    def scope(self, node: Node | None) -> type[State]:
        return State if node is None else self._class(node, inside=False)

    def concrete(self, node: Node) -> type[State]:
        """A state that has children can also be the model's state by itself."""
        return self._class(node, inside=bool(node.children))

    def _class(self, node: Node, *, inside: bool) -> type[State]:
        if (node, inside) not in self._classes:
            parent = node if inside else node.lineage[1] if len(node.lineage) > 1 else None
            bases = (self._class(parent, inside=False),) if parent else (State, ModelState)
            name = node.name + " (parallel)" * (len(node.initial) > 1 and not inside)
            constants = {} if self.is_parallel else {self.attribute: node.state.value}
            if constants and not isinstance(node.state.value, Enum):
                constants[self.attribute] = node.name
            # Equal states are one object, and some that look alike differ in what they share.
            made: Any = msgspec.defstruct(
                name, self._fields, bases=bases, namespace=constants | {"_outline": self}, module=__name__, eq=False
            )
            self._classes[node, inside] = made
        return self._classes[node, inside]

    def _add_states(self, scope: Any, parent: Node | None) -> dict[str, Node]:
        added = {}
        for name, state in scope.states.items():
            node = added[name] = Node(f"{parent.name}{self._separator}{name}" if parent else name, state, parent)
            self.nodes[node.name] = node
            if self._separator:
                self._scopes.append((node.name + self._separator, state))
                node.children = self._add_states(state, node)
        return added

    def _as_wildcard(self, arrows: Collection[Arrow]) -> list[Arrow]:
        """One arrow in place of those that `*` has become, if these are the same from every state."""
        sources = [arrow.source for arrow in arrows]
        if len(arrows) < 3 or sources not in (self._top, list(self.nodes.values())):
            return []
        transitions = tuple(arrow.transitions[0] for arrow in arrows)
        reflexive = all(arrow.dest is arrow.source for arrow in arrows)
        dests = {None} if reflexive else {arrow.dest for arrow in arrows}
        if len(dests) > 1 or len({(condition(one), tuple(actions(one))) for one in transitions}) > 1:
            return []
        return [Arrow(next(iter(arrows)).trigger, None, dests.pop(), transitions)]


def condition(transition: Any) -> str:
    return " and ".join("not " * (not test.target) + name_of(test.func) for test in transition.conditions)


def actions(transition: Any) -> list[str]:
    return [name_of(callback) for callback in (*transition.prepare, *transition.before, *transition.after)]
