"""The rules for owning a thread, reading a turn, following a goal and reconnecting, on virtual time."""

import asyncio
import gc
import logging

import pytest
from codex_rig import first, machines_at_work, only
from codex_stand_in import Turn, events_of, ignore, now, settle, stand_in, started

from everypath import Driver, VirtualClock
from everypath.adapters.codex import (
    AgentMessage,
    ConnectionLost,
    DeadlineExceeded,
    Dropped,
    ItemCompleted,
    NoAnswer,
    ProtocolError,
    RequestFailed,
    TextDelta,
    ThreadBusy,
    TurnCompleted,
    TurnError,
    TurnFailed,
    TurnStarted,
)
from everypath.machines.owner_lease import owner_lease
from everypath.machines.signals import Claim, Denied, Granted

pytestmark = pytest.mark.virtual_time

OVERLOADED = "Server overloaded; retry later.", -32001


def texts(events):
    return [event.item.text for event in only(events, ItemCompleted) if isinstance(event.item, AgentMessage)]


# The lease


def test_o2_the_owner_may_claim_its_thread_again():
    said = []
    with Driver(owner_lease, said.append, clock=VirtualClock()) as driver:
        for run in "aab":
            driver.send(Claim("thread", run))
    assert said == [Granted("thread", "a"), Granted("thread", "a"), Denied("thread", "b")]


async def test_o4_an_active_run_with_no_child_keeps_its_thread_past_45_seconds():
    async with stand_in(delays={"request": 100}) as (codex, peer):
        peer.on["initialize"] = ignore
        thread = codex.thread("old")
        run = thread.run("hi")
        await asyncio.sleep(95)
        with pytest.raises(ThreadBusy):
            await thread.rollback("turn")
        peer.serve(*peer.calls("initialize"))
        (await peer.turn()).finish()
        assert (await run).text == "done"


@pytest.mark.parametrize("fork", [False, True], ids=["released", "fork"])
async def test_o5_o6_a_thread_is_unloaded_before_its_next_run_opens_it(fork):
    unload = "thread/unload" if fork else "thread/unsubscribe"
    async with stand_in(fork) as (codex, peer):
        runs = [codex.thread("old").run(text) for text in "abc"]
        for run in runs:
            (await peer.turn()).finish()
            assert (await run).confirmed
        calls = peer.calls("thread/resume", "turn/start", "thread/unload", "thread/unsubscribe")
        assert [call.method for call in calls if call.thread == "old"] == ["thread/resume", "turn/start", unload] * 3
        assert [call.params["input"][0]["text"] for call in peer.calls("turn/start")] == ["a", "b", "c"]
        assert len([call for call in calls if call.thread != "old"]) == 1, "it learns the dialect once"


@pytest.mark.parametrize("task", ["run", "pursue"])
async def test_o5_g6_a_failed_unload_is_reported_and_holds_up_nothing(task, caplog):
    async with stand_in() as (codex, peer):
        peer.on["thread/unsubscribe"] = peer.result({"status": "unsubscribed"})
        thread = codex.thread()
        run, behind = getattr(thread, task)("a"), thread.run("b")
        turn = await peer.turn()
        peer.set_goal(turn.thread, "complete")
        turn.finish()
        result = await run
        assert (result.text, result.confirmed, type(result.unload_error), now()) == ("done", False, NoAnswer, 5.075)
        assert [record.levelno for record in caplog.records if "unloaded" in record.message] == [logging.WARNING]
        del peer.on["thread/unsubscribe"]
        (await peer.turn()).finish("second")
        assert (await behind).text == "second"


# Reading a turn


async def test_r1_r3_neither_a_retried_error_nor_silence_ends_a_turn():
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        turn.notify("error", willRetry=True, error={"message": "Reconnecting"})
        await asyncio.sleep(86_400)
        turn.finish()
        assert (await run).text == "done"


@pytest.mark.parametrize("completion_comes", [True, False])
async def test_r1_r2_c2_after_a_fatal_error_the_completion_has_5_seconds(completion_comes):
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        turn.notify("error", willRetry=False, error={"message": "boom", "codexErrorInfo": "usageLimitExceeded"})
        await asyncio.sleep(4.99)
        assert not run.done
        if completion_comes:
            turn.finish()
            assert (await run).outcome == "completed"
            return
        with pytest.raises(TurnFailed, match="boom") as failure:
            await run
        assert (failure.value.kind, peer.calls("turn/interrupt")[0].at) == ("usageLimitExceeded", 5)
        assert (turn.status, len(peer.children)) == ("interrupted", 1)


@pytest.mark.parametrize("status", ["failed", "a status of the future"])
async def test_r1_a_turn_that_did_not_complete_never_passes_for_success(status):
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        turn.end(status)
        with pytest.raises(TurnFailed, match="no reason"):
            await run


async def test_r4_a_deadline_in_a_silent_turn_is_noticed_at_once_and_counts_the_wait_in_the_outbox():
    async with stand_in() as (codex, peer):
        thread = codex.thread()
        run, behind = thread.run("a", timeout=60), thread.run("b", timeout=20)
        assert (type((await behind.wait()).error), await behind.receipt, now()) == (
            DeadlineExceeded,
            "not delivered",
            20,
        )
        with pytest.raises(DeadlineExceeded):
            await run
        assert peer.calls("turn/interrupt")[0].at == 60


async def test_r5_the_reader_drains_for_75_ms_and_later_items_go_to_the_watch():
    async with stand_in(keep_loaded=True) as (codex, peer):
        run, turn = await started(codex, peer)
        with codex.thread(turn.thread).watch() as watch:
            turn.end()
            await asyncio.sleep(0.074)
            turn.say("in time")
            await asyncio.sleep(0.002)
            turn.say("late")
            assert texts(await events_of(run)) == ["in time"]
            assert (await first(watch, ItemCompleted)).item.text == "late"


async def test_a_completion_and_a_usage_that_are_repeated_count_once():
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        for _ in range(2):
            turn.notify(
                "thread/tokenUsage/updated", tokenUsage={"last": {"totalTokens": 7}, "total": {"totalTokens": 9}}
            )
            turn.end()
        assert len(only(await events_of(run), TurnCompleted)) == 1
        assert ((await run).turns, (await run).usage.total_tokens) == ((turn.id,), 7)


async def test_a_turn_that_nobody_asked_for_goes_to_the_watch_and_not_to_the_next_run():
    async with stand_in(keep_loaded=True) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.finish()
        thread = codex.thread((await run).thread)
        with thread.watch() as watch:
            peer.begin(thread.id).finish("unasked")
            assert (await first(watch, ItemCompleted)).item.text == "unasked"
        run = thread.run("again")
        (await peer.turn()).finish("asked")
        assert texts(await events_of(run)) == ["asked"]


async def test_r6_r7_r11_a_full_route_drops_only_ordinary_events_and_says_so():
    async with stand_in(buffer=2000) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.notify("item/started", item={"type": "agentMessage", "id": f"{turn.id}-1", "text": ""})
        turn.stream(1000)
        turn.say("dropped, but kept")
        turn.notify("error", willRetry=False, error={"message": "boom"})
        turn.end()
        result, events = await run, await events_of(run)
        shown, drops = len(only(events, TextDelta)), only(events, Dropped)
        assert (shown < 20, shown + drops[0].count) == (True, 1001)
        assert [type(event) for event in only(events, TurnError | TurnCompleted)] == [TurnError, TurnCompleted]
        assert (result.text, texts(events)) == ("dropped, but kept", ["dropped, but kept"])


async def test_r7_a_reader_that_catches_up_misses_nothing_more():
    async with stand_in(buffer=2000) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.stream(100)
        await settle()
        await first(run, Dropped)
        turn.stream(3)
        turn.finish()
        events = await events_of(run)
        assert (len(only(events, TextDelta)), only(events, Dropped)) == (3, [])


async def test_r7_a_watch_that_is_not_read_drops_too_and_says_so():
    async with stand_in(buffer=2000) as (codex, peer):
        _, turn = await started(codex, peer)
        kid = peer.spawn(turn.thread)
        await settle()
        with codex.thread(kid.thread).watch() as watch:
            kid.stream(1000)
            await settle()
        events = await events_of(watch)
        assert len(only(events, TextDelta)) + events[-1].count == 1000 > len(events)


async def test_r9_an_idle_thread_is_settled_from_exactly_its_turn_in_history():
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        peer.status(turn.thread, "idle")
        await asyncio.sleep(10)
        assert not run.done, "history says that it still runs"
        turn.heard = False
        turn.finish("only in history")
        events = await events_of(run)
        assert (texts(events), len(only(events, TurnCompleted))) == (["only in history"], 1)
        assert len(peer.calls("turn/start")) == 1


@pytest.mark.parametrize(("answered_at", "id"), [(0.5, "phantom"), (0.5, "turn-1"), (2, "turn-1")])
async def test_r10_a_turn_may_overtake_its_response_and_have_another_id(answered_at, id):
    def overtake(request):
        turn = Turn(peer, request.thread).announce()
        turn.echo(request.params)
        turn.stream(2)
        asyncio.get_running_loop().call_later(1, turn.finish)
        asyncio.get_running_loop().call_later(answered_at, request.reply, {"turn": {"id": id}})

    async with stand_in() as (codex, peer):
        peer.on["turn/start"] = overtake
        run = codex.thread().run("hi")
        assert len(only(await events_of(run), TextDelta)) == 2
        assert ((await run).text, await run.receipt) == ("done", "delivered")


@pytest.mark.parametrize("method", ["initialize", "thread/start", "turn/start", "model/list"])
async def test_r12_every_request_has_a_deadline_and_the_client_works_afterwards(method):
    async with stand_in() as (codex, peer):
        peer.on[method] = ignore
        with pytest.raises(NoAnswer, match="did not answer in time"):
            await (codex.models() if method == "model/list" else codex.thread().run("hi"))
        assert 30 <= now() <= 45
        assert len(peer.children) == 1 or method == "thread/start", "only a thread that may be open costs the child"
        peer.on.clear()
        run, turn = await started(codex, peer)
        turn.finish()
        await run


async def test_r12_overload_is_retried_with_back_off_a_bounded_number_of_times():
    async with stand_in() as (codex, peer):
        peer.on["turn/start"] = peer.refusal(*OVERLOADED)
        run = codex.thread().run("hi")
        with pytest.raises(RequestFailed, match="overloaded") as failure:
            await run
        assert [call.at for call in peer.calls("turn/start")] == [0, 0.25, 0.5, 1.5, 2.5]
        assert (failure.value.code, await run.receipt) == (-32001, "not delivered")


async def test_r12_a_burst_of_requests_stays_below_what_codex_can_queue():
    waiting, most = set(), 0

    def slowly(request):
        nonlocal most
        waiting.add(request.id)
        most = max(most, len(waiting))
        asyncio.get_running_loop().call_later(0.01, lambda: (waiting.remove(request.id), request.reply(request.params)))

    async with stand_in() as (codex, peer):
        peer.on["echo"] = slowly
        params = [{"n": n} for n in range(500)]
        assert await asyncio.gather(*(codex.request("echo", one) for one in params)) == params
        assert most < 128


async def test_r12_requests_that_were_never_answered_do_not_slow_down_later_ones():
    async with stand_in() as (codex, peer):
        peer.on |= {"void": ignore, "echo": peer.result(1)}
        await asyncio.gather(*(codex.request("void") for _ in range(200)), return_exceptions=True)
        await asyncio.sleep(60)
        before = now()
        assert (await codex.request("echo"), now()) == (1, before)


@pytest.mark.parametrize("method", ["thread/start", "turn/start"])
async def test_an_answer_that_cannot_be_read_fails_the_run_and_names_the_method(method):
    async with stand_in() as (codex, peer):
        peer.on[method] = peer.result({"surprise": 1})
        with pytest.raises(ProtocolError, match=method):
            await codex.thread().run("hi")


async def test_t2_ended_runs_and_unwatched_subagents_cost_no_memory():
    def census():
        gc.collect()
        return sum(str(type(thing).__module__).startswith("everypath") for thing in gc.get_objects())

    async def work():
        run, turn = await started(codex, peer)
        kid = peer.spawn(turn.thread)
        kid.stream(100)
        turn.finish()
        await run
        kid.finish()
        await asyncio.sleep(1)
        assert machines_at_work(codex) == ["child"]

    async with stand_in() as (codex, peer):
        await work()
        before = census()
        for _ in range(20):
            await work()
        assert census() <= before


# Goals


async def test_g2_g3_r5_announced_turns_are_followed_with_no_wait_and_no_look():
    async with stand_in() as (codex, peer):
        run = codex.thread().pursue("work")
        await settle()
        peer.heard.clear()
        for text in "abc":
            (turn := await peer.turn()).finish(text)
            peer.begin(turn.thread)
        peer.set_goal(turn.thread, "complete")
        (await peer.turn()).finish("d")
        assert (texts(await events_of(run)), now()) == (list("abcd"), 0.075)
        assert [call.method for call in peer.heard] == ["thread/goal/get", "thread/turns/list", "thread/unsubscribe"]


async def test_g3_g8_a_goal_that_starts_no_turn_is_looked_for_and_then_paused():
    async with stand_in() as (codex, peer):
        run = codex.thread().pursue("work")
        (turn := await peer.turn()).finish()
        peer.heard.clear()
        with pytest.raises(NoAnswer, match="starts no turn"):
            await run
        get, look = "thread/goal/get", "thread/turns/list"
        calls = [(call.method, call.at) for call in peer.calls(get, look)]
        assert calls[:5] == [(get, 0.075), (look, 0.325), (look, 0.575), (look, 0.825), (get, 0.825)]
        assert (peer.goals[turn.thread], now()) == ({"status": "paused"}, 30.075)


async def test_g4_g7_s2_the_forks_unannounced_turns_each_arrive_once_and_in_order():
    async with stand_in(fork=True) as (codex, peer):
        peer.announces = False
        run = codex.thread().pursue("work")
        for text in "abcdefgh":  # More than one page of history ends before the first look.
            (turn := await peer.turn()).heard = False
            turn.finish(text)
            last = peer.begin(turn.thread)
        last.say("so far")
        receipt = run.steer("hurry")
        assert await receipt == "delivered"
        last.stream(1)
        peer.set_goal(last.thread, "complete")
        last.finish("end")
        events = await events_of(run)
        assert (texts(events), len(only(events, TextDelta))) == ([*"abcdefgh", "so far", "end"], 1)
        ends = [(type(event), event.turn) for event in only(events, TurnStarted | TurnCompleted)]
        assert ends == [(kind, turn.id) for turn in peer.turns for kind in (TurnStarted, TurnCompleted)]


async def test_g5_a_run_with_no_goal_still_looks_once_for_a_newer_turn():
    async with stand_in(fork=True) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.finish("first")
        (newer := Turn(peer, turn.thread)).heard = False
        newer.finish("newer")
        assert ((await run).turns, (await run).text) == ((turn.id, newer.id), "newer")


async def test_g1_a_cleared_goal_ends_the_run_with_its_current_turn():
    async with stand_in() as (codex, peer):
        run = codex.thread().pursue("work")
        turn = await peer.turn()
        del peer.goals[turn.thread]
        peer.notify("thread/goal/cleared", threadId=turn.thread)
        turn.finish()
        assert ((await run).outcome, (await run).goal, now()) == ("completed", None, 0.075)


# Reconnecting


async def test_c1_c3_a_child_whose_output_ends_has_1_second_and_is_gone_before_the_resume():
    async with stand_in() as (codex, peer):
        run, _ = await started(codex, peer)
        peer.survives = {"close stdin"}
        peer.child.close_output()
        with pytest.raises(ConnectionLost):
            await run
        calls = [(call.method, call.child.pid, call.at) for call in peer.calls("terminate", "thread/resume")]
        assert calls == [("terminate", 0, 1), ("thread/resume", 1, 1)]


async def test_c1_a_child_that_dies_after_a_fatal_error_is_no_lost_connection():
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        turn.notify("error", willRetry=False, error={"message": "boom"})
        peer.child.crash()
        with pytest.raises(TurnFailed, match="boom"):
            await run
        assert not peer.calls("thread/resume")


async def test_c4_c8_a_turn_that_ended_as_its_child_died_is_reconciled_and_completes():
    async with stand_in(access="workspace") as (codex, peer):
        run, turn = await started(codex, peer)
        turn.say("seen")
        turn.heard = False
        turn.finish("only saved")
        peer.child.crash()
        assert (texts(await events_of(run)), (await run).outcome) == (["seen", "only saved"], "completed")
        assert [(call.child.pid, call.params["sandbox"]) for call in peer.calls("thread/resume")] == [
            (1, "workspace-write")
        ]


async def test_c6_a_turn_that_the_new_child_does_not_know_fails_the_run():
    async with stand_in() as (codex, peer):
        run, _ = await started(codex, peer)
        peer.child.crash()
        peer.turns.clear()
        result = await run.wait()
        assert (result.outcome, type(result.error), len(peer.calls("turn/start"))) == ("failed", ConnectionLost, 1)


async def test_c5_c7_on_a_new_child_only_the_newest_turn_runs_and_subagents_are_observed():
    async def accept(card):
        return "accept"

    async with stand_in(on_request=accept) as (codex, peer):
        run = codex.thread().pursue("work")
        dead = await peer.turn()
        peer.child.crash()
        peer.on["thread/resume"] = lambda request: (peer.serve(request), setattr(dead, "status", "inProgress"))
        alive = await peer.turn()
        dead.status = "interrupted"
        (kid := peer.spawn(alive.thread)).ask()
        await settle()
        kid.finish()
        peer.set_goal(alive.thread, "complete")
        alive.finish()
        assert [event.status for event in only(await events_of(run), TurnCompleted)] == ["interrupted", "completed"]
        assert peer.decisions() == [(0, "accept")]


async def test_c9_a_turn_is_re_entered_once():
    async with stand_in() as (codex, peer):
        run, _ = await started(codex, peer)
        peer.on["thread/resume"] = lambda request: (peer.serve(request), request.child.crash())
        peer.child.crash()
        with pytest.raises(ConnectionLost):
            await run
        assert len(peer.calls("thread/resume")) == 1


@pytest.mark.parametrize("crashes", [2, 3])
async def test_c10_between_two_turns_a_goal_reconnects_twice_in_a_row(crashes):
    def crash(request):
        request.child.crash() if len(peer.children) <= crashes else peer.serve(request)

    async with stand_in() as (codex, peer):
        run = codex.thread().pursue("work")
        (turn := await peer.turn()).finish()
        peer.on["thread/turns/list"] = crash
        await asyncio.sleep(1)
        if crashes == 2:
            peer.set_goal(turn.thread, "complete")
            peer.turns[-1].finish("went on")
            assert (await run).text == "went on"
        else:
            assert (type((await run.wait()).error), len(peer.children)) == (ConnectionLost, 4)
            assert (await codex.thread(turn.thread).goal()).status == "paused"  # by the fourth


async def test_r10_a_turn_that_is_announced_is_read_although_its_start_is_never_answered():
    async with stand_in() as (codex, peer):
        peer.on["turn/start"] = lambda request: Turn(peer, request.thread).announce()
        run, turn = await started(codex, peer)
        await asyncio.sleep(600)
        turn.finish("slow")
        assert (await run).text == "slow"
