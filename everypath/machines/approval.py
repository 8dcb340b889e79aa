"""One request from Codex, which waits until it is answered.

A1   It gets exactly one answer, or none if Codex resolves it or the child dies first.
A2   If its turn has a route, it is shown as a card.
A5   One that offers no supported decision, or that nobody can be shown, is declined at once. That covers a
     request during the handshake (A9), and one for a turn that has ended (A16).
A6   An identical request keeps its card. A different one under the same id is declined, and closes the card.
A7   It is declined when its turn completes, before the reader sees that, and when its route closes.
A8   `Resolved` closes the card, once.
A11  A decision that it did not offer is refused, and it stays open.
A12  With unrestricted access it is accepted with no card.
A13  Nothing else is accepted unless the application says so. With no handler, it is declined.

An answered request is remembered until Codex resolves it, because a copy of it may be crossing the answer.
"""

from typing import Literal

from everypath.machines.terms import Job, Payload, RequestId
from everypath.machines.wire import Answer, Asked, ChildExited, Resolved, ThreadClosed, TurnCompleted
from everypath.runtime.machine import Machine
from everypath.runtime.values import Effect, Event, Next, State

DECLINE = "decline"
AUTOMATIC = ("acceptForSession", "accept", "acceptWithExecpolicyAmendment")
"""What unrestricted access answers: the first of these that the request lists."""


def offered(listed: frozenset[str]) -> frozenset[str]:
    """Released Codex honours `decline` and `acceptForSession` without listing them."""
    return listed | {DECLINE} | ({"acceptForSession"} if "accept" in listed else set())


class OfRequest(Event):
    child: int
    request: RequestId


class FindRoute(OfRequest):
    thread: str | None
    turn: str | None


class RouteFound(OfRequest):
    job: Job


class NoRoute(OfRequest): ...


class RouteClosed(Event):
    child: int
    thread: str


class Decide(OfRequest):
    """The application's answer. Codex reuses ids from one child to the next, so it names the body too."""

    body: Payload
    decision: str
    content: Payload = None


class ShowCard(Effect):
    run: str
    asked: Asked


class CloseCard(Effect):
    asked: Asked
    why: Literal["answered", "resolved", "replaced", "turn ended", "child exited"]


class Absent(State): ...


class Known(State):
    asked: Asked


class Routing(Known): ...


class Shown(Known): ...


class Answered(Known): ...


class Settled(State): ...


approval = Machine("approval", initial=Absent, final=Settled)


def identical(state: Known, event: Asked) -> bool:
    return event == state.asked


def automatic(state: Routing, event: RouteFound) -> bool:
    return event.job.access == "unrestricted" and not state.asked.listed.isdisjoint(AUTOMATIC)


def can_be_shown(state: Routing, event: RouteFound) -> bool:
    return event.job.has_handler and bool(state.asked.listed)


def for_another_card(state: Shown, event: Decide) -> bool:
    return event.body != state.asked.body


def is_offered(state: Shown, event: Decide) -> bool:
    return not for_another_card(state, event) and event.decision in offered(state.asked.listed)


def its_thread(state: Known, event: RouteClosed | ThreadClosed) -> bool:
    return event.thread == state.asked.thread


def its_turn(state: Shown, event: TurnCompleted) -> bool:
    return event.thread == state.asked.thread and state.asked.turn in (event.turn, None)


def answer(asked: Asked, decision: str, content: Payload = None) -> tuple[Answered, Answer]:
    return Answered(asked), Answer(asked.child, asked.request, asked.thread, asked.body, decision, content)


@approval.on
def arrive(state: Absent | Answered, event: Asked) -> Next[Routing, FindRoute]:
    return Routing(event), FindRoute(event.child, event.request, event.thread, event.turn)


@approval.on(when=automatic)
def accept_unasked(state: Routing, event: RouteFound) -> Next[Answered, Answer]:
    return answer(state.asked, next(decision for decision in AUTOMATIC if decision in state.asked.listed))


@approval.on(when=can_be_shown)
def show(state: Routing, event: RouteFound) -> Next[Shown, ShowCard]:
    return Shown(state.asked), ShowCard(event.job.run, state.asked)


@approval.on(when=lambda state, event: state.asked.thread is None)
def decline_for_good(state: Routing, event: NoRoute) -> Next[Settled, Answer]:
    """Codex never resolves, or sends again, a request that belongs to no thread."""
    return Settled(), answer(state.asked, DECLINE)[1]


@approval.on
def decline_unseen(state: Routing, event: RouteFound | NoRoute) -> Next[Answered, Answer]:
    return answer(state.asked, DECLINE)


@approval.on(when=is_offered)
def decide(state: Shown, event: Decide) -> Next[Answered, Answer | CloseCard]:
    return *answer(state.asked, event.decision, event.content), CloseCard(state.asked, "answered")


approval.ignore(Shown, Decide, when=for_another_card, because="that card is closed")
approval.refuse(Shown, Decide, because="the request does not offer that decision")
approval.ignore(Shown | Answered, Asked, when=identical, because="an identical request keeps its place")


@approval.on
def decline_impostor(state: Shown, event: Asked) -> Next[Answered, Answer | CloseCard]:
    return *answer(event, DECLINE), CloseCard(state.asked, "replaced")


@approval.on(when=its_turn)
def decline_at_completion(state: Shown, event: TurnCompleted) -> Next[Answered, Answer | CloseCard]:
    return *answer(state.asked, DECLINE), CloseCard(state.asked, "turn ended")


@approval.on(when=its_thread)
def decline_without_route(state: Shown, event: RouteClosed) -> Next[Answered, Answer | CloseCard]:
    return *answer(state.asked, DECLINE), CloseCard(state.asked, "turn ended")


@approval.on
def withdraw(state: Shown, event: Resolved | ChildExited) -> Next[Settled, CloseCard]:
    return Settled(), CloseCard(state.asked, "resolved" if isinstance(event, Resolved) else "child exited")


@approval.on
def forget(state: Answered, event: Resolved | ChildExited) -> Settled:
    return Settled()


@approval.on(when=its_thread)
def forget_with_thread(state: Answered, event: ThreadClosed) -> Settled:
    return Settled()


approval.ignore(Absent | Answered, Decide, because="the card is closed")
approval.ignore(Absent, Resolved | ChildExited, because="there is no request")
approval.ignore(State, TurnCompleted | RouteClosed | ThreadClosed, because="it has no card open there")
approval.refuse(Routing, Asked | Decide | Resolved | ChildExited, because="routing ends within the arrival")
approval.refuse(State, RouteFound | NoRoute, because="a route is looked for once")
