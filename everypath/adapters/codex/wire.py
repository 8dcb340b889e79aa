"""JSON-RPC as Codex speaks it: one object a line, with no `jsonrpc` member."""

from collections.abc import Callable
from functools import reduce
from operator import or_
from typing import Any

import msgspec
from msgspec import Raw, Struct

from everypath.adapters.codex import events
from everypath.adapters.codex.events import Event
from everypath.adapters.codex.notifications import has_event, parse_event
from everypath.adapters.codex.shapes import UNREADABLE, RequestId, decode_json, text_at

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

_NULL = Raw(b"null")
_ABSENT = Raw()


class RpcError(Struct, frozen=True):
    """The error of a response, in either direction."""

    code: int
    message: str
    data: Any = None


class Response(Struct, frozen=True):
    """Codex's answer to a request: an error, or else a result that is still JSON text."""

    id: RequestId
    result: Raw = _NULL
    error: RpcError | None = None


class ServerRequest(Struct, frozen=True):
    """A request that Codex waits on. Its parameters are still JSON text."""

    id: RequestId
    method: str
    params: Raw = _NULL


class _Envelope(Struct):
    id: RequestId | None = None
    method: str | None = None
    params: Raw = _NULL
    result: Raw = _ABSENT
    error: Any = None


_DELTAS = {
    "item/agentMessage/delta": events.TextDelta,
    "item/reasoning/summaryTextDelta": events.ReasoningDelta,
    "item/reasoning/textDelta": events.ReasoningDelta,
    "item/plan/delta": events.PlanDelta,
    "item/commandExecution/outputDelta": events.OutputDelta,
}

# Nearly every line is a delta, so these go from bytes to the public event in one call. A line with an id is no delta.
_DELTA_LINES = [
    msgspec.defstruct("DeltaLine", [("params", event), ("id", None, None)], tag_field="method", tag=method, gc=False)
    for method, event in _DELTAS.items()
]
_decode_delta: Callable[[bytes], Any] = msgspec.json.Decoder(reduce(or_, _DELTA_LINES)).decode
_decode_envelope = msgspec.json.Decoder(_Envelope, float_hook=float).decode
_encode = msgspec.json.Encoder().encode


def decode(line: bytes) -> Event | Response | ServerRequest | None:
    """What one line says, or None if it is not JSON-RPC. Never raises."""
    try:
        return _decode_delta(line).params  # type: ignore[no-any-return]
    except UNREADABLE:
        pass
    try:
        return _classify(_decode_envelope(line))
    except UNREADABLE:
        return None


def is_misread(event: events.UnknownEvent) -> bool:
    """Whether the client knows its method, but not in this shape."""
    return event.method in _DELTAS or has_event(event.method)


def _classify(message: _Envelope) -> Event | Response | ServerRequest | None:
    if message.id is None:
        return None if message.method is None else parse_event(message.method, decode_json(message.params))
    if message.method is not None:
        return ServerRequest(message.id, message.method, message.params)
    if message.error is not None:
        return Response(message.id, error=_parse_error(message.error))
    return Response(message.id, message.result) if message.result else None


def _parse_error(raw: Any) -> RpcError:
    try:
        return msgspec.convert(raw, RpcError)
    except msgspec.ValidationError:  # the request has failed all the same
        return RpcError(INTERNAL_ERROR, text_at(raw, "message") or str(raw), raw)


def encode_request(id: RequestId, method: str, params: object = None) -> bytes:
    return _call({"id": id, "method": method}, params)


def encode_notification(method: str, params: object = None) -> bytes:
    return _call({"method": method}, params)


def encode_result(id: RequestId, result: object) -> bytes:
    return _encode({"id": id, "result": result}) + b"\n"


def encode_error(id: RequestId, error: RpcError) -> bytes:
    return _encode({"id": id, "error": error}) + b"\n"


def encode_reply(id: RequestId, reply: object) -> bytes:
    """The line for what `Request.reply` gave, which is a result or an `RpcError`."""
    return encode_error(id, reply) if isinstance(reply, RpcError) else encode_result(id, reply)


def _call(message: dict[str, object], params: object) -> bytes:
    if params is not None:
        message["params"] = params
    return _encode(message) + b"\n"
