"""Bad input, signing in, and faults of the client's own, on a stand-in."""

import asyncio
import errno
import json
import math
import sys
from pathlib import Path

import pytest
from codex_rig import first
from codex_stand_in import StandIn, events_of, settle, stand_in, started

from everypath import DefinitionError, Secret
from everypath.adapters.codex import (
    LATER,
    AsyncCodex,
    CardOpened,
    ClientClosed,
    CodexError,
    Image,
    NotSignedIn,
    Skill,
    Tool,
)
from everypath.adapters.codex.timeline import Timeline
from everypath.adapters.private_files import Log

pytestmark = pytest.mark.virtual_time


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ({"acess": "workspace"}, "no option 'acess'"),
        ({"config": "a=1"}, "a list of 'key=value'"),
        ({"config": [("a", 1)]}, "config must be text"),
        ({"config": ["a=\0"]}, "config cannot hold"),
        ({"env": {"PORT": 80}}, r"env\['PORT'\] must be text"),
        ({"env": {"A=B": "c"}}, "env cannot hold '='"),
        ({"buffer": 0}, "buffer must be"),
        ({"retries": 1.5}, "retries must be"),
        ({"delays": {"requests": 1}}, "no delay 'requests'"),
        ({"delays": {"request": -1}}, "the delay 'request'"),
        ({"record": "no/such/folder"}, "no/such/folder"),
    ],
)
async def test_a_bad_setting_is_named(setup, cause):
    with pytest.raises((TypeError, ValueError, OSError, DefinitionError), match=cause):
        async with AsyncCodex(sys.executable, **setup):
            pass


BAD_CALLS = {
    "prompt is empty": lambda codex: codex.thread().run([" \n"]),
    "not bytes": lambda codex: codex.thread().run(b"hi"),
    "not NoneType": lambda codex: codex.thread().steer(["hi", None]),
    "prompt cannot be sent": lambda codex: codex.thread().run("half a pair \ud83d"),
    "image 'gone.png' is not a file": lambda codex: codex.thread().run(Image("gone.png")),
    "skill '.' is not a file": lambda codex: codex.thread().run(Skill("name", Path("."))),
    "access must be one of": lambda codex: codex.thread().run("hi", access="full"),
    "on_request must be a function": lambda codex: codex.thread(on_request="accept"),
    "timeout must be": lambda codex: codex.thread().run("hi", timeout=math.nan),
    "card_timeout must be": lambda codex: codex.thread().run("hi", card_timeout=10**400),
    "keep_loaded must be a bool": lambda codex: codex.thread().run("hi", keep_loaded="no"),
    "model must be a str": lambda codex: codex.thread().run("hi", model=Path("model")),
    "output_schema must be a Mapping": lambda codex: codex.thread().run("hi", output_schema='{"type": "object"}'),
    "output_schema cannot be sent": lambda codex: codex.thread().run("hi", output_schema={"type": int}),
    "objective must be": lambda codex: codex.thread().pursue(""),
    "token_budget must be": lambda codex: codex.thread().pursue("work", token_budget=0),
    "id is some text": lambda codex: codex.thread(""),
    "cwd 'gone' is not a directory": lambda codex: codex.thread(cwd="gone"),
    "settings cannot be sent": lambda codex: codex.thread(tools=[Tool("name", "text", {"type": object()})]),
    "a method is a name": lambda codex: codex.request(5),
    "parameter cannot be sent": lambda codex: codex.request("echo", {"value": object()}),
    "limit must be": lambda codex: codex.threads(limit=-1),
}


@pytest.mark.parametrize("cause", BAD_CALLS)
async def test_bad_input_is_refused_with_its_cause_and_harms_no_run(cause):
    async with stand_in() as (codex, peer):
        run, turn = await started(codex, peer)
        peer.heard.clear()
        with pytest.raises((TypeError, ValueError, OSError), match=cause):
            await BAD_CALLS[cause](codex)
        await settle()
        assert peer.heard == []
        turn.finish()
        await run


async def test_a_client_is_used_in_its_block_and_once():
    with pytest.raises(ClientClosed, match="`with` block"):
        AsyncCodex(sys.executable).thread()
    async with stand_in() as (codex, peer):
        with pytest.raises(ClientClosed, match="entered once"):
            await codex.__aenter__()
    assert peer.children == [], "Codex starts only when it is needed"


async def test_lists_and_history_are_read_across_pages():
    def page(request):
        start = int(request.params["cursor"] or 0)
        end = min(start + request.params["limit"], 250)
        request.reply(
            {"data": [{"id": str(n)} for n in range(start, end)], "nextCursor": str(end) if end < 250 else None}
        )

    async with stand_in() as (codex, peer):
        peer.on["thread/list"] = page
        assert [info.id for info in await codex.threads()] == list(map(str, range(250)))
        assert len(await codex.threads(limit=120)) == 120
        for _ in range(8):
            peer.begin("old").finish()
        assert [turn.id for turn in await codex.thread("old").history()] == [turn.id for turn in peer.turns]


@pytest.mark.parametrize("end", ["success", "refusal", "crash", "cancellation"])
async def test_a_login_ends_in_every_case(end):
    async with stand_in() as (codex, peer):
        prompt = {"loginId": "ours", "verificationUrl": "https://login.invalid", "userCode": "AB-CD"}
        peer.on |= {"account/login/start": peer.result(prompt), "account/login/cancel": peer.result({})}
        shown = []
        login = asyncio.create_task(codex.login(shown.append, device_code=True))
        await settle()
        assert [(prompt.url, prompt.code) for prompt in shown] == [("https://login.invalid", "AB-CD")]
        peer.notify("account/login/completed", loginId="another", success=True)
        if end == "cancellation":
            login.cancel()
        elif end == "crash":
            peer.child.crash()
        else:
            peer.notify("account/login/completed", loginId="ours", success=end == "success", error="denied")
        [result] = await asyncio.gather(login, return_exceptions=True)
        assert type(result) is {"success": type(None), "cancellation": asyncio.CancelledError}.get(end, NotSignedIn)
        assert len(peer.calls("account/login/cancel")) == (end == "cancellation")


async def test_no_secret_of_a_login_is_recorded_or_traced(tmp_path):
    files = {"record": tmp_path / "wire", "trace": tmp_path / "trace"}
    async with stand_in(**files) as (codex, peer):
        peer.on["account/login/start"] = peer.refusal("the key hunter2 is wrong")
        with pytest.raises(CodexError, match="is wrong"):
            await codex.login_with_key(Secret("hunter2"))
        assert peer.calls("account/login/start")[0].params["apiKey"] == "hunter2"
    assert not any("hunter2" in path.read_text() for path in files.values())


async def test_a_full_disk_ends_the_recording_and_no_run(tmp_path, monkeypatch):
    def full(log, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(CodexError, match=r"recording stops early: .*No space"):
        async with stand_in(record=tmp_path / "wire") as (codex, peer):
            run, turn = await started(codex, peer)
            monkeypatch.setattr(Log, "write", full)
            turn.finish()
            result = await run
    assert (result.text, peer.child.alive) == ("done", False)
    assert all(json.loads(line) for line in (tmp_path / "wire").read_text().splitlines())


async def test_a_client_that_breaks_ends_codex_and_every_wait(monkeypatch):
    async def later(card):
        return LATER

    peer = StandIn()
    async with peer.client(on_request=later) as codex:
        run, turn = await started(codex, peer)
        turn.ask()
        card = (await first(run, CardOpened)).card
        monkeypatch.setattr(Timeline, "absorb", lambda *args, **kwargs: 1 / 0)
        turn.finish()
        with pytest.raises(CodexError, match="the client has failed: ZeroDivisionError"):
            await run
        await events_of(run)
        await settle()
        assert (peer.child.alive, codex.cards, card.answer("accept")) == (False, [], False)
