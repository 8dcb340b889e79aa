"""Inputs, settings, threads, the account and recordings, on real Codex."""

import asyncio
import base64
import json
import stat
from pathlib import Path
from types import MappingProxyType

import pytest
from codex_rig import asked, first, kill, machines_at_work, real

from everypath.adapters.codex import (
    CodexError,
    ConnectionLost,
    Image,
    ItemCompleted,
    LoginCompleted,
    NotSignedIn,
    RequestFailed,
    Skill,
    ThreadBusy,
)
from everypath.cli import main
from everypath.testing import fail, hang, say, shell

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
NEEDS_LOGIN = {"model_providers.scripted.requires_openai_auth": True, "cli_auth_credentials_store": "file"}
KEY = "sk-test-0123456789abcdef"


async def test_text_images_and_a_skill_reach_the_model():
    Path("dot.png").write_bytes(base64.b64decode(PNG))
    text = 'a\u2028b\r\n"c" \0 \U0001f600' + "x" * 100_000
    async with real(say("seen")) as (codex, model):
        skill = model.home / "skills" / "greet" / "SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text("---\nname: greet\ndescription: Greets\n---\nAlways say ahoy.\n")
        thread = codex.thread(instructions="Be terse.")
        await thread.run([text, Image("dot.png"), Image(f"data:image/png;base64,{PNG}"), Skill("greet", skill)])
        sent = json.dumps(model.requests[0].body["input"])
        assert (sent.count('"input_image"'), "Always say ahoy." in sent, "Be terse." in sent) == (2, True, True)
        assert text in model.requests[0].user_texts
        assert (await thread.history())[0].items[0].text == text


async def test_the_model_the_effort_and_the_output_schema_reach_the_model():
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    async with real(say('{"n": 1}'), say("plain"), default=hang()) as (codex, model):
        thread = codex.thread()
        run = thread.run("a", model="mock-model", effort="high", output_schema=MappingProxyType(schema))
        schema["title"] = "changed after the call"
        await run
        await thread.run("b", model="gpt-5.5", effort="low")
        goal = thread.pursue("c", effort="high")
        await asked(model, 3)
        await goal.stop()
    bodies = [request.body for request in model.requests]
    assert [(body["model"], body["reasoning"]["effort"]) for body in bodies] == [
        ("mock-model", "high"),
        ("gpt-5.5", "low"),
        ("gpt-5.5", "high"),
    ]
    assert bodies[0]["text"]["format"]["schema"] == {"type": "object", "properties": {"n": {"type": "integer"}}}
    assert "format" not in bodies[1].get("text", {})


@pytest.mark.parametrize(("inherit", "output"), [(True, "kept,,given"), (False, ",,given")])
async def test_the_application_controls_the_childs_environment(monkeypatch, inherit, output):
    monkeypatch.setenv("KEPT", "kept")
    monkeypatch.setenv("REMOVED", "removed")
    env = {"REMOVED": None, "GIVEN": "given", "PATH": "/usr/bin:/bin"}
    script = shell("echo $KEPT,$REMOVED,$GIVEN"), say("ok")
    async with real(*script, env=env, inherit_env=inherit, config=['model="mock-model"']) as (codex, model):
        await codex.thread().run("show", access="unrestricted")
        assert model.requests[1].tool_outputs[0].split()[-1] == output
        assert model.requests[1].body["model"] == "mock-model"


# Threads


async def test_threads_are_listed_read_forked_and_archived(tmp_path):
    async with real(default=say("ok")) as (codex, model):
        thread, elsewhere = codex.thread(), codex.thread(cwd=tmp_path)
        await thread.run("apples")
        await elsewhere.run("pears")
        twin = await thread.fork()
        await twin.run("plums")
        assert model.requests[-1].user_texts == ["apples", "plums"]
        assert (len(await thread.history()), len(await twin.history())) == (1, 2)
        info = await thread.info()
        assert (info.preview, info.cwd, info.status) == ("apples", str(Path.cwd()), "notLoaded")

        async def ids(**filters):
            return {info.id for info in await codex.threads(**filters)}

        assert await ids() == {thread.id, twin.id, elsewhere.id}
        assert await ids(cwd=tmp_path) == await ids(search="pears") == {elsewhere.id}
        assert len(await ids(limit=2)) == 2
        await elsewhere.archive()
        assert (await ids(), await ids(archived=True)) == ({thread.id, twin.id}, {elsewhere.id})
        with pytest.raises(RequestFailed, match="archived"):
            await elsewhere.run("more")
        assert machines_at_work(codex) == ["child"]


async def test_a_thread_that_is_kept_loaded_can_be_rolled_back_compacted_forked_and_archived():
    async with real(default=say("ok"), keep_loaded=True) as (codex, model):
        thread = codex.thread()
        await thread.run("kept")
        await thread.rollback((await thread.run("undone")).turns[0])
        await thread.compact()
        twin = await thread.fork()
        await thread.archive()
        await twin.run("last", keep_loaded=False)
        assert "undone" not in model.requests[-1].user_texts
        assert machines_at_work(codex) == ["child"]


async def test_t4_a_rollback_forgets_turns_and_is_refused_while_a_run_owns_the_thread():
    async with real(say("1"), say("2"), hang(), say("4")) as (codex, model):
        thread = codex.thread()
        kept, undone = await thread.run("kept"), await thread.run("undone")
        run = thread.run("running")
        await asked(model, 3)
        with pytest.raises(ThreadBusy):
            await thread.rollback(undone.turns[0])
        await run.stop()
        with pytest.raises(RequestFailed, match="turn not found"):
            await thread.rollback("no-such-turn")
        await thread.rollback(undone.turns[0])
        assert tuple(turn.id for turn in await thread.history()) == kept.turns
        await thread.run("next")
        assert model.requests[-1].user_texts == ["kept", "next"]


async def test_g9_a_rollback_or_a_fork_starts_no_turn_of_an_active_goal():
    async with real(say("1"), say("2"), default=hang()) as (codex, model):
        thread = codex.thread()
        await thread.run("kept")
        undone = await thread.run("undone")
        await codex.request("thread/goal/set", {"threadId": thread.id, "objective": "work", "status": "active"})
        twin = await thread.fork()
        await thread.rollback(undone.turns[0])
        assert (len(await thread.history()), len(await twin.history()), len(model.requests)) == (1, 2, 2)


async def test_compacting_replaces_the_answers_with_a_summary():
    async with real(say("a long answer"), say("the gist"), say("ok")) as (codex, model):
        thread = codex.thread()
        await thread.run("question")
        await thread.compact()
        await thread.run("next")
        sent = json.dumps(model.requests[-1].body["input"])
        assert ("the gist" in sent, "a long answer" in sent) == (True, False)


async def test_r5_what_a_command_says_after_its_turn_goes_to_the_threads_watch():
    command = shell("until [ -e go ]; do sleep 0.02; done; echo late", yield_after=0.25)
    async with real(command, say("ok"), keep_loaded=True) as (codex, _):
        thread = codex.thread()
        with thread.watch() as watch:
            await thread.run("start")
            Path("go").touch()
            assert (await first(watch, ItemCompleted)).item.output == "late\n"


async def test_codex_names_the_cause_of_a_refusal():
    async with real() as (codex, _):
        with pytest.raises(RequestFailed, match=r"^Codex refused no/such: it has no such method$"):
            await codex.request("no/such")
        with pytest.raises(RequestFailed, match="missing field `threadId`") as failure:
            await codex.request("thread/read")
        assert failure.value.code == -32600
        for id, cause in ("0" * 32, "no rollout found"), ("nonsense", "invalid"):
            run = codex.thread(id).run("hi")
            with pytest.raises(RequestFailed, match=cause):
                await run
            assert await run.receipt == "not delivered"
        with pytest.raises(CodexError, match="not been started"):
            await codex.thread().history()


async def test_a_codex_that_cannot_start_is_quoted():
    async with real(config=["no equals sign"], env={"RUST_BACKTRACE": "1"}) as (codex, _):
        with pytest.raises(ConnectionLost, match=r"exited with code .* last wrote: .*no equals sign"):
            await codex.models()


# The account


async def test_the_models_are_listed():
    async with real() as (codex, _):
        models = await codex.models()
        assert [model.is_default for model in models].count(True) == 1
        assert all(model.name and "high" in model.efforts for model in models)
        assert (await codex.account()).ready


async def test_a_login_with_a_key_is_neither_recorded_nor_traced(tmp_path):
    files = {"record": tmp_path / "wire.jsonl", "trace": tmp_path / "trace.jsonl"}
    async with real(default=fail("who are you?", status=401), toml=NEEDS_LOGIN, **files) as (codex, _):
        assert not (await codex.account()).ready
        with pytest.raises(NotSignedIn, match="codex login"):
            await codex.thread().run("hi")
        with codex.watch() as watch:
            await codex.login_with_key(KEY)
            assert (await first(watch, LoginCompleted)).success
        assert (await codex.account()).details == {"type": "apiKey"}
        assert KEY in json.dumps(await codex.request("getAuthStatus", {"includeToken": True}))
        await codex.logout()
        assert not (await codex.account()).ready
    for path in files.values():
        assert (stat.S_IMODE(path.stat().st_mode), KEY in path.read_text()) == (0o600, False)
    assert "account/login/start" in files["record"].read_text()


async def test_a_trace_of_a_real_session_is_reproduced(tmp_path, capsys):
    trace, record = tmp_path / "trace.jsonl", tmp_path / "wire.jsonl"
    script = shell("true", escalate=True), hang(), hang(), say("answer"), fail("broken"), hang()
    async with real(*script, trace=trace, record=record, on_request=lambda card: "accept") as (codex, model):
        thread = codex.thread()
        run = thread.run("first")
        await asked(model, 2)
        receipt = run.steer("second")
        await asked(model, 3)
        await (await receipt.send_now())
        await thread.run("third").wait()
        run = thread.run("fourth")
        await asked(model, 6)
        kill(codex)
        await run.wait()
    assert await asyncio.to_thread(main, ["replay", str(trace), "--json", "--quiet"]) == 0
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["verdict"] == "reproduced"
    rows = [json.loads(line) for line in record.read_text().splitlines()]
    assert (rows[0]["version"], rows[0]["dir"], rows[0]["msg"]["method"]) == (1, "out", "initialize")
    assert {row.get("proc") for row in rows} == {None, 2}
