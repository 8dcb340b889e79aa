"""A picture as Graphviz source."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise, repeat
from typing import NamedTuple

from everypath.render.images import Graph
from everypath.render.layout import top_down, untangle
from everypath.render.palette import ALERT, CONDITION, FONTS, INK, LAYERS, LINE, OUTLINE, PAPER, RESULT, STATE
from everypath.render.picture import Arrow, Box, Label, Picture
from everypath.runtime.values import replace

ARROW_COLUMNS = 19
STATE_COLUMNS = 38
_PAGE_SIZED = 40
"""The most boxes for which it is worth trading height for width."""
FONT = f'fontname="{FONTS}" fontsize=12 fontcolor="{INK}"'
_CAPTION = f'style=filled color="{OUTLINE}" fillcolor="{PAPER}" penwidth=0.5 margin="0.07,0.02" width=0 height=0'
_LOOKS = {"state": "", "final": " peripheries=2", "any": ' style="rounded,dashed"'}


class _Caption(NamedTuple):
    """The label of the arrows that share it and their target.

    It is a node on their way. Graphviz's own labels float beside an edge, where they are taken for its neighbour's.
    """

    id: str
    sources: list[Box]
    target: Box
    labels: tuple[Label, ...]
    both_ways: bool


def to_dot(picture: Picture) -> Graph:
    order, paths = top_down(picture), dict(_paths(picture.boxes, ()))
    arrows, far = untangle(picture, order)
    written: dict[str, list[Label]] = defaultdict(list)
    for arrow in far:
        written[arrow.source.id] += (label.headed(f"→ {arrow.target.name}: ") for label in arrow.labels)
    captions: dict[object, _Caption] = {}
    for arrow, both_ways in _joined(arrows, order) if not picture.initial else zip(arrows, repeat(False)):
        upwards = order[arrow.target.id] < order[arrow.source.id]
        caption = _Caption(f"t{len(captions)}", [], arrow.target, arrow.labels, both_ways)
        key = (arrow.target.id, arrow.labels, upwards, paths[arrow.source.id])
        captions.setdefault(key, caption).sources.append(arrow.source)
    housed: dict[str, list[_Caption]] = defaultdict(list)
    for caption in captions.values():
        around = paths[caption.sources[0].id]
        if order[caption.target.id] < order[caption.sources[0].id]:
            around = tuple(box for box in around if box in paths[caption.target.id])
        housed[around[-1] if around else ""].append(caption)
    lines = [
        f"graph [{FONT}",
        f'       bgcolor="{PAPER}" compound=true newrank=true nodesep=0.15 ranksep=0.3 pad=0.15 mclimit=4',
        f"       labelloc=t labeljust=l label=<{_title(picture.name, 17)}>]",
        f"node [{FONT}",
        f'      color="{LINE}" fillcolor="{STATE}" shape=box style="rounded,filled" margin="0.15,0.06" height=0.4]',
        f'edge [color="{LINE}" arrowsize=0.8]',
        *([f'start [shape=point width=0.14 color="{INK}" fillcolor="{INK}"]'] if picture.initial else []),
        *_contents(picture.boxes, "", housed, written, 0),
        *_pins(picture, order),
        *(_stacks(picture, order) if len(order) <= _PAGE_SIZED else ()),
        *([f"start -> {picture.initial.id} [weight=4]"] if picture.initial else []),
        *(line for caption in captions.values() for line in _edges(caption, order)),
    ]
    source = "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
    return Graph(picture.name, source, len(order) + len(captions))


def _joined(arrows: list[Arrow], order: dict[str, int]) -> Iterator[tuple[Arrow, bool]]:
    """Each arrow, and whether it goes both ways. On a map most have a twin, and joining them halves its width."""
    ends = {(arrow.source.id, arrow.target.id): arrow for arrow in arrows}
    for arrow in arrows:
        twin = ends.get((arrow.target.id, arrow.source.id), arrow)
        if twin is arrow:
            yield arrow, False
        elif order[arrow.source.id] < order[arrow.target.id]:
            yield replace(arrow, labels=(arrow.labels[0].headed("↓ "), twin.labels[0].headed("↑ "))), True


def _contents(
    boxes: Iterable[Box], home: str, housed: dict[str, list[_Caption]], written: dict[str, list[Label]], depth: int
) -> Iterator[str]:
    for box in boxes:
        if box.children:
            yield f"subgraph cluster_{box.id} {{"
            yield f'  graph [style="rounded,filled" color="{OUTLINE}" fillcolor="{LAYERS[depth % 2]}" margin=12'
            yield f"         label=<{_title(box.name, 14)}>]"
            yield from (f"  {line}" for line in _contents(box.children, box.id, housed, written, depth + 1))
            yield "}"
        else:
            title = f"<i>{_text(box.name)}</i>" if box.kind == "any" else _title(box.name, 14)
            label = _table(
                [f"<tr><td>{title}</td></tr>", *_rows([*box.inside, *written[box.id]], STATE_COLUMNS, "left")]
            )
            yield f'{box.id} [class="{box.id}" label={label}{_LOOKS[box.kind]}]'
    for caption in housed[home]:
        label = _table(_rows(caption.labels, ARROW_COLUMNS, "center"), between="<hr/>")
        yield f"{caption.id} [{_CAPTION} label={label}]"


def _edges(caption: _Caption, order: dict[str, int]) -> Iterator[str]:
    """Every edge is written from top to bottom, so that a caption lies between its states."""
    target, tail = caption.target.id, "back" if caption.both_ways else "none"
    upwards = order[target] < order[caption.sources[0].id]
    for source in caption.sources:
        # An edge from a cluster needs a node to start from: the one nearest the target.
        members = [box.id for box in source.states()]
        if upwards:
            clip = f" lhead=cluster_{source.id}" if source.children else ""
            yield f"{caption.id} -> {min(members, key=order.__getitem__)} [dir=none{clip}]"
        else:
            # The extra rank puts the caption below the superstate rather than beside its own captions.
            clip = f" ltail=cluster_{source.id} minlen=2" if source.children else ""
            yield f"{max(members, key=order.__getitem__)} -> {caption.id} [dir={tail} weight=2{clip}]"
    yield f"{target} -> {caption.id} [dir=back]" if upwards else f"{caption.id} -> {target}"


def _pins(picture: Picture, order: dict[str, int]) -> Iterator[str]:
    """Keep each stand-in beside its superstate's highest state. Left free, it stretches the box to the very top."""
    for box in picture.walk():
        if box.children and box.children[0].kind == "any":
            highest = min((state.id for state in box.states()), key=order.__getitem__)
            yield f"{{rank=same {box.children[0].id} {highest}}}"


def _stacks(picture: Picture, order: dict[str, int]) -> Iterator[str]:
    """Put a superstate below its neighbour that leads to it. Side by side, the two are too wide for a page."""
    for siblings in [picture.boxes, *(box.children for box in picture.walk())]:
        for upper, lower in pairwise(sorted((box for box in siblings if box.children), key=lambda box: order[box.id])):
            above, below = ({box.id for box in side.walk()} for side in (upper, lower))
            if any(arrow.source.id in above and arrow.target.id in below for arrow in picture.arrows):
                highest = min((state.id for state in lower.states()), key=order.__getitem__)
                yield from (f"{state.id} -> {highest} [style=invis minlen=2 weight=0]" for state in upper.states())


def _paths(boxes: Iterable[Box], around: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each box's id, and those of the superstates around it from the outside in."""
    for box in boxes:
        yield box.id, around
        yield from _paths(box.children, (*around, box.id))


def _table(rows: Iterable[str], between: str = "") -> str:
    return f'<<table border="0" cellspacing="0" cellpadding="1" color="{OUTLINE}">{between.join(rows)}</table>>'


def _rows(labels: Iterable[Label], columns: int, align: str) -> Iterator[str]:
    """A row for each line, because within a cell Graphviz packs lines of several colours tighter than others."""
    for label in labels:
        colours = [ALERT] * 3 if label.unfired else [INK, CONDITION, RESULT]
        lines = ("".join(map(_coloured, line, colours, strict=False)) for line in label.lines(columns))
        row, indent = f'<tr><td height="16" align="{align}">', "&#160;" * 3 * (align == "left")
        yield row + f"</td></tr>{row}{indent}".join(lines) + "</td></tr>"


def _coloured(text: str, colour: str) -> str:
    return _text(text) if colour == INK or not text else f'<font color="{colour}">{_text(text)}</font>'


def _title(text: str, size: int) -> str:
    return f'<font point-size="{size}"><b>{_text(text) or " "}</b></font>'


def _text(text: str) -> str:
    # Graphviz expands \N and its like even in these labels.
    return escape(text, quote=False).replace("\\", "\\\\")
