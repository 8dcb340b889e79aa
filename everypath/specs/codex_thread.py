"""A model of what Codex does with one thread, in the released dialect or the fork's, races included."""

from collections.abc import Iterator
from itertools import combinations

from everypath.machines.terms import TurnStatus
from everypath.machines.wire import (
    Asked,
    Echoed,
    FatalError,
    FromChild,
    GoalChanged,
    Interrupt,
    Resolved,
    Response,
    Streamed,
    ThreadClosed,
    ThreadIdle,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, replace
from everypath.specs.allowance import Spend
from everypath.specs.codex_process import Died, Relay, Serve, Take
from everypath.specs.codex_replies import completed, replies, started
from everypath.specs.codex_state import (
    SUBAGENT,
    Ending,
    Idle,
    InTurn,
    Loaded,
    Pending,
    Running,
    Session,
    Thread,
    Unloaded,
    Wake,
    broadcast,
    move,
    note,
    status,
    store,
    tell,
)

LISTED = frozenset({"accept", "cancel"})

Anywhere = Unloaded | Idle | Pending | Running | Ending

codex_thread = Machine("codex-thread", initial=Unloaded, idle=Unloaded | Idle)


def is_root(state: Thread) -> bool:
    return state.stored.parent is None


def is_held(state: Running) -> bool:
    """A request from an earlier turn's command does not hold this one up."""
    return any(asked.turn == state.stored.turn for asked in state.session.asked)


def hear(state: Running, count: int) -> tuple[Running, *tuple[Echoed, ...]]:
    stored, taken = state.stored, state.inputs[:count]
    after = store(
        replace(state, inputs=state.inputs[count:]), heard=stored.heard + tuple((m, stored.turn) for m in taken)
    )
    return after, *tell(state, *(Echoed(state.session.child, stored.name, message) for message in taken))


def end(state: Running, how: TurnStatus) -> Ending:
    return Ending(replace(state.stored, turns=(*state.stored.turns, how)), state.session)


def goal_changed(state: Loaded) -> GoalChanged:
    return GoalChanged(state.session.child, state.stored.name, state.stored.goal == "active")


def ask(state: Running, turn: str, listed: frozenset[str]) -> tuple[Running, Asked]:
    stored = state.stored
    asked = Asked(state.session.child, f"{stored.name}?{stored.requests}", stored.name, turn, listed, "command")
    return store(note(state, asked=state.session.asked | {asked}), requests=stored.requests + 1), asked


# What it is told


@codex_thread.on
def serve(state: Thread, event: Serve) -> Iterator[Next[Anywhere, Event]]:
    for after, *said in replies(state, event.call):
        assert isinstance(after, Anywhere)
        yield move(after, *said)
        yield move(after, Spend("unanswered", event.call), *(one for one in said if not isinstance(one, Response)))
    if isinstance(event.call, Interrupt) and isinstance(state, InTurn):
        yield state, Spend("deaf")  # type: ignore[misc]


@codex_thread.on
def take_answer(state: Loaded, event: Take) -> Next[Loaded, Resolved]:
    answer = event.answer
    left = frozenset(asked for asked in state.session.asked if asked.request != answer.request)
    if answer.child != state.session.child or left == state.session.asked:
        return state
    after = note(state, asked=left)
    if answer.decision == "cancel" and isinstance(after, Running):
        after = replace(after, doomed=True)
    return after, *tell(state, Resolved(answer.child, answer.request))


@codex_thread.on(when=lambda state, event: event.process == state.session.child)
def die(state: Loaded, event: Died) -> Iterator[Unloaded]:
    """A turn that had just begun may or may not be in history, and so may each message that had no echo."""
    stored = state.stored
    interrupted = replace(stored, turns=(*stored.turns, "interrupted"))
    if not isinstance(state, InTurn):
        yield Unloaded(stored)
        if isinstance(state, Idle) and state.due:
            yield Unloaded(interrupted)
        return
    if isinstance(state, Pending):
        yield Unloaded(replace(stored, turns=(*stored.turns, "lost")))
    for count in range(len(state.inputs) + 1):
        for kept in combinations(state.inputs, count):
            for listed_in in (stored.turn, None) if kept else (None,):
                yield Unloaded(replace(interrupted, heard=stored.heard + tuple((m, listed_in) for m in kept)))


@codex_thread.on
def be_spawned(state: Unloaded, event: Wake) -> Next[Idle, FromChild | Relay]:
    after = Idle(state.stored, event.session, due=True)
    return after, *status(after, running=False)


codex_thread.ignore(Thread, Take | Died, because="that process does not have the thread")
codex_thread.block(Loaded, Wake, because="a search has one subagent")


# A turn


@codex_thread.may(when=lambda state: state.due)
def start_by_itself(state: Idle) -> Next[Running, FromChild | Relay]:
    announced = tell(state, started(state)) if state.stored.announces else ()
    return move(Running(state.stored, state.session), *status(state, running=True), *announced)


@codex_thread.may
def announce(state: Pending) -> Next[Running, FromChild]:
    return Running(state.stored, state.session, state.inputs, state.doomed), *tell(state, started(state))


@codex_thread.may(when=lambda state: bool(state.inputs) and not is_held(state))
def echo(state: Running) -> Iterator[Next[Running, Echoed | Spend]]:
    yield hear(state, 1)
    if state.stored.fork:
        yield hear(state, 1)[0], Spend("no echo")


@codex_thread.may(when=lambda state: not (state.inputs or is_held(state)))
def finish(state: Running) -> Iterator[Next[Ending, GoalChanged | Spend]]:
    if state.stored.goal != "active":
        yield end(state, "completed")
        return
    reached = store(state, goal="complete")
    yield end(reached, "completed"), goal_changed(reached)
    yield end(state, "completed"), Spend("turn"), goal_changed(state)


@codex_thread.may(when=lambda state: state.doomed)
def halt(state: Running) -> Ending:
    """Released Codex drops the input that waits. The fork keeps it for the model, with no echo."""
    kept = tuple((message, None) for message in state.inputs if state.stored.fork)
    return end(store(state, heard=state.stored.heard + kept), "interrupted")


@codex_thread.may(when=lambda state: not is_held(state))
def fail(state: Running) -> Iterator[Next[Ending, Spend | FromChild | Relay]]:
    """The thread's status changes before the error is told, and not again when the turn ends."""
    stored, (after, *echoes) = state.stored, hear(state, len(state.inputs))
    error = tell(state, FatalError(state.session.child, stored.name, stored.turn, "error"))
    blocked: tuple[GoalChanged, ...] = ()
    if stored.goal == "active":
        after = store(after, goal="blocked")
        blocked = (goal_changed(after),)
    yield move(end(after, "failed"), Spend("error"), *blocked, *status(state, running=False), *error, *echoes)
    yield move(end(after, "failed"), Spend("error without status"), *blocked, *error, *echoes)


@codex_thread.may
def report(state: Ending) -> Iterator[Next[Idle, FromChild | Relay | Spend]]:
    stored, how = state.stored, state.stored.turns[-1]
    assert how != "lost"
    due = stored.goal == "active" and (how == "completed" or stored.fork)
    after = Idle(stored, replace(state.session, asked=frozenset()), due)
    idle = () if how == "failed" else status(state, running=False)
    resolved = tell(state, *(Resolved(asked.child, asked.request) for asked in sorted(state.session.asked, key=repr)))
    yield move(after, *idle, *tell(state, completed(state, f"{stored.name}{len(stored.turns) - 1}", how)), *resolved)
    yield move(after, Spend("lost completion"), *idle, *resolved)


@codex_thread.may(when=lambda state: not state.session.subscribed)
def close(state: Idle | Pending) -> Next[Unloaded, FromChild | Relay]:
    stored = replace(state.stored, turns=(*state.stored.turns, "lost")) if isinstance(state, Pending) else state.stored
    return Unloaded(stored), broadcast(state, ThreadClosed(state.session.child, stored.name))


# What a turn can do, and a command that outlives it


@codex_thread.may(when=lambda state: state.session.subscribed)
def stream(state: Idle | Running | Ending) -> Iterator[Next[Idle | Running | Ending, Spend | Streamed]]:
    stored = state.stored
    yield state, Spend("stream"), Streamed(state.session.child, stored.name, None, ("item", None))
    for number in range(len(stored.turns) + isinstance(state, Running)):
        turn = f"{stored.name}{number}"
        yield state, Spend("stream"), Streamed(state.session.child, stored.name, turn, ("item", turn))


@codex_thread.may(when=lambda state: state.session.subscribed and not state.inputs)
def ask_approval(state: Running) -> Iterator[Next[Running, Spend | Asked]]:
    stored = state.stored
    cases = [("approval", stored.turn, LISTED), ("unsupported approval", stored.turn, frozenset[str]())]
    if stored.turns:
        cases.append(("approval for an old turn", f"{stored.name}0", LISTED))
    for what, turn, listed in cases:
        after, asked = ask(state, turn, listed)
        yield after, Spend(what), asked


@codex_thread.may(when=lambda state: state.session.subscribed)
def revise_request(state: Running) -> Iterator[Next[Running, Spend | Asked | Resolved]]:
    for asked in sorted(state.session.asked, key=repr):
        others, impostor = state.session.asked - {asked}, replace(asked, body="another command")
        yield state, Spend("resend"), asked
        yield note(state, asked=others), Spend("resolve"), Resolved(asked.child, asked.request)
        yield note(state, asked=others | {impostor}), Spend("impostor"), impostor


@codex_thread.may(when=lambda state: state.stored.has_subagent and not state.inputs)
def spawn_subagent(state: Running) -> Next[Running, Spend | Wake]:
    return state, Spend("subagent"), Wake(SUBAGENT, Session(state.session.child, state.session.access))


@codex_thread.may(when=lambda state: is_root(state) and state.stored.goal is None and not state.inputs)
def create_goal(state: Running) -> Next[Running, Spend | GoalChanged]:
    after = store(state, goal="active")
    return after, Spend("new goal"), goal_changed(after)


@codex_thread.may(when=lambda state: state.stored.goal is not None)
def update_goal(state: Running) -> Iterator[Next[Running, Spend | GoalChanged]]:
    """It accounts for the tokens used, or the model declares the goal reached and goes on talking."""
    yield state, Spend("goal update"), goal_changed(state)
    if state.stored.goal == "active":
        yield (reached := store(state, goal="complete")), Spend("goal update"), goal_changed(reached)


@codex_thread.may(when=lambda state: not is_root(state))
def flag_status(state: Running) -> Next[Running, Spend | FromChild | Relay]:
    """It begins or ceases to wait for an answer."""
    return move(state, Spend("status"), *status(state, running=True))


# Faults that were never observed


@codex_thread.may(when=is_root)
def seem_idle(state: Running) -> Next[Running, Spend | ThreadIdle]:
    return state, Spend("false idle"), ThreadIdle(state.session.child, state.stored.name)


@codex_thread.may
def be_evicted(state: Running) -> Next[Unloaded, Spend | ThreadClosed]:
    closed = ThreadClosed(state.session.child, state.stored.name)
    return Unloaded(end(state, "interrupted").stored), Spend("eviction"), closed


FAIR = (start_by_itself, announce, echo, finish, halt, report, close)
"""What Codex does in the end, if it can."""
