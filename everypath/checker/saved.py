"""A counterexample as a file."""

from typing import Self

from everypath.checker.result import Counterexample
from everypath.runtime.formats import COUNTEREXAMPLE, FormatError, read_document, write_document
from everypath.runtime.values import Value


class Saved(Value):
    """`target` and `settings` say how the spec was made. They are only text: loading imports nothing."""

    spec: str
    counterexample: Counterexample
    target: str = ""
    settings: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)

    def dump(self) -> bytes:
        return write_document(COUNTEREXAMPLE, self)

    @classmethod
    def load(cls, data: bytes) -> Self:
        saved = read_document(COUNTEREXAMPLE, data, cls)
        scenes, loop = saved.counterexample.scenes, saved.counterexample.loop
        if not scenes:
            raise FormatError("it has no scenes")
        if loop is not None and not 0 < loop <= len(scenes):
            raise FormatError(f"its loop starts at move {loop}, and it has {len(scenes) - 1}")
        return saved
