"""Machines that only listen, and remember what the properties need of the past."""

from everypath.machines.application import CloseCard, Deliver, Drop, Overdue, Reconcile, ShowCard, Why
from everypath.machines.reconnect import IN_A_ROW
from everypath.machines.terms import Payload, RequestId
from everypath.machines.wire import Answer, Asked, CloseStdin, FindTurn, FromChild, OpenThread, Send
from everypath.runtime.machine import Machine
from everypath.runtime.values import State, replace
from everypath.specs.codex_process import Serve
from everypath.specs.codex_replies import Rushed
from everypath.specs.users import Chose


class Monitor(State):
    broken: frozenset[str] = frozenset()
    """The ids of the rules that have been broken."""


class Ledger(Monitor):
    chosen: frozenset[tuple[RequestId, Payload]] = frozenset()
    answered: frozenset[tuple[RequestId, Payload]] = frozenset()
    cards: frozenset[Asked] = frozenset()
    unasked: bool = False
    """Something was accepted without the application's word."""
    turned_down: bool = False
    """Something was declined without it."""
    timed_out: bool = False
    unanswered: frozenset[tuple[Asked, Why]] = frozenset()
    """Cards that closed with no answer, although Codex had not resolved them."""


ledger = Machine("ledger", initial=Ledger, idle=Ledger)


def breaking(state: Monitor, rule: str, broken: bool) -> frozenset[str]:
    return state.broken | {rule} if broken else state.broken


@ledger.on
def note_choice(state: Ledger, event: Chose) -> Ledger:
    return replace(state, chosen=state.chosen | {(event.asked.request, event.asked.body)})


@ledger.on
def note_answer(state: Ledger, event: Answer) -> Ledger:
    key = (event.request, event.body)
    if key not in state.chosen:
        state = replace(state, turned_down=True) if event.decision == "decline" else replace(state, unasked=True)
    broken = breaking(state, "A1", key in state.answered)
    return replace(state, broken=broken, chosen=state.chosen - {key}, answered=state.answered | {key})


@ledger.on
def note_card(state: Ledger, event: ShowCard | CloseCard) -> Ledger:
    asked = event.asked
    if isinstance(event, CloseCard) and event.why == "timed out":
        state = replace(state, timed_out=True)
    if (
        isinstance(event, CloseCard)
        and event.why != "resolved"
        and all(asked.request != id for id, _ in state.answered)
    ):
        state = replace(state, unanswered=state.unanswered | {(asked, event.why)})
    return replace(state, cards=state.cards ^ {asked}, broken=breaking(state, "A5", not asked.listed))


@ledger.on
def note_completion(state: Ledger, event: Deliver) -> Ledger:
    for rule, requests in ("A7", state.cards), ("A7 answer", {asked for asked, _ in state.unanswered}):
        state = replace(state, broken=breaking(state, rule, any(event.payload == ("end", a.turn) for a in requests)))
    return state


@ledger.on
def note_shutdown(state: Ledger, event: CloseStdin) -> Ledger:
    left_open = bool(state.cards) or any(why == "child ended" for _, why in state.unanswered)
    return replace(state, broken=breaking(state, "A7 answer", left_open))


class Transcript(Monitor):
    """What the application has been shown of the turns."""

    begun: frozenset[Payload] = frozenset()
    ended: tuple[Payload, ...] = ()


transcript = Machine("transcript", initial=Transcript, idle=Transcript)


def end_turn(state: Transcript, turn: Payload) -> Transcript:
    in_order = all(str(earlier)[0] != str(turn)[0] or str(earlier) < str(turn) for earlier in state.ended)
    return Transcript(breaking(state, "G7", not in_order), state.begun - {turn}, (*state.ended, turn))


@transcript.on
def note_event(state: Transcript, event: Deliver) -> Transcript:
    match event.payload:
        case ("start", turn):
            again = turn in state.begun or turn in state.ended
            return replace(state, begun=state.begun | {turn}, broken=breaking(state, "G7", again))
        case ("end", turn):
            return end_turn(replace(state, broken=breaking(state, "G7", turn not in state.begun)), turn)
        case ("item", turn):
            own = turn is None or turn in state.begun or state.ended[-1:] == (turn,)
            return replace(state, broken=breaking(state, "R5", not own))
    return state


@transcript.on
def note_snapshot(state: Transcript, event: Reconcile) -> Transcript:
    return end_turn(state, event.snapshot) if event.outcome else replace(state, begun=state.begun | {event.snapshot})


@transcript.on
def note_drop(state: Transcript, event: Drop) -> Transcript:
    ordinary = isinstance(event.payload, tuple) and event.payload[0] == "item"
    return replace(state, broken=breaking(state, "R6", not ordinary))


class Wire(Monitor):
    opened: frozenset[tuple[str, str]] = frozenset()
    """For each thread, the access level with which it was last opened."""


tap = Machine("tap", initial=Wire, idle=Wire)


@tap.on
def note_request(state: Wire, event: Send) -> Wire:
    if not isinstance(request := event.request, OpenThread):
        return state
    others = frozenset(entry for entry in state.opened if entry[0] != request.thread)
    return replace(state, opened=others | {(request.thread, request.access)})


@tap.on
def note_rush(state: Wire, event: Rushed) -> Wire:
    return replace(state, broken=state.broken | {"L2"})


class Reentries(Monitor):
    """For one run."""

    turn: Payload = None
    """The last that the application saw begin."""
    opens: int = 0
    """Since a turn was last completed, counting the open that it ran under."""
    just_opened: bool = False
    reentered: bool = False


reentries = Machine("reentries", initial=Reentries, idle=Reentries)


@reentries.on
def note_turn(state: Reentries, event: Deliver | Reconcile) -> Reentries:
    if isinstance(event, Reconcile):
        return replace(state, opens=1) if event.outcome and event.outcome.status == "completed" else state
    match event.payload:
        case ("start", turn):
            return replace(state, turn=turn, reentered=False, just_opened=False)
        case ("end", _):
            return replace(state, opens=1)
    return state


@reentries.on
def note_reentry(state: Reentries, event: Send) -> Reentries:
    if isinstance(event.request, OpenThread):
        return replace(
            state, opens=state.opens + 1, just_opened=True, broken=breaking(state, "C10", state.opens > IN_A_ROW)
        )
    if isinstance(event.request, FindTurn) and state.just_opened and event.request.turn == state.turn:
        return replace(state, just_opened=False, reentered=True, broken=breaking(state, "C9", state.reentered))
    return state


class Log(Monitor):
    watched: frozenset[str] = frozenset()
    last: str | None = None
    """Kept only until Codex next does something, which spares the search most of its states."""


log = Machine("log", initial=Log, idle=Log)


@log.on
def note_delay(state: Log, event: Overdue) -> Log:
    last = event.what if event.what in state.watched else None
    return replace(state, last=last, broken=breaking(state, "again", event.what == state.last))


@log.on
def move_on(state: Log, event: FromChild | Serve) -> Log:
    return replace(state, last=None)
