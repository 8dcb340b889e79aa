"""How much a search may use, and the signal that it has used it."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

lazy import psutil

from everypath.runtime.values import Value

_SHARE_OF_FREE_MEMORY = 0.8
_POLL_SECONDS = 0.05


class Progress(Value):
    spec: str
    states: int
    depth: int
    seconds: float
    memory: int


class CutShort(BaseException):
    """A limit was reached. It is no `Exception`, so that it is never taken for a handler's failure."""


class OutOfTime(CutShort):
    """The one limit that no other way of searching can get round."""


class Budget:
    """`max_memory` is in bytes, on top of what the process holds already."""

    def __init__(
        self,
        spec: str,
        max_states: int | None = None,
        max_seconds: float | None = None,
        max_memory: int | None = None,
        progress: Callable[[Progress], object] | None = None,
    ) -> None:
        for name, limit in (("max_states", max_states), ("max_seconds", max_seconds), ("max_memory", max_memory)):
            if limit is not None and (isinstance(limit, bool) or not limit > 0):
                raise ValueError(f"{name} must be more than 0, not {limit!r}")
        self.max_states, self._max_seconds, self._max_memory = max_states, max_seconds, max_memory
        self._spec, self._progress = spec, progress
        self._started = time.monotonic()
        self._next_poll = self._started + min(_POLL_SECONDS, max_seconds or _POLL_SECONDS)
        self._baseline: int | None = None
        self._reached = (0, 0)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def lift(self) -> None:
        """The search is over, and what it found must be told in full."""
        self._next_poll = float("inf")

    def spend(self, states: int, depth: int) -> None:
        if self.max_states is not None and states > self.max_states:
            raise CutShort(f"it reached the limit of {self.max_states:,} states")
        self._reached = (states, depth)
        self.poll()

    def poll(self) -> None:
        now = time.monotonic()
        if now < self._next_poll:
            return
        self._next_poll = now + _POLL_SECONDS
        if self._max_seconds is not None and now - self._started > self._max_seconds:
            raise OutOfTime(f"it reached the limit of {self._max_seconds:g} s")
        held = self.reserve(0)
        if self._progress:
            self._progress(Progress(self._spec, *self._reached, now - self._started, held))

    def reserve(self, size: int) -> int:
        """Make sure that `size` more bytes are allowed, and return how many the process holds."""
        held: int = psutil.Process().memory_info().rss
        if self._baseline is None:
            self._baseline = held
            self._max_memory = self._max_memory or int(_SHARE_OF_FREE_MEMORY * free_memory())
        assert self._max_memory is not None
        if held + size - self._baseline > self._max_memory or size > _address_space() * _SHARE_OF_FREE_MEMORY:
            raise CutShort(f"it reached the limit of {self._max_memory / 2**20:,.0f} MiB of memory")
        return held


def free_memory() -> float:
    """The bytes that this process can still take: the least that the machine, its cgroups and its ulimit allow."""
    return max(0, min(psutil.virtual_memory().available, _address_space(), *cgroup_room()))


def cgroup_room(listing: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> Iterator[int]:
    """What is left under each memory limit of this process's control group and of those above it."""
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            top, limit, usage, cache = root, "memory.max", "memory.current", "inactive_file"
        elif "memory" in controllers.split(","):
            top, limit, usage = root / "memory", "memory.limit_in_bytes", "memory.usage_in_bytes"
            cache = "total_inactive_file"
        else:
            continue
        group = Path(path.lstrip("/"))
        for folder in (top / level for level in (group, *group.parents)):
            try:
                statistics = dict(entry.split() for entry in (folder / "memory.stat").read_text().splitlines())
                used = int((folder / usage).read_text()) - int(statistics.get(cache, 0))
                yield int((folder / limit).read_text()) - used
            except OSError, ValueError:
                continue  # The group is not mounted here, or its limit is "max".


def _address_space() -> float:
    if not hasattr(psutil, "RLIMIT_AS"):
        return float("inf")
    process = psutil.Process()
    limit, _ = process.rlimit(psutil.RLIMIT_AS)
    return float("inf") if limit == psutil.RLIM_INFINITY else limit - process.memory_info().vms
