"""The report: one page of HTML that needs no network."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from importlib.resources import files

from everypath.checker.result import Counterexample, Reaction, Result, Scene
from everypath.checker.spec import Channel, Spec
from everypath.render import sequence, sequence_svg
from everypath.render.cards import Cards
from everypath.render.markup import Content, Markup, grid, nearby, tag
from everypath.render.picture import Picture

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">"
)
_FULL = {"incomplete": "the search is incomplete", "block": "the sender waits", "drop": "the message is dropped"}


def html_report(checked: Iterable[tuple[Spec, Result]]) -> str:
    """Verdicts, bounds, coverage and counterexamples. Without the `draw` extra, lists of states stand for diagrams."""
    checked = list(checked)
    counts = Counter(result.verdict for _, result in checked)
    title = "everypath: " + (", ".join(f"{n} {verdict}" for verdict, n in sorted(counts.items())) or "nothing checked")
    summary = (
        [
            _verdict(r.verdict),
            tag("a", r.spec, href=f"#spec-{n}"),
            f"{r.states:,}",
            f"{r.transitions:,}",
            f"{r.depth:,}",
        ]
        for n, (_, r) in enumerate(checked)
    )
    drawn: dict[Picture, Markup] = {}
    body = tag(
        "body",
        tag("h1", title),
        grid(["Verdict", "Spec", "States", "Transitions", "Depth"], summary),
        (tag("section", _section(*pair, drawn), id=f"spec-{n}") for n, pair in enumerate(checked)),
        tag("script", _asset("page.js")),
    )
    head = tag("head", _HEAD, tag("title", title), tag("style", _asset("page.css")))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _properties(result: Result) -> Markup:
    rows = ([_verdict(p.verdict), p.name, " ".join(p.rules), nearby(p.note)] for p in result.properties)
    return grid(["Verdict", "Property", "Rules", "Note"], rows)


def _section(spec: Spec, result: Result, drawn: dict[Picture, Markup]) -> Iterator[Content]:
    yield tag("h2", result.spec, " ", _verdict(result.verdict))
    if result.cut_short:
        yield tag("p warning", f"Not every state was searched: {nearby(result.cut_short)}.")
    yield (tag("p warning", f"Warning: {nearby(warning)}.") for warning in result.warnings)
    yield tag("div facts", tag("div", tag("h3", "Properties"), _properties(result)), tag("div", _bounds(spec, result)))
    cards = Cards(spec, result)
    if result.counterexample:
        yield _counterexample(result.counterexample, cards, drawn)
    yield tag("h3", "Coverage"), _coverage(spec, result)
    if not result.counterexample:
        yield cards.markup(drawn)


def _bounds(spec: Spec, result: Result) -> Iterator[Content]:
    yield tag("h3", "Bounds")
    delays = "".join(f" {name} is {seconds:.12g} s." for name, seconds in spec.delays.items())
    time = f"Timers take their real durations.{delays}" if spec.timed else "A timer may fire at any moment."
    yield tag("p", time, f" The search was reduced by {result.reduction}." if result.reduction else "")
    kinds = {part.name: ", ".join(machine.name for machine in part.machines) for part in spec.parts}
    kinds |= {channel.name: _channel(channel) for channel in spec.channels}
    rows = ([name, kinds.get(name, ""), f"{count:,}"] for name, count in result.components)
    yield tag("div scrolls", grid(["Part", "Is", "Local states"], rows))


def _channel(channel: Channel) -> str:
    traits = ["in order" if channel.ordered else "in any order"]
    traits += ["lossy"] * channel.lossy + ["duplicating"] * channel.duplicating
    if channel.delay:
        traits.append("takes {:.12g} to {:.12g} s".format(*channel.delay))
    if channel.pace:
        traits.append(f"acts wait at {channel.pace}")
    return f"{', '.join(traits)}; holds {channel.capacity}, then {_FULL[channel.full]}"


def _coverage(spec: Spec, result: Result) -> Iterator[Content]:
    of = "" if spec.covers is None else f" of {', '.join(sorted(spec.covers)) or 'no machine'}"
    if result.unfired:
        yield tag("p", f"These rules{of} never fired. They are red in the diagrams.")
        yield grid(["Machine", "Rule", "Where"], ([r.machine, r.name, nearby(r.where)] for r in result.unfired))
    elif result.cut_short or result.counterexample:
        yield tag("p", "It is known only after a search of every state.")
    else:
        yield tag("p", f"Every rule{of} fired.")


def _counterexample(found: Counterexample, cards: Cards, drawn: dict[Picture, Markup]) -> Iterator[Content]:
    yield tag("h3", f'"{found.property}" is broken after {len(found):,} move{"s" * (len(found) != 1)}')
    yield tag("p", f"Cause: {nearby(found.cause)}.")
    controls = tag(
        "div controls",
        tag("button", "← Back", data_step="-1"),
        tag("button", "Next →", data_step="1"),
        tag("output", aria_live="polite"),
        tag("span quiet", "Keys: ← → Home End"),
    )
    moves = tag("ol moves", (_move(number, scene, found.loop, cards) for number, scene in enumerate(found.scenes)))
    stops = tag("p warning", "The run may stop here: nothing that is fair can happen.")
    story = tag("div story", controls, moves, stops if found.loop == len(found.scenes) else "")
    loop = {} if found.loop is None or found.loop == len(found.scenes) else {"data_loop": str(found.loop)}
    yield tag("div stepper", story, tag("div overview"), cards.markup(drawn), tabindex="0", **loop)
    chart = Markup(sequence_svg.to_svg(sequence.chart(found)))
    yield tag("details", tag("summary", "Sequence chart"), tag("div chart", chart), open="")
    yield tag("details", tag("summary", "Last state"), grid(["Part", "State"], found.final))


def _move(number: int, scene: Scene, loop: int | None, cards: Cards) -> Markup:
    return tag(
        "li",
        tag("p warning", "From here on, for ever:") if number == loop else "",
        tag("b", f"{number}. {sequence.title(scene)}"),
        tag("ul", map(_reaction, scene.reactions)),
        data_changes=json.dumps(list(cards.changes(number, scene)), ensure_ascii=False),
    )


def _reaction(reaction: Reaction) -> Markup:
    on = f" on {reaction.event.partition('(')[0]}" if reaction.event else ""
    sends = tag("span sends", f" sends {', '.join(reaction.sends)}") if reaction.sends else ""
    return tag(
        "li",
        tag("span quiet", f"{reaction.who} ({reaction.rule}{on}) "),
        reaction.change.replace(" -> ", " → ", 1),
        sends,
    )


def _verdict(verdict: str) -> Markup:
    return tag(f"span verdict {verdict}", verdict)


def _asset(name: str) -> Markup:
    return Markup(files(__package__).joinpath(name).read_text(encoding="utf-8"))
