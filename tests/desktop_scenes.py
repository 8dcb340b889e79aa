"""What a user does with the Tk example. A process of its own, since Xlib ends one whose display goes."""

import json
import runpy
import tkinter as tk
from pathlib import Path

from checking_rig import EXAMPLES, until
from codex_rig import Sleeper, real_blocking

from everypath.testing import call, hang, patch, say, shell


class User:
    def __init__(self, window, model):
        self.window, self.model = window, model

    @property
    def log(self):
        return self.window.log.get("1.0", "end")

    def waits(self, condition):
        return until(lambda: self.window.update() or condition())

    def reads(self, text):
        self.waits(lambda: text in self.log)

    def sends(self, text):
        self.window.entry.insert(0, text)
        self.window.entry.focus_force()
        self.waits(lambda: self.window.focus_get() is self.window.entry)
        self.window.entry.event_generate("<Return>")

    def clicks(self, button):
        self.waits(lambda: button.winfo_viewable() and button.instate(["!disabled"]))
        for event in ("<Enter>", "<Button-1>", "<ButtonRelease-1>"):
            button.event_generate(event, x=5, y=5)

    def card(self):
        return self.waits(lambda: next((view for view in self.window.cards.values() if not view.card.closed), None))

    def is_done(self):
        self.waits(lambda: not (self.window.runs or self.window.cards or self.window.waiting))
        assert self.window.send_button["text"] == "Send"


def answers_cards(user):
    options = [{"label": "Red", "description": ""}, {"label": "Blue", "description": ""}]
    question = {"id": "colour", "header": "Colour", "question": "Which colour?", "options": options}
    user.model.add(
        shell("touch yes", escalate=True),
        patch({"no.txt": "one\ntwo\n"}),
        call("request_user_input", {"questions": [question]}),
        say("Done [exit] $x {\U0001f600"),
    )
    user.sends("Make files")
    assert "touch yes" in user.card().box.get("1.0", "end")
    user.clicks(user.card().buttons["Accept"])
    assert "no.txt\n+one\n+two" in user.card().box.get("1.0", "end")
    user.clicks(user.card().buttons["Decline"])
    user.card().fields["colour"].current(1)
    user.clicks(user.card().buttons["Answer"])
    user.is_done()
    assert [path.name for path in Path().iterdir()] == ["yes"]
    assert json.loads(user.model.requests[-1].tool_outputs[-1]) == {"answers": {"colour": {"answers": ["Blue"]}}}
    assert user.log.count("Done [exit] $x {\U0001f600\n") == 1


def steers_and_stops(user):
    user.model.add(hang("Roses are red"), hang("Les roses"))
    user.sends("A poem")
    user.reads("Roses are red\n")
    user.sends("In French")
    user.reads("[delivered: In French]")
    user.reads("Les roses\n")
    user.clicks(user.window.stop_button)
    user.is_done()
    assert "[cancelled]" in user.log


def sends_now(user):
    user.model.add(shell("touch never", escalate=True), say("At once"))
    user.sends("Work")
    user.card()
    user.sends("Hurry")
    user.clicks(user.window.now_button)
    user.reads("At once")
    user.is_done()
    assert user.model.requests[-1].user_texts.count("Hurry") == 1
    assert not Path("never").exists()


def main():
    errors, sleeper = [], Sleeper()
    with real_blocking(config=["features.default_mode_request_user_input=true"]) as (codex, model):
        root = tk.Tk()
        root.report_callback_exception = lambda *error: errors.append(error)
        user = User(runpy.run_path(str(EXAMPLES / "desktop.py"))["Window"](root, codex, "."), model)
        for scene in (answers_cards, steers_and_stops, sends_now):
            scene(user)
        model.add(sleeper.command(escalate=True))
        user.sends("Sleep")
        user.clicks(user.card().buttons["Accept"])
        user.waits(sleeper.runs)
        root.destroy()
    assert not errors and not sleeper.runs()


if __name__ == "__main__":
    main()
