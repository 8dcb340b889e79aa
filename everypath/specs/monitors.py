"""Machines that only listen, and remember what the properties need of the past."""

from everypath.machines.application import CloseCard, Deliver, Drop, Reconcile, ShowCard
from everypath.machines.reconnect import IN_A_ROW
from everypath.machines.terms import Payload, RequestId
from everypath.machines.wire import Answer, Asked, FindTurn, OpenThread, Send
from everypath.runtime.machine import Machine
from everypath.runtime.values import State, replace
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


ledger = Machine("ledger", initial=Ledger, idle=Ledger)


def breaking(state: Monitor, rule: str, broken: bool) -> frozenset[str]:
    return state.broken | {rule} if broken else state.broken


@ledger.on
def note_choice(state: Ledger, event: Chose) -> Ledger:
    return replace(state, chosen=state.chosen | {(event.asked.request, event.asked.body)})


@ledger.on
def note_answer(state: Ledger, event: Answer) -> Ledger:
    key = (event.request, event.body)
    unasked = state.unasked or (event.decision != "decline" and key not in state.chosen)
    broken = breaking(state, "A1", key in state.answered)
    return Ledger(broken, state.chosen - {key}, state.answered | {key}, state.cards, unasked)


@ledger.on
def note_card(state: Ledger, event: ShowCard | CloseCard) -> Ledger:
    broken = breaking(state, "A5", not event.asked.listed)
    return replace(state, cards=state.cards ^ {event.asked}, broken=broken)


@ledger.on
def note_completion(state: Ledger, event: Deliver) -> Ledger:
    return replace(state, broken=breaking(state, "A7", any(event.payload == ("end", a.turn) for a in state.cards)))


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
