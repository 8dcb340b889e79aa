"""`everypath run` on real Codex and a real terminal."""

import json
import re
import subprocess
import sys

import pytest
from checking_rig import COMMAND, objects, until
from codex_rig import CODEX
from command_rig import on_terminal

from everypath.testing import ScriptedModel, call, hang, patch, say, shell

RUN = [*COMMAND, "run", "--codex", CODEX]

# An MCP server with one tool, which has the user fill in a form and returns the answer.
FORM_SERVER = """
import json, sys

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

FORM = {"type": "object", "required": ["age", "colour"], "properties": {
    "age": {"type": "integer"},
    "colour": {"type": "string", "enum": ["red", "blue"]},
    "news": {"type": "boolean", "default": True},
    "note": {"type": "string"},
}}
for message in map(json.loads, sys.stdin):
    method, id = message.get("method"), message.get("id")
    if method == "initialize":
        about = {"serverInfo": {"name": "forms", "version": "1"}, "capabilities": {"tools": {}}}
        send(id=id, result={"protocolVersion": message["params"]["protocolVersion"], **about})
    elif method == "tools/list":
        send(id=id, result={"tools": [{"name": "enrol", "inputSchema": {"type": "object", "properties": {}}}]})
    elif method == "tools/call":
        call = id
        send(id="form", method="elicitation/create", params={"message": "Who are you?", "requestedSchema": FORM})
    elif id == "form":
        open(sys.argv[1], "w").write(json.dumps(message["result"]))
        send(id=call, result={"content": []})
    elif id is not None:
        send(id=id, error={"code": -32601, "message": "no such method"})
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_each_approval_gets_the_answer_that_is_typed_for_it(tmp_path):
    (tmp_path / "old").write_text("before\n")
    update = "*** Begin Patch\n*** Update File: old\n@@\n-before\n+after\n*** End Patch\n"
    commands = [shell(f"echo x >> {name}", escalate=True) for name in ("yes", "no", "ended", "always", "always")]
    with (
        ScriptedModel(*commands, patch(update), say("Done")) as model,
        on_terminal([*RUN, "Go"], model.env) as terminal,
    ):
        assert "| /bin/bash -c 'echo x >> yes'" in terminal.answer("Allow?", "what")
        terminal.answer("Allow?", "Y\ny")  # The second line is typed ahead, and must not approve the next card.
        assert ">> no'" in terminal.answer("Allow?", "")
        terminal.expect("Allow?")
        terminal.type("\x04")
        terminal.answer("Allow?", "a")
        assert "  -before\n  +after\n" in terminal.answer("Allow?", "y")
        assert terminal.wait() == 0
        assert terminal.text.count("+after") == 1
    files = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert files == {"yes": "x\n", "always": "x\nx\n", "old": "after\n"}


def test_permissions_and_questions_are_asked(tmp_path):
    options = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cool"}]
    questions = [{"id": id, "header": id, "question": f"Which {id}?", "options": options} for id in ("wall", "door")]
    script = (
        call("request_permissions", {"reason": "To save", "permissions": {"file_system": {"write": [str(tmp_path)]}}}),
        shell("touch saved"),
        call("request_user_input", {"questions": questions}),
        say("Done"),
    )
    features = {"features.request_permissions_tool": True, "features.default_mode_request_user_input": True}
    with ScriptedModel(*script, config=features) as model, on_terminal([*RUN, "Go"], model.env) as terminal:
        assert "reason: To save" in terminal.answer("Allow?", "y")
        assert "Which wall?\n  [1] Red: warm\n  [2] Blue: cool\n" in terminal.answer("your own answer:", "2")
        terminal.answer("your own answer:", "Gr\u00fcn")
        assert terminal.wait() == 0
    assert (tmp_path / "saved").exists()
    answers = json.loads(model.requests[-1].tool_outputs[-1])["answers"]
    assert answers == {"wall": {"answers": ["Blue"]}, "door": {"answers": ["Gr\u00fcn"]}}


def test_the_form_of_an_mcp_server_is_filled_in(tmp_path):
    server = {"command": sys.executable, "args": ["-Sc", FORM_SERVER, str(tmp_path / "form")], "required": True}
    script = call("enrol", namespace="mcp__forms"), say("Done")
    with (
        ScriptedModel(*script, config={"mcp_servers.forms": server}) as model,
        on_terminal([*RUN, "Go"], model.env) as terminal,
    ):
        assert "enrol" in terminal.answer("Allow?", "y")
        assert "Who are you?" in terminal.answer("Allow?", "y")
        for prompt, line in [("age", "old"), ("age", ""), ("age", "7"), ("colour", "pink"), ("colour", "blue")]:
            terminal.answer(f"{prompt} (", line)
        terminal.answer("news (y/n; optional; by default true)", "")
        terminal.answer("note (optional)", "")
        assert terminal.wait() == 0
    assert json.loads((tmp_path / "form").read_text())["content"] == {"age": 7, "colour": "blue", "news": True}


def test_only_our_own_colours_reach_the_terminal():
    evil = "\x1b]0;title\x07\x1b[2J\x9b1m\u202e\b\rover"
    script = shell(f"echo '{evil}\u200b'", escalate=True), patch({f"a{evil[:6]}": evil}), say(f"{evil} a\u200db\r\nc")
    env = {"NO_COLOR": "", "TERM": "xterm", "PYTHONUTF8": "1"}
    with ScriptedModel(*script) as model, on_terminal([*RUN, "Go"], model.env | env) as terminal:
        assert r"\x1b[2J\x9b1m\u202e\x08\rover\u200b" in terminal.answer("Allow?", "y")
        terminal.answer("Allow?", "n")
        assert terminal.wait() == 0
        plain, colours = re.subn(r"\x1b\[\d\d?m", "", terminal.text)
    assert colours and not set(plain) & set("\x1b\x07\x9b\u202e\b\r")
    assert "over a\u200db\nc\n" in plain


def test_a_piped_prompt_and_json_still_leave_the_terminal_to_ask_on(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        ScriptedModel(shell("touch made", escalate=True), say("Done")) as model,
        on_terminal([*RUN, "-", "--json"], model.env, **pipes) as terminal,
    ):
        terminal.process.stdin.write(b"Go")
        terminal.process.stdin.close()
        terminal.answer("Allow?", "y")
        assert objects(terminal.process.stdout.read())[-1]["text"] == "Done"
    assert (tmp_path / "made").exists()


def test_ctrl_c_at_a_card_stops_the_run(tmp_path):
    with ScriptedModel(shell("touch made", escalate=True)) as model, on_terminal([*RUN, "Go"], model.env) as terminal:
        terminal.expect("Allow?")
        terminal.type("\x03")
        assert terminal.wait() == 130
        assert terminal.text.splitlines()[-1].startswith("cancelled")
    assert not (tmp_path / "made").exists()


def test_closing_the_terminal_at_a_card_stops_the_run_and_json_still_ends_with_the_result(tmp_path):
    with (
        ScriptedModel(shell("touch made", escalate=True), default=hang()) as model,
        on_terminal([*RUN, "Go", "--json"], model.env, stdout=subprocess.PIPE) as terminal,
    ):
        terminal.expect("Allow?")
        terminal.hang_up()
        assert objects(terminal.process.stdout.read())[-1]["outcome"] == "cancelled"
    assert (terminal.process.returncode, (tmp_path / "made").exists()) == (130, False)


def test_a_second_ctrl_c_does_not_wait_for_a_codex_that_hangs():
    endless = (
        "import functools, sys, everypath.adapters.codex as codex, everypath.cli as cli;"
        "codex.Codex = functools.partial(codex.Codex, delays={'stop_pause': 999}); sys.exit(cli.main())"
    )
    command = [sys.executable, "-c", endless, "run", "--codex", CODEX, "Go"]
    with ScriptedModel(hang()) as model, on_terminal(command, model.env) as terminal:
        terminal.expect("Working")
        for process in terminal.process.family():
            if process.pid != terminal.process.pid:
                process.suspend()
                until(lambda process=process: process.status() == "stopped")
        terminal.type("\x03")
        terminal.expect("Ctrl-C again")
        terminal.type("\x03")
        assert terminal.wait() == 130
