"""How the client must treat a child: by the protocol, and with no more force than it takes."""

from everypath.machines.application import Attend, ClientClosed, Overdue, ShowCard, StandDown
from everypath.machines.wire import (
    ChildExited,
    CloseStdin,
    ConfirmHandshake,
    FindTurn,
    Initialize,
    Interrupt,
    Kill,
    Probe,
    ReadStatus,
    Send,
    Spawn,
    Terminate,
    ToChild,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, State, replace
from everypath.specs.allowance import FAULTS, Spend
from everypath.specs.monitors import Monitor, breaking
from everypath.specs.world import World

HANDSHAKE = "a child is greeted, and asked for its dialect, before it is put to work"
GENTLY = "a child's stdin is closed before it is terminated, and it is terminated before it is killed"
ATTENDED = "a card is shown only for a run that attends its child, and each that attends stands down"

BEGINNING = (Spawn, Initialize, ConfirmHandshake, Probe)
ENDING = (CloseStdin, Terminate, Kill)


class Told(Monitor):
    """How much of each sequence one child has been told."""

    child: int = 0
    begun: int = 0
    ended: int = 0
    attending: frozenset[str] = frozenset()


protocol = Machine("protocol", initial=Told, idle=Told)


def kind(event: ToChild) -> type[Event]:
    return type(event.request if isinstance(event, Send) else event)


@protocol.on
def note_spawn(state: Told, event: Spawn) -> Told:
    return replace(state, begun=1, broken=breaking(state, ATTENDED, bool(state.attending)))


@protocol.on
def note_exit(state: Told, event: ChildExited) -> Told:
    return replace(state, begun=0, ended=0)


@protocol.on(when=lambda state, event: state.begun > 0)
def note_work(state: Told, event: Send | ConfirmHandshake) -> Told:
    if kind(event) in BEGINNING[: state.begun + 1]:
        return replace(state, begun=max(state.begun, BEGINNING.index(kind(event)) + 1))
    return replace(state, broken=breaking(state, HANDSHAKE, state.begun < len(BEGINNING)))


@protocol.on(when=lambda state, event: state.begun > 0)
def note_force(state: Told, event: CloseStdin | Terminate | Kill) -> Told:
    rung = ENDING.index(type(event))
    return replace(state, ended=rung + 1, broken=breaking(state, GENTLY, rung != state.ended))


@protocol.on
def note_attendance(state: Told, event: Attend | StandDown) -> Told:
    unpaired = (event.run in state.attending) == isinstance(event, Attend)
    return replace(state, attending=state.attending ^ {event.run}, broken=breaking(state, ATTENDED, unpaired))


@protocol.on
def note_card(state: Told, event: ShowCard | ClientClosed) -> Told:
    if isinstance(event, ClientClosed):
        return replace(state, broken=breaking(state, ATTENDED, bool(state.attending)))
    unattended = event.asked.child == state.child and event.run not in state.attending
    return replace(state, broken=breaking(state, ATTENDED, unattended))


protocol.ignore(Told, Send | ConfirmHandshake | CloseStdin | Terminate | Kill, because="the child is dead")


class Healthy(State):
    needless: frozenset[type[Event]]


class Ailing(State): ...


class Forced(State):
    by: type[Event]


restraint = Machine("restraint", initial=Healthy, idle=State)


@restraint.on(when=lambda state, event: kind(event) in state.needless)
def note_needless(state: Healthy, event: ToChild) -> Forced:
    return Forced(kind(event))


@restraint.on(when=lambda state, event: isinstance(event, Overdue) or event.what in FAULTS)
def note_fault(state: Healthy | Forced, event: Spend | Overdue) -> Ailing:
    """It may come just after what it excuses, in the same move."""
    return Ailing()


restraint.ignore(State, ToChild | Spend | Overdue, because="it is within bounds")


def promise_manners(world: World) -> None:
    spec = world.spec
    if world.scene.timed:  # Its search runs in Python, and there no deadline is a fault.
        return
    told = [
        spec.add(protocol, Told(child=n), name=f"protocol {n}", where={"child": n}) for n in range(len(world.processes))
    ]
    for promise, rules in (HANDSHAKE, ""), (GENTLY, "L1"), (ATTENDED, "C5 T3"):

        @spec.always(told, name=promise, rules=rules)
        def kept(children: tuple[Told, ...], promise: str = promise) -> bool:
            return all(promise not in child.broken for child in children)

    @spec.always(spec.add(restraint, Healthy(_needless(world))), rules="L1 R3 R9")
    def a_healthy_codex_is_neither_forced_nor_doubted(state: State) -> bool:
        return not isinstance(state, Forced)


def _needless(world: World) -> frozenset[type[Event]]:
    needless: set[type[Event]] = {ReadStatus, Terminate, Kill}
    if not world.may("close"):
        needless.add(CloseStdin)
    if not world.has_goal:
        needless.add(FindTurn)
    timed_out = any(job.seconds for job in world.jobs.values())
    if not (world.may("stop", "insist", "close", "send now", "cancel", "subagent") or timed_out or world.has_goal):
        needless.add(Interrupt)
    return frozenset(needless)
