"""Lays DOT out as SVG or PNG."""

import os
import re
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from everypath.render.palette import STYLE
from everypath.runtime.errors import EverypathError
from everypath.runtime.extras import install_command
from everypath.runtime.values import Value

MAX_NODES = 5000
"""States and labelled arrows together. A layout of that many takes some seconds."""
_HASTY_FROM = 100
_MAX_PIXELS = 32_767
_LINE = re.compile(r'<text ([^>]* y="([^"]*)"[^>]*)>([^<]*)</text>\n((?:<text [^>]* y="\2"[^>]*>[^<]*</text>\n)+)')
_RUN = re.compile(r'<text [^>]*( fill="[^"]*")[^>]*>([^<]*)</text>\n')


class DrawingError(EverypathError):
    """A diagram cannot be made, or cannot be put where it was asked for."""


class Graph(Value):
    name: str
    source: str
    nodes: int


def svg(graph: Graph) -> str:
    image = _lay_out(graph, "svg").decode()
    # Graphviz's comments name its version, its titles would show as tooltips, and its ids would clash in a page.
    image = re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", image[image.index("<svg") :], flags=re.DOTALL)
    image = re.sub(r'<g id="[^"]*"', "<g", _LINE.sub(_join_runs, image))
    return image.replace("<svg ", '<svg class="everypath" ', 1).replace("<g ", f"{STYLE}\n<g ", 1)


def png(graph: Graph) -> bytes:
    image = _lay_out(graph, "png", dpi=144)
    if max(struct.unpack_from(">II", image, 16)) >= _MAX_PIXELS - 1:
        raise DrawingError(f"{graph.name!r} needs more than {_MAX_PIXELS:,} pixels a side; draw it as SVG")
    return image


def _lay_out(graph: Graph, format: str, **attributes: object) -> bytes:
    if graph.nodes > MAX_NODES:
        raise DrawingError(
            f"{graph.name!r} has too many states and arrows for an image (over {MAX_NODES:,}); "
            "move common rules to superstates, or draw it as DOT or Mermaid"
        )
    try:
        from pygraphviz import AGraph
    except ImportError as error:
        raise DrawingError(f"SVG and PNG, unlike DOT and Mermaid, need Graphviz: {install_command('draw')}") from error
    drawing = AGraph(string=graph.source)
    drawing.graph_attr.update(attributes, **({"mclimit": 0.2, "nslimit": 0.5} if graph.nodes > _HASTY_FROM else {}))
    with _quietly():
        return bytes(drawing.draw(format=format, prog="dot"))


@contextmanager
def _quietly() -> Iterator[None]:
    """Graphviz's bundled font library warns about a newer system's settings, straight to the file descriptor."""
    sys.stderr.flush()
    saved = os.dup(2)
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


def _join_runs(line: re.Match[str]) -> str:
    """Graphviz places each colour of a line by itself, so in the reader's font they would collide or drift apart."""
    rest = _RUN.sub(r"<tspan\1>\2</tspan>", line[4])
    return f"<text {line[1]}>{line[3]}{rest}</text>\n"
