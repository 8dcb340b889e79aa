"""A model of one `codex app-server` process. What it does with a thread is in `codex_thread`."""

from collections.abc import Iterator

from everypath.machines.terms import Failure
from everypath.machines.wire import (
    Answer,
    Asked,
    ChildExited,
    CloseStdin,
    Done,
    FromChild,
    Initialize,
    Initialized,
    Kill,
    OutputClosed,
    Probe,
    Probed,
    ReadParent,
    Request,
    Response,
    Send,
    Spawn,
    Terminate,
    ToChild,
)
from everypath.runtime.machine import Machine
from everypath.runtime.values import Event, Next, State, replace
from everypath.specs.allowance import Spend


class Serve(Event):
    thread: str
    call: Request


class Take(Event):
    thread: str | None
    answer: Answer


class Relay(Event):
    """Said at once, however much is unread."""

    child: int
    said: FromChild


class Died(Event):
    process: int


class Process(State):
    child: int
    fork: bool


class Dead(Process): ...


class Alive(Process): ...


class Serving(Alive):
    has_asked: bool = False


class Hung(Alive):
    """It reads nothing more, but its turns go on."""


class Exiting(Alive): ...


codex_process = Machine("codex-process", initial=Dead, idle=Dead | Serving | Hung)


def die(state: Alive) -> tuple[Dead, Died, OutputClosed, ChildExited]:
    return Dead(state.child, state.fork), Died(state.child), OutputClosed(state.child), ChildExited(state.child)


def handle(state: Serving, request: Request) -> Response | Serve:
    to = (request.child, request.run, request.thread)
    if isinstance(request, Initialize):
        return Response(state.child, request, Initialized(*to))
    if isinstance(request, Probe):
        return Response(state.child, request, Probed(*to, state.fork))
    if not request.thread:
        return Response(state.child, request, Done(*to))
    return Serve(request.of if isinstance(request, ReadParent) else request.thread, request)


@codex_process.on
def start(state: Dead, event: Spawn) -> Serving:
    return Serving(state.child, state.fork)


@codex_process.on
def read(state: Serving, event: Send) -> Iterator[Next[Serving, Response | Serve | Spend]]:
    yield state, handle(state, event.request)
    yield state, Spend("overload"), Response(state.child, event.request, Failure("busy"))
    yield state, Spend("unanswered", event.request)
    if not isinstance(event.request, Probe):
        yield state, Spend("refusal"), Response(state.child, event.request, Failure("refused"))


@codex_process.on
def take_answer(state: Serving, event: Answer) -> Next[Serving, Take]:
    return (state, Take(event.thread, event)) if event.thread else state


@codex_process.on
def relay(state: Alive, event: Relay) -> Next[Alive, FromChild]:
    return state, event.said


@codex_process.on
def wind_down(state: Serving, event: CloseStdin | Terminate) -> Exiting:
    return Exiting(state.child, state.fork)


@codex_process.on
def be_killed(state: Alive, event: Kill) -> Exiting:
    return Exiting(state.child, state.fork)


@codex_process.may
def finish_exiting(state: Exiting) -> Next[Dead, Died | OutputClosed | ChildExited]:
    return die(state)


@codex_process.may
def crash(state: Serving | Hung) -> Next[Dead, Spend | Died | OutputClosed | ChildExited]:
    return *die(state), Spend("crash")


@codex_process.may(when=lambda state: not state.has_asked)
def ask_for_no_thread(state: Serving) -> Next[Serving, Spend | Asked]:
    asked = Asked(state.child, "stray", None, None, frozenset({"accept", "decline"}), "a token", is_approval=False)
    return replace(state, has_asked=True), Spend("stray request"), asked


@codex_process.may
def hang(state: Serving) -> Next[Hung, Spend]:
    return Hung(state.child, state.fork), Spend("hang")


codex_process.refuse(Alive, Spawn, because="a number is used again only after its child's exit")
codex_process.refuse(Dead, Relay, because="its threads are unloaded")
codex_process.ignore(Process, ToChild, because="it needs no action, or nobody reads it")
