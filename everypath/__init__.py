"""State machines that run in production, are checked on every interleaving and are drawn."""

# Lazy, so that a program which embeds machines never imports the checker.
lazy from everypath.adapters.driver import Driver
lazy from everypath.checker.conformance import Uncovered, conform
lazy from everypath.checker.result import Result
lazy from everypath.checker.run import check
lazy from everypath.checker.spec import Spec
lazy from everypath.checker.walks import walk
lazy from everypath.runtime.clock import VirtualClock
lazy from everypath.runtime.errors import DefinitionError, EverypathError, RefusedError
lazy from everypath.runtime.instances import Snapshot
lazy from everypath.runtime.machine import Machine
lazy from everypath.runtime.rules import Rule
lazy from everypath.runtime.secret import Secret
lazy from everypath.runtime.system import System
lazy from everypath.runtime.values import Delay, Effect, Event, Next, State, Value, replace

__version__ = "0.1.0"
__all__ = [
    "DefinitionError",
    "Delay",
    "Driver",
    "Effect",
    "Event",
    "EverypathError",
    "Machine",
    "Next",
    "RefusedError",
    "Result",
    "Rule",
    "Secret",
    "Snapshot",
    "Spec",
    "State",
    "System",
    "Uncovered",
    "Value",
    "VirtualClock",
    "check",
    "conform",
    "replace",
    "walk",
]
