"""Properties under symmetry. A test need not treat the instances alike: it is run on every renaming."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from everypath.checker.components import Fault
from everypath.checker.model import Vector
from everypath.checker.symmetry import AsymmetricError, Symmetry
from everypath.checker.watches import Reading, Watch

_MAX_VIEWS = 300
_Rows = tuple[int, ...]


class Orbit:
    """Watches whose sets of components are renamings of each other. Each such set is a view."""

    def __init__(self, symmetry: Symmetry, reads: tuple[int, ...]) -> None:
        self._symmetry = symmetry
        self.views: dict[tuple[int, ...], list[Watch]] = {reads: []}
        queue = [reads]
        for view in queue:
            for images in symmetry.images:
                if (image := tuple(sorted(images[component] for component in view))) not in self.views:
                    self.views[image] = []
                    queue.append(image)
            if len(queue) > _MAX_VIEWS:
                raise AsymmetricError
        self._readings: dict[_Rows, Reading] = {}

    @property
    def watches(self) -> list[Watch]:
        return [watch for watches in self.views.values() for watch in watches]

    def read(self, state: Vector, reads: Sequence[int]) -> Reading:
        """An invariant holds if it does in every renaming, and a `sometimes` if it does in any."""
        key = self._key(state, reads)
        if key not in self._readings:
            keys = [key]
            distinct: dict[Watch, dict[int, Reading]] = {watch: {} for watch in self.watches}
            for _, watch, reading in self._walk(keys, []):
                distinct[watch][id(reading)] = reading
            combined = tuple(
                _combine(declared.kind == "sometimes", [reading[index] for reading in readings.values()])
                for watch, readings in distinct.items()
                for index, declared in enumerate(watch.properties)
            )
            self._readings.update(dict.fromkeys(keys, combined))
        return self._readings[key]

    def breaking(self, state: Vector, name: str) -> list[int] | None:
        """Where each instance must go for this state to break the property."""
        for view in self.views:
            origins: list[int] = []
            for number, watch, reading in self._walk([self._key(state, view)], origins):
                for declared, result in zip(watch.properties, reading, strict=True):
                    broken = isinstance(result, Fault) or (declared.kind == "always" and not result[0])
                    if broken and declared.name == name:
                        order = list(range(self._symmetry.instances))
                        while number:
                            number, which = divmod(origins[number - 1], 2)
                            order = [order[place] for place in self._symmetry.orders[which]]
                        return order
        return None

    def _key(self, state: Vector, reads: Sequence[int]) -> _Rows:
        return tuple(sorted(map(self._symmetry.rows_of(state).__getitem__, reads)))

    def _walk(self, keys: list[_Rows], origins: list[int]) -> Iterator[tuple[int, Watch, Reading]]:
        """Extend `keys` to all the renamings of its one item, and read each."""
        symmetry, seen = self._symmetry, set(keys)
        generators = list(enumerate(generator.__getitem__ for generator in symmetry.generators))
        only = next(iter(self.views.values())) if len(self.views) == 1 else None
        for number, key in enumerate(keys):
            state = dict(map(symmetry.places.__getitem__, key))
            for watch in only or self.views[tuple(sorted(state))]:
                yield number, watch, watch.evaluate(state, len(self._readings) + number)
            for which, generator in generators:
                if (image := tuple(sorted(map(generator, key)))) not in seen:
                    seen.add(image)
                    keys.append(image)
                    origins.append(2 * number + which)
            symmetry.budget.poll()


class View(Watch):
    def __init__(self, orbit: Orbit, reads: Sequence[int]) -> None:
        self.orbit = orbit
        self.properties = [declared for watch in orbit.watches for declared in watch.properties]
        self.look_at(reads)

    def evaluate(self, state: Vector | dict[int, int], count: int = 0) -> Reading:
        assert isinstance(state, tuple)
        return self.orbit.read(state, self.reads)


def views(symmetry: Symmetry, watches: list[Watch]) -> list[Watch]:
    orbits: list[Orbit] = []
    for watch in watches:
        reads = tuple(watch.reads)
        if not any(reads in orbit.views for orbit in orbits):
            orbits.append(Orbit(symmetry, reads))
        next(orbit for orbit in orbits if reads in orbit.views).views[reads].append(watch)
    return [View(orbit, reads) for orbit in orbits for reads in orbit.views]


def concrete(symmetry: Symmetry, watches: list[Watch], path: list[Vector], broken: str) -> list[Vector]:
    """Rename each representative on a path so that it follows from the last, and the end breaks the property."""
    orbits = dict.fromkeys(watch.orbit for watch in watches if isinstance(watch, View))
    named = (orbit for orbit in orbits if any(p.name == broken for w in orbit.watches for p in w.properties))
    order = next(filter(None, (orbit.breaking(path[-1], broken) for orbit in named)), list(range(symmetry.instances)))
    states = [symmetry.sort(path[-1], order)]
    for after, before in pairwise(reversed(path)):
        targets = (move.target for move in symmetry.model.moves(before) if not move.fault)
        signatures = symmetry.signatures(next(target for target in targets if symmetry.represent(target) == after))
        ranked = sorted(range(symmetry.instances), key=signatures.__getitem__)
        order = [place for _, place in sorted(zip(ranked, order, strict=True))]
        states.append(symmetry.sort(before, order))
    return states[::-1]


def _combine(any_will_do: bool, results: list[tuple[bool, bool] | Fault]) -> tuple[bool, bool] | Fault:
    tests = []
    for result in results:
        if isinstance(result, Fault):
            return result
        tests.append(result[0])
    return any(tests) if any_will_do else all(tests), False
