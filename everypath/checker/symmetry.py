"""Symmetry: search one state of each set that differ only in which instance is which.

Handlers are arbitrary Python, so nothing is assumed. Every table entry that the search uses is also computed, by the
real handlers, for every renaming of its instances, and must agree. Two renamings generate all the others.
"""

from array import array
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache

from everypath.checker.channels import Batch
from everypath.checker.components import OWN, START
from everypath.checker.limits import Budget
from everypath.checker.model import Model, Port, Step, Vector
from everypath.checker.parts import FAILURES, MachinePart
from everypath.checker.renaming import Label, Names, atoms
from everypath.checker.spec import Channel

_MAX_ORBIT = 300_000
"""Renamings of one batch of local states. Past this, the tables are the cost, and symmetry saves none of them."""


class AsymmetricError(Exception):
    """The instances are not interchangeable after all."""


class Symmetry:
    """A row is one local state of one component. A renaming is a list that maps rows to rows."""

    def __init__(self, model: Model, names: Names, budget: Budget) -> None:
        self.model, self.budget, self._names = model, budget, names
        self.instances = count = len(names.names)
        self.orders = [[1, 0, *range(2, count)], [*range(1, count), 0]]
        """The two generators: exchange the first two instances, and rotate them all."""
        self._labels = [names.label(declared) for declared in model.declared]
        self.images = [self._component_images(order) for order in self.orders]
        if self.images[1] == list(range(len(self._labels))):
            raise AsymmetricError
        self.rows: list[list[int]] = [[] for _ in model.components]
        self.places: list[tuple[int, int]] = []
        """Each row's component and local state."""
        self.generators: list[list[int]] = [[], []]
        self._swaps: list[list[int]] = [[] for _ in range(count - 1)]
        self._marks: list[list[int]] = []
        self._verified, self._reordered, self._faulty = 0, False, False
        self._port, self._sends, self._order = cache(self._image_port), cache(self._image_sends), cache(self._normal)
        self._flat = (array("i"), array("i"), array("q"))

    @classmethod
    def find(cls, model: Model, guesses: list[Names], sample: list[Vector], budget: Budget) -> Symmetry:
        """The first guess that holds for all that is known. `sample` is the first levels of the whole graph."""
        columns = [Counter(column) for column in zip(*sample, strict=True)]
        seen = Counter(atom for event in model.events.values for atom in atoms(event))
        for component, column in zip(model.components, columns, strict=True):
            for local, times in column.items():
                for atom in atoms(component.value(local)):
                    seen[atom] += times
        for names in guesses:
            names.learn(seen)
            try:
                symmetry = cls(model, names, budget)
                symmetry._check_sample(columns)
                symmetry.verify()
                symmetry._check_starts()
            except AsymmetricError:
                continue
            return symmetry
        raise AsymmetricError

    def represent(self, state: Vector) -> Vector:
        """A renaming of the state, which as a rule is the same for all its renamings."""
        return self.sort(state, self.signatures(state))

    def signatures(self, state: Vector) -> list[int]:
        return list(map(sum, zip(*map(self._marks.__getitem__, self.rows_of(state)), strict=True)))

    def sort(self, state: Vector, keys: Sequence[int]) -> Vector:
        """Rename the instances so that their keys are in order."""
        rows, ordered = self.rows_of(state), list(keys)
        for placed in range(1, self.instances):
            while placed and ordered[placed - 1] > ordered[placed]:
                placed -= 1
                ordered[placed], ordered[placed + 1] = ordered[placed + 1], ordered[placed]
                rows = list(map(self._swaps[placed].__getitem__, rows))
        return tuple([local for _, local in sorted(map(self.places.__getitem__, rows))])

    def rows_of(self, state: Vector) -> list[int]:
        try:
            return list(map(list.__getitem__, self.rows, state))  # noqa: B912
        except IndexError:
            self.close()
            return self.rows_of(state)

    def close(self) -> None:
        """Number every renaming of every local state."""
        components, first = self.model.components, len(self.places)
        self._add_rows(range(len(components)))
        row, most = first, len(self.places) + _MAX_ORBIT
        while row < len(self.places):
            component, local = self.places[row]
            value = components[component].value(local)
            for which, images in enumerate(self.images):
                number = self._image_local(which, component, local, value)
                self._add_rows([images[component]])
                self.generators[which].append(self.rows[images[component]][number])
            self._marks.append(self._mark(component, value))
            row += 1
            if row > most:
                raise AsymmetricError
            self.budget.poll()
        fresh, rotate = range(first, row), self.generators[1]
        if any(sorted(generator[first:]) != list(fresh) for generator in self.generators):
            raise AsymmetricError
        back = sorted(fresh, key=rotate.__getitem__)
        self._swaps[0] += self.generators[0][first:]
        for swap, before in zip(self._swaps[1:], self._swaps, strict=False):
            swap += [rotate[before[row]] for row in back]

    def verify(self) -> None:
        """Hold each new table entry against its renamings, which are then new entries themselves."""
        filled, rows, places = self.model.filled, self.rows, self.places
        while self._verified < len(filled):
            batch = filled[self._verified :]
            self.close()
            for port, local in batch:
                if port.message == START:
                    continue
                steps, own = port[local], rows[port.component]
                for which, generator in enumerate(self.generators):
                    images = self._port(which, port)[places[generator[own[local]]][1]]
                    expected = [
                        (places[generator[own[step.after]]][1], self._sends(which, step.sends), self._essence(step))
                        for step in steps
                    ]
                    found = [(step.after, self._order(step.sends), self._essence(step)) for step in images]
                    if expected != found and Counter(expected) != Counter(found):
                        raise AsymmetricError
                self.budget.poll()
            self._verified += len(batch)
        if self._reordered and self._faulty:  # Whether a failure is masked by a block depends on the order.
            raise AsymmetricError

    def spread_use(self) -> None:
        """A step that was used stands for its renamings."""
        if self._verified < len(self.model.filled):
            return
        used = {(port, local, s.after, s.rules) for port, local in self.model.filled for s in port[local] if s.used}
        queue = [entry for entry in used if entry[0].message != START]
        for port, local, after, rules in queue:
            own = self.rows[port.component]
            for which, generator in enumerate(self.generators):
                locals_ = self.places[generator[own[local]]][1], self.places[generator[own[after]]][1]
                if (image := (self._port(which, port), *locals_, rules)) not in used:
                    used.add(image)
                    queue.append(image)
        for port, local in self.model.filled:
            for step in port[local]:
                step.used = (port, local, step.after, step.rules) in used

    def flat(self) -> tuple[array[int], ...]:
        """The arrays of `kernels.Swaps`."""
        rows, locals_, marks = self._flat
        components = len(self.rows)
        for row in range(len(marks) // self.instances, len(self.places)):
            component, local = self.places[row]
            rows.extend([0] * ((local + 1) * components - len(rows)))
            rows[local * components + component] = row
            locals_.extend([self.places[swap[row]][1] for swap in self._swaps])
            marks.extend(self._marks[row])
        images = array("i", [self.places[swap[own[0]]][0] for swap in self._swaps for own in self.rows])
        scratch = (array("q", [0]) * self.instances, array("i", [0]) * components, array("i", [0]) * components)
        return images, rows, locals_, marks, *scratch

    def _add_rows(self, components: Sequence[int]) -> None:
        for component in components:
            rows = self.rows[component]
            for local in range(len(rows), len(self.model.components[component])):
                rows.append(len(self.places))
                self.places.append((component, local))

    def _mark(self, component: int, value: Hashable) -> list[int]:
        kind, traits = self._labels[component]
        family = next(index for index, label in enumerate(self._labels) if label[0] == kind)
        declared = self.model.declared[component]
        bag = isinstance(declared, Channel) and not declared.ordered
        parts = [*(self._names.marks(item, slot) for slot, item in traits), self._names.marks(value, bag=bag)]
        shape = hash((family, *(shape for shape, _ in parts)))
        marks = [0] * self.instances
        for position, (_, named) in enumerate(parts):
            for instance, mark in named.items():
                marks[instance] += hash((shape, position, mark)) & 0xFFFFFFFF
        return marks

    def _component_images(self, order: list[int]) -> list[int]:
        unclaimed: dict[Label, list[int]] = {}
        for component, label in enumerate(self._labels):
            unclaimed.setdefault(label, []).append(component)
        try:
            return [
                unclaimed[kind, tuple((slot, self._names.renamed(item, order, slot)) for slot, item in traits)].pop(0)
                for kind, traits in self._labels
            ]
        except FAILURES as error:
            raise AsymmetricError from error

    def _image_local(self, which: int, component: int, local: int, value: Hashable) -> int:
        image = self.model.components[self.images[which][component]]
        try:
            number = image.number(self._names.renamed(value, self.orders[which]))
            if image.at_rest(number) == self.model.components[component].at_rest(local):
                return number
        except FAILURES as error:
            raise AsymmetricError from error
        raise AsymmetricError

    def _check_sample(self, columns: list[Counter[int]]) -> None:
        """Most wrong guesses end here, before any handler has been given a state that it could never be in."""
        for which, images in enumerate(self.images):
            for index, component in enumerate(self.model.components):
                for local in columns[index]:
                    if self._image_local(which, index, local, component.value(local)) not in columns[images[index]]:
                        raise AsymmetricError

    def _check_starts(self) -> None:
        starts = {frozenset(self.rows_of(move.target)) for move in self.model.starts() if not move.fault}
        for generator in self.generators:
            if any(frozenset(map(generator.__getitem__, start)) not in starts for start in starts):
                raise AsymmetricError

    def _essence(self, step: Step) -> Hashable:
        if step.fault is None:
            return step.rules
        self._faulty |= not step.fault.overflow
        return step.rules, step.fault.overflow

    def _image_port(self, which: int, port: Port) -> Port:
        def event(number: int) -> int:
            try:
                return events.number(self._names.renamed(events.values[number], self.orders[which]))
            except FAILURES as error:
                raise AsymmetricError from error

        events, message = self.model.events, port.message
        if isinstance(message, Batch):
            message = Batch(tuple(map(event, message.events)), message.paced)
        elif isinstance(message, int) and message != OWN:
            message = event(message)
        return self.model.port(self.images[which][port.component], message)

    def _image_sends(self, which: int, sends: tuple[Port, ...]) -> Hashable:
        return self._order(tuple([self._port(which, port) for port in sends]))

    def _normal(self, sends: tuple[Port, ...]) -> Hashable:
        """The order of two deliveries matters only if they go to one component, or if both can send more."""
        by_component = tuple(sorted(sends, key=lambda port: port.component))
        if by_component != sends and any(port.component < len(self.model.spec.parts) for port in sends):
            self._reordered = True
        return by_component, tuple(filter(self._can_send, sends))

    def _can_send(self, port: Port) -> bool:
        component = self.model.components[port.component]
        if not isinstance(component, MachinePart) or not isinstance(port.message, int):
            return not isinstance(port.message, Batch)
        event = self.model.events.values[port.message]
        rules = component.machine.rules
        return any(r.emits and (r.kind in ("entry", "exit") or isinstance(event, r.events)) for r in rules)
