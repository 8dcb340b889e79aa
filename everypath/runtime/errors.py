"""What the runtime raises."""

from everypath.runtime.values import Event, State


class EverypathError(Exception):
    """The root of this package's errors."""


class DefinitionError(EverypathError):
    """A machine, system or spec is wrongly defined. The message starts with the source line, if it has one."""


class RefusedError(EverypathError):
    """A machine got an event that it refuses in its current state. Nothing has changed."""

    def __init__(self, machine: str, state: State, event: Event, because: str) -> None:
        super().__init__(machine, state, event, because)
        self.machine, self.state, self.event, self.because = machine, state, event, because

    def __str__(self) -> str:
        return f"machine {self.machine!r} refuses {self.event!r} in {self.state!r}: {self.because}"
