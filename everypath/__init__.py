"""State machines that run in production, are checked on every interleaving and are drawn."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from everypath.adapters.driver import Driver as Driver
    from everypath.checker.conformance import Uncovered as Uncovered
    from everypath.checker.conformance import conform as conform
    from everypath.checker.result import Result as Result
    from everypath.checker.run import check as check
    from everypath.checker.spec import Spec as Spec
    from everypath.checker.walks import walk as walk
    from everypath.runtime.clock import VirtualClock as VirtualClock
    from everypath.runtime.errors import DefinitionError as DefinitionError
    from everypath.runtime.errors import EverypathError as EverypathError
    from everypath.runtime.errors import RefusedError as RefusedError
    from everypath.runtime.instances import Snapshot as Snapshot
    from everypath.runtime.machine import Machine as Machine
    from everypath.runtime.rules import Rule as Rule
    from everypath.runtime.secret import Secret as Secret
    from everypath.runtime.system import System as System
    from everypath.runtime.values import Delay as Delay
    from everypath.runtime.values import Effect as Effect
    from everypath.runtime.values import Event as Event
    from everypath.runtime.values import Next as Next
    from everypath.runtime.values import State as State
    from everypath.runtime.values import Value as Value
    from everypath.runtime.values import replace as replace
else:
    # Loaded on first use, so that a program which embeds machines never imports the checker.
    _MODULES = {
        "adapters.driver": ["Driver"],
        "checker.conformance": ["Uncovered", "conform"],
        "checker.result": ["Result"],
        "checker.run": ["check"],
        "checker.spec": ["Spec"],
        "checker.walks": ["walk"],
        "runtime.clock": ["VirtualClock"],
        "runtime.errors": ["DefinitionError", "EverypathError", "RefusedError"],
        "runtime.instances": ["Snapshot"],
        "runtime.machine": ["Machine"],
        "runtime.rules": ["Rule"],
        "runtime.secret": ["Secret"],
        "runtime.system": ["System"],
        "runtime.values": ["Delay", "Effect", "Event", "Next", "State", "Value", "replace"],
    }
    _HOMES = {name: module for module, names in _MODULES.items() for name in names}
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'everypath' has no attribute {name!r}")
        return getattr(import_module(f"everypath.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
