"""Running a Hypothesis state machine, the same way each time."""

from hypothesis import Phase, settings
from hypothesis.stateful import run_state_machine_as_test


def explore(machine, examples=10, steps=40, phases=(Phase.generate, Phase.shrink)):
    chosen = {"max_examples": examples, "stateful_step_count": steps, "phases": phases}
    run_state_machine_as_test(
        machine, settings=settings(machine.TestCase.settings, derandomize=True, database=None, **chosen)
    )
