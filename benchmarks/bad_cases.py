"""Models whose whole state is in one component, and a bare search for them: python benchmarks/bad_cases.py NAME"""

import sys
from collections.abc import Iterator

from everypath import Machine, Spec, State


class Dials(State):
    positions: tuple[int, ...]


safe = Machine("safe", initial=Dials)


@safe.may
def turn(state: Dials) -> Iterator[Dials]:
    for dial, position in enumerate(state.positions):
        yield Dials((*state.positions[:dial], (position + 1) % 10, *state.positions[dial + 1 :]))


class Link(State):
    number: int = 1


walker = Machine("walker", initial=Link, idle=Link)


@walker.may(when=lambda state: state.number < 100_000)
def walk(state: Link) -> Link:
    return Link(state.number + 1)


def one_component() -> Spec:
    spec = Spec("one component")
    spec.always(spec.add(safe, Dials((0,) * 5)), name="in range")(lambda state: max(state.positions) < 10)
    return spec


def chain() -> Spec:
    spec = Spec("chain")
    spec.always(spec.add(walker), name="positive")(lambda state: state.number > 0)
    return spec


def bare_search(spec: Spec) -> int:
    """Breadth first over the states themselves, with parents for a counterexample, and nothing else."""
    (part,), (invariant,) = spec.parts, spec.properties
    machine = part.machines[0]
    queue = [machine.first_state(part.initial)]
    parents: dict[State, State | None] = {queue[0]: None}
    for state in queue:
        assert invariant.test(state)
        for act in machine.acts(state):
            for after, *_ in act.alternatives(state):
                if after not in parents:
                    parents[after] = state
                    queue.append(after)
    return len(queue)


if __name__ == "__main__":
    print(bare_search({"one_component": one_component, "chain": chain}[sys.argv[1]]()))
