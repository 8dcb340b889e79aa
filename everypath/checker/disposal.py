"""Letting go of a model, in a process that makes thousands."""

from everypath.checker.model import Model


def dispose(model: Model) -> None:
    """The garbage collector does not track steps, so the cycles between them and their ports would stay for ever."""
    for port in model.ports.values():
        port.clear()
