"""Giving a trace's inputs to the machines again, one line at a time."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from everypath.runtime.codec import Codec
from everypath.runtime.dispatcher import Output, Step, TimerId
from everypath.runtime.errors import DefinitionError
from everypath.runtime.formats import TRACE, FormatError, read_document
from everypath.runtime.machine import Machine
from everypath.runtime.saving import fitted
from everypath.runtime.system import System
from everypath.runtime.trace import Entry, Header, Input, Recorder
from everypath.runtime.values import Event

_read_entry = msgspec.json.Decoder(Entry).decode


class Played(msgspec.Struct):
    """What one input does now. If the trace says otherwise, `differs` has a field's name, and it then and now."""

    line: int
    at: float
    input: Input
    value: Any
    steps: list[Step]
    outputs: list[Output]
    error: Exception | None
    differs: tuple[str, Any, Any] | None


class Playback:
    """A trace that is being read. Its header says which system to pass to `play`."""

    def __init__(self, lines: Iterable[bytes]) -> None:
        stripped = ((number, line.removeprefix(BOM_UTF8).strip()) for number, line in enumerate(lines, 1))
        self._lines = (entry for entry in stripped if entry[1])
        number, first = next(self._lines, (0, b""))
        if not first:
            raise FormatError("it is empty")
        self.header = read_document(TRACE, first, Header, number)

    def play(self, subject: System | Machine) -> Iterator[Played]:
        """Stops after the first input that does not do exactly what it did."""
        written: list[bytes] = []
        try:
            system = self._as_recorded(subject)
            recorder = Recorder(system, self.header.delays, write=written.append, now=lambda: entry.at)
        except DefinitionError as error:
            raise FormatError(f"its first line does not fit the machines: {error}") from None
        previous: str | None = None
        for number, line in self._lines:
            try:
                entry = _read_entry(line)
                if previous == "end" or (previous is None and entry.input in ("send", "expire")):
                    raise FormatError("it comes after the end" if previous else "the system has not started")
                played = _give(recorder, entry, number)
                if not written:
                    recorder.close()  # raises the reason
                again = written.pop()[:-1].rpartition(b"\n")[2]
                if again != line:
                    played.differs = _difference(recorder, entry, _read_entry(again))
            except FormatError as error:
                raise FormatError(f"line {number}: {error}") from None
            except (ValueError, RecursionError, msgspec.DecodeError) as error:
                raise FormatError(f"line {number} is cut off, or is not part of a trace: {error}") from None
            yield played
            if played.differs:
                return
            previous = entry.input

    def _as_recorded(self, subject: System | Machine) -> System:
        system = System(self.header.system)
        decode = Codec(subject.machines if isinstance(subject, System) else [subject]).decode
        initial = {name: decode(state) for name, state in self.header.members.items()}
        if isinstance(subject, Machine):
            system.add(subject, initial.get(subject.name))
        for name, member in subject.members.items() if isinstance(subject, System) else ():
            state, where = initial.get(name, member.initial), dict(member.address)
            system.add(member.machine, state, name=name, key=member.key, broadcast=member.broadcast, where=where)
        return system


def _give(recorder: Recorder, entry: Entry, line: int) -> Played:
    value, system = recorder.codec.decode(entry.value), recorder.system
    outputs: list[Output] = []
    error = None
    match entry.input, value:
        case "end", None:
            recorder.close()
        case "restore", frozenset() if all(isinstance(item, tuple) and len(item) == 3 for item in value):
            recorder.restore(fitted(system, list(value)))
        case ("start", None) | ("send", Event()) | ("expire", (str(), _, str())):
            value = TimerId(*value) if entry.input == "expire" else value
            try:
                outputs = recorder.start() if value is None else getattr(recorder, entry.input)(value)
            except Exception as raised:
                error = raised
        case _:
            raise FormatError(f"the input {entry.input!r} cannot have the value {value!r}")
    return Played(line, entry.at, entry.input, value, recorder.steps, outputs, error, None)


def _difference(recorder: Recorder, then: Entry, now: Entry) -> tuple[str, Any, Any] | None:
    """The lines differ, but perhaps only in their layout or in the module of a class."""
    codec = recorder.codec
    for field in ("error", "changes", "outputs"):
        old, new = getattr(then, field), getattr(now, field)
        if msgspec.json.encode(codec.encode(codec.decode(old))) != msgspec.json.encode(new):
            return field, codec.decode(old), codec.decode(new)
    return None
