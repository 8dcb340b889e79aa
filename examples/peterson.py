"""Peterson's lock for two processes: never both inside, and whoever asks gets in.

everypath check examples/peterson.py
everypath check examples/peterson.py --set flag_first=false    # the two writes swapped: both get in
"""

from everypath import Event, Machine, Next, Spec, State


class Write(Event):
    variable: str
    value: int


class Expect(Event):
    """Read a variable, and go on only if it has this value."""

    variable: str
    value: int


class Holds(State):
    value: int = 0


register = Machine("register", initial=Holds, idle=Holds)
register.ignore(Holds, Expect, when=lambda state, event: state.value == event.value, because="it has that value")
register.block(Holds, Expect, because="the reader spins")


@register.on
def store(state: Holds, event: Write) -> Holds:
    return Holds(event.value)


class Process(State):
    me: int
    flag_first: bool

    def writes(self) -> list[Write]:
        writes = [Write(f"flag{self.me}", 1), Write("turn", 1 - self.me)]
        return writes if self.flag_first else writes[::-1]


class Outside(Process): ...


class Asking(Process): ...


class Waiting(Process): ...


class Inside(Process): ...


contender = Machine("contender", initial=Outside, idle=Outside)


@contender.may
def first_write(state: Outside) -> Next[Asking, Write]:
    return Asking(state.me, state.flag_first), state.writes()[0]


@contender.may
def second_write(state: Asking) -> Next[Waiting, Write]:
    return Waiting(state.me, state.flag_first), state.writes()[1]


@contender.may
def see_no_rival(state: Waiting) -> Next[Inside, Expect]:
    return Inside(state.me, state.flag_first), Expect(f"flag{1 - state.me}", 0)


@contender.may
def see_my_turn(state: Waiting) -> Next[Inside, Expect]:
    return Inside(state.me, state.flag_first), Expect("turn", state.me)


@contender.may
def leave(state: Inside) -> Next[Outside, Write]:
    return Outside(state.me, state.flag_first), Write(f"flag{state.me}", 0)


def peterson(flag_first: bool = True) -> Spec:
    spec = Spec("Peterson's lock")
    for name in ("flag0", "flag1", "turn"):
        spec.add(register, name=name, where={"variable": name})
    processes = [spec.add(contender, Outside(me, flag_first)) for me in (0, 1)]
    # A process need never ask, but once it has, it keeps running.
    spec.fair(processes, second_write, see_no_rival, see_my_turn, leave)

    @spec.always(processes)
    def never_both_inside(states: tuple[Process, ...]) -> bool:
        return not all(isinstance(state, Inside) for state in states)

    for part in processes:

        @spec.leads_to(part, when=lambda state: isinstance(state, Asking))
        def whoever_asks_gets_in(state: Process) -> bool:
            return isinstance(state, Inside)

    return spec
