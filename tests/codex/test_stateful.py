"""The real async client against the specs' model of Codex, with bytes split anywhere and tasks cancelled anywhere."""

import asyncio
import os
import random
import sys
from collections import Counter
from itertools import count
from unittest.mock import patch

from codex_model_peer import WORD, ModelPeer
from codex_rig import machines_at_work, only
from codex_stand_in import VirtualLoop
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from everypath.adapters.codex import (
    LATER,
    AsyncCodex,
    CardClosed,
    CardOpened,
    CodexError,
    ItemCompleted,
    ItemStarted,
    TextDelta,
    TurnCompleted,
    TurnStarted,
)
from everypath.specs.allowance import FAULTS
from everypath.specs.codex_process import Dead
from everypath.specs.codex_state import Loaded

FEATURES = {"turn": 3, "stream": 8, "approval": 4, "subagent": 1, "error": 1, "new goal": 1, "resend": 1, "resolve": 1}
ODDITIES = ["unsupported approval", "approval for an old turn", "stray request"]
# An impostor is answered under an id that may have been answered already, so it would hide a second answer.
MISHAPS = sorted(FAULTS - {"late", "impostor"}) + ODDITIES + ["crash"] * 3

pick = st.integers(0, 5)
paces = st.tuples(st.integers(0, 2**16), st.sampled_from([0, 1, 3, 8, 20, 40]))
options = st.fixed_dictionaries(
    {},
    optional={
        "access": st.sampled_from(["workspace", "unrestricted"]),
        "keep_loaded": st.just(True),
        "timeout": st.just(2),
        "card_timeout": st.just(1),
    },
)


def newest(things, number):
    return things[-1 - number % len(things)]


def is_open(self):
    return self.closing is None


class Session(RuleBasedStateMachine):
    loop = None

    @initialize(fork=st.booleans(), announces=st.booleans(), mishaps=st.lists(st.sampled_from(MISHAPS), max_size=3))
    def open(self, fork, announces, mishaps):
        # Runs hear a broadcast in the order of their ids, so random ids would make an example unrepeatable.
        self.ids = patch("everypath.adapters.codex.engine.new_id", map("{:04}".format, count()).__next__)
        self.ids.start()
        self.peer = ModelPeer(fork, announces or not fork, Counter(FEATURES) + Counter(mishaps))
        self.loop, self.errors, self.closing = VirtualLoop(), [], None
        self.loop.set_exception_handler(lambda loop, context: self.errors.append(context))
        self.codex = AsyncCodex(sys.executable, on_request=self.handle, buffer=2000)
        self.codex._start = self.peer.start
        self.loop.run_until_complete(self.codex.__aenter__())
        self.threads = [self.codex.thread("old"), self.codex.thread(), self.codex.thread("old")]
        self.runs, self.receipts, self.tasks = {}, [], {}
        self.stopped_at, self.accepted, self.unrestricted, self.hurried = {}, set(), False, False

    async def handle(self, card):
        return LATER

    def do(self, pace, action=lambda: None):
        """The application acts. Then Codex makes so many moves, and the loop turns a few times after some."""

        async def step():
            action()
            seed, moves = pace
            self.peer.chance = chance = random.Random(seed)
            for _ in range(moves):
                if not self.peer.move():
                    await asyncio.sleep(0.1)
                for _ in range(chance.choice([0, 0, 1, 3])):
                    await asyncio.sleep(0)

        self.loop.run_until_complete(step())

    def spawn(self, work, run=None):
        self.tasks[task := asyncio.ensure_future(work)] = run
        return task

    def follow(self, run):
        self.runs.setdefault(run, [])
        if run.receipt:
            self.receipts.append(run.receipt)

    # The application

    @precondition(is_open)
    @rule(pace=paces, thread=pick, goal=st.sampled_from([False, False, True]), options=options)
    def send(self, pace, thread, goal, options):
        thread = self.threads[thread % 3]
        self.unrestricted |= options.get("access") == "unrestricted"
        self.do(pace, lambda: self.follow((thread.pursue if goal else thread.run)("text", **options)))

    @precondition(lambda self: is_open(self) and self.runs)
    @rule(pace=paces, run=pick, now=st.booleans())
    def steer(self, pace, run, now):
        def act():
            self.receipts.append(receipt := newest(list(self.runs), run).steer("text"))
            if now:
                self.spawn(receipt.send_now())

        self.do(pace, act)

    @precondition(lambda self: self.runs)
    @rule(pace=paces, run=pick, how=st.sampled_from(["await", "read", "read slowly"]))
    def wait(self, pace, run, how):
        async def read():
            async for event in run:
                self.runs[run].append(event)
                if how == "read slowly":
                    await asyncio.sleep(0.1)

        run = newest(list(self.runs), run)
        self.do(pace, lambda: self.spawn(run if how == "await" else read(), run))

    @precondition(lambda self: self.runs)
    @rule(pace=paces, run=pick, insist=st.booleans())
    def stop(self, pace, run, insist):
        run = newest(list(self.runs), run)
        self.stopped_at.setdefault(run, self.loop.time())
        self.do(pace, lambda: run.cancel(insist=insist))

    @precondition(lambda self: self.codex.cards)
    @rule(pace=paces, card=pick, answer=st.sampled_from(["accept", "decline", "cancel"]))
    def answer(self, pace, card, answer):
        card = newest(self.codex.cards, card)
        if answer == "accept":
            self.accepted.add(card.request.id)
        self.do(pace, lambda: self.codex.answer(card.id, answer))

    @precondition(is_open)
    @rule(pace=paces, what=st.sampled_from(["history", "rollback"]))
    def ask(self, pace, what):
        thread = self.threads[0]
        self.do(pace, lambda: self.spawn(thread.rollback("turn") if what == "rollback" else thread.history()))

    @precondition(lambda self: not all(task.done() for task in self.tasks))
    @rule(pace=paces, task=pick)
    def cancel(self, pace, task):
        self.do(pace, newest([task for task in self.tasks if not task.done()], task).cancel)

    @precondition(lambda self: is_open(self) and len(self.runs) > 2)
    @rule(pace=paces)
    def close(self, pace):
        def act():
            self.closing = self.spawn(self.codex.__aexit__(None, None, None))

        self.do((0, 0), act)  # The task has begun by the time that this returns.
        self.do(pace)

    # Codex and the clock

    @rule(pace=paces)
    def go_on(self, pace):
        self.do(pace)

    @rule(seconds=st.sampled_from([0.1, 0.3, 1, 4, 31]))
    def be_late(self, seconds):
        self.hurried = True
        self.loop.run_until_complete(asyncio.sleep(seconds))

    # What must hold

    @invariant()
    def s4_no_message_arrives_twice_and_every_receipt_is_true(self):
        heard = self.peer.heard()
        assert set(heard.values()) <= {1}
        for receipt in self.receipts:
            assert receipt.status in (None, "unknown", "delivered" if heard[receipt.id] else "not delivered")

    @invariant()
    def a1_a13_no_request_is_answered_twice_or_accepted_unasked(self):
        assert set(Counter(answer[:2] for answer in self.peer.answers).values()) <= {1}
        assert (
            self.unrestricted or {id for _, id, decision in self.peer.answers if decision == "accept"} <= self.accepted
        )

    @invariant()
    def l5_a_stop_ends_in_15_seconds(self):
        assert all(run.done or self.loop.time() <= moment + 15 for run, moment in self.stopped_at.items())

    @invariant()
    def the_client_has_not_failed(self):
        assert not self.errors
        assert self.closing or not self.codex._engine._broken

    def teardown(self):
        if self.loop:
            try:
                self.finish()
            finally:
                self.loop.run_until_complete(self.loop.shutdown_asyncgens())
                self.loop.close()
                self.ids.stop()

    def finish(self):
        """With no more mishaps, all ends by itself unless an earlier one has left it waiting. Closing ends the rest."""
        self.peer.allowance.clear()
        healthy = self.peer.spent.isdisjoint(FAULTS) and not self.hurried
        if is_open(self):
            for _ in range(50):
                self.do((0, 20), lambda: [card.answer("decline") for card in self.codex.cards])
                if not self.codex._engine._runs:
                    break
            assert not (self.codex._engine._runs and self.peer.spent.isdisjoint({"hang", "deaf", "unanswered"}))
            if healthy:
                assert self.peer.fork or "unknown" not in [receipt.status for receipt in self.receipts]
            self.close((0, 0))
        for _ in range(100):
            if all(task.done() for task in self.tasks) and all(child.reaped for child in self.peer.children):
                break
            self.do((0, 20))
        self.s4_no_message_arrives_twice_and_every_receipt_is_true()
        self.a1_a13_no_request_is_answered_twice_or_accepted_unasked()
        self.the_client_has_not_failed()
        self.loop.run_until_complete(self.check_the_end())

    async def check_the_end(self):
        assert all(isinstance(process, Dead) for process in self.peer.processes)
        assert not any(isinstance(thread, Loaded) for thread in self.peer.threads.values())
        assert self.closing.cancelled() or machines_at_work(self.codex) == []
        for task in self.tasks:
            assert task.cancelled() or isinstance(task.exception(), CodexError | None)
        for receipt in list(self.receipts):
            assert await receipt == "delivered" or receipt.reason
            if own := await receipt.own_run():
                self.runs.setdefault(own, [])
        for run, events in self.runs.items():
            events += [event async for event in run]
            check_events(await run.wait(), events)
        assert self.codex.cards == []


def check_events(result, events):
    assert "has failed" not in str(result.error)
    assert result.outcome != "failed" or result.error
    started, completed = ([event.turn for event in only(events, kind)] for kind in (TurnStarted, TurnCompleted))
    assert started == list(result.turns), "G7: each turn once, in order"
    assert completed == [turn for turn in started if turn in completed]
    assert result.outcome != "completed" or completed == started != []
    ended = Counter(event.item.id for event in only(events, ItemCompleted))
    assert {event.item.id for event in only(events, ItemStarted)} <= set(ended), "R11"
    assert set(ended.values()) <= {1}, "C8"
    assert {delta.text for delta in only(events, TextDelta)} <= {WORD * 8}
    assert Counter(event.card for event in only(events, CardOpened)) == Counter(
        e.card for e in only(events, CardClosed)
    )


TestSession = Session.TestCase
TestSession.settings = settings(
    max_examples=int(os.environ.get("EVERYPATH_TEST_EXAMPLES", 100)),
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
