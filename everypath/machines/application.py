"""What passes between the client's machines and the application."""

from typing import Literal

from everypath.machines.terms import Delivery, Failure, Job, Outcome, Payload, RequestId
from everypath.machines.wire import Asked, Request
from everypath.runtime.values import Effect, Event

type Why = Literal["answered", "resolved", "replaced", "timed out", "turn ended", "child ended"]

# From the application


class OfJob(Event):
    job: Job

    @property
    def run(self) -> str:
        return self.job.run

    @property
    def thread(self) -> str:
        return self.job.thread

    @property
    def message(self) -> str:
        return self.job.run


class StartRun(OfJob): ...


class Steer(OfJob):
    """A message for the thread's running turn. If it needs a run of its own, that is `job`."""


class SendNow(Event):
    """Stop the thread's run, and have this steered message answered in a new one."""

    thread: str
    message: str


class Stop(Event):
    run: str
    insist: bool = False


class Decide(Event):
    """An answer to a card. Codex reuses ids from one child to the next, so it names the body too."""

    child: int
    request: RequestId
    body: Payload
    decision: str
    content: Payload = None


class StartErrand(Event):
    """One request that needs no thread of its own. It counts as a run of its child."""

    run: str


class Filled(Event):
    """As many of the run's events wait for the application as may."""

    run: str


class Emptied(Event):
    run: str


class Close(Event):
    """The application is done with the client."""


# To the application


class Deliver(Effect):
    run: str
    payload: Payload


class Drop(Effect):
    run: str
    payload: Payload


class Reconcile(Effect):
    """History's snapshot of a turn that was not heard in full."""

    run: str
    snapshot: Payload
    outcome: Outcome | None
    """None while the turn runs."""


class Overhear(Effect):
    """A notification that belongs to no run's turn."""

    thread: str
    payload: Payload


class ShowCard(Effect):
    run: str
    asked: Asked


class CloseCard(Effect):
    asked: Asked
    why: Why


class Attend(Effect):
    """Cards may be shown for this run until `StandDown`, which can be after its end."""

    run: str
    child: int


class StandDown(Effect):
    run: str
    child: int


class Receipt(Effect):
    message: str
    delivery: Delivery
    reason: Failure | None = None


class SteerOver(Effect):
    """A steered message has left its lane: for a run of its own, if there is a `job`."""

    message: str
    job: Job | None


class RunEnded(Effect):
    run: str
    outcome: Outcome
    confirmed: bool = True
    """Nothing of the run is known to be left running, other than what it was asked to keep."""
    unload_failure: Failure | None = None


class ErrandEnded(Effect):
    run: str
    result: Payload
    failure: Failure | None


class Overdue(Effect):
    """Codex has missed a deadline. The machines deal with that; this is for the log."""

    what: str
    request: Request | None = None


class ClientClosed(Effect): ...
