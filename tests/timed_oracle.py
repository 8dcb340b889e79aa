"""Random timed systems as plain data, the same as specs, and a search by unit ticks that shares no code with ours."""

import math
from collections import deque
from typing import NamedTuple

from everypath import Event, Machine, Rule, Spec, State, System


class Early(State): ...


class A(Early): ...


class B(Early): ...


class C(State): ...


class Message(Event):
    to: int


class Ping(Message): ...


class Pong(Message): ...


STATES, MESSAGES = (A, B, C), (Ping, Pong)


class Own(NamedTuple):
    """An act or a timer. `bounds` is None for an act that may come at any time."""

    name: str
    timer: bool
    scope: type
    target: type
    sends: Message | None
    bounds: tuple | None


class Pipe(NamedTuple):
    delay: tuple | None
    ordered: bool
    lossy: bool
    duplicating: bool
    full: str


class Node(NamedTuple):
    own: list
    cells: dict
    """For each state and message: "block", or the next state and what is sent."""
    pipe: Pipe | None
    as_system: bool


class World(NamedTuple):
    nodes: list
    kind: str
    within: int
    trigger: tuple
    goal: tuple
    forbidden: tuple


def random_world(rng):
    count = rng.choice([1, 2, 2, 3])
    blocking = rng.random() < 0.4

    def interval():
        low = rng.choice([0, 0, 1, 1, 2, 3])
        return low, low + rng.choice([0, 1, 1, 2, math.inf])

    def pipe():
        ordered = rng.random() < 0.6
        delay = interval() if rng.random() < 0.9 else None
        full = "block" if blocking and rng.random() < 0.5 else "drop"
        return Pipe(delay, ordered, rng.random() < 0.15, ordered and rng.random() < 0.15, full)

    pipes = [pipe() if count > 1 and rng.random() < 0.4 else None for _ in range(count)]

    def message(sender, reacting):
        others = [i for i in range(count) if i != sender and (i > sender or pipes[i] or not reacting)]
        return rng.choice(MESSAGES)(rng.choice(others)) if others and rng.random() < 0.5 else None

    nodes = []
    for index in range(count):
        as_system, own = rng.random() < 0.3, []
        for number in range(rng.randint(2, 4)):
            timer = as_system or rng.random() < 0.5
            bounds = (rng.choice([0, 1, 1, 2, 2, 3, 4]),) * 2 if timer and rng.random() < 0.7 else interval()
            scope = STATES[number] if number < 3 and rng.random() < 0.7 else rng.choice([*STATES, Early, Early])
            bounds = bounds if timer or rng.random() < 0.8 else None
            own.append(Own(f"r{number}", timer, scope, rng.choice(STATES), message(index, False), bounds))
        cells = {
            (state, kind): "block"
            if blocking and not as_system and rng.random() < 0.2
            else (rng.choice([state, *STATES]), message(index, True))
            for state in STATES
            for kind in MESSAGES
        }
        nodes.append(Node(own, cells, pipes[index], as_system))
    kind = rng.choice(["leads_to", "leads_to", "eventually", "infinitely_often", "none", "none"])
    trigger, goal = ((rng.randrange(count), rng.choice([*STATES, Early])) for _ in range(2))
    forbidden = tuple(rng.choice(STATES[1:]) for _ in range(count)) if rng.random() < 0.4 else ()
    return World(nodes, kind, rng.randint(0, 7), trigger, goal, forbidden)


def to_spec(world, tick=1):
    spec, parts = Spec("random", timed=True), []

    def rule(kind, name, source, events, target, sends, **options):
        result = (target(), sends) if sends else target()
        return Rule(kind, name, (source,), events, lambda *_: result, (target,), MESSAGES, **options)

    for index, node in enumerate(world.nodes):
        rules = [
            rule("after" if own.timer else "may", own.name, own.scope, (), own.target, own.sends,
                 delay=own.bounds[0] * tick if own.timer else None)
            for own in node.own
        ]  # fmt: skip
        for (state, kind), cell in node.cells.items():
            blocked = Rule("block", "busy", (state,), (kind,))
            rules.append(blocked if cell == "block" else rule("on", "react", state, (kind,), *cell))
        machine = Machine(f"p{index}", initial=A, idle=STATES, rules=rules)
        if node.as_system:
            system = System(f"p{index}")
            system.add(machine, name="only", where={"to": index})
        part = spec.add(system if node.as_system else machine, name=f"p{index}", where={"to": index})
        parts.append(part)
        for own in node.own:
            if own.bounds and not (own.timer and own.bounds[0] == own.bounds[1]):
                spec.takes(part, own.name, at_least=own.bounds[0] * tick, at_most=own.bounds[1] * tick)
        if pipe := node.pipe:
            delay = pipe.delay and tuple(bound * tick for bound in pipe.delay)
            spec.channel(part, capacity=2, **pipe._replace(delay=delay)._asdict())

    def is_in(which):
        return lambda values: issubclass(classes(values)[which[0]], which[1])

    spec.always(parts, name="safe")(lambda values: classes(values) != world.forbidden)
    if world.kind != "none":
        when = {"when": is_in(world.trigger)} if world.kind == "leads_to" else {}
        getattr(spec, world.kind)(parts, within=world.within * tick, name="prompt", **when)(is_in(world.goal))
    return spec


def classes(values):
    return tuple(type(value if isinstance(value, State) else value["only"]) for value in values)


class Moment(NamedTuple):
    states: tuple
    ages: tuple
    """For each node, for each of its acts and timers, how long that has been possible."""
    queues: tuple
    owed: int | None


class Oracle:
    def __init__(self, world):
        self.world = world
        nodes = world.nodes
        ages = tuple((0,) * len(node.own) for node in nodes)
        self.start = self._owing(Moment((A,) * len(nodes), ages, ((),) * len(nodes), None), True)

    def tick(self, now):
        """The moment one tick later, or None if something is due."""
        if self.due(now):
            return None

        def older(age, bounds):
            return 0 if not bounds else min(age + 1, bounds[0] if bounds[1] == math.inf else bounds[1])

        ages, queues = [], []
        for node, state, mine, queue in zip(self.world.nodes, *now[:3], strict=True):
            pairs = zip(node.own, mine, strict=True)
            ages.append(tuple(older(age, own.bounds) if issubclass(state, own.scope) else 0 for own, age in pairs))
            queues.append(tuple((message, older(age, node.pipe.delay)) for message, age in queue))
        owed = None if now.owed is None else min(now.owed + 1, self.world.within + 1)
        return Moment(now.states, tuple(ages), tuple(queues), owed)

    def due(self, now):
        return any(
            any(o.bounds and issubclass(state, o.scope) and age >= o.bounds[1] for o, age in zip(node.own, ages))  # noqa: B905
            or any(node.pipe.delay and age >= node.pipe.delay[1] for _, age in queue)
            for node, state, ages, queue in zip(self.world.nodes, *now[:3], strict=True)
        )

    def moves(self, now):
        """Each move's title, where it leads, and its deadline if that has come."""
        found = []

        def add(title, after, age, bounds):
            if after and (not bounds or age >= bounds[0]):
                found.append((title, self._owing(after, False), bounds[1] if bounds and age >= bounds[1] else None))

        for i, node in enumerate(self.world.nodes):
            for position, own in enumerate(node.own):
                if issubclass(now.states[i], own.scope):
                    title = f"p{i}{'.only' * node.as_system}: {'timer ' * own.timer}{own.name}"
                    add(title, self._go(now, i, own.target, own.sends, position), now.ages[i][position], own.bounds)
            for position, (message, age) in enumerate(queue := now.queues[i]):
                without = now._replace(queues=_with(now.queues, i, queue[:position] + queue[position + 1 :]))
                if position == 0 or not node.pipe.ordered:
                    add(f"p{i} receives {message}", self._deliver(without, message), age, node.pipe.delay)
                    if node.pipe.duplicating:
                        at_least = node.pipe.delay and (node.pipe.delay[0], math.inf)
                        add(f"p{i} receives a copy of {message}", self._deliver(now, message), age, at_least)
                if node.pipe.lossy:
                    add(f"the channel to p{i} loses {message}", without, age, None)
        return found

    def broken(self, now, moves):
        if now.states == self.world.forbidden:
            yield "safe"
        if now.owed is not None and now.owed > self.world.within:
            yield "prompt"
        if self.due(now) and all(deadline is None for _, _, deadline in moves):
            yield "no timelock"

    def search(self, limit):
        """The moves from each moment, and the fewest moves that break each property. None past `limit` moments."""
        graph, depths, queue = {}, {}, deque([(self.start, 0)])
        while queue:
            now, depth = queue.popleft()
            if now in graph:
                continue
            if len(graph) == limit:
                return None
            moves = graph[now] = self.moves(now)
            for name in self.broken(now, moves):
                depths.setdefault(name, depth)
            if later := self.tick(now):
                queue.appendleft((later, depth))
            queue += [(after, depth + 1) for _, after, _ in moves]
        return graph, depths

    def _go(self, now, i, target, sends, fired=None):
        ages = tuple(
            age if position != fired and issubclass(target, own.scope) else 0
            for position, (own, age) in enumerate(zip(self.world.nodes[i].own, now.ages[i], strict=True))
        )
        now = now._replace(states=_with(now.states, i, target), ages=_with(now.ages, i, ages))
        if sends is None:
            return now
        pipe, queue = self.world.nodes[sends.to].pipe, now.queues[sends.to]
        if not pipe:
            return self._deliver(now, sends)
        if len(queue) == 2:
            return None if pipe.full == "block" else now
        return now._replace(queues=_with(now.queues, sends.to, (*queue, (sends, 0))))

    def _deliver(self, now, message):
        cell = self.world.nodes[message.to].cells[now.states[message.to], type(message)]
        return None if cell == "block" else self._go(now, message.to, *cell)

    def _owing(self, now, at_start):
        world = self.world
        trigger, goal = (issubclass(now.states[i], scope) for i, scope in (world.trigger, world.goal))
        begins = {"leads_to": trigger, "eventually": at_start, "infinitely_often": True, "none": False}[world.kind]
        return now._replace(owed=None if goal else 0 if begins and now.owed is None else now.owed)


def _with(items, index, item):
    return (*items[:index], item, *items[index + 1 :])
