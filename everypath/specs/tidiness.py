"""What the client's machines owe each other. A deadline or a run's end would hide a lapse, but not undo it."""

from everypath.machines import (
    call,
    child,
    chore,
    errand,
    goal_chain,
    goal_pause,
    lineage,
    observer,
    opening,
    outbox,
    owner_lease,
    reconnect,
    run,
    stop_ladder,
    subagent,
    turn_reader,
    unloading,
    wire,
)
from everypath.runtime.instances import Snapshot
from everypath.runtime.values import State
from everypath.specs.allowance import Allowed
from everypath.specs.world import World

WAITS_FOR: dict[type[State], tuple[type[wire.Request], ...]] = {
    chore.Performing: (wire.Perform,),
    errand.Asking: (wire.Perform,),
    goal_chain.Checking: (wire.GetGoal,),
    goal_chain.LastLook: (wire.ListTurns,),
    goal_chain.Looking: (wire.ListTurns,),
    goal_pause.Pausing: (wire.PauseGoal,),
    goal_pause.Reading: (wire.GetGoal,),
    lineage.Tracing: (wire.ReadParent,),
    opening.Opening: (wire.OpenThread,),
    reconnect.Listing: (wire.ListTurns,),
    stop_ladder.Asking: (wire.ReadStatus,),
    stop_ladder.AwaitingThread: (wire.OpenThread,),
    turn_reader.Adopting: (wire.FindTurn,),
    turn_reader.Asking: (wire.FindTurn,),
    unloading.Asking: (wire.Unsubscribe, wire.UnloadNow),
}
STARTS_WORK = (wire.OpenThread, wire.StartTurn, wire.SteerTurn, wire.SetGoal)
OUTLIVE_RUNS = frozenset({"registry", "child", "call", "owner-lease", "approval", "observer", "subagent", "lineage"})


def promise_tidiness(world: World) -> None:
    spec = world.spec
    spec.always(world.client, rules="R12")(nothing_waits_for_a_request_that_was_not_made)
    spec.always(world.client, rules="R12")(no_request_is_retried_without_bound)
    spec.always(world.client, rules="S1 S2")(a_run_can_be_steered_while_it_reads_a_turn)
    spec.always(world.client, rules="O1 O5")(a_run_does_no_work_once_it_is_ending)
    spec.always(world.client, rules="L4 L5 R12")(a_run_that_is_ending_retries_nothing_that_starts_work)
    spec.always(world.client, rules="L1")(a_child_that_a_stop_has_given_up_on_takes_no_new_run)
    spec.always(world.client, rules="L3 C2")(a_later_turn_cannot_change_the_outcome_of_work_that_was_given_up)
    spec.always(world.client, rules="O3 L1")(a_lease_outlives_its_run_only_if_it_is_stranded)
    if world.may("subagent"):
        spec.always(world.client, rules="T3 R8")(an_observer_knows_which_of_its_subagents_are_at_work)
    spec.always(world.client)(nothing_is_kept_of_a_run_that_has_ended)
    spec.always(world.client, name="a client with no run and no child remembers nothing")(nothing_leaks)
    if world.may("insist") and not world.may("late"):
        spec.always(world.client, world.allowance, rules="L1")(no_child_is_spared_if_the_caller_insists)


def _states(client: Snapshot) -> list[State]:
    return [state for _, _, state in client.instances]


def nothing_waits_for_a_request_that_was_not_made(client: Snapshot) -> bool:
    states = _states(client)
    made = {type(state.request) for state in states if isinstance(state, call.Pending)}
    return not any(made.isdisjoint(WAITS_FOR[type(state)]) for state in states if type(state) in WAITS_FOR)


def no_request_is_retried_without_bound(client: Snapshot) -> bool:
    return all(state.retries >= 0 for _, _, state in client.instances if isinstance(state, call.Pending))


def a_run_can_be_steered_while_it_reads_a_turn(client: Snapshot) -> bool:
    for _, _, state in client.instances:
        if isinstance(state, turn_reader.Live):
            job = state.route.job
            steerable = not job.is_chore and isinstance(client.all(run.run).get(job.run), run.Working)
            if steerable and not isinstance(client.all(outbox.outbox).get(job.thread), outbox.InTurn):
                return False
    return True


def a_run_does_no_work_once_it_is_ending(client: Snapshot) -> bool:
    runs = client.all(run.run)
    for _, key, state in client.instances:
        if isinstance(state, goal_chain.Chained) and not isinstance(state, goal_chain.Halted):
            in_order = isinstance(runs.get(state.chain.job.run), run.Working)
        elif isinstance(state, (chore.Busy, reconnect.Reconnecting)):
            in_order = isinstance(runs.get(key), run.Working)
        elif isinstance(state, turn_reader.Routed):
            in_order = isinstance(runs.get(state.route.job.run), run.Working | run.Stopping)
        elif isinstance(state, stop_ladder.Stopping):
            in_order = isinstance(runs.get(state.target.run), run.Stopping)
        else:
            continue
        if not in_order:
            return False
    return True


def a_run_that_is_ending_retries_nothing_that_starts_work(client: Snapshot) -> bool:
    ending = {name for name, state in client.all(run.run).items() if isinstance(state, run.Ending)}
    return not any(
        isinstance(state.request, STARTS_WORK) and (state.retries or isinstance(state, call.BackingOff))
        for state in (_states(client) if ending else ())
        if isinstance(state, call.Pending) and state.request.run in ending
    )


def a_child_that_a_stop_has_given_up_on_takes_no_new_run(client: Snapshot) -> bool:
    states = _states(client)
    suspects = {state.child for state in states if isinstance(state, owner_lease.Stranded)}
    suspects |= {state.target.child for state in states if isinstance(state, stop_ladder.EndingChild)}
    return not any(isinstance(state, child.Usable) and state.child in suspects for state in states)


def a_later_turn_cannot_change_the_outcome_of_work_that_was_given_up(client: Snapshot) -> bool:
    """A chain that is halted still hears of turns, for as long as its run has a route."""
    states = _states(client)
    routed = {state.route.job.run for state in states if isinstance(state, turn_reader.Routed)}
    halted = {state.chain.job.run for state in states if isinstance(state, goal_chain.Halted)}
    stops = (state for state in states if isinstance(state, run.Stopping) and state.job.run in routed & halted)
    return all(stop.outcome in (run.CANCELLED, run.TOO_LATE) for stop in stops)


def a_lease_outlives_its_run_only_if_it_is_stranded(client: Snapshot) -> bool:
    owners = (state for state in _states(client) if isinstance(state, owner_lease.Owned))
    return all(isinstance(lease, owner_lease.Stranded) or lease.run in client.all(run.run) for lease in owners)


def an_observer_knows_which_of_its_subagents_are_at_work(client: Snapshot) -> bool:
    subagents = client.all(subagent.subagent)
    return all(
        (kin in state.family.running) != isinstance(subagents[state.child, kin], subagent.Resting)
        for state in _states(client)
        if isinstance(state, observer.Present)
        for kin in state.family.kin
    )


def no_child_is_spared_if_the_caller_insists(client: Snapshot, allowed: Allowed) -> bool:
    return "insist" in allowed.left or not any(isinstance(state, child.Retiring) for state in _states(client))


def nothing_is_kept_of_a_run_that_has_ended(client: Snapshot) -> bool:
    live = {key for member, key, _ in client.instances if member in ("run", "errand")}
    served = all(state.runs <= live for state in _states(client) if isinstance(state, child.Alive))
    return served and (bool(live) or {member for member, _, _ in client.instances} <= OUTLIVE_RUNS | {"unloading"})


def nothing_leaks(client: Snapshot) -> bool:
    members = {member for member, _, _ in client.instances}
    return members == {"registry"} or not members.isdisjoint({"run", "errand", "child"})
