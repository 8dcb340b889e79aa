"""Random specs, each with a naive interpreter that shares no code with the checker."""

import random
from dataclasses import dataclass, field
from functools import cache

import networkx as nx

from everypath import Effect, Machine, Rule, Spec, State

PHASES = 3
CRASH = "crash"


class Local(State):
    me: object
    phase: int = 0
    peer: object = None


class Shout(Effect):
    """For every worker."""

    sender: object
    kind: int


class Note(Effect):
    to: object
    sender: object
    kind: int


@dataclass
class Role:
    """Its tables give alternatives, each (phase, what becomes of the peer, [(whom, kind)]), or `CRASH`."""

    names: list
    worker: bool
    channel: dict | None
    idle: bool
    acts: dict = field(default_factory=dict)
    fairness: dict = field(default_factory=dict)
    reactions: dict = field(default_factory=dict)
    quirk: tuple | None = None
    """A phase, and a name that makes it go otherwise."""

    def results(self, alternatives, state, sender):
        if alternatives == CRASH:
            raise ZeroDivisionError
        for phase, peer, sends in alternatives:
            if self.quirk in ((state.phase, state.me), (state.phase, sender)):
                phase = (phase + 1) % PHASES
            after = Local(state.me, phase, {"keep": state.peer, "take": sender, "drop": None}[peer])
            whom = {"sender": sender, "peer": state.peer}
            events = [Shout(state.me, k) if to == "all" else Note(whom.get(to, to), state.me, k) for to, k in sends]
            yield after, *(event for event in events if getattr(event, "to", "all") is not None)

    def act(self, name, state):
        return list(self.results(self.acts[name][state.phase], state, None))

    def react(self, state, event):
        return list(self.results(self.reactions[state.phase, event.kind], state, event.sender))


@dataclass
class Claim:
    kind: str
    reads: list
    phases: set
    trigger: set
    seen: set = field(default_factory=set)

    def test(self, *states):
        self.seen.add(states)
        return tuple(state.phase for state in states) in self.phases

    def when(self, *states):
        return tuple(state.phase for state in states) in self.trigger


class RandomSystem:
    """`workers` share one machine; each of the `singles` has its own. `talk` is how likely a step is to send."""

    def __init__(self, seed, *, workers, singles, talk, kinds=("always", "sometimes"), crashes=0.01, channels=0.55):
        self.random = pick = random.Random(seed)
        self.talk, self.crashes, self.channels = talk, crashes, channels
        names = [n if seed % 2 else f"w{n}" for n in range(pick.choice(workers))]
        groups = [names] * bool(names) + [[f"s{n}"] for n in range(pick.choice(singles))]
        self.roles = [Role(g, g is names, self._channel(), pick.random() < 0.9) for g in groups]
        for role in self.roles:
            self._fill(role, names)
        self.parts = [(name, role) for role in self.roles for name in role.names]
        self.claims = {f"{kind} {n}": self._claim(kind) for n, kind in enumerate(kinds) if pick.random() < 0.8}

    def _channel(self):
        pick = self.random
        if pick.random() > self.channels:
            return None
        return {
            "capacity": pick.choice([1, 1, 2]),
            "full": pick.choice(["block", "block", "block", "drop", "incomplete"]),
            "pace": pick.choice([None, None, 1]),
            "ordered": pick.random() < 0.7,
            "lossy": pick.random() < 0.2,
            "duplicating": pick.random() < 0.2,
            "fairness": pick.choice(["weak", "weak", "strong", "none"]),
        }

    def _fill(self, role, workers):
        pick = self.random
        singles = [other for other in self.roles if not other.worker]
        everyone = [other.names[0] for other in singles] + ["peer"] + ["all"] * bool(workers)
        # A reaction sends only through a channel or down the list, so that no cascade is endless.
        onward = [s.names[0] for s in singles if s.channel or self.roles.index(s) > self.roles.index(role)]
        onward += ["sender", "peer"] * all(other.channel for other in self.roles)
        for name in pick.sample(["act", "other", "timer"], pick.choice([1, 1, 2])):
            phases = [phase for phase in range(PHASES) if pick.random() < (0.8 if phase == 0 else 0.5)]
            role.acts[name] = {phase: self._alternatives(everyone) for phase in phases}
            role.fairness[name] = pick.choice(["weak", "weak", "weak", "strong", "strong", "none"])
        for key in ((phase, kind) for phase in range(PHASES) for kind in range(2)):
            role.reactions[key] = [] if pick.random() < 0.15 else self._alternatives(onward)
        if workers and pick.random() < 0.15:
            role.quirk = (pick.randrange(1, PHASES), pick.choice(workers))

    def _alternatives(self, addresses):
        pick = self.random
        if pick.random() < self.crashes:
            return CRASH
        return [
            (
                pick.randrange(PHASES),
                pick.choice(["keep"] * 6 + ["take", "drop"]),
                [(pick.choice(addresses), pick.randrange(2)) for p in (1, 0.3) if addresses and self._talks(p)],
            )
            for _ in range(pick.choice([1, 1, 1, 2]))
        ]

    def _talks(self, share):
        return self.random.random() < self.talk * share

    def _claim(self, kind):
        pick = self.random
        reads = pick.sample(range(len(self.parts)), min(len(self.parts), pick.choice([1, 2, 2, 3])))
        phases = [()]
        for _ in reads:
            phases = [(*some, phase) for some in phases for phase in range(PHASES)]
        true = (
            set(phases) - {pick.choice(phases[1:])} if kind == "always" else {p for p in phases if pick.random() < 0.55}
        )
        return Claim(kind, reads, true, {some for some in phases if pick.random() < 0.4})

    def spec(self):
        spec, parts = Spec("random"), []
        for role in self.roles:
            machine = Machine(str(role.names[0]), initial=Local, idle=Local if role.idle else (), rules=_rules(role))
            for name in role.names:
                parts.append(part := spec.add(machine, Local(name), where={"to": name}))
                if role.channel:
                    spec.channel(part, **role.channel)
                for act, fairness in role.fairness.items():
                    spec.unfair(part, act) if fairness == "none" else spec.fair(part, act, strong=fairness == "strong")
        for name, claim in self.claims.items():
            trigger = {"when": claim.when} if claim.kind == "leads_to" else {}
            getattr(spec, claim.kind)(*(parts[index] for index in claim.reads), name=name, **trigger)(claim.test)
        return spec


def _rules(role):
    """Messages of kind 1 restart the timer."""
    common = {"sources": (Local,), "targets": (Local,), "emits": (Note, Shout), "chooses": True}
    for name, table in role.acts.items():
        yield Rule(
            "after" if name == "timer" else "may",
            name,
            handler=lambda state, name=name: role.act(name, state),
            guard=lambda state, table=table: state.phase in table,
            delay=1 if name == "timer" else None,
            **common,
        )
    common |= {"events": (Note, Shout) if role.worker else (Note,), "handler": role.react}
    yield Rule("on", "restart", guard=lambda state, event: event.kind == 1, reenter=True, **common)
    yield Rule("on", "react", **common)


class TooLargeError(Exception):
    pass


class Oracle:
    """A node is (each part's state, each part's queue). An edge knows what it takes and the timers it starts."""

    def __init__(self, system, most):
        self.system, self.parts = system, system.parts
        self.graph = nx.MultiDiGraph()
        self.start = (tuple(Local(name) for name, _ in self.parts), ((),) * len(self.parts))
        self.graph.add_node(self.start)
        self.crashing, self.overflowing, self.fired = set(), set(), set()
        self.possible, self.paced = {}, {}
        self._route = cache(self._route)
        queue = [self.start]
        for node in queue:
            self.possible[node], self.paced[node] = set(), set()
            for unit, end, target, started, rules in self._moves(node):
                if end == "paced":
                    self.paced[node].add(unit)
                elif end != "blocked":
                    self.fired |= rules
                    if end:
                        (self.crashing if end == CRASH else self.overflowing).add(node)
                        continue
                    if target not in self.graph:
                        queue.append(target)
                    self.graph.add_edge(node, target, serves={unit, *started})
                    self.possible[node].add(unit)
            if len(queue) > most:
                raise TooLargeError

    def _moves(self, node):
        """A unit is (its fairness, its part, what it does)."""
        states, queues = node
        for index, (_, role) in enumerate(self.parts):
            for name, table in role.acts.items():
                if states[index].phase in table:
                    unit = (role.fairness[name], index, name)
                    if table[states[index].phase] == CRASH:
                        yield unit, CRASH, None, (), set()
                        continue
                    for after, *events in role.act(name, states[index]):
                        waiting = self._route(tuple(events), name != "timer")
                        started = self._started(index, states[index], after, False)
                        target = (_put(states, index, after), queues)
                        for result in self._cascade(target, waiting, started, {(str(role.names[0]), name)}):
                            yield unit, *result
            channel, held = role.channel, queues[index]
            for event in dict.fromkeys(held) if channel and not channel["ordered"] else held[:1]:
                at = held.index(event)
                rest = held if channel["duplicating"] and not channel["ordered"] else held[:at] + held[at + 1 :]
                options = [((channel["fairness"], index, channel["ordered"] or event), rest)]
                options += [(("none",), held)] * (channel["duplicating"] and channel["ordered"])
                for unit, left in options:
                    for result in self._cascade((states, _put(queues, index, left)), [(index, event)], set(), set()):
                        yield unit, *result
            if channel and channel["lossy"]:
                for left in dict.fromkeys(held[:at] + held[at + 1 :] for at in range(len(held))):
                    yield ("none",), None, (states, _put(queues, index, left)), (), set()

    def _route(self, events, spontaneous):
        """What one step sends to one channel arrives together."""
        waiting, batches = [], {}
        for event in events:
            for index, (name, role) in enumerate(self.parts):
                if role.worker if isinstance(event, Shout) else event.to == name:
                    if not role.channel:
                        waiting.append((index, event))
                    elif index in batches:
                        batches[index].append(event)
                    else:
                        waiting.append((index, batches.setdefault(index, [spontaneous, event])))
        return waiting

    def _started(self, index, before, after, reenter):
        role = self.parts[index][1]
        runs = role.acts.get("timer", ())
        starts = after.phase in runs and (reenter or before.phase not in runs)
        return {("weak", index, "timer")} if starts else set()

    def _cascade(self, node, waiting, started, rules, end=None, crashed=None):
        if not waiting:
            yield end, node, started, rules
            return
        (states, queues), ((index, message), *rest) = node, waiting
        role = self.parts[index][1]
        if isinstance(message, list):
            channel, (spontaneous, *events), held = role.channel, message, queues[index]
            if spontaneous and channel["pace"] and len(held) >= channel["pace"]:
                yield "paced", None, (), set()
                return
            held += tuple(events)
            if channel["duplicating"] and not channel["ordered"]:
                held = tuple(dict.fromkeys(held))
            if len(held) > channel["capacity"]:
                if channel["full"] == "block":
                    yield "blocked", None, (), set()
                    return
                end = end or ("overflow" if channel["full"] == "incomplete" else None)
            held = held[: channel["capacity"]]
            held = held if channel["ordered"] else tuple(sorted(held, key=repr))
            yield from self._cascade((states, _put(queues, index, held)), rest, started, rules, end, crashed)
        elif index == crashed:
            yield from self._cascade(node, rest, started, rules, end, crashed)
        elif role.reactions[states[index].phase, message.kind] == CRASH:
            yield from self._cascade(node, rest if crashed is None else [], started, rules, CRASH, index)
        else:
            rules = rules | {(str(role.names[0]), "restart" if message.kind else "react")}
            for after, *events in role.react(states[index], message):
                more = self._route(tuple(events), False) if crashed is None else []
                timers = started | self._started(index, states[index], after, message.kind == 1)
                yield from self._cascade((_put(states, index, after), queues), rest + more, timers, rules, end, crashed)

    def holds(self, claim, node, test="phases"):
        return tuple(node[0][index].phase for index in claim.reads) in getattr(claim, test)

    def broken(self):
        """For each safety property that fails, the nodes in which it does."""
        stuck = {node for node in self.graph if set(self.graph[node]) <= {node}} - self.crashing - self.overflowing
        found = {"no handler fails": self.crashing, "no deadlock": stuck}
        if all(role.idle for role in self.system.roles):
            del found["no deadlock"]
        for name, claim in self.system.claims.items():
            if claim.kind == "always":
                found[name] = {node for node in self.graph if not self.holds(claim, node)}
        return {name: nodes for name, nodes in found.items() if nodes}

    def verdicts(self):
        """Of the spec's own properties, if the whole graph is safe."""
        return {name: "fail" if self._fails(claim) else "pass" for name, claim in self.system.claims.items()}

    def _fails(self, claim):
        if claim.kind in ("always", "sometimes"):
            return not (all if claim.kind == "always" else any)(self.holds(claim, node) for node in self.graph)
        avoiding = nx.DiGraph()
        avoiding.add_nodes_from(node for node in self.graph if not self.holds(claim, node))
        avoiding.add_edges_from(edge for edge in self.graph.edges() if edge[0] in avoiding and edge[1] in avoiding)
        roots = {
            "eventually": [node for node in avoiding if node == self.start],
            "leads_to": [node for node in avoiding if self.holds(claim, node, "trigger")],
            "infinitely_often": list(avoiding),
        }[claim.kind]
        return self._has_fair_cycle(avoiding, {node for layer in nx.bfs_layers(avoiding, roots) for node in layer})

    def _has_fair_cycle(self, graph, nodes):
        for component in list(nx.strongly_connected_components(graph.subgraph(nodes))):
            owed = self.owed(component, [(a, b) for a in component for b in graph[a] if b in component])
            if not owed or self._has_fair_cycle(graph, {n for n in component if not owed & self.possible[n]}):
                return True
        return False

    def owed(self, nodes, edges):
        """The units to which a run is unfair if it goes through just these for ever."""
        served = {unit for a, b in edges for edge in self.graph[a][b].values() for unit in edge["serves"]}
        return {
            unit
            for unit in set().union(*(self.possible[node] for node in nodes)) - served
            if unit[0] == "strong"
            or (unit[0] == "weak" and all(unit in self.possible[n] | self.paced[n] for n in nodes))
        }


def _put(items, index, item):
    return (*items[:index], item, *items[index + 1 :])


def systems(count, most=80, least=4, first_seed=0, **shape):
    """So many systems whose graphs are neither trivial nor large, each with its oracle."""
    seed = first_seed
    while count:
        system = RandomSystem(seed := seed + 1, **shape)
        try:
            oracle = Oracle(system, most)
        except TooLargeError:
            continue
        if len(oracle.graph) >= least:
            count -= 1
            yield seed, system, oracle
