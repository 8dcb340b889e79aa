"""On random systems, the timed search agrees with a search that lets time pass one tick at a time."""

import os
import random
from collections import Counter

import networkx as nx
from timed_oracle import Oracle, classes, random_world, to_spec

from everypath import check
from everypath.checker.limits import Budget
from everypath.checker.model import Model
from everypath.checker.timed import TimedSearch

SYSTEMS = int(os.environ.get("EVERYPATH_RANDOM_SYSTEMS", "2000"))
MOST_MOMENTS = int(os.environ.get("EVERYPATH_RANDOM_MOMENTS", "300"))


def stuck_for_ever(oracle, graph, taken, free):
    """The moments from which the moves that are `taken` lead to none that is `free`."""
    edges = nx.DiGraph((now, after) for now, moves in graph.items() for _, after, due in moves if taken(due))
    edges.add_node("free")
    edges.add_edges_from((now, "free") for now in graph if free(now))
    return graph.keys() - nx.ancestors(edges, "free")


def reached(spec):
    search = TimedSearch(model := Model(spec), Budget(spec.name))
    while not search.finished:
        search.advance()
    parts = model.components[: len(spec.parts)]
    states = map(search.state, range(len(search)))
    return {classes([part.value(state[index]) for index, part in enumerate(parts)]) for state in states}


def follow(oracle, counterexample, tick):
    """The moments that the story can end in, if each of its moves is made at the time that it gives."""
    moments, now = {oracle.start}, 0
    for scene in counterexample.scenes[1:]:
        for _ in range(round(scene.seconds / tick) - now):
            moments, now = set(filter(None, map(oracle.tick, moments))), now + 1
        assert abs(now * tick - scene.seconds) < tick / 10
        title = scene.title.partition(" (ignored")[0]
        moments = {after for moment in moments for name, after, _ in oracle.moves(moment) if name == title}
    return moments


def compare(seed):
    world = random_world(random.Random(seed))
    oracle, tick = Oracle(world), (1, 0.25, 1e-9)[seed % 3]
    if not (searched := oracle.search(MOST_MOMENTS)):
        return "too large"
    graph, depths = searched
    spec = to_spec(world, tick)
    result = check(spec)
    zeno = stuck_for_ever(oracle, graph, lambda due: due == 0, lambda now: all(m[2] != 0 for m in graph[now]))
    assert result.verdict == ("fail" if depths or zeno else "pass")
    if result.verdict == "pass":
        assert reached(spec) == {now.states for now in graph}
        assert not stuck_for_ever(oracle, graph, lambda due: due is not None, oracle.tick), "time must be able to pass"
        return "pass"
    found = result.counterexample
    moments = follow(oracle, found, tick)
    if not depths:
        assert (found.property, found.loop is None) == ("no timelock", False)
        assert moments & zeno
        return "zeno"
    assert len(found) == depths[found.property] == min(depths.values())
    for _ in range(12):
        moments |= set(filter(None, map(oracle.tick, moments)))
    assert any(found.property in oracle.broken(now, graph[now]) for now in moments)
    return found.property


def test_verdicts_shortest_stories_and_their_times_agree_with_unit_ticks():
    outcomes = Counter()
    for seed in range(SYSTEMS):
        try:
            outcomes[compare(seed)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    print(outcomes)
    assert min(outcomes[kind] for kind in ("pass", "safe", "prompt", "no timelock", "zeno")) > SYSTEMS / 100
    assert outcomes["too large"] < SYSTEMS / 4
