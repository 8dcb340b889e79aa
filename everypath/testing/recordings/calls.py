"""From the client's lines back to the machines' requests. Their answers go through the adapter's own exchanges."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from everypath.adapters.codex import wire as rpc
from everypath.adapters.codex.directory import Directory, Order
from everypath.adapters.codex.exchanges import _ACCESS, Refused, exchange
from everypath.adapters.codex.failures import classify
from everypath.adapters.codex.responses import TurnSnapshot
from everypath.adapters.codex.shapes import decode_json, text_at, variant
from everypath.adapters.codex.translation import echoes
from everypath.checker.conformance import Uncovered
from everypath.machines import wire
from everypath.machines.terms import Access, Failure
from everypath.runtime.values import replace
from everypath.testing.recordings.model import COMPACTION, NAMELESS, THREAD

OPENING = ("thread/start", "thread/fork")
HISTORY = "thread/turns/list"
_HARMLESS = ("/list", "/read", "/get", "/search", "thread/name/set", "thread/backgroundTerminals/clean")
_CLIENTS_FAULT = (
    *("Invalid request", "invalid thread id", "invalid session id", "must not be empty", "Not initialized"),
    *("requires experimentalApi", "input is not allowed", "cannot steer a", "ActiveTurnNotSteerable"),
)


class Call(msgspec.Struct, eq=False):
    """A request that has no response yet. Its turn and message have the recording's own ids."""

    child: int
    method: str
    params: dict[str, Any]
    line: int

    @property
    def thread(self) -> str | None:
        return None if self.method in OPENING else text_at(self.params, "threadId")

    @property
    def level(self) -> Access | None:
        """The access level that it asks for, if its settings are those of one."""
        policy, box = self.params.get("approvalPolicy"), self.params.get("sandbox", self.params.get("sandboxPolicy"))
        return next((level for level, has in _ACCESS.items() if policy == has[0] and variant(box) in has[1:]), None)

    @property
    def leaves_the_levels(self) -> bool:
        settings = self.params.keys() & {"approvalPolicy", "sandboxPolicy"}
        return self.level is None and (bool(settings) or self.method != "turn/start")

    def request(self) -> wire.Request | None:
        """None if it changes nothing that the model has. Raises `Uncovered` if the model has no such move."""
        params, to = self.params, (self.child, "", THREAD)
        message = text_at(params, "clientUserMessageId") or NAMELESS
        match self.method:
            case "thread/start" | "thread/fork" | "thread/resume":
                return wire.OpenThread(*to, self.level, anew=self.method in OPENING)  # type: ignore[arg-type]
            case "thread/read":
                return wire.ReadParent(*to, THREAD)
            case "thread/unsubscribe":
                return wire.Unsubscribe(*to)
            case "thread/unload":
                return wire.UnloadNow(*to)
            case "turn/start":
                return wire.StartTurn(self.child, message, THREAD, self.level, bool(params.get("input")))
            case "thread/compact/start":
                return wire.StartTurn(self.child, COMPACTION, THREAD, None, False)
            case "turn/steer":
                return wire.SteerTurn(*to, text_at(params, "expectedTurnId") or "", message)
            case "turn/detachPendingInputForReplay":
                return wire.Detach(*to, text_at(params, "expectedTurnId") or "", message)
            case "turn/interrupt":
                return wire.Interrupt(*to, text_at(params, "turnId") or None)
            case "thread/goal/get":
                return wire.GetGoal(*to)
            case "thread/goal/set" if params.get("status") == "active":
                return wire.SetGoal(*to)
            case "thread/goal/set" if params.get("status") == "paused" and not params.get("objective"):
                return wire.PauseGoal(*to)
        if self.method.endswith(_HARMLESS):
            return None
        raise Uncovered(f"the model has no request like this {self.method}")

    def answer(self, request: wire.Request, response: rpc.Response) -> list[wire.FromChild]:
        """What the machines would hear of this response. Nothing, if they would have to ask for more."""
        if response.error and any(phrase in response.error.message for phrase in _CLIENTS_FAULT):
            failure = classify(self.method, response.error)
            if failure.cause != "unsupported":
                raise Uncovered(f"the model's client makes no such mistake: {failure.detail}")
        directory = Directory()
        method = self.method if request.run == COMPACTION else ""
        order = Order(directory.entry(THREAD), {}, {}, method=method, params={})
        # With another level, the exchange might go on to ask for the user's settings.
        asked = replace(request, access="read-only") if type(request) is wire.OpenThread else request
        steps = exchange(asked, directory, lambda run: order)
        next(steps)
        result: wire.Reply | Failure | None
        try:
            if response.error:
                steps.throw(Refused(classify(self.method, response.error)))
            else:
                steps.send(self._newest_first(response.result) if self.method == HISTORY else response.result)
            return []
        except StopIteration as end:
            result = end.value
        except Refused as refusal:
            result = refusal.failure
        return [*self._listed(result), wire.Response(self.child, request, result)]

    def _newest_first(self, result: msgspec.Raw) -> msgspec.Raw:
        """The client always lists so. From the other end, only a whole list says what is missing."""
        page = decode_json(result)
        if self.params.get("sortDirection") == "asc":
            with suppress(TypeError, KeyError):
                page["data"].reverse()
        return msgspec.Raw(msgspec.json.encode(page))

    def _listed(self, result: object) -> Iterator[wire.Echoed]:
        if isinstance(result, wire.TurnFound) and isinstance(result.snapshot, TurnSnapshot):
            yield from echoes(result.snapshot.items, self.child, THREAD)


def decision(answer: rpc.Response) -> str:
    return text_at(decode_json(answer.result), "decision") or ""
