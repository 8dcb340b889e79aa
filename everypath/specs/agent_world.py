"""What surrounds the agent lock: a provider, the threads that call the core, an application, a person, bad luck."""

from collections.abc import Iterator

from everypath.machines import agent_core as core
from everypath.machines import agent_lock as run
from everypath.machines.agent_core import Lock
from everypath.machines.agent_lock import OfAgent
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State, replace


class Mishap(OfAgent):
    """Spends one of the agent's faults."""


class Stall(OfAgent): ...


class Crash(OfAgent): ...


class Read(Event): ...


class Revision(Event):
    number: int


class Gone(State): ...


class Faults(State):
    left: int


luck = Machine("luck", initial=Faults, idle=Faults)


@luck.on(when=lambda state, event: state.left > 0)
def spend(state: Faults, event: Mishap) -> Faults:
    return Faults(state.left - 1)


luck.block(Faults, Mishap, because="the faults are used up")


# The provider may call any tools in any order, take for ever, fail, or answer after its run has ended.


class Model(State):
    agent: str
    commands: int


class Quiet(Model): ...


class Asked(Model): ...


class Listing(Model): ...


class Late(State):
    agent: str


provider = Machine("provider", initial=Quiet, final=Gone, idle=Asked | Late)


@provider.on
def ask(state: Quiet, event: run.Think) -> Asked:
    return Asked(state.agent, state.commands)


@provider.may
def answer(state: Asked) -> Iterator[Next[Quiet, run.Answered | run.Concluded | run.ProviderFailed]]:
    for kind in run.Answered, run.Concluded, run.ProviderFailed:
        yield Quiet(state.agent, state.commands), kind(state.agent)
    yield Quiet(state.agent, state.commands), run.Answered(state.agent, continued=True)


@provider.on
def take(state: Quiet, event: run.TakeCall) -> Listing:
    return Listing(state.agent, state.commands)


@provider.may
def want(state: Listing) -> Iterator[Next[Quiet, run.Wants]]:
    for kind in run.WantsInspection, run.WantsView, run.WantsResults:
        yield Quiet(state.agent, state.commands), kind(state.agent)
    if state.commands:
        lock = Lock(state.agent, f"lock {state.commands}")
        yield Quiet(state.agent, state.commands - 1), run.WantsCommand(state.agent, lock)


@provider.on
def left_thinking(state: Asked, event: run.End) -> Late:
    return Late(state.agent)


@provider.on
def closed(state: Model, event: run.End) -> Gone:
    return Gone()


@provider.may
def answer_late(state: Late) -> Next[Gone, run.Answered]:
    return Gone(), run.Answered(state.agent)


provider.refuse(
    State, run.Think | run.TakeCall | run.End, because="a provider does one thing at a time, and nothing after the end"
)


# A rival's provider asks for one command, when it likes. To the project, that is all there is to an agent.


class Rival(State):
    agent: str


class Fresh(Rival): ...


class Pondering(Rival): ...


class Spent(Rival): ...


rival = Machine("rival's provider", initial=Fresh, final=Gone, idle=Pondering)


@rival.on
def ponder(state: Fresh, event: run.Think) -> Pondering:
    return Pondering(state.agent)


@rival.may
def decide(state: Pondering) -> Next[Fresh, run.Answered]:
    return Fresh(state.agent), run.Answered(state.agent)


@rival.on
def want_command(state: Fresh, event: run.TakeCall) -> Next[Spent, run.WantsCommand]:
    return Spent(state.agent), run.WantsCommand(state.agent, Lock(state.agent, "lock 1"))


@rival.on
def wind_up(state: Spent, event: run.TakeCall | run.Think) -> Next[Spent, run.WantsResults | run.Concluded]:
    return state, (run.Concluded if isinstance(event, run.Think) else run.WantsResults)(state.agent)


@rival.on
def retire(state: Rival, event: run.End) -> Gone:
    return Gone()


rival.refuse(Pondering, run.Think | run.TakeCall, because="a provider does one thing at a time")


# A call takes a while to reach the core, and its outcome a while to come back. Either way it may fail or stall.

type CoreCall = run.Inspect | run.View | run.ResumeAgent | run.ExecuteCommand | run.SendHeartbeat | run.StopAgent
type Request = core.Resume | core.Commit | core.Renew | core.Release | Read
type Reply = core.Granted | core.Renewed | core.Committed | core.Released | core.Denied | Revision


class Alive(State):
    beats: bool
    """Whether this is the heartbeat's thread, or the caller's."""


class Idle(Alive): ...


class Busy(Alive):
    call: CoreCall


class AtCore(Busy): ...


class UnderWay(Busy): ...


class Working(UnderWay):
    """In a command, which takes as long as it likes."""


class Calling(UnderWay): ...


class Returning(Busy):
    outcome: run.Outcome


class Stalled(Alive):
    before: Calling | Returning


thread = Machine("thread", initial=Idle, final=Gone, idle=Idle)


def its_own(state: Alive, event: CoreCall) -> bool:
    return state.beats == isinstance(event, run.SendHeartbeat)


def request(call: CoreCall) -> Request:
    match call:
        case run.ResumeAgent():
            return core.Resume(call.lock, call.revision)
        case run.ExecuteCommand():
            return core.Commit(call.lock, call.revision)
        case run.SendHeartbeat():
            return core.Renew(call.lock)
        case run.StopAgent():
            return core.Release(call.lock)
    return Read()


@thread.on(when=its_own)
def call(state: Idle, event: CoreCall) -> Working | Calling:
    return (Working if isinstance(event, run.ExecuteCommand) else Calling)(state.beats, event)


@thread.may
def reach_core(state: Calling) -> Next[AtCore, Request]:
    return AtCore(state.beats, state.call), request(state.call)


@thread.may
def finish_command(state: Working) -> Next[AtCore, Request]:
    return AtCore(state.beats, state.call), request(state.call)


@thread.may
def refuse_command(state: Working) -> Returning:
    return Returning(state.beats, state.call, run.Refused(state.call.agent, "COMMAND_REFUSED"))


@thread.on
def hear(state: AtCore, event: Reply) -> Returning:
    agent = state.call.agent
    match event:
        case core.Denied():
            return Returning(state.beats, state.call, run.Refused(agent, event.code))
        case core.Committed():
            return Returning(state.beats, state.call, run.Returned(agent, event.revision))
        case Revision() if isinstance(state.call, run.Inspect):
            return Returning(state.beats, state.call, run.Returned(agent, event.number))
    return Returning(state.beats, state.call, run.Returned(agent))


def ended(state: Busy, outcome: run.Outcome) -> tuple[Idle, run.Outcome | run.Beat]:
    return Idle(state.beats), run.Beat(outcome.agent, isinstance(outcome, run.Failed)) if state.beats else outcome


@thread.may
def come_back(state: Returning) -> Next[Idle, run.Outcome | run.Beat]:
    return ended(state, state.outcome)


@thread.may
def fail(state: UnderWay | Returning) -> Next[Idle, run.Outcome | run.Beat | Mishap]:
    return *ended(state, run.Failed(state.call.agent)), Mishap(state.call.agent)


@thread.may
def find_core_busy(state: Calling) -> Next[Idle, run.Outcome | run.Beat | Mishap | Stall]:
    return *ended(state, run.Refused(state.call.agent, "STORE_BUSY")), Mishap(state.call.agent), Stall(state.call.agent)


@thread.may(when=lambda state: not isinstance(state.call, run.Inspect | run.View))
def stall(state: Calling | Returning) -> Next[Stalled, Mishap | Stall]:
    return Stalled(state.beats, state), Mishap(state.call.agent), Stall(state.call.agent)


@thread.may
def wake(state: Stalled) -> Calling | Returning:
    return state.before


@thread.may(when=lambda state: isinstance(state.call, run.ExecuteCommand) and isinstance(state.outcome, run.Returned))
def send_twice(state: Returning) -> Next[Returning, Request]:
    return state, request(state.call)


@thread.on(when=lambda state, event: not state.beats)
def drop_call(state: Alive, event: run.Interrupted) -> Idle:
    return Idle(state.beats)


@thread.on(when=lambda state, event: not state.beats or isinstance(state, Idle))
def leave(state: Alive, event: run.End) -> Gone:
    return Gone()


@thread.on
def die(state: Alive, event: Crash) -> Gone:
    return Gone()


thread.refuse(Alive, CoreCall, when=its_own, because="a thread makes one call at a time")
thread.ignore(Alive, Event, because="it is for another thread")

untimed_thread = thread.with_rules(rule for rule in thread.rules if rule.handler not in (stall, wake))
"""Without durations, every call is as slow as a stalled one."""


# The application may halt its run once, be interrupted, or crash.


class Hosting(State):
    agent: str
    halted: bool = False


application = Machine("application", initial=Hosting, final=Gone, idle=Hosting)


@application.may(when=lambda state: not state.halted)
def halt(state: Hosting) -> Iterator[Next[Hosting, run.Halt | Mishap]]:
    yield replace(state, halted=True), run.Halt(state.agent, "cancel"), Mishap(state.agent)
    yield replace(state, halted=True), run.Halt(state.agent, "deadline"), Mishap(state.agent)


@application.may
def press_ctrl_c(state: Hosting) -> Next[Hosting, run.Interrupted | Mishap]:
    return state, run.Interrupted(state.agent), Mishap(state.agent)


@application.may
def crash(state: Hosting) -> Next[Gone, Crash | run.Interrupted | Mishap]:
    # Its threads die first. The interrupts only clear its machine away, and their orders reach nobody.
    return Gone(), Crash(state.agent), run.Interrupted(state.agent), run.Interrupted(state.agent), Mishap(state.agent)


@application.on
def run_over(state: Hosting, event: run.End) -> Gone:
    return Gone()


# A person may save at any moment, from a view of any age.


class Editing(State):
    edits: int
    revisions: int


person = Machine("person", initial=Editing, idle=Editing)


@person.may(when=lambda state: state.edits > 0)
def save(state: Editing) -> Iterator[Next[Editing, core.Edit]]:
    for revision in range(state.revisions):
        yield state, core.Edit(revision)


@person.on
def saved(state: Editing, event: core.Committed) -> Editing:
    return state if event.lock else replace(state, edits=state.edits - 1)
