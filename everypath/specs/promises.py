"""What must hold of the client in every scene. Each property names its rules."""

from collections import Counter

from everypath.machines import approval, outbox, owner_lease, run
from everypath.machines.terms import Outcome
from everypath.runtime.instances import Snapshot
from everypath.runtime.values import State
from everypath.specs import users
from everypath.specs.allowance import DELAYING, FAULTS, Allowed
from everypath.specs.codex_process import Dead
from everypath.specs.codex_state import SUBAGENT, InTurn, Loaded, Running, Thread
from everypath.specs.monitors import Ledger, Monitor, Transcript, Wire
from everypath.specs.world import ROOT, World

STOP_SECONDS = 15

States = tuple[State, ...]


def promise_all(world: World) -> None:
    _ownership(world)
    _messages(world)
    if world.may("stray request") or any("approval" in what for what in world.scene.may):
        _requests(world)
    _turns(world)
    _stops(world)
    if world.scene.timed:
        _deadlines(world)
    else:
        _progress(world)


def _ended(caller: State, status: str) -> bool:
    return isinstance(caller, users.Ended) and caller.outcome.status == status


def _keeps(world: World, monitor: str, rule: str, name: str, rules: str = "") -> None:
    @world.spec.always(getattr(world, monitor), name=name, rules=rules or rule)
    def unbroken(state: Monitor) -> bool:
        return rule not in state.broken


def _ownership(world: World) -> None:
    spec = world.spec

    @spec.always(world.client, rules="O1 O3 T4 C4")
    def only_the_owner_works_on_a_thread(client: Snapshot) -> bool:
        leases = client.all(owner_lease.owner_lease)
        working = [s.job for s in client.all(run.run).values() if isinstance(s, run.Working | run.Ending)]
        owners = {thread: lease.run for thread, lease in leases.items() if isinstance(lease, owner_lease.Owned)}
        return all(owners.get(job.thread) == job.run for job in working)

    @spec.always(world.client, rules="O5")
    def the_outbox_wakes_a_run_when_the_thread_is_free(client: Snapshot) -> bool:
        runs, leases = client.all(run.run), client.all(owner_lease.owner_lease)
        for thread, box in client.all(outbox.outbox).items():
            if isinstance(box, outbox.Serving) and isinstance(runs.get(box.run), run.Queued):
                lease = leases.get(thread)
                rival = runs.get(lease.run) if isinstance(lease, owner_lease.Owned) else None
                if not (
                    isinstance(lease, owner_lease.Stranded) or (isinstance(rival, run.Active) and rival.job.is_chore)
                ):
                    return False
        return True

    for name, thread in world.threads.items():
        jobs = [job for job in world.jobs.values() if job.thread == name]
        if not jobs:
            continue
        if not any(job.keep_loaded for job in jobs):

            @spec.always([world.callers[job.run] for job in jobs], thread, rules="O5 G6 L5 L6")
            def a_thread_is_unloaded_when_its_runs_have_ended(callers: States, thread: Thread) -> bool:
                in_use = any(
                    isinstance(c, users.Waiting) or (isinstance(c, users.Ended) and not c.confirmed) for c in callers
                )
                return in_use or not isinstance(thread, Loaded)

        @spec.always(thread, world.tap, rules="A17 C4")
        def each_turn_has_the_access_level_of_its_run(thread: Thread, tap: Wire) -> bool:
            return not isinstance(thread, Running) or (thread.stored.name, thread.session.access) in tap.opened


def _messages(world: World) -> None:
    spec, root = world.spec, world.threads[ROOT]
    sent = [job.run for job in world.scene.runs if job.task == "message" and job.thread == ROOT]

    @spec.always(root, rules="S4 S3 S5 G9")
    def the_model_gets_no_message_twice(thread: Thread) -> bool:
        return max(Counter(thread.stored.messages).values(), default=0) < 2

    if len(sent) > 1:

        @spec.always(root, rules="O6")
        def runs_start_in_order(thread: Thread) -> bool:
            heard = [message for message in thread.stored.messages if message in sent]
            return heard == sorted(heard, key=sent.index)

    for message, receipt in world.receipts.items():

        @spec.always(receipt, world.threads[world.jobs[message].thread], rules="S4")
        def every_receipt_is_true(receipt: State, thread: Thread, message: str = message) -> bool:
            if not isinstance(receipt, users.Got) or receipt.delivery == "unknown":
                return True
            return (message in thread.stored.messages) == (receipt.delivery == "delivered")

        if not world.scene.fork:

            @spec.always(receipt, world.allowance, rules="S4")
            def a_message_is_unknown_only_after_a_fault(receipt: State, allowed: Allowed) -> bool:
                return receipt != users.Got("unknown") or allowed.faulted

        elif message == "s":

            @spec.always(receipt, world.callers["s"], world.allowance, rules="S3 S4")
            def a_stop_on_the_fork_settles_a_steered_message(receipt: State, caller: State, allowed: Allowed) -> bool:
                unechoed = world.may("no echo") and "no echo" not in allowed.left
                return (receipt, caller) != (users.Got("unknown"), users.Dormant()) or allowed.faulted or unechoed

        stoppers = ("stop", "insist", "close", "cancel", "error", *FAULTS, *([] if message == "s" else ["send now"]))
        if not (world.may(*stoppers) or world.scene.locked or world.jobs[message].seconds):

            @spec.always(receipt, rules="S1 S2 S3 S5 O6")
            def a_message_arrives_unless_it_is_stopped(receipt: State) -> bool:
                return receipt != users.Got("not delivered")

    if world.may("send now") and not world.may("stop", "cancel", "close"):

        @spec.always(world.steerer, world.callers["s"], root, world.allowance, rules="S3")
        def a_message_that_is_sent_now_gets_an_answer(
            steerer: State, caller: State, thread: Thread, allowed: Allowed
        ) -> bool:
            stored = thread.stored
            cut_off = any(
                ("s", f"{ROOT}{n}") in stored.heard for n, end in enumerate(stored.turns) if end == "interrupted"
            )
            return allowed.faulted or not (cut_off and steerer == users.Finished() and caller == users.Dormant())


def _requests(world: World) -> None:
    _keeps(world, "ledger", "A1", "no request is answered twice", "A1 A6 A8 A10")

    @world.spec.always(world.client, world.ledger, rules="A1")
    def a_request_that_is_answered_is_no_longer_open(client: Snapshot, ledger: Ledger) -> bool:
        still_open = (state.asked for _, _, state in client.instances if isinstance(state, approval.Open))
        return ledger.answered.isdisjoint((asked.request, asked.body) for asked in still_open)

    if world.may("unsupported approval"):
        _keeps(world, "ledger", "A5", "no card offers nothing")
    if not world.may("eviction", "crash"):
        _keeps(world, "ledger", "A7 answer", "a turn's end and a shutdown decline what is open", "A7")
    if not world.may("impostor"):
        _keeps(world, "ledger", "A7", "a turn's cards are closed before its end is shown")
    jobs = world.jobs.values()
    if all(job.access != "unrestricted" for job in jobs):

        @world.spec.always(world.ledger, rules="A13")
        def only_the_application_accepts(ledger: Ledger) -> bool:
            return not ledger.unasked

    asks = all(job.has_handler and not (job.seconds or job.card_seconds) for job in jobs)
    if asks and not world.may(
        "stop", "close", "cancel", "send now", "unsupported approval", "approval for an old turn"
    ):

        @world.spec.always(world.ledger, world.allowance, rules="A2 A4 T3")
        def only_the_application_declines_while_all_is_well(ledger: Ledger, allowed: Allowed) -> bool:
            return allowed.faulted or not ledger.turned_down

    if all(job.access == "unrestricted" or not job.has_handler for job in jobs) and not world.may("impostor"):

        @world.spec.always(world.ledger, rules="A12 A13")
        def no_card_is_shown_without_need(ledger: Ledger) -> bool:
            return not ledger.cards


def _turns(world: World) -> None:
    spec, scene, root = world.spec, world.scene, world.threads[ROOT]
    _keeps(world, "transcript", "G7", "turns are shown once and in order", "G7 R10 C8")
    if world.may("stream"):
        _keeps(world, "transcript", "R5", "a run is shown only its own turn's items")
    if world.may("slow reader"):
        _keeps(world, "transcript", "R6", "only ordinary events are dropped")
    if len(world.jobs) == 1 and not scene.runs[0].is_chore:
        (caller,) = world.callers.values()

        @spec.always(caller, root, world.transcript, world.allowance, rules="G1 G3 G4 G5 G7 R1 R9 L3")
        def a_completed_run_has_shown_every_turn(
            caller: State, thread: Thread, shown: Transcript, allowed: Allowed
        ) -> bool:
            if not _ended(caller, "completed"):
                return True
            stored = thread.stored
            if world.may("stop", "insist", "close") and allowed.faulted:
                return bool(shown.ended)
            turns = tuple(f"{ROOT}{number}" for number, status in enumerate(stored.turns) if status != "lost")
            return shown.ended == turns and stored.turns[-1] == "completed" and stored.goal != "active"

        if world.may("stop") and not world.has_goal:

            @spec.always(caller, root, world.transcript, world.allowance, rules="L3")
            def a_turn_that_finished_first_keeps_its_status(
                caller: State, thread: Thread, shown: Transcript, allowed: Allowed
            ) -> bool:
                finished = shown.ended and thread.stored.turns[-1] != "interrupted"
                return allowed.faulted or not (finished and _ended(caller, "cancelled"))

    for name, caller in world.callers.items():
        job = world.jobs[name]
        if not (scene.locked or job.is_chore or job.seconds or any(other.keep_loaded for other in scene.runs)):

            @spec.always(caller, world.allowance, rules="R1 R3 C2")
            def a_run_fails_only_with_its_turn_or_a_fault(caller: State, allowed: Allowed) -> bool:
                failure = caller.outcome.failure if isinstance(caller, users.Ended) else None
                spent = world.may("spent budget") and "spent budget" not in allowed.left
                return failure is None or failure.cause in ("turn", "goal" if spent else "closed") or allowed.faulted

    if all(job.task == "revert" for job in world.jobs.values()):

        @spec.always(root, rules="G9 T4")
        def a_rollback_starts_no_turn(thread: Thread) -> bool:
            return not isinstance(thread, InTurn)


def _stops(world: World) -> None:
    spec, root = world.spec, world.threads[ROOT]
    if world.has_goal and not world.may("new goal", "refusal", "overload", *DELAYING):
        _keeps(world, "tap", "L2", "the goal is paused before its turn is interrupted", "L1 L2")
    for caller in world.callers.values():

        @spec.always(caller, world.allowance, name="a healthy Codex confirms every end", rules="L1 L5")
        def confirmed(caller: State, allowed: Allowed) -> bool:
            return not isinstance(caller, users.Ended) or caller.confirmed or allowed.faulted

    if SUBAGENT in world.threads and not world.may("stop", "insist", "close", "send now", "error", "cancel"):

        @spec.always(world.threads[SUBAGENT], world.allowance, rules="T3")
        def a_subagent_may_outlive_its_run(subagent: Thread, allowed: Allowed) -> bool:
            cut_off = isinstance(subagent, Running) and (subagent.doomed or not subagent.session.subscribed)
            return allowed.faulted or not cut_off

    if len(world.jobs) == 1:
        (caller,) = world.callers.values()
        if SUBAGENT in world.threads:

            @spec.always(caller, world.threads[SUBAGENT], rules="L6")
            def a_confirmed_stop_leaves_no_subagent(caller: State, subagent: Thread) -> bool:
                return caller != users.Ended(Outcome("cancelled"), confirmed=True) or not isinstance(subagent, Loaded)

        if world.has_goal and not world.may("close", *(FAULTS - {"crash"})) and world.faults <= 1:

            @spec.always(caller, root, world.tap, rules="G8 L1 C6")
            def a_stopped_goal_is_not_active(caller: State, thread: Thread, tap: Wire) -> bool:
                stopped = _ended(caller, "cancelled") or _ended(caller, "interrupted")
                return not (stopped and tap.opened and thread.stored.goal == "active")

        if world.scene.runs[0].task == "goal":

            @spec.always(caller, root, rules="C6 G8")
            def a_goal_outlives_its_run_only_if_the_end_is_unconfirmed(caller: State, thread: Thread) -> bool:
                return not (isinstance(caller, users.Ended) and caller.confirmed and thread.stored.goal == "active")

    if world.may("close"):

        @spec.always(world.owner, world.processes, rules="L7")
        def closing_leaves_no_process(owner: State, processes: States) -> bool:
            return not isinstance(owner, users.Closed) or all(isinstance(process, Dead) for process in processes)


def _progress(world: World) -> None:
    spec = world.spec
    for caller in world.callers.values():

        @spec.infinitely_often(caller, rules="R2 R9 R12 G1 G8 L4 L5 C9 C10 O6")
        def every_run_ends(caller: State) -> bool:
            return not isinstance(caller, users.Waiting)

    for receipt in world.receipts.values():

        @spec.infinitely_often(receipt, rules="S4")
        def every_message_gets_a_receipt(receipt: State) -> bool:
            return not isinstance(receipt, users.Awaited)

    if world.may("close", "errand"):

        @spec.infinitely_often(world.owner, rules="L7 R12")
        def errands_and_closing_end(owner: State) -> bool:
            return not isinstance(owner, users.Asking | users.Closing)

    if not world.may(*FAULTS):
        for name, thread in world.threads.items():

            @spec.infinitely_often(thread, rules="A1 A2 A16 A18 T3")
            def every_request_is_answered(thread: Thread) -> bool:
                return not (isinstance(thread, Loaded) and thread.session.asked)

            if name == SUBAGENT and not any(job.keep_loaded for job in world.jobs.values()):

                @spec.infinitely_often(thread, rules="T3 R8")
                def every_subagent_is_unloaded(thread: Thread) -> bool:
                    return not isinstance(thread, Loaded)


def _deadlines(world: World) -> None:
    name = f"a stop ends within {STOP_SECONDS} s, whatever Codex does"
    for caller in world.callers.values():

        @world.spec.leads_to(caller, when=_is_stopping, within=STOP_SECONDS, name=name, rules="L5 R4")
        def ended(caller: State) -> bool:
            return isinstance(caller, users.Ended)


def _is_stopping(caller: State) -> bool:
    return isinstance(caller, users.Waiting) and caller.stopped
