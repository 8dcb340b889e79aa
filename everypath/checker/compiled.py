"""Breadth-first search over packed states in machine code. Python runs only for what no table has yet."""

from array import array
from collections.abc import Callable

from everypath.checker import kernels
from everypath.checker.buffers import grown, zeros
from everypath.checker.cycles import KINDS, WAITS, Edges
from everypath.checker.findings import DEADLOCK, NO_DEADLOCK
from everypath.checker.model import Vector
from everypath.checker.native import native
from everypath.checker.packing import Layout, RowSet
from everypath.checker.search import GraphSearch, PlainSearch
from everypath.checker.tables import FlatTables
from everypath.checker.watches import Reading, Watch

_BLOCK = 8192
_WATCH_BLOCK = 8 * _BLOCK
_REGROUP_FROM = 100_000


class CompiledSearch(GraphSearch):
    """It carries on from a plain search that has just finished a level."""

    def __init__(self, plain: PlainSearch) -> None:
        model, budget = plain.model, plain.budget
        super().__init__(model, budget, plain.symmetry)
        self.watches, self.findings, self.labels = plain.watches, plain.findings, plain.labels
        self.transitions, self.levels = plain.transitions, plain.levels[:]
        self._layout = layout = Layout(len(model.components))
        self._fit_locals()
        self._tables = FlatTables(model, layout, self.labels, budget)
        self._states = RowSet(layout.width, budget)
        self._keys = [_Keys(watch, self) for watch in self.watches]
        self._room, self._targets = 0, zeros("q", 0, budget)
        self._noted, self._misses = zeros("i", 3 * _BLOCK, budget), zeros("q", _BLOCK, budget)
        self._recent = zeros("q", 1 << kernels.SIFT_BITS, budget)
        self._regroup_at = _REGROUP_FROM
        self._make_room(_BLOCK)
        self._catch_up()
        for start in range(0, len(plain), _BLOCK):
            states, parents = plain.states[start : start + _BLOCK], array("i", plain.parents[start : start + _BLOCK])
            self._states.add(layout.pack(states), len(states), memoryview(parents))
            budget.poll()
        self._spans, self._edge_targets, self._edge_labels = (memoryview(items) for items in plain.recorded)
        self._filed = len(self._edge_targets)

    def __len__(self) -> int:
        return self._states.size

    def state(self, number: int) -> Vector:
        return self._layout.unpack(self._states.words, [number])[0]

    def parent(self, number: int) -> int:
        return self._states.sources[number]

    @property
    def edges(self) -> Edges:
        return Edges(self._spans, self._edge_targets, self._edge_labels)

    def call[**P](self, kernel: Callable[P, int], *args: P.args, **kwargs: P.kwargs) -> int:
        return native(kernel, *args, **kwargs)

    def mark_used(self) -> None:
        self._tables.mark_used()
        super().mark_used()

    def marks(self, watch: int, mark: Callable[[Reading], int]) -> bytearray:
        keys, marks, table = self._keys[watch], bytearray(), bytearray()
        for start in range(0, len(self), _WATCH_BLOCK):
            block = bytearray(min(_WATCH_BLOCK, len(self) - start))
            keys.read(self._layout, self._states, start, start + len(block), sift=False)
            table += bytes(map(mark, keys.readings[len(table) :]))
            native(kernels.gather, table, keys.seen.numbers, len(block), block)
            marks += block
            self.budget.poll()
        return marks

    def expand(self, start: int, stop: int) -> None:
        if stop >= self._regroup_at and self._layout.width == 1:
            self._regroup_at = 16 * stop
            self._tables.regroup()
        if self.labels:
            self._spans = grown(self._spans, 2 * start, 2 * stop, self.budget)
        for first in range(start, stop, _BLOCK):
            if (first - start) % _WATCH_BLOCK == 0:
                for keys in self._keys:
                    keys.read(self._layout, self._states, first, min(stop, first + _WATCH_BLOCK), sift=True)
            retry = self._expand(first, min(stop, first + _BLOCK), array("i"))
            while retry:
                retry = self._expand(-1, len(retry), retry)
            self.budget.spend(len(self), len(self.levels) - 1)

    def _expand(self, start: int, stop: int, listed: array[int]) -> array[int]:
        """Returns the states to try again, now that the tables have more."""
        tables, waits, overflow_known = self._tables, WAITS if self.labels else 0, bool(self.findings.overflow)
        while True:
            tally = array("q", [0] * 4)
            found = (self._room, self._targets, self._sources, self._labels)
            out = kernels.Successors(*found, waits, overflow_known, self._noted, _BLOCK, self._misses, tally)
            known = (tables.tables, self._layout.bits, tables.recall)
            count = native(kernels.expand, *known, out, self._states.words, start, stop, listed)
            if count >= 0:
                break
            self._make_room(2 * self._room)
        self._add(self._targets, self._sources, self._labels, count)
        retry, by_hand, stuck = (
            array("i", self._noted[note * _BLOCK : note * _BLOCK + tally[note]].tobytes())
            for note in (kernels.RETRY, kernels.BY_HAND, kernels.STUCK)
        )
        if stuck and NO_DEADLOCK not in self.findings.failures:
            self._check_rest(stuck)
        if retry:
            tables.fill(self._misses[: tally[kernels.MISSES]].tolist())
            self._catch_up()
        if by_hand:
            self._expand_by_hand(by_hand)
        return retry

    def _check_rest(self, stuck: array[int]) -> None:
        states = self._layout.unpack(self._states.words, stuck)
        for component, column in zip(self.model.components, zip(*states, strict=True), strict=True):
            for local in dict.fromkeys(column):
                if not component.at_rest(local):
                    self.findings.fail(NO_DEADLOCK, DEADLOCK, stuck[column.index(local)])

    def _expand_by_hand(self, numbers: array[int]) -> None:
        targets, sources, labels = [], array("i"), array("i")
        for number, state in zip(numbers, self._layout.unpack(self._states.words, numbers), strict=True):
            for target, label in self.successors(number, state):
                targets.append(target)
                sources.append(number)
                labels.append(label)
            self.budget.poll()
        self._catch_up()
        self._add(self._layout.pack(targets), memoryview(sources), memoryview(labels), len(targets))

    def _add(self, targets: memoryview, sources: memoryview, labels: memoryview, count: int) -> None:
        if self.labels:
            self._states.add(targets, count, sources)
            self._file_edges(sources, labels, count)
            return
        self.transitions += count
        if self._layout.width == 1:
            count = native(kernels.sift, targets, sources, count, self._recent)
        if self.symmetry:
            swaps = kernels.Swaps(self.symmetry.instances, *self.symmetry.flat())
            native(kernels.represent, swaps, self._layout.bits, targets, count)
        self._states.add(targets, count, sources)

    def _file_edges(self, sources: memoryview, labels: memoryview, count: int) -> None:
        numbers, start, stop = self._states.numbers, self._filed, self._filed + count
        self.transitions += native(kernels.file_edges, numbers, sources, labels, count, KINDS - 1, start, self._spans)
        self._edge_targets = grown(self._edge_targets, start, stop, self.budget)
        self._edge_labels = grown(self._edge_labels, start, stop, self.budget)
        self._edge_targets[start:stop], self._edge_labels[start:stop] = numbers[:count], labels[:count]
        self._filed = stop

    def _fit_locals(self) -> None:
        if self.symmetry:
            self.symmetry.close()
        self._layout.fit(map(len, self.model.components))

    def _catch_up(self) -> None:
        """Make room for the local states and ports that Python has met."""
        self._fit_locals()
        self._tables.update()
        self._states.widen(self._layout.width)
        self._targets = grown(self._targets, 0, len(self._sources) * self._layout.width, self.budget)

    def _make_room(self, room: int) -> None:
        size = room + kernels.SPARE
        self._room, self._targets = room, zeros("q", size * self._layout.width, self.budget)
        self._sources, self._labels = zeros("i", size, self.budget), zeros("i", size, self.budget)


class _Keys:
    """What one watch has read: a state's key is the bits of the components that it reads."""

    def __init__(self, watch: Watch, search: GraphSearch) -> None:
        self._watch, self._findings, self._budget = watch, search.findings, search.budget
        self.seen = RowSet(1, search.budget)
        self.readings: list[Reading] = []
        self._recent = zeros("q", 1 << kernels.RECALL_BITS, search.budget)
        self._keys, self._sources = zeros("q", 0, search.budget), zeros("i", _WATCH_BLOCK, search.budget)

    def read(self, layout: Layout, states: RowSet, start: int, stop: int, sift: bool) -> None:
        watch, seen, known = self._watch, self.seen, self.seen.size
        seen.widen(layout.width)
        mask = layout.words([sum(map(layout.masks.__getitem__, watch.reads))])
        self._keys = grown(self._keys, 0, _WATCH_BLOCK * layout.width, self._budget)
        found = (self._recent, self._keys, self._sources)
        if count := native(kernels.project, states.words, layout.width, start, stop, mask, sift, *found):
            seen.add(self._keys, count, self._sources)
            fresh = seen.sources[known : seen.size].tolist()
            for number, state in zip(fresh, layout.unpack(states.words, fresh), strict=True):
                self.readings.append(reading := watch.evaluate(state, len(self.readings)))
                self._findings.observe(watch, reading, number)
                self._budget.poll()
