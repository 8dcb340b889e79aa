"""Agents and a person on one project, with cancellation, the deadline, failures, stalls and a crash at every point."""

from collections.abc import Callable

from everypath.checker.spec import Part, Spec
from everypath.machines import agent_core as core
from everypath.machines import agent_lock as run
from everypath.runtime.values import State
from everypath.specs import agent_witnesses as witnesses
from everypath.specs import agent_world as world

_RULES = {
    witnesses.ONE_OWNER: "K10 K14",
    witnesses.FENCED: "K8 K14",
    witnesses.NO_LOST_UPDATE: "K8 K11",
    witnesses.TRUE_DENIAL: "K11",
    witnesses.HALTED: "K3 K4",
    witnesses.SILENT: "K7",
    witnesses.IN_ORDER: "K6 K8",
    witnesses.OWN_LOCK: "K9",
    witnesses.SEEN: "K11",
    witnesses.STOPPED: "K12",
    witnesses.ERRORS: "K2 K12",
    witnesses.GOES_ON: "K10 K11",
    witnesses.KEPT_ALIVE: "K8",
}


def agent_lock(
    commands: int = 1,
    edits: int = 1,
    faults: int = 1,
    rival_faults: int = 0,
    heartbeat: float = run.HEARTBEAT.seconds,
    expiry: float = core.EXPIRY.seconds,
    latency: float = 1,
) -> list[Spec]:
    """Agent A may give `commands` and suffer `faults`, agent B gives one command, and a person makes `edits`.

    A call takes up to `latency` seconds to reach the core, and as long to come back. The second spec has no B, and
    so affords A one more command and one more fault. The third forgets all durations, as a wrong clock would.
    """
    delays = {run.HEARTBEAT.name: heartbeat, core.EXPIRY.name: expiry}
    machines = [run.agent_lock, core.agent_core]
    together = Spec("agent-lock", covers=machines, timed=True, delays=delays)
    alone = Spec("agent-lock, one agent", covers=[run.agent_lock], timed=True, delays=delays)
    untimed = Spec("agent-lock, any clock", covers=machines)
    _populate(together, commands, edits, faults, rival_faults, latency)
    _populate(alone, commands + 1, edits, faults + 1, None, latency)
    _populate(untimed, commands, edits, faults, rival_faults, latency)
    return [together, alone, untimed]


def _populate(spec: Spec, commands: int, edits: int, faults: int, rival_faults: int | None, latency: float) -> None:
    changes = commands + edits + (rival_faults is not None)
    project = spec.add(core.agent_core)
    ledger = spec.add(witnesses.ledger)
    spec.add(world.person, world.Editing(edits, changes))
    spec.add(world.provider, world.Quiet("A", commands), where={"agent": "A"})
    agent, caller, auditor = _add_agent(spec, project, "A", faults, latency)
    watching = [ledger, auditor]
    if rival_faults is not None:
        spec.add(world.rival, world.Fresh("B"), where={"agent": "B"})
        watching.append(_add_agent(spec, project, "B", rival_faults, latency)[-1])

    for promise, rules in _RULES.items():
        if spec.timed or promise != witnesses.KEPT_ALIVE:
            spec.always(watching, name=promise, rules=rules)(_kept(promise))

    @spec.always(ledger)
    def the_core_answers_every_request(state: State) -> bool:
        return not (isinstance(state, witnesses.Ledger) and state.asked)

    @spec.sometimes(project, rules="K9")
    def every_editor_makes_all_its_changes(state: core.Project) -> bool:
        return state.revision == changes

    if faults:
        _add_examples(spec, project, agent, caller, rivalled=rival_faults is not None)


def _kept(promise: str) -> Callable[[tuple[State, ...]], bool]:
    return lambda states: witnesses.Broken(promise) not in states


def _add_agent(spec: Spec, project: Part, name: str, faults: int, latency: float) -> tuple[Part, Part, Part]:
    """Add a run with its world and what must hold of it. Return the run, its caller's thread and its auditor."""
    where = {"agent": name}
    agent = spec.add(run.agent_lock, run.Starting(name), where=where)
    auditor = spec.add(witnesses.auditor, witnesses.Auditing(name), where=where)
    application = spec.add(world.application, world.Hosting(name), where=where)
    spec.add(world.luck, world.Faults(faults), where=where)
    thread = world.thread if spec.timed else world.untimed_thread
    caller = spec.add(thread, world.Idle(beats=False), name=f"caller[{name}]", where=where)
    threads = [caller, spec.add(thread, world.Idle(beats=True), name=f"heartbeat[{name}]", where=where)]

    def holds(state: core.Project) -> bool:
        return isinstance(state, core.Locked) and state.lock.agent == name

    def halted(state: State) -> bool:
        return isinstance(state, world.Hosting) and state.halted

    @spec.always(agent, project, rules="K6 K13")
    def an_agent_holds_no_lock_outside_a_command(state: State, held: core.Project) -> bool:
        return not (isinstance(state, run.Starting | run.Free) and holds(held))

    @spec.always(agent, application, rules="K3 K5 K13")
    def a_halted_run_waits_only_for_its_command(state: State, host: State) -> bool:
        return isinstance(state, run.Locking) or not halted(host)

    if spec.timed:
        spec.takes(threads, world.reach_core, world.come_back, at_most=latency)
    else:
        spec.fair(threads, world.reach_core, world.finish_command, world.come_back)

    if faults and spec.timed:

        @spec.leads_to(
            auditor,
            project,
            when=lambda witness, held: isinstance(witness, world.Gone),
            within=spec.delays[core.EXPIRY.name],
            rules="K14",
        )
        def a_crash_leaves_its_lock_for_one_expiry_at_most(witness: State, held: core.Project) -> bool:
            return not holds(held)

    elif faults:

        @spec.leads_to(application, when=halted, rules="K2 K4")
        def a_halted_run_ends(host: State) -> bool:
            return isinstance(host, world.Gone)

    return agent, caller, auditor


def _add_examples(spec: Spec, project: Part, agent: Part, caller: Part, *, rivalled: bool) -> None:
    """The hard cases do occur."""

    def command_outcome(thread: State) -> run.Outcome | None:
        if isinstance(thread, world.Returning) and isinstance(thread.call, run.ExecuteCommand):
            return thread.outcome
        return None

    @spec.sometimes(agent, caller, rules="K4")
    def an_admitted_command_finishes_after_cancellation(state: State, thread: State) -> bool:
        cancelled = isinstance(state, run.Admitted) and "cancel" in state.causes
        return cancelled and isinstance(command_outcome(thread), run.Returned)

    @spec.sometimes(caller, rules="K14")
    def a_holder_wakes_to_find_its_lock_gone(thread: State) -> bool:
        return command_outcome(thread) == run.Refused("A", core.LOCK_LOST)

    if rivalled:

        @spec.sometimes(caller, project, rules="K14")
        def a_rival_takes_over_in_the_middle_of_a_command(thread: State, held: State) -> bool:
            return isinstance(thread, world.Working) and isinstance(held, core.Locked) and held.lock.agent == "B"
