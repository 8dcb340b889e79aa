"""Recording a system's trace in a file."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from everypath.adapters.private_files import Log, StrPath
from everypath.runtime.dispatcher import Dispatcher
from everypath.runtime.system import System
from everypath.runtime.trace import Recorder


@contextmanager
def recording(
    system: System, path: StrPath, delays: Mapping[str, float] | None = None, now: Callable[[], float] = time.monotonic
) -> Iterator[Dispatcher]:
    """A dispatcher that writes its trace to a new file, which only its owner can read."""
    began = now()
    with (
        closing(Log(path)) as log,
        closing(Recorder(system, delays, write=log.write, now=lambda: round(now() - began, 6))) as recorder,
    ):
        yield recorder
