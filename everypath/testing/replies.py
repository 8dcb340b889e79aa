"""What a scripted model can answer, as the events of the Responses API that Codex reads."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

FOREVER = float("inf")

type Step = dict[str, Any] | float
"""An event to stream, or seconds to wait."""


@dataclass(frozen=True)
class Reply:
    """One answer of the model. It can be used any number of times: each use makes new ids."""

    steps: Callable[[], Iterator[Step]]
    http_error: tuple[int, str] | None = None


def say(text: str, *, delay: float = 0, phase: str | None = None) -> Reply:
    """A message, streamed a word at a time with `delay` seconds between. `phase` is `commentary` or `final_answer`."""

    def steps() -> Iterator[Step]:
        message = _message(phase)
        yield from _stream(message, text, delay)
        yield _done(message | {"content": [{"type": "output_text", "text": text}]})

    return Reply(steps)


def hang(text: str = "Working") -> Reply:
    """The start of a message, then silence until Codex hangs up."""

    def steps() -> Iterator[Step]:
        yield from _stream(_message(None), text, 0)
        yield FOREVER

    return Reply(steps)


def call(name: str, arguments: Mapping[str, Any] | None = None, *, namespace: str | None = None) -> Reply:
    """A call of any function tool. After a tool call Codex asks the model again, so script one more reply."""
    item = {"type": "function_call", "name": name, "arguments": json.dumps(dict(arguments or {}))}
    return _tool_call(item if namespace is None else item | {"namespace": namespace})


def shell(command: str, *, escalate: bool = False, yield_after: float = 30) -> Reply:
    """A shell command. `escalate` asks to run it outside the sandbox, which takes an approval.

    After `yield_after` seconds the turn goes on and leaves the command running.
    """
    arguments: dict[str, Any] = {"cmd": command, "yield_time_ms": round(yield_after * 1000)}
    if escalate:
        arguments |= {"sandbox_permissions": "require_escalated", "justification": "Run this outside the sandbox?"}
    return call("exec_command", arguments)


def patch(change: str | Mapping[str, str]) -> Reply:
    """A file change: files to write, as a mapping of path to content, or a whole patch in Codex's own format."""
    if not isinstance(change, str):
        files = "".join(_added_file(path, content) for path, content in change.items())
        change = f"*** Begin Patch\n{files}*** End Patch\n"
    return _tool_call({"type": "custom_tool_call", "name": "apply_patch", "input": change})


def fail(message: str = "scripted failure", *, retry: bool = False, status: int | None = None) -> Reply:
    """A failure that ends the turn or, with `retry`, makes Codex ask again.

    With `status` it is an HTTP error, and Codex decides by the status whether to ask again.
    """
    if retry and status is not None:
        raise ValueError("give `retry` or `status`, not both: Codex decides by the status whether to retry")
    error = {"code": "server_error" if retry else "invalid_prompt", "message": message}
    event: Step = {"type": "response.failed", "response": {"id": "failed", "error": error}}
    return Reply(lambda: iter([event]), None if status is None else (status, message))


def together(*replies: Reply) -> Reply:
    """Several replies as one, such as a remark and two tool calls."""
    if any(reply.http_error for reply in replies):
        raise ValueError("an HTTP error is a whole reply, and cannot be part of one")
    return Reply(lambda: (step for reply in replies for step in reply.steps()))


def _message(phase: str | None) -> dict[str, Any]:
    return {"type": "message", "role": "assistant", "id": f"msg_{uuid4().hex}", "content": [], "phase": phase}


def _stream(message: dict[str, Any], text: str, delay: float) -> Iterator[Step]:
    yield {"type": "response.output_item.added", "item": message}
    for index, word in enumerate(re.findall(r"\S+\s*|\s+", text)):
        if index and delay:
            yield delay
        yield {"type": "response.output_text.delta", "delta": word}


def _done(item: Mapping[str, Any]) -> Step:
    return {"type": "response.output_item.done", "item": item}


def _tool_call(item: dict[str, str]) -> Reply:
    return Reply(lambda: iter([_done(item | {"call_id": f"call_{uuid4().hex}"})]))


def _added_file(path: str, content: str) -> str:
    lines = content.removesuffix("\n").split("\n") if content else []
    return f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in lines)
