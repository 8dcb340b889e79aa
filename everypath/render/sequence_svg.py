"""A sequence chart as an image. Its layout is a grid, so it needs no Graphviz."""

import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import accumulate
from unicodedata import east_asian_width

from everypath.render.palette import ALERT, FONTS, INK, LAYERS, LINE, OUTLINE, PAPER, RESULT, STATE, STYLE
from everypath.render.sequence import Chart, Heading, Message, Note

_LINE = 16
_PAD = 8
_LETTER = 7
"""A generous width for a letter. Measuring would make the file depend on the fonts at hand."""


def to_svg(chart: Chart) -> str:
    names = [re.split(r"(?<=.)(?=\[.{8})", lane, maxsplit=1) for lane in chart.lanes]
    centres, width = _columns(chart, names)
    top = y = _PAD + _LINE * max(map(len, names)) + _PAD
    shapes = []
    for row in chart.rows:
        y += _PAD
        if isinstance(row, Heading):
            height, shape = _heading(row, y, width)
        else:
            height, shape = _note(row, y, centres) if isinstance(row, Note) else _message(row, y, centres)
        shapes.append(shape)
        y += height
    height = y + 2 * _PAD
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" class="everypath" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="{FONTS}" font-size="12" text-anchor="middle">',
        STYLE,
        f'<rect width="{width}" height="{height}" fill="{PAPER}"/>',
        *(_lane(name, x, top, height - _PAD) for name, x in zip(names, centres, strict=True)),
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)


def _columns(chart: Chart, names: Sequence[Sequence[str]]) -> tuple[list[int], int]:
    """The middle of each lane, and the width of the whole."""
    widths = [_width(name) * 11 // 10 for name in names]
    for row in chart.rows:
        if isinstance(row, Note):
            widths[row.lane] = max(widths[row.lane], _width(row.change + row.sends))
        elif isinstance(row, Message):
            for lane in (row.sender, row.receiver):
                widths[lane] = max(widths[lane], _width(row.lines))
    edges = list(accumulate((width + _PAD for width in widths), initial=_PAD))
    whole = max([edges[-1], *(_width(row.lines) + 2 * _PAD for row in chart.rows if isinstance(row, Heading))])
    return [(edge + width // 2) * whole // edges[-1] for edge, width in zip(edges, widths, strict=False)], whole


def _lane(name: Sequence[str], x: int, top: int, bottom: int) -> str:
    width = _width(name) * 11 // 10
    return (
        f'<path d="M{x} {top}V{bottom}" stroke="{OUTLINE}"/>'
        f'<rect x="{x - width // 2}" y="{_PAD}" width="{width}" height="{top - _PAD}" rx="6" '
        f'fill="{STATE}" stroke="{LINE}"/>'
        f'<g font-weight="bold">{"".join(_texts(name, x, (_PAD + top - _LINE * len(name)) // 2, INK))}</g>'
    )


def _heading(row: Heading, y: int, width: int) -> tuple[int, str]:
    height = _LINE * len(row.lines) + 4
    look, colour = ('font-weight="bold"', ALERT) if row.move is None else (f'data-move="{row.move}"', INK)
    return height, (
        f'<g {look} text-anchor="start"><rect y="{y}" width="{width}" height="{height}" fill="{LAYERS[1]}"/>'
        f"{''.join(_texts(row.lines, _PAD, y + 2, colour))}</g>"
    )


def _note(row: Note, y: int, centres: Sequence[int]) -> tuple[int, str]:
    x, width, height = centres[row.lane], _width(row.change + row.sends), _LINE * len(row.change + row.sends) + 4
    texts = [*_texts(row.change, x, y + 2, INK), *_texts(row.sends, x, y + 2 + _LINE * len(row.change), RESULT)]
    return height, (
        f'<g><title>{escape(row.detail)}</title><rect x="{x - width // 2}" y="{y}" width="{width}" '
        f'height="{height}" rx="4" fill="{PAPER}" stroke="{OUTLINE}"/>{"".join(texts)}</g>'
    )


def _message(row: Message, y: int, centres: Sequence[int]) -> tuple[int, str]:
    start, end, level = centres[row.sender], centres[row.receiver], y + _LINE * len(row.lines) + 3
    way, width = (1 if end > start else -1), _width(row.lines)
    path, tip = (f"M{start} {level}H{end}", level) if start != end else (f"M{start} {level}h24v8h-24", level + 8)
    # The label keeps to the receiver's end, next to the note that follows.
    x = end if start == end else end - way * width // 2
    dashes = ' stroke-dasharray="5 3"' * row.late
    return tip - y, (
        f'<g><title>{escape(row.detail)}</title><rect x="{x - width // 2 + 4}" y="{y}" width="{width - 8}" '
        f'height="{level - y - 2}" fill="{PAPER}"/>{"".join(_texts(row.lines, x, y, RESULT))}'
        f'<path d="{path}" fill="none" stroke="{LINE}"{dashes}/>'
        f'<path d="M{end} {tip}l{-8 * way} -4v8z" fill="{LINE}"/></g>'
    )


def _texts(lines: Iterable[str], x: int, top: int, colour: str) -> Iterator[str]:
    for place, line in enumerate(lines):
        yield f'<text x="{x}" y="{top + 12 + _LINE * place}" fill="{colour}">{escape(line, quote=False)}</text>'


def _width(lines: Iterable[str]) -> int:
    wide = (len(line) + (0 if line.isascii() else sum(east_asian_width(c) in "WF" for c in line)) for line in lines)
    return _LETTER * max(wide, default=0) + 2 * _PAD
