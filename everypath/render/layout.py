"""Where a picture's states go from top to bottom, and how hard the rest of the layout will be."""

from itertools import accumulate

from everypath.render.picture import Picture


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


def tangle(links: list[tuple[int, int]]) -> int:
    """For links between heights: the number of them that pass each row, squared and summed.

    Graphviz's time follows this, and not the number of states.
    """
    downwards = sorted((min(link), max(link)) for link in links)
    rows: dict[int, int] = {}
    for upper, lower in downwards:
        rows[lower] = max(rows.get(lower, 0), rows.setdefault(upper, 0) + 1)
    changes = [0] * (max(rows.values(), default=0) + 1)
    for upper, lower in downwards:
        changes[rows[upper]] += 1
        changes[rows[lower]] -= 1
    return sum(passing**2 for passing in accumulate(changes))
