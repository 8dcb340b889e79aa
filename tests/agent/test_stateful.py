"""Hypothesis interleaves real runs, a person and the clock on one SQLite file, one call of the core at a time.

Each run is a thread that waits before every answer, every call of the core, and inside every command. What each
call must do is worked out here from the manual, without the machines.
"""

import threading
from collections import Counter
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory

from agent_rig import INSPECT, PATIENCE, Clock
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from stateful_rig import explore

from everypath.adapters.agent import AgentRunCancelled, AgentRuntime, Refusal, SqliteCore, ToolCall

EXPIRY = 3000
"""On a clock that only the test moves. It is so long that no heartbeat comes by itself."""
ADD = st.text(max_size=5).map(lambda item: ToolCall("add", {"item": item}))
CALLS = st.tuples(ADD, st.just(INSPECT)).map(list) | st.lists(ADD | st.just(INSPECT), max_size=3)
NAMES = st.sampled_from("AB")
SEEN = Counter()


class Fault(Exception): ...


class Agent:
    """One run, its provider, and a gate in front of its own connection."""

    def __init__(self, name, path, clock):
        def add(document, item: str):
            self.pause("commit")
            document.append(item)

        self.name, self.core = name, SqliteCore(path, [add], clock=clock, lock_expiry_seconds=EXPIRY)
        self.commands, self.views, self.lock_expiry_seconds = self.core.commands, (), EXPIRY
        self.cancel, self.stops, self.orders = threading.Event(), SimpleQueue(), SimpleQueue()
        self.made, self.faults, self.lock, self.shown, self.basis = [], 0, None, None, None
        self.thread = threading.Thread(target=self.run, daemon=True)
        self.thread.start()
        self.wait()

    def run(self):
        try:
            ending = AgentRuntime(self, self, agent=self.name).run("", cancel_event=self.cancel)
        except Exception as error:
            ending = error
        self.stops.put(("end", (ending,)))

    def converse(self, task):
        while (calls := self.pause("think")) is not None:
            yield calls
        return "done"

    def __getattr__(self, name):
        def call(*arguments):
            self.pause(name, *arguments)
            try:
                return getattr(self.core, name)(*arguments)
            except Refusal as refusal:
                self.refusal = refusal.code
                raise

        return call

    def pause(self, *where):
        self.stops.put((where[0], where[1:]))
        if isinstance(order := self.orders.get(), Fault):
            raise order
        return order

    def wait(self):
        self.at, self.arguments = self.stops.get(timeout=PATIENCE)

    def go(self, order=None):
        self.refusal = None
        self.orders.put(order)
        self.wait()
        return self.refusal


class Project(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder, self.clock = TemporaryDirectory(), Clock()
        self.path = Path(self.folder.name) / "project.db"

        def add(document, item: str):
            document.append(item)

        self.person = SqliteCore(self.path, [add], initial=[], clock=self.clock, busy_timeout_seconds=0.001)
        self.agents, self.changes, self.holder, self.since, self.locks = {}, [], None, 0, set()

    @initialize()
    def start(self):
        self.agents = {name: Agent(name, self.path, self.clock) for name in "AB"}

    @rule(data=st.data(), name=NAMES, steps=st.integers(1, 6), calls=CALLS, then=st.integers(0, 9))
    def go_on(self, data, name, steps, calls, then):
        """One rule, because Hypothesis turns rules off at random, and without this one nothing happens."""
        for _ in range(steps):
            self.step(self.agents[name], calls)
        if then in (1, 2, 3):
            self.end(data.draw(NAMES), ["conclude", "cancel", "fail"][then - 1])
        elif then == 4:
            self.edit(data.draw(st.text(max_size=5)), data.draw(st.integers(0, 1)))
        elif then in (5, 6, 7):
            self.pass_time([1, EXPIRY - 1, EXPIRY][then - 5])

    def end(self, name, how):
        agent = self.agents[name]
        if how == "cancel":
            agent.cancel.set()
            if agent.at == "think":  # The run leaves, and the answer comes too late.
                agent.wait()
                agent.orders.put([ToolCall("add", {"item": "late"})])
        elif how == "fail":
            agent.faults += 1
            SEEN[f"fault in {agent.at}"] += 1
            was = agent.at
            agent.go(Fault(was))
            assert agent.at == ("stop_agent" if was in ("resume_agent", "execute_command", "commit") else "end")
            agent.lock = None if was == "stop_agent" else agent.lock
        elif agent.at == "think":
            agent.go(None)
        self.settle(agent)

    def edit(self, item, age):
        expected = "REVISION_CONFLICT" if age else "PROJECT_LOCKED" if self.holder else None
        try:
            self.person.edit("add", {"item": item}, expected_revision=len(self.changes) - age)
        except Refusal as refusal:
            assert refusal.code == expected
        else:
            assert expected is None
            self.changes.append((None, item))

    def pass_time(self, seconds):
        self.clock.now += seconds
        if self.clock.now - self.since >= EXPIRY:
            self.holder = None

    def step(self, agent, calls):
        at, arguments, revision = agent.at, agent.arguments, len(self.changes)
        halted = agent.cancel.is_set() or agent.faults
        owns = agent.lock is not None and self.holder == agent.lock
        expected = None
        if at == "think":
            agent.basis = agent.shown
        elif at == "inspect":
            agent.shown = revision
        elif at == "resume_agent":
            lock, basis = arguments
            assert basis == agent.basis and lock not in self.locks
            self.locks.add(lock)
            expected = "REVISION_CONFLICT" if basis != revision else "PROJECT_LOCKED" if self.holder else None
            if expected is None:
                agent.lock, self.holder, self.since = lock, lock, self.clock.now
        elif at in ("execute_command", "commit"):
            expected = None if owns else "LOCK_LOST"
            if at == "execute_command":
                agent.item = arguments[3]["item"]
            elif owns:
                assert agent.basis == revision
                self.changes.append((agent.name, agent.item))
                agent.basis = agent.shown = revision + 1
                agent.made.append(revision + 1)
        elif at == "stop_agent":
            expected = None if owns else "LOCK_LOST"
            self.holder, agent.lock = None if owns else self.holder, None
        assert agent.go(calls) == expected
        assert not halted or agent.at in ("commit", "stop_agent", "end")
        SEEN[f"{at}: {expected}"] += 1
        self.settle(agent)

    def settle(self, agent):
        """A run that has ended has said truly why and what it did, and another takes its place."""
        assert agent.lock is None or agent.at in ("execute_command", "commit", "stop_agent")
        if agent.at != "end":
            return
        (ending,) = agent.arguments
        if isinstance(ending, Fault):
            assert agent.faults
        elif isinstance(ending, Refusal):  # A refused command outranks the clean-up that then failed.
            assert (ending.code, ending.__notes__) == ("LOCK_LOST", ["also (clean-up): Fault: stop_agent"])
        else:
            assert isinstance(ending, AgentRunCancelled) == agent.cancel.is_set()
            assert agent.cancel.is_set() or not agent.faults
            assert list(ending.revisions) == agent.made
        SEEN[type(ending).__name__] += 1
        agent.core.close()
        self.agents[agent.name] = Agent(agent.name, self.path, self.clock)

    @invariant()
    def the_file_holds_exactly_what_was_committed(self):
        inspection = self.person.inspect()
        assert (inspection.revision, inspection.document) == (len(self.changes), [item for _, item in self.changes])
        assert [(change.agent, change.arguments["item"]) for change in self.person.history()] == self.changes
        assert self.person.holder() == self.holder

    def teardown(self):
        for agent in self.agents.values():
            while agent.at != "end":
                agent.go(Fault())
            agent.core.close()
        self.person.close()
        self.folder.cleanup()


def test_real_runs_on_one_file_keep_the_rules_in_any_order():
    explore(Project, examples=12, steps=50)
    assert SEEN.keys() >= {
        *("commit: None", "commit: LOCK_LOST", "stop_agent: LOCK_LOST", "Fault"),
        *("resume_agent: REVISION_CONFLICT", "resume_agent: PROJECT_LOCKED", "AgentRunCancelled", "AgentResult"),
    }
