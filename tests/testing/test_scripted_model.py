import asyncio
import socket
import threading
import tomllib
from pathlib import Path

import pytest
from codex_probe import play, real_codex

from everypath.adapters.codex import responses
from everypath.adapters.codex.events import TextDelta, TurnCompleted, TurnError
from everypath.adapters.codex.items import AgentMessage, Command, FileChange, SubagentCall
from everypath.testing import ScriptedModel, call, fail, hang, patch, say, shell, together


def test_text_streams_in_deltas_and_the_request_is_recorded(tmp_path):
    (tmp_path / "AGENTS.md").write_text("Be brief.")
    text = " héllo\u2028wide  world\n"
    model = ScriptedModel(say(text, delay=0.01, phase="final_answer"))
    codex = play(model, tmp_path)
    deltas = [delta.text for delta in codex.events(TextDelta)]
    assert len(deltas) > 2 and "".join(deltas) == text
    assert [(item.text, item.phase) for item in codex.items(AgentMessage)] == [(text, "final_answer")]
    assert [(request.thread, request.user_texts) for request in model.requests] == [(codex.thread, ["hi"])]


def test_several_tool_calls_in_one_reply(tmp_path):
    echo = shell("echo out$((1 + 1))")
    model = ScriptedModel(together(say("Looking", phase="commentary"), echo, echo), say("done"))
    codex = play(model, tmp_path, sandbox="danger-full-access")
    assert len({command.id for command in codex.items(Command)}) == 2
    assert ["out2" in output for output in model.requests[1].tool_outputs] == [True, True]


def test_a_patch_asks_for_approval_and_writes_the_file(tmp_path):
    codex = play(ScriptedModel(patch({"new.txt": "one\n\ntwo\n"}), say("done")), tmp_path, answer="accept")
    assert codex.requests[0].item == codex.items(FileChange)[0].id
    assert (tmp_path / "new.txt").read_text() == "one\n\ntwo\n"


def test_a_retryable_failure_takes_the_next_reply(tmp_path):
    codex = play(ScriptedModel(fail("blip", retry=True), say("done")), tmp_path)
    assert [error.will_retry for error in codex.events(TurnError)] == [True]
    assert codex.completed.status == "completed"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([fail("boom"), say("unused")], "boom"),
        ([fail("bad request", status=400), say("unused")], "bad request"),
        ([], "no reply left for request 1"),
        ([lambda request: 1 / 0], "ZeroDivisionError"),
        ([lambda request: "text"], "returned 'text', not a reply"),
    ],
)
def test_a_fatal_failure_or_a_broken_script_fails_the_turn_at_once(tmp_path, script, message):
    model = ScriptedModel(*script)
    completed = play(model, tmp_path).completed
    assert (completed.status, len(model.requests)) == ("failed", 1)
    assert message in completed.error.message


def test_a_hang_lasts_until_the_interrupt_and_the_script_can_grow(tmp_path):
    async def main(model):
        async with real_codex(model, tmp_path) as codex:
            turn = await codex.start_turn("one")
            assert (await asyncio.to_thread(model.wait_for_request, 1)).user_texts == ["one"]
            await codex.until(TextDelta)
            await codex.call("turn/interrupt", threadId=codex.thread, turnId=turn)
            assert (await codex.until(TurnCompleted)).status == "interrupted"
            model.add(say("added"))
            await codex.turn("two")
            await codex.turn("three")
            assert [item.text for item in codex.items(AgentMessage)] == ["added", "one two three"]
            page = responses.turn_page(await codex.call("thread/turns/list", threadId=codex.thread))
            assert [turn.status for turn in page.turns] == ["completed", "completed", "interrupted"]

    with ScriptedModel(hang(), default=lambda request: say(" ".join(request.user_texts))) as model:
        asyncio.run(main(model))


def test_a_namespaced_call_starts_a_subagent(tmp_path):
    spawn = call("spawn_agent", {"message": "help"}, namespace="multi_agent_v1")
    codex = play(ScriptedModel(spawn, default=say("done"), model="mock-model"), tmp_path)
    assert len(codex.items(SubagentCall)[0].threads) == 1


@pytest.mark.parametrize("reply", [hang(), say("very slow", delay=600)], ids=["hang", "delay"])
def test_leaving_ends_open_streams_and_removes_the_home(tmp_path, reply):
    async def main():
        before = set(threading.enumerate())
        with ScriptedModel(reply) as model:
            home = model.home
            async with real_codex(model, tmp_path) as codex:
                await codex.start_turn()
                await codex.until(TextDelta)
                model.__exit__()
                assert ["reaper" in thread.name for thread in set(threading.enumerate()) - before] == [True]
                assert not home.exists()

    asyncio.run(main())


def test_the_users_proxy_and_state_folder_are_not_used(tmp_path):
    (state := tmp_path / "state").mkdir()
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        env = dict.fromkeys(["HTTP_PROXY", "http_proxy", "ALL_PROXY"], url)
        env |= {"NO_PROXY": "", "no_proxy": "", "CODEX_SQLITE_HOME": str(state)}
        assert play(ScriptedModel(say("direct")), tmp_path, env=env).completed.status == "completed"
    assert not list(state.iterdir())


def test_extra_config_merges_with_the_offline_settings():
    odd = {"a.b": ['"\n\x7f😀', {"path": Path("/x")}]}
    with ScriptedModel(config={"features": {"new": True}, "features.other": 1, "model": "m", "odd": odd}) as model:
        config = tomllib.loads((model.home / "config.toml").read_text(encoding="utf-8"))
    assert config["features"] == {"plugins": False, "apps": False, "shell_snapshot": False, "new": True, "other": 1}
    assert (config["model"], config["odd"]) == ("m", {"a.b": ['"\n\x7f😀', {"path": "/x"}]})


def test_misuse_is_a_clear_error():
    with pytest.raises(TypeError, match="say"):
        ScriptedModel("hi")
    with pytest.raises(RuntimeError, match="`with` block"):
        dict(ScriptedModel().env)
    with pytest.raises(TimeoutError, match="0 of 1 requests"):
        ScriptedModel().wait_for_request(timeout=0.01)
