"""Following one thread of a recording through the model."""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import or_

from everypath.adapters.codex import wire as rpc
from everypath.checker.conformance import Uncovered
from everypath.checker.following import Belief, Follower
from everypath.machines import wire
from everypath.machines.terms import Failure, RequestId
from everypath.runtime.values import Event, replace
from everypath.specs.codex_process import Died
from everypath.specs.codex_state import Loaded, Session, Thread, Unloaded, Wake, store
from everypath.testing.recordings import model
from everypath.testing.recordings.calls import HISTORY, Call
from everypath.testing.recordings.model import PARENT, THREAD
from everypath.testing.recordings.names import OLDEST, Names


class Lost(Exception):
    """The model cannot do what the recording shows."""

    def __init__(self, belief: Belief) -> None:
        self.belief = belief


class Followed:
    """A request is served at some moment between its line and its response, so each event tries both."""

    def __init__(self, follower: Follower, start: Belief, states: Iterable[Thread], *, has_past: bool) -> None:
        self._follower, self._names = follower, Names(has_past)
        self._belief = model.revised(start, lambda _: states)
        self.is_subagent = False
        self._calls: dict[Call, wire.Request] = {}
        self._answers: dict[str, wire.Answer] = {}
        self._child = -1
        """The only process that can have the thread, if that is known."""
        self._on_a_level = not has_past

    @property
    def is_gone(self) -> bool:
        return not self._calls and all(isinstance(thread, Unloaded) for thread in model.threads(self._belief))

    def spawn(self, child: int) -> None:
        self.is_subagent = True
        self._belief = self._follower.takes(self._belief, Wake(THREAD, Session(child, "read-only")))

    def ask(self, call: Call) -> None:
        request = call.request()
        if self.is_subagent and isinstance(request, wire.OpenThread | wire.StartTurn | wire.SetGoal):
            raise Uncovered(f"in the model, only its parent gives a subagent work, not {call.method}")
        if request:
            self._calls[call] = request

    def answer(self, child: int, id: RequestId, decision: str) -> None:
        if name := self._names.requests.get((child, id)):
            self._answers[name] = wire.Answer(child, name, THREAD, None, decision)
            self._belief |= self._follower.takes(self._belief, self._answers[name])

    def hear(self, event: wire.FromChild) -> int:
        """Compare what Codex says unasked, and return how many events that was."""
        if (seen := model.view(event)) is None:
            return 0
        if event.child != self._child:
            self._outlive(event.child)
        names, belief = self._names, self._belief
        if self._calls and (call := next((call for call in self._calls if call.child == event.child), None)):
            belief = self._served(call)
        if isinstance(seen, wire.Echoed):
            seen = replace(seen, message=names.message(seen.message))
        elif isinstance(seen, wire.Asked):
            seen = replace(seen, request=names.request(seen.child, seen.request))
        elif isinstance(seen, wire.Resolved):
            seen = replace(seen, request=names.requests.pop((seen.child, seen.request), "no open request"))
            if answer := self._answers.pop(str(seen.request), None):
                belief |= self._follower.takes(belief, answer)
        if isinstance(seen, wire.Notice | wire.Asked) and seen.turn is not None:
            self._settle(self._in_turn(belief, seen, seen.turn))
        else:
            self._settle(self._follower.shows(belief, seen))
        if isinstance(seen, wire.TurnCompleted | wire.ThreadIdle | wire.Sighted | wire.Resolved):
            self._belief = names.tidied(self._belief)
            self._answers = {name: one for name, one in self._answers.items() if name in names.requests.values()}
        return 1

    def respond(self, call: Call, response: rpc.Response) -> int:
        self._outlive(call.child)
        if call.method == HISTORY:
            return self._look_up(call, response)
        if call not in self._calls:
            return 0
        request, belief = self._named(self._calls[call]), self._served(call)
        del self._calls[call]
        *_, heard = call.answer(request, response)
        assert isinstance(heard, wire.Response)
        results: list[wire.Reply | Failure | None] = [result := heard.result]
        if isinstance(result, wire.TurnAccepted) and result.turn:
            if result.turn not in self._names.turns:
                belief = self._send(self._names.with_next_turn(self._belief), request)
                self._names.turns.append(result.turn)
            results = [replace(result, turn=self._names.turn(result.turn))]
        elif isinstance(result, wire.ParentRead):
            results = [replace(result, parent=result.parent and PARENT)]
        elif isinstance(result, Failure) and result.cause == "vanished" and type(request) in _NEEDS_NO_PROCESS:
            raise Uncovered(f"in the model, every thread that is asked about exists: {result.detail}")
        if isinstance(request, wire.OpenThread | wire.StartTurn) and call.leaves_the_levels:
            self._on_a_level = False
        if isinstance(request, wire.OpenThread) and not request.anew:
            self._names.has_past = True  # Someone else's process may have had the thread.
        if isinstance(result, wire.ThreadOpened) and not self._on_a_level:
            results = [replace(result, access=level) for level in model.LEVELS]
        after = (self._follower.shows(belief, model.view(replace(heard, result=one))) for one in results)
        self._settle(reduce(or_, after))
        return 1

    def _look_up(self, call: Call, response: rpc.Response) -> int:
        """Hold a page of history to what the model would say of each turn that has a name."""
        if call.params.get("cursor"):
            return 0
        names, compared = self._names, 0
        for id in filter(None, names.turns):
            request = wire.FindTurn(call.child, "", THREAD, names.turn(id))
            if not (said := call.answer(replace(request, turn=id), response)):
                continue
            *echoes, heard = said
            assert isinstance(heard, wire.Response)
            found = replace(heard.result, turn=request.turn) if type(heard.result) is wire.TurnFound else heard.result
            belief = self._send(self._belief, request)
            if call.params.get("itemsView") == "full":
                for echo in echoes:
                    if isinstance(echo, wire.Echoed) and echo.message in names.messages:
                        belief = self._follower.shows(belief, replace(echo, message=names.message(echo.message)))
            else:
                belief = Belief(frozenset((values, owed[-1:]) for values, owed in belief.cases), *belief[1:])
            self._settle(self._follower.shows(belief, model.view(wire.Response(call.child, request, found))))
            compared += 1
        return compared

    def _in_turn(self, belief: Belief, seen: wire.Notice | wire.Asked, id: str) -> Belief:
        names = self._names
        shows: Callable[[Belief, Event], Belief]
        shows = self._streams if isinstance(seen, wire.Streamed) else self._follower.shows
        if id in names.turns:
            # The model tells the turn that runs from earlier ones, and has all of those ask under one name.
            earlier = isinstance(seen, wire.Asked) and id != names.turns[-1]
            return shows(belief, replace(seen, turn=OLDEST if earlier else names.turn(id)))
        after = shows(names.with_next_turn(belief), replace(seen, turn=f"{THREAD}{len(names.turns)}"))
        if after.cases:
            names.turns.append(id)
        elif names.has_past and isinstance(seen, wire.Streamed | wire.Asked):
            return shows(belief, replace(seen, turn=OLDEST))
        return after

    def _streams(self, belief: Belief, seen: Event) -> Belief:
        """An item changes nothing, and may come between the events that the model emits in one step."""
        if (after := self._follower.shows(belief, seen)).cases and model.settled(belief):
            return after
        return belief if self._follower.shows(model.unheard(belief), seen).cases else after

    def _served(self, call: Call) -> Belief:
        """As it is, or after serving this request."""
        belief, request = self._belief, self._named(self._calls[call])
        if isinstance(request, wire.OpenThread):  # Someone else's process may have taken the thread, or let it go.
            belief = model.revised(belief, _locked_or_not)
        after = self._send(belief, request)
        return self._belief | model.revised(after, lambda thread: [store(thread, locked=False)])

    def _send(self, belief: Belief, request: wire.Request) -> Belief:
        return self._follower.takes(belief, wire.Send(request.child, request))

    def _named(self, request: wire.Request) -> wire.Request:
        names = self._names
        if isinstance(request, wire.AboutMessage):
            return replace(request, turn=names.turn(request.turn), message=names.message(request.message))
        if isinstance(request, wire.Interrupt):
            return replace(request, turn=request.turn and names.turn(request.turn))
        return replace(request, run=names.message(request.run))

    def _outlive(self, child: int) -> None:
        """A recording does not show a process's end. So when one speaks, each of the others may be dead."""
        others = {one.session.child for one in model.threads(self._belief) if isinstance(one, Loaded)} - {child}
        for other in others:
            dying = self._belief
            for call, request in self._calls.items():
                if call.child == other:
                    dying |= self._send(model.unheard(dying), self._named(request))
            self._belief |= self._follower.takes(model.unheard(dying), Died(other))
        self._child = -1 if others else child

    def _settle(self, belief: Belief) -> None:
        if not belief.cases:
            raise Lost(belief)
        self._belief = belief


_NEEDS_NO_PROCESS = (wire.ReadParent, wire.GetGoal, wire.SetGoal, wire.PauseGoal)


def _locked_or_not(thread: Thread) -> list[Thread]:
    return [thread, store(thread, locked=True)] if isinstance(thread, Unloaded) else [thread]
