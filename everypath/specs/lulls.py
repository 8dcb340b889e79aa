"""What must hold whenever both sides have read everything. By then the client has done all that it does at once.

A turn that ends by itself hides a stop that was never sent, or a request that was never answered. A lull does not.
"""

from collections.abc import Callable
from typing import Any

from everypath.checker.spec import Reads
from everypath.machines.application import Deliver, Drop, Emptied, Filled, Overhear, RunEnded
from everypath.machines.terms import Payload
from everypath.machines.wire import Notice
from everypath.runtime.instances import Snapshot
from everypath.runtime.machine import Machine
from everypath.runtime.values import State, replace
from everypath.specs import users
from everypath.specs.allowance import Allowed
from everypath.specs.codex_process import Serving
from everypath.specs.codex_state import InTurn, Loaded, Running, Thread, Unloaded
from everypath.specs.monitors import Ledger, Monitor, Transcript, breaking
from everypath.specs.world import ROOT, World

Test = Callable[..., bool]


class Post(Monitor):
    underway: tuple[Payload, ...] = ()
    full: bool = False


post = Machine("post", initial=Post, idle=Post)


@post.on
def note_notice(state: Post, event: Notice) -> Post:
    return replace(state, underway=(*state.underway, event.payload))


@post.on
def note_room(state: Post, event: Filled | Emptied | RunEnded) -> Post:
    return replace(state, full=isinstance(event, Filled))


@post.on
def note_arrival(state: Post, event: Deliver | Drop | Overhear) -> Post:
    state = replace(state, broken=breaking(state, "once", state.underway[:1] != (event.payload,)))
    if isinstance(event.payload, tuple) and event.payload[0] == "item" and not isinstance(event, Overhear):
        state = replace(state, broken=breaking(state, "room", state.full != isinstance(event, Drop)))
    return replace(state, underway=state.underway[1:])


def in_a_lull(world: World, *reads: Reads, rules: str = "") -> Callable[[Test], None]:
    def declare(test: Test) -> None:
        @world.spec.always(world.pipes, *reads, name=test.__name__.replace("_", " "), rules=rules)
        def holds(pipes: tuple[tuple[object, ...], ...], *states: Any) -> bool:
            return any(pipes) or test(*states)

    return declare


def promise_lulls(world: World) -> None:
    for lull in world.scene.lulls:
        LULLS[lull](world)


def _notices(world: World) -> None:
    monitor = world.spec.add(post)

    @in_a_lull(world, monitor, rules="R5 R7")
    def each_notification_is_delivered_dropped_or_overheard(state: Post) -> bool:
        return not state.underway

    @world.spec.always(monitor, rules="R6 R10")
    def notifications_arrive_once_and_in_order(state: Post) -> bool:
        return "once" not in state.broken

    @world.spec.always(monitor, rules="R6")
    def a_route_drops_ordinary_events_exactly_while_it_is_full(state: Post) -> bool:
        return "room" not in state.broken


def _cards(world: World) -> None:
    for thread in world.threads.values():

        @in_a_lull(world, thread, world.judge, world.processes[0], rules="A1 A2 A3 A5 A7 A8")
        def codex_waits_for_exactly_the_cards_that_are_shown(thread: Thread, cards: users.Cards, codex: State) -> bool:
            shown = {asked for asked in cards.open if asked.thread == thread.stored.name}
            if not isinstance(thread, Loaded):
                return not shown
            if not isinstance(codex, Serving):
                return True
            return thread.session.asked == shown if thread.session.subscribed else thread.session.asked <= shown


def _strays(world: World) -> None:
    @in_a_lull(world, world.processes[0], world.ledger, rules="A5 A9 A14")
    def a_request_for_no_thread_is_declined(codex: State, ledger: Ledger) -> bool:
        return not (isinstance(codex, Serving) and codex.has_asked) or ledger.turned_down


def _stops(world: World) -> None:
    for thread in world.threads.values():

        @in_a_lull(world, thread, world.threads[ROOT], world.callers["r1"], world.allowance, rules="L1 L4 L6 R4")
        def a_stop_interrupts_the_turn_at_once(thread: Thread, root: Thread, caller: State, allowed: Allowed) -> bool:
            due = thread == root or isinstance(root, Unloaded)
            stopped = isinstance(caller, users.Waiting) and caller.stopped
            return allowed.faulted or not (due and stopped and _goes_on(thread))


def _goes_on(thread: Thread) -> bool:
    """Of a turn that the client has been told about."""
    return isinstance(thread, InTurn) and thread.session.subscribed and not thread.doomed


def _steers(world: World) -> None:
    @in_a_lull(world, world.threads[ROOT], world.steerer, world.allowance, rules="S1 S2 S3 S5")
    def a_steered_message_reaches_the_running_turn_at_once(thread: Thread, steerer: State, allowed: Allowed) -> bool:
        if allowed.faulted or not (isinstance(steerer, users.Steered) and isinstance(thread, Running)):
            return True
        return not _goes_on(thread) or (not steerer.hurried and "s" in (*thread.inputs, *thread.stored.messages))


def _turns(world: World) -> None:
    @in_a_lull(world, world.threads[ROOT], world.transcript, rules="G3 G4 G7")
    def an_announced_turn_is_followed_at_once(thread: Thread, shown: Transcript) -> bool:
        return not (isinstance(thread, Running) and thread.session.subscribed) or thread.stored.turn in shown.begun


def _threads(world: World) -> None:
    @in_a_lull(world, list(world.threads.values()), world.client, rules="T2")
    def nothing_is_kept_of_threads_that_have_all_closed(threads: tuple[Thread, ...], client: Snapshot) -> bool:
        kept = {member for member, _, _ in client.instances}
        return "run" in kept or any(isinstance(t, Loaded) for t in threads) or kept <= {"registry", "child", "call"}


LULLS = {
    "notices": _notices,
    "cards": _cards,
    "strays": _strays,
    "stops": _stops,
    "steers": _steers,
    "turns": _turns,
    "threads": _threads,
}
