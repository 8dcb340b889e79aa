"""What a run's sequence chart shows, in no particular format."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from everypath.checker.result import Counterexample, Reaction, Scene
from everypath.checker.values import printable
from everypath.render.words import fold, in_words
from everypath.runtime.values import Value

type Run = Counterexample | Sequence[Scene]

OUTSIDE = "(outside)"
NOTE_COLUMNS = 24
HEADING_COLUMNS = 90
_LONGEST_VALUE = 44
_FEW_LANES = 5
"""With more, values are cut to one line, to keep the chart narrow."""


class Heading(Value):
    """Goes across the chart. With no `move`, it is a remark on the run as a whole."""

    lines: tuple[str, ...]
    move: int | None = None


class Message(Value):
    """It is drawn when it arrives. If it is `late`, it was sent in an earlier move."""

    sender: int
    receiver: int
    lines: tuple[str, ...]
    late: bool
    detail: str


class Note(Value):
    lane: int
    change: tuple[str, ...]
    sends: tuple[str, ...]
    """What no machine acts on within the move: effects, and messages that are still on their way."""
    detail: str


class Chart(Value):
    lanes: tuple[str, ...]
    rows: tuple[Heading | Message | Note, ...]


def chart(run: Run) -> Chart:
    scenes, loop = (run.scenes, run.loop) if isinstance(run, Counterexample) else (run, None)
    crowded = len({reaction.who for scene in scenes for reaction in scene.reactions}) > _FEW_LANES
    teller = _Teller(NOTE_COLUMNS - 8 if crowded else _LONGEST_VALUE, closed=isinstance(run, Counterexample))
    rows: list[Heading | Message | Note] = []
    for number, scene in enumerate(scenes):
        if number == loop:
            rows.append(_heading("From here on, for ever:"))
        if number or scene.reactions:
            rows += _heading(f"{number}. {title(scene)}", number), *teller.tell(number, scene)
    if isinstance(run, Counterexample):
        stops = "The run may stop here. " * (loop == len(scenes))
        rows.append(_heading(f'{stops}"{run.property}" is broken.'))
    return Chart(tuple(map(printable, teller.lanes)) or (OUTSIDE,), tuple(rows))


def title(scene: Scene) -> str:
    return scene.title if scene.seconds is None else f"at {scene.seconds:.12g} s, {scene.title}"


class _Teller:
    """A scene says what each machine got and sent. Equal events take the same way, so the oldest is the one got."""

    def __init__(self, longest: int, closed: bool) -> None:
        """In a `closed` world every event has a sender. A trace has inputs instead, and nothing in it comes late."""
        self._longest, self._closed = longest, closed
        self.lanes: dict[str, int] = {}
        self._underway: dict[str, deque[tuple[str, int]]] = defaultdict(deque)
        self._arrived: dict[str, tuple[str, int]] = {}

    def tell(self, number: int, scene: Scene) -> Iterator[Message | Note]:
        if not scene.reactions:
            self._drop(scene.title)
        heard_last = {reaction.event: place for place, reaction in enumerate(scene.reactions)}
        sent: dict[str, tuple[str, int]] = {}
        for place, reaction in enumerate(scene.reactions):
            if event := reaction.event:
                if event not in sent:
                    sent[event] = self._arrive(event, number) if self._closed else (OUTSIDE, number)
                sender, when = sent[event]
                lines = _lines(self._brief(event)) + (f"sent in move {when}",) * (when != number)
                yield Message(self._lane(sender), self._lane(reaction.who), lines, when != number, printable(event))
            unheard = [event for event in reaction.sends if heard_last.get(event, -1) <= place]
            for event in reaction.sends:
                if event not in unheard:
                    sent[event] = self._arrived[event] = reaction.who, number
                elif self._closed:
                    self._underway[event].append((reaction.who, number))
            yield self._note(reaction, unheard)

    def _arrive(self, event: str, number: int) -> tuple[str, int]:
        """With none on its way, it is a copy of the last one."""
        if self._underway.get(event):
            self._arrived[event] = self._underway[event].popleft()
        return self._arrived.get(event, (OUTSIDE, number))

    def _drop(self, title: str) -> None:
        """A message that is lost or ignored shows only in its move's title."""
        for verb in (" loses ", " receives "):
            self._arrive(title.partition(verb)[2].partition(" (ignored: ")[0], 0)

    def _note(self, reaction: Reaction, unheard: list[str]) -> Note:
        moved = reaction.before.partition("(")[0] != reaction.after.partition("(")[0]
        change = _lines(
            f"→ {self._brief(reaction.after)}" if moved else self._brief(reaction.change) or in_words(reaction.rule)
        )
        sends = tuple(line for event in unheard for line in _lines(f"sends {self._brief(event)}"))
        detail = "; ".join(filter(None, [reaction.rule, reaction.change, *(f"sends {event}" for event in unheard)]))
        return Note(self._lane(reaction.who), change, sends, printable(detail))

    def _brief(self, value: str) -> str:
        if len(value) <= self._longest:
            return value
        name, fields, _ = value.partition("(")
        return value[: self._longest - 1] + "…" if "=" in name else name + "(…)" * bool(fields)

    def _lane(self, who: str) -> int:
        return self.lanes.setdefault(who, len(self.lanes))


def _heading(text: str, move: int | None = None) -> Heading:
    lines = fold(printable(text), HEADING_COLUMNS)
    return Heading((f"{lines[0]} …",) if move is not None and len(lines) > 1 else tuple(lines), move)


def _lines(text: str) -> tuple[str, ...]:
    return tuple(fold(printable(text), NOTE_COLUMNS))
