"""Two-phase commit, as Gray and Lamport state it: no resource manager commits while another aborts.

everypath check examples/two_phase_commit.py --set n=5
"""

from everypath import Event, Machine, Next, Spec, State


class Vote(Event):
    manager: int


class Commit(Event): ...


class Abort(Event): ...


# A resource manager prepares or gives up, and then does what it is told.


class Manager(State):
    name: int


class Working(Manager): ...


class Prepared(Manager): ...


class Committed(Manager): ...


class Aborted(Manager): ...


manager = Machine("manager", initial=Working, idle=Committed | Aborted)


@manager.may
def prepare(state: Working) -> Next[Prepared, Vote]:
    return Prepared(state.name), Vote(state.name)


@manager.may
def give_up(state: Working) -> Aborted:
    return Aborted(state.name)


@manager.on
def commit(state: Manager, event: Commit) -> Committed:
    return Committed(state.name)


@manager.on
def abort(state: Manager, event: Abort) -> Aborted:
    return Aborted(state.name)


# The coordinator may commit once it has every vote, and may abort until it has decided.


class Collecting(State):
    missing: frozenset[int]


class Decided(State):
    missing: frozenset[int]
    committed: bool


coordinator = Machine("coordinator", initial=Collecting, final=Decided)


@coordinator.on
def count(state: Collecting, event: Vote) -> Collecting:
    return Collecting(state.missing - {event.manager})


@coordinator.may(when=lambda state: not state.missing)
def decide_to_commit(state: Collecting) -> Next[Decided, Commit]:
    return Decided(state.missing, committed=True), Commit()


@coordinator.may
def decide_to_abort(state: Collecting) -> Next[Decided, Abort]:
    return Decided(state.missing, committed=False), Abort()


def two_phase_commit(n: int = 3) -> Spec:
    spec = Spec("two-phase commit")
    leader = spec.add(coordinator, Collecting(frozenset(range(n))))
    managers = [spec.add(manager, Working(name)) for name in range(n)]
    for part in [leader, *managers]:
        spec.channel(part, ordered=False, duplicating=True, capacity=n + 1)

    @spec.always(managers)
    def managers_agree(states: tuple[Manager, ...]) -> bool:
        return not {Committed, Aborted} <= set(map(type, states))

    @spec.sometimes(leader)
    def it_commits(state: State) -> bool:
        return isinstance(state, Decided) and state.committed

    return spec
