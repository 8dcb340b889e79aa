"""What the clients leave behind, the blocking client, and Ctrl-C, on real Codex."""

import asyncio
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from codex_rig import CODEX, FINISH_GOAL, PATIENT, Sleeper, connect, only, real_blocking, until

from everypath.adapters.codex import LATER, CardOpened, ClientClosed, Codex, ItemCompleted, TurnCompleted, TurnFailed
from everypath.testing import ScriptedModel, fail, hang, say, shell


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def holdings():
    me = psutil.Process()
    return set(me.children(recursive=True)), me.num_fds(), set(threading.enumerate())


def wait_until_back_at(before):
    """The model's server and the handlers' threads end in their own time."""
    wait_until(lambda: all(now <= then for now, then in zip(holdings(), before, strict=True)))


@pytest.mark.parametrize("cancellations", [0, 1, 2])
def test_l7_leaving_or_cancelling_the_block_leaves_no_process_descriptor_or_thread(tmp_path, cancellations):
    sleeper = Sleeper()

    async def session():
        async with connect(model, record=tmp_path / "wire", trace=tmp_path / "trace") as codex:
            codex.thread().run("sleep", on_request=lambda card: "accept")
            await until(sleeper.runs)
            ready.set()
            await asyncio.sleep(100 * cancellations)

    async def main():
        task = asyncio.create_task(session())
        await ready.wait()
        for _ in range(cancellations):
            task.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([task])
        assert (task.cancelled(), sleeper.runs(), holdings()[0]) == (cancellations > 0, False, before[0])
        assert len(asyncio.all_tasks()) == 1

    with ScriptedModel(sleeper.command(escalate=True)) as model:
        before, ready = holdings(), asyncio.Event()
        asyncio.run(main())
        wait_until_back_at(before)


def test_the_blocking_client_does_all_that_the_async_one_does():
    before = holdings()
    with real_blocking(shell("touch made", escalate=True), say("made"), fail("broken"), hang()) as (codex, model):
        thread = codex.thread()
        run = thread.run("make", on_request=lambda card: LATER)
        for event in run:
            if isinstance(event, CardOpened):
                assert codex.answer(codex.cards[0].id, "accept")
        assert (run.result().text, run.receipt.wait(), Path("made").exists()) == ("made", "delivered", True)
        with pytest.raises(TurnFailed, match="broken") as failure:
            thread.run("fail").result()
        thread.rollback(failure.value.result.turns[0])

        model.add(hang(), say("answer"), FINISH_GOAL, say("reached"), say("summary"))
        run = thread.run("wait")
        model.wait_for_request(4)
        receipt = run.steer("now")
        model.wait_for_request(5)
        assert (receipt.send_now().result().text, run.wait().outcome) == ("answer", "cancelled")
        assert (thread.pursue("work").result().text, thread.goal().status) == ("reached", "complete")
        thread.compact()
        twin = thread.fork()
        assert (len(twin.history()), twin.subagents(), twin.info().id) == (len(thread.history()), [], twin.id)
        thread.archive()
        assert [info.id for info in codex.threads(archived=True)] == [thread.id]
        assert (codex.account().ready, bool(codex.models())) == (True, True)
    wait_until_back_at(before)


def test_a15_a_blocking_handler_may_wait_for_another_run():
    def second_opinion(card):
        return codex.thread().run(f"May this run? {card.request.command}").result().text

    with real_blocking(shell("touch made", escalate=True), say("accept"), say("done")) as (codex, _):
        assert codex.thread().run("make", on_request=second_opinion).result().text == "done"
        assert Path("made").exists()


def test_l7_closing_wakes_every_thread_that_reads_and_what_has_ended_can_still_be_read():
    def read(run):
        return list(run), run.result().outcome

    with ThreadPoolExecutor(5) as pool:
        with real_blocking(default=hang()) as (codex, model):
            unread, *runs = (codex.thread().run("wait") for _ in range(4))
            watch = codex.watch()
            readers, watcher = [pool.submit(read, run) for run in runs], pool.submit(list, watch)
            model.wait_for_request(4)
        for events, outcome in [reader.result() for reader in readers] + [read(unread)]:
            assert (outcome, len(only(events, TurnCompleted))) == ("cancelled", 1)
        assert not only(watcher.result(), ItemCompleted)
    assert (unread.stop().outcome, unread.receipt.wait()) == ("cancelled", "delivered")
    watch.close()
    for use in codex.models, codex.watch, lambda: unread.steer("more"), codex.__enter__:
        with pytest.raises(ClientClosed):
            use()


def test_the_blocking_client_raises_what_its_start_raises(tmp_path):
    before = holdings()
    (tmp_path / "taken").touch()
    with pytest.raises(FileExistsError), Codex(CODEX, record=tmp_path / "taken"):
        pass
    wait_until_back_at(before)


PROGRAMS = {
    "blocking": """
with Codex(codex, **setup) as client:
    run = client.thread().run("sleep")
    for event in run:
        pass
""",
    "blocking, caught": """
with Codex(codex, **setup) as client:
    run = client.thread().run("sleep")
    try:
        run.result()
    finally:
        run.wait()
""",
    "async": """
async def main():
    global run
    async with AsyncCodex(codex, **setup) as client:
        run = client.thread().run("sleep")
        await run
asyncio.run(main())
""",
}


@pytest.mark.parametrize("program", PROGRAMS)
def test_l7_ctrl_c_stops_the_run_and_leaves_no_process(program):
    sleeper = Sleeper()
    with ScriptedModel(sleeper.command()) as model:
        script = f"""
import asyncio, atexit, signal
from everypath.adapters.codex import AsyncCodex, Codex
signal.signal(signal.SIGINT, signal.default_int_handler)
atexit.register(lambda: print(run))
codex, setup = {str(CODEX)!r}, {{"env": {model.env}, "delays": {PATIENT}}}
{PROGRAMS[program]}"""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with psutil.Popen([sys.executable, "-Wall", "-c", script], **pipes) as python:
            try:
                wait_until(sleeper.runs)
                family = python.children(recursive=True)
                python.send_signal(signal.SIGINT)
                output, errors = python.communicate(timeout=60)
            finally:
                with suppress(psutil.NoSuchProcess):
                    python.kill()
    assert (output.split()[-1], errors.split()[-1], "Warning" in errors) == ("cancelled>", "KeyboardInterrupt", False)
    for member in family:
        with suppress(psutil.NoSuchProcess):
            assert member.status() == psutil.STATUS_ZOMBIE
