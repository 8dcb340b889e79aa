import json
from types import MappingProxyType

import pytest
from codex_probe import play

from everypath.adapters.codex import wire
from everypath.adapters.codex.answers import Answers, FormContent, Grant, NetworkRule, RawResult, ToolResult
from everypath.adapters.codex.errors import InvalidAnswer
from everypath.adapters.codex.requests import UnknownRequest, parse_request
from everypath.testing import ScriptedModel, call, say, shell


def request(method, **params):
    params = {"threadId": "th", "turnId": "tu", "itemId": "it", **params}
    return parse_request(wire.decode(json.dumps({"id": "7", "method": method, "params": params}).encode()))


def command(**params):
    return request("item/commandExecution/requestApproval", command="ls", **params)


def network(action):
    return {"applyNetworkPolicyAmendment": {"network_policy_amendment": {"host": "example.org", "action": action}}}


AMENDMENT = {"acceptWithExecpolicyAmendment": {"execpolicy_amendment": ["ls"]}}
WANTED = {"network": {"enabled": True}}
PLAIN = {"accept", "acceptForSession", "decline", "cancel"}
OPTIONS = [{"label": "red", "description": "warm"}, {"label": "blue", "description": "cool"}]
QUESTIONS = [{"id": "q", "header": "Colour", "question": "Which?", "options": OPTIONS}]

COMMAND = command(availableDecisions=["accept", AMENDMENT, "cancel"])
NETWORK = command(availableDecisions=["accept", network("allow"), network("deny")])
FILES = request("item/fileChange/requestApproval")
PERMISSIONS = request("item/permissions/requestApproval", permissions=WANTED)
INPUT = request("item/tool/requestUserInput", questions=QUESTIONS)
CONSENT = request("mcpServer/elicitation/request", serverName="s", requestedSchema={"properties": {}})
FORM = request("mcpServer/elicitation/request", serverName="s", requestedSchema={"required": ["name"]})
TOOL = request("item/tool/call", callId="it", tool="t", arguments={})
UNKNOWN = request("future/request")


def tool_reply(text, success):
    return {"contentItems": [{"type": "inputText", "text": text}], "success": success}


REPLIES = [
    (COMMAND, "decline", {"decision": "decline"}),
    (COMMAND, "acceptForSession", {"decision": "acceptForSession"}),
    (COMMAND, "acceptWithExecpolicyAmendment", {"decision": AMENDMENT}),
    (command(proposedExecpolicyAmendment=["ls"]), "acceptWithExecpolicyAmendment", {"decision": AMENDMENT}),
    (NETWORK, NetworkRule("example.org", "deny"), {"decision": network("deny")}),
    (FILES, "decline", {"decision": "decline"}),
    (FILES, "cancel", {"decision": "cancel"}),
    (PERMISSIONS, "decline", {"permissions": {}, "scope": "turn"}),
    (PERMISSIONS, "accept", {"permissions": WANTED, "scope": "turn"}),
    (PERMISSIONS, "acceptForSession", {"permissions": WANTED, "scope": "session"}),
    (PERMISSIONS, Grant({}, "session"), {"permissions": {}, "scope": "session"}),
    (INPUT, "decline", {"answers": {}}),
    (INPUT, Answers({"q": "red"}), {"answers": {"q": {"answers": ["red"]}}}),
    (INPUT, Answers(MappingProxyType({"q": ("red", "blue")})), {"answers": {"q": {"answers": ["red", "blue"]}}}),
    (FORM, "decline", {"action": "decline", "content": None}),
    (FORM, "cancel", {"action": "cancel", "content": None}),
    (FORM, FormContent({"name": "x"}), {"action": "accept", "content": {"name": "x"}}),
    (CONSENT, "accept", {"action": "accept", "content": {}}),
    (TOOL, "decline", tool_reply("The application declined this call.", False)),
    (TOOL, ToolResult("4"), tool_reply("4", True)),
    (UNKNOWN, RawResult([1]), [1]),
]


@pytest.mark.parametrize(("asked", "answer", "result"), REPLIES)
def test_a14_every_kind_has_a_typed_answer_and_a_refusal(asked, answer, result):
    assert (asked.thread, asked.turn, asked.item) == ("th", "tu", "it")
    assert json.loads(wire.encode_reply(asked.id, asked.reply(answer))) == {"id": "7", "result": result}


def test_a14_an_unknown_method_or_shape_is_refused_with_an_error():
    assert UNKNOWN.reply("decline").code == wire.METHOD_NOT_FOUND
    for odd in (command(cwd=5), parse_request(wire.ServerRequest(0, COMMAND.method))):
        assert isinstance(odd, UnknownRequest)
        assert odd.reply("decline").code == wire.INVALID_PARAMS


@pytest.mark.parametrize(
    ("asked", "listed", "offered"),
    [
        (COMMAND, {"accept", "cancel", *AMENDMENT}, {*PLAIN, *AMENDMENT}),
        (command(availableDecisions=["cancel"]), {"cancel"}, {"cancel", "decline"}),
        (command(availableDecisions=[{"future": {}}]), set(), {"decline"}),
        (command(availableDecisions=[]), set(), {"decline"}),
        (command(), PLAIN, PLAIN),
        (FILES, PLAIN, PLAIN),
        (PERMISSIONS, PLAIN - {"cancel"}, PLAIN - {"cancel"}),
        (FORM, PLAIN - {"acceptForSession"}, PLAIN - {"acceptForSession"}),
        *((asked, {"accept", "decline"}, {"accept", "decline"}) for asked in (INPUT, TOOL, UNKNOWN)),
    ],
)
def test_a11_what_is_listed_and_what_is_offered(asked, listed, offered):
    assert (asked.listed, asked.offered) == (listed, offered)


@pytest.mark.parametrize(
    ("asked", "answer", "cause"),
    [
        (COMMAND, True, "not True"),
        (COMMAND, None, "not None"),
        (COMMAND, "yes", "offers accept, "),
        (COMMAND, ToolResult("x"), "takes the name of a decision"),
        (NETWORK, "applyNetworkPolicyAmendment", "takes NetworkRule"),
        (NETWORK, NetworkRule("other.example.org", "allow"), "not NetworkRule"),
        (INPUT, "accept", "takes Answers"),
        (INPUT, Answers({"typo": "x"}), "typo"),
        (INPUT, Answers({"q": 5}), "does not fit"),
        (FORM, "accept", "name"),
        (FORM, FormContent({"name": object()}), "object is not JSON"),
        (PERMISSIONS, Grant({}, "always"), "always"),
        (TOOL, ToolResult(4), "does not fit"),
        (UNKNOWN, "accept", "takes RawResult"),
    ],
)
def test_an_answer_that_does_not_fit_is_a_clear_error(asked, answer, cause):
    with pytest.raises(InvalidAnswer, match=cause):
        asked.reply(answer)


def test_requests_that_differ_in_any_parameter_are_unequal():
    assert command(future=1) == command(future=1) != command(future=2)


@pytest.mark.parametrize("answer", ["accept", "acceptForSession", "acceptWithExecpolicyAmendment", "decline", "cancel"])
def test_real_codex_honours_every_offered_decision(tmp_path, answer):
    codex = play(ScriptedModel(shell("touch made", escalate=True), say("done")), tmp_path, answer=answer)
    assert answer in codex.requests[0].offered
    assert (tmp_path / "made").exists() == answer.startswith("accept")
    assert codex.completed.status == ("interrupted" if answer == "cancel" else "completed")


def test_real_codex_passes_answers_to_the_model(tmp_path):
    model = ScriptedModel(call("request_user_input", {"questions": QUESTIONS}), say("done"))
    plan_mode = {"collaborationMode": {"mode": "plan", "settings": {"model": "gpt-5.5"}}}
    codex = play(model, tmp_path, plan_mode, answer=Answers({"q": "blue"}))
    assert codex.requests[0].questions[0].text == "Which?"
    assert "blue" in model.requests[1].tool_outputs[0]


def test_real_codex_passes_a_tool_result_to_the_model(tmp_path):
    model = ScriptedModel(call("add", {"a": 2}), say("done"))
    tool = {"type": "function", "name": "add", "description": "Adds.", "inputSchema": {"type": "object"}}
    codex = play(model, tmp_path, answer=ToolResult("four"), dynamicTools=[tool])
    assert codex.requests[0].arguments == {"a": 2}
    assert model.requests[1].tool_outputs == ["four"]


@pytest.mark.parametrize("answer", ["accept", "decline"])
def test_real_codex_grants_permissions_only_when_accepted(tmp_path, answer):
    ask = call(
        "request_permissions", {"reason": "to write", "permissions": {"file_system": {"write": [str(tmp_path)]}}}
    )
    model = ScriptedModel(ask, shell("touch made"), say("done"), config={"features.request_permissions_tool": True})
    assert play(model, tmp_path, answer=answer).requests[0].reason == "to write"
    assert (tmp_path / "made").exists() == (answer == "accept")
