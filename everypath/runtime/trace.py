"""A trace: a header, then a line of JSON for each input to a system, with all that it changed and caused."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import msgspec

from everypath.runtime.codec import Codec
from everypath.runtime.dispatcher import Dispatcher, Output, SetTimer, Step, TimerId
from everypath.runtime.formats import TRACE, FormatError, write_document
from everypath.runtime.instances import Snapshot
from everypath.runtime.system import System
from everypath.runtime.values import Event, Value

type Input = Literal["start", "send", "expire", "restore", "end"]


class Header(Value):
    system: str
    members: dict[str, Any]
    """With their initial states, which often hold a program's settings."""
    delays: dict[str, float]


class Entry(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Values are as a `Codec` writes them."""

    at: float
    input: Input
    value: Any = None
    changes: list[Any] = []
    """The member, key and new state of each step that changes a state."""
    outputs: list[Any] = []
    """Events, and for each timer that is set or cancelled its member, key, name and seconds."""
    error: str = ""
    """The class of what the input raised. Its text could hold anything."""


class Recorder(Dispatcher):
    """A dispatcher that passes each line of its trace to `write`. `now` gives the time in seconds.

    If a line cannot be written, the trace stops there and the system carries on; `close` raises the error.
    """

    def __init__(
        self,
        system: System,
        delays: Mapping[str, float] | None = None,
        *,
        write: Callable[[bytes], object],
        now: Callable[[], float],
    ) -> None:
        super().__init__(system, delays)
        self.codec = Codec(system.machines, withhold=True)
        self.steps: list[Step] = []
        """Those of the latest input."""
        self._write, self._now = write, now
        self._failure: Exception | None = None
        members = {name: self.codec.encode(member.initial) for name, member in system.members.items()}
        self._header = write_document(TRACE, Header(system.name, members, dict(delays or {})), 0)

    def start(self) -> list[Output]:
        return self._record("start", None, super().start)

    def send(self, event: Event) -> list[Output]:
        return self._record("send", event, super().send, event)

    def expire(self, timer: TimerId) -> list[Output]:
        return self._record("expire", (timer.member, timer.key, timer.timer), super().expire, timer)

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self.steps = []
        self._note("restore", snapshot.instances, [])

    def close(self) -> None:
        """Mark the trace as whole."""
        self.steps = []
        self._note("end", None, [])
        if self._failure:
            raise FormatError(f"the trace stops early: {self._failure}") from self._failure

    def _record(self, kind: Input, value: object, run: Callable[..., list[Output]], *cause: object) -> list[Output]:
        watch, self.steps = self.watch, []
        keep = self.steps.append
        self.watch = keep if watch is None else lambda step: (keep(step), watch(step))
        try:
            outputs = run(*cause)
        except Exception as error:
            self._note(kind, value, [], type(error).__name__)
            raise
        finally:
            self.watch = watch
        self._note(kind, value, outputs)
        return outputs

    def _note(self, kind: Input, value: object, outputs: list[Output], error: str = "") -> None:
        if self._failure:
            return
        encode = self.codec.encode
        try:
            changes = [[s.member, encode(s.key), encode(s.after)] for s in self.steps if s.after != s.before]
            caused = [_timer(output, encode) if type(output) is SetTimer else encode(output) for output in outputs]
            entry = Entry(float(self._now()), kind, encode(value), changes, caused, error)
            self._write(self._header + msgspec.json.encode(entry) + b"\n")
            self._header = b""
        except Exception as failure:
            self._failure = failure


def _timer(change: SetTimer, encode: Callable[[Any], Any]) -> list[Any]:
    seconds = None if change.seconds is None else float(change.seconds)
    return [change.id.member, encode(change.id.key), change.id.timer, seconds]
