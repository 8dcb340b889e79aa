"""A picture as a Mermaid state diagram."""

import re
from collections.abc import Iterator, Sequence

from everypath.render.picture import Box, Label, Picture

ARROW_COLUMNS = 22
STATE_COLUMNS = 40
_SYNTAX = re.compile(
    r"""[^\w ,./()\[\]='-]
    | (?<![^\W_])[-_] | [-_](?![^\W_])                    # harmless only within a word
    | d(?=irection) | s(?=tyle) | c(?=lassDef)            # keywords, even in the middle of a label
    | (?<=\[)\[ | (?<=\])\( | (?<=\d)[.)](?=[ ])          # a shape, a link and a list
    """,
    re.IGNORECASE | re.VERBOSE,
)


def to_mermaid(picture: Picture) -> str:
    lines = [
        *(line for box in picture.boxes for line in _box(box)),
        *([f"[*] --> {picture.initial.id}"] if picture.initial else []),
        *(
            f"{arrow.source.id} --> {arrow.target.id} : {_labels(arrow.labels, ARROW_COLUMNS)}"
            for arrow in picture.arrows
        ),
        *(f"{box.id} --> [*]" for box in picture.walk() if box.kind == "final"),
    ]
    return "stateDiagram-v2\n" + "".join(f"  {line}\n" for line in lines)


def _box(box: Box) -> Iterator[str]:
    declaration = f'state "{plain(box.name)}" as {box.id}'
    if box.children:
        yield f"{declaration} {{"
        yield from (f"  {line}" for child in box.children for line in _box(child))
        yield "}"
    else:
        yield declaration
        yield from (f"{box.id} : {_labels([label], STATE_COLUMNS)}" for label in box.inside)


def _labels(labels: Sequence[Label], columns: int) -> str:
    blocks = ("<br/>".join(plain("".join(line)) for line in label.lines(columns)) for label in labels)
    return "<br/>".join(f"• {block}" if len(labels) > 1 else block for block in blocks)


def plain(text: str) -> str:
    return _SYNTAX.sub(lambda match: f"#{ord(match[0])};", text)
