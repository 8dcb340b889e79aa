"""Pictures for a notebook."""

from base64 import b64encode

from everypath.checker.result import Counterexample, Result
from everypath.render import images, sequence, sequence_svg
from everypath.render.dot_source import to_dot
from everypath.render.files import picture
from everypath.render.markup import Markup, tag
from everypath.runtime.errors import EverypathError
from everypath.runtime.machine import Machine
from everypath.runtime.system import System


def bundle(subject: object) -> dict[str, str]:
    """The subject by media type."""
    if isinstance(subject, Machine | System):
        try:
            return {"text/plain": repr(subject), "image/svg+xml": images.svg(to_dot(picture(_spare(subject))))}
        except EverypathError as error:
            return {"text/plain": f"{subject!r}: {error}"}
    found = subject.counterexample if isinstance(subject, Result) else subject
    chart = sequence_svg.to_svg(sequence.chart(found)) if isinstance(found, Counterexample) else ""
    text = tag("pre", (tag("span", line, Markup("\n")) for line in str(subject).split("\n")))
    return {"text/plain": str(subject), "text/html": tag("div", Markup(_image(chart)), text)}


def _spare(subject: Machine | System) -> Machine | System:
    """A copy, because a machine that has been built takes no more rules, and the next cell may add some."""
    return subject.with_rules(subject.rules) if isinstance(subject, Machine) else subject


def _image(svg: str) -> str:
    """Viewers of a saved notebook strip SVG from its HTML, but keep an image."""
    return svg and f'<img alt="sequence chart" src="data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}">'
