"""How Codex answers each request about a thread, as observed on the released one and as described for the fork."""

from collections.abc import Iterator
from itertools import dropwhile
from typing import Literal

from everypath.machines import wire
from everypath.machines.terms import Cause, Failure, TurnStatus
from everypath.runtime.values import Event, replace
from everypath.specs.allowance import Spend
from everypath.specs.codex_state import (
    Ending,
    Idle,
    InTurn,
    Loaded,
    Pending,
    Running,
    Session,
    Thread,
    Unloaded,
    move,
    note,
    status,
    store,
    tell,
)

type Move = tuple[Thread, *tuple[Event, ...]]


class Rushed(Event):
    """An interrupt has come while the goal is active."""


def replies(state: Thread, request: wire.Request) -> Iterator[Move]:
    """Reading a thread and setting its goal need no lock. All else needs the process that has it loaded."""
    to, stored = (request.child, request.run, request.thread), state.stored
    here = state if isinstance(state, Loaded) and state.session.child == request.child else None
    match request:
        case wire.OpenThread():
            yield from _open(state, request)
        case wire.ReadStatus():
            yield state, _reply(request, wire.StatusRead(*to))
        case wire.ReadParent():
            yield state, _reply(request, wire.ParentRead(*to, request.of, stored.parent))
        case wire.GetGoal():
            yield state, _reply(request, wire.GoalRead(*to, stored.goal == "active"))
        case wire.SetGoal() | wire.PauseGoal():
            yield from _set_goal(state, request, here is not None)
        case wire.FindTurn() | wire.FindLastTurn() | wire.ListTurns():
            yield state, *_look(state, request, here is not None)
            if here and isinstance(request, wire.FindTurn):
                yield from _overtaken(here, request)
        case wire.Unsubscribe() | wire.UnloadNow() if here is None:
            yield state, _reply(request, wire.Unsubscribed(*to, loaded=False))
        case _ if here is None:
            yield state, _refuse(request, "vanished")
        case wire.Unsubscribe():
            yield note(here, subscribed=False), _reply(request, wire.Unsubscribed(*to, loaded=True))
        case wire.UnloadNow() if isinstance(here, Idle):
            yield Unloaded(stored), _reply(request, wire.Unsubscribed(*to, loaded=False))
        case wire.UnloadNow():
            yield state, _refuse(request, "refused")
        case wire.StartTurn():
            yield from _start(here, request)
        case wire.SteerTurn() if isinstance(here, InTurn) and request.turn == stored.turn:
            yield replace(here, inputs=(*here.inputs, request.message)), _reply(request, None)
        case wire.SteerTurn():
            yield state, _refuse(request, "stale")
        case wire.Detach():
            yield _detach(here, request)
        case wire.Interrupt():
            yield from _interrupt(here, request)
        case _:
            yield state, _reply(request, wire.Done(*to))


def started(state: Loaded) -> wire.TurnStarted:
    turn = state.stored.turn
    return wire.TurnStarted(state.session.child, state.stored.name, turn, ("start", turn))


def completed(state: Loaded, turn: str, status: TurnStatus) -> wire.TurnCompleted:
    return wire.TurnCompleted(state.session.child, state.stored.name, turn, ("end", turn), status)


def _reply(request: wire.Request, result: wire.Reply | None) -> wire.Response:
    return wire.Response(request.child, request, result)


def _refuse(request: wire.Request, cause: Cause) -> wire.Response:
    return wire.Response(request.child, request, Failure(cause))


def _open(state: Thread, request: wire.OpenThread) -> Iterator[Move]:
    stored, child = state.stored, request.child
    if stored.locked or (isinstance(state, Loaded) and state.session.child != child):
        yield state, _refuse(request, "locked")
        return
    has_turns = isinstance(state, Running) or any(status != "lost" for status in stored.turns)
    if not (stored.saved or request.anew or stored.goal or has_turns):
        yield state, _refuse(request, "vanished")
        return
    active = stored.goal == "active"
    after: Loaded = (
        note(state, subscribed=True) if isinstance(state, Loaded) else Idle(stored, Session(child, request.access))
    )
    if isinstance(after, Idle) and active:
        after = replace(after, due=True)
    opened = wire.ThreadOpened(child, request.run, request.thread, after.session.access)
    idle = () if request.anew or isinstance(state, Loaded) else (wire.ThreadIdle(child, stored.name),)
    goal = () if request.anew else (wire.GoalChanged(child, stored.name, active),)
    yield move(after, *idle, _reply(request, opened), *goal, *sorted(after.session.asked, key=repr))
    if isinstance(state, Loaded) and not state.session.subscribed:
        yield state, _refuse(request, "busy")


def _set_goal(state: Thread, request: wire.SetGoal | wire.PauseGoal, here: bool) -> Iterator[Move]:
    to, active = (request.child, request.run, request.thread), isinstance(request, wire.SetGoal)
    if not active and state.stored.goal is None:
        yield state, _refuse(request, "refused")
        return
    after = store(state, goal="active" if active else "paused")
    if active and here and isinstance(after, Idle):
        after = replace(after, due=True)
    result = wire.GoalSet(*to, active=True) if active else wire.GoalPaused(*to)
    yield after, _reply(request, result), wire.GoalChanged(request.child, request.thread, active)
    if active and state.stored.goal not in (None, "active"):
        unchanged = wire.GoalChanged(request.child, request.thread, active=False)
        yield state, Spend("spent budget"), _reply(request, wire.GoalSet(*to, active=False)), unchanged


def _look(
    state: Thread, request: wire.FindTurn | wire.FindLastTurn | wire.ListTurns, here: bool
) -> Iterator[wire.Echoed | wire.Response]:
    to, stored = (request.child, request.run, request.thread), state.stored
    history: dict[str, TurnStatus | Literal["running"]]
    history = {f"{stored.name}{number}": status for number, status in enumerate(stored.turns) if status != "lost"}
    ended = list(history)
    if isinstance(state, Running):
        history[stored.turn] = "running" if here else "interrupted"
    turns = list(history)
    if isinstance(request, wire.FindLastTurn):
        yield _reply(request, wire.LastTurnFound(*to, ended[-1] if ended else None))
    elif isinstance(request, wire.ListTurns):
        later = turns if request.after is None else list(dropwhile(request.after.__ne__, turns))[1:]
        yield _reply(request, wire.TurnsListed(*to, request.after, tuple(later)))
    elif request.turn not in history:
        yield _reply(request, wire.TurnFound(*to, request.turn, "missing"))
    else:
        yield from (wire.Echoed(*to[::2], message) for message, turn in stored.heard if turn == request.turn)
        found = history[request.turn]
        if found == "interrupted" and here and isinstance(state, Running):
            found = "running"  # A turn that died with its process reads so while any later one runs.
        yield _reply(request, wire.TurnFound(*to, request.turn, found, request.turn == turns[-1], request.turn))


def _overtaken(state: Loaded, request: wire.FindTurn) -> Iterator[Move]:
    """The turn ends between the look and its answer."""
    if not isinstance(state, Running) or state.inputs or state.session.asked:
        return
    stored = replace(state.stored, turns=(*state.stored.turns, "completed"))
    ends = (*status(state, running=False), *tell(state, completed(state, state.stored.turn, "completed")))
    said = (Spend("stale history"), *ends, *_look(state, request, here=True))
    yield move(Idle(stored, state.session, due=stored.goal == "active"), *said)
    if stored.goal == "active":
        reached = wire.GoalChanged(request.child, stored.name, active=False)
        yield move(Idle(replace(stored, goal="complete"), state.session), reached, *said)


def _start(state: Loaded, request: wire.StartTurn) -> Iterator[Move]:
    stored, inputs = state.stored, (request.message,) if request.has_message else ()
    session = replace(state.session, access=request.override or state.session.access)
    accepted = _reply(request, wire.TurnAccepted(request.child, request.run, request.thread, stored.turn))
    if isinstance(state, InTurn):  # It steers the turn.
        yield replace(state, session=session, inputs=state.inputs + inputs), accepted
        return
    earlier: tuple[Event, ...] = ()
    if isinstance(state, Ending) and (how := stored.turns[-1]) != "lost":
        earlier = tell(state, completed(state, f"{stored.name}{len(stored.turns) - 1}", how))
    yield move(Pending(stored, session, inputs), *earlier, accepted)
    if not request.has_message:
        nameless = _reply(request, wire.TurnAccepted(request.child, request.run, request.thread, None))
        yield move(Pending(stored, session, inputs), Spend("compaction"), *earlier, nameless)
    whole = replace(
        stored, turns=(*stored.turns, "completed"), heard=stored.heard + tuple((m, stored.turn) for m in inputs)
    )
    echoes = (wire.Echoed(request.child, request.thread, message) for message in inputs)
    early = tell(state, started(state), *echoes, completed(state, stored.turn, "completed"))
    yield move(Idle(whole, session, due=stored.goal == "active"), Spend("early events"), *earlier, *early, accepted)


def _detach(state: Loaded, request: wire.Detach) -> Move:
    to = (request.child, request.run, request.thread, request.message)
    if not state.stored.fork:
        return state, _refuse(request, "unsupported")
    if not (isinstance(state, InTurn) and request.turn == state.stored.turn):
        return state, _reply(request, wire.Detached(*to, "blocked"))
    if request.message in state.stored.messages:
        return state, _reply(request, wire.Detached(*to, "applied"))
    inputs = tuple(message for message in state.inputs if message != request.message)
    return replace(state, inputs=inputs), _reply(request, wire.Detached(*to, "detached"))


def _interrupt(state: Loaded, request: wire.Interrupt) -> Iterator[Move]:
    """By id, it works only on a turn that has been announced. The turn may still end in any way."""
    if isinstance(state, InTurn) and (
        request.turn is None or (isinstance(state, Running) and request.turn == state.stored.turn)
    ):
        rushed = (Rushed(),) if state.stored.goal == "active" else ()
        yield move(replace(state, doomed=True), _reply(request, None), *rushed)
    else:
        yield state, _reply(request, None) if request.turn is None else _refuse(request, "stale")
