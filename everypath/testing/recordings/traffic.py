"""Reading a recording: pairing requests with responses, and giving each thread its own lines."""

from typing import Literal

import msgspec

from everypath.adapters.codex import events, responses
from everypath.adapters.codex import wire as rpc
from everypath.adapters.codex.errors import ProtocolError
from everypath.adapters.codex.failures import classify
from everypath.adapters.codex.recorder import VERSION
from everypath.adapters.codex.requests import parse_request
from everypath.adapters.codex.shapes import UNREADABLE, RequestId, decode_json
from everypath.adapters.codex.translation import asked, translate
from everypath.checker.conformance import Conformance, Log, Uncovered, conforming, lines, unreadable, verdict_of
from everypath.machines import wire
from everypath.runtime.formats import FormatError
from everypath.runtime.values import replace
from everypath.specs.codex_state import Thread, Unloaded
from everypath.testing.recordings import model
from everypath.testing.recordings.calls import OPENING, Call, decision
from everypath.testing.recordings.thread import Followed, Lost

THREADS_KEPT = 1000
"""Of those that are closed. One that is forgotten and resumed is like one from before the recording."""
_FORK_ONLY = ("thread/unload", "turn/detachPendingInputForReplay")


class _Row(msgspec.Struct):
    dir: Literal["in", "out"]
    msg: msgspec.Raw
    proc: int = 1
    version: int = VERSION


_decode_row = msgspec.json.Decoder(_Row).decode


def conform_recording(recording: Log) -> Conformance:
    """A violation in any thread counts for more than an earlier line that the model does not cover."""
    traffic = _Traffic()
    uncovered: Conformance | None = None
    for number, line, whole in lines(recording):
        try:
            row = _decode_row(line)
        except UNREADABLE as error:
            raise unreadable(number, whole, f"it is no line of a recording ({error})") from None
        if row.version != VERSION:
            raise FormatError(f"it has version {row.version}, and this release reads only version {VERSION}")
        try:
            traffic.take(row, number)
        except _Stop as stop:
            found = Conformance(stop.verdict, stop.line or number, stop.reason, traffic.compared)
            if found.verdict == "violates":
                return found
            uncovered = uncovered if uncovered is not None else found
    return conforming(traffic.compared) if uncovered is None else uncovered


class _Stop(Exception):
    def __init__(self, verdict: Literal["violates", "uncovered"], reason: str, line: int = 0) -> None:
        self.verdict, self.reason, self.line = verdict, reason, line


class _Traffic:
    def __init__(self) -> None:
        self.compared = 0
        self._follower = model.follower()
        self._start = self._follower.start()
        self._threads: dict[str, Followed | None] = {}
        """None for one that has left what the model covers."""
        self._closed: dict[str, None] = {}
        self._calls: dict[tuple[int, RequestId], Call] = {}
        self._asked: dict[tuple[int, RequestId], str] = {}
        self._is_excerpt, self._is_fork = True, False
        self._thread, self._cause = "", 0
        """What the line is about, and the line of the request that it answers."""

    def take(self, row: _Row, number: int) -> None:
        self._cause = 0
        message = rpc.decode(row.msg)
        try:
            if row.dir == "out":
                self._send(row.proc, message, number)
            else:
                self._receive(row.proc, message)
        except Lost as lost:
            self._threads[self._thread] = None
            raise _Stop(verdict_of(lost.belief), f"thread {self._thread}: {lost.belief.why}") from None
        except ProtocolError as error:
            raise _Stop("violates", str(error)) from None
        except Uncovered as error:
            self._threads[self._thread] = None
            raise _Stop("uncovered", str(error), self._cause) from None

    def _send(self, child: int, message: object, number: int) -> None:
        if isinstance(message, rpc.ServerRequest):  # The client's requests have the same form.
            params = decode_json(message.params)
            call = Call(child, message.method, params if isinstance(params, dict) else {}, number)
            self._is_excerpt = self._is_excerpt and call.method != "initialize"
            if self._calls.setdefault((child, message.id), call) is not call:
                raise _Stop("uncovered", f"the client uses the id {message.id!r} again before its response")
            is_probe = call.method in _FORK_ONLY and not self._is_fork
            if call.thread and not is_probe and (followed := self._follow(call.thread, child, spoke=False)):
                followed.ask(call)
        elif isinstance(message, rpc.Response):
            thread = self._asked.pop((child, message.id), None)
            if thread and (followed := self._follow(thread, child, spoke=True)):
                followed.answer(child, message.id, decision(message))

    def _receive(self, child: int, message: object) -> None:
        if isinstance(message, events.UnknownEvent) and rpc.is_misread(message):
            raise _Stop("violates", f"the client cannot read the parameters of this {message.method}")
        if isinstance(message, events.Event):
            if message.thread and not isinstance(message, events.UnknownEvent | events.Notice):
                self._notify(child, message, message.thread)
        elif isinstance(message, rpc.ServerRequest):
            request = parse_request(message)
            if request.thread and (followed := self._follow(request.thread, child, spoke=True)):
                self._asked[child, request.id] = request.thread
                self.compared += followed.hear(asked(request, child, model.THREAD))
        elif isinstance(message, rpc.Response):
            if (call := self._calls.pop((child, message.id), None)) is None:
                raise _Stop("violates", f"no request with the id {message.id!r} is waiting for a response")
            self._cause = call.line
            self._respond(call, message)

    def _notify(self, child: int, event: events.Event, thread: str) -> None:
        if not (followed := self._follow(thread, child, spoke=True)):
            return
        for heard in translate(event, 0, child, model.THREAD, ours=not followed.is_subagent):
            self.compared += followed.hear(heard)
            if isinstance(heard, wire.Resolved):
                self._asked.pop((child, heard.request), None)
            elif isinstance(heard, wire.ThreadClosed):
                self._retire(thread)

    def _respond(self, call: Call, response: rpc.Response) -> None:
        if call.method in _FORK_ONLY and not self._is_fork:
            cause = response.error and classify(call.method, response.error).cause
            self._is_fork = cause not in ("unsupported", "busy")
            if self._is_fork and any(self._threads.values()):
                self._threads = dict.fromkeys(self._threads)
                raise _Stop("uncovered", "the model's client asks for the fork's methods before it opens a thread")
        elif call.method in OPENING and not response.error:
            self._thread, forked = responses.opened_thread(response.result).thread, call.method == "thread/fork"
            stored = (model.old if forked else model.new)(self._is_fork)
            followed = self._threads[self._thread] = self._begin(list(map(Unloaded, stored)), has_past=forked)
            followed.ask(call)
            self.compared += followed.respond(call, response)
        elif call.thread and (known := self._follow(call.thread, call.child, spoke=False)):
            self.compared += known.respond(call, response)

    def _follow(self, thread: str, child: int, *, spoke: bool) -> Followed | None:
        """A thread that speaks before it is spoken to is a subagent's, or was opened before an excerpt begins."""
        self._thread = thread
        if thread not in self._threads:
            if spoke and not self._is_excerpt:
                blank = [Unloaded(replace(one, parent=model.PARENT)) for one in model.new(self._is_fork)]
                followed = self._begin(list(blank), has_past=False)
                followed.spawn(child)
            else:
                stored = model.old(self._is_fork)
                loaded = [state for one in stored if self._is_excerpt for state in model.loaded(one, child)]
                followed = self._begin([*map(Unloaded, stored), *loaded], has_past=True)
            self._threads[thread] = followed
        return self._threads[thread]

    def _begin(self, states: list[Thread], *, has_past: bool) -> Followed:
        return Followed(self._follower, self._start, states, has_past=has_past)

    def _retire(self, thread: str) -> None:
        self._closed.pop(thread, None)
        self._closed[thread] = None
        if len(self._closed) > THREADS_KEPT:
            del self._closed[oldest := next(iter(self._closed))]
            if (followed := self._threads[oldest]) and followed.is_gone:
                del self._threads[oldest]
