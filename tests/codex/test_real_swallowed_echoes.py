"""S3, S4: an interrupt can strike after Codex has saved a message and before its echo. Here every echo is lost."""

import base64

import pytest
from codex_rig import asked, first, real

from everypath.adapters.codex import LATER, CardOpened, Image, ItemCompleted, Skill, UserMessage, wire
from everypath.testing import hang, say, shell

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="


@pytest.fixture
def swallowed(monkeypatch):
    """Lose the echoes from this one on."""

    def swallow(number):
        decode, echoes = wire.decode, []

        def deaf(line):
            message = decode(line)
            if isinstance(message, ItemCompleted) and isinstance(message.item, UserMessage):
                echoes.append(message)
                return None if len(echoes) >= number else message
            return message

        monkeypatch.setattr(wire, "decode", deaf)

    return swallow


async def test_a_first_message_of_any_kind_that_was_saved_is_delivered(swallowed, tmp_path):
    swallowed(1)
    (tmp_path / "dot.png").write_bytes(base64.b64decode(PIXEL))
    (tmp_path / "SKILL.md").write_text("---\nname: tidy\ndescription: Tidies\n---\nTidy up.\n")
    image, skill = Image(tmp_path / "dot.png"), Skill("tidy", tmp_path / "SKILL.md")
    async with real(default=hang()) as (codex, model):
        thread = codex.thread()
        for number, prompt in enumerate([' "caf\u00e9"\r\n', ["look", image, "here"], image, skill], 1):
            run = thread.run(prompt)
            await asked(model, number)
            await run.stop()
            assert await run.receipt == "delivered", prompt


async def test_a_steer_that_was_saved_is_not_sent_again(swallowed):
    swallowed(2)
    async with real(hang(), hang(), say("Done")) as (codex, model):
        run = codex.thread().run("Go")
        await asked(model, 1)
        receipt = run.steer("More")
        await asked(model, 2)
        assert (await (await receipt.send_now())).text == "Done"
        assert (await receipt, model.requests[-1].user_texts) == ("delivered", ["Go", "More"])


@pytest.mark.parametrize("number", [2, 3])
async def test_an_earlier_message_with_the_same_text_is_no_proof(swallowed, number):
    swallowed(number)
    async with real(say("One"), shell("true", escalate=True), on_request=lambda card: LATER) as (codex, _):
        thread = codex.thread()
        await thread.run("Again")
        run = thread.run("Again")
        await first(run, CardOpened)
        receipt = run.steer("Again")
        await run.stop()
        assert (await run.receipt, await receipt) == ("delivered", "not delivered")
