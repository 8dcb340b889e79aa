"""Draws a machine as a statechart and a system as a map. The same subject always gives the same text."""

from everypath.render import images
from everypath.render.dot_source import to_dot
from everypath.render.files import picture
from everypath.render.images import DrawingError
from everypath.render.mermaid_source import to_mermaid
from everypath.render.table import to_table as table
from everypath.runtime.machine import Machine
from everypath.runtime.system import System

__all__ = ["DrawingError", "dot", "mermaid", "png", "svg", "table"]


def dot(subject: Machine | System) -> str:
    """Graphviz source."""
    return to_dot(picture(subject)).source


def mermaid(subject: Machine | System) -> str:
    return to_mermaid(picture(subject))


def svg(subject: Machine | System) -> str:
    """An image that follows the reader's light or dark scheme. Needs the `draw` extra."""
    return images.svg(to_dot(picture(subject)))


def png(subject: Machine | System) -> bytes:
    """Needs the `draw` extra."""
    return images.png(to_dot(picture(subject)))
