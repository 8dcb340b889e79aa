"""One request to Codex, from its sending to exactly one reply.

R12  Every request has a deadline. Overload is retried with back-off, a bounded number of times.

A call belongs to its run and ends with it. Otherwise a retry could outlive the lease:
1. A run's `Unsubscribe` is refused as overloaded, and its unload times out.
2. The next run opens the thread and starts a turn.
3. The retry unsubscribes the client, and that turn runs unseen.
"""

from everypath.machines.application import Overdue
from everypath.machines.signals import Leave, StopRetrying
from everypath.machines.terms import Failure
from everypath.machines.wire import ChildExited, Failed, Reply, Request, Response, Send
from everypath.runtime.machine import Machine
from everypath.runtime.values import Delay, Next, State, replace

DEADLINE = Delay("request", 30)
BACK_OFF = Delay("back_off", 0.25)
LONG_BACK_OFF = Delay("long_back_off", 1)
RETRIES = 4


class Unsent(State):
    retries: int = RETRIES


class Pending(State):
    request: Request
    retries: int


class Sent(Pending): ...


class BackingOff(Pending): ...


class Over(State): ...


call = Machine("call", initial=Unsent, final=Over)


def worth_retrying(state: Sent, event: Response) -> bool:
    return isinstance(event.result, Failure) and event.result.cause == "busy" and state.retries > 0


def among_the_last(state: BackingOff) -> bool:
    return state.retries < RETRIES // 2


def fail(request: Request, failure: Failure) -> tuple[Over, *tuple[Failed, ...]]:
    if request.fails is None:
        return (Over(),)
    return Over(), request.fails(request.child, request.run, request.thread, failure, request)


@call.on
def send(state: Unsent, event: Request) -> Sent:
    return Sent(event, state.retries)


@call.on_entry
def write(state: Sent) -> Send:
    return Send(state.request.child, state.request)


@call.on(when=worth_retrying)
def back_off(state: Sent, event: Response) -> BackingOff:
    return BackingOff(state.request, state.retries - 1)


@call.on
def reply(state: Sent, event: Response) -> Next[Over, Reply]:
    if isinstance(event.result, Failure):
        return fail(state.request, event.result)
    return Over() if event.result is None else (Over(), event.result)


@call.after(DEADLINE)
def time_out(state: Sent) -> Next[Over, Failed | Overdue]:
    what = type(state.request).__name__
    return *fail(state.request, Failure("timeout", what)), Overdue(what, state.request)


@call.after(BACK_OFF, when=lambda state: not among_the_last(state))
def retry(state: BackingOff) -> Sent:
    return Sent(state.request, state.retries)


@call.after(LONG_BACK_OFF, when=among_the_last)
def retry_later(state: BackingOff) -> Sent:
    return Sent(state.request, state.retries)


@call.on
def make_it_the_last(state: Sent, event: StopRetrying) -> Sent:
    return replace(state, retries=0)


@call.on
def give_up(state: BackingOff, event: StopRetrying) -> Next[Over, Failed]:
    return fail(state.request, Failure("busy"))


@call.on
def drop(state: Pending, event: Leave | ChildExited) -> Over:
    return Over()


call.ignore(Pending, Request, because="the same request is on its way")
call.ignore(Unsent | BackingOff, Response, because="it answers a call that is over")
call.ignore(Unsent, StopRetrying | Leave | ChildExited, because="there is no call")
