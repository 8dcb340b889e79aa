"""A model's step tables as flat arrays, filled as the compiled search misses them."""

from array import array
from collections.abc import Iterable
from itertools import compress, cycle

from everypath.checker import kernels
from everypath.checker.buffers import grown, widened, zeros
from everypath.checker.fairness import Labels
from everypath.checker.limits import Budget
from everypath.checker.model import Model, Port, Step
from everypath.checker.packing import Layout, RowSet

_GROUP_BITS = 15


class FlatTables:
    """Step 0 is not used, so that 0 can mean no step."""

    def __init__(self, model: Model, layout: Layout, labels: Labels | None, budget: Budget) -> None:
        self._model, self._layout, self._labels, self._budget = model, layout, labels, budget
        self._roots = array("i", [port.number for port in model.own])
        self._ports: list[Port] = []
        self._port_components = array("i")
        self._keys, self._entries = RowSet(1, budget), array("i")
        self._steps: list[Step] = []
        self._rows, self._lists, self._used = array("i", [0] * kernels.ROW), array("i"), bytearray(1)
        self._flips, self._width, self._flipped = zeros("q", 1, budget), 1, 0
        self._scratch = [zeros("i", kernels.MAX_WAITING + 1, budget) for _ in range(3)]
        self._touched = zeros("B", len(model.own) * len(model.components), budget)
        self._group(list(range(len(model.own) + 1)))

    @property
    def tables(self) -> kernels.Tables:
        ports = (self._roots, self._port_components, self._keys.rows, self._entries)
        return kernels.Tables(*ports, self._rows, self._lists, self._flips, self._used, *self._scratch)

    def fill(self, keys: Iterable[int]) -> None:
        """Compute these entries, each a port's number and a local state. `update` must follow."""
        # By local state, since a system then has less to load.
        fresh, poll = array("q", sorted(set(keys), key=lambda key: (key & 0xFFFFFFFF, key))), self._budget.poll
        for key in fresh:
            port, local = self._ports[key >> 32], key & 0xFFFFFFFF
            if steps := port[local]:
                self._entries.append(len(self._steps) + 1)
                for step in steps:
                    self._add(step, step is not steps[-1])
            else:
                self._entries.append(kernels.HELD if self._model.paces(port, local) else kernels.BLOCKED)
            poll()
        self._keys.add(memoryview(fresh), len(fresh))

    def update(self) -> None:
        """Catch up with the model's ports and with the layout, which must fit every local state."""
        layout, known = self._layout, len(self._ports)
        self._ports += self._model.numbered_ports[known:]
        self._port_components.extend([port.component for port in self._ports[known:]])
        if layout.width > self._width:
            self._flips = widened(self._flips, self._flipped + 1, self._width, layout.width, self._budget)
            self._width = layout.width
        start, stop = (self._flipped + 1) * self._width, (len(self._steps) + 1) * self._width
        self._flips = grown(self._flips, start, stop, self._budget)
        codes, steps = layout.codes, self._steps[self._flipped :]
        self._flips[start:stop] = layout.words([codes[s.port.component][s.before ^ s.after] for s in steps])
        self._used += bytes(len(steps))
        self._flipped = len(self._steps)
        self._update_masks()

    def regroup(self) -> None:
        """Roots that together read few bits can be remembered, and looked up, as one."""
        bounds = [0]
        for root in range(1, len(self._roots)):
            if self._mask(bounds[-1], root + 1).bit_count() > _GROUP_BITS:
                bounds.append(root)
        self._group([*bounds, len(self._roots)])

    def mark_used(self) -> None:
        for step in compress(self._steps, self._used[1:]):
            step.used = True

    def _add(self, step: Step, more: bool) -> None:
        lists, label = self._lists, 0
        sends = len(lists)
        lists.extend([port.number for port in step.sends])
        restarts = len(lists)
        if self._labels:
            label = self._labels.taken(step)
            if step.started:
                lists.extend(self._labels.restarted(step))
        flags = more | (0 if step.fault is None else kernels.OVERFLOWS if step.fault.overflow else kernels.FAILS)
        self._rows.extend((step.port.component, step.before, step.after, sends, restarts, len(lists), label, flags))
        self._steps.append(step)

    def _group(self, bounds: list[int]) -> None:
        groups, budget = len(bounds) - 1, self._budget
        self.recall = kernels.Recall(
            self._touched,
            zeros("q", len(self._layout.masks), budget),
            groups,
            array("i", bounds),
            zeros("q", groups, budget),
            zeros("q", 2 * groups << kernels.RECALL_BITS if self._layout.width == 1 else 0, budget),
            zeros("q", kernels.POOL, budget),
            zeros("i", kernels.POOL, budget),
        )
        self._masks: list[int] = []
        self._update_masks()

    def _update_masks(self) -> None:
        recall, layout = self.recall, self._layout
        if layout.width == 1 and self._masks != layout.masks:
            self._masks = layout.masks[:]
            for component, mask in enumerate(layout.masks):
                recall.component_masks[component] = mask
            for group in range(recall.groups):
                recall.group_masks[group] = self._mask(recall.bounds[group], recall.bounds[group + 1])

    def _mask(self, start: int, stop: int) -> int:
        """The bits of every component that these roots have touched."""
        masks = self._layout.masks
        return sum(set(compress(cycle(masks), self._touched[start * len(masks) : stop * len(masks)])))
