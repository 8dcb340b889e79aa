"""The requests that are shown to the application, and its handlers for them.

A15  A handler never runs inside the client: an async one is a task, and any other gets a thread.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from enum import Enum
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from typing import Literal

from everypath.adapters.codex.answers import Answer, decision_of
from everypath.adapters.codex.directory import new_id
from everypath.adapters.codex.events import Event
from everypath.adapters.codex.items import Change
from everypath.adapters.codex.portal import Portal
from everypath.adapters.codex.requests import Request
from everypath.adapters.codex.stream import Stream
from everypath.adapters.codex.wire import encode_reply
from everypath.adapters.codex.workers import Workers
from everypath.machines.application import CloseCard, Decide
from everypath.machines.terms import RequestId
from everypath.machines.wire import Asked
from everypath.runtime.secret import Secret

_log = logging.getLogger("everypath.codex")


class _Later(Enum):
    LATER = "later"


LATER: Literal[_Later.LATER] = _Later.LATER
"""A handler's way to leave its card open, for an answer from elsewhere."""

type Verdict = Answer | Literal[_Later.LATER] | None
type Handler = Callable[[Card], Verdict | Awaitable[Verdict]]


class Card:
    """An open request. `changes` has the diffs of a `FileChangeApproval`."""

    __slots__ = ("_asked", "_desk", "_stream", "_task", "changes", "closed", "id", "request", "run")

    def __init__(self, desk: Desk, asked: Asked, run: str, changes: tuple[Change, ...], stream: Stream) -> None:
        assert isinstance(asked.body, Request)
        self.id, self.run, self.request, self.changes = new_id(), run, asked.body, changes
        self.closed: str | None = None
        """Why it needs no answer any more."""
        self._desk, self._asked, self._stream = desk, asked, stream
        self._task: asyncio.Future[None] | None = None

    def __repr__(self) -> str:
        return f"<Card {self.id} {type(self.request).__name__}>"

    def answer(self, answer: Answer) -> bool:
        """From any thread. False if the card was closed. An answer that does not fit raises, and leaves it open."""
        line = encode_reply(self.request.id, self.request.reply(answer)).decode()
        decision = Decide(self._asked.child, self.request.id, self.request, decision_of(answer), Secret(line))
        return not self.closed and self._desk.portal.call(self._desk.decide, self, decision)


class CardOpened(Event, frozen=True, kw_only=True):
    """Codex waits for an answer to this card."""

    card: Card


class CardClosed(Event, frozen=True, kw_only=True):
    """`why` is `answered`, `resolved` (by Codex), `replaced`, `timed out`, `turn ended` or `child ended`."""

    card: Card
    why: str


class Desk:
    """Keeps the open cards."""

    def __init__(self, portal: Portal, send: Callable[[Decide], None]) -> None:
        self.portal, self._send = portal, send
        self.cards: dict[str, Card] = {}
        self._by_request: dict[tuple[int, RequestId], Card] = {}
        self._workers = Workers()
        self._tasks: set[asyncio.Future[None]] = set()

    def show(self, asked: Asked, run: str, changes: tuple[Change, ...], stream: Stream, handler: Handler) -> None:
        card = Card(self, asked, run, changes, stream)
        self.cards[card.id] = self._by_request[asked.child, asked.request] = card
        if iscoroutinefunction(handler):
            self._await(card, partial(handler, card))
        else:
            self._workers.submit(partial(self._ask_in_thread, card, handler))
        # Last, so that a reader wakes once for both events of a card that is answered at once.
        stream.push((CardOpened(thread=card.request.thread, turn=card.request.turn, card=card),))

    def close(self, closing: CloseCard) -> None:
        card = self._by_request.pop((closing.asked.child, closing.asked.request))
        del self.cards[card.id]
        card.closed = closing.why
        card._stream.push((CardClosed(thread=card.request.thread, turn=card.request.turn, card=card, why=closing.why),))
        if card._task and card._task is not asyncio.current_task():
            card._task.cancel()

    def decide(self, card: Card, decision: Decide) -> bool:
        if card.closed:
            return False
        self._send(decision)
        return True

    def shut(self) -> None:
        for card in list(self.cards.values()):
            self.close(CloseCard(card._asked, "child ended"))
        self._workers.close()
        for task in self._tasks:
            task.cancel()

    def _ask_in_thread(self, card: Card, handler: Handler) -> None:
        try:
            verdict = handler(card)
        except BaseException:
            _log.exception("the handler of %r raised, so it is declined", card)
            verdict = None
        if isawaitable(verdict):
            self.portal.post(self._await, card, lambda: verdict)
        else:
            self.portal.post(self._settle, card, verdict)

    def _await(self, card: Card, start: Callable[[], Awaitable[Verdict]]) -> None:
        async def ask() -> None:
            verdict: Verdict = None
            try:
                verdict = await start()
            except Exception:
                _log.exception("the handler of %r raised, so it is declined", card)
            finally:
                self._settle(card, verdict)
                task.remove_done_callback(self._tasks.discard)  # It would cost a turn of the loop.
                self._tasks.discard(task)

        card._task = task = self.portal.loop.create_task(ask())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if card.closed:  # While its handler was on a thread.
            self.portal.loop.call_soon(task.cancel)

    def _settle(self, card: Card, verdict: Verdict) -> None:
        if verdict is LATER or card.closed:
            return
        try:
            card.answer("decline" if verdict is None else verdict)
        except Exception:
            _log.exception("the handler's answer does not fit %r, so it is declined", card)
            card.answer("decline")
