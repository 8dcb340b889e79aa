"""Which search runs when.

Every choice of reduction goes by counts, never by the clock or by whether the kernels are ready, so a search that
finishes has the same result on each run.
"""

import time
from contextlib import suppress

from everypath.checker.fairness import has_liveness
from everypath.checker.limits import Budget, CutShort, OutOfTime
from everypath.checker.model import Model
from everypath.checker.search import PlainSearch, Search
from everypath.checker.solo import SoloSearch, is_solo
from everypath.checker.spec import Spec
lazy from everypath.checker import native
lazy from everypath.checker.compiled import CompiledSearch
lazy from everypath.checker.renaming import guesses
lazy from everypath.checker.stubborn import StubbornSearch
lazy from everypath.checker.symmetry import AsymmetricError, Symmetry
lazy from everypath.checker.timed import TimedSearch

COMPILE_FROM = 2000
"""States. Loading the kernels takes about as long as searching so many in Python."""
_PATIENCE = 100
"""Compiling them takes about so many times as long. Until then the search goes on in Python, and may finish first."""
_WAIT_SECONDS = 0.05
MIN_WIDTH = 32
"""States in a level. Below this, calling the kernels costs more than they save."""
SYMMETRY_SAMPLE = 100
STUBBORN_TRIAL = 100
"""States after which partial-order reduction must be leaving out half of the moves."""
STUBBORN_HEAD_START = 3000
_STATES_PER_STUBBORN = {False: 10, True: 3000}
"""How many states the plain or the compiled (true) search does for each one that partial-order reduction may."""
_SHORTEST_WITHIN = {False: 50_000, True: 5_000_000}


class Strategy:
    """`search` is the one to report on, also when a limit has been reached."""

    def __init__(self, spec: Spec, budget: Budget, reduce: bool) -> None:
        self._model, self._budget = Model(spec), budget
        # Neither reduction keeps fairness or clocks.
        self._reduce = reduce and not spec.timed and not has_liveness(spec) and len(self._model.components) > 1
        self.search: Search
        if spec.timed:
            self.search = TimedSearch(self._model, budget)
        else:
            self.search = (SoloSearch if is_solo(spec) else PlainSearch)(self._model, budget)
        self._whole: Search | None = None
        """The search to go back to if the symmetry turns out to be none."""
        self._fast = False
        """Whether the search is compiled, or would be if the kernels were ready."""

    def run(self) -> None:
        try:
            self._take_turns()
        except KeyboardInterrupt:
            native.stop_compiling()
            raise

    def _take_turns(self) -> None:
        """Partial-order reduction runs in Python and saves either very much or little, so it only gets a share."""
        rival = None
        if self._reduce:
            with suppress(AsymmetricError):
                self._find_symmetry()
            rival = StubbornSearch(self._model, self._budget) if len(self._model.own) > 1 else None
        while not self.search.findings.failures:
            if rival is not None and rival.expanded < self._share():
                if not self._advance_rival(rival):
                    rival = None
                elif rival.finished:
                    self._adopt(rival)
                    return
            elif self.search.finished:
                return
            else:
                try:
                    self._advance()
                except CutShort as limit:
                    if rival is None or isinstance(limit, OutOfTime) or self.search.findings.failures:
                        raise
                    self.search, self._whole, self._fast, rival = rival, None, False, None

    def _share(self) -> int:
        states = len(self.search)
        head_start = STUBBORN_HEAD_START if self._whole is None or states > STUBBORN_HEAD_START else 0
        return head_start + states // _STATES_PER_STUBBORN[self._fast]

    def _find_symmetry(self) -> None:
        search, candidates = self.search, guesses(self._model.spec)
        assert isinstance(search, PlainSearch)
        while candidates and len(search) < SYMMETRY_SAMPLE and not search.finished:
            search.advance()
        if candidates and not search.findings.failures and search.states:
            symmetry = Symmetry.find(self._model, candidates, search.states, self._budget)
            self.search, self._whole = PlainSearch(self._model, self._budget, symmetry), search

    def _advance(self) -> None:
        search = self.search
        wide = len(search) >= COMPILE_FROM and len(search) - search.levels[-1] >= MIN_WIDTH
        try:
            if wide and type(search) is PlainSearch:
                self._compile(search)
            self.search.advance()
        except AsymmetricError:
            # Each level was verified before the next was expanded, so no step was used that cannot be.
            assert self._whole is not None
            self.search, self._whole, self._fast = self._whole, None, False

    def _compile(self, search: PlainSearch) -> None:
        while not (ready := native.load()) and not native.problem and len(search) >= _PATIENCE * COMPILE_FROM:
            time.sleep(_WAIT_SECONDS)
            self._budget.poll()
        self._fast = not native.problem
        if ready:
            self.search = CompiledSearch(search)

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
        with suppress(CutShort):
            while rival.findings.failures and not self.search.finished:
                if len(self.search) > _SHORTEST_WITHIN[self._fast]:
                    break
                self._advance()
        if not self.search.findings.failures:
            self.search = rival
