"""The requests that Codex makes of the application, and the reply on the wire for each answer (rule A14)."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import msgspec
from msgspec import field

from everypath.adapters.codex.answers import (
    Answer,
    Answers,
    FormContent,
    Grant,
    NetworkRule,
    RawResult,
    ToolResult,
    decision_of,
)
from everypath.adapters.codex.errors import InvalidAnswer
from everypath.adapters.codex.shapes import UNREADABLE, RequestId, Shape, decode_json, text_at, variant
from everypath.adapters.codex.wire import INVALID_PARAMS, METHOD_NOT_FOUND, RpcError, ServerRequest
from everypath.machines.approval import offered

_PLAIN_DECISIONS = frozenset({"accept", "acceptForSession", "decline", "cancel"})
_AMEND_EXECPOLICY = "acceptWithExecpolicyAmendment"
_COMMAND_DECISIONS = _PLAIN_DECISIONS | {_AMEND_EXECPOLICY, NetworkRule.decision}


class Request(Shape, frozen=True, kw_only=True):
    """Something that Codex asks and waits for. Two requests are equal if their ids, methods and `params` are."""

    _decisions: ClassVar[frozenset[str]] = frozenset({"accept", "decline"})

    id: RequestId
    method: str
    params: Any
    thread: str | None = field(default=None, name="threadId")
    turn: str | None = field(default=None, name="turnId")
    item: str | None = field(default=None, name="itemId")

    def __hash__(self) -> int:
        return hash((self.id, self.method, self.item))

    @property
    def listed(self) -> frozenset[str]:
        """The decisions that Codex itself puts forward, or that the request's kind has."""
        return self._decisions

    @property
    def offered(self) -> frozenset[str]:
        """The decisions that may be given (rule A11). `decline` is always one."""
        return offered(self.listed, is_approval=isinstance(self, Approval))

    def reply(self, answer: Answer) -> Any:
        """The JSON-RPC result, or the `RpcError`, that gives this answer. Raises `InvalidAnswer` if it does not fit."""
        decision = decision_of(answer)
        if decision not in self.offered:
            raise InvalidAnswer(f"{type(self).__name__} offers {', '.join(sorted(self.offered))}; not {decision!r}")
        return self._reply(answer)

    def _reply(self, answer: Answer) -> Any:
        raise NotImplementedError

    def _expect[A](self, answer: Answer, kind: type[A]) -> A:
        """The answer with its data checked and made plain, so that it is sure to encode."""
        if not isinstance(answer, kind):
            wanted = "the name of a decision" if kind is str else f"{kind.__name__}(...)"
            raise InvalidAnswer(f"{type(self).__name__} takes {wanted} here, not {answer!r}")
        if kind is str:
            return answer
        try:
            return msgspec.json.decode(msgspec.json.encode(answer, enc_hook=_as_dict), type=kind)
        except (TypeError, ValueError, *UNREADABLE) as error:
            raise InvalidAnswer(f"{kind.__name__} holds data that does not fit: {error}") from None


class Approval(Request, frozen=True, kw_only=True):
    """Codex asks for leave to do something."""

    _decisions = _PLAIN_DECISIONS

    reason: str | None = None


class CommandApproval(Approval, frozen=True, kw_only=True):
    """May this command run? `network` has the `host` and the `protocol` if it is the network that it wants."""

    command: str | None = None
    cwd: str | None = None
    kind: str = "command"
    network: Any = field(default=None, name="networkApprovalContext")
    additional_permissions: Any = None
    proposed_execpolicy_amendment: tuple[str, ...] | None = None
    proposed_network_policy_amendments: tuple[NetworkRule, ...] | None = None
    available_decisions: tuple[Any, ...] | None = None

    @property
    def listed(self) -> frozenset[str]:
        return _COMMAND_DECISIONS.intersection(map(variant, self._choices()))

    @property
    def network_rules(self) -> tuple[NetworkRule, ...]:
        """The rules that can be given as the answer."""
        rules = (_network_rule(choice) for choice in self._choices())
        return tuple(rule for rule in rules if rule is not None)

    def _choices(self) -> Sequence[Any]:
        """The decisions in their wire form."""
        if self.available_decisions is not None:
            return self.available_decisions
        choices: list[Any] = list(_PLAIN_DECISIONS)
        if self.proposed_execpolicy_amendment:
            choices.append({_AMEND_EXECPOLICY: {"execpolicy_amendment": list(self.proposed_execpolicy_amendment)}})
        return choices + [_network_choice(rule) for rule in self.proposed_network_policy_amendments or ()]

    def _reply(self, answer: Answer) -> Any:
        if isinstance(answer, str) and answer in _PLAIN_DECISIONS:
            return {"decision": answer}
        if decision_of(answer) == NetworkRule.decision:
            # The name alone does not say whether the host is allowed or denied.
            rule = self._expect(answer, NetworkRule)
            if rule not in self.network_rules:
                raise InvalidAnswer(f"CommandApproval offers {self.network_rules}; not {rule!r}")
            return {"decision": _network_choice(rule)}
        name = self._expect(answer, str)
        return {"decision": next((choice for choice in self._choices() if variant(choice) == name), name)}


class FileChangeApproval(Approval, frozen=True, kw_only=True):
    """May this patch be applied? Its diffs are in the `FileChange` whose id is `item`."""

    grant_root: str | None = None

    def _reply(self, answer: Answer) -> Any:
        return {"decision": self._expect(answer, str)}


class PermissionsRequest(Approval, frozen=True, kw_only=True):
    """May the agent have these permissions? `accept` grants all for the turn; a `Grant` can give a part."""

    _decisions = _PLAIN_DECISIONS - {"cancel"}

    permissions: dict[str, Any]
    cwd: str | None = None

    def _reply(self, answer: Answer) -> Any:
        if isinstance(answer, str):
            permissions = {} if answer == "decline" else self.permissions
            answer = Grant(permissions, "session" if answer == "acceptForSession" else "turn")
        grant = self._expect(answer, Grant)
        return {"permissions": grant.permissions, "scope": grant.scope}


class Option(Shape, frozen=True, kw_only=True):
    """A suggested answer to a question."""

    label: str
    description: str = ""


class Question(Shape, frozen=True, kw_only=True):
    """A question for the user. With `allows_other`, the answer need not be one of the options."""

    id: str
    text: str = field(name="question")
    header: str = ""
    options: tuple[Option, ...] | None = None
    allows_other: bool = field(default=False, name="isOther")
    is_secret: bool = False


class UserInputRequest(Request, frozen=True, kw_only=True):
    """The agent has questions. Answer with `Answers`."""

    questions: tuple[Question, ...]

    def _reply(self, answer: Answer) -> Any:
        given = {} if answer == "decline" else self._expect(answer, Answers).answers
        asked = [question.id for question in self.questions]
        if strays := sorted(given.keys() - asked):
            raise InvalidAnswer(f"the questions have the ids {asked}; not {strays}")
        return {"answers": {id: {"answers": [one] if isinstance(one, str) else one} for id, one in given.items()}}


class ElicitationRequest(Request, frozen=True, kw_only=True):
    """An MCP server wants consent, a form filled in (answer with `FormContent`), or a visit to `url`."""

    _decisions = _PLAIN_DECISIONS - {"acceptForSession"}

    server: str = field(name="serverName")
    mode: str = "form"
    message: str = ""
    schema: Any = field(default=None, name="requestedSchema")
    url: str | None = None
    meta: Any = field(default=None, name="_meta")

    def _reply(self, answer: Answer) -> Any:
        if answer == "accept" and self.schema is not None:
            answer = FormContent({})
        if isinstance(answer, str):
            return {"action": answer, "content": None}
        content = self._expect(answer, FormContent).content
        required = self.schema.get("required") if isinstance(self.schema, dict) else None
        if missing := [name for name in required or () if name not in content]:
            raise InvalidAnswer(f"the form needs FormContent(...) with {missing}")
        return {"action": "accept", "content": content}


class ToolCallRequest(Request, frozen=True, kw_only=True):
    """The agent calls a tool that the application provides. Answer with a `ToolResult`."""

    item: str | None = field(default=None, name="callId")
    tool: str
    namespace: str | None = None
    arguments: Any = None

    def _reply(self, answer: Answer) -> Any:
        if answer == "decline":
            answer = ToolResult("The application declined this call.", success=False)
        result = self._expect(answer, ToolResult)
        content = [{"type": "inputText", "text": result.content}] if isinstance(result.content, str) else result.content
        return {"contentItems": content, "success": result.success}


class UnknownRequest(Request, frozen=True, kw_only=True):
    """A request of a method that has no class here, or whose shape has changed. Answer with a `RawResult`."""

    def _reply(self, answer: Answer) -> Any:
        if answer != "decline":
            return self._expect(answer, RawResult).result
        if self.method in _KINDS:
            return RpcError(INVALID_PARAMS, f"the client cannot read the parameters of {self.method}")
        return RpcError(METHOD_NOT_FOUND, f"the client does not handle {self.method}")


_KINDS: dict[str, type[Request]] = {
    "item/commandExecution/requestApproval": CommandApproval,
    "item/fileChange/requestApproval": FileChangeApproval,
    "item/permissions/requestApproval": PermissionsRequest,
    "item/tool/requestUserInput": UserInputRequest,
    "mcpServer/elicitation/request": ElicitationRequest,
    "item/tool/call": ToolCallRequest,
}


def parse_request(message: ServerRequest) -> Request:
    """The typed form of any request. Never raises."""
    params = None
    try:
        params = decode_json(message.params)
        if isinstance(params, dict) and (kind := _KINDS.get(message.method)):
            return msgspec.convert(params | {"id": message.id, "method": message.method, "params": params}, kind)
    except UNREADABLE:
        pass
    thread, turn, item = (text_at(params, key) for key in ("threadId", "turnId", "itemId"))
    return UnknownRequest(id=message.id, method=message.method, params=params, thread=thread, turn=turn, item=item)


def _network_choice(rule: NetworkRule) -> dict[str, Any]:
    return {rule.decision: {"network_policy_amendment": {"host": rule.host, "action": rule.action}}}


def _network_rule(choice: Any) -> NetworkRule | None:
    try:
        return msgspec.convert(choice[NetworkRule.decision]["network_policy_amendment"], NetworkRule)
    except TypeError, KeyError, msgspec.ValidationError:
        return None


def _as_dict(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"{type(value).__name__} is not JSON")
    return dict(value)
