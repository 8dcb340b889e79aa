"""The SQLite core: commands, locks, clocks, and the processes that share it."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from typing import Annotated, Literal

import msgspec
import pytest
from agent_rig import items, open_core

from everypath.adapters.agent import (
    INVALID_ARGUMENTS,
    LOCK_LOST,
    PROJECT_LOCKED,
    REVISION_CONFLICT,
    STORE_BUSY,
    UNKNOWN_TOOL,
    Applied,
    Change,
    Inspection,
    Lock,
    Refusal,
    SqliteCore,
)

MINE, THEIRS = Lock("me", "1"), Lock("them", "2")


@contextmanager
def refused(code):
    with pytest.raises(Refusal) as raised:
        yield
    assert raised.value.code == code


def assert_powerless(core, lock):
    before = core.inspect(), core.holder()
    with refused(LOCK_LOST):
        core.heartbeat(lock)
    with refused(LOCK_LOST):
        core.execute_command(lock, before[0].revision, "add", {"item": "by a stranger"})
    with refused(LOCK_LOST):
        core.stop_agent(lock)
    assert (core.inspect(), core.holder()) == before


def test_each_change_is_stored_with_its_revision_and_author(core, path):
    text = "'); DROP TABLE document; -- \0 \u2028 😀"
    assert core.edit("add", {"item": text}) == Applied(1, 1)
    core.resume_agent(MINE, 1)
    assert core.execute_command(MINE, 1, "add", {"item": "b"}) == Applied(2, 2)
    core.close()
    with SqliteCore(path, initial={"ignored": True}) as again:
        assert again.inspect() == Inspection(2, {"items": [text, "b"]})
        assert again.history() == [Change(1, None, "add", {"item": text}), Change(2, "me", "add", {"item": "b"})]
        assert again.history(after=1) == again.history()[1:]


def test_k8_a_command_needs_the_lock_and_the_revision_so_it_cannot_be_applied_twice(core):
    assert_powerless(core, MINE)
    core.resume_agent(MINE, 0)
    assert_powerless(core, Lock("them", MINE.id))
    assert_powerless(core, Lock(MINE.agent, "2"))
    core.execute_command(MINE, 0, "add", {"item": "a"})
    with refused(REVISION_CONFLICT):
        core.execute_command(MINE, 0, "add", {"item": "b"})


def test_an_edit_waits_for_an_agents_lock_but_not_for_ever(core, other):
    core.resume_agent(MINE, 0)
    with refused(PROJECT_LOCKED):
        other.edit("add", {"item": "a"})
    threading.Timer(0.02, other.stop_agent, [MINE]).start()
    assert core.edit("add", {"item": "a"}).revision == 1


def test_an_edit_that_is_overtaken_runs_again_unless_it_names_its_revision(path, other):
    rivals = []

    def overtaken(document, item: str):
        if rivals:
            other.edit("add", {"item": rivals.pop()})
        document["items"].append(item)

    with open_core(path, overtaken) as core:
        rivals.append("first")
        core.edit("overtaken", {"item": "second"})
        rivals.append("third")
        with refused(REVISION_CONFLICT):
            core.edit("overtaken", {"item": "never"}, expected_revision=2)
        with refused(REVISION_CONFLICT):
            core.edit("add", {"item": "never"}, expected_revision=4)
        assert items(core) == ["first", "second", "third"]


def test_a_view_cannot_change_the_project_and_is_no_command(path):
    def meddle(document):
        document.clear()

    with SqliteCore(path, views=[meddle], initial=[1]) as core:
        core.view("meddle", {})
        with refused(UNKNOWN_TOOL):
            core.edit("meddle")
        assert core.inspect() == Inspection(0, [1])


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (float("nan"), r"document\['items'\]\[0\] is nan"),
        ({"x": float("inf")}, r"document\['items'\]\[0\]\['x'\] is inf"),
        ({1: "a"}, "has the key 1"),
        ({"a"}, "is {'a'}"),
        (b"a", "is b'a'"),
        (print, "is <built-in function print>"),
    ],
)
def test_a_document_that_json_would_alter_is_not_stored(path, value, message):
    def put(document):
        document["items"].append(value)

    with open_core(path, put) as core:
        with pytest.raises(ValueError, match=message):
            core.edit("put")
        with refused(INVALID_ARGUMENTS):
            core.edit("add", {"item": value})
        assert core.inspect() == Inspection(0, {"items": []})


def test_numbers_and_tuples_come_back_exactly(path):
    numbers = [10**30, -(2**63) - 1, 0.1, 1e308, 5e-324, 1.0, True]
    with SqliteCore(path, initial=[tuple(numbers)]) as core:
        assert repr(core.inspect().document) == repr([numbers])


def test_a_command_whose_result_cannot_be_reported_is_not_applied(path):
    def odd(document):
        document["items"].append("a")
        return print

    with open_core(path, odd) as core:
        with pytest.raises(TypeError):
            core.edit("odd")
        assert items(core) == []


class Point(msgspec.Struct):
    x: int


def test_a_signature_is_the_tools_schema_and_its_check(path):
    def draw(document, at: Point, *, size: Annotated[int, msgspec.Meta(ge=1)] = 1, ink: Literal["red"] = "red"):
        """Draw a dot."""
        document.append([at.x, size, ink])

    with SqliteCore(path, [draw], initial=[]) as core:
        [tool] = core.commands
        assert (tool.name, tool.description, tool.parameters["required"]) == ("draw", "Draw a dot.", ["at"])
        assert tool.parameters["properties"]["size"] == {"type": "integer", "minimum": 1, "default": 1}
        assert tool.parameters["properties"]["at"] == {"$ref": "#/$defs/Point"}
        assert tool.parameters["$defs"]["Point"]["required"] == ["x"]
        with refused(INVALID_ARGUMENTS):
            core.edit("draw", {"at": {"x": 2}, "size": 0})
        core.edit("draw", {"at": {"x": 2}})
        assert core.inspect().document == [[2, 1, "red"]]


async def awaited(document): ...
def generated(document):
    yield


def starred(document, *items): ...
def documentless(): ...


@pytest.mark.parametrize("function", [awaited, generated, starred, documentless, lambda document: None])
def test_a_function_that_cannot_be_a_command_is_refused(path, function):
    with pytest.raises(TypeError, match=f"the command {function.__name__} must be a plain `def`"):
        open_core(path, function)


# Expiry and clocks


def test_k14_a_lock_lasts_until_its_expiry_and_a_heartbeat_restarts_it(core, other, clock):
    core.resume_agent(MINE, 0)
    clock.now += 14.5
    core.heartbeat(MINE)
    clock.now += 14.5
    with refused(PROJECT_LOCKED):
        other.resume_agent(THEIRS, 0)
    clock.now += 0.5
    assert_powerless(core, MINE)
    other.resume_agent(THEIRS, 0)
    assert_powerless(core, MINE)


def test_k14_a_lock_that_expires_during_its_command_commits_nothing(path, clock):
    def slow(document):
        document["items"].append("slow")
        clock.now += 15

    with open_core(path, slow, clock=clock) as core:
        core.resume_agent(MINE, 0)
        with refused(LOCK_LOST):
            core.execute_command(MINE, 0, "slow", {})
        assert items(core) == []


def test_the_holders_expiry_counts_and_not_that_of_whoever_looks(core, path, clock):
    core.resume_agent(MINE, 0)
    clock.now += 10
    with open_core(path, clock=clock, lock_expiry_seconds=1) as impatient:
        assert impatient.holder() == MINE


@pytest.mark.parametrize("jump", [-1e9, 1e9])
def test_k14_the_wall_clock_does_not_matter(path, monkeypatch, jump):
    with open_core(path, lock_expiry_seconds=1000) as core:
        core.resume_agent(MINE, 0)
        with closing(sqlite3.connect(path)) as db:
            (renewed,) = db.execute("SELECT renewed FROM project").fetchone()
        assert 0 <= time.monotonic() - renewed < 1000
        moved = time.time() + jump
        monkeypatch.setattr(time, "time", lambda: moved)
        assert core.holder() == MINE


@pytest.mark.parametrize("uptime", [0, 990, 999.9, 1000, 1010, 1e6])
def test_k14_after_a_reboot_a_lock_lasts_one_expiry_at_most(core, other, clock, uptime):
    core.resume_agent(MINE, 0)
    clock.now = uptime
    if other.holder():
        clock.now += 15
    other.resume_agent(THEIRS, 0)
    assert_powerless(core, MINE)


def test_k14_clocks_that_disagree_never_make_two_owners(core, path):
    core.resume_agent(MINE, 0)
    with open_core(path, clock=lambda: 1001 + 15) as ahead:
        ahead.resume_agent(THEIRS, 0)
        assert_powerless(core, MINE)
        assert ahead.execute_command(THEIRS, 0, "add", {"item": "a"}).revision == 1


# Other processes


def test_a_writer_that_is_stuck_in_a_transaction_gets_others_a_refusal(path, other):
    with closing(sqlite3.connect(path, isolation_level=None)) as stuck:
        stuck.execute("BEGIN IMMEDIATE")
        with refused(STORE_BUSY):
            other.resume_agent(MINE, 0)
        assert other.inspect().revision == 0
    other.resume_agent(MINE, 0)


HOLDER = """if True:
    import os, signal, sys
    from everypath.adapters.agent import AgentRuntime, SqliteCore, ToolCall

    def freeze(document):
        document["items"].append("by the holder")
        os.kill(os.getpid(), signal.SIGSTOP)

    class Once:
        def converse(self, task):
            [result] = yield [ToolCall("freeze")]
            return result.error

    print(AgentRuntime(Once(), SqliteCore(sys.argv[1], [freeze], lock_expiry_seconds=0.2)).run("").text)
"""


@contextmanager
def frozen_holder(path):
    """A process that has stopped itself in the middle of a command."""
    while True:
        with subprocess.Popen([sys.executable, "-c", HOLDER, path], stdout=subprocess.PIPE, text=True) as holder:
            try:
                state = os.waitid(os.P_PID, holder.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if state.si_code == os.CLD_STOPPED:
                    yield holder
                    return
                assert holder.stdout.read() == f"{LOCK_LOST}\n"  # a busy machine paused it before the command
            finally:
                holder.kill()


@pytest.mark.parametrize("taken_over", [True, False])
def test_k14_a_holder_that_was_paused_past_its_expiry_cannot_commit(path, taken_over):
    with open_core(path) as core, frozen_holder(path) as holder:
        while core.holder():
            time.sleep(0.01)
        if taken_over:
            core.resume_agent(THEIRS, 0)
        holder.send_signal(signal.SIGCONT)
        assert holder.stdout.read() == f"{LOCK_LOST}\n"
        assert (items(core), core.holder()) == ([], THEIRS if taken_over else None)


def test_k14_the_lock_of_a_killed_process_is_recovered(path):
    with open_core(path, busy_timeout_seconds=30) as core, frozen_holder(path) as holder:
        holder.kill()
        core.edit("add", {"item": "a"})
        assert items(core) == ["a"]
