"""States as words: which bits are whose, and sets of such rows."""

from array import array
from collections.abc import Iterable, Sequence

from everypath.checker import kernels
from everypath.checker.buffers import grown, widened, zeros
from everypath.checker.limits import Budget, CutShort
from everypath.checker.model import Vector
from everypath.checker.native import native

_MAX_ROWS = 2**31 - 1
_REHASH_AT_ONCE = 1 << 22


class Layout:
    def __init__(self, components: int) -> None:
        self.width = 1
        self.masks = [0] * components
        self.codes = [[0] for _ in range(components)]
        """The bits of each local state of each component."""
        self._owners, self._weights = array("i"), array("i")
        self._positions = array("i", [0]) * (32 * components)
        self._packed, self._vector = array("q", [0]), array("i", [0]) * components

    @property
    def bits(self) -> kernels.Bits:
        places = (self._owners, self._weights, self._positions)
        return kernels.Bits(self.width, len(self.codes), *places, self._packed, self._vector)

    def fit(self, sizes: Iterable[int]) -> bool:
        """Give each component bits for so many local states. Returns whether any needed more."""
        before = len(self._owners)
        for component, (codes, size) in enumerate(zip(self.codes, sizes, strict=True)):
            while len(codes) < size:
                if len(self._owners) == 63:  # The first word's sign is left clear, so that `~word` is never 0.
                    self._owners.append(0)
                    self._weights.append(0)
                position = self._positions[32 * component + len(codes).bit_length() - 1] = len(self._owners)
                self._owners.append(component)
                self._weights.append(len(codes))
                self.masks[component] |= 1 << position
                codes += [code | 1 << position for code in codes]
        while self.width * 64 < len(self._owners):
            self.width += 1
            self._packed.append(0)
        return len(self._owners) > before

    def words(self, codes: Iterable[int]) -> memoryview:
        size = 8 * self.width
        return memoryview(bytearray().join([code.to_bytes(size, "little") for code in codes])).cast("q")

    def pack(self, states: Iterable[Vector]) -> memoryview:
        return self.words([sum(map(list.__getitem__, self.codes, state)) for state in states])  # noqa: B912

    def unpack(self, words: memoryview, rows: Sequence[int]) -> list[Vector]:
        vectors = array("i", [0]) * (len(rows) * len(self.codes))
        native(kernels.unpack, self.bits, words, array("i", rows), len(rows), vectors)
        return list(zip(*[iter(vectors)] * len(self.codes), strict=True))


class RowSet:
    """Whole rows, never only their hashes, numbered in the order in which they came."""

    def __init__(self, width: int, budget: Budget) -> None:
        self.width, self.size, self._budget = width, 0, budget
        self.words, self._slots = zeros("q", 0, budget), zeros("I", 1024, budget)
        self.numbers = zeros("i", 0, budget)
        """The number of each row that `add` was last given."""
        self.sources = zeros("i", 0, budget)
        """For each row, the source that it first came with."""
        self._hashes = zeros("q", 0, budget)

    @property
    def rows(self) -> kernels.Rows:
        return kernels.Rows(self.words, self.width, self._slots, len(self._slots) - 1)

    def add(self, rows: memoryview, count: int, sources: memoryview | None = None) -> None:
        budget, known, most = self._budget, self.size, self.size + count
        if most > _MAX_ROWS:
            raise CutShort(f"it reached the limit of {_MAX_ROWS:,} states")
        slots = max(len(self._slots), 1 << (2 * most - 1).bit_length())
        if slots > len(self._slots):
            self._slots = zeros("I", 0, budget)  # The rows are copied only now, while the slots take no memory.
        self.words = grown(self.words, known * self.width, slots // 2 * self.width, budget)
        self.sources = grown(self.sources, known, slots // 2 + 1, budget)
        if slots > len(self._slots):
            self._slots = zeros("I", slots, budget)
            for start in range(0, known, _REHASH_AT_ONCE):
                native(kernels.rehash, self.rows, start, min(known, start + _REHASH_AT_ONCE))
                budget.poll()
        self.numbers = grown(self.numbers, 0, 1 << count.bit_length(), budget)
        self._hashes = grown(self._hashes, 0, len(self.numbers) + 2 * kernels.LOOK_AHEAD, budget)
        size = native(kernels.insert, self.rows, known, rows, count, self.numbers, self._hashes)
        if sources is not None and size > known:
            native(kernels.first_sources, self.numbers, sources, count, known, self.sources)
        self.size = size

    def widen(self, width: int) -> None:
        if width > self.width:
            self.words, self.width = widened(self.words, self.size, self.width, width, self._budget), width
