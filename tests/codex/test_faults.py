"""Every scenario of `fake_codex.py`, through both clients, and the faults of a child process."""

import asyncio
import json
import logging
import os
import signal
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import fake_codex
import psutil
import pytest
from codex_rig import PATIENT, assert_nothing_is_left, only, until

from everypath.adapters.codex import (
    LATER,
    AsyncCodex,
    CardClosed,
    CardOpened,
    Codex,
    CodexNotFound,
    ConnectionLost,
    Dropped,
    NoAnswer,
    TextDelta,
    ThreadLocked,
    TurnCompleted,
    TurnError,
    TurnFailed,
    UnknownEvent,
    UnknownItem,
    process,
)

N = 2000


def executable(body):
    path = Path("codex").absolute()
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o700)
    return path


def fake(kind, scenario, delays=None, **setup):
    env = {"FAKE_SCENARIO": scenario, "FAKE_LOG": "log.jsonl", "FAKE_N": str(N)}
    path = executable(f"exec '{sys.executable}' -S '{fake_codex.__file__}'")
    return kind(path, env=env, delays=PATIENT | (delays or {}), **setup)


def log(kind):
    lines = Path("log.jsonl").read_text().split("\n")[:-1] if Path("log.jsonl").exists() else []
    return [row for row in map(json.loads, lines) if row["kind"] == kind]


def replies():
    return [row["message"] for row in log("reply")]


def calls(method):
    return [row["message"]["params"] for row in log("in") if row["message"]["method"] == method]


def decided(*pairs):
    return lambda seen: [(reply["id"], reply["result"]["decision"]) for reply in replies()] == list(pairs)


def accept(card):
    return "accept"


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def case(check=lambda seen: True, outcome="completed", text="done", error=None, act=None, thread=None, **setup):
    """`act` is done at the first text, or for `steer` at the first event."""
    return SimpleNamespace(**locals())


CASES = {
    "ok": case(),
    "banner": case(),
    "slow_initialize": case(),
    "no_response": case(outcome="failed", text="", error=NoAnswer, delays={"request": 1}),
    "overload": case(lambda seen: len(calls("turn/start")) == 2),
    "active_writer": case(outcome="failed", text="", error=ThreadLocked, thread="old"),
    "resume_unknown_enum": case(thread="old"),
    "silent": case(outcome="cancelled", text="working", act="stop"),
    "interrupt_ignored": case(
        outcome="cancelled", text="working", act="stop", delays={"stop_interrupt": 0.1, "stop_unload": 0.1}
    ),
    "interrupt_stale": case(
        lambda seen: "turn-2" in [call["turnId"] for call in calls("turn/interrupt")],
        "cancelled",
        "working",
        act="stop",
    ),
    "steer_lost": case(lambda seen: seen.delivery == "not delivered", "cancelled", "working", act="steer and stop"),
    "steer_race": case(lambda seen: (seen.delivery, len(calls("turn/start"))) == ("delivered", 2), act="steer"),
    "early_events": case(),
    "lost_completed": case(lambda seen: len(calls("turn/start")) == 1, delays={"completion_after_idle": 0.05}),
    "late_item": case(delays={"drain": 1}),
    "phantom_turn_id": case(lambda seen: seen.result.turns == ("turn-1",)),
    "foreign_completed": case(lambda seen: {event.thread for event in seen.events} == {"thread-1"}),
    "retry_error": case(lambda seen: [error.will_retry for error in only(seen.events, TurnError)] == [True]),
    "fatal_error_only": case(outcome="failed", text="", error=TurnFailed, delays={"completion_after_error": 0.05}),
    "giant_line": case(lambda seen: not only(seen.events, Dropped), text="x" * fake_codex.GIANT),
    "u2028": case(text=fake_codex.SEPARATORS),
    "garbage_midturn": case(),
    "stderr_flood": case(),
    "unknown_notification": case(
        lambda seen: (
            only(seen.events, UnknownEvent)[-1].method == "future/event" and only(seen.result.items, UnknownItem)
        )
    ),
    "approval": case(decided((0, "decline"))),
    "approval_ids": case(decided((0, "accept"), ("0", "accept"), ("53", "accept")), on_request=accept),
    "approval_not_offered": case(decided((0, "decline")), on_request=accept),
    "approval_withdrawn": case(
        lambda seen: [event.why for event in only(seen.events, CardClosed)] == ["resolved"] and not replies(),
        on_request=lambda card: LATER,
    ),
    "subagent_approval": case(decided((0, "accept")), on_request=accept),
    "elicitation": case(lambda seen: replies()[0]["result"]["action"] == "decline"),
    "unknown_request": case(lambda seen: replies()[0]["error"]["code"] == -32601, on_request=lambda card: 1 / 0),
    "crash_midturn": case(
        lambda seen: "fake panic" in str(seen.result.error), "interrupted", "working", ConnectionLost
    ),
    "orphan_child": case(lambda seen: not alive(log("child")[0]["pid"])),
    "goal_chain": case(lambda seen: len(seen.result.turns) == 3),
    "goal_stop": case(lambda seen: len(seen.result.turns) == 1, "cancelled", "working", act="stop"),
    "flood": case(lambda seen: len(only(seen.events, TextDelta)) == N + 1),
    "pingpong": case(lambda seen: len(only(seen.events, CardOpened)) == len(replies()) == N, on_request=accept),
}


class Player:
    """Both clients' runs have these methods alike."""

    def __init__(self, codex, case):
        self.run, self.act = codex.thread(case.thread).run("hi"), case.act or ""
        self.events, self.receipt = [], self.run.receipt

    def see(self, event):
        self.events.append(event)
        if self.act == "steer" or (self.act and isinstance(event, TextDelta)):
            if "steer" in self.act:
                self.receipt = self.run.steer("more")
            if "stop" in self.act:
                self.run.cancel()
            self.act = ""


async def play_async(scenario, case):
    async with fake(AsyncCodex, scenario, **case.setup) as codex:
        seen = Player(codex, case)
        async for event in seen.run:
            seen.see(event)
        seen.result, seen.delivery = await seen.run.wait(), await seen.receipt
    assert_nothing_is_left(codex)
    return seen


def play_blocking(scenario, case):
    with fake(Codex, scenario, **case.setup) as codex:
        seen = Player(codex, case)
        for event in seen.run:
            seen.see(event)
        seen.result, seen.delivery = seen.run.wait(), seen.receipt.wait()
    assert_nothing_is_left(codex._inner)
    return seen


@pytest.mark.parametrize("client", ["async", "blocking"])
@pytest.mark.parametrize("scenario", fake_codex.SCENARIOS)
def test_the_scenario_ends_rightly(scenario, client):
    case = CASES[scenario]
    seen = asyncio.run(play_async(scenario, case)) if client == "async" else play_blocking(scenario, case)
    result = seen.result
    assert (result.outcome, result.error and type(result.error), result.confirmed) == (case.outcome, case.error, True)
    assert (result.text[:100], len(result.text)) == (case.text[:100], len(case.text))
    assert case.check(seen)
    assert set(Counter(event.turn for event in only(seen.events, TurnCompleted)).values()) <= {1}
    assert not any(alive(row["pid"]) for row in log("server"))


async def test_history_with_an_unknown_value_can_be_read():
    async with fake(AsyncCodex, "resume_unknown_enum") as codex:
        thread = codex.thread("old")
        await thread.run("hi")
        assert (await thread.history())[0].items[0].kind == "futureKind"


async def test_cancelling_during_the_handshake_leaves_the_client_usable():
    async with fake(AsyncCodex, "slow_initialize") as codex:
        task = asyncio.create_task(codex.threads())
        await until(lambda: calls("initialize"))
        task.cancel()
        assert (await codex.thread().run("hi")).text == "done"
    assert not any(alive(row["pid"]) for row in log("server"))


async def test_c1_an_exit_is_noticed_although_a_helper_keeps_the_output_open():
    async with AsyncCodex(executable("sleep 100 & echo $! > helper; read line; exit 3")) as codex:
        with pytest.raises(ConnectionLost, match="exited with code 3"):
            await codex.models()
        assert not alive(int(Path("helper").read_text()))


async def test_a_call_after_a_crash_gets_a_new_child():
    async with fake(AsyncCodex, "ok") as codex:
        await codex.threads()
        os.kill(codex.pids[0], signal.SIGKILL)
        await until(lambda: not codex.pids)
        assert await codex.threads() == []


async def test_a_line_over_the_limit_fails_the_run_and_names_the_limit(monkeypatch):
    assert process.LINE_LIMIT >= 64 << 20
    monkeypatch.setattr(process, "LINE_LIMIT", 1 << 20)
    async with fake(AsyncCodex, "giant_line") as codex:
        with pytest.raises(ConnectionLost, match="a line longer than the limit of 1 MiB"):
            await codex.thread().run("hi")


async def test_an_error_quotes_what_codex_last_wrote_as_plain_text():
    noise = r"\033[2m12:00\033[0m \033[31mERROR\033[0m \033]0;title\007no disk\r\n\n"
    backtrace = r"stack backtrace:\n" + r"   0: <unknown>\n             at src/main.rs:1\n" * 9
    async with AsyncCodex(executable(f"printf '{noise}{backtrace}' >&2; echo 'not JSON'; exit 7")) as codex:
        with pytest.raises(ConnectionLost, match=r"^Codex exited with code 7\. It last wrote: ") as failure:
            await codex.thread().run("hi")
    assert sorted(str(failure.value).partition(": ")[2].split(" | ")) == ["12:00 ERROR no disk", "not JSON"]
    assert ("\x1b" in failure.value.stderr, "src/main.rs" in failure.value.stderr) == (False, True)


async def test_an_executable_that_cannot_be_started_fails_each_call(caplog):
    (path := executable("")).write_text("#!/no/such/interpreter\n")
    async with AsyncCodex(path) as codex:
        run = codex.thread().run("hi")
        for waiting in run, codex.models():
            with pytest.raises(CodexNotFound, match="cannot be started"):
                await waiting
        assert await run.receipt == "not delivered"
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
