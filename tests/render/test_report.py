"""The HTML report, in real Chromium."""

import shutil
import sys

import pytest
from chromium import Chromium
from render_samples import AWKWARD, fetching, kind

from everypath import Machine, Rule, Spec, State, check, render, replace

EXECUTABLE = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not EXECUTABLE, reason="needs Chromium on PATH")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Chromium(EXECUTABLE, tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a report. Afterwards, it must have raised nothing and asked for nothing but itself."""
    path = tmp_path / "report.html"

    def show(*checked):
        pairs = [(each, check(each)) if isinstance(each, Spec) else each for each in checked]
        path.write_text(render.html_report(pairs), encoding="utf-8")
        browser.open(path)
        return browser

    yield show
    assert not [e for e in browser.events if e.get("method") in ("Runtime.exceptionThrown", "Log.entryAdded")]
    requests = [e["params"]["request"]["url"] for e in browser.events if e.get("method") == "Network.requestWillBeSent"]
    assert requests == [path.as_uri()]


def texts(page, selector):
    return page.evaluate(f"[...document.querySelectorAll({selector!r})].map(found => found.textContent.trim())")


def lit(page):
    return texts(page, "g.lit > text:first-of-type, .chip.lit")


def swing(name, there):
    """A machine that goes there and back for ever, and a property that it never stays there."""
    here, away = kind(name, State), kind(there, State)
    rules = [Rule("may", name, (a,), (), lambda state, b=b: b(), (b,)) for a, b in [(here, away), (away, here)]]
    spec = Spec(name)
    spec.always(spec.add(Machine(name, initial=here, rules=rules)), name=name)(lambda state: state != away())
    return spec


@pytest.mark.parametrize("graphviz", [True, False])
def test_the_keys_step_through_and_each_state_lights_up(visit, monkeypatch, graphviz):
    if not graphviz:
        monkeypatch.setitem(sys.modules, "pygraphviz", None)
    page = visit(fetching(in_order=False))
    assert lit(page) == ["Asking", "Serving"]
    page.press("ArrowRight")
    assert lit(page) == ["Fetching", "Asking", "Serving"]
    assert texts(page, "dt.moved") == ["app.job[0]", "user", "server"]
    page.press("End", "ArrowRight")
    assert texts(page, "output") == ["Move 3 of 3"]
    assert sorted(lit(page)) == ["Asking", "Done", "Fetching", "Serving"]
    assert texts(page, ".instances > .moved") == ["app.job[1]", "Done"]
    assert texts(page, ".chart .current") == texts(page, ".moves > .current > b") == ["3. app receives Got(job=1)"]
    assert texts(page, ".overview .moved") == ["app.job[1]: Done"]
    page.press("ArrowLeft")
    assert texts(page, ".instances dd") == ["Fetching", "Fetching", "Asking(asked=2)", "Serving"]
    page.press("Home")
    assert lit(page) == ["Asking", "Serving"]


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_lit_state_looks_different_in_each_scheme(visit, browser, scheme):
    browser.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
    page = visit(swing("A", "B"))
    fill = "getComputedStyle(document.querySelector('.card {}')).fill".format
    assert page.evaluate(fill(".lit > path")) != page.evaluate(fill(".s2 > path"))
    assert page.evaluate(fill("polygon")) == page.evaluate("getComputedStyle(document.body).backgroundColor")


def test_the_keys_go_to_the_counterexample_in_view_and_a_loop_comes_round(visit):
    spec = swing("A", "B")
    result = check(spec)
    scenes = result.counterexample.scenes
    looping = replace(result, counterexample=replace(result.counterexample, scenes=scenes + scenes[1:], loop=1))
    page = visit(fetching(in_order=False), (spec, looping))
    page.evaluate("document.querySelectorAll('.stepper')[1].scrollIntoView()")
    page.press(*["ArrowRight"] * 3)
    assert texts(page, "output") == ["Move 0 of 3", "Move 1 of 2"]


def test_verdicts_bounds_and_coverage(visit):
    spec = fetching(in_order=True)
    page = visit(spec, (spec, check(spec, max_states=2)))
    assert texts(page, "h2 .verdict") == ["pass", "incomplete"]
    assert "in order; holds 16, then the search is incomplete" in texts(page, "#spec-0 td")
    assert " ".join(texts(page, '#spec-0 text[fill="#cf222e"]')) == "Get (never fired)"
    assert "give_up" in texts(page, "#spec-0 td")
    assert "It is known only after a search of every state." in texts(page, "#spec-1 p")


def test_names_stay_text(visit):
    page = visit(*(swing(text, f"B {text}") for text in AWKWARD))
    assert texts(page, "a") == texts(page, "dt") == lit(page) == AWKWARD
    page.evaluate("document.querySelectorAll('[data-step=\"1\"]').forEach(button => button.click())")
    assert lit(page) == [f"B {text}" for text in AWKWARD]
