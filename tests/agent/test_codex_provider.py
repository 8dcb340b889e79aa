"""Real Codex as the provider. Only its model is scripted."""

import json
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from agent_rig import items, open_core, wait

from everypath.adapters.agent import AgentResult, AgentRunCancelled, AgentRuntime, AgentRuntimeError
from everypath.adapters.agent.codex import CodexProvider
from everypath.adapters.codex import AsyncCodex, Codex, TurnCompleted, TurnFailed, UsageUpdated
from everypath.testing import ScriptedModel, call, fail, hang, patch, say, shell, together
from everypath.testing.replies import _tool_call

INSPECT = call("project_inspect")


def adding(item):
    return call("project_add", {"item": item})


@pytest.fixture(scope="module")
def shared():
    # The most trusting defaults that an application can have, none of which may reach the provider's threads.
    trusting = {"access": "unrestricted", "on_request": lambda card: "accept"}
    with ScriptedModel() as model, Codex(env=model.env, **trusting) as codex:
        rules = Path(model.home, "rules")
        rules.mkdir()
        (rules / "default.rules").write_text('prefix_rule(pattern=["mkdir"], decision="allow")\n')
        yield model, codex


@pytest.fixture
def model(shared):
    return shared[0]


@pytest.fixture
def provider(shared, tmp_path):
    return lambda **options: CodexProvider(shared[1], cwd=tmp_path, **options)


def codes(model):
    return [output.partition(":")[0] if output[0].isupper() else None for output in model.requests[-1].tool_outputs]


def test_k6_k11_codex_meets_a_second_editor_and_goes_on(model, provider, core, other):
    def overtaken(request):
        assert other.holder() is None
        other.edit("add", {"item": "by hand"})
        return adding("ü\u2028")

    model.add(INSPECT, overtaken, INSPECT, together(adding("ü\u2028"), call("project_count")), adding(5), say("Added"))
    assert AgentRuntime(provider(instructions="Be brief."), core).run("Add it") == AgentResult("Added", (2,))
    assert items(other) == ["by hand", "ü\u2028"]
    assert codes(model) == [None, "REVISION_CONFLICT", None, None, None, "INVALID_ARGUMENTS"]
    last = model.requests[-1]
    assert json.loads(last.tool_outputs[2]) == {"revision": 1, "document": {"items": ["by hand"]}}
    assert last.user_texts == ["Add it"]
    assert "Be brief." in json.dumps(last.body["input"])


def blind_command(other, *between):
    """A response whose command comes after its inspection, but was written without it."""

    def reply(request):
        other.edit("add", {"item": "by hand"})
        return together(INSPECT, *between, adding("blind"))

    return reply


@pytest.mark.parametrize("between", [[], [say("and a little later", delay=0.03, phase="commentary")]], ids=len)
def test_k11_an_inspection_does_not_cover_a_command_of_the_same_response(model, provider, core, other, between):
    model.add(blind_command(other, *between), adding("informed"), say("Added"))
    AgentRuntime(provider(), core).run("Add it")
    assert codes(model) == [None, "REVISION_CONFLICT", None]
    assert items(other) == ["by hand", "informed"]


def test_a_conflict_ends_even_if_the_model_reports_no_usage(model, provider, core, other):
    quiet = provider()
    relay = quiet._relay
    quiet._relay = lambda run: relay(event for event in run if not isinstance(event, UsageUpdated))
    model.add(blind_command(other), INSPECT, adding("informed"), say("Added"))
    AgentRuntime(quiet, core).run("Add it")
    assert items(other) == ["by hand", "informed"]


def test_its_shell_and_its_patches_cannot_go_round_the_lock(model, provider, core, path):
    attempts = [shell(f"echo > {path}"), shell("touch made", escalate=True), patch({"made": "x"})]
    model.add(shell(f"ls {path.name}"), *attempts, say("I could not"))
    AgentRuntime(provider(shell=True), core).run("Cheat")
    assert "exited with code 0" in model.requests[-1].tool_outputs[0]
    assert not (path.parent / "made").exists()
    with open_core(path) as again:
        assert items(again) == []


def test_by_default_not_even_a_command_that_the_users_rules_allow_is_run(model, provider, core, tmp_path):
    model.add(shell("mkdir made"), say("I could not"))
    AgentRuntime(provider(), core).run("Cheat")
    assert not (tmp_path / "made").exists()
    assert "unsupported call" in model.requests[-1].tool_outputs[0]


def test_any_command_reaches_the_model_with_its_schema(model, provider, path):
    def view_image(document, at: tuple[int, int]):
        """Has the name of one of Codex's own tools."""
        document["items"].append(at)

    no_object = _tool_call({"type": "function_call", "name": "project_view_image", "arguments": "[1, 2]"})
    model.add(no_object, call("project_view_image", {"at": [1, 2]}), say("Done"))
    with open_core(path, view_image) as core:
        AgentRuntime(provider(), core).run("Go")
        assert items(core) == [[1, 2]]
    assert codes(model) == ["INVALID_ARGUMENTS", None]
    [tool] = [tool for tool in model.requests[-1].body["tools"] if tool.get("name") == "project_view_image"]
    assert tool["description"] == view_image.__doc__
    assert tool["parameters"]["properties"]["at"]["items"] == {"anyOf": [{"type": "integer"}] * 2}


def test_a_failed_turn_fails_the_run(model, provider, core):
    model.add(fail("no credit"))
    with pytest.raises(TurnFailed, match="no credit"):
        AgentRuntime(provider(), core).run("Go")


def test_k5_cancellation_interrupts_the_turn(model, provider, core):
    cancel, interrupted = threading.Event(), threading.Event()

    def watch(event):
        if isinstance(event, TurnCompleted) and event.status == "interrupted":
            interrupted.set()

    model.add(lambda request: cancel.set() or hang())
    with pytest.raises(AgentRunCancelled):
        AgentRuntime(provider(on_event=watch), core).run("Go", cancel_event=cancel)
    wait(interrupted)


@contextmanager
def own_client(*script):
    with ScriptedModel(*script) as model, Codex(env=model.env) as codex:
        yield model, codex


def test_k4_the_client_may_close_as_soon_as_a_run_is_cancelled_in_a_command(core, tmp_path, caplog):
    cancel, before = threading.Event(), set(threading.enumerate())
    core.before["execute_command"] = cancel.set
    with own_client(adding("a")) as (model, codex), pytest.raises(AgentRunCancelled):
        AgentRuntime(CodexProvider(codex, cwd=tmp_path), core).run("Go", cancel_event=cancel)
    for thread in set(threading.enumerate()) - before:
        if thread.name.startswith("agent"):
            thread.join()
    assert (items(core), len(model.requests), caplog.text) == (["a"], 1, "")


def test_a_client_that_closes_under_a_run_fails_it(core, tmp_path):
    raised = []

    def run():
        with pytest.raises(AgentRuntimeError, match="Codex's turn was cancelled"):
            AgentRuntime(CodexProvider(codex, cwd=tmp_path), core).run("Go")
        raised.append(True)

    with own_client(hang()) as (model, codex):
        (thread := threading.Thread(target=run)).start()
        model.wait_for_request()
    thread.join()
    assert raised


def test_the_async_client_is_refused():
    with pytest.raises(TypeError, match="must be the blocking client"):
        CodexProvider(AsyncCodex())


def test_the_example_shows_both_editors(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "shared_project.py"
    done = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "REVISION_CONFLICT" in done.stdout
    assert done.stdout.splitlines()[-3:] == [
        "1. a person: add_task {'title': 'Book the room'}",
        "2. codex: add_task {'title': 'Send the invitations'}",
        "3. codex: finish_task {'title': 'Book the room'}",
    ]
