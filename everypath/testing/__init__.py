"""Test a Codex client on the real Codex, with no key and no network, and any spec with Hypothesis."""

from everypath.testing.model import ScriptedModel
from everypath.testing.model_request import ModelRequest
from everypath.testing.random_runs import stateful
from everypath.testing.replies import Reply, call, fail, hang, patch, say, shell, together

# These bring the checker.
lazy from everypath.testing.failure import SpecFailure
lazy from everypath.testing.recordings import conform_recording

__all__ = [
    "ModelRequest",
    "Reply",
    "ScriptedModel",
    "SpecFailure",
    "call",
    "conform_recording",
    "fail",
    "hang",
    "patch",
    "say",
    "shell",
    "stateful",
    "together",
]
