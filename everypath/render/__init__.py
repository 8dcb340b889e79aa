"""Draws a machine as a statechart, a system as a map, and a run as a sequence chart. The text is the same each time."""

from everypath.render import images, sequence, sequence_mermaid, sequence_svg
from everypath.render.dot_source import to_dot
from everypath.render.files import picture
from everypath.render.images import DrawingError
from everypath.render.mermaid_source import to_mermaid
from everypath.render.page import html_report
from everypath.render.rule_table import to_table as table
from everypath.render.sequence import Run
from everypath.runtime.machine import Machine
from everypath.runtime.system import System

__all__ = ["DrawingError", "dot", "html_report", "mermaid", "png", "svg", "table"]


def dot(subject: Machine | System) -> str:
    """Graphviz source."""
    return to_dot(picture(subject)).source


def mermaid(subject: Machine | System | Run) -> str:
    if isinstance(subject, Machine | System):
        return to_mermaid(picture(subject))
    return sequence_mermaid.to_mermaid(sequence.chart(subject))


def svg(subject: Machine | System | Run) -> str:
    """An image that follows the reader's light or dark scheme. A machine or a system needs the `draw` extra."""
    if isinstance(subject, Machine | System):
        return images.svg(to_dot(picture(subject)))
    return sequence_svg.to_svg(sequence.chart(subject))


def png(subject: Machine | System) -> bytes:
    """Needs the `draw` extra."""
    return images.png(to_dot(picture(subject)))
