"""Starts a run's first turn, and after each one decides whether there is another.

G1   The whole chain of a goal's turns is one run, which goes on only while the goal is active.
G2   A goal run sets its goal and sends no `turn/start`. Its access level is confirmed first (A17).
G3   An announced turn is followed with no wait. If none came, the chain reads the goal. While that is active it
     looks in history 3 times, 250 ms apart, and then reads the goal again.
G5   Every run ends with that check. With no active goal it still looks once for a newer turn.
G7   A look adopts all the turns since the last one, so that none is skipped.
G8   An interrupt leaves the goal active on an idle thread. Then, or after 30 s with no turn, the run is stopped,
     which pauses the goal.
G9   The turn that an active goal starts when its thread is opened is read like any other.
C2   Only a lost route leads to a reconnect, and between turns only if it has followed a goal (C10).
L3   A turn that finishes before a stop reaches it keeps its status, unless the run has followed a goal.
"""

from typing import Literal

from everypath.machines.application import Overdue
from everypath.machines.signals import (
    Abandon,
    Adopt,
    CaughtUp,
    Connected,
    GaveUp,
    Halt,
    OpenRoute,
    Reconnect,
    RouteLost,
    RunOver,
    Standing,
    TurnBegan,
    TurnOver,
    WorkOver,
)
from everypath.machines.terms import Failure, Job, Outcome, failed
from everypath.machines.wire import (
    FindLastTurn,
    GetGoal,
    GoalChanged,
    GoalFailed,
    GoalRead,
    GoalSet,
    LastTurnFound,
    ListFailed,
    ListTurns,
    Reply,
    SetFailed,
    SetGoal,
    StartTurn,
    TurnsListed,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Event, Next, State, Value, replace

BETWEEN_LOOKS = Delay("between_looks", 0.25)
DORMANT = Delay("goal_without_turn", 30)
LOOKS = 3


class Chain(Value):
    job: Job
    child: int
    looks: int
    goal: bool = False
    """A goal has been active, so only the last look can tell that there is no other turn."""
    last: str | None = None
    outcome: Outcome | None = None
    """That of the last turn, unless another has begun."""

    @property
    def asker(self) -> tuple[int, str, str]:
        return self.child, self.job.run, self.job.thread


class Absent(State):
    looks: int = LOOKS


class Chained(State):
    chain: Chain


class Starting(Chained): ...


class Marking(Starting):
    """Finding out which turns came before the goal."""


class Setting(Starting): ...


class Following(Chained): ...


class Gap(Chained): ...


class Checking(Gap): ...


class Awaiting(Gap):
    looks: int


class Looking(Gap):
    looks: int


class LastLook(Gap): ...


class Suspended(Chained): ...


class Halted(Chained): ...


class Over(State): ...


goal_chain = Machine("goal-chain", initial=Absent, final=Over)


def its_run(state: Chained, event: Reply | Halt | RunOver) -> bool:
    return event.run == state.chain.job.run


def starts_goal(state: Absent, event: Connected) -> bool:
    return event.job.task == "goal"


def wrong_access(state: Chained | Absent, event: Connected) -> bool:
    unchecked = isinstance(state, Suspended) or event.job.task == "goal"
    return unchecked and event.access != event.job.access


def dormant(state: Checking, event: GoalRead) -> bool:
    return event.active and state.chain.outcome == Outcome("interrupted")


def up_to_date(state: Gap, event: TurnsListed) -> bool:
    return event.after == state.chain.last


def finds_turns(state: Gap, event: TurnsListed) -> bool:
    return up_to_date(state, event) and bool(event.turns)


def looks_left(state: Looking, event: TurnsListed) -> bool:
    return up_to_date(state, event) and state.looks > 0


def work_is_done(state: Chained, event: RouteLost) -> bool:
    return event.turn is None and finished(state.chain) is not None


def over(chain: Chain, outcome: Outcome, left: Literal["nothing", "thread", "turn"]) -> tuple[Over, WorkOver]:
    return Over(), WorkOver(chain.job.thread, chain.job.run, outcome, left)


def finished(chain: Chain) -> Outcome | None:
    """The run's outcome, if it has nothing left to do."""
    return None if chain.goal else chain.outcome


def check(chain: Chain) -> tuple[Checking, GetGoal]:
    return Checking(chain), GetGoal(*chain.asker)


def halted(chain: Chain) -> tuple[Halted, Standing]:
    outcome = finished(chain)
    standing = None if outcome is None or outcome.status == "interrupted" else outcome
    return Halted(chain), Standing(chain.job.thread, chain.job.run, standing)


def learn(chain: Chain, event: TurnBegan | TurnOver | GoalChanged) -> Chain:
    if isinstance(event, GoalChanged):
        return replace(chain, goal=chain.goal or event.active)
    if isinstance(event, TurnBegan):
        return replace(chain, outcome=None)
    return replace(chain, last=event.turn, outcome=event.outcome)


# Starting


@goal_chain.on(when=wrong_access)
def refuse_access(state: Absent | Suspended, event: Connected) -> Next[Over, WorkOver]:
    return Over(), WorkOver(event.thread, event.run, failed(Failure("access", event.access)), "turn")


@goal_chain.on(when=starts_goal)
def mark(state: Absent, event: Connected) -> Next[Marking, OpenRoute | FindLastTurn]:
    chain = Chain(event.job, event.child, state.looks)
    return Marking(chain), OpenRoute(event.job, event.child, None), FindLastTurn(*chain.asker)


@goal_chain.on(when=lambda state, event: event.job.has_turns)
def start_turn(state: Absent, event: Connected) -> Next[Following, OpenRoute | StartTurn]:
    job, chain = event.job, Chain(event.job, event.child, state.looks)
    start = StartTurn(*chain.asker, None if event.access == job.access else job.access, job.task == "message")
    return Following(chain), OpenRoute(job, event.child, None), start


@goal_chain.on(when=its_run)
def set_goal(state: Marking, event: LastTurnFound) -> Next[Setting, SetGoal]:
    return Setting(replace(state.chain, last=state.chain.last or event.turn)), SetGoal(*state.chain.asker)


@goal_chain.on(when=its_run)
def goal_set(state: Setting, event: GoalSet) -> Next[Following, Adopt]:
    return Following(replace(state.chain, goal=state.chain.goal or event.active)), Adopt(event.child, event.thread, ())


@goal_chain.on(when=its_run)
def cannot_start(state: Starting, event: ListFailed | SetFailed) -> Next[Over, WorkOver]:
    return over(state.chain, failed(event.failure), "turn")


# From turn to turn


@goal_chain.on
def note(state: Chained, event: TurnBegan | TurnOver | GoalChanged) -> Chained:
    return replace(state, chain=learn(state.chain, event))


@goal_chain.on
def follow(state: Gap, event: TurnBegan) -> Following:
    return Following(learn(state.chain, event))


@goal_chain.on
def check_goal(state: Following, event: CaughtUp) -> Next[Checking, GetGoal]:
    return check(state.chain)


@goal_chain.on(when=dormant)
def stop_dormant_goal(state: Checking, event: GoalRead) -> Next[Over, WorkOver]:
    return over(state.chain, Outcome("interrupted"), "turn")


@goal_chain.on(when=lambda state, event: event.active)
def await_turn(state: Checking, event: GoalRead) -> Awaiting:
    return Awaiting(replace(state.chain, goal=True), state.chain.looks)


@goal_chain.on
def look_once(state: Checking, event: GoalRead) -> Next[LastLook, ListTurns]:
    return LastLook(state.chain), ListTurns(*state.chain.asker, state.chain.last)


@goal_chain.after(BETWEEN_LOOKS)
def look(state: Awaiting) -> Next[Looking, ListTurns]:
    return Looking(state.chain, state.looks - 1), ListTurns(*state.chain.asker, state.chain.last)


@goal_chain.on(when=finds_turns)
def adopt(state: Looking | LastLook, event: TurnsListed) -> Next[Following, Adopt]:
    return Following(replace(state.chain, outcome=None)), Adopt(event.child, event.thread, event.turns)


@goal_chain.on(when=looks_left)
def look_again(state: Looking, event: TurnsListed) -> Awaiting:
    return Awaiting(state.chain, state.looks)


@goal_chain.on(when=up_to_date)
def check_again(state: Looking, event: TurnsListed) -> Next[Checking, GetGoal]:
    return check(state.chain)


@goal_chain.on(when=up_to_date)
def finish(state: LastLook, event: TurnsListed) -> Next[Over, WorkOver]:
    return over(state.chain, state.chain.outcome or failed(Failure("goal")), "thread")


@goal_chain.on(when=its_run)
def cannot_tell(state: Gap, event: GoalFailed | ListFailed) -> Next[Over, WorkOver]:
    outcome = finished(state.chain)
    sure = outcome is not None and event.failure.cause != "timeout"
    return over(state.chain, outcome or failed(event.failure), "thread" if sure else "turn")


@goal_chain.after(DORMANT)
def no_turn_comes(state: Gap) -> Next[Over, WorkOver | Overdue]:
    return *over(state.chain, finished(state.chain) or failed(Failure("goal")), "turn"), Overdue("the goal's next turn")


# When the route ends


@goal_chain.on
def give_up(state: Starting | Following | Gap, event: GaveUp) -> Next[Over, WorkOver]:
    """Codex may have saved a goal that it never confirmed. Left active, the thread's next run would follow it."""
    has_goal = state.chain.goal or isinstance(state, Setting)
    return over(state.chain, failed(event.failure), "turn" if has_goal else event.left)


@goal_chain.on(when=work_is_done)
def finish_anyway(state: Following | Gap, event: RouteLost) -> Next[Over, WorkOver]:
    assert state.chain.outcome
    return over(state.chain, state.chain.outcome, "nothing")


@goal_chain.on
def lose_route(state: Following | Gap, event: RouteLost) -> Next[Suspended, Reconnect]:
    chain = replace(state.chain, outcome=None) if event.turn else state.chain
    return Suspended(chain), Reconnect(chain.job, event.turn, chain.last, event.loss, chain.goal)


@goal_chain.on
def re_enter(state: Suspended, event: Connected) -> Next[Following, OpenRoute]:
    return Following(replace(state.chain, child=event.child)), OpenRoute(event.job, event.child, event.reentry)


@goal_chain.on(when=its_run)
def halt(state: Following | Gap | Suspended, event: Halt) -> Next[Halted, Standing]:
    return halted(state.chain)


@goal_chain.on(when=its_run)
def halt_unstarted(state: Starting, event: Halt) -> Over:
    return Over()


@goal_chain.on
def note_while_halted(state: Halted, event: TurnBegan | TurnOver | GoalChanged) -> Next[Halted, Standing]:
    return halted(learn(state.chain, event))


@goal_chain.on(when=its_run)
def end_with_run(state: Chained, event: RunOver) -> Over:
    return Over()


@goal_chain.on_exit
def close_route(state: Chained) -> Abandon:
    return Abandon(state.chain.child, state.chain.job.thread)


goal_chain.refuse(Chained, Connected, because="only the thread's owner opens it (O1)")
goal_chain.ignore(State, Event, because="the chain is not waiting for it")
