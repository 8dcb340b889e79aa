"""`stateful` itself needs Hypothesis only once it is called, so `help` and `import *` work on a plain install."""

from typing import TYPE_CHECKING, Any

lazy from everypath.testing.hypothesis_bridge import state_machine

if TYPE_CHECKING:
    from everypath.checker.spec import Spec
    from everypath.testing.hypothesis_bridge import Maker, SpecMachine


def stateful(spec: Spec | Maker, /, **arguments: Any) -> type[SpecMachine]:
    """A `RuleBasedStateMachine` that makes the spec's moves in orders that Hypothesis picks, and checks each state.

    Give a spec, or a function that makes some. Each of its `arguments` is a value, or a strategy to draw one from.
    """
    return state_machine(spec, arguments)
