"""Test a Codex client on the real Codex, with no key and no network, and any spec with Hypothesis."""

from typing import TYPE_CHECKING

from everypath.testing.model import ScriptedModel
from everypath.testing.model_request import ModelRequest
from everypath.testing.replies import Reply, call, fail, hang, patch, say, shell, together

__all__ = ["ModelRequest", "Reply", "ScriptedModel", "call", "fail", "hang", "patch", "say", "shell", "together"]

if TYPE_CHECKING:
    from everypath.testing.failure import SpecFailure as SpecFailure
    from everypath.testing.hypothesis_bridge import stateful as stateful
    from everypath.testing.recordings import conform_recording as conform_recording
else:
    # Loaded on first use: they bring the checker, and `stateful` Hypothesis, which a plain install does not have.
    _HOMES = {"SpecFailure": "failure", "stateful": "hypothesis_bridge", "conform_recording": "recordings"}

    def __getattr__(name: str) -> object:
        from importlib import import_module
        from importlib.util import find_spec

        from everypath.runtime.extras import install_command

        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name == "stateful" and find_spec("hypothesis") is None:
            raise ModuleNotFoundError(f"`stateful` needs Hypothesis: {install_command('test')}", name="hypothesis")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
