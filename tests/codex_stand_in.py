"""A Codex in memory, on a loop that skips every wait: for durations, for the fork, and for what real Codex never does.

It answers each request as a healthy Codex would. A test drives the turns, and replaces any answer through `on`.
"""

import asyncio
import json
import selectors
import sys
from collections import defaultdict
from contextlib import asynccontextmanager
from functools import partial
from itertools import count
from types import SimpleNamespace

from codex_rig import assert_nothing_is_left

from everypath.adapters.codex import AsyncCodex

APPROVAL = "item/commandExecution/requestApproval"
SANDBOXES = {"read-only": "readOnly", "workspace-write": "workspaceWrite", "danger-full-access": "dangerFullAccess"}


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipping = _SkippingSelector()
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.now


class _SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "everything waits, and no timer runs"
        assert self.now < 10**6, "it goes on for ever"
        self.now += timeout
        return super().select(0)


def now():
    return round(asyncio.get_running_loop().time(), 6)


async def settle():
    """Let all happen that takes no time."""
    await asyncio.sleep(1e-8)


def ignore(request):
    """An answer for `on`: none."""


class Child:
    stderr_tail = b""

    def __init__(self, peer, on_lines, on_output_closed, on_exit):
        self.pid, self.alive = len(peer.children), True
        self._peer, self._on_lines, self._on_exit = peer, on_lines, on_exit
        self.close_output = partial(on_output_closed, None)
        self._soon = asyncio.get_running_loop().call_soon
        peer.children.append(self)

    def note(self, line):
        pass

    def write(self, data):
        self._soon(self._peer.read, self, json.loads(data))

    def say(self, **message):
        if self.alive:
            self._soon(self._on_lines, [json.dumps(message).encode()])

    def close_stdin(self):
        self._soon(self._signal, "close stdin")

    def terminate(self):
        self._soon(self._signal, "terminate")

    def kill(self):
        self._soon(self._signal, "kill")

    def crash(self):
        if self.alive:
            self.alive = False
            for turn in self._peer.turns:
                if turn.child is self and turn.status == "inProgress":
                    turn.status = "interrupted"
            self._soon(self._on_exit, 1)

    def _signal(self, name):
        self._peer.heard.append(SimpleNamespace(method=name, at=now(), child=self, params={}))
        if name not in self._peer.survives:
            self.crash()


class Turn:
    def __init__(self, peer, thread):
        self.peer, self.child, self.thread = peer, peer.child, thread
        self.id, self.status, self.items, self.heard = f"turn-{len(peer.turns) + 1}", "inProgress", [], True
        peer.turns.append(self)

    def notify(self, method, **params):
        if self.heard:
            self.child.say(method=method, params={"threadId": self.thread, "turnId": self.id, **params})

    def announce(self):
        self.peer.status(self.thread, "active")
        self.notify("turn/started", turn={"id": self.id})
        return self

    def item(self, **item):
        self.items.append(item := {"id": f"{self.id}-{len(self.items)}", **item})
        self.notify("item/completed", item=item)

    def echo(self, params):
        self.item(type="userMessage", content=params["input"], clientId=params["clientUserMessageId"])

    def say(self, text):
        self.item(type="agentMessage", text=text)

    def stream(self, deltas):
        for _ in range(deltas):
            self.notify("item/agentMessage/delta", itemId="message", delta="word ")

    def ask(self, id=0, method=APPROVAL, **params):
        self.child.say(id=id, method=method, params={"threadId": self.thread, "turnId": self.id, **params})

    def end(self, status="completed"):
        self.status = status
        self.peer.status(self.thread, "idle")
        self.notify("turn/completed", turn={"id": self.id, "status": status})
        self.peer.close_if_unsubscribed(self.thread)

    def finish(self, text="done"):
        self.say(text)
        self.end()


class StandIn:
    def __init__(self, fork=False):
        self.fork, self.announces = fork, True
        self.on, self.survives = {}, set()
        self.children, self.turns, self.heard, self.answers = [], [], [], []
        self.goals, self.parents, self.unsubscribed = {}, {}, set()
        self._names = defaultdict(lambda: count(1))

    # For the test

    def client(self, **setup):
        codex = AsyncCodex(sys.executable, **setup)
        codex._start = partial(Child, self)
        return codex

    @property
    def child(self):
        return self.children[-1]

    async def turn(self):
        """The newest turn."""
        await settle()
        return self.turns[-1]

    def calls(self, *methods):
        return [call for call in self.heard if call.method in methods]

    def order(self, *methods):
        return [call.method for call in self.calls(*methods)]

    def decisions(self):
        return [(answer.id, answer.result["decision"]) for answer in self.answers]

    def notify(self, method, **params):
        self.child.say(method=method, params=params)

    def status(self, thread, status):
        self.notify("thread/status/changed", threadId=thread, status={"type": status})

    def set_goal(self, thread, status):
        self.goals[thread] = {"status": status}
        self.notify("thread/goal/updated", threadId=thread, goal=self.goals[thread])

    def begin(self, thread):
        """A turn that Codex starts by itself."""
        turn = Turn(self, thread)
        return turn.announce() if self.announces else turn

    def spawn(self, parent):
        self.parents[thread := f"subagent-{next(self._names['subagent'])}"] = parent
        return Turn(self, thread).announce()

    def refusal(self, message, code=-32600):
        """An answer for `on`."""
        return lambda request: request.child.say(id=request.id, error={"code": code, "message": message})

    def result(self, result):
        """An answer for `on`."""
        return lambda request: request.reply(result)

    # Serving

    def read(self, child, message):
        if not child.alive:
            return
        if "method" not in message:
            self.answers.append(SimpleNamespace(at=now(), **message))
            child.say(method="serverRequest/resolved", params={"requestId": message["id"]})
        elif "id" in message:
            request = SimpleNamespace(**{"params": {}, **message}, at=now(), child=child)
            request.reply = lambda result: child.say(id=request.id, result=result)
            request.thread = request.params.get("threadId")
            self.heard.append(request)
            self.on.get(request.method, self.serve)(request)

    def running(self, thread):
        return next((turn for turn in self.turns if turn.thread == thread and turn.status == "inProgress"), None)

    def close_if_unsubscribed(self, thread):
        if thread in self.unsubscribed and not self.running(thread):
            self.unsubscribed.remove(thread)
            self.notify("thread/closed", threadId=thread)

    def go_on(self, thread):
        if self.goals.get(thread) == {"status": "active"} and not self.running(thread):
            self.begin(thread)

    def serve(self, request):
        params, thread, reply, turn = request.params, request.thread, request.reply, self.running(request.thread)
        match request.method:
            case "initialize" | "thread/revert":
                reply({})
            case "thread/start" | "thread/resume":
                thread = thread or f"thread-{next(self._names['thread'])}"
                access = {"approvalPolicy": params["approvalPolicy"], "sandbox": SANDBOXES[params["sandbox"]]}
                reply({"thread": {"id": thread}, "approvalsReviewer": "user", **access})
                self.go_on(thread)
            case "thread/read":
                reply({"thread": {"id": thread, "parentThreadId": self.parents.get(thread)}})
            case "thread/turns/list":
                turns = [{"id": t.id, "status": t.status, "items": t.items} for t in self.turns if t.thread == thread]
                start = int(params.get("cursor", 0))
                end = start + params.get("limit", 3)
                turns = turns if params["sortDirection"] == "asc" else turns[::-1]
                reply({"data": turns[start:end], "nextCursor": str(end) if end < len(turns) else None})
            case "thread/unsubscribe":
                reply({"status": "unsubscribed"})
                self.unsubscribed.add(thread)
                self.close_if_unsubscribed(thread)
            case "thread/unload" if self.fork:
                self.refusal("the thread is busy")(request) if turn else reply({})
            case "thread/goal/get":
                reply({"goal": self.goals.get(thread)})
            case "thread/goal/set":
                reply({"goal": {"status": params["status"]}})
                self.set_goal(thread, params["status"])
                self.go_on(thread)
            case "turn/start":
                started = turn or Turn(self, thread)
                reply({"turn": {"id": started.id}})
                if not turn:
                    started.announce()
                if params["input"]:
                    started.echo(params)
            case "turn/steer" if turn and turn.id == params["expectedTurnId"]:
                reply({"turnId": turn.id})
                turn.echo(params)
            case "turn/interrupt" if turn and params["turnId"] in (turn.id, ""):
                reply({})
                turn.end("interrupted")
                if self.fork:
                    self.go_on(thread)
            case "turn/steer" | "turn/interrupt":
                self.refusal(f"no active turn to {request.method[5:]}")(request)
            case method:
                self.refusal(f"Invalid request: unknown variant `{method}`, expected one of `initialize`")(request)


@asynccontextmanager
async def stand_in(fork=False, **setup):
    peer = StandIn(fork)
    async with peer.client(**setup) as codex:
        yield codex, peer
    assert_nothing_is_left(codex)


async def started(codex, peer, **options):
    """A run on a new thread, and its turn."""
    run = codex.thread().run("hi", **options)
    return run, await peer.turn()


async def events_of(run):
    return [event async for event in run]
