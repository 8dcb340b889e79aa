"""The agent's side of the agent lock: one run of a provider against a core.

K3   Cancellation and the deadline are events in every state.
K4   A command that was admitted may finish. After either event, no other is admitted.
K6   Thinking, inspecting and viewing take no lock and no heartbeat.
K7   A run that has ended takes no more events, so a late answer does nothing.
K8   Each command is: resume a lock, execute with a heartbeat, wait for the last heartbeat, stop the lock.
K9   Each command brings its own lock.
K11  An inspection refreshes the expected revision, once the provider has been shown it. A command in the
     same answer was written without it, and must still meet the old one.
K12  Every lock that may have been granted is stopped. `CAUSES` says which error comes first.
K13  Outside a command, a run just ends.
"""

from typing import Literal, get_args

from everypath.machines.agent_core import LOCK_LOST, Lock
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Effect, Event, Next, State, Value, replace

HEARTBEAT = Delay("heartbeat", 5)

type Cause = Literal["interrupt", "provider", "core", "cancel", "deadline", "heartbeat", "refusal", "clean-up"]
CAUSES: tuple[Cause, ...] = get_args(Cause.__value__)
"""Why a run may fail, the weightiest first. A refusal counts only beside a failed clean-up."""


class OfAgent(Event):
    agent: str


# From the provider


class Answered(OfAgent):
    """It wants some tools called."""

    continued: bool = False
    """These calls are more of its last answer, and were written without that one's results."""


class Concluded(OfAgent): ...


class ProviderFailed(OfAgent): ...


class Wants(OfAgent):
    """What is next in its answer."""


class WantsInspection(Wants): ...


class WantsView(Wants): ...


class WantsCommand(Wants):
    lock: Lock


class WantsResults(Wants): ...


# From the core


class Outcome(OfAgent):
    """How a call of the core ended."""


class Returned(Outcome):
    revision: int = 0
    """The revision that an inspection saw, or that a command made."""


class Refused(Outcome):
    """The call did nothing."""

    code: str


class Failed(Outcome):
    """The call raised, and may have done its work all the same."""


class Beat(OfAgent):
    """A heartbeat is over. If it was refused, the core will tell the command so too."""

    failed: bool


# From the application


class Halt(OfAgent):
    cause: Literal["cancel", "deadline"]


class Interrupted(OfAgent):
    """Ctrl-C or the like has torn the run from its last order, which may or may not have been carried out."""


# Orders


class Order(Effect):
    agent: str


class Think(Order):
    """Give the provider the results so far, and get its next answer."""


class TakeCall(Order): ...


class Inspect(Order): ...


class View(Order): ...


class ResumeAgent(Order):
    lock: Lock
    revision: int


class ExecuteCommand(Order):
    lock: Lock
    revision: int


class SendHeartbeat(Order):
    lock: Lock


class StopAgent(Order):
    lock: Lock


class End(Order):
    causes: tuple[Cause, ...]
    """The error to raise, then those to add to it as notes. Empty if the run succeeded."""


class Run(Value):
    agent: str
    expected: int
    """The revision that the provider's answer was written for."""
    latest: int
    """The revision that its next answer will be written for."""


class Starting(State):
    agent: str


class Running(State):
    run: Run


class Free(Running): ...


class Thinking(Free): ...


class Choosing(Free): ...


class Inspecting(Free): ...


class Viewing(Free): ...


class Locking(Running):
    lock: Lock
    causes: frozenset[Cause]


class Resuming(Locking): ...


class Admitted(Locking): ...


class Executing(Admitted): ...


class Renewing(Admitted): ...


class AwaitingBeat(Locking): ...


class Stopping(Locking): ...


class Ended(State): ...


agent_lock = Machine("agent-lock", initial=Starting("agent"), final=Ended)


def all_well(state: Locking, event: Outcome) -> bool:
    return state.causes <= {"refusal"}


def lock_gone(state: Stopping, event: Outcome) -> bool:
    """Released now, or lost before: either way there is nothing left to clean up."""
    return isinstance(event, Returned) or event == Refused(event.agent, LOCK_LOST)


def lock_gone_and_all_well(state: Stopping, event: Outcome) -> bool:
    return lock_gone(state, event) and all_well(state, event)


def first_interrupt(state: Locking, event: Interrupted) -> bool:
    return "interrupt" not in state.causes


def end(agent: str, *causes: Cause) -> tuple[Ended, End]:
    counted = (cause for cause in CAUSES if cause in causes and (cause != "refusal" or "clean-up" in causes))
    return Ended(), End(agent, tuple(counted))


def choose(run: Run) -> tuple[Choosing, TakeCall]:
    return Choosing(run), TakeCall(run.agent)


def stop(state: Locking, *causes: Cause) -> tuple[Stopping, StopAgent]:
    return Stopping(state.run, state.lock, state.causes.union(causes)), StopAgent(state.run.agent, state.lock)


def after_command(state: Admitted, event: Outcome) -> Admitted:
    if isinstance(event, Returned):
        return replace(state, run=Run(state.run.agent, event.revision, event.revision))
    return replace(state, causes=state.causes | {"refusal" if isinstance(event, Refused) else "core"})


def after_beat(state: Locking, event: Beat) -> frozenset[Cause]:
    return state.causes | {"heartbeat"} if event.failed else state.causes


# Without a lock


@agent_lock.on_entry
def read_revision(state: Starting) -> Inspect:
    return Inspect(state.agent)


@agent_lock.on
def begin(state: Starting, event: Returned) -> Next[Thinking, Think]:
    return Thinking(Run(state.agent, event.revision, event.revision)), Think(state.agent)


@agent_lock.on
def answered(state: Thinking, event: Answered) -> Next[Choosing, TakeCall]:
    return choose(state.run if event.continued else replace(state.run, expected=state.run.latest))


@agent_lock.on
def concluded(state: Thinking, event: Concluded) -> Next[Ended, End]:
    return end(event.agent)


@agent_lock.on
def provider_failed(state: Thinking, event: ProviderFailed) -> Next[Ended, End]:
    return end(event.agent, "provider")


@agent_lock.on
def think(state: Choosing, event: WantsResults) -> Next[Thinking, Think]:
    return Thinking(state.run), Think(event.agent)


@agent_lock.on
def inspect(state: Choosing, event: WantsInspection) -> Next[Inspecting, Inspect]:
    return Inspecting(state.run), Inspect(event.agent)


@agent_lock.on
def inspected(state: Inspecting, event: Returned) -> Next[Choosing, TakeCall]:
    return choose(replace(state.run, latest=event.revision))


@agent_lock.on
def view(state: Choosing, event: WantsView) -> Next[Viewing, View]:
    return Viewing(state.run), View(event.agent)


@agent_lock.on
def viewed(state: Viewing, event: Returned) -> Next[Choosing, TakeCall]:
    return choose(state.run)


@agent_lock.on
def read_refused(state: Inspecting | Viewing, event: Refused) -> Next[Choosing, TakeCall]:
    return choose(state.run)


@agent_lock.on
def read_failed(state: Starting | Inspecting | Viewing, event: Outcome) -> Next[Ended, End]:
    return end(event.agent, "core")


@agent_lock.on
def leave(state: Starting | Free, event: Halt | Interrupted) -> Next[Ended, End]:
    return end(event.agent, event.cause if isinstance(event, Halt) else "interrupt")


# Resume


@agent_lock.on
def resume(state: Choosing, event: WantsCommand) -> Next[Resuming, ResumeAgent]:
    return Resuming(state.run, event.lock, frozenset()), ResumeAgent(event.agent, event.lock, state.run.expected)


@agent_lock.on(when=all_well)
def admit(state: Resuming, event: Returned) -> Next[Executing, ExecuteCommand]:
    return Executing(state.run, state.lock, state.causes), ExecuteCommand(event.agent, state.lock, state.run.expected)


@agent_lock.on
def too_late_to_admit(state: Resuming, event: Returned) -> Next[Stopping, StopAgent]:
    return stop(state)


@agent_lock.on(when=all_well)
def resume_refused(state: Resuming, event: Refused) -> Next[Choosing, TakeCall]:
    return choose(state.run)


@agent_lock.on
def nothing_to_stop(state: Resuming, event: Refused) -> Next[Ended, End]:
    return end(event.agent, *state.causes)


@agent_lock.on
def maybe_resumed(state: Resuming, event: Failed) -> Next[Stopping, StopAgent]:
    return stop(state, "core")


@agent_lock.on
def note_halt(state: Locking, event: Halt) -> Locking:
    return replace(state, causes=state.causes | {event.cause})


# Execute


@agent_lock.after(HEARTBEAT)
def beat(state: Executing) -> Next[Renewing, SendHeartbeat]:
    return Renewing(state.run, state.lock, state.causes), SendHeartbeat(state.run.agent, state.lock)


@agent_lock.on
def beat_over(state: Renewing, event: Beat) -> Executing:
    return Executing(state.run, state.lock, after_beat(state, event))


@agent_lock.on
def executed(state: Executing, event: Outcome) -> Next[Stopping, StopAgent]:
    return stop(after_command(state, event))


@agent_lock.on
def executed_during_beat(state: Renewing, event: Outcome) -> AwaitingBeat:
    done = after_command(state, event)
    return AwaitingBeat(done.run, done.lock, done.causes)


@agent_lock.on
def last_beat_over(state: AwaitingBeat, event: Beat) -> Next[Stopping, StopAgent]:
    return stop(state, *after_beat(state, event))


# Stop


@agent_lock.on(when=lock_gone_and_all_well)
def go_on(state: Stopping, event: Outcome) -> Next[Choosing, TakeCall]:
    return choose(state.run)


@agent_lock.on(when=lock_gone)
def end_cleanly(state: Stopping, event: Outcome) -> Next[Ended, End]:
    return end(event.agent, *state.causes)


@agent_lock.on
def stop_failed(state: Stopping, event: Outcome) -> Next[Ended, End]:
    return end(event.agent, *state.causes, "clean-up")


@agent_lock.on(when=first_interrupt)
def stop_at_once(state: Locking, event: Interrupted) -> Next[Stopping, StopAgent]:
    return stop(state, "interrupt")


@agent_lock.on
def leave_to_expiry(state: Locking, event: Interrupted) -> Next[Ended, End]:
    return end(event.agent, *state.causes)


agent_lock.ignore(Stopping, Beat, because="an interrupt did not wait for it")
agent_lock.refuse(State, Event, because="nothing that was ordered can end this way")
