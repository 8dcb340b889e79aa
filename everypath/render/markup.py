"""HTML in which text stays text: a plain string is escaped, and only `Markup` is not."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from everypath.checker.values import printable


class Markup(str):
    __slots__ = ()


type Content = str | Iterable[Content]


def tag(name: str, *content: Content, **attributes: str) -> Markup:
    """`name` may go on with classes, as in "p note wide". In an attribute, `_` stands for `-`."""
    name, _, classes = name.partition(" ")
    attributes = ({"class": classes} if classes else {}) | attributes
    pairs = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items())
    return Markup(f"<{name}{pairs}>{_join(content)}</{name}>")


def grid(headings: Sequence[str], rows: Iterable[Iterable[Content]]) -> Markup:
    head = tag("thead", tag("tr", (tag("th", heading) for heading in headings)))
    return tag("table", head, tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows)))


def nearby(text: str) -> str:
    """With its paths taken from the working directory, for a page that may be passed on."""
    return text if Path.cwd() == Path.cwd().parent else text.replace(f"{Path.cwd()}/", "")


def _join(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else escape(printable(content), quote=False)
    return "".join(map(_join, content))
