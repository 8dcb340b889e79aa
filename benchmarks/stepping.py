"""CPU nanoseconds to step one machine, beside other libraries: python benchmarks/stepping.py

Each library gets the same machine and the same events, through its fastest public way in, and must give the same
outputs. A library that is not installed is left out: pip install automat automaton python-statemachine pysm
"""

import platform
import time
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Protocol

from everypath import Effect, Event, Machine, Next, State

Run = Callable[[int], list[Any]]
"""Takes so many rounds, and returns what they gave out."""

ROUND = 6
"""Events in a round of either work."""


# A ring: three states, two events, nothing else. Every library can do this.


def ring_everypath() -> Run:
    class A(State): ...

    class B(State): ...

    class C(State): ...

    class Go(Event): ...

    class Back(Event): ...

    ring = Machine("ring", initial=A)
    ring.refuse(A | B, Back, because="it is not at the end")
    ring.refuse(C, Go, because="it is at the end")

    @ring.on
    def first(state: A, event: Go) -> B:
        return B()

    @ring.on
    def second(state: B, event: Go) -> C:
        return C()

    @ring.on
    def back(state: C, event: Back) -> A:
        return A()

    def run(rounds: int) -> list[Any]:
        state, step, go, back = ring.first_state(), ring.step, Go(), Back()
        for _ in range(2 * rounds):
            (state,) = step(state, go)
            (state,) = step(state, go)
            (state,) = step(state, back)
        return [type(step(state, Go())[0]).__name__]

    return run


ARROWS = [("go", "A", "B"), ("go", "B", "C"), ("back", "C", "A")]


def ring_of(go: Callable[[], object], back: Callable[[], object], where: Callable[[], str]) -> Run:
    def run(rounds: int) -> list[Any]:
        for _ in range(2 * rounds):
            go()
            go()
            back()
        go()
        found = where()
        go(), back()
        return [found]

    return run


def ring_transitions() -> Run:
    import transitions

    model = transitions.Machine(states=list("ABC"), initial="A", transitions=list(map(list, ARROWS)))
    return ring_of(model.go, model.back, lambda: model.state)


def ring_automat_methodical() -> Run:
    from automat import MethodicalMachine

    class Ring:
        machine = MethodicalMachine()

        @machine.state(initial=True, serialized="A")
        def a(self): ...
        @machine.state(serialized="B")
        def b(self): ...
        @machine.state(serialized="C")
        def c(self): ...
        @machine.input()
        def go(self): ...
        @machine.input()
        def back(self): ...
        @machine.serializer()
        def where(self, state):
            return state

        a.upon(go, enter=b, outputs=[])
        b.upon(go, enter=c, outputs=[])
        c.upon(back, enter=a, outputs=[])

    ring = Ring()
    return ring_of(ring.go, ring.back, ring.where)


def ring_automat_typed() -> Run:
    from automat import TypeMachineBuilder

    class Ring(Protocol):
        def go(self) -> None: ...
        def back(self) -> None: ...
        def where(self) -> str: ...

    builder = TypeMachineBuilder(Ring, object)
    states = {name: builder.state(name) for name in "ABC"}
    for trigger, source, dest in ARROWS:
        states[source].upon(getattr(Ring, trigger)).to(states[dest]).returns(None)
    for name, state in states.items():
        state.upon(Ring.where).loop().returns(name)
    ring = builder.build()(object())
    return ring_of(ring.go, ring.back, ring.where)


def ring_automaton() -> Run:
    from functools import partial

    from automaton.machines import FiniteMachine

    ring = FiniteMachine()
    for name in "ABC":
        ring.add_state(name)
    for trigger, source, dest in ARROWS:
        ring.add_transition(source, dest, trigger)
    ring.initialize("A")
    return ring_of(partial(ring.process_event, "go"), partial(ring.process_event, "back"), lambda: ring.current_state)


def ring_pysm() -> Run:
    import pysm

    ring, states = pysm.StateMachine("ring"), {name: pysm.State(name) for name in "ABC"}
    for name, state in states.items():
        ring.add_state(state, initial=name == "A")
    for trigger, source, dest in ARROWS:
        ring.add_transition(states[source], states[dest], events=[trigger])
    ring.initialize()
    go, back = pysm.Event("go"), pysm.Event("back")
    return ring_of(lambda: ring.dispatch(go), lambda: ring.dispatch(back), lambda: ring.state.name)


def ring_statemachine() -> Run:
    import statemachine

    class Ring(statemachine.StateMachine):
        A, B, C = statemachine.State(initial=True), statemachine.State(), statemachine.State()
        go, back = A.to(B) | B.to(C), C.to(A)

    ring = Ring()
    return ring_of(ring.go, ring.back, lambda: ring.current_state_value)


# An approval: data in states and events, a guard, an ignored event and two outputs. A round is a request, the same
# again, a claim, somebody else's answer, the same request again and the owner's answer.


def approval_everypath() -> Run:
    class Idle(State): ...

    class Offered(State):
        id: int

    class Shown(State):
        id: int
        owner: str

    class Request(Event):
        id: int

    class Claim(Event):
        who: str

    class Answer(Event):
        who: str

    class Show(Effect):
        id: int

    class Reply(Effect):
        id: int

    approval = Machine("approval", initial=Idle)
    approval.ignore(Offered | Shown, Request, because="it is a repeat")
    approval.ignore(State, Claim | Answer, because="it is not theirs to give")

    @approval.on
    def offer(state: Idle, event: Request) -> Offered:
        return Offered(event.id)

    @approval.on
    def show(state: Offered, event: Claim) -> Next[Shown, Show]:
        return Shown(state.id, event.who), Show(state.id)

    @approval.on(when=lambda state, event: event.who == state.owner)
    def reply(state: Shown, event: Answer) -> Next[Idle, Reply]:
        return Idle(), Reply(state.id)

    def run(rounds: int) -> list[Any]:
        state, step, out = approval.first_state(), approval.step, []
        for n in range(rounds):
            for event in (Request(n), Request(n), Claim("a"), Answer("b"), Request(n), Answer("a")):
                result = step(state, event)
                state = result[0]
                if len(result) > 1:
                    out.append(result[1].id)
        return out

    return run


def approval_of(model: Any, out: list[Any]) -> Run:
    def run(rounds: int) -> list[Any]:
        out.clear()
        request, claim, answer = model.request, model.claim, model.answer
        for n in range(rounds):
            request(n)
            request(n)
            claim("a")
            answer("b")
            request(n)
            answer("a")
        return out

    return run


class Desk:
    def __init__(self) -> None:
        self.id, self.owner, self.out = 0, "", []

    def offer(self, id: int) -> None:
        self.id = id

    def show(self, who: str) -> None:
        self.owner = who
        self.out.append(self.id)

    def owns(self, who: str) -> bool:
        return who == self.owner

    def reply(self, who: str) -> None:
        self.out.append(self.id)


def approval_transitions() -> Run:
    import transitions

    desk = Desk()
    machine = transitions.Machine(desk, ["idle", "offered", "shown"], "idle")
    machine.add_transition("request", "idle", "offered", after=desk.offer)
    machine.add_transition("request", ["offered", "shown"], None)
    machine.add_transition("claim", "offered", "shown", after=desk.show)
    machine.add_transition("answer", "shown", "idle", conditions=desk.owns, after=desk.reply)
    return approval_of(desk, desk.out)


def approval_automat_typed() -> Run:
    """Automat has no guards, so the caller tests first. It is spared one event in six."""
    from types import SimpleNamespace

    from automat import TypeMachineBuilder

    class Inputs(Protocol):
        def request(self, id: int) -> None: ...
        def claim(self, who: str) -> None: ...
        def answer(self, who: str) -> None: ...

    builder = TypeMachineBuilder(Inputs, Desk)
    idle, offered, shown = map(builder.state, ["idle", "offered", "shown"])

    @idle.upon(Inputs.request).to(offered)
    def offer(inputs: Inputs, desk: Desk, id: int) -> None:
        desk.id = id

    @offered.upon(Inputs.claim).to(shown)
    def show(inputs: Inputs, desk: Desk, who: str) -> None:
        desk.owner = who
        desk.out.append(desk.id)

    @shown.upon(Inputs.answer).to(idle)
    def reply(inputs: Inputs, desk: Desk, who: str) -> None:
        desk.out.append(desk.id)

    offered.upon(Inputs.request).loop().returns(None)
    shown.upon(Inputs.request).loop().returns(None)
    desk = Desk()
    machine = builder.build()(desk)
    answer = machine.answer
    inputs = SimpleNamespace(request=machine.request, claim=machine.claim)
    inputs.answer = lambda who: who == desk.owner and answer(who)
    return approval_of(inputs, desk.out)


def approval_statemachine() -> Run:
    import statemachine

    class Approval(statemachine.StateMachine):
        idle, offered, shown = statemachine.State(initial=True), statemachine.State(), statemachine.State()
        request = idle.to(offered, on="offer") | offered.to.itself(internal=True) | shown.to.itself(internal=True)
        claim = offered.to(shown, on="show")
        answer = shown.to(idle, cond="owns", on="reply") | shown.to.itself(internal=True)

    desk = Desk()
    return approval_of(Approval(listeners=[desk]), desk.out)


LIBRARIES: list[tuple[str, str, Callable[[], Run], Callable[[], Run] | None]] = [
    ("everypath", "", ring_everypath, approval_everypath),
    ("automat", ", TypeMachineBuilder", ring_automat_typed, approval_automat_typed),
    ("automat", ", MethodicalMachine", ring_automat_methodical, None),
    ("automaton", "", ring_automaton, None),
    ("pysm", "", ring_pysm, None),
    ("transitions", "", ring_transitions, approval_transitions),
    ("python-statemachine", "", ring_statemachine, approval_statemachine),
]


def measure(runs: dict[str, Run], expected: list[Any]) -> dict[str, float]:
    """The best of many short turns, taken in rotation, so that a busy moment harms none of them alone."""
    best, rounds = dict.fromkeys(runs, float("inf")), dict.fromkeys(runs, 100)
    for name, run in runs.items():
        if run(3) != expected:
            raise SystemExit(f"{name} gave {run(3)}, not {expected}")
    for _ in range(25):
        for name, run in runs.items():
            start = time.process_time_ns()
            run(rounds[name])
            spent = (time.process_time_ns() - start) / rounds[name]
            best[name], rounds[name] = min(best[name], spent / ROUND), max(100, int(20e6 / spent))
    return best


def main() -> None:
    rings, approvals = {}, {}
    for package, detail, ring, approval in LIBRARIES:
        try:
            name = f"{package} {version(package)}{detail}"
        except PackageNotFoundError:
            continue
        rings[name] = ring()
        if approval:
            approvals[name] = approval()
    columns = [measure(rings, ["B"]), measure(approvals, [0, 0, 1, 1, 2, 2])]
    ours = next(iter(rings))
    print(f"Python {platform.python_version()}\n\n| library | ring | times ours | approval | times ours |")
    print("| --- | --: | --: | --: | --: |")
    for name in rings:
        cells = (f"{c[name]:,.0f} | {c[name] / c[ours]:.1f}" if name in c else " | " for c in columns)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
