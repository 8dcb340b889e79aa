"""The model's names for one thread's turns, messages and requests.

The model numbers turns by their place in history. Only the last few are kept and names are used again, so that a
recording of any length stays among the same few states.
"""

from itertools import count

from everypath.checker.following import Belief
from everypath.machines.terms import RequestId
from everypath.runtime.values import replace
from everypath.specs.codex_state import Ending, InTurn, Loaded, Thread, store
from everypath.testing.recordings.model import COMPACTION, NAMELESS, THREAD, revised, settled, threads

TURNS_KEPT = 3
NO_TURN = "no such turn"
OLDEST = f"{THREAD}0"


class Names:
    def __init__(self, has_past: bool) -> None:
        self.has_past = has_past
        """Whether there are turns whose ids are not known, or no longer."""
        self.turns: list[str | None] = [None] * has_past
        self.messages: dict[str, str] = {NAMELESS: NAMELESS, COMPACTION: COMPACTION}
        self.requests: dict[tuple[int, RequestId], str] = {}
        self._asked = 0

    def turn(self, id: str) -> str:
        return f"{THREAD}{self.turns.index(id)}" if id in self.turns else NO_TURN

    def message(self, id: str) -> str:
        if id not in self.messages:
            self.messages[id] = next(name for n in count() if (name := f"m{n}") not in self.messages.values())
        return self.messages[id]

    def request(self, child: int, id: RequestId) -> str:
        if (child, id) not in self.requests:
            self.requests[child, id] = f"{THREAD}?{self._asked}"
            self._asked += 1
        return self.requests[child, id]

    def with_next_turn(self, belief: Belief) -> Belief:
        """An id that is new is that of a turn which ended unseen, or of the one after it."""
        known = len(self.turns)
        return revised(belief, lambda thread: (_trimmed(thread, known, 1), _trimmed(thread, known, 0)))

    def tidied(self, belief: Belief) -> Belief:
        """Forget what can no longer matter. Not while anything under way holds a name."""
        if not settled(belief) or any(isinstance(one, Loaded) and one.session.asked for one in threads(belief)):
            return belief
        known, old = len(self.turns), max(0, len(self.turns) - TURNS_KEPT)
        belief = revised(belief, lambda thread: [_shifted(_trimmed(thread, known, 1), old)])
        self.turns, self.has_past, self.requests, self._asked = self.turns[old:], self.has_past or old > 0, {}, 0
        used = {NAMELESS, COMPACTION}
        for thread in threads(belief):
            used.update(thread.stored.messages, thread.inputs if isinstance(thread, InTurn) else ())
        self.messages = {id: name for id, name in self.messages.items() if name in used}
        return belief


def _trimmed(thread: Thread, known: int, spare: int) -> Thread:
    """Without the turns that ended unseen, but for the last `spare`."""
    turns = thread.stored.turns
    unseen = turns[known:][-1:] if spare or isinstance(thread, Ending) else ()
    return store(thread, turns=turns[:known] + unseen)


def _shifted(thread: Thread, old: int) -> Thread:
    stored = thread.stored
    names: dict[str | None, str | None]
    names = {f"{THREAD}{at}": f"{THREAD}{at - old}" for at in range(old, len(stored.turns) + 1)}
    names |= {} if old else {None: None}
    heard = tuple((message, names[turn]) for message, turn in stored.heard if turn in names)
    saved = stored.saved or any(status != "lost" for status in stored.turns)
    return replace(thread, stored=replace(stored, turns=stored.turns[old:], heard=heard, saved=saved, requests=0))
