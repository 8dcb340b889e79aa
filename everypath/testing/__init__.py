"""Test a Codex client on the real Codex, with no key and no network."""

from everypath.testing.model import ScriptedModel
from everypath.testing.model_request import ModelRequest
from everypath.testing.replies import Reply, call, fail, hang, patch, say, shell, together

__all__ = ["ModelRequest", "Reply", "ScriptedModel", "call", "fail", "hang", "patch", "say", "shell", "together"]
