"""Flat arrays of integers, which Python and the kernels share."""

import mmap
from array import array
from contextlib import suppress
from typing import Literal, Protocol

from everypath.checker.limits import Budget

type Code = Literal["B", "i", "I", "q"]
_HUGE_PAGE = 2**21
_FAST_GROWTH = 2**25


class Integers(Protocol):
    def __getitem__(self, index: int, /) -> int: ...
    def __setitem__(self, index: int, value: int, /) -> None: ...


class Bytes(Integers, Protocol):
    """Unsigned, of 8 bits: "B"."""


class Ints(Integers, Protocol):
    """Signed, of 32 bits: "i"."""


class Slots(Integers, Protocol):
    """Unsigned, of 32 bits: "I"."""


class Words(Integers, Protocol):
    """Signed, of 64 bits: "q"."""


def zeros(code: Code, count: int, budget: Budget, spare: int = 0) -> memoryview:
    """A large array takes no memory until it is written to, so its `spare` items are not counted yet."""
    itemsize = array(code).itemsize
    size = max(count + spare, 1) * itemsize
    if size < _HUGE_PAGE // 32:
        return memoryview(bytearray(size)).cast(code)
    if size >= _HUGE_PAGE:
        budget.reserve(count * itemsize)
    try:
        memory = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError from error
    if size >= 2 * _HUGE_PAGE:
        with suppress(AttributeError, OSError):  # Only Linux has huge pages, and not every kernel of it.
            memory.madvise(mmap.MADV_HUGEPAGE)
    return memoryview(memory).cast(code)


def grown(items: memoryview, used: int, needed: int, budget: Budget) -> memoryview:
    """`items` if it has room for `needed`, or else a larger array that starts with its first `used`."""
    if needed <= len(items):
        return items
    spare = min(3 * needed, max(used, _FAST_GROWTH)) if used else 0
    larger = zeros(items.format, needed, budget, spare)  # type: ignore[arg-type]
    larger[:used] = items[:used]
    return larger


def widened(words: memoryview, rows: int, old: int, new: int, budget: Budget) -> memoryview:
    """A copy in which each row of `old` words is padded with zeros to `new`."""
    wider = zeros("q", rows * new, budget)
    for column in range(old):
        wider[column : rows * new : new] = words[column : rows * old : old]
    return wider
