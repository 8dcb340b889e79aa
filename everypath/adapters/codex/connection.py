"""One child as the machines know it: their effects go in as lines, and its lines come out as their events."""

import asyncio
import signal
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Protocol

from msgspec import Raw

from everypath.adapters.codex import events, wire
from everypath.adapters.codex.directory import Directory, Order, ThreadEntry
from everypath.adapters.codex.errors import ConnectionLost, ProtocolError
from everypath.adapters.codex.exchanges import Exchange, Refused, exchange
from everypath.adapters.codex.failures import classify
from everypath.adapters.codex.items import Change, FileChange, UserMessage
from everypath.adapters.codex.requests import Request, parse_request
from everypath.adapters.codex.responses import TurnSnapshot
from everypath.adapters.codex.rollouts import Rollouts
from everypath.adapters.codex.shapes import RequestId
from everypath.adapters.codex.translation import Batch, asked, echoes, translate
from everypath.machines import wire as machines
from everypath.machines.terms import Failure
from everypath.runtime.secret import Secret
from everypath.runtime.values import Event

IN_FLIGHT = 96
"""Codex queues 128 requests, and past that refuses them, or even drops the refusal."""
_PATIENCE = 1.0
_DROPPED_AFTER = 30.0


class Pipes(Protocol):
    """What a connection needs of a `Process`."""

    pid: int

    @property
    def stderr_tail(self) -> bytes: ...
    def note(self, line: bytes) -> None: ...
    def write(self, data: bytes) -> None: ...
    def close_stdin(self) -> None: ...
    def terminate(self) -> None: ...
    def kill(self) -> None: ...


class Connection:
    def __init__(
        self,
        child: int,
        start: Callable[..., Pipes],
        send: Callable[[Event], None],
        directory: Directory,
        order_of: Callable[[str], Order],
        record: Callable[[str, bytes], None] | None,
    ) -> None:
        self._child, self._send, self._record = child, send, record
        self._directory, self._order_of = directory, order_of
        self._ids = count(1)
        self._pending: dict[RequestId, tuple[machines.Request, str, Exchange]] = {}
        self._held: deque[tuple[RequestId, bytes]] = deque()
        self._in_flight: dict[RequestId, float] = {}
        self._loop = asyncio.get_running_loop()
        self._nudge: asyncio.TimerHandle | None = None
        self._opened: dict[str, ThreadEntry] = {}
        self._patches: dict[tuple[str | None, str | None], dict[str, tuple[Change, ...]]] = {}
        self._rollouts = Rollouts()
        self._closed_because = ""
        self.exited = asyncio.Event()
        self.process = start(on_lines=self._read, on_output_closed=self._lose_output, on_exit=self._exit)

    def perform(self, effect: machines.ToChild) -> None:
        match effect:
            case machines.Answer(body=Request() as request):
                if isinstance(effect.content, Secret):
                    self._write(effect.content.encode())
                else:
                    self._write(wire.encode_reply(request.id, request.reply(effect.decision)))
            case machines.Send(request=request):
                if isinstance(request, machines.OpenThread):  # Its status is reported before the answer.
                    self._opened[request.thread] = self._order_of(request.run).thread
                self._advance(request, exchange(request, self._directory, self._order_of), None)
            case machines.ConfirmHandshake():
                self._write(wire.encode_notification("initialized"))
            case machines.CloseStdin():
                self.process.close_stdin()
            case machines.Terminate():
                self.process.terminate()
            case machines.Kill():
                self.process.kill()

    def changes(self, request: Request) -> tuple[Change, ...]:
        """The diffs that a request is about. Codex sends them only with the item's start."""
        return self._patches.get((request.thread, request.turn), {}).get(request.item or "", ())

    # Requests

    def _advance(self, request: machines.Request, steps: Exchange, outcome: Raw | Refused | None) -> None:
        result: machines.Reply | Failure | None
        try:
            if outcome is None:
                method, params = next(steps)
            else:
                method, params = steps.throw(outcome) if isinstance(outcome, Refused) else steps.send(outcome)
        except StopIteration as end:
            result = end.value
        except Refused as refusal:
            result = refusal.failure
        except ProtocolError as error:  # It may have been carried out, as after a timeout.
            result = Failure("timeout", error)
        else:
            self._pending[id := next(self._ids)] = request, method, steps
            match params:
                case {"threadId": str(thread), "clientUserMessageId": str(message), "input": Raw() as content}:
                    self._rollouts.sent(thread, message, content)
            self._held.append((id, wire.encode_request(id, method, params)))
            self._release()
            return
        if isinstance(result, machines.TurnFound) and isinstance(result.snapshot, TurnSnapshot):
            for echo in echoes(result.snapshot.items, self._child, request.thread):
                self._send(echo)
        self._send(machines.Response(self._child, request, result))

    def _release(self, at_least: int = 0) -> None:
        """Write the requests that there is room for. To the machines, waiting here is like a slow pipe."""
        now = self._loop.time()
        if len(self._in_flight) >= IN_FLIGHT:
            self._in_flight = {id: sent for id, sent in self._in_flight.items() if now - sent < _DROPPED_AFTER}
        for _ in range(min(max(IN_FLIGHT - len(self._in_flight), at_least), len(self._held))):
            id, line = self._held.popleft()
            self._in_flight[id] = now
            self._write(line)
        if self._held and self._nudge is None:
            self._nudge = self._loop.call_later(_PATIENCE, self._lose_patience)

    def _lose_patience(self) -> None:
        """Requests that are never answered must not hold up the others for ever."""
        self._nudge = None
        self._release(at_least=IN_FLIGHT // 4)

    def _write(self, line: bytes) -> None:
        if self._record:
            self._record("out", line)
        self.process.write(line)

    # Reading

    def _read(self, lines: list[bytes]) -> None:
        # Nearly every line is a delta. Those of one turn enter the machines together.
        decode, delta, record = wire.decode, events.Delta, self._record
        stretches: dict[tuple[str, str], list[events.Event]] = {}
        average = sum(map(len, lines)) // len(lines)
        for line in lines:
            message = decode(line)
            if record:
                record("in", line)
            if isinstance(message, delta):
                try:
                    stretches[message.thread, message.turn].append(message)
                except KeyError:
                    stretches[message.thread, message.turn] = [message]
            else:
                self._stream(stretches, average)
                self._take(message, line)
        self._stream(stretches, average)

    def _stream(self, stretches: dict[tuple[str, str], list[events.Event]], average: int) -> None:
        for (thread, turn), deltas in stretches.items():
            batch = Batch(deltas, average * len(deltas))
            self._send(machines.Streamed(self._child, self._directory.key(thread), turn, batch))
        stretches.clear()

    def _take(self, message: events.Event | wire.Response | wire.ServerRequest | None, line: bytes) -> None:
        if isinstance(message, events.Event):
            thread = self._directory.key(message.thread) if message.thread else ""
            self._remember(message, thread)
            for event in translate(message, len(line), self._child, thread, ours=thread in self._opened):
                self._send(event)
        elif isinstance(message, wire.ServerRequest):
            request = parse_request(message)
            self._send(asked(request, self._child, request.thread and self._directory.key(request.thread)))
        elif message is not None and message.id in self._pending:
            call, method, steps = self._pending.pop(message.id)
            self._in_flight.pop(message.id, None)
            self._release()
            if isinstance(call, machines.OpenThread):
                self._rollouts.opened(message.result)
            elif message.error and isinstance(call, machines.StartTurn | machines.SteerTurn):
                self._rollouts.refused(self._directory.id(call.thread) or "", call.message)
            self._advance(call, steps, Refused(classify(method, message.error)) if message.error else message.result)
        elif line.strip():
            self.process.note(line)

    def _remember(self, event: events.Event, thread: str) -> None:
        if isinstance(event, events.ItemStarted) and isinstance(event.item, FileChange):
            self._patches.setdefault((event.thread, event.turn), {})[event.item.id] = event.item.changes
        elif isinstance(event, events.ItemCompleted):
            self._patches.get((event.thread, event.turn), {}).pop(event.item.id, None)
            if entry := self._opened.get(thread):
                entry.blank = False
            if isinstance(event.item, UserMessage) and event.item.client_id:
                self._rollouts.echoed(event.thread, event.item.client_id)
        elif isinstance(event, events.TurnCompleted):
            self._patches.pop((event.thread, event.turn), None)
            for message in self._rollouts.saved_without_echo(event.thread):
                if entry := self._opened.get(thread):
                    entry.blank = False
                self._send(machines.Echoed(self._child, thread, message))
        elif isinstance(event, events.ThreadClosed):
            self._opened.pop(thread, None)
            self._rollouts.closed(event.thread)
            self._patches = {key: patches for key, patches in self._patches.items() if key[0] != event.thread}

    # The end

    def _lose_output(self, reason: str | None) -> None:
        self._closed_because = reason or ""
        self._send(machines.OutputClosed(self._child))

    def _exit(self, code: int) -> None:
        if self._nudge:
            self._nudge.cancel()
        how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with code {code}"
        error = ConnectionLost(f"{self._closed_because}, and {how}" if self._closed_because else f"Codex {how}")
        error.stderr = self.process.stderr_tail.decode(errors="replace")
        self.exited.set()
        self._send(machines.ChildExited(self._child, error))
