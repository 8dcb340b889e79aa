"""The specs' model of Codex as a peer of the real client: it reads JSON lines, and writes bytes in pieces of any size.

What Codex does is the model's alone. This only picks among the model's moves, and translates.
"""

import json
from collections import Counter, deque
from itertools import count

from everypath.adapters.codex.process import Process
from everypath.machines import wire
from everypath.machines.terms import Failure
from everypath.specs.allowance import Spend
from everypath.specs.codex_process import Dead, Died, Relay, Serve, Serving, Take, codex_process
from everypath.specs.codex_replies import replies
from everypath.specs.codex_state import SUBAGENT, Stored, Unloaded, Wake
from everypath.specs.codex_thread import codex_thread

WORD = "\u00e9\u2028\U0001f600 "
"""Nearly any cut through it falls inside a character."""

ACCESS = {
    "read-only": ("on-request", "read-only", "readOnly"),
    "workspace": ("on-request", "workspace-write", "workspaceWrite"),
    "unrestricted": ("never", "danger-full-access", "dangerFullAccess"),
}
LEVELS = {name: level for level, (_, *names) in ACCESS.items() for name in names}
REFUSALS = {
    "busy": (-32001, "Server overloaded; retry later."),
    "locked": (-32600, "thread already has an active writer"),
    "refused": (-32600, "no"),
    "stale": (-32600, "no active turn to steer"),
    "unsupported": (-32601, "no such method"),
    "vanished": (-32600, "no rollout found for thread id"),
}


class ModelChild(Process):
    """A `Process` with no process in it, so that its own code splits the bytes."""

    def __init__(self, number, on_lines, on_output_closed, on_exit):
        self.pid, self.inbox, self.output, self.reaped = number, deque(), bytearray(), False
        self._on_lines, self._on_output_closed, self._on_exit = on_lines, on_output_closed, on_exit
        self._unfinished_line, self._tail = bytearray(), bytearray()

    def write(self, data):
        self.inbox.append(json.loads(data))

    def close_stdin(self):
        self.inbox.append(wire.CloseStdin(self.pid))

    def terminate(self):
        self.inbox.appendleft(wire.Terminate(self.pid))

    def kill(self):
        self.inbox.appendleft(wire.Kill(self.pid))

    def hand_over(self, size):
        chunk = bytes(self.output[:size])
        del self.output[:size]
        self._split(chunk)

    def reap(self):
        self.reaped = True
        self._on_output_closed(None)
        self._on_exit(1)


class ModelPeer:
    """`allowance` says how often the model may spend each thing. `chance` makes every choice."""

    def __init__(self, fork, announces, allowance):
        self.fork, self.announces, self.allowance, self.spent = fork, announces, Counter(allowance), set()
        self.children, self.processes = [], []
        self.threads = {"old": Unloaded(Stored("old", fork, announces, has_subagent=True))}
        self.threads[SUBAGENT] = Unloaded(Stored(SUBAGENT, fork, parent="old"))
        self.answers, self.texts, self.chance = [], {}, None
        self._asked, self._numbers = {}, count()

    def start(self, **callbacks):
        number = len(self.children)
        self.children.append(ModelChild(number, **callbacks))
        self.processes.append(Serving(number, self.fork))
        return self.children[-1]

    def heard(self):
        """How often the model has been given each message."""
        return Counter(message for thread in self.threads.values() for message in thread.stored.messages)

    def move(self):
        """Make one move. False if none is possible."""
        moves = []
        for child, state in zip(self.children, self.processes, strict=True):
            if child.inbox:
                moves += [(self._read, child)] * 4
            if child.output:
                moves += [(self._write, child)] * 4
            elif isinstance(state, Dead) and not child.reaped:
                moves.append((child.reap,))
            moves += self._acts(codex_process, self.processes, child.pid)
        for name in self.threads:
            moves += self._acts(codex_thread, self.threads, name)
        if moves:
            action, *arguments = self.chance.choice(moves)
            action(*arguments)
        return bool(moves)

    # Stepping the model

    def _acts(self, machine, states, key):
        results = (result for edge in machine.acts(states[key]) for result in edge.alternatives(states[key]))
        return [(self._apply, states, key, result) for result in results if self._affordable(result)]

    def _affordable(self, result):
        return all(self.allowance[event.what] > 0 for event in result if isinstance(event, Spend))

    def _step(self, machine, states, key, event, line=None):
        results = machine.select(states[key], event).alternatives(states[key], event)
        if results := list(filter(self._affordable, results)):
            self._apply(states, key, results[0] if self.chance.random() < 0.7 else self.chance.choice(results), line)

    def _apply(self, states, key, result, line=None):
        states[key], *events = result
        for event in events:
            match event:
                case Spend(what=what):
                    self.allowance[what] -= 1
                    self.spent.add(what)
                case Serve() | Take() | Wake():
                    self._step(codex_thread, self.threads, event.thread, event, line)
                case Died():
                    for name in self.threads:
                        self._step(codex_thread, self.threads, name, event)
                case Relay(said=said) | (wire.FromChild() as said):
                    for message in self._messages(said, line):
                        self.children[said.child].output += json.dumps(message, ensure_ascii=False).encode() + b"\n"

    def _write(self, child):
        child.hand_over(self.chance.choice([self.chance.randint(1, 200), len(child.output)]))

    def _read(self, child):
        line = child.inbox.popleft()
        if isinstance(line, wire.ToChild):
            self._step(codex_process, self.processes, child.pid, line)
        elif "method" not in line:
            asked, decision = self._asked[child.pid, line["id"]], line.get("result", {}).get("decision", "decline")
            self.answers.append((child.pid, line["id"], decision))
            answer = wire.Answer(child.pid, asked.request, asked.thread, asked.body, decision)
            self._step(codex_process, self.processes, child.pid, answer)
        elif "id" in line:
            request = self._request(child.pid, line["method"], line.get("params", {}))
            self._step(codex_process, self.processes, child.pid, wire.Send(child.pid, request), line)

    # Translating

    def _request(self, child, method, params):
        thread, message = params.get("threadId", ""), params.get("clientUserMessageId", "")
        if method == "thread/start":
            thread = f"new {next(self._numbers)}."
            self.threads[thread] = Unloaded(Stored(thread, self.fork, self.announces, saved=False))
        if params.get("input"):
            self.texts[message] = params["input"][0]["text"]
        to = (child, message, thread)
        match method:
            case "initialize":
                return wire.Initialize(*to)
            case "thread/unload":
                return wire.UnloadNow(*to) if thread in self.threads else wire.Probe(*to)
            case "thread/start" | "thread/resume":
                return wire.OpenThread(*to, LEVELS[params["sandbox"]], anew=method == "thread/start")
            case "thread/read":
                return wire.ReadParent(*to, thread)
            case "thread/turns/list":
                return wire.ListTurns(*to, None)
            case "thread/unsubscribe":
                return wire.Unsubscribe(*to)
            case "thread/goal/get":
                return wire.GetGoal(*to)
            case "thread/goal/set":
                return (wire.SetGoal if params["status"] == "active" else wire.PauseGoal)(*to)
            case "turn/start":
                return wire.StartTurn(*to, LEVELS.get(params.get("sandboxPolicy", {}).get("type")), bool(message))
            case "turn/steer":
                return wire.SteerTurn(*to, params["expectedTurnId"], message)
            case "turn/detachPendingInputForReplay":
                return wire.Detach(*to, params["expectedTurnId"], message)
            case "turn/interrupt":
                return wire.Interrupt(*to, params["turnId"] or None)
        return wire.Perform(*to)

    def _messages(self, said, line):
        def notification(method, **params):
            ids = {"threadId": getattr(said, "thread", None), "turnId": getattr(said, "turn", None)}
            return {"method": method, "params": ids | params}

        match said:
            case wire.Response(result=wire.Probed(fork=False)):
                yield _refusal(line, "unsupported")
            case wire.Response(result=Failure(cause=cause)):
                yield _refusal(line, cause)
            case wire.Response(result=result):
                yield {"id": line["id"], "result": self._result(result, line.get("params"))}
            case wire.Asked():
                self._asked[said.child, said.request] = said
                method = "item/commandExecution/requestApproval" if said.is_approval else "future/request"
                yield {"id": said.request} | notification(
                    method, command=said.body, availableDecisions=sorted(said.listed)
                )
            case wire.Resolved():
                yield notification("serverRequest/resolved", requestId=said.request)
            case wire.TurnStarted():
                yield notification("turn/started", turn={"id": said.turn})
            case wire.TurnCompleted():
                yield notification("turn/completed", turn={"id": said.turn, "status": said.status})
            case wire.FatalError():
                yield notification("error", willRetry=False, error={"message": "error"})
            case wire.Streamed(turn=None):
                yield notification("warning", message=WORD)
            case wire.Streamed():
                item = {"type": "agentMessage", "id": f"item {next(self._numbers)}", "text": ""}
                yield notification("item/started", item=item)
                yield notification("item/agentMessage/delta", itemId=item["id"], delta=WORD * 8)
            case wire.Echoed():
                turn = dict(self.threads[said.thread].stored.heard)[said.message]
                yield notification("item/completed", turnId=turn, item=_echo(said))
            case wire.GoalChanged():
                yield notification("thread/goal/updated", goal=_goal(said.active))
            case wire.ThreadIdle() | wire.Sighted(running=False):
                yield notification("thread/status/changed", status={"type": "idle"})
            case wire.Sighted():
                yield notification("thread/status/changed", status={"type": "active"})
            case wire.ThreadClosed():
                yield notification("thread/closed")

    def _result(self, reply, params):
        match reply:
            case wire.ThreadOpened():
                policy, _, sandbox = ACCESS[reply.access]
                access = {"approvalPolicy": policy, "approvalsReviewer": "user", "sandbox": {"type": sandbox}}
                return {"thread": {"id": reply.thread}, **access}
            case wire.ParentRead():
                return {"thread": {"id": reply.of, "parentThreadId": reply.parent}}
            case wire.TurnsListed():
                turns = [self._snapshot(reply, turn) for turn in reply.turns]
                return {"data": turns if params["sortDirection"] == "asc" else turns[::-1]}
            case wire.Unsubscribed():
                return {"status": "unsubscribed" if reply.loaded else "notLoaded"}
            case wire.GoalRead() | wire.GoalSet():
                return {"goal": _goal(reply.active)}
            case wire.TurnAccepted():
                return {"turn": {"id": reply.turn}}
            case wire.Detached():
                return {
                    "status": {"detached": "detachedForReplay", "applied": "applied"}.get(reply.result, "recording")
                }
        return {}

    def _snapshot(self, listed, turn):
        find = wire.FindTurn(listed.child, "", listed.thread, turn)
        _, *echoes, response = next(replies(self.threads[listed.thread], find))
        status = response.result.status.replace("running", "inProgress")
        return {"id": turn, "status": status, "items": list(map(_echo, echoes))}


def _refusal(line, cause):
    code, message = REFUSALS[cause]
    return {"id": line["id"], "error": {"code": code, "message": message}}


def _echo(echoed):
    return {"type": "userMessage", "id": echoed.message, "clientId": echoed.message}


def _goal(active):
    return {"status": "active" if active else "paused"}
