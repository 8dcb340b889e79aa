"""Cards, access levels and subagents, on real Codex."""

import asyncio
from pathlib import Path

import pytest
from codex_rig import Sleeper, asked, first, machines_at_work, only, real, spawn, until

from everypath.adapters.codex import (
    LATER,
    AccessMismatch,
    CardClosed,
    CardOpened,
    Command,
    DynamicToolCall,
    InvalidAnswer,
    TextDelta,
    Tool,
    ToolResult,
    TurnCompleted,
)
from everypath.testing import call, hang, patch, say, shell

TOUCH = shell("touch made", escalate=True)
MADE = Path("made")


def later(card):
    return LATER


async def test_a13_with_no_handler_nothing_runs_and_nothing_is_written():
    async with real(TOUCH, patch({"made": "text"}), say("no")) as (codex, _):
        result = await codex.thread().run("try")
        assert [item.status for item in result.items if hasattr(item, "status")] == ["declined", "declined"]
        assert not MADE.exists()


async def test_a10_a11_a_card_is_answered_by_id_from_another_thread_and_only_once():
    async with real(TOUCH, say("done"), on_request=later) as (codex, _):
        run = codex.thread().run("try")
        card = (await first(run, CardOpened)).card
        assert (codex.cards, card.run, "touch made" in card.request.command) == ([card], run.id, True)
        with pytest.raises(InvalidAnswer, match="offers accept"):
            await asyncio.to_thread(codex.answer, card.id, "maybe")
        assert codex.cards == [card]
        taken = await asyncio.gather(*(asyncio.to_thread(codex.answer, card.id, "accept") for _ in range(4)))
        assert sorted(taken) == [False, False, False, True]
        assert [event.why for event in only([event async for event in run], CardClosed)] == ["answered"]
        assert (MADE.exists(), codex.cards, codex.answer("no such card", "accept")) == (True, [], False)


async def test_a2_a_card_for_a_file_change_has_its_diffs():
    Path("old").write_text("before\n")
    change = "*** Begin Patch\n*** Add File: made\n+new\n*** Update File: old\n@@\n-before\n+after\n*** End Patch\n"
    shown = []

    async def accept(card):
        shown.extend((Path(change.path).name, change.kind, change.diff) for change in card.changes)
        return "accept"

    async with real(patch(change), say("done")) as (codex, _):
        await codex.thread().run("edit", on_request=accept)
    assert sorted(shown) == [("made", "add", "new\n"), ("old", "update", "@@ -1 +1 @@\n-before\n+after\n")]
    assert Path("old").read_text() == "after\n"


async def test_a1_a_card_that_is_out_of_time_is_declined():
    async with real(TOUCH, say("no"), on_request=later, card_timeout=0.1) as (codex, _):
        run = codex.thread().run("try")
        assert (await first(run, CardClosed)).why == "timed out"
        assert [command.status for command in only((await run).items, Command)] == ["declined"]
        assert not MADE.exists()


async def test_a7_a8_a_stop_closes_the_card_once_and_before_the_completion():
    async with real(TOUCH, on_request=later) as (codex, _):
        run = codex.thread().run("try")
        card = (await first(run, CardOpened)).card
        await run.stop()
        ends = only([event async for event in run], CardClosed | TurnCompleted)
        assert [type(event) for event in ends] == [CardClosed, TurnCompleted]
        assert (card.closed, card.answer("accept"), MADE.exists()) == ("turn ended", False, False)


async def test_g8_cancelling_a_goals_request_pauses_the_goal():
    async with real(TOUCH, default=hang(), on_request=lambda card: "cancel") as (codex, model):
        thread = codex.thread()
        assert (await thread.pursue("work")).outcome == "interrupted"
        assert ((await thread.goal()).status, len(model.requests)) == ("paused", 1)


async def test_a14_a_tool_is_called_in_each_run_of_its_thread():
    add = Tool("add", "Adds numbers", {"type": "object", "properties": {"numbers": {"type": "array", "items": {}}}})
    script = call("add", {"numbers": [1, 2]}), say("3"), call("add", {"numbers": [3, 4]}), say("7")
    async with real(*script) as (codex, model):
        thread = codex.thread(
            tools=[add], on_request=lambda card: ToolResult(str(sum(card.request.arguments["numbers"])))
        )
        assert [call.success for call in only((await thread.run("a")).items, DynamicToolCall)] == [True]
        await thread.run("b", access="unrestricted")
        assert model.requests[-1].tool_outputs == ["3", "7"]


async def test_codex_drops_a_tool_that_has_the_name_of_one_of_its_own():
    tools = [Tool(name, "A tool of ours", {"type": "object"}) for name in ("apply_patch", "our_patch")]
    async with real(say("ok")) as (codex, model):
        await codex.thread(tools=tools).run("hi")
        offered = model.requests[0].body["tools"]
        assert [tool["name"] for tool in offered if tool.get("description") == "A tool of ours"] == ["our_patch"]


# Access levels


async def test_a_command_that_the_users_rules_allow_escapes_the_read_only_sandbox():
    async with real(shell("mkdir allowed"), shell("touch made"), say("ok")) as (codex, model):
        (rules := Path(model.home, "rules")).mkdir()
        (rules / "default.rules").write_text('prefix_rule(pattern=["mkdir"], decision="allow")\n')
        await codex.thread().run("try")
        assert (Path("allowed").exists(), MADE.exists()) == (True, False)


@pytest.mark.parametrize("keep_loaded", [False, True])
async def test_a12_a17_each_access_level_applies_and_none_carries_over(tmp_path, keep_loaded):
    """The user's settings narrow the workspace here, and a change of level must not widen it again."""
    toml = {"sandbox_workspace_write": {"exclude_slash_tmp": True, "exclude_tmpdir_env_var": True}}
    reach = {"read-only": [False, False], "workspace": [True, False], "unrestricted": [True, True]}
    async with real(toml=toml, keep_loaded=keep_loaded) as (codex, model):
        thread = codex.thread()
        for n, access in enumerate(["unrestricted", None, "workspace", "read-only", "unrestricted", "workspace"]):
            files = [Path(f"{n}"), tmp_path / f"{n}"]
            model.add(shell(f"touch {files[0]} {files[1]}"), say("ok"))
            await thread.run("touch", **({"access": access} if access else {}))
            assert [file.exists() for file in files] == reach[access or "read-only"], (n, access)


async def test_a17_a_goal_never_runs_with_an_earlier_runs_access():
    async with real(say("ok"), shell("touch made"), default=hang()) as (codex, model):
        thread = codex.thread()
        await thread.run("hi", access="unrestricted", keep_loaded=True)
        with pytest.raises(AccessMismatch, match="unrestricted"):
            await thread.pursue("work")
        assert (await thread.goal(), len(model.requests)) == (None, 1)
        run = thread.pursue("work")
        await asked(model, 3)
        await run.stop()
        assert not MADE.exists()


# Subagents


def family(parent, kid):
    """The parent spawns one subagent and then gives `parent`. The subagent gives the replies of `kid` in turn."""
    kid = list(kid)

    def reply(request):
        if request.user_texts[-1] == "help":
            return kid.pop(0)
        return parent if request.tool_outputs else spawn("help")

    return {"default": reply, "name": "mock-model"}


async def test_a2_a4_t1_t2_t3_a_subagent_asks_the_roots_handler_even_after_the_run():
    async with real(**family(say("spawned"), [TOUCH, say("kid is done")]), on_request=later) as (codex, _):
        thread = codex.thread()
        run = thread.run("delegate")
        assert (await run).text == "spawned"
        [card] = await until(lambda: codex.cards)
        [info] = await thread.subagents()
        assert (card.run, card.request.thread, info.parent) == (run.id, info.id, thread.id)
        assert Path(info.path).is_file()
        kid = codex.thread(info.id)
        with kid.watch() as watch:
            assert card.answer("accept")
            assert (await first(watch, TextDelta)).text == "kid "
        await until(lambda: machines_at_work(codex) == ["child"])
        assert MADE.exists()
        assert (await kid.history())[-1].items[-1].text == "kid is done"
        assert [listed.id for listed in await codex.threads()] == [thread.id]


async def test_a13_a_subagents_request_is_declined_when_the_root_has_no_handler():
    async with real(**family(hang(), [TOUCH, say("no")])) as (codex, model):
        run = codex.thread().run("delegate")
        await asked(model, 4)
        await run.stop()
        assert not MADE.exists()


async def test_l6_a_stop_ends_a_subagent_and_its_command():
    sleeper = Sleeper()
    async with real(**family(hang(), [sleeper.command()])) as (codex, _):
        run = codex.thread().run("delegate")
        await until(sleeper.runs)
        pids = codex.pids
        result = await run.stop()
        assert (result.outcome, result.confirmed, codex.pids) == ("cancelled", True, pids)
        assert (await codex.request("thread/loaded/list"))["data"] == []
        await until(lambda: not sleeper.runs())
