"""CPU seconds to draw machines, runs and reports of several sizes: python benchmarks/drawing.py"""

import random
import time
from collections.abc import Callable

from everypath import Event, Machine, Next, Rule, Spec, State, check, render, replace
from everypath.machines.client import client


def generated(size: int, reach: int) -> Machine:
    """A ring in superstates of 20. With `reach`, each state has two more arrows, to states at most that far away."""
    choose = random.Random(size)
    groups = [type(State)(f"Group{i}", (State,), {}) for i in range(0, size, 20)]
    states = [type(State)(f"State{i}", (groups[i // 20],), {}) for i in range(size)]
    events = [type(Event)(f"Event{i}", (Event,), {}) for i in range(3 if reach else 1)]
    rules = []
    for place, state in enumerate(states):
        for number, event in enumerate(events):
            near = choose.randint(max(0, place - reach), min(size - 1, place + reach))
            target = states[near if number else (place + 1) % size]
            rules.append(Rule("on", "move", (state,), (event,), lambda s, e, target=target: target(), (target,)))
    return Machine("generated", initial=states[0], rules=rules).build()


class Count(State):
    value: int = 0


class Tick(Event):
    value: int


counter, listener = Machine("counter", initial=Count), Machine("listener", initial=Count)


@counter.may
def tick(state: Count) -> Next[Count, Tick]:
    return Count(state.value + 1), Tick(state.value + 1)


@listener.on
def hear(state: Count, event: Tick) -> Count:
    return replace(state, value=event.value)


def counting(moves: int) -> Spec:
    spec = Spec("counting")
    spec.add(counter)
    spec.always(spec.add(listener), name="stays low")(lambda state: state.value < moves)
    return spec


def seconds(draw: Callable[..., object], *subjects: object) -> str:
    start, outcome = time.process_time(), ""
    try:
        for subject in subjects:
            draw(subject)
    except render.DrawingError:
        outcome = "refused in "
    return f"{outcome}{time.process_time() - start:.2f}"


def main() -> None:
    render.svg(counter)  # loads Graphviz and its fonts
    system = client()
    cases = {f"the client: {len(system.machines)} machines and their map": [system, *system.machines]}
    for size, reach in [(100, 0), (1000, 0), (100, 5), (1000, 5), (50, 50), (1000, 1000)]:
        more = f"two more arrows each, up to {reach:,} away" if reach else "in a ring"
        cases[f"{size:,} states, {more}"] = [generated(size, reach)]
    print("| subject | DOT | Mermaid | SVG |\n| --- | --: | --: | --: |")
    for name, subjects in cases.items():
        times = (seconds(draw, *subjects) for draw in (render.dot, render.mermaid, render.svg))
        print(f"| {name} | {' | '.join(times)} |", flush=True)
    print("\n| counterexample | Mermaid | SVG | HTML report |\n| --- | --: | --: | --: |")
    for moves in (1000, 10_000):
        spec = counting(moves)
        result = check(spec)
        charts = (seconds(draw, result.counterexample) for draw in (render.mermaid, render.svg))
        print(f"| {moves:,} moves | {' | '.join(charts)} | {seconds(render.html_report, [(spec, result)])} |")


if __name__ == "__main__":
    main()
