"""A provider's conversation, on a daemon thread, so that a run can walk away from it (rules K5 and K7)."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from contextvars import copy_context
from queue import SimpleQueue
from threading import Thread
from typing import Any

import msgspec

from everypath.adapters.agent.errors import AgentRuntimeError
from everypath.adapters.agent.protocols import Provider, Task, ToolCall, ToolResult

type Answer = list[ToolCall] | str | BaseException
"""Tools to call, the provider's last words, or how it failed."""


class ProviderThread:
    def __init__(self, provider: Provider, task: Task, deliver: Callable[[Answer], object]) -> None:
        self._provider, self._task, self._deliver = provider, task, deliver
        self._results: SimpleQueue[list[ToolResult] | None] = SimpleQueue()
        self._started = False

    def ask(self, results: list[ToolResult]) -> None:
        """Have the next answer delivered."""
        if self._started:
            self._results.put(results)
        else:
            self._started = True
            Thread(target=copy_context().run, args=[self._main], name="agent provider", daemon=True).start()

    def leave(self) -> None:
        self._results.put(None)

    def _main(self) -> None:
        try:
            self._converse()
        except StopIteration as end:
            wrong = not isinstance(end.value, str | None)
            self._deliver(
                AgentRuntimeError(f"a provider returns text or None, not {end.value!r}") if wrong else end.value or ""
            )
        except BaseException as error:
            if self._task.ended.is_set():
                logging.getLogger(__name__).warning("a provider failed after its run had ended", exc_info=True)
            self._deliver(error)

    def _converse(self) -> None:
        conversation: object = self._provider.converse(self._task)
        if not isinstance(conversation, Generator):
            raise AgentRuntimeError(f"a provider's converse() is a generator, but it returned {conversation!r}")
        with closing(conversation):
            self._deliver(_own_copy(next(conversation)))
            while (results := self._results.get()) is not None:
                self._deliver(_own_copy(conversation.send(results)))


def _own_copy(calls: Any) -> list[ToolCall]:
    """Only data, and none that the provider can still reach."""
    try:
        return msgspec.convert(msgspec.to_builtins(calls, enc_hook=dict), list[ToolCall])
    except (TypeError, ValueError) as error:
        raise AgentRuntimeError(f"a provider yields a list of ToolCall with JSON arguments: {error}") from None
