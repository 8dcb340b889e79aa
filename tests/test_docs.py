"""The manual's Python runs, and its links lead somewhere."""

import os
import re
import subprocess
import sys
import sysconfig
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from everypath.testing import ScriptedModel, say

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8-sig"))


def script(page):
    """The page's Python blocks, each on the lines that it has in the page."""
    lines = []
    for token in tokens(page):
        if token.type == "fence" and token.info.split()[:1] in (["python"], ["py"]):
            lines += [""] * (token.map[0] + 1 - len(lines)) + token.content.splitlines()
    return "\n".join(lines)


def run(page, folder):
    (folder / "page.py").write_text(script(page), encoding="utf-8")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    # A block that starts Codex as a user would must get neither the user's Codex home nor a real model.
    with ScriptedModel(default=say("Done.")) as model:
        return subprocess.run(
            [sys.executable, "page.py"],
            cwd=folder,
            env=os.environ | model.env | {"PATH": path},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )


def links(page):
    for block in tokens(page):
        for token in [block, *(block.children or ())]:
            yield from (token.attrs[name] for name in ("href", "src") if name in token.attrs)
            if token.type.startswith("html"):
                yield from re.findall(r'\b(?:href|src|srcset)="([^"]*)"', token.content)


def anchors(page):
    """As GitHub makes them from headings."""
    found, seen = tokens(page), Counter()
    for place, token in enumerate(found):
        if token.type == "heading_open":
            words = "".join(child.content for child in found[place + 1].children if child.type != "html_inline")
            anchor = re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-")
            yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
            seen[anchor] += 1


def broken_links(page):
    for link in links(page):
        url = urlsplit(link)
        if not (url.scheme or url.netloc):
            target = page.parent / unquote(url.path) if url.path else page
            into_page = url.fragment and target.suffix == ".md"
            if not target.exists() or (into_page and unquote(url.fragment) not in anchors(target)):
                yield link


def name(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", list(filter(script, PAGES)), ids=name)
def test_the_python_runs(page, tmp_path):
    done = run(page, tmp_path)
    assert done.returncode == 0, f"The lines of page.py are those of {name(page)}.\n{done.stdout}{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_resolve(page):
    assert list(broken_links(page)) == []


def test_a_wrong_page_is_caught(tmp_path):
    page = tmp_path / "wrong.md"
    page.write_text(
        "# A `title`\n```python\nx = 1\n```\n- item\n  ```python\n  assert x == 2\n  ```\n"
        '[a](#a-title) [b](#other) ![c](gone.svg) [d](https://example.org) <img src="lost.png"> [e](wrong.md)\n'
    )
    assert re.search(r"line 7.*AssertionError", run(page, tmp_path).stderr, re.DOTALL)
    assert list(broken_links(page)) == ["#other", "gone.svg", "lost.png"]
