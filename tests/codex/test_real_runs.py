"""Runs, goals, steering, stops and crashes, on real Codex."""

import asyncio
import random
from collections import Counter

import pytest
from codex_rig import FINISH_GOAL, Sleeper, asked, connect, first, kill, machines_at_work, only, real, until

from everypath.adapters.codex import (
    AgentMessage,
    Command,
    ConnectionLost,
    DeadlineExceeded,
    ItemCompleted,
    ItemStarted,
    RequestFailed,
    TextDelta,
    ThreadLocked,
    TurnCompleted,
    TurnError,
    TurnFailed,
    TurnStarted,
    wire,
)
from everypath.testing import fail, hang, say


def echo(request):
    return say(f"re: {request.user_texts[-1]}")


async def test_o5_a_run_streams_its_turn_and_leaves_its_thread_unloaded():
    async with real(say("one two three")) as (codex, _):
        thread = codex.thread()
        run = thread.run("hi")
        events = [event async for event in run]
        result = await run
        assert [delta.text for delta in only(events, TextDelta)] == ["one ", "two ", "three"]
        assert (result.outcome, result.text, result.confirmed) == ("completed", "one two three", True)
        assert (result.thread, result.usage.total_tokens, await run.receipt) == (thread.id, 15, "delivered")
        assert [type(event) for event in only(events, TurnStarted | TurnCompleted)] == [TurnStarted, TurnCompleted]
        assert (await codex.request("thread/loaded/list"))["data"] == []
        assert machines_at_work(codex) == ["child"]


async def test_the_usage_that_a_resume_repeats_is_not_the_new_runs():
    async with real(default=say("ok")) as (codex, _):
        thread = codex.thread()
        assert [(await thread.run("hi")).usage.total_tokens for _ in range(3)] == [15, 15, 15]


async def test_r1_an_error_with_a_retry_is_shown_and_a_failed_turn_raises():
    async with real(fail("hiccup", retry=True), say("fine"), fail("broken"), say("again")) as (codex, _):
        thread = codex.thread()
        run = thread.run("a")
        assert [error.will_retry for error in only([event async for event in run], TurnError)] == [True]
        assert (await run).text == "fine"
        with pytest.raises(TurnFailed, match="broken") as failure:
            await thread.run("b")
        assert failure.value.result.outcome == "failed"
        assert (await thread.run("c")).text == "again"


# Two sessions on one thread


@pytest.mark.parametrize("spell", [str, str.upper], ids=["same id", "id in capitals"])
async def test_o1_o6_the_runs_of_two_handles_take_turns_in_order(spell):
    async with real(default=echo) as (codex, model):
        one = codex.thread()
        await one.run("0")
        other = codex.thread(spell(one.id))
        results = await asyncio.gather(*[(one, other)[n % 2].run(str(n)) for n in range(1, 5)])
        assert [(result.text, len(result.turns)) for result in results] == [(f"re: {n}", 1) for n in range(1, 5)]
        assert [request.user_texts for request in model.requests] == [list("01234"[:n]) for n in range(1, 6)]


async def test_o7_a_second_client_gets_its_message_back_until_the_first_lets_go():
    async with real(hang(), default=echo) as (codex, model), connect(model) as second:
        thread = codex.thread()
        run = thread.run("mine")
        await asked(model, 1)
        intruder = second.thread(thread.id).run("refused")
        with pytest.raises(ThreadLocked, match="active writer"):
            await intruder
        assert (await intruder.receipt, type(intruder.receipt.reason)) == ("not delivered", ThreadLocked)
        assert (await run.stop()).outcome == "cancelled"
        await second.thread(thread.id).run("theirs")
        await thread.run("mine again")
        assert model.requests[-1].user_texts == ["mine", "theirs", "mine again"]


async def test_o5_a_thread_whose_first_run_was_stopped_at_once_is_not_lost():
    async with real(default=echo) as (codex, _):
        thread = codex.thread()
        run = thread.run("never mind")
        while thread.id is None:
            await asyncio.sleep(0)
        await run.stop()
        assert (await thread.run("again")).text == "re: again"


# Goals


async def test_g1_g2_g7_a_goal_of_several_turns_is_one_run():
    async with real(say("one"), say("two"), FINISH_GOAL, say("three"), default=hang()) as (codex, model):
        run = codex.thread().pursue("count to three", token_budget=10_000)
        events = [event async for event in run]
        result = await run
        assert (result.outcome, result.text, result.goal.status) == ("completed", "three", "complete")
        assert (result.goal.objective, result.goal.token_budget) == ("count to three", 10_000)
        ends = [(type(event), event.turn) for event in only(events, TurnStarted | TurnCompleted)]
        assert ends == [(kind, turn) for turn in result.turns for kind in (TurnStarted, TurnCompleted)]
        assert [item.text for item in only(result.items, AgentMessage)] == ["one", "two", "three"]
        assert (len(result.turns), model.requests[-1].user_texts) == (3, [])


async def test_g6_a_goal_ends_with_its_budget_and_unloads_its_thread():
    async with real(default=say("more")) as (codex, _):
        result = await codex.thread().pursue("never done", token_budget=40)
        assert (result.outcome, result.goal.status) == ("completed", "budgetLimited")
        assert (await codex.request("thread/loaded/list"))["data"] == []


async def test_g5_g9_a_message_to_a_thread_with_an_active_goal_is_one_run_and_arrives_once():
    def reply(request):
        if "news" not in request.user_texts:
            return hang()
        return say("done") if '"complete"' in "".join(request.tool_outputs) else FINISH_GOAL

    async with real(say("hello"), default=reply) as (codex, model):
        thread = codex.thread()
        await thread.run("hi")
        await codex.request("thread/goal/set", {"threadId": thread.id, "objective": "work", "status": "active"})
        assert (len(await thread.history()), (await thread.info()).id, len(model.requests)) == (1, thread.id, 1)
        run = thread.run("news")
        assert ((await run).text, await run.receipt, (await thread.goal()).status) == ("done", "delivered", "complete")
        assert model.requests[-1].user_texts == ["hi", "news"]


async def test_l1_l2_a_stop_during_a_goal_pauses_it():
    async with real(say("one"), hang(), default=echo) as (codex, model):
        thread = codex.thread()
        run = thread.pursue("work")
        await asked(model, 2)
        result = await run.stop()
        assert (result.outcome, result.confirmed, result.goal.status) == ("cancelled", True, "paused")
        after = await thread.run("after")
        assert (after.text, len(after.turns), len(model.requests)) == ("re: after", 1, 3)
        await thread.clear_goal()
        assert await thread.goal() is None


async def test_l2_l5_a_stop_at_any_point_of_a_fast_goal_leaves_nothing_running():
    async def stop_after(turns):
        thread = codex.thread()
        run = thread.pursue("work")
        for _ in range(turns):
            await first(run, TurnCompleted)
        result = await run.stop()
        assert (result.outcome, result.confirmed, (await thread.goal()).status) == ("cancelled", True, "paused")

    async with real(default=say("more")) as (codex, _):
        await asyncio.gather(*map(stop_after, [1, 2, 3, 4]))
        assert (await codex.request("thread/loaded/list"))["data"] == []


# Stopping


@pytest.mark.parametrize("keep_loaded", [False, True])
async def test_l3_l6_r11_a_stop_during_a_command_ends_the_command(keep_loaded):
    sleeper = Sleeper()
    async with real(sleeper.command(), keep_loaded=keep_loaded) as (codex, _):
        run = codex.thread().run("sleep")
        await until(sleeper.runs)
        pids = codex.pids
        result, again = await asyncio.gather(run.stop(), run.stop())
        assert (result.outcome, result.confirmed, again, await run.stop()) == ("cancelled", True, result, result)
        await until(lambda: not sleeper.runs())
        events = [event async for event in run]
        assert {e.item.id for e in only(events, ItemStarted)} == {e.item.id for e in only(events, ItemCompleted)}
        assert "inProgress" not in [command.status for command in only(result.items, Command)]
        assert codex.pids == pids


async def test_o5_a_background_command_lasts_only_while_its_thread_is_kept_loaded():
    sleeper = Sleeper()
    async with real(sleeper.command(yield_after=0.25), default=say("ok")) as (codex, _):
        thread = codex.thread()
        await thread.run("start a server", keep_loaded=True)
        await until(sleeper.runs)
        await thread.run("that is all")
        await until(lambda: not sleeper.runs())


async def test_r4_a_run_that_is_out_of_time_is_stopped():
    async with real(default=hang()) as (codex, _):
        with pytest.raises(DeadlineExceeded) as failure:
            await codex.thread().run("wait", timeout=0.5)
        assert failure.value.result.confirmed
        assert (await codex.request("thread/loaded/list"))["data"] == []


# Steering


async def test_s1_a_steered_message_joins_the_running_turn():
    async with real(hang(), echo) as (codex, model):
        run = codex.thread().run("first")
        await asked(model, 1)
        receipt = run.steer("second")
        result = await run
        assert (await receipt, await receipt.own_run()) == ("delivered", None)
        assert (result.text, len(result.turns), model.requests[1].user_texts) == ("re: second", 1, ["first", "second"])


@pytest.mark.parametrize("now", [False, True], ids=["stop", "send now"])
async def test_s3_s4_a_steer_that_waits_behind_a_command_is_given_back_or_sent_now(now):
    sleeper = Sleeper()
    async with real(sleeper.command(), default=echo) as (codex, model):
        thread = codex.thread()
        run = thread.run("first")
        await until(sleeper.runs)
        receipt = run.steer("second")
        if now:
            assert (await (await receipt.send_now())).text == "re: second"
        assert (await run.stop()).outcome == "cancelled"
        assert await receipt == ("delivered" if now else "not delivered")
        await thread.run("last")
        assert model.requests[-1].user_texts == (["first", "second", "last"] if now else ["first", "last"])


@pytest.mark.timeout(600)
async def test_s3_s4_s5_in_200_races_of_stop_and_send_now_the_model_sees_each_message_once():
    """The steer meets a turn that hangs, or one that is about to end. The stop comes before or after its echo."""
    threads, rounds, ways = 8, 25, Counter()

    def reply(request):
        last = request.user_texts[-1]
        return hang() if last.startswith("hang") else say(f"re: {last}", delay=0.02)

    async def race(seed):
        chance, thread, sent = random.Random(seed), codex.thread(), []
        for n in range(rounds):
            prompt, steer = f"{chance.choice(['hang', 'end'])} {seed}.{n}", f"now {seed}.{n}"
            run = thread.run(prompt)
            await first(run, TextDelta)
            receipt = run.steer(steer)
            if pause := chance.choice([0, 0, 0.002, 0.01, 0.05, 0.2]):
                await asyncio.sleep(pause)
            answering = await receipt.send_now() or run
            assert (await answering).text == f"re: {steer}"
            assert (await receipt, (await run).confirmed) == ("delivered", True)
            ways[answering is run] += 1
            sent += prompt, steer
        seen = [request.user_texts for request in model.requests if request.thread == thread.id]
        assert seen[-1] == sent
        assert all(texts == sent[: len(texts)] for texts in seen)

    async with real(default=reply, keep_loaded=True) as (codex, model):
        await asyncio.gather(*map(race, range(threads)))
    print(ways)
    assert ways.total() == 200


# Crashes


async def test_c1_c3_c7_c8_a_child_killed_in_a_turn_ends_the_run_with_what_was_saved():
    sleeper = Sleeper()
    async with real(sleeper.command(), echo) as (codex, model):
        thread = codex.thread()
        run = thread.run("first")
        await until(sleeper.runs)
        old, receipt = codex.pids, run.steer("in doubt")
        kill(codex)
        with pytest.raises(ConnectionLost, match="killed") as failure:
            await run
        assert (failure.value.result.outcome, sleeper.runs()) == ("interrupted", False)
        assert (await run.receipt, await receipt) == ("delivered", "unknown")
        events = [event async for event in run]
        assert [event.status for event in only(events, TurnCompleted)] == ["interrupted"]
        assert set(Counter(event.item.id for event in only(events, ItemCompleted)).values()) == {1}
        await thread.run("second")
        assert (model.requests[-1].user_texts, len(model.requests)) == (["first", "second"], 2)
        assert codex.pids != old


async def test_c4_c6_g7_a_goal_goes_on_in_a_new_child_with_the_same_access():
    script = say("one"), hang(), say("three"), FINISH_GOAL, say("four")
    async with real(*script, default=hang(), access="unrestricted") as (codex, model):
        run = codex.thread().pursue("work")
        await asked(model, 2)
        kill(codex)
        events = [event async for event in run]
        result = await run
        assert (result.outcome, result.text, result.goal.status) == ("completed", "four", "complete")
        statuses = [event.status for event in only(events, TurnCompleted)]
        assert statuses == ["completed", "interrupted", "completed", "completed"]
        assert [event.turn for event in only(events, TurnStarted)] == list(result.turns)


async def test_c6_a_goal_that_is_stopped_as_its_child_dies_is_paused():
    async with real(default=hang()) as (codex, model):
        thread = codex.thread()
        run = thread.pursue("work")
        await asked(model, 1)
        kill(codex)
        assert (await run.stop()).outcome == "cancelled"
        assert ((await thread.goal()).status, len(model.requests)) == ("paused", 1)


async def test_c6_a_goal_that_codex_saved_and_never_confirmed_is_paused(monkeypatch):
    decode, killed = wire.decode, []

    def die_at_the_answer(line):
        if b'"result":{"goal":{' in line and not killed:
            killed.append(codex.pids[0])
            kill(codex)
        return None if killed and killed == codex.pids[:1] else decode(line)

    monkeypatch.setattr(wire, "decode", die_at_the_answer)
    async with real(default=hang()) as (codex, _):
        thread = codex.thread()
        result = await thread.pursue("work").wait()
        assert (result.outcome, result.confirmed, (await thread.goal()).status) == ("failed", True, "paused")


async def test_a_new_thread_that_was_never_saved_is_empty_and_a_wrong_id_is_an_error():
    async with real(say("Done")) as (codex, _):
        thread = codex.thread()
        run = thread.run("never sent")
        while thread.id is None:
            await asyncio.sleep(0)
        kill(codex)
        await run.wait()
        assert (await thread.goal(), await thread.clear_goal(), len(await thread.history()) <= 1) == (None, None, True)
        with pytest.raises(RequestFailed, match="not found"):
            await codex.thread("00000000-0000-7000-8000-000000000000").goal()
