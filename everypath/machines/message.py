"""One message on its way to the model: a run's first, or one that steers.

S4  The model never gets it twice, and it never vanishes: its receipt says delivered, not delivered or unknown.
    The echo proves delivery. A refusal proves the opposite, and so does a turn that is cut short with no echo.
    Anything else is unknown, and an unknown message is never sent again.
S3  To send a steered message now, the run is stopped. The message is replayed only if it is proved not to have
    been delivered. The fork keeps such input, so there the proof is that it can be detached. A message that was
    delivered but not answered gets a turn with no input.
S5  One that Codex refuses because the turn has ended goes to the next turn, or else becomes a run, once.
"""

from everypath.machines.application import Receipt, SendNow, StartRun, Steer, SteerOver
from everypath.machines.signals import Halt, LastCall, LeaveLane, RunOver, StopCurrent, Wake, WantTurn, Withdraw
from everypath.machines.terms import Delivery, Failure, Job
from everypath.machines.wire import (
    ChildExited,
    Detached,
    DetachFailed,
    Echoed,
    StartFailed,
    StartTurn,
    SteerFailed,
    SteerTurn,
    TurnAccepted,
    TurnCompleted,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State, Value, replace

STOPPED = Failure("stopped")


class Note(Value):
    thread: str
    message: str
    job: Job | None
    """The run that a steered message becomes if it has to. A run's first message has none."""
    urgent: bool = False
    stopped: bool = False


class Absent(State): ...


class Known(State):
    note: Note


class Waiting(Known): ...


class Sent(Known):
    child: int
    run: str
    turn: str | None


class Pending(Sent): ...


class CutOff(Sent):
    """Its turn was cut short with no echo."""


class Unanswered(Known):
    turn: str | None


class Reported(Known):
    """A first message has its receipt, and its run has yet to end."""


message = Machine("message", initial=Absent)

Ends = Receipt | SteerOver | LeaveLane


def its_turn(state: Sent | Unanswered, event: TurnCompleted) -> bool:
    return event.turn == state.turn


def refused(state: Sent, event: StartFailed | SteerFailed) -> bool:
    return event.failure.cause != "timeout"


def wants_another_turn(state: Pending, event: SteerFailed) -> bool:
    return event.failure.cause == "stale" and not state.note.stopped


def leave(note: Note) -> tuple[Absent, SteerOver, LeaveLane]:
    return Absent(), SteerOver(note.message, None), LeaveLane(note.thread, note.message)


def hand_back(note: Note, delivery: Delivery, reason: Failure | None = None) -> Next[Absent, Ends]:
    over, steer_over, leave_lane = leave(note)
    return over, Receipt(note.message, delivery, reason), steer_over, leave_lane


def take_back(note: Note, reason: Failure) -> Next[Waiting | Reported | Absent, Ends]:
    if note.urgent:
        return Waiting(note)
    if note.job is None:
        return Reported(note), Receipt(note.message, "not delivered", reason)
    return hand_back(note, "not delivered", reason)


def deliver(state: Sent) -> Next[Unanswered | Reported, Receipt]:
    after = Reported(state.note) if state.note.job is None else Unanswered(state.note, state.turn)
    return after, Receipt(state.note.message, "delivered")


def become_run(job: Job) -> tuple[Absent, SteerOver, StartRun]:
    return Absent(), SteerOver(job.run, job), StartRun(job)


def withdraw(state: Sent) -> tuple[Withdraw, ...]:
    if state.turn is None:
        return ()
    return (Withdraw(state.child, state.note.thread, state.run, state.turn, state.note.message),)


# A run's first message


@message.on(when=lambda state, event: event.has_message)
def start_turn(state: Absent, event: StartTurn) -> Pending:
    return Pending(Note(event.thread, event.message, None), event.child, event.run, None)


@message.on
def note_turn(state: Pending, event: TurnAccepted) -> Pending:
    return replace(state, turn=event.turn)


@message.on(when=lambda state, event: event.has_message)
def never_sent(state: Absent, event: RunOver) -> Next[Absent, Receipt]:
    return Absent(), Receipt(event.message, "not delivered", event.failure or STOPPED)


@message.on
def lose_sight(state: Sent, event: RunOver) -> Next[Absent, Receipt]:
    return Absent(), Receipt(event.message, "unknown", event.failure or STOPPED)


@message.on
def end_with_run(state: Reported, event: RunOver) -> Absent:
    return Absent()


# A steered message


@message.on
def wait(state: Absent, event: Steer) -> Waiting:
    return Waiting(Note(event.thread, event.message, event.job))


@message.on
def steer(state: Waiting, event: Wake) -> Next[Pending, SteerTurn]:
    request = SteerTurn(event.child, event.run, event.thread, event.turn, event.message)
    return Pending(state.note, event.child, event.run, event.turn), request


@message.on(when=wants_another_turn)
def wait_again(state: Pending, event: SteerFailed) -> Next[Waiting, WantTurn]:
    return Waiting(state.note), WantTurn(event.thread, event.message, event.request.turn)


@message.on
def hurry(state: Known, event: SendNow) -> Next[Known, StopCurrent]:
    return replace(state, note=replace(state.note, urgent=True)), StopCurrent(event.thread)


@message.on(when=lambda state, event: its_turn(state, event) and event.status == "completed")
def answered(state: Unanswered, event: TurnCompleted) -> Next[Absent, SteerOver | LeaveLane]:
    return leave(state.note)


@message.on
def replay(state: Waiting, event: LastCall) -> Next[Absent, SteerOver | StartRun]:
    assert state.note.job
    return become_run(state.note.job)


@message.on
def ask_for_answer(state: Unanswered, event: LastCall) -> Next[Absent, SteerOver | StartRun | LeaveLane]:
    assert state.note.job
    return become_run(replace(state.note.job, task="continue")) if state.note.urgent else leave(state.note)


@message.on
def give_up(state: Sent, event: LastCall) -> Next[Absent, Ends]:
    return hand_back(state.note, "unknown", event.failure or STOPPED)


# The evidence


@message.on
def echoed(state: Sent, event: Echoed) -> Next[Unanswered | Reported, Receipt]:
    return deliver(state)


@message.on(when=refused)
def rejected(state: Sent, event: StartFailed | SteerFailed) -> Next[Waiting | Reported | Absent, Ends]:
    return take_back(state.note, event.failure)


@message.on(when=lambda state, event: event.child == state.child)
def lose_turn(state: Pending, event: ChildExited) -> Pending:
    """Or a stop would ask the next child of that number about the turn, even during its handshake."""
    return replace(state, turn=None)


@message.on
def stop_waiting(state: Waiting, event: Halt) -> Next[Waiting | Absent, Ends]:
    return state if state.note.urgent else hand_back(state.note, "not delivered", STOPPED)


@message.on
def stop(state: Pending, event: Halt) -> Next[Pending, Withdraw]:
    return replace(state, note=replace(state.note, stopped=True)), *withdraw(state)


@message.on(when=lambda state, event: its_turn(state, event) and event.status != "completed")
def cut_off(state: Pending, event: TurnCompleted) -> Next[CutOff, Withdraw]:
    return CutOff(state.note, state.child, state.run, state.turn), *withdraw(state)


@message.on(when=lambda state, event: event.result == "applied")
def applied(state: Sent, event: Detached) -> Next[Unanswered | Reported, Receipt]:
    return deliver(state)


@message.on(when=lambda state, event: event.result == "detached")
def detached(state: Sent, event: Detached) -> Next[Waiting | Reported | Absent, Ends]:
    return take_back(state.note, STOPPED)


def by_released_codex(state: CutOff, event: Detached | DetachFailed) -> bool:
    return (event.result if isinstance(event, Detached) else event.failure.cause) == "unsupported"


@message.on(when=by_released_codex)
def dropped(state: CutOff, event: Detached | DetachFailed) -> Next[Waiting | Reported | Absent, Ends]:
    return take_back(state.note, STOPPED)


message.ignore(State, Event, because="it proves nothing about this message")
