"""A run's events as they are shown: for people, or as JSON."""

import json
import re
import threading

from msgspec import Struct, structs

from everypath.adapters import codex
from everypath.adapters.codex import Card, Event, Item
from everypath.checker.values import printable
from everypath.cli.card_text import describe, diffs, quoted
from everypath.cli.screen import BOLD, CYAN, DIM, RED, YELLOW, Screen

_OUTPUT_LINES, _OUTPUT_WIDTH = 12, 500
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_MARKS = {"completed": "[x]", "inProgress": "[>]"}


class Transcript:
    """The agent's answers go to `out`, and all else to `log`."""

    def __init__(self, out: Screen, log: Screen, *, cards_are_asked: bool) -> None:
        self.floor = threading.Lock()
        """Held by the thread that is showing something, or asking."""
        self._out, self._log = out, log
        self._cards_are_asked = cards_are_asked
        self._texts: dict[str, tuple[Screen, list[str]]] = {}
        self._last: str | None = None
        """The item that wrote last."""
        self._patches_on_cards: set[str | None] = set()
        self._goal: str | None = None

    def show(self, event: Event) -> None:
        match event:
            case codex.TextDelta() | codex.PlanDelta():
                self._say(event.item, event.text)
            case codex.ItemStarted():
                self._start(event.item)
            case codex.ItemCompleted():
                self._complete(event.item)
            case codex.CardOpened():
                self._open(event.card)
            case codex.CardClosed() if event.why != "answered":
                self.note(f"  no answer is needed any more ({event.why})")
            case codex.PlanUpdated():
                for step in event.steps:
                    self.note(f"{_MARKS.get(step.status, '[ ]')} {step.step}", CYAN)
            case codex.GoalUpdated(goal=codex.Goal() as goal) if goal.status != self._goal:
                self._goal = goal.status
                self.note(f"goal {goal.status}: {goal.objective}", CYAN)
            case codex.TurnError(will_retry=True):
                self.note(f"{event.error.message} {event.error.details or ''}".strip(), YELLOW)
            case codex.Notice():
                self.note(f"warning: {event.message} {event.details or ''}".strip(), YELLOW)
            case codex.Dropped():
                self.note(f"({event.count:,} events were skipped, since the output was not read in time)", YELLOW)

    def note(self, text: str, style: str = DIM) -> None:
        self._take_over(None)
        self._log.line(printable(text), style)

    def finish(self, result: codex.RunResult) -> None:
        if result.error:
            self.note(f"everypath: {result.error}", RED)
        if not result.confirmed:
            self.note("everypath: Codex did not confirm the end of the run", YELLOW)
        if result.turns:
            self.note(f"{result.outcome}, {result.usage.total_tokens:,} tokens, thread {result.thread}")
        elif not result.error:
            self.note(result.outcome)

    def _take_over(self, item: str | None) -> None:
        if item is None or item != self._last:
            self._out.end_line()
            self._log.end_line()
        self._last = item

    def _say(self, item: str, text: str) -> None:
        screen, said = self._texts.setdefault(item, (self._out, []))
        said.append(text)
        self._take_over(item)
        screen.write(text)

    def _start(self, item: Item) -> None:
        match item:
            case codex.AgentMessage(phase="commentary"):
                self._texts[item.id] = self._log, []
            case codex.Command():
                self._name(item)
            case codex.ToolCall():
                self.note(f"tool {f'{item.server}.' if isinstance(item, codex.McpToolCall) else ''}{item.tool}", BOLD)

    def _complete(self, item: Item) -> None:
        match item:
            case codex.AgentMessage() | codex.Plan():
                if item.id not in self._texts:
                    self._start(item)
                self._finish_text(item.id, item.text)
            case codex.Reasoning():
                for part in item.summary:
                    self._take_over(None)
                    self._log.line(part, DIM)
            case codex.Command():
                if self._last != item.id:
                    self._name(item)
                self._show_output(item.output or "")
                if item.status != "completed":
                    self.note(f"  exit code {item.exit_code}" if item.exit_code else f"  {item.status}", RED)
            case codex.FileChange():
                self._take_over(None)
                if item.id not in self._patches_on_cards:
                    self._log.lines(diffs(item.changes))
                self._patches_on_cards.discard(item.id)
                self.note(*(("  applied", DIM) if item.status == "completed" else (f"  {item.status}", RED)))
            case codex.ToolCall() if item.status != "completed":
                self.note(f"  {item.tool} {item.status}", RED)
            case codex.SubagentActivity():
                self.note(f"subagent {item.path}: {item.kind}")
            case codex.WebSearch():
                self.note(f"search {item.query}", BOLD)
            case codex.Compaction():
                self.note("the history was summarised to make room")

    def _finish_text(self, item: str, text: str) -> None:
        """Deltas may have been dropped, or never sent. A message that was cut short has no text but its deltas."""
        self._say(item, "")
        screen, pieces = self._texts.pop(item)
        said = "".join(pieces)
        if not text.startswith(said):
            screen.end_line()
        screen.write(text.removeprefix(said))
        screen.end_line()

    def _name(self, command: codex.Command) -> None:
        self._take_over(command.id)
        first, _, rest = command.command.partition("\n")
        self._log.lines([(printable(f"$ {first}"), BOLD), *quoted(rest, BOLD)])

    def _show_output(self, output: str) -> None:
        """Its end, where the verdict is. It is not streamed, since Codex sends no deltas for its beginning."""
        lines = output.rstrip().splitlines()
        if (hidden := len(lines) - _OUTPUT_LINES) > 0:
            self._log.line(f"  ({hidden:,} earlier line{'s' * (hidden > 1)})", DIM)
        for line in (_COLOUR.sub("", line) for line in lines[-_OUTPUT_LINES:]):
            self._log.line(f"  {line[:_OUTPUT_WIDTH]}{'...' * (len(line) > _OUTPUT_WIDTH)}", DIM)

    def _open(self, card: Card) -> None:
        self._take_over(card.request.item)
        if card.changes:
            self._patches_on_cards.add(card.request.item)
        if not self._cards_are_asked:
            self._log.lines([*describe(card), ("  refused, since there is no terminal to ask on", YELLOW)])


class JsonTranscript(Transcript):
    """Each event on a line of `out`, with its class as `type`, and last the result."""

    def show(self, event: Event) -> None:
        self._out.line(_encode(event))

    def finish(self, result: codex.RunResult) -> None:
        self._out.line(_encode(result))


def _plain(value: object) -> object:
    if isinstance(value, Card):
        return {"id": value.id, "request": value.request, "changes": value.changes}
    if isinstance(value, codex.Change):
        return {"path": value.path, "kind": value.kind, "moved_to": value.moved_to, "diff": value.diff}
    if isinstance(value, Struct):
        return {"type": type(value).__name__, **structs.asdict(value)}
    return str(value)


_encode = json.JSONEncoder(default=_plain).encode
