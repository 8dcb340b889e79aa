"""Real Codex as a provider. The project's tools become its dynamic tools, and it may write nowhere else."""

import os
from collections.abc import Callable, Generator, Mapping
from contextlib import suppress
from threading import Thread
from typing import Any

import msgspec

from everypath.adapters import codex as client
from everypath.adapters.agent.errors import INVALID_ARGUMENTS, AgentRuntimeError
from everypath.adapters.agent.protocols import Conversation, Task, ToolCall, ToolResult
from everypath.adapters.agent.run import INSPECT
from everypath.adapters.codex.cards import Verdict

PREFIX = "project_"
"""Codex silently drops a dynamic tool that has the name of one of its own."""
INSTRUCTIONS = f"You work on a project that others edit too. Read and change it only with the {PREFIX}* tools."


class CodexProvider:
    """Each run is a new, read-only thread of `codex`, and every request to leave the sandbox is declined.

    Codex has no shell unless `shell` is set, because it runs whatever the user's own rules allow outside the sandbox.
    `on_event` gets each event of the thread, on the provider's thread.
    """

    def __init__(
        self,
        codex: client.Codex,
        *,
        cwd: str | os.PathLike[str] | None = None,
        instructions: str = "",
        shell: bool = False,
        on_event: Callable[[client.Event], object] = lambda event: None,
    ) -> None:
        if not isinstance(codex, client.Codex):
            raise TypeError(f"codex must be the blocking client, Codex, not {type(codex).__name__}")
        self._codex, self._cwd, self._shell, self._on_event = codex, cwd, shell, on_event
        self._instructions = f"{INSTRUCTIONS}\n\n{instructions}".strip()

    def converse(self, task: Task) -> Conversation:
        thread = self._codex.thread(
            cwd=self._cwd,
            instructions=self._instructions,
            tools=[client.Tool(PREFIX + t.name, t.description, _without_tuples(t.parameters)) for t in task.tools],
            config={"features.shell_tool": self._shell},
        )
        run = thread.run(task.prompt, access="read-only", on_request=_keep_tool_calls, card_timeout=None)
        Thread(target=_cancel_at_end, args=(task, run), name="agent codex stop", daemon=True).start()
        try:
            yield from self._relay(run)
            result = run.result()
        except client.CodexError:
            if task.ended.is_set():  # The application may close its client as soon as the run has ended.
                return None
            raise
        if result.outcome != "completed" and not task.ended.is_set():
            raise AgentRuntimeError(f"Codex's turn was {result.outcome}")
        return result.text

    def _relay(self, run: client.Run) -> Generator[list[ToolCall], list[ToolResult]]:
        """Codex sends the calls of one model response one by one, and then that response's usage."""
        answer: set[str] = set()
        for event in run:
            self._on_event(event)
            if isinstance(event, client.UsageUpdated):
                answer.clear()
            elif isinstance(event, client.CardOpened) and not (card := event.card).closed:
                if not isinstance(request := card.request, client.ToolCallRequest):
                    continue
                name = request.tool.removeprefix(PREFIX)
                if name == INSPECT.name and name in answer:
                    answer.clear()  # Some models report no usage, but none inspects twice in one response.
                if isinstance(request.arguments, dict | None):
                    [result] = yield [ToolCall(name, request.arguments or {}, continued=bool(answer))]
                    answer.add(name)
                else:
                    result = ToolResult("the arguments must be a JSON object", INVALID_ARGUMENTS)
                card.answer(_for_codex(result))


def _keep_tool_calls(card: client.Card) -> Verdict:
    return client.LATER if isinstance(card.request, client.ToolCallRequest) else "decline"


def _cancel_at_end(task: Task, run: client.Run) -> None:
    task.ended.wait()
    with suppress(client.ClientClosed):
        run.cancel()


def _for_codex(result: ToolResult) -> client.ToolResult:
    if result.error:
        return client.ToolResult(f"{result.error}: {result.value}", success=False)
    return client.ToolResult(msgspec.json.encode(result.value).decode())


def _without_tuples(schema: Any) -> Any:
    """Codex does not know `prefixItems`, and would tell the model that a tuple is a list of strings."""
    if isinstance(schema, list):
        return [_without_tuples(part) for part in schema]
    if not isinstance(schema, Mapping):
        return schema
    plain = {key: _without_tuples(part) for key, part in schema.items()}
    if isinstance(plain.get("prefixItems"), list):
        plain["items"] = {"anyOf": plain.pop("prefixItems")}
    return plain
