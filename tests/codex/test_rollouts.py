"""Real Codex can save a message and be interrupted before it echoes it. Here the echo is hidden from the client."""

import pytest
from codex_rig import Sleeper, asked, real, until

from everypath.adapters.codex.connection import Connection
from everypath.testing import hang, say


@pytest.fixture
def no_echoes(monkeypatch):
    read = Connection._read

    def read_all_but_echoes(connection, lines):
        if lines := [line for line in lines if b'"userMessage"' not in line]:
            read(connection, lines)

    monkeypatch.setattr(Connection, "_read", read_all_but_echoes)


async def test_s3_s4_a_message_that_was_saved_with_no_echo_is_not_sent_again(no_echoes):
    async with real(hang(), hang(), say("answer")) as (codex, model):
        run = codex.thread().run("first")
        await asked(model, 1)
        receipt = run.steer("second")
        await asked(model, 2)
        await (await receipt.send_now())
        assert (await run.receipt, await receipt) == ("delivered", "delivered")
        assert model.requests[2].user_texts == ["first", "second"]


@pytest.mark.parametrize("hidden", [False, True])
async def test_s4_a_dropped_message_is_not_taken_for_a_saved_one_with_the_same_text(request, hidden):
    if hidden:
        request.getfixturevalue("no_echoes")
    sleeper = Sleeper()
    async with real(sleeper.command()) as (codex, _):
        run = codex.thread().run("go on")
        await until(sleeper.runs)
        receipt = run.steer("go on")
        await run.stop()
        assert (await run.receipt, await receipt) == ("delivered", "not delivered")
