"""Follows one turn, from `turn/start` to its end.

R1   An error never ends a turn by itself; its completion does.
R2   After a fatal error the reader waits 5 s for the completion, then fails the run with that error.
R3   Silence alone never fails a turn: `Reading` has no timer.
R5   After the completion the reader drains for 75 ms. Anything later goes to the thread's listeners.
R9   A thread that goes idle with no completion is a hint: after a grace, history settles exactly that turn.
R10  A turn's events may overtake the response to `turn/start`, and the response may name another turn.
     A thread runs one turn at a time, so the turn that is announced is the one to read.
C2   A turn that the reader gives up on may still run, so it is reported as not settled.
"""

from everypath.machines.approval import FindRoute, NoRoute, RouteClosed, RouteFound
from everypath.machines.route import Forward
from everypath.machines.terms import Access, Failure, Job, Outcome, Payload
from everypath.machines.wire import (
    ChildExited,
    FatalError,
    FindFailed,
    FindTurn,
    Notice,
    StartFailed,
    StartTurn,
    Streamed,
    ThreadClosed,
    ThreadIdle,
    TurnAccepted,
    TurnCompleted,
    TurnFound,
    TurnStarted,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Effect, Event, Next, State, replace

ANNOUNCEMENT = Delay("announcement", 30)
AFTER_ERROR = Delay("completion_after_error", 5)
AFTER_IDLE = Delay("completion_after_idle", 1)
DRAIN = Delay("drain", 0.075)


class OfThread(Event):
    child: int
    thread: str


class ReadTurn(OfThread):
    job: Job
    override: Access | None


class Abandon(OfThread): ...


class TurnBegan(OfThread):
    run: str
    turn: str


class TurnOver(OfThread):
    run: str
    outcome: Outcome
    settled: bool
    """The turn is known not to run."""


class Overhear(Effect):
    """A notification that belongs to no run's turn."""

    thread: str
    payload: Payload


class Reconcile(Effect):
    """History's snapshot of a turn whose completion never came."""

    run: str
    snapshot: Payload


class Absent(State): ...


class Routed(State):
    child: int
    job: Job


class Starting(Routed): ...


class Following(Routed):
    turn: str
    answered: bool
    """`turn/start` has had its response."""


class Accepted(Following): ...


class Reading(Following): ...


class Failing(Following):
    failure: Failure


class Quiet(Following): ...


class Asking(Following): ...


class Draining(Following):
    outcome: Outcome


class Over(State): ...


turn_reader = Machine("turn-reader", initial=Absent, final=Over)


def its_turn(state: Following, event: TurnStarted | TurnCompleted | FatalError) -> bool:
    return event.turn == state.turn


def not_another_turn(state: Following, event: Streamed | FindRoute) -> bool:
    return event.turn in (state.turn, None)


def unanswered(state: Draining, event: TurnStarted) -> bool:
    return not state.answered


def forward(state: Routed, event: Notice) -> Forward:
    return Forward(state.job.run, event.payload, vital=isinstance(event, TurnCompleted | FatalError))


def over(state: Routed, outcome: Outcome, *, settled: bool) -> tuple[Over, TurnOver]:
    return Over(), TurnOver(state.child, state.job.thread, state.job.run, outcome, settled)


def fail(state: Routed, failure: Failure, *, settled: bool) -> tuple[Over, TurnOver]:
    return over(
        state, Outcome("failed", state.turn if isinstance(state, Following) else None, failure), settled=settled
    )


def cut_short(state: Routed, outcome: Outcome, *, settled: bool) -> tuple[Over, TurnOver]:
    """End with what is already known of the turn, or else with `outcome`."""
    if isinstance(state, Draining):
        return over(state, state.outcome, settled=settled)
    if isinstance(state, Failing):
        return fail(state, state.failure, settled=settled)
    return over(state, replace(outcome, turn=state.turn if isinstance(state, Following) else None), settled=settled)


# Finding the turn


@turn_reader.on
def start(state: Absent, event: ReadTurn) -> Next[Starting, StartTurn]:
    return Starting(event.child, event.job), StartTurn(event.child, event.job.run, event.thread, event.override)


@turn_reader.on
def accept(state: Starting, event: TurnAccepted) -> Accepted:
    return Accepted(state.child, state.job, event.turn, True)


@turn_reader.on
def begin(state: Starting | Accepted, event: TurnStarted) -> Next[Reading, TurnBegan | Forward]:
    began = TurnBegan(state.child, event.thread, state.job.run, event.turn)
    return Reading(state.child, state.job, event.turn, isinstance(state, Accepted)), began, forward(state, event)


@turn_reader.on(when=unanswered)
def begin_again(state: Draining, event: TurnStarted) -> Next[Reading, TurnBegan | Forward]:
    began = TurnBegan(state.child, event.thread, state.job.run, event.turn)
    return Reading(state.child, state.job, event.turn, False), began, forward(state, event)


@turn_reader.on(when=lambda state, event: event.turn != state.turn)
def await_the_next(state: Draining, event: TurnAccepted) -> Accepted:
    """The turn that overtook the response was an earlier one, which never got the message."""
    return Accepted(state.child, state.job, event.turn, True)


@turn_reader.on
def note_response(state: Following, event: TurnAccepted) -> Following:
    return replace(state, answered=True)


@turn_reader.on(when=lambda state, event: event.failure.cause == "timeout")
def do_without_response(state: Following, event: StartFailed) -> Following:
    return replace(state, answered=True)


@turn_reader.on
def refused(state: Routed, event: StartFailed) -> Next[Over, TurnOver]:
    return fail(state, event.failure, settled=isinstance(state, Starting) and event.failure.cause != "timeout")


# Reading it


@turn_reader.on
def read_ahead(state: Starting, event: Streamed) -> Next[Starting, Forward]:
    return state, forward(state, event)


@turn_reader.on(when=not_another_turn)
def read(state: Following, event: Streamed) -> Next[Following, Forward]:
    return state, forward(state, event)


@turn_reader.on
def overhear(state: State, event: Notice) -> Next[State, Overhear]:
    return state, Overhear(event.thread, event.payload)


@turn_reader.on(when=not_another_turn)
def offer_route(state: Following, event: FindRoute) -> Next[Following, RouteFound]:
    return state, RouteFound(event.child, event.request, state.job)


@turn_reader.on
def no_route(state: Draining | State, event: FindRoute) -> Next[Draining | State, NoRoute]:
    return state, NoRoute(event.child, event.request)


@turn_reader.on_exit
def close_route(state: Routed) -> RouteClosed:
    return RouteClosed(state.child, state.job.thread)


# Its end


@turn_reader.on(when=its_turn)
def complete(state: Following, event: TurnCompleted) -> Next[Draining, Forward]:
    failure = Failure("turn", event.payload) if event.status == "failed" else None
    outcome = Outcome(event.status, state.turn, failure)
    return Draining(state.child, state.job, state.turn, state.answered, outcome), forward(state, event)


@turn_reader.after(DRAIN, when=lambda state: state.answered)
def drained(state: Draining) -> Next[Over, TurnOver]:
    return over(state, state.outcome, settled=True)


@turn_reader.on(when=its_turn)
def expect_failure(state: Accepted | Reading | Quiet | Asking, event: FatalError) -> Next[Failing, Forward]:
    failure = Failure("turn", event.payload)
    return Failing(state.child, state.job, state.turn, state.answered, failure), forward(state, event)


@turn_reader.after(AFTER_ERROR)
def fail_with_the_error(state: Failing) -> Next[Over, TurnOver]:
    return fail(state, state.failure, settled=False)


@turn_reader.on
def take_hint(state: Reading, event: ThreadIdle) -> Next[Quiet, Overhear]:
    return Quiet(state.child, state.job, state.turn, state.answered), Overhear(event.thread, event.payload)


def ask_history(state: Following) -> tuple[Asking, FindTurn]:
    asking = Asking(state.child, state.job, state.turn, state.answered)
    return asking, FindTurn(state.child, state.job.run, state.job.thread, state.turn)


@turn_reader.after(AFTER_IDLE)
def no_completion(state: Quiet) -> Next[Asking, FindTurn]:
    return ask_history(state)


@turn_reader.after(ANNOUNCEMENT)
def no_announcement(state: Accepted) -> Next[Asking, FindTurn]:
    return ask_history(state)


@turn_reader.on
def settle(state: Asking, event: TurnFound) -> Next[Quiet | Draining | Over, Reconcile | TurnOver]:
    if event.status == "running":
        return Quiet(state.child, state.job, state.turn, state.answered)
    if event.status == "missing":
        return fail(state, Failure("vanished"), settled=False)
    outcome = Outcome(event.status, state.turn, Failure("turn", event.snapshot) if event.status == "failed" else None)
    return Draining(state.child, state.job, state.turn, state.answered, outcome), Reconcile(event.run, event.snapshot)


@turn_reader.on
def no_history(state: Asking, event: FindFailed) -> Next[Over, TurnOver]:
    return fail(state, event.failure, settled=False)


@turn_reader.on
def abandon(state: Routed, event: Abandon) -> Next[Over, TurnOver]:
    return cut_short(state, Outcome("interrupted"), settled=False)


@turn_reader.on
def lose(state: Routed, event: ChildExited | ThreadClosed) -> Next[Over, TurnOver]:
    failure = Failure("lost", event.detail) if isinstance(event, ChildExited) else Failure("vanished")
    return cut_short(state, Outcome("failed", None, failure), settled=True)


turn_reader.ignore(Draining, TurnCompleted, when=its_turn, because="a turn ends once")
turn_reader.ignore(State, TurnFound | FindFailed, because="the turn has moved on since history was asked")
turn_reader.ignore(
    Absent, TurnAccepted | StartFailed | Abandon | ChildExited | ThreadClosed, because="no turn is being read"
)
turn_reader.refuse(Routed, ReadTurn, because="only the thread's owner reads it (O1)")
