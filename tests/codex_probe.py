"""The least client that can drive real Codex through the process and wire layers."""

import asyncio
import os
from contextlib import asynccontextmanager

from codex_rig import CODEX

from everypath.adapters.codex import responses, wire
from everypath.adapters.codex.events import ItemCompleted, TurnCompleted
from everypath.adapters.codex.process import Process
from everypath.adapters.codex.requests import parse_request


class Probe:
    def __init__(self, env, answer):
        self.seen, self.requests, self.answer = [], [], answer
        self.inbox, self.exited, self.calls = asyncio.Queue(), asyncio.Event(), 0
        self.process = Process(
            [CODEX, "app-server"],
            {**os.environ, **env},
            on_lines=self.receive,
            on_output_closed=lambda reason: self.inbox.put_nowait(EOFError(reason, self.process.stderr_tail)),
            on_exit=lambda code: self.exited.set(),
        )

    def receive(self, lines):
        for message in map(wire.decode, lines):
            if isinstance(message, wire.ServerRequest):
                self.requests.append(request := parse_request(message))
                self.process.write(wire.encode_reply(request.id, request.reply(self.answer)))
            self.seen.append(message)
            self.inbox.put_nowait(message)

    async def until(self, kind):
        async with asyncio.timeout(30):
            while not isinstance(message := await self.inbox.get(), kind):
                if isinstance(message, EOFError):
                    raise message
        return message

    async def call(self, method, **params):
        self.calls += 1
        self.process.write(wire.encode_request(self.calls, method, params))
        response = await self.until(wire.Response)
        assert response.error is None
        return response.result

    async def start_turn(self, text="hi", **params):
        content = [{"type": "text", "text": text}]
        return responses.started_turn(await self.call("turn/start", threadId=self.thread, input=content, **params))

    async def turn(self, text="hi", **params):
        await self.start_turn(text, **params)
        return await self.until(TurnCompleted)

    def events(self, kind):
        return [event for event in self.seen if isinstance(event, kind)]

    def items(self, kind):
        return [event.item for event in self.events(ItemCompleted) if isinstance(event.item, kind)]


@asynccontextmanager
async def real_codex(model, cwd, answer="decline", env=None, **thread):
    probe = Probe({**(env or {}), **model.env}, answer)
    try:
        client = {"name": "probe", "version": "0"}
        await probe.call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        probe.process.write(wire.encode_notification("initialized"))
        settings = {"cwd": str(cwd), "approvalPolicy": "on-request", "sandbox": "read-only", **thread}
        probe.opened = responses.opened_thread(await probe.call("thread/start", **settings))
        probe.thread = probe.opened.thread
        yield probe
    finally:
        probe.process.kill()
        await probe.exited.wait()


def play(model, cwd, turn=None, **options):
    """Run one turn, and return the probe with the turn's end in `completed`."""

    async def main():
        async with real_codex(model, cwd, **options) as probe:
            probe.completed = await probe.turn(**(turn or {}))
            return probe

    with model:
        return asyncio.run(main())
