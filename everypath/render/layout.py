"""Where a picture's states go from top to bottom, and which of its arrows can be drawn."""

from collections import Counter
from itertools import accumulate

from everypath.render.picture import Arrow, Picture

_READABLE = 20**2
"""About twenty arrows side by side."""


def top_down(picture: Picture) -> dict[str, int]:
    """A height for each box: a state comes after those that lead to it, cycles apart."""
    following: dict[str, list[str]] = {box.id: [] for box in picture.walk()}
    for arrow in picture.arrows:
        for box in arrow.source.walk():
            following[box.id].append(arrow.target.id)
    finished: list[str] = []
    seen: set[str] = set()
    stack = [("", iter([picture.initial.id, *following] if picture.initial else following))]
    while stack:
        if unseen := next((state for state in stack[-1][1] if state not in seen), None):
            seen.add(unseen)
            stack.append((unseen, iter(following[unseen])))
        else:
            finished.append(stack.pop()[0])
    order = {state: -place for place, state in enumerate(finished)}
    # A stand-in goes above all that it leads to, and a superstate is as high as its highest state.
    order |= {box.id: -len(finished) for box in picture.walk() if box.kind == "any"}
    return order | {box.id: min(order[state.id] for state in box.states()) for box in picture.walk()}


def untangle(picture: Picture, order: dict[str, int]) -> tuple[list[Arrow], list[Arrow]]:
    """The arrows to draw, and those that are too long and many to follow."""
    heights = [sorted((order[arrow.source.id], order[arrow.target.id])) for arrow in picture.arrows]
    rows: dict[int, int] = {}
    for upper, lower in sorted(heights):
        rows[lower] = max(rows.get(lower, 0), rows.setdefault(upper, 0) + 1)
    spans = [(arrow, rows[upper], rows[lower]) for arrow, (upper, lower) in zip(picture.arrows, heights, strict=True)]
    longest, kept = max(rows.values(), default=0), spans
    while _tangle(kept) > _READABLE * len(rows) and longest > 1:
        longest //= 2
        kept = [
            (arrow, top, bottom) for arrow, top, bottom in spans if bottom - top <= longest or arrow.source.children
        ]
    drawn = {id(arrow): arrow for arrow, _, _ in kept}
    return list(drawn.values()), [arrow for arrow in picture.arrows if id(arrow) not in drawn]


def _tangle(spans: list[tuple[Arrow, int, int]]) -> int:
    """The number of arrows that pass each row, squared and summed. Graphviz's time follows this."""
    changes = Counter(top for _, top, _ in spans)
    changes.subtract(bottom for _, _, bottom in spans)
    return sum(passing**2 for passing in accumulate(changes[row] for row in range(max(changes, default=0))))
