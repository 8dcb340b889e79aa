"""Each search and reduction against a naive oracle. EVERYPATH_RANDOM_SYSTEMS sets how many systems of each kind."""

import os
import random
from collections import Counter
from itertools import pairwise

import networkx as nx
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from random_systems import RandomSystem, systems
from small_specs import machine

from everypath import Spec, check
from everypath.checker import run, strategy

SYSTEMS = int(os.environ.get("EVERYPATH_RANDOM_SYSTEMS", "1000"))
LIVE = ("eventually", "leads_to", "infinitely_often")
NEVER = 10**9


@pytest.fixture
def checked(monkeypatch):
    """Checks a system, and also returns its counterexample as the oracle's nodes, and where the loop starts."""
    told, tell = [], run.tell
    monkeypatch.setattr(run, "tell", lambda model, found: told.append((model, found)) or tell(model, found))
    monkeypatch.setattr(strategy, "MIN_WIDTH", 0)
    # Small systems must take the ways that large ones do.
    monkeypatch.setattr(strategy, "SYMMETRY_SAMPLE", 4)
    monkeypatch.setattr(strategy, "STUBBORN_TRIAL", NEVER)

    def check_system(system, compile_from=NEVER, **options):
        monkeypatch.setattr(strategy, "COMPILE_FROM", compile_from)
        result = check(system.spec(), **options)
        if not told:
            return result, [], None
        model, found = told.pop()
        nodes = []
        for move in (move for move in found.moves if not move.fault):
            values = [c.value(local) for c, local in zip(model.components, move.target, strict=True)]
            held = iter(values[len(system.parts) :])
            queues = [(role.channel, next(held) if role.channel else ()) for _, role in system.parts]
            queues = [tuple(sorted(q, key=repr)) if channel and not channel["ordered"] else q for channel, q in queues]
            nodes.append((tuple(values[: len(system.parts)]), tuple(queues)))
        return result, nodes, found.loop

    return check_system


def assert_agrees(oracle, result, nodes, loop):
    broken, story = oracle.broken(), result.counterexample
    assert not nodes or (nodes[0] == oracle.start and nx.is_path(oracle.graph, nodes))
    if broken:
        assert result.verdict == "fail"
        assert nodes[-1] in broken[story.property]
        depths = nx.shortest_path_length(oracle.graph, oracle.start)
        assert len(nodes) - 1 == min(depths[node] for bad in broken.values() for node in bad)
    elif oracle.overflowing:
        assert result.verdict == "incomplete"
        assert nodes[-1] in oracle.overflowing
    else:
        expected = oracle.verdicts() | {"no deadlock": "pass", "no handler fails": "pass"}
        assert {checked.name: checked.verdict for checked in result.properties} == expected
        assert result.verdict == ("fail" if "fail" in expected.values() else "pass")
        rules = {(str(r.names[0]), name) for r in oracle.system.roles for name in (*r.acts, "react", "restart")}
        assert {(rule.machine, rule.name) for rule in result.unfired} == rules - oracle.fired
        for claim in oracle.system.claims.values():
            assert claim.seen == {tuple(states[index] for index in claim.reads) for states, _ in oracle.graph}
        if story:
            assert_fair_lasso(oracle, oracle.system.claims[story.property], nodes, loop)
        if not result.reduction:
            assert result.states == len(oracle.graph)
            assert result.transitions == sum(source != target for source, target in oracle.graph.edges())


def assert_fair_lasso(oracle, claim, nodes, loop):
    cycle = nodes[loop - 1 :]
    assert cycle[0] == cycle[-1]
    assert not oracle.owed(set(cycle), list(pairwise(cycle)))
    since = max((index + 1 for index, node in enumerate(nodes) if oracle.holds(claim, node)), default=0)
    assert since < loop
    assert claim.kind != "eventually" or since == 0
    assert claim.kind != "leads_to" or any(oracle.holds(claim, node, "trigger") for node in nodes[since:])


def agree(checked, **shape):
    """Every eighth system goes to the compiled search. Returns how often each reduction met each verdict."""
    seen = Counter()
    for seed, system, oracle in systems(SYSTEMS, **shape):
        try:
            result, nodes, loop = checked(system, seed % 5 if seed % 8 == 0 else NEVER)
            assert_agrees(oracle, result, nodes, loop)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        seen[result.reduction, result.verdict] += 1
        if loop is not None:
            seen["stops" if loop == len(nodes) else "loops"] += 1
    return seen


@pytest.mark.timeout(SYSTEMS / 4)
def test_partial_order_reduction_keeps_every_verdict(checked):
    seen = agree(checked, workers=[0], singles=[2, 3, 3], talk=0.45, least=6, most=40, channels=0.7)
    assert seen["partial order", "pass"] > SYSTEMS / 20


@pytest.mark.timeout(SYSTEMS / 4)
def test_symmetry_keeps_every_verdict_and_a_shortest_concrete_counterexample(checked):
    seen = agree(checked, workers=[2, 3, 3], singles=[0, 1], talk=0.4, least=8, most=64)
    assert min(seen["symmetry", "pass"], seen["symmetry", "fail"]) > SYSTEMS / 20


@pytest.mark.timeout(SYSTEMS / 4)
def test_liveness_has_the_oracles_verdict_and_a_fair_lasso(checked):
    seen = agree(checked, workers=[0, 0, 2], singles=[1, 2, 2], talk=0.5, kinds=LIVE, crashes=0, most=40)
    assert min(seen["", "pass"], seen["stops"], seen["loops"]) > SYSTEMS / 20


@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck), database=None)
@given(seed=st.integers(0, 10**6), compile_from=st.integers(0, 30), live=st.booleans(), reduce=st.booleans())
def test_the_compiled_search_agrees_with_the_plain_one(checked, seed, compile_from, live, reduce):
    kinds = LIVE if live else ("sometimes",)
    system = RandomSystem(seed, workers=[0, 2, 3], singles=[1, 2], talk=0.5, kinds=kinds, crashes=0.003)
    plain, compiled = (checked(system, at, reduce=reduce, max_states=1500)[0] for at in (NEVER, compile_from))
    assert compiled.verdict == plain.verdict
    if plain.verdict == "pass":
        assert compiled == plain


def lone_machine(seed):
    """A random graph, in which `True` and `1.0` stand beside `1`, and one state may crash, break a test or be stuck."""
    pick, values = random.Random(seed), [*range(12), True, 1.0]
    tables = [{repr(value): pick.choices(values, k=pick.randrange(3)) for value in values} for _ in range(3)]
    tables[0].pop(repr(pick.randrange(60)), None)
    acts = {f"act {n}": lambda value, table=table: table[repr(value)] for n, table in enumerate(tables)}
    spec, bad, wanted = Spec("lone"), pick.randrange(40), pick.randrange(12)
    part = spec.add(machine("lone", idle=pick.random() < 0.7, **acts))
    spec.always(part, name="safe")(lambda state: state.value - bad)
    spec.sometimes(part, name="seen")(lambda state: state.value == wanted)
    spec.always(part, name="not true")(lambda state: state.value is not True or seed % 4 > 0)
    return spec


def test_the_short_cut_for_a_lone_machine_agrees_with_the_plain_search(monkeypatch):
    seeds = range(SYSTEMS // 4)
    specs = [lone_machine(seed) for seed in seeds]
    for spec in specs[::2]:
        del spec.properties[0]  # Its answers are numbers, which always take the long way.
    short = list(map(check, specs))
    monkeypatch.setattr(strategy, "is_solo", lambda spec: False)
    assert short == list(map(check, specs))
    assert {result.verdict for result in short} == {"pass", "fail"}
