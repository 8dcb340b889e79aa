"""One request from Codex, which waits until it is answered.

A1   It gets exactly one answer, or none if Codex resolves it or the child dies first.
A2   If its turn has a route, it is shown as a card. If not, it is offered to its thread's observer (A16), or to
     that of the thread that it descends from (A4).
A3   Unclaimed after 30 s, it is declined.
A5   One that offers no supported decision, or that nobody can be shown, is declined at once. So is one that
     comes during the handshake (A9).
A6   An identical request keeps its card. A different one under the same id is declined, and closes the card.
A7   It is declined when its turn completes, before the reader sees that, when its route closes, when its
     thread is to be unloaded, and when its child is shut down.
A8   `Resolved` closes the card, once.
A11  A decision that it did not offer is refused, and it stays open.
A12  With unrestricted access an approval is accepted with no card.
A13  Nothing else is accepted unless the application says so. With no handler, it is declined.

An answered request is remembered until Codex resolves it, because a copy of it may be crossing the answer.
"""

from everypath.machines.application import CloseCard, Decide, Overdue, ShowCard, Why
from everypath.machines.signals import (
    Claimed,
    FindRoute,
    Identify,
    NoObserver,
    NoRoute,
    Offer,
    Placed,
    RouteClosed,
    ShutDown,
    TooEarly,
    UnloadThread,
)
from everypath.machines.terms import Payload
from everypath.machines.wire import Answer, Asked, ChildExited, Resolved, ThreadClosed, TurnCompleted
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State

CLAIM_WINDOW = Delay("claim", 30)

DECLINE = "decline"
AUTOMATIC = ("acceptForSession", "accept", "acceptWithExecpolicyAmendment")
"""What unrestricted access answers: the first of these that the request lists."""


def offered(listed: frozenset[str], *, is_approval: bool) -> frozenset[str]:
    """Released Codex honours `decline` and `acceptForSession` without listing them."""
    return listed | {DECLINE} | ({"acceptForSession"} if is_approval and "accept" in listed else set())


class Absent(State): ...


class Known(State):
    asked: Asked


class Open(Known): ...


class Unclaimed(Open): ...


class Routing(Unclaimed): ...


class Offered(Unclaimed): ...


class Tracing(Unclaimed):
    """Waiting to learn its thread's root."""


class OfferedToRoot(Unclaimed): ...


class Shown(Open):
    seconds: float | None


class Answered(Known): ...


approval = Machine("approval", initial=Absent)


def identical(state: Known, event: Asked) -> bool:
    return event == state.asked


def no_thread(state: Routing, event: NoRoute) -> bool:
    return not state.asked.thread


def can_be_answered(state: Offered, event: NoObserver) -> bool:
    return bool(state.asked.listed)


def its_subagent(state: Tracing, event: Placed) -> bool:
    return event.subagent == state.asked.thread


def has_root(state: Tracing, event: Placed) -> bool:
    return its_subagent(state, event) and bool(event.root)


def automatic(state: Unclaimed, event: Claimed) -> bool:
    asked = state.asked
    return event.job.access == "unrestricted" and asked.is_approval and not asked.listed.isdisjoint(AUTOMATIC)


def can_be_shown(state: Unclaimed, event: Claimed) -> bool:
    return event.job.has_handler and bool(state.asked.listed)


def for_another_card(state: Shown, event: Decide) -> bool:
    return event.body != state.asked.body


def is_offered(state: Shown, event: Decide) -> bool:
    return event.decision in offered(state.asked.listed, is_approval=state.asked.is_approval)


def its_thread(state: Known, event: RouteClosed | UnloadThread | ThreadClosed) -> bool:
    return event.thread == state.asked.thread


def its_turn(state: Known, event: TurnCompleted) -> bool:
    return event.thread == state.asked.thread and state.asked.turn in (event.turn, None)


def answer(asked: Asked, decision: str, content: Payload = None) -> tuple[Answered, Answer]:
    return Answered(asked), Answer(asked.child, asked.request, asked.thread, asked.body, decision, content)


def close_card(state: Open, why: Why) -> tuple[CloseCard, ...]:
    return (CloseCard(state.asked, why),) if isinstance(state, Shown) else ()


def decline(state: Open, asked: Asked, why: Why) -> tuple[Answered, *tuple[Answer | CloseCard, ...]]:
    events: list[Answer | CloseCard] = [answer(asked, DECLINE)[1], *close_card(state, why)]
    return Answered(asked), *events


# Finding someone to ask


@approval.on
def arrive(state: Absent | Answered, event: Asked) -> Next[Routing, FindRoute]:
    return Routing(event), FindRoute(event.child, event.request, event.thread, event.turn)


@approval.on(when=no_thread)
def decline_stray(state: Routing, event: NoRoute) -> Next[Absent, Answer]:
    """Codex never resolves such a request, or sends it again."""
    return Absent(), answer(state.asked, DECLINE)[1]


@approval.on
def offer(state: Routing, event: NoRoute) -> Next[Offered, Offer]:
    assert state.asked.thread
    return Offered(state.asked), Offer(event.child, event.request, state.asked.thread)


@approval.on(when=can_be_answered)
def trace(state: Offered, event: NoObserver) -> Next[Tracing, Identify]:
    assert state.asked.thread
    return Tracing(state.asked), Identify(event.child, state.asked.thread)


@approval.on(when=has_root)
def offer_to_root(state: Tracing, event: Placed) -> Next[OfferedToRoot, Offer]:
    assert event.root
    return OfferedToRoot(state.asked), Offer(event.child, state.asked.request, event.root)


@approval.on(when=its_subagent)
def decline_orphan(state: Tracing, event: Placed) -> Next[Answered, Answer]:
    return answer(state.asked, DECLINE)


@approval.on(when=automatic)
def accept_unasked(state: Unclaimed, event: Claimed) -> Next[Answered, Answer]:
    return answer(state.asked, next(decision for decision in AUTOMATIC if decision in state.asked.listed))


@approval.on(when=can_be_shown)
def show(state: Unclaimed, event: Claimed) -> Next[Shown, ShowCard]:
    return Shown(state.asked, event.job.card_seconds), ShowCard(event.job.run, state.asked)


@approval.on
def decline_unseen(state: Unclaimed, event: Claimed | NoObserver | TooEarly) -> Next[Answered, Answer]:
    return answer(state.asked, DECLINE)


@approval.after(CLAIM_WINDOW)
def nobody_claims(state: Tracing) -> Next[Answered, Answer | Overdue]:
    return *answer(state.asked, DECLINE), Overdue("the claim of a request")


# The card


approval.ignore(Shown, Decide, when=for_another_card, because="that card is closed")


@approval.on(when=is_offered)
def decide(state: Shown, event: Decide) -> Next[Answered, Answer | CloseCard]:
    return *answer(state.asked, event.decision, event.content), CloseCard(state.asked, "answered")


approval.refuse(Shown, Decide, because="the request does not offer that decision")


@approval.after(lambda state: state.seconds, when=lambda state: state.seconds is not None)
def nobody_answers(state: Shown) -> Next[Answered, Answer | CloseCard]:
    return decline(state, state.asked, "timed out")


# Every other way out


approval.ignore(Open | Answered, Asked, when=identical, because="an identical request keeps its place")


@approval.on
def decline_impostor(state: Open, event: Asked) -> Next[Answered, Answer | CloseCard]:
    return decline(state, event, "replaced")


@approval.on(when=its_turn)
def decline_at_completion(state: Open, event: TurnCompleted) -> Next[Absent, Answer | CloseCard]:
    return Absent(), *decline(state, state.asked, "turn ended")[1:]


@approval.on(when=its_thread)
def decline_without_route(state: Open, event: RouteClosed | UnloadThread) -> Next[Answered, Answer | CloseCard]:
    return decline(state, state.asked, "turn ended")


@approval.on
def decline_at_shutdown(state: Open, event: ShutDown) -> Next[Answered, Answer | CloseCard]:
    return decline(state, state.asked, "child ended")


@approval.on
def withdraw(state: Open, event: Resolved | ChildExited) -> Next[Absent, CloseCard]:
    return Absent(), *close_card(state, "resolved" if isinstance(event, Resolved) else "child ended")


@approval.on(when=its_thread)
def withdraw_with_thread(state: Open, event: ThreadClosed) -> Next[Absent, CloseCard]:
    return Absent(), *close_card(state, "turn ended")


@approval.on
def forget(state: Answered, event: Resolved | ChildExited) -> Absent:
    return Absent()


@approval.on(when=its_turn)
def forget_with_turn(state: Answered, event: TurnCompleted) -> Absent:
    return Absent()


@approval.on(when=its_thread)
def forget_with_thread(state: Answered, event: ThreadClosed) -> Absent:
    return Absent()


approval.ignore(State, Decide, because="the card is closed")
approval.ignore(Absent, Resolved | ChildExited, because="there is no request")
approval.ignore(
    State, TurnCompleted | RouteClosed | UnloadThread | ThreadClosed | ShutDown | Placed, because="it is about another"
)
approval.ignore(State, Claimed | NoRoute | NoObserver | TooEarly, because="nobody is being looked for")
