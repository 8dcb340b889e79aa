"""Finding the states among which a fair run can stay for ever. This runs as it is, or compiled for a large graph."""

from typing import NamedTuple

from everypath.checker.buffers import Bytes, Ints, Words

# An edge's label is `KINDS * unit + kind`. A unit is one act, timer or delivery; unit 0 is all that are not fair.
TAKES, RESTARTS, WAITS, KINDS = 0, 1, 2, 4
# A state's mark. The search starts from `ROOT` states and never enters one that is `OUT`.
OUT, ROOT, AGAIN = 1, 2, 4


class Edges(NamedTuple):
    spans: Words
    """Where each state's edges begin and end."""
    targets: Ints
    labels: Ints


class Units(NamedTuple):
    """`strong` is given. The rest is counted afresh for each strongly connected component."""

    strong: Bytes
    served: Bytes
    wanted: Ints
    last_wanted: Ints


class Walk(NamedTuple):
    """Tarjan's search between calls. A state's order is its position on the stack plus 1."""

    registers: Words
    order: Ints
    stack: Ints
    path: Ints
    lows: Ints
    cursors: Words


def _settle(edges: Edges, units: Units, marks: Bytes, knots: Ints, walk: Walk, bottom: int, top: int) -> None:
    """Judge the component on top of the stack. Every edge from it to a state that is not `OUT` stays inside it."""
    spans, targets, labels = edges
    for position in range(bottom, top):
        state = walk.stack[position]
        for edge in range(spans[2 * state], spans[2 * state + 1]):
            unit, kind = labels[edge] >> 2, labels[edge] & 3
            if kind != WAITS and not marks[targets[edge]] & OUT:
                units.served[unit] = 1
            if kind != RESTARTS and units.last_wanted[unit] != state + 1:
                units.last_wanted[unit] = state + 1
                units.wanted[unit] += 1
    fair = True
    for position in range(bottom, top):
        state = walk.stack[position]
        marks[state], walk.order[state] = OUT | AGAIN, 0
        for edge in range(spans[2 * state], spans[2 * state + 1]):
            unit, kind = labels[edge] >> 2, labels[edge] & 3
            owed = unit and not units.served[unit] and (units.strong[unit] or units.wanted[unit] == top - bottom)
            if owed and kind == TAKES:  # A fair run that stays in this component must keep away from this state.
                marks[state], fair = OUT, False
                break
    for position in range(bottom, top):
        state = walk.stack[position]
        if fair:
            marks[state], knots[state] = OUT, walk.stack[bottom] + 1
        for edge in range(spans[2 * state], spans[2 * state + 1]):
            unit = labels[edge] >> 2
            units.served[unit] = units.wanted[unit] = units.last_wanted[unit] = 0


def find_knots(edges: Edges, units: Units, marks: Bytes, knots: Ints, walk: Walk, states: int, fuel: int) -> int:
    """Give the states of each fair component one number in `knots`; 0 if `fuel` ran out and it must be called again.

    A run may stop, so one state with no edge counts as a component. What may still be fair in an unfair one
    is marked `AGAIN`.
    """
    spans, targets, _ = edges
    registers, order, stack, path, lows, cursors = walk
    root, depth, top = registers[0], registers[1], registers[2]
    for _fuel in range(fuel):
        entered = -1
        if depth:
            state, low = path[depth - 1], lows[depth - 1]
            edge, end = cursors[depth - 1], spans[2 * state + 1]
            while edge < end:
                target = targets[edge]
                edge += 1
                if not marks[target] & OUT:
                    if not order[target]:
                        entered = target
                        break
                    low = min(low, order[target])
            cursors[depth - 1], lows[depth - 1] = edge, low
            if entered < 0:
                depth -= 1
                if low == order[state]:
                    _settle(edges, units, marks, knots, walk, low - 1, top)
                    top = low - 1
                else:
                    lows[depth - 1] = min(lows[depth - 1], low)
        else:
            while root < states and marks[root] != ROOT:
                root += 1
            if root == states:
                return 1
            entered = root
        if entered >= 0:
            stack[top] = path[depth] = entered
            top += 1
            order[entered] = lows[depth] = top
            cursors[depth] = spans[2 * entered]
            depth += 1
    registers[0], registers[1], registers[2] = root, depth, top
    return 0
