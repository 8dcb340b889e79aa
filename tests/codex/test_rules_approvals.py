"""The rules for Codex's requests and for subagents, on virtual time."""

import asyncio

import pytest
from codex_rig import first, machines_at_work, only
from codex_stand_in import APPROVAL, Turn, events_of, ignore, now, settle, stand_in, started

from everypath.adapters.codex import LATER, CardClosed, CardOpened, Dropped, InvalidAnswer, RawResult

pytestmark = pytest.mark.virtual_time

AMEND = {"acceptWithExecpolicyAmendment": {"execpolicy_amendment": ["ls"]}}


async def later(card):
    return LATER


async def accept(card):
    return "accept"


async def test_a1_a8_a_resolved_request_closes_once_gets_no_answer_and_cancels_its_handler():
    async def think(card):
        tasks.append(asyncio.current_task())
        await asyncio.Event().wait()

    tasks = []
    async with stand_in(on_request=think) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.ask()
        card = (await first(run, CardOpened)).card
        for _ in range(2):
            turn.notify("serverRequest/resolved", requestId=0)
        turn.finish()
        assert [event.why for event in only(await events_of(run), CardClosed)] == ["resolved"]
        assert (card.answer("accept"), peer.answers, tasks[0].cancelled()) == (False, [], True)


async def test_a1_a10_an_answer_never_reaches_a_new_childs_request_of_the_same_id():
    async with stand_in(on_request=later) as (codex, peer):
        run = codex.thread().pursue("work")
        (await peer.turn()).ask()
        old = (await first(run, CardOpened)).card
        peer.child.crash()
        (await peer.turn()).ask()
        new = (await first(run, CardOpened)).card
        assert (old.closed, codex.answer(old.id, "accept"), codex.cards) == ("child ended", False, [new])
        assert codex.answer(new.id, "decline")
        await settle()
        assert peer.decisions() == [(0, "decline")]


async def test_a2_each_request_goes_to_the_handler_of_its_own_run():
    async with stand_in() as (codex, peer):
        _, one = await started(codex, peer, on_request=accept)
        _, other = await started(codex, peer)
        other.ask("other")
        one.ask("one")
        await settle()
        assert dict(peer.decisions()) == {"one": "accept", "other": "decline"}


@pytest.mark.parametrize(("delays", "seconds"), [({}, 10), ({"lineage": 100, "request": 100}, 30)])
async def test_a3_a4_a_descent_must_be_proved_in_10_seconds_and_a_claim_made_in_30(delays, seconds):
    async with stand_in(on_request=accept, delays=delays) as (codex, peer):
        _, turn = await started(codex, peer)
        peer.on["thread/read"] = ignore
        peer.spawn(turn.thread).ask()
        await asyncio.sleep(60)
        assert (peer.decisions(), peer.answers[0].at) == ([(0, "decline")], seconds)


async def test_a4_a5_t3_a_grandchild_is_claimed_and_a_stranger_is_declined_at_once():
    async with stand_in(on_request=accept) as (codex, peer):
        _, turn = await started(codex, peer)
        peer.spawn(peer.spawn(turn.thread).thread).ask("grandchild")
        peer.spawn("another root").ask("stranger")
        peer.child.say(id="no thread", method=APPROVAL, params={})
        await settle()
        assert dict(peer.decisions()) == {"grandchild": "accept", "stranger": "decline", "no thread": "decline"}


async def test_a5_a_request_with_no_supported_decision_gets_no_card():
    async with stand_in(on_request=later) as (codex, peer):
        _, turn = await started(codex, peer)
        turn.ask(availableDecisions=["somethingNew"])
        await settle()
        assert (peer.decisions(), codex.cards) == ([(0, "decline")], [])


async def test_a6_a_copy_keeps_its_card_and_a_different_request_under_its_id_is_declined():
    async with stand_in(on_request=later) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.ask(command="ls")
        card = (await first(run, CardOpened)).card
        turn.ask(command="ls")
        await settle()
        assert (codex.cards, peer.answers) == ([card], [])
        turn.ask(command="rm -r .")
        await settle()
        assert (card.closed, codex.cards, peer.decisions()) == ("replaced", [], [(0, "decline")])


@pytest.mark.parametrize("end", ["completion", "abandoned turn", "shutdown"])
async def test_a7_open_requests_are_declined_on_every_way_out(end):
    async with stand_in(on_request=later) as (codex, peer):
        run, turn = await started(codex, peer)
        asker = peer.spawn(turn.thread) if end == "shutdown" else turn
        asker.ask(1)
        asker.ask(2)
        await settle()
        if end == "abandoned turn":
            peer.on["turn/interrupt"] = ignore
            run.cancel()
            await asyncio.sleep(3.01)
        else:
            turn.finish()
            await run
        assert len(codex.cards) == (2 if end == "shutdown" else 0)
    assert sorted(peer.decisions()) == [(1, "decline"), (2, "decline")]


async def test_a9_a_request_during_the_handshake_is_declined():
    async with stand_in(on_request=accept) as (codex, peer):
        peer.on["initialize"] = lambda request: Turn(peer, "old").ask()
        codex.thread("old").run("hi")
        await settle()
        assert (peer.decisions(), peer.calls("thread/read")) == ([(0, "decline")], [])


async def test_a11_a_decision_that_was_not_offered_is_refused_and_the_card_stays():
    async with stand_in(on_request=later) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.ask(availableDecisions=["cancel"])
        card = (await first(run, CardOpened)).card
        with pytest.raises(InvalidAnswer, match="offers cancel, decline; not 'accept'"):
            card.answer("accept")
        assert card.answer("decline")
        await settle()
        assert peer.decisions() == [(0, "decline")]


@pytest.mark.parametrize(
    ("listed", "decision"),
    [
        ([AMEND, "accept", "acceptForSession"], "acceptForSession"),
        ([AMEND, "accept"], "accept"),
        ([AMEND, "cancel"], AMEND),
        (["cancel"], "decline"),
    ],
)
async def test_a12_unrestricted_access_answers_with_no_card(listed, decision):
    async with stand_in(access="unrestricted") as (codex, peer):
        _, turn = await started(codex, peer)
        turn.ask(availableDecisions=listed)
        await settle()
        assert (peer.decisions(), peer.calls("thread/start")[0].params["approvalPolicy"]) == ([(0, decision)], "never")


async def test_a12_a14_an_elicitation_is_put_to_the_handler_even_with_unrestricted_access():
    async def handle(card):
        return "accept"

    async with stand_in(access="unrestricted") as (codex, peer):
        for id, handler in enumerate([handle, None]):
            _, turn = await started(codex, peer, on_request=handler)
            turn.ask(id, "mcpServer/elicitation/request", serverName="files")
        await settle()
        assert {answer.id: answer.result["action"] for answer in peer.answers} == {0: "accept", 1: "decline"}


async def test_a14_an_unknown_request_can_be_answered_and_is_never_accepted_unasked():
    async def handle(card):
        return RawResult({"method": card.request.method})

    async with stand_in(access="unrestricted") as (codex, peer):
        (await started(codex, peer, on_request=handle))[1].ask("7", "future/request")
        (await started(codex, peer))[1].ask(7, "future/request")
        await settle()
        handled, refused = peer.answers
        assert (handled.id, handled.result) == ("7", {"method": "future/request"})
        assert (refused.id, refused.error["code"]) == (7, -32601)


async def test_a15_a_handler_that_is_slow_raises_or_calls_the_client_holds_up_nothing(caplog):
    async def handle(card):
        match card.request.id:
            case "slow":
                await asyncio.sleep(1000)
            case "raises":
                raise KeyError("the handler's bug")
            case "cancelled":
                raise asyncio.CancelledError
            case "nonsense":
                return True
            case "calls":
                await codex.thread(card.request.thread).info()
        return "accept"

    async with stand_in(on_request=handle) as (codex, peer):
        _, turn = await started(codex, peer)
        for id in "slow", "raises", "cancelled", "nonsense", "calls":
            turn.ask(id)
        await settle()
        declined = dict.fromkeys(["raises", "cancelled", "nonsense"], "decline")
        assert dict(peer.decisions()) == {"calls": "accept", **declined}
        assert "the handler's bug" in caplog.text
        await asyncio.sleep(1001)
        assert peer.decisions()[-1] == ("slow", "accept")


async def test_a16_a_request_for_a_turn_that_has_ended_goes_to_the_observer():
    async with stand_in(on_request=accept) as (codex, peer):
        _, turn = await started(codex, peer)
        turn.ask(turnId="an earlier turn")
        await settle()
        assert peer.decisions() == [(0, "accept")]


async def test_a18_a_full_route_drops_no_card():
    async with stand_in(on_request=later, buffer=500) as (codex, peer):
        run, turn = await started(codex, peer)
        turn.stream(100)
        turn.ask()
        turn.notify("serverRequest/resolved", requestId=0)
        turn.finish()
        await run
        kinds = [type(event) for event in only(await events_of(run), Dropped | CardOpened | CardClosed)]
        assert kinds[:3] == [Dropped, CardOpened, CardClosed]


async def test_r8_t3_the_observer_lasts_until_5_seconds_after_its_last_subagent_failed():
    async with stand_in(on_request=accept) as (codex, peer):
        run, turn = await started(codex, peer)
        kid = peer.spawn(turn.thread)
        turn.finish()
        await run
        await asyncio.sleep(3600)
        kid.ask()
        kid.notify("error", willRetry=False, error={"message": "boom"})
        failed = now()
        await asyncio.sleep(6)
        assert [
            round(call.at - failed, 3) for call in peer.calls("thread/unsubscribe") if call.thread == kid.thread
        ] == [5]
        assert (peer.decisions(), machines_at_work(codex)) == ([(0, "accept")], ["child"])
