import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import Raw

from everypath.adapters.codex import events, items, responses, wire
from everypath.adapters.codex.errors import ProtocolError

RECORDED = Path(__file__).with_name("recorded_events.jsonl").read_bytes().splitlines()
IDS = {"threadId": "th", "turnId": "tu"}
OURS = {"thread": "th", "turn": "tu"}


def decode(**message):
    return wire.decode(json.dumps(message).encode())


def event(method, **params):
    return decode(method=method, params=params)


def item(**fields):
    return event("item/completed", **IDS, item={"id": "i", **fields}).item


def raw(**result):
    return Raw(json.dumps(result).encode())


@pytest.mark.parametrize("line", RECORDED, ids=range(len(RECORDED)))
def test_what_real_codex_sent_has_a_class(line):
    decoded = wire.decode(line)
    assert decoded.thread == json.loads(line)["params"].get("threadId")
    assert not isinstance(decoded, events.UnknownEvent)
    assert not isinstance(getattr(decoded, "item", None), items.UnknownItem)


@pytest.mark.parametrize(
    ("method", "kind"),
    [
        ("item/agentMessage/delta", events.TextDelta),
        ("item/reasoning/summaryTextDelta", events.ReasoningDelta),
        ("item/reasoning/textDelta", events.ReasoningDelta),
        ("item/plan/delta", events.PlanDelta),
        ("item/commandExecution/outputDelta", events.OutputDelta),
    ],
)
def test_a_delta_decodes_in_any_order_of_members(method, kind):
    params = {"new": [1], "delta": "a\u2028b", "itemId": "i", **IDS}
    assert decode(params=params, jsonrpc="2.0", method=method) == kind(**OURS, item="i", text="a\u2028b")
    assert isinstance(decode(id=0, method=method, params=params), wire.ServerRequest)


@pytest.mark.parametrize(
    "line",
    [b"", b"\x1b[32mhello", b"12", b"[]", b"{}", b'{"id":1}', b'{"method":"a","par', b'{"method":"\xff"}', b"[" * 9999],
    ids=range(9),
)
def test_a_line_that_is_not_json_rpc_is_none(line):
    assert wire.decode(line) is None


def test_crlf_and_a_huge_number_lose_nothing():
    assert wire.decode(b'{"method":"new","params":[1e999]}\r').params == [float("inf")]


@pytest.mark.parametrize("id", [0, "0", "53", -1, 2**63 - 1])
def test_an_id_keeps_its_value_and_type(id):
    request = decode(id=id, method="any", params={"a": 1})
    assert (request.method, json.loads(bytes(request.params))) == ("any", {"a": 1})
    assert json.loads(wire.encode_reply(request.id, {})) == {"id": id, "result": {}}


def test_responses():
    assert decode(id=1, result=None) == wire.Response(1, Raw(b"null"))
    assert decode(id=1, result=[], error=None) == wire.Response(1, Raw(b"[]"))
    assert decode(id=1, error={"code": -32001, "message": "busy", "data": 2}).error == wire.RpcError(-32001, "busy", 2)
    assert decode(id=1, error="odd").error.message == "odd"


def test_encoding_gives_one_line():
    assert wire.encode_request(1, "m", {"text": "a\nb"}) == b'{"id":1,"method":"m","params":{"text":"a\\nb"}}\n'
    assert wire.encode_notification("initialized") == b'{"method":"initialized"}\n'
    assert wire.decode(wire.encode_reply("x", wire.RpcError(1, "no"))).error == wire.RpcError(1, "no")


def test_no_oddity_hides_an_event_that_steers_the_client():
    error = {"message": "boom", "codexErrorInfo": {"newKind": {}}, "additionalDetails": 7}
    turn = {"id": "tu", "status": {"newStatus": {}}, "items": [5, {"type": "agentMessage"}], "error": error}
    failure = events.Failure(message="boom", kind="newKind", raw=error)
    assert event("turn/started", threadId="th", turn=turn) == events.TurnStarted(**OURS)
    completed = event("turn/completed", threadId="th", turn=turn)
    assert completed == events.TurnCompleted(**OURS, status="newStatus", error=failure)
    assert event("error", **IDS, willRetry=False, error="plain").error.message == "plain"
    changed = event("thread/status/changed", threadId="th", status={"type": "new", "activeFlags": [{"flag": 1}]})
    assert changed == events.ThreadStatusChanged(thread="th", status="new", flags=("flag",))
    assert event("serverRequest/resolved", requestId="0") == events.RequestResolved(request_id="0")


@pytest.mark.parametrize("method", ["future/event", "item/agentMessage/delta", "turn/diff/updated"])
def test_an_unknown_method_or_shape_keeps_its_data_and_its_address(method):
    assert event(method, **IDS, delta=5) == events.UnknownEvent(**OURS, method=method, params={**IDS, "delta": 5})


@pytest.mark.parametrize("type", ["futureItem", "agentMessage"])
def test_an_unknown_item_type_or_shape_keeps_its_data(type):
    assert item(type=type, text=5) == items.UnknownItem(id="i", type=type, raw={"id": "i", "type": type, "text": 5})


def test_items():
    message = item(type="userMessage", clientId="c", content=[{"type": "text", "text": "hi"}, {"type": "future"}])
    assert (message.client_id, message.text) == ("c", "hi")
    change = {"path": "a", "diff": "+x", "kind": {"type": "update", "move_path": "b"}}
    (change,) = item(type="fileChange", status="new", changes=[change]).changes
    assert (change.kind, change.moved_to, change.diff) == ("update", "b", "+x")
    assert item(type="reasoning", summary=["s"]) == items.Reasoning(id="i", summary=("s",))
    assert item(type="webSearch", query="q") == items.WebSearch(id="i", query="q")
    assert item(type="mcpToolCall", server="s", tool="t", status="failed").server == "s"
    assert item(type="dynamicToolCall", tool="t", status="completed", contentItems=[1]).content == (1,)


def test_a_plan():
    updated = event("turn/plan/updated", **IDS, plan=[{"step": "read", "status": "pending"}])
    assert updated.steps == (events.PlanStep(step="read", status="pending"),)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "type", "status", "error", "x"]), inner)
    ),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(RECORDED), st.data())
def test_a_notification_with_any_field_changed_is_still_an_event(line, data):
    message = json.loads(line)
    message["params"][data.draw(st.sampled_from(sorted(message["params"])))] = data.draw(JSON)
    assert isinstance(decode(**message), events.Event)


def test_views_read_past_what_they_do_not_know():
    thread = {"id": "th", "status": {"type": "idle"}, "turns": [{"items": 5}]}
    opened = responses.opened_thread(raw(thread=thread, approvalPolicy={"granular": {}}, sandbox={"type": "readOnly"}))
    assert opened == responses.OpenedThread("th", "idle", "granular", "unknown", "readOnly")
    assert responses.thread_info(raw(thread=thread)).status == "idle"
    assert responses.started_turn(raw(turn={"id": "tu", "items": 5})) == "tu"
    turn = {"id": "tu", "status": "new", "error": {"message": "boom"}, "items": [{"type": "new", "id": "i"}]}
    page = responses.turn_page(raw(data=[turn], nextCursor="next"))
    (turn,) = page.turns
    assert (page.cursor, turn.status, turn.error.message, turn.items[0].type) == ("next", "new", "boom", "new")


def test_a_result_without_what_is_needed_names_the_method_and_the_field():
    with pytest.raises(ProtocolError, match=r"turn/start.*`id`"):
        responses.started_turn(raw(turn={}))
