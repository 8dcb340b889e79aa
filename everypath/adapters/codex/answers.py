"""Answers that carry data. Every other answer is just the name of a decision, such as `"accept"`."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

from msgspec import Struct

from everypath.adapters.codex.errors import InvalidAnswer


class DataAnswer(Struct, frozen=True):
    """An acceptance together with what was asked for."""

    decision: ClassVar[str] = "accept"


class Answers(DataAnswer, frozen=True):
    """For a `UserInputRequest`: by question id, the answer or answers."""

    answers: Mapping[str, str | Sequence[str]]


class FormContent(DataAnswer, frozen=True):
    """For an `ElicitationRequest`: the filled-in form."""

    content: Mapping[str, Any]


class ToolResult(DataAnswer, frozen=True):
    """For a `ToolCallRequest`: text, or content items such as `{"type": "inputImage", "imageUrl": ...}`."""

    content: str | Sequence[Mapping[str, Any]]
    success: bool = True


class RawResult(DataAnswer, frozen=True):
    """For an `UnknownRequest`: the JSON-RPC result, sent as it is."""

    result: Any


class Grant(Struct, frozen=True):
    """For a `PermissionsRequest`: the part of its `permissions` that is granted, and for how long."""

    permissions: Mapping[str, Any]
    scope: Literal["turn", "session"] = "turn"

    @property
    def decision(self) -> str:
        return "acceptForSession" if self.scope == "session" else "accept"


class NetworkRule(Struct, frozen=True):
    """For a `CommandApproval`: a lasting rule for a host, one of the request's `network_rules`."""

    decision: ClassVar[str] = "applyNetworkPolicyAmendment"

    host: str
    action: str


Answer = str | Answers | FormContent | ToolResult | RawResult | Grant | NetworkRule


def decision_of(answer: Answer) -> str:
    """The name of the decision that an answer makes."""
    if not isinstance(answer, Answer):
        raise InvalidAnswer(
            f"an answer is a decision such as 'accept' or 'decline', or an answer object, not {answer!r}"
        )
    return answer if isinstance(answer, str) else answer.decision
