"""Fischer's lock: one shared variable, and mutual exclusion that rests on timing alone.

A process that reads the variable as free writes its name there within `write` seconds, waits `wait` seconds, and
enters if its name is still there. That is safe exactly when the wait is longer than the slowest write.

everypath check examples/fischer.py --set n=6
everypath check examples/fischer.py --set wait=1    # a slow write lands just after a rival has looked
"""

from everypath import Event, Machine, Next, Spec, State


class Expect(Event):
    """Read the variable, and go on only if it has this value."""

    owner: int | None


class Write(Event):
    owner: int | None


class Holds(State):
    owner: int | None = None


variable = Machine("variable", initial=Holds, idle=Holds)
variable.ignore(Holds, Expect, when=lambda state, event: state.owner == event.owner, because="it has that value")
variable.block(Holds, Expect, because="the reader tries again later")


@variable.on
def store(state: Holds, event: Write) -> Holds:
    return Holds(event.owner)


class Process(State):
    name: int


class Idle(Process): ...


class Writing(Process): ...


class Waiting(Process): ...


class Inside(Process): ...


process = Machine("process", initial=Idle)


@process.may
def find_it_free(state: Idle | Waiting) -> Next[Writing, Expect]:
    return Writing(state.name), Expect(None)


@process.may
def claim(state: Writing) -> Next[Waiting, Write]:
    return Waiting(state.name), Write(state.name)


@process.may
def enter(state: Waiting) -> Next[Inside, Expect]:
    return Inside(state.name), Expect(state.name)


@process.may
def leave(state: Inside) -> Next[Idle, Write]:
    return Idle(state.name), Write(None)


def fischer(n: int = 3, write: float = 1.0, wait: float = 2.0) -> Spec:
    spec = Spec("Fischer's lock", timed=True)
    spec.add(variable)
    processes = [spec.add(process, Idle(name)) for name in range(n)]
    spec.takes(processes, claim, at_most=write)
    spec.takes(processes, enter, at_least=wait)

    @spec.always(processes)
    def at_most_one_is_inside(states: tuple[Process, ...]) -> bool:
        return sum(isinstance(state, Inside) for state in states) <= 1

    @spec.sometimes(processes[0])
    def a_process_gets_in(state: Process) -> bool:
        return isinstance(state, Inside)

    return spec
