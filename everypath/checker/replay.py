"""Making a counterexample's moves again, with the machines as they are now."""

from collections.abc import Callable, Sequence
from typing import Literal

from everypath.checker.cycles import OUT
from everypath.checker.findings import DEADLOCK, NO_DEADLOCK, Findings, Run
from everypath.checker.limits import Budget
from everypath.checker.liveness import check_liveness
from everypath.checker.model import Model, Move, Vector
from everypath.checker.result import Counterexample, Scene
from everypath.checker.search import PlainSearch
from everypath.checker.spec import Spec
from everypath.checker.story import IGNORED, scene, tell, title
from everypath.checker.timed import TimedSearch
from everypath.checker.watches import Reading, watches
from everypath.runtime.formats import FormatError
from everypath.runtime.values import Value


class Replayed(Value):
    """`fails`: the moves still break a property. `holds`: they break none. `diverges`: one cannot be made.

    Only `check` can say that no other run fails.
    """

    verdict: Literal["fails", "holds", "diverges"]
    scenes: tuple[Scene, ...]
    """The moves that were made, with what they do now."""
    counterexample: Counterexample | None = None


def replay(spec: Spec, counterexample: Counterexample) -> Replayed:
    """A move is known by its title, so a story outlives changes to the machines. Its times are worked out afresh."""
    model = Model(spec)
    moves, positions = _follow(model, counterexample.scenes)
    if spec.timed:
        run, made = _judge_timed(model, moves, positions)
    else:
        run, made = _judge(model, moves), len(moves)
    whole = made == len(counterexample.scenes)
    if not run and whole and not spec.timed and counterexample.loop is not None:
        run = _judge_loop(model, moves)
    if run:
        told = tell(model, run)
        return Replayed("fails", told.scenes, told)
    if not whole:
        _check_known(spec, counterexample.scenes[made])
    return Replayed("holds" if whole else "diverges", tuple(scene(model, move)[0] for move in moves[:made]))


def _follow(model: Model, scenes: Sequence[Scene]) -> tuple[list[Move], list[int]]:
    """As many of the moves as can be made, and the position of each among those that were possible."""
    moves: list[Move] = []
    positions = []
    for wanted in scenes:
        options = model.moves(moves[-1].target) if moves else model.starts()
        name = wanted.title.partition(IGNORED)[0]
        named = [at for at, move in enumerate(options) if title(model, move).partition(IGNORED)[0] == name]
        if not named:
            break
        positions.append(max(named, key=lambda at: _likeness(scene(model, options[at])[0], wanted)))
        moves.append(options[positions[-1]])
        if moves[-1].fault:
            break
    return moves, positions


def _likeness(one: Scene, other: Scene) -> tuple[int, ...]:
    alike = sum(mine == theirs for mine, theirs in zip(one.reactions, other.reactions, strict=False))
    return one.reactions == other.reactions, alike, one.choices == other.choices, one.choices[1:] == other.choices[1:]


def _judge(model: Model, moves: list[Move]) -> Run | None:
    findings, watching = Findings(), watches(model)
    for made, move in enumerate(moves, 1):
        state = move.target
        if move.fault:
            findings.fault(made, move)
        else:
            for watch in watching:
                findings.observe(watch, watch.read(state), made)
            if not (model.at_rest(state) or any(way.fault or way.target != state for way in model.moves(state))):
                findings.fail(NO_DEADLOCK, DEADLOCK, made)
        if finding := findings.first or findings.overflow:
            return Run(finding.name, finding.cause, moves[:made])
    return None


def _judge_timed(model: Model, moves: list[Move], positions: list[int]) -> tuple[Run | None, int]:
    """The failure, if any, and how many of the moves time allows."""
    only = {(before.target, position) for before, position in zip(moves, positions[1:], strict=False)}
    search = TimedSearch(model, Budget(model.spec.name), exact=True, only=only)
    while not search.finished:
        search.advance()
    finding = search.findings.first or search.findings.overflow
    reached = set(map(search.state, range(len(search))))
    made = next((at for at, move in enumerate(moves) if move.fault or move.target not in reached), len(moves))
    return search.explain(finding) if finding else None, made


class _Along(PlainSearch):
    """The states of one run. Its exits are dead ends, which are there to tell a fair loop from an unfair one."""

    def __init__(self, model: Model, moves: list[Move]) -> None:
        super().__init__(model, Budget(model.spec.name))
        self._run = {move.target for move in moves}

    def successors(self, number: int, state: Vector) -> list[tuple[Vector, int]]:
        return super().successors(number, state) if state in self._run else []

    def marks(self, watch: int, mark: Callable[[Reading], int]) -> bytearray:
        return bytearray(mark(self.watches[watch].read(s)) if s in self._run else OUT for s in self.states)


def _judge_loop(model: Model, moves: list[Move]) -> Run | None:
    search = _Along(model, moves)
    while search.levels[-1] < len(search):
        search.advance()
    check_liveness(search, set())
    return search.findings.lasso


def _check_known(spec: Spec, missing: Scene) -> None:
    """A story that a mere renaming has cut off must not look as if its fault had been mended."""
    rules = {rule.name for machine in spec.machines for rule in machine.rules}
    who, _, rule = missing.title.partition(IGNORED)[0].rpartition(": ")
    owner = missing.title.removeprefix("the channel to ")
    if not any(owner.startswith(tuple(part.name + end for end in ":. ,")) for part in spec.parts):
        raise FormatError(f"the spec {spec.name!r} has no part that could make the move {missing.title!r}")
    if who and (rule := rule.removeprefix("timer ")).isidentifier() and rule not in rules:
        raise FormatError(f"the spec {spec.name!r} has no act or timer {rule!r}")
