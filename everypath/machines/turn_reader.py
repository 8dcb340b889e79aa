"""Reads the turns of one run on one child: each once, in order, from its announcement to its end.

R1   An error never ends a turn by itself; its completion does.
R2   After a fatal error the reader waits 5 s for the completion, then fails the run with that error.
R3   Silence alone never fails a turn: `Reading` has no timer.
R5   After a completion the reader drains for 75 ms, but takes a new turn at once. Anything later goes to the
     thread's listeners.
R9   A thread that goes idle with no completion is a hint: after a grace, history settles exactly that turn.
R10  A turn's events may overtake the response to `turn/start`, and the response may name another turn.
     A thread runs one turn at a time, so the turn that is announced is the one to read.
G4   A turn that was not heard from its start is adopted: caught up from its snapshot (C8), then read or settled.
G7   One that is announced while an earlier one is not settled waits in a backlog.
C1   The route is lost if the child exits while no error is stored.
C7   Only the newest turn can be running, whatever history says.
"""

from typing import Literal

from everypath.machines.application import Overdue, Overhear, Reconcile
from everypath.machines.signals import (
    Abandon,
    Adopt,
    CaughtUp,
    Claimed,
    FindRoute,
    Forward,
    GaveUp,
    NoRoute,
    OpenRoute,
    RouteClosed,
    RouteLost,
    StopTurn,
    TurnBegan,
    TurnOver,
)
from everypath.machines.terms import Failure, Job, Outcome, failed
from everypath.machines.wire import (
    ChildExited,
    FatalError,
    FindFailed,
    FindTurn,
    Interrupt,
    Notice,
    StartFailed,
    Streamed,
    ThreadClosed,
    ThreadIdle,
    TurnAccepted,
    TurnCompleted,
    TurnFound,
    TurnNotice,
    TurnStarted,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State, Value, replace

ANNOUNCEMENT = Delay("announcement", 30)
AFTER_ERROR = Delay("completion_after_error", 5)
AFTER_IDLE = Delay("completion_after_idle", 1)
DRAIN = Delay("drain", 0.075)


class Route(Value):
    child: int
    job: Job
    early: frozenset[str] | None
    """Until the run's start is answered, the turns that have overtaken that answer."""
    loss: Failure | None = None
    """How the run's last child was lost."""

    @property
    def address(self) -> tuple[int, str, str]:
        return self.child, self.job.thread, self.job.run


class Absent(State): ...


class Routed(State):
    route: Route


class Between(Routed):
    last: str | None


class Waiting(Between): ...


class Accepted(Between):
    turn: str | None


class Draining(Between): ...


class OnTurn(Routed):
    turn: str
    backlog: tuple[str, ...]


class Adopting(OnTurn):
    hinted: bool = False


class Live(OnTurn): ...


class Reading(Live): ...


class Quiet(Live): ...


class Asking(Live): ...


class Failing(Live):
    failure: Failure


turn_reader = Machine("turn-reader", initial=Absent)


def its_turn(state: OnTurn, event: TurnNotice | TurnFound) -> bool:
    return event.turn == state.turn


def not_another_turn(state: Live | Draining, event: Streamed | FindRoute) -> bool:
    return event.turn in (state.turn if isinstance(state, Live) else state.last, None)


def is_new(state: Between | OnTurn, event: TurnStarted) -> bool:
    return event.turn != state.last if isinstance(state, Between) else event.turn not in (state.turn, *state.backlog)


def still_to_come(state: Between, event: TurnAccepted) -> bool:
    return not state.route.early or (event.turn is not None and event.turn not in state.route.early)


def has_turns(state: State, event: OpenRoute | Adopt) -> bool:
    return bool(event.turns if isinstance(event, Adopt) else event.reentry and event.reentry.turns)


def timed_out(state: OnTurn, event: StartFailed) -> bool:
    return event.failure.cause == "timeout"


def turn_may_start(state: Between, event: StopTurn) -> bool:
    return isinstance(state, Accepted) or state.route.early is not None


def new_route(event: OpenRoute) -> Route:
    if event.reentry is None:
        return Route(event.child, event.job, frozenset())
    return Route(event.child, event.job, None, event.reentry.loss)


def answered(route: Route) -> Route:
    return replace(route, early=None)


def forward(state: Routed, event: Notice) -> Forward:
    return Forward(state.route.job.run, event.payload, vital=isinstance(event, TurnNotice))


def read(route: Route, backlog: tuple[str, ...], event: TurnStarted) -> tuple[Reading, TurnBegan, Forward]:
    reading = Reading(route, event.turn, backlog)
    return reading, TurnBegan(*route.address, event.turn), forward(reading, event)


def wait(route: Route, last: str | None) -> Next[Waiting, CaughtUp]:
    return (Waiting(route, last), CaughtUp(*route.address)) if route.early is None else Waiting(route, last)


def adopt(route: Route, turns: tuple[str, ...]) -> tuple[Adopting, FindTurn]:
    return Adopting(route, turns[0], turns[1:]), FindTurn(route.child, route.job.run, route.job.thread, turns[0])


def ask_history(state: Live, backlog: tuple[str, ...]) -> tuple[Asking, FindTurn]:
    return Asking(state.route, state.turn, backlog), adopt(state.route, (state.turn,))[1]


def end_turn[Shown: (Forward, Reconcile)](
    state: OnTurn, outcome: Outcome, shown: Shown
) -> Next[Draining | Adopting, Shown | TurnOver | FindTurn]:
    route = state.route if state.route.early is None else replace(state.route, early=state.route.early | {state.turn})
    over = TurnOver(*route.address, state.turn, outcome)
    if not state.backlog:
        return Draining(route, state.turn), shown, over
    adopting, find = adopt(route, state.backlog)
    return adopting, shown, over, find


def give_up(state: Routed, failure: Failure, left: Literal["nothing", "thread", "turn"]) -> tuple[Absent, GaveUp]:
    return Absent(), GaveUp(*state.route.address, failure, left)


# Finding a turn


@turn_reader.on(when=has_turns)
def re_enter(state: Absent, event: OpenRoute) -> Next[Adopting, FindTurn]:
    assert event.reentry
    return adopt(new_route(event), event.reentry.turns)


@turn_reader.on
def open_route(state: Absent, event: OpenRoute) -> Next[Waiting, CaughtUp]:
    return wait(new_route(event), None)


@turn_reader.on(when=still_to_come)
def expect(state: Waiting | Draining, event: TurnAccepted) -> Accepted:
    return Accepted(answered(state.route), state.last, event.turn)


@turn_reader.on(when=has_turns)
def adopt_turns(state: Waiting, event: Adopt) -> Next[Adopting, FindTurn]:
    return adopt(answered(state.route), event.turns)


@turn_reader.on
def go_on(state: Waiting, event: TurnAccepted | Adopt) -> Next[Waiting, CaughtUp]:
    return wait(answered(state.route), state.last)


@turn_reader.on
def note_answer(state: Routed, event: TurnAccepted | Adopt) -> Routed:
    return replace(state, route=answered(state.route))


@turn_reader.on(when=timed_out)
def do_without_answer(state: OnTurn, event: StartFailed) -> OnTurn:
    return replace(state, route=answered(state.route))


@turn_reader.on
def refused(state: Routed, event: StartFailed) -> Next[Absent, GaveUp]:
    quiet = isinstance(state, Between) and event.failure.cause != "timeout"
    return give_up(state, event.failure, "thread" if quiet else "turn")


@turn_reader.after(ANNOUNCEMENT)
def no_announcement(state: Accepted) -> Next[Adopting | Absent, FindTurn | GaveUp | Overdue]:
    late = Overdue("the start of a turn")
    if state.turn is None:
        return *give_up(state, Failure("stuck", late.what), "turn"), late
    return *adopt(state.route, (state.turn,)), late


@turn_reader.on(when=is_new)
def begin(state: Between, event: TurnStarted) -> Next[Reading, TurnBegan | Forward]:
    return read(state.route, (), event)


@turn_reader.on(when=its_turn)
def begin_after_all(state: Adopting, event: TurnStarted) -> Next[Reading, TurnBegan | Forward]:
    return read(state.route, state.backlog, event)


@turn_reader.on(when=is_new)
def miss_completion(state: Reading | Quiet, event: TurnStarted) -> Next[Asking, FindTurn]:
    return ask_history(state, (*state.backlog, event.turn))


@turn_reader.on(when=is_new)
def postpone(state: OnTurn, event: TurnStarted) -> OnTurn:
    return replace(state, backlog=(*state.backlog, event.turn))


# Reading it


@turn_reader.on(when=not_another_turn)
def stream(state: Live | Draining, event: Streamed) -> Next[Live | Draining, Forward]:
    return state, forward(state, event)


@turn_reader.on(when=lambda state, event: event.turn is None)
def stream_between(state: Routed, event: Streamed) -> Next[Routed, Forward]:
    return state, forward(state, event)


@turn_reader.on
def overhear(state: State, event: Notice) -> Next[State, Overhear]:
    return state, Overhear(event.thread, event.payload)


@turn_reader.on(when=not_another_turn)
def claim_request(state: Live, event: FindRoute) -> Next[Live, Claimed]:
    return state, Claimed(event.child, event.request, state.route.job)


@turn_reader.on
def no_route(state: State, event: FindRoute) -> Next[State, NoRoute]:
    return state, NoRoute(event.child, event.request)


# Its end


@turn_reader.on(when=its_turn)
def complete(state: Live, event: TurnCompleted) -> Next[Draining | Adopting, Forward | TurnOver | FindTurn]:
    failure = Failure("turn", event.payload) if event.status == "failed" else None
    return end_turn(state, Outcome(event.status, failure), forward(state, event))


@turn_reader.after(DRAIN)
def drained(state: Draining) -> Next[Waiting, CaughtUp]:
    return wait(state.route, state.last)


@turn_reader.on(when=its_turn)
def expect_failure(state: Reading | Quiet | Asking, event: FatalError) -> Next[Failing, Forward]:
    return Failing(state.route, state.turn, state.backlog, Failure("turn", event.payload)), forward(state, event)


@turn_reader.after(AFTER_ERROR)
def fail_with_the_error(state: Failing) -> Next[Absent, GaveUp | Overdue]:
    return *give_up(state, state.failure, "turn"), Overdue("the end of a failed turn")


@turn_reader.on
def take_hint(state: Reading, event: ThreadIdle) -> Quiet:
    return Quiet(state.route, state.turn, state.backlog)


@turn_reader.on
def keep_hint(state: Adopting, event: ThreadIdle | TurnCompleted | FatalError) -> Adopting:
    return replace(state, hinted=True)


@turn_reader.after(AFTER_IDLE)
def no_completion(state: Quiet) -> Next[Asking, FindTurn | Overdue]:
    return *ask_history(state, state.backlog), Overdue("the end of a turn")


def still_runs(state: OnTurn, event: TurnFound) -> bool:
    return its_turn(state, event) and event.status == "running" and event.newest


def missing(state: OnTurn, event: TurnFound) -> bool:
    return its_turn(state, event) and event.status == "missing"


@turn_reader.on(when=still_runs)
def ask_again(state: Asking, event: TurnFound) -> Quiet:
    return Quiet(state.route, state.turn, state.backlog)


@turn_reader.on(when=still_runs)
def catch_up(state: Adopting, event: TurnFound) -> Next[Reading | Quiet, Reconcile | TurnBegan]:
    live = (Quiet if state.hinted or state.backlog else Reading)(state.route, state.turn, state.backlog)
    return live, Reconcile(event.run, event.snapshot, None), TurnBegan(*state.route.address, state.turn)


@turn_reader.on(when=missing)
def lose_turn(state: Asking | Adopting, event: TurnFound) -> Next[Absent, GaveUp]:
    return give_up(state, state.route.loss or Failure("vanished"), "turn")


@turn_reader.on(when=its_turn)
def settle(state: Asking | Adopting, event: TurnFound) -> Next[Draining | Adopting, Reconcile | TurnOver | FindTurn]:
    if event.status == "completed":
        outcome = Outcome("completed")
    elif event.status == "failed":
        outcome = failed(Failure("turn", event.snapshot))
    else:
        outcome = Outcome("interrupted", state.route.loss)
    return end_turn(state, outcome, Reconcile(event.run, event.snapshot, outcome))


@turn_reader.on
def no_history(state: Asking | Adopting, event: FindFailed) -> Next[Absent, GaveUp]:
    return give_up(state, state.route.loss or event.failure, "turn")


# The route's end


@turn_reader.on
def interrupt(state: OnTurn, event: StopTurn) -> Next[OnTurn, Interrupt]:
    return state, Interrupt(event.child, event.run, event.thread, (state.turn, *state.backlog)[-1])


@turn_reader.on(when=turn_may_start)
def interrupt_blindly(state: Between, event: StopTurn) -> Next[Between, Interrupt]:
    return state, Interrupt(event.child, event.run, event.thread, None)


@turn_reader.on
def nothing_to_interrupt(state: Absent | Between, event: StopTurn) -> Next[Absent | Between, CaughtUp]:
    return state, CaughtUp(event.child, event.thread, event.run)


@turn_reader.on
def abandon(state: Routed, event: Abandon) -> Absent:
    return Absent()


@turn_reader.on
def fail_with_the_child(state: Failing, event: ChildExited) -> Next[Absent, GaveUp]:
    return give_up(state, state.failure, "nothing")


@turn_reader.on
def lose_child(state: Routed, event: ChildExited) -> Next[Absent, RouteLost | GaveUp]:
    loss = Failure("lost", event.detail)
    if state.route.early is not None:
        return give_up(state, loss, "nothing")
    return Absent(), RouteLost(*state.route.address, state.turn if isinstance(state, OnTurn | Accepted) else None, loss)


@turn_reader.on
def lose_thread(state: Routed, event: ThreadClosed) -> Next[Absent, GaveUp]:
    return give_up(state, Failure("vanished"), "nothing")


@turn_reader.on_exit
def close_route(state: Routed) -> RouteClosed:
    return RouteClosed(state.route.child, state.route.job.thread)


turn_reader.ignore(State, ThreadIdle, because="no completion is missing")
turn_reader.ignore(State, TurnFound | FindFailed, because="the turn has moved on since history was asked")
turn_reader.ignore(
    Absent, TurnAccepted | StartFailed | Adopt | Abandon | ChildExited | ThreadClosed, because="there is no route"
)
turn_reader.refuse(Routed, OpenRoute, because="only the thread's owner reads it (O1)")
