"""The rules for steering and stopping, in both dialects, on virtual time."""

import asyncio

import pytest
from codex_rig import first, machines_at_work
from codex_stand_in import Turn, events_of, ignore, now, settle, stand_in, started

from everypath.adapters.codex import ClientClosed, ItemCompleted, ItemStarted, ThreadBusy

pytestmark = pytest.mark.virtual_time
dialects = pytest.mark.parametrize("fork", [False, True], ids=["released", "fork"])

DETACH = "turn/detachPendingInputForReplay"
SIGNALS = "close stdin", "terminate", "kill"


def inputs(peer):
    return [[part["text"] for part in call.params["input"]] for call in peer.calls("turn/start")]


# Steering


async def test_s1_a_steer_is_one_request_to_the_running_turn():
    async with stand_in() as (codex, peer):
        _, turn = await started(codex, peer)
        peer.heard.clear()
        receipt = codex.thread(turn.thread).steer("more")
        assert await receipt == "delivered"
        assert [(call.method, call.params["expectedTurnId"]) for call in peer.heard] == [("turn/steer", turn.id)]


async def test_s2_steers_between_two_turns_of_a_goal_wait_for_the_next_in_order():
    async with stand_in() as (codex, peer):
        run = codex.thread().pursue("work")
        (turn := await peer.turn()).finish()
        await settle()
        receipts = [run.steer(text) for text in "abc"]
        await asyncio.sleep(2)
        assert not peer.calls("turn/steer", "turn/start")
        following = peer.begin(turn.thread)
        assert [await receipt for receipt in receipts] == ["delivered"] * 3
        assert [item["content"][0]["text"] for item in following.items] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("result", "delivery", "next_input"),
    [
        ("detachedForReplay", "delivered", [["now"]]),
        ("alreadyDetachedForReplay", "delivered", [["now"]]),
        ("applied", "delivered", [[]]),
        ("recording", "unknown", []),
        ("staleTarget", "unknown", []),
        ("an error", "unknown", []),
        ("no answer", "unknown", []),
    ],
)
async def test_s3_on_the_fork_a_message_is_replayed_only_if_it_can_be_detached(result, delivery, next_input):
    async with stand_in(fork=True) as (codex, peer):
        run, turn = await started(codex, peer)
        answers = {"an error": peer.refusal("it broke"), "no answer": ignore}
        peer.on |= {"turn/steer": peer.result({}), DETACH: answers.get(result, peer.result({"status": result}))}
        receipt = run.steer("now")
        await settle()
        answering = await receipt.send_now()
        assert (await receipt, (await run).outcome, bool(answering)) == (delivery, "cancelled", bool(next_input))
        await settle()
        assert inputs(peer)[1:] == next_input
        same = {"threadId": turn.thread, "expectedTurnId": turn.id, "clientUserMessageId": receipt.id}
        assert (peer.calls(DETACH)[0].params, peer.order(DETACH, "turn/interrupt")[0]) == (same, DETACH)


@pytest.mark.parametrize("echoed", [False, True])
async def test_s3_on_released_codex_a_message_is_replayed_only_if_it_had_no_echo(echoed):
    async with stand_in() as (codex, peer):
        run, _ = await started(codex, peer)
        behind = codex.thread(peer.turns[0].thread).run("waiting")
        if not echoed:
            peer.on["turn/steer"] = peer.result({})
        receipt = run.steer("now")
        await settle()
        answering = await receipt.send_now()
        (await peer.turn()).finish()
        await answering
        assert (await receipt, await behind.receipt) == ("delivered", "delivered")
        assert (inputs(peer), peer.calls(DETACH)) == ([["hi"], [] if echoed else ["now"], ["waiting"]], [])


async def test_s4_a_first_message_that_a_stop_drops_is_given_back():
    async with stand_in() as (codex, peer):
        peer.on["turn/start"] = lambda request: request.reply({"turn": {"id": peer.begin(request.thread).id}})
        run, _ = await started(codex, peer)
        await run.stop()
        assert (await run.receipt, str(run.receipt.reason)) == ("not delivered", "the turn ended first")


@pytest.mark.parametrize("method", ["turn/start", "turn/steer"])
@pytest.mark.parametrize("fault", ["crash", "silence"])
async def test_s4_a_message_in_doubt_is_unknown_and_is_never_sent_again(method, fault):
    async with stand_in() as (codex, peer):
        peer.on[method] = ignore if fault == "silence" else lambda request: request.child.crash()
        run = codex.thread().run("hi")
        receipt = run.receipt if method == "turn/start" else run.steer("more")
        await asyncio.sleep(60)
        if turn := peer.running("thread-1"):
            turn.finish()
        assert (await receipt, await receipt.own_run(), len(peer.calls(method))) == ("unknown", None, 1)
        assert (receipt.reason is not None, len(peer.calls("turn/start"))) == (True, 1)


async def test_s5_a_steer_that_meets_the_end_of_its_turn_becomes_the_next_run_once():
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        peer.on["turn/steer"] = lambda request: (turn.finish(), peer.serve(request))
        receipt = run.steer("late", access="workspace")
        own = await receipt.own_run()
        (await peer.turn()).finish("answer")
        assert ((await own).text, await receipt, inputs(peer)) == ("answer", "delivered", [["hi"], ["late"]])
        assert peer.calls("thread/resume")[0].params["sandbox"] == "workspace-write"


async def test_s5_a_steer_that_is_refused_after_a_stop_starts_no_run():
    async with stand_in() as (codex, peer):
        run, _ = await started(codex, peer)
        peer.on["turn/steer"] = ignore
        receipt = run.steer("late")
        await settle()
        run.cancel()
        peer.refusal("no active turn to steer")(peer.calls("turn/steer")[0])
        assert (await receipt.own_run(), await receipt, inputs(peer)) == (None, "not delivered", [["hi"]])


async def test_s5_a_steer_that_is_aimed_at_a_replaced_turn_goes_to_the_newer_one():
    def replace_turn(request):
        del peer.on["turn/steer"]
        old.end()
        peer.refusal(f"expected active turn id `{old.id}` but found `{peer.begin(old.thread).id}`")(request)

    async with stand_in() as (codex, peer):
        run = codex.thread().pursue("work")
        old = await peer.turn()
        peer.on["turn/steer"] = replace_turn
        assert await run.steer("more") == "delivered"
        assert [call.params["expectedTurnId"] for call in peer.calls("turn/steer")] == ["turn-1", "turn-2"]


# Stopping


@dialects
async def test_l1_l2_l3_a_goal_is_paused_before_its_turn_is_interrupted(fork):
    """On the fork, the other order would start a new turn at once."""
    async with stand_in(fork) as (codex, peer):
        run = codex.thread().pursue("work")
        await settle()
        peer.heard.clear()
        result = await run.stop()
        assert (result.outcome, result.confirmed, len(peer.turns)) == ("cancelled", True, 1)
        assert peer.order("thread/goal/set", "turn/interrupt", *SIGNALS)[:2] == ["thread/goal/set", "turn/interrupt"]


async def test_g7_on_the_fork_a_goal_goes_on_after_an_interrupt_from_elsewhere():
    async with stand_in(fork=True) as (codex, peer):
        run = codex.thread().pursue("work")
        turn = await peer.turn()
        await codex.request("turn/interrupt", {"threadId": turn.thread, "turnId": turn.id})
        await asyncio.sleep(5)
        peer.set_goal(turn.thread, "complete")
        peer.turns[1].finish()
        assert ((await run).outcome, (await run).turns) == ("completed", ("turn-1", "turn-2"))


@dialects
@pytest.mark.parametrize("announces", [True, False])
async def test_l2_a_turn_that_starts_after_the_pause_is_stopped_too(fork, announces):
    def too_late(request):
        del peer.on["turn/interrupt"]
        peer.serve(request)
        peer.announces = announces
        peer.begin(request.thread)

    async with stand_in(fork) as (codex, peer):
        run = codex.thread().pursue("work")
        await settle()
        peer.on["turn/interrupt"] = too_late
        assert (await run.stop()).confirmed
        assert ([turn.status for turn in peer.turns], peer.calls(*SIGNALS)) == (["interrupted"] * 2, [])


async def test_l3_a_turn_that_finished_first_keeps_its_status():
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        turn.finish()
        result = await run.stop()
        assert (result.outcome, result.text) == ("completed", "done")


async def test_l4_a_run_that_is_stopped_before_its_turn_is_announced_stops_that_turn():
    def start_slowly(request):
        turn = Turn(peer, request.thread)
        request.reply({"turn": {"id": turn.id}})
        asyncio.get_running_loop().call_later(1, lambda: (peer.on.clear(), turn.announce()))

    async with stand_in() as (codex, peer):
        peer.on |= {"turn/start": start_slowly, "turn/interrupt": peer.refusal("no active turn to interrupt")}
        run, turn = await started(codex, peer)
        result = await run.stop()
        assert (result.outcome, result.confirmed, turn.status, peer.calls(*SIGNALS)) == (
            "cancelled",
            True,
            "interrupted",
            [],
        )


async def test_l1_l4_an_abandoned_turn_is_interrupted_every_250_ms_and_then_the_child_is_ended():
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        turn.notify(
            "item/started", item={"type": "commandExecution", "id": "c", "command": "ls", "status": "inProgress"}
        )
        peer.on["turn/interrupt"], peer.survives = peer.result({}), {"close stdin", "terminate"}
        assert (await run.stop()).confirmed
        assert [call.at for call in peer.calls("turn/interrupt")][:4] == [0, 3, 3.25, 3.5]
        assert [(call.method, call.at) for call in peer.calls(*SIGNALS)] == list(
            zip(SIGNALS, (5.5, 6.5, 7.5), strict=True)
        )
        await first(run, ItemStarted)
        closed = await first(run, ItemCompleted)
        assert (closed.cut_short, closed.item.status) == (True, "interrupted")


@pytest.mark.parametrize("freed_by", ["its turn's end", "the child's end"])
async def test_l1_o3_a_child_that_serves_other_runs_is_spared_and_the_thread_stays_owned(freed_by):
    async with stand_in() as (codex, peer):
        (run, stuck), (bystander, turn) = await started(codex, peer), await started(codex, peer)
        peer.on["turn/interrupt"] = peer.result({})
        assert not (await run.stop()).confirmed
        with pytest.raises(ThreadBusy):
            await codex.thread(stuck.thread).rollback(stuck.id)
        behind = codex.thread(stuck.thread).run("next")
        await asyncio.sleep(600)
        assert (peer.calls("thread/resume", *SIGNALS), bystander.done) == ([], False)
        (stuck if freed_by == "its turn's end" else turn).finish()
        assert await behind.receipt == "delivered"
        assert peer.calls("thread/resume")[0].child.pid == 1
        peer.on.clear()


async def test_l1_l6_the_subagents_of_a_run_whose_child_is_spared_are_still_stopped():
    async with stand_in() as (codex, peer):
        (run, stuck), _ = await started(codex, peer), await started(codex, peer)
        kid = peer.spawn(stuck.thread)
        peer.on["turn/interrupt"] = lambda request: request.thread == stuck.thread or peer.serve(request)
        assert not (await run.stop()).confirmed
        await settle()
        assert (stuck.status, kid.status) == ("inProgress", "interrupted")


async def test_l1_a_caller_who_insists_ends_the_child_for_all():
    async with stand_in() as (codex, peer):
        (run, _), (bystander, _) = await started(codex, peer), await started(codex, peer)
        peer.on["turn/interrupt"] = peer.result({})
        assert (await run.stop(insist=True)).confirmed
        assert ((await bystander.wait()).outcome, peer.children[0].alive) == ("interrupted", False)


@dialects
@pytest.mark.parametrize("answered", range(9))
async def test_l5_a_stop_takes_15_seconds_at_most_wherever_codex_falls_silent(fork, answered):
    async with stand_in(fork) as (codex, peer):
        serve, peer.survives = peer.serve, {"close stdin", "terminate"}
        peer.serve = lambda request: len(peer.heard) > answered or serve(request)
        run = codex.thread().pursue("work")
        await settle()
        result = await run.stop()
        assert (result.outcome, now() <= 15) == ("cancelled", True)
        assert result.confirmed == (answered in (0, 8))  # In between, no child says that the goal is not active.
        assert not any(turn.status == "inProgress" for turn in peer.turns)


@dialects
async def test_l6_a_stop_ends_its_own_subagents_and_no_others(fork):
    async with stand_in(fork) as (codex, peer):
        (run, turn), (_, other) = await started(codex, peer), await started(codex, peer)
        kid, stranger = peer.spawn(turn.thread), peer.spawn(other.thread)
        grandchild = peer.spawn(kid.thread)
        assert (await run.stop()).confirmed
        assert [one.status for one in (kid, grandchild, stranger)] == ["interrupted", "interrupted", "inProgress"]


async def in_the_loops_body(run):
    async for _ in run:
        await asyncio.sleep(1000)


@pytest.mark.parametrize("waiting", [lambda run: run, lambda run: run.wait(), events_of, in_the_loops_body])
async def test_l7_cancelling_the_task_that_awaits_or_reads_a_run_stops_it(waiting):
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        task = asyncio.ensure_future(waiting(run))
        await settle()
        task.cancel()
        await asyncio.sleep(1)
        assert (task.cancelled(), turn.status, run.done) == (True, "interrupted", True)
        assert machines_at_work(codex) == ["child"]


async def test_l7_closing_stops_what_runs_gives_back_what_waits_and_ends_every_wait():
    async with stand_in() as (codex, peer):
        thread = codex.thread()
        goal, waiting = thread.pursue("work"), thread.run("waiting")
        peer.on |= {"turn/steer": peer.result({}), "model/list": ignore}
        receipt, watch, models = goal.steer("more"), codex.watch(), asyncio.create_task(codex.models())
        turn = await peer.turn()
    assert ((await goal).outcome, (await waiting).outcome) == ("cancelled", "cancelled")
    assert (await receipt, await waiting.receipt, await events_of(watch)) == ("not delivered", "not delivered", [])
    assert (peer.goals[turn.thread], peer.child.alive) == ({"status": "paused"}, False)
    with pytest.raises(ClientClosed):
        await models
    for use in lambda: thread.run("more"), lambda: thread.steer("more"), thread.watch:
        with pytest.raises(ClientClosed):
            use()


async def test_l7_cancelling_the_close_kills_codex_at_once():
    async def session():
        async with stand_in() as (codex, peer):
            peer.on["turn/interrupt"], peer.survives = ignore, {"close stdin", "terminate"}
            made.extend([peer, *await started(codex, peer)])

    made = []
    task = asyncio.create_task(session())
    await asyncio.sleep(1)
    task.cancel()
    await asyncio.wait([task])
    peer, run, _ = made
    assert (now(), peer.child.alive, type((await run.wait()).error)) == (1, False, ClientClosed)
