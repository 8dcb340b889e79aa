"""A window for Codex, with streaming, cards, steering and a stop button.

python examples/desktop.py [FOLDER]

It uses your own Codex set-up. Tk may be used only from its own thread, so whatever blocks runs on another one,
and hands its news over through a queue.
"""

import argparse
import json
import queue
import threading
import tkinter as tk
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tkinter import ttk
from tkinter.scrolledtext import ScrolledText

from everypath.adapters import codex
from everypath.adapters.codex import Answer, Card, Codex, Event, Receipt, Run, RunResult

TICK_MS, NEWS_PER_TICK, WIDTH = 20, 500, 90
DECISIONS = {"accept": "Accept", "acceptForSession": "Accept for this run"}
COLOURS = {"you": "#1a56b0", "work": "#666666", "bad": "#b3261e", "+": "#146c2e", "-": "#b3261e"}


def text_box(parent: tk.Misc, height: int, font: str) -> ScrolledText:
    box = ScrolledText(parent, height=height, width=WIDTH, wrap="word", font=font, state="disabled", padx=8, pady=6)
    for tag, colour in COLOURS.items():
        box.tag_configure(tag, foreground=colour)
    return box


def append(box: tk.Text, text: str, *tags: str, at: str = "end") -> None:
    box.configure(state="normal")
    box.insert(at, text, tags)
    box.configure(state="disabled")


def details(card: Card) -> list[tuple[str, str]]:
    """All that the user is asked to agree to, as lines with their tags."""
    request, lines = card.request, []
    for change in card.changes:
        lines.append((f"{change.kind} {change.path}" + (f" -> {change.moved_to}" if change.moved_to else ""), ""))
        sign = {"add": "+", "delete": "-"}.get(change.kind, "")
        lines += [(sign + line, (sign + line)[:1]) for line in change.diff.splitlines()]
    for name in ("command", "message", "url"):
        lines += [(line, "") for line in (getattr(request, name, None) or "").splitlines()]
    for name in ("cwd", "network", "permissions", "additional_permissions", "grant_root", "reason"):
        if value := getattr(request, name, None):
            lines.append((f"{name}: {value if isinstance(value, str) else json.dumps(value)}", "work"))
    return lines or [(request.method, "work")]


class CardView(ttk.LabelFrame):
    def __init__(self, parent: tk.Misc, card: Card) -> None:
        super().__init__(parent, text="Codex asks", padding=6)
        self.card, self.fields = card, dict[str, ttk.Entry]()
        self.buttons: dict[str, ttk.Button] = {}
        self.row = ttk.Frame(self)
        self.row.pack(side="bottom", anchor="e", pady=(6, 0))
        if isinstance(card.request, codex.UserInputRequest):
            for question in card.request.questions:
                self.add_question(question)
            self.add_button("Answer", lambda: codex.Answers({id: field.get() for id, field in self.fields.items()}))
        else:
            lines = details(card)
            self.box = text_box(self, min(sum(len(line) // WIDTH + 1 for line, _ in lines), 12), "TkFixedFont")
            for number, (line, tag) in enumerate(lines):
                append(self.box, "\n" * bool(number) + line, tag)
            self.box.pack(fill="x")
            for decision, label in DECISIONS.items():
                with suppress(codex.InvalidAnswer):  # It is not offered, or needs data that this window cannot ask for.
                    card.request.reply(decision)
                    self.add_button(label, partial(str, decision))
        self.add_button("Decline", lambda: "decline")

    def add_question(self, question: codex.Question) -> None:
        ttk.Label(self, text=question.text, wraplength=640).pack(anchor="w")
        labels = [option.label for option in question.options or ()]
        field = ttk.Combobox(self, values=labels, show="*" * question.is_secret)
        if labels and not question.allows_other:
            field.configure(state="readonly")
        field.pack(fill="x")
        self.fields[question.id] = field

    def add_button(self, label: str, answer: Callable[[], Answer]) -> None:
        self.buttons[label] = ttk.Button(self.row, text=label, command=lambda: self.card.answer(answer()))
        self.buttons[label].pack(side="left", padx=(6, 0))


class Window(ttk.Frame):
    def __init__(self, root: tk.Tk, client: Codex, folder: str) -> None:
        super().__init__(root, padding=8)
        self.client = client
        self.thread = client.thread(cwd=folder, on_request=lambda card: codex.LATER)
        self.news: queue.Queue[Callable[[], object]] = queue.Queue(NEWS_PER_TICK)
        self.runs: list[Run] = []
        self.waiting: list[Receipt] = []
        """The steered messages that the model does not have yet."""
        self.cards: dict[str, CardView] = {}

        self.log = text_box(self, 22, "TkTextFont")
        self.log.tag_configure("work", font="TkFixedFont")
        self.card_area, bar = ttk.Frame(self), ttk.Frame(self)
        self.entry = ttk.Entry(bar)
        self.entry.bind("<Return>", lambda event: self.submit())
        self.send_button = ttk.Button(bar, command=self.submit)
        self.now_button = ttk.Button(bar, text="Send now", command=self.send_now)
        self.stop_button = ttk.Button(bar, text="Stop", command=self.stop)
        self.entry.pack(side="left", fill="both", expand=True)
        for button in (self.send_button, self.now_button, self.stop_button):
            button.pack(side="left", padx=(6, 0))
        bar.pack(side="bottom", fill="x", pady=(6, 0))
        self.card_area.pack(side="bottom", fill="x")
        self.log.pack(fill="both", expand=True)
        self.pack(fill="both", expand=True)
        self.entry.focus_set()
        self.tick()

    # What the user does

    def submit(self) -> None:
        if not (text := self.entry.get().strip()):
            return
        self.entry.delete(0, "end")
        self.say(f"> {text}", "you")
        if self.runs:
            self.waiting.append(receipt := self.thread.steer(text))
            self.in_background(self.follow_steer, receipt, text)
        else:
            self.begin(self.thread.run(text))

    def send_now(self) -> None:
        if self.waiting:
            self.in_background(self.waiting[0].send_now)

    def stop(self) -> None:
        for run in reversed(self.runs):
            run.cancel()

    # On other threads

    def in_background(self, work: Callable[..., object], *args: object) -> None:
        def serve() -> None:
            with suppress(codex.ClientClosed):
                work(*args)

        threading.Thread(target=serve, daemon=True).start()

    def follow_run(self, run: Run) -> None:
        for event in run:
            self.news.put(partial(self.show, event))
        self.news.put(partial(self.end, run, run.wait()))

    def follow_steer(self, receipt: Receipt, text: str) -> None:
        def follow_own_run() -> None:
            if run := receipt.own_run():
                self.news.put(partial(self.begin, run))

        self.in_background(follow_own_run)
        receipt.wait()
        self.news.put(partial(self.settle, receipt, text))

    # Back on Tk's thread

    def tick(self) -> None:
        self.after(TICK_MS, self.tick)
        at_end = self.log.yview()[1] == 1
        for _ in range(self.news.qsize()):
            self.news.get()()
        self.show_cards()
        if at_end:
            self.log.see("end")
        self.send_button.configure(text="Steer" if self.runs else "Send")
        self.now_button.state(["!disabled" if self.waiting else "disabled"])
        self.stop_button.state(["!disabled" if self.runs else "disabled"])

    def show_cards(self) -> None:
        """From the client's list, which also has those of subagents that outlive their run."""
        cards = {card.id: card for card in self.client.cards}
        for id in self.cards.keys() - cards.keys():
            self.cards.pop(id).destroy()
            self.card_area.configure(height=1)  # An emptied frame would keep its size.
        for id, card in cards.items():
            if id not in self.cards:
                self.cards[id] = CardView(self.card_area, card)
                self.cards[id].pack(fill="x", pady=(6, 0))

    def begin(self, run: Run) -> None:
        self.runs.append(run)
        self.in_background(self.follow_run, run)

    def end(self, run: Run, result: RunResult) -> None:
        self.runs.remove(run)
        if result.outcome != "completed":
            self.say(f"[{result.error or result.outcome}]", "bad")

    def settle(self, receipt: Receipt, text: str) -> None:
        self.waiting.remove(receipt)
        self.say(f"[{receipt.status}: {text}]", "work" if receipt.status == "delivered" else "bad")

    def show(self, event: Event) -> None:
        match event:
            case codex.TextDelta():
                self.stream(event.turn + event.item, event.text)
            case codex.ItemCompleted(item=codex.AgentMessage() as message, cut_short=False):
                self.stream(event.turn + message.id, message.text, whole=True)
            case codex.ItemStarted(item=codex.Command() as command):
                self.say(f"$ {command.command}", "work")
            case codex.ItemCompleted(item=codex.Command() as command):
                self.say("\n".join([*(command.output or "").splitlines()[-10:], f"[{command.status}]"]), "work")
            case codex.ItemCompleted(item=codex.FileChange() as patch):
                self.say("\n".join(f"{one.kind} {one.path} [{patch.status}]" for one in patch.changes), "work")
            case codex.TurnError(will_retry=True):
                self.say(event.error.message, "bad")

    def say(self, text: str, tag: str) -> None:
        append(self.log, f"{text}\n", tag)

    def stream(self, item: str, text: str, *, whole: bool = False) -> None:
        """A message has a line of its own, which ends in a tagged newline, so it grows there whatever follows it."""
        tag = f"message{item.encode().hex()}"
        if not self.log.tag_ranges(tag):
            append(self.log, "\n", tag)
        if whole:  # Deltas may have been dropped.
            self.log.configure(state="normal")
            self.log.delete(f"{tag}.first", f"{tag}.last - 1 chars")
        append(self.log, text, tag, at=f"{tag}.last - 1 chars")


def main() -> None:
    parser = argparse.ArgumentParser(description="A window for Codex.")
    parser.add_argument("folder", nargs="?", default=".", help="where Codex works")
    folder = parser.parse_args().folder
    try:
        with Codex() as client:  # Closing the window leaves this block, which stops everything.
            root = tk.Tk()
            root.title("Codex")
            Window(root, client, folder)
            root.mainloop()
    except (codex.CodexNotFound, NotADirectoryError, tk.TclError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
