"""Which search runs when. Every choice goes by counts, never by the clock, so a result is the same on each run."""

from everypath.checker import native
from everypath.checker.fairness import has_liveness
from everypath.checker.limits import Budget, CutShort, OutOfTime
from everypath.checker.model import Model
from everypath.checker.renaming import guesses
from everypath.checker.search import PlainSearch, Search
from everypath.checker.solo import SoloSearch, is_solo
from everypath.checker.spec import Spec
from everypath.checker.stubborn import StubbornSearch
from everypath.checker.symmetry import AsymmetricError, Symmetry

COMPILE_FROM = 2000
"""States. Loading the kernels takes about as long as searching so many in Python."""
MIN_WIDTH = 32
"""States in a level. Below this, calling the kernels costs more than they save."""
SYMMETRY_SAMPLE = 100
STUBBORN_TRIAL = 100
"""States after which partial-order reduction must be leaving out half of the moves."""
STUBBORN_HEAD_START = 3000
_STATES_PER_STUBBORN = {True: 10, False: 3000}
"""How many states the plain (true) or the compiled search does for each one that partial-order reduction may."""
_SHORTEST_WITHIN = {True: 50_000, False: 5_000_000}


class Strategy:
    """`search` is the one to report on, also when a limit has been reached."""

    def __init__(self, spec: Spec, budget: Budget, reduce: bool) -> None:
        self._spec, self._budget = spec, budget
        # Neither reduction keeps fairness or clocks.
        self._reduce = reduce and not spec.timed and not has_liveness(spec) and len(spec.parts) + len(spec.channels) > 1
        self.search = self._first()

    def run(self) -> None:
        try:
            self._race(symmetric=self._reduce)
        except AsymmetricError:
            self.search = self._first()  # On a new model: this one may have been in states that cannot be reached.
            self._race(symmetric=False)

    def _first(self) -> Search:
        if self._spec.timed:
            from everypath.checker.timed import TimedSearch

            return TimedSearch(Model(self._spec), self._budget)
        model = Model(self._spec)
        return (SoloSearch if is_solo(self._spec) else PlainSearch)(model, self._budget)

    def _race(self, symmetric: bool) -> None:
        """Partial-order reduction runs in Python and saves either very much or little, so it only gets a share."""
        model = self.search.model
        symmetric = symmetric and self._find_symmetry()
        rival = StubbornSearch(model, self._budget) if self._reduce and len(model.own) > 1 else None
        while not self.search.findings.failures:
            share = len(self.search) // _STATES_PER_STUBBORN[isinstance(self.search, PlainSearch)]
            if not symmetric or len(self.search) > STUBBORN_HEAD_START:
                share += STUBBORN_HEAD_START
            if rival is not None and rival.expanded < share:
                if not self._advance_rival(rival):
                    rival = None
                elif rival.finished:
                    return self._adopt(rival)
            elif self.search.finished:
                return None
            else:
                try:
                    self._advance()
                    continue
                except CutShort as limit:
                    if rival is None or isinstance(limit, OutOfTime) or self.search.findings.failures:
                        raise
                self.search = rival
                while not rival.finished:
                    rival.advance()
                return None
        return None

    def _find_symmetry(self) -> bool:
        search, candidates = self.search, guesses(self._spec)
        assert isinstance(search, PlainSearch)
        while candidates and len(search) < SYMMETRY_SAMPLE and not search.finished:
            search.advance()
        if not candidates or search.findings.failures or not search.states:
            return False
        if symmetry := Symmetry.find(search.model, candidates, search.states, self._budget):
            self.search = PlainSearch(search.model, self._budget, symmetry)
        return bool(symmetry)

    def _advance(self) -> None:
        search = self.search
        wide = len(search) >= COMPILE_FROM and len(search) - search.levels[-1] >= MIN_WIDTH
        if wide and isinstance(search, PlainSearch) and native.available():
            from everypath.checker.compiled import CompiledSearch

            search = self.search = CompiledSearch(search)
        search.advance()

    def _advance_rival(self, rival: StubbornSearch) -> bool:
        """Returns whether it is still worth its share."""
        try:
            rival.advance()
        except OutOfTime:
            self.search = max(self.search, rival, key=len)
            raise
        except CutShort:
            return False
        return rival.finished or rival.expanded < STUBBORN_TRIAL or 2 * rival.skipped >= rival.possible

    def _adopt(self, rival: StubbornSearch) -> None:
        """A reduced search's counterexample is real, but may wander: look a little further for the shortest."""
        try:
            while rival.findings.failures and not self.search.finished:
                if len(self.search) > _SHORTEST_WITHIN[isinstance(self.search, PlainSearch)]:
                    break
                self._advance()
        except CutShort:
            pass
        if not self.search.findings.failures:
            self.search = rival
