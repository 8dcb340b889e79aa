"""Dining philosophers who each take their lower-numbered fork first, so that they never deadlock.

everypath check examples/philosophers.py --set n=8
everypath check examples/philosophers.py --set ordered=false    # all start on their left: a deadlock
everypath check examples/philosophers.py --set live=true        # whoever eats goes back to thinking
"""

from everypath import Event, Machine, Next, Spec, State


class Take(Event):
    fork: int


class Drop(Event):
    fork: int


class Free(State): ...


class Held(State): ...


fork = Machine("fork", initial=Free, idle=Free | Held)
fork.block(Held, Take, because="a neighbour has it")
fork.refuse(Free, Drop, because="nobody has it")


@fork.on
def take(state: Free, event: Take) -> Held:
    return Held()


@fork.on
def drop(state: Held, event: Drop) -> Free:
    return Free()


class Seated(State):
    first: int
    second: int


class Thinking(Seated): ...


class Hungry(Seated): ...


class Eating(Seated): ...


class Full(Seated): ...


philosopher = Machine("philosopher", initial=Thinking)


@philosopher.may
def take_first(state: Thinking) -> Next[Hungry, Take]:
    return Hungry(state.first, state.second), Take(state.first)


@philosopher.may
def take_second(state: Hungry) -> Next[Eating, Take]:
    return Eating(state.first, state.second), Take(state.second)


@philosopher.may
def drop_first(state: Eating) -> Next[Full, Drop]:
    return Full(state.first, state.second), Drop(state.first)


@philosopher.may
def drop_second(state: Full) -> Next[Thinking, Drop]:
    return Thinking(state.first, state.second), Drop(state.second)


def philosophers(n: int = 5, ordered: bool = True, live: bool = False) -> Spec:
    spec = Spec("philosophers")
    table = []
    for seat in range(n):
        forks = [seat, (seat + 1) % n]
        spec.add(fork, where={"fork": seat})
        table.append(spec.add(philosopher, Thinking(*(sorted(forks) if ordered else forks))))

    for seat in range(n):

        @spec.always(table[seat - 1], table[seat])
        def neighbours_never_eat_together(left: State, right: State) -> bool:
            return not (isinstance(left, Eating) and isinstance(right, Eating))

    if live:
        spec.fair(table)

        @spec.leads_to(table[0], when=lambda state: isinstance(state, Eating))
        def a_meal_ends(state: State) -> bool:
            return isinstance(state, Thinking)

    return spec
