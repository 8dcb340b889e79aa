"""Each bug, put into the shipped machine, gives a counterexample to the property that is about it."""

from pkgutil import resolve_name

from everypath import check, replace
from everypath.machines import approval, goal_chain, message, observer, reconnect, route, run, stop_ladder, unloading
from everypath.machines.signals import Release, RunOver, StopTurn
from everypath.machines.terms import failed
from everypath.machines.turn_reader import turn_reader
from everypath.specs import BUNDLED
from everypath.specs.manners import HANDSHAKE


def always(*_):
    return True


def never(*_):
    return False


def broken(scene, machine, rule, **changes):
    """The result of a scene in which one rule has these changes. `also` adds an event to those that it may emit."""
    also = changes.pop("also", ())
    assert any(old.name == rule for old in machine.rules)
    rules = [replace(old, emits=old.emits + also, **changes) if old.name == rule else old for old in machine.rules]
    (spec,) = (spec for spec in resolve_name(BUNDLED[scene.partition("/")[0]])() if spec.name == scene)
    spec.swap(machine.with_rules(rules))
    result = check(spec)
    assert result.verdict == "fail"
    return result.counterexample


def test_without_the_guard_on_automatic_acceptance_a_command_is_accepted_unasked():
    found = broken("approval", approval.approval, "accept_unasked", guard=always)
    assert found.property == "only the application accepts"
    assert "approval[0, 't?0'] (accept_unasked on Claimed)" in str(found)


def test_interrupt_before_pause():
    def pause(state):
        return StopTurn(*state.target.address), stop_ladder.pause(state)

    found = broken("goal-chain/fork", stop_ladder.stop_ladder, "pause", handler=pause, also=(StopTurn,))
    assert found.property == "the goal is paused before its turn is interrupted"


def test_release_the_lease_before_the_unload():
    def finish(state, event):
        return *run.finish(state, event)[:-1], Release(event.thread, event.run)

    found = broken("owner-lease", run.run, "finish", handler=finish)
    assert found.property == "a thread is unloaded when its runs have ended"


def test_wake_the_outbox_before_the_release():
    def finish(state, event):
        after, *events = run.finish(state, event)
        return after, RunOver(event.run, event.thread, False, None), *events

    found = broken("owner-lease/three", run.run, "finish", handler=finish, also=(RunOver,))
    assert found.property == "the outbox wakes a run when the thread is free"


def test_show_the_completion_before_declining_open_requests():
    found = broken("approval", approval.approval, "decline_at_completion", guard=never)
    assert found.property == "a turn's cards are closed before its end is shown"


def test_replay_an_echoed_steer():
    def replay(state, event):
        return message.become_run(state.note.job) if state.note.urgent else message.leave(state.note)

    found = broken("stop-ladder/send now on the fork", message.message, "ask_for_answer", handler=replay)
    assert found.property == "the model gets no message twice"


def test_re_enter_a_turn_twice():
    found = broken("reconnect/message", reconnect.reconnect, "lose_again", guard=always)
    assert found.property == "a turn is entered again once and a run twice in a row"


def test_drop_a_completion_on_a_full_route():
    found = broken("turn-reader", route.route, "deliver_anyway", guard=never)
    assert found.property == "only ordinary events are dropped"


# Bugs that the client had


def test_a_refused_unload_that_is_not_retried_leaves_the_thread_loaded():
    only_forced = lambda state, event: state.order.force  # noqa: E731
    found = broken("goal-chain/unannounced", unloading.unloading, "refused_for_now", guard=only_forced)
    assert found.property == "a healthy Codex confirms every end"


def test_one_failed_look_for_a_parent_leaves_a_subagent_loaded():
    assert broken("approval/subagent", observer.observer, "trace_again", guard=never).property == "no deadlock"


def test_a_stop_reports_an_older_turn_of_a_goal_as_the_result(monkeypatch):
    learn = goal_chain.learn

    def forget_goal(chain, event):
        return replace(chain, goal=event.active) if hasattr(event, "active") else learn(chain, event)

    monkeypatch.setattr(goal_chain, "learn", forget_goal)
    found = broken("goal-chain/unannounced", goal_chain.goal_chain, "note")
    assert found.property == "a completed run has shown every turn"


def test_an_accepted_turn_is_taken_for_one_that_has_ended():
    found = broken("turn-reader", turn_reader, "expect", guard=never)
    assert found.property in ("a run fails only with its turn or a fault", "a message is unknown only after a fault")


def test_a_stop_after_a_crash_asks_the_next_child_about_the_turn_before_its_handshake():
    found = broken("client", message.message, "lose_turn", guard=never)
    assert found.property == HANDSHAKE
    assert "sends Detach" in str(found)


def test_a_child_that_dies_as_the_goal_is_set_leaves_it_active():
    def give_up(state, event):
        return goal_chain.over(state.chain, failed(event.failure), event.left)

    found = broken("reconnect/unanswered", goal_chain.goal_chain, "give_up", handler=give_up)
    assert found.property == "a goal outlives its run only if the end is unconfirmed"


def test_a_run_that_gives_up_reconnecting_leaves_its_goal_active(monkeypatch):
    give_up = reconnect.give_up
    monkeypatch.setattr(reconnect, "give_up", lambda *arguments, goal: give_up(*arguments, goal=False))
    found = broken("reconnect", reconnect.reconnect, "fail")
    assert found.property == "a goal outlives its run only if the end is unconfirmed"
