"""Test a Codex client on the real Codex, with no key and no network, and any spec with Hypothesis."""

from everypath.testing.model import ScriptedModel
from everypath.testing.model_request import ModelRequest
from everypath.testing.replies import Reply, call, fail, hang, patch, say, shell, together

# These bring the checker, and `stateful` Hypothesis, which a plain install does not have.
lazy from everypath.testing.failure import SpecFailure as SpecFailure
lazy from everypath.testing.hypothesis_bridge import stateful as stateful
lazy from everypath.testing.recordings import conform_recording as conform_recording

__all__ = ["ModelRequest", "Reply", "ScriptedModel", "call", "fail", "hang", "patch", "say", "shell", "together"]
