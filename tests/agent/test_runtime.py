"""The runtime against a real store: locks, revisions and what the provider is told."""

import contextvars
import threading
from types import MappingProxyType

import pytest
from agent_rig import INSPECT, Script, Tapped, adding, items, open_core, raising, wait

from everypath.adapters.agent import (
    COMMAND_REFUSED,
    INVALID_ARGUMENTS,
    LOCK_LOST,
    PROJECT_LOCKED,
    REVISION_CONFLICT,
    UNKNOWN_TOOL,
    AgentResult,
    AgentRuntime,
    AgentRuntimeError,
    Applied,
    Inspection,
    Lock,
    Refusal,
    Tool,
    ToolCall,
    ToolResult,
)

ONE_COMMAND = ["resume_agent", "execute_command", "stop_agent"]


def test_a_run_gives_the_provider_each_result_and_returns_its_last_words(core):
    provider = Script([INSPECT], [adding("a"), ToolCall("count")], [])
    assert AgentRuntime(provider, core).run("Add a") == AgentResult("done", (1,))
    assert provider.results == [
        ToolResult({"revision": 0, "document": {"items": []}}),
        ToolResult({"revision": 1, "result": 1}),
        ToolResult(1),
    ]
    assert provider.task.prompt == "Add a"
    assert [tool.name for tool in provider.task.tools] == ["inspect", "count", "add"]


def test_k6_the_project_is_unlocked_while_the_provider_thinks_inspects_and_views(core, other):
    holders = []

    def think():
        holders.append(other.holder())
        other.edit("add", {"item": "by hand"})
        return [INSPECT, ToolCall("count")]

    core.before["inspect"] = core.before["view"] = lambda: holders.append(other.holder())
    AgentRuntime(Script([adding("a")], think, [adding("b")]), core).run("")
    assert holders == [None] * 4
    assert items(other) == ["a", "by hand", "b"]
    assert core.names == ["inspect", *ONE_COMMAND, "inspect", "view", *ONE_COMMAND]


def test_k6_there_is_no_heartbeat_while_the_provider_thinks(core):
    def think():
        core.calls.clear()
        threading.Event().wait(0.05)
        return []

    AgentRuntime(Script([adding("a")], think), core, heartbeat_seconds=0.001).run("")
    assert core.names == []


def test_k9_commands_of_one_answer_get_independent_locks(core, other):
    held, between = [], []
    core.before["execute_command"] = lambda: held.append(other.holder())
    core.before["resume_agent"] = lambda: between.append(other.holder())
    AgentRuntime(Script([adding("a"), adding("b")], [adding("c")]), core, agent="ada").run("")
    assert len({lock.id for lock in held}) == 3
    assert {lock.agent for lock in held} == {"ada"}
    assert between == [None] * 3
    assert [call[:3] for call in core.calls if call[0] == "execute_command"] == [
        ("execute_command", lock, revision) for revision, lock in enumerate(held)
    ]


def test_k8_a_heartbeat_keeps_the_lock_through_a_command_that_outlasts_the_expiry(core, clock, other):
    beats = threading.Semaphore(0)

    def work():
        for _ in range(4):
            clock.now += 10
            while beats.acquire(blocking=False):
                pass
            assert beats.acquire(timeout=30) and beats.acquire(timeout=30)  # the first may have begun earlier

    core.before["execute_command"], core.after["heartbeat"] = work, beats.release
    AgentRuntime(Script([adding("a")]), core, heartbeat_seconds=0.001).run("")
    assert items(other) == ["a"]


def test_k8_the_lock_is_stopped_only_after_the_last_heartbeat(core):
    beating, executed, order = threading.Event(), threading.Event(), []

    def slow_beat():
        beating.set()
        wait(executed)
        threading.Event().wait(0.05)
        order.append("beat")

    core.before |= {"heartbeat": slow_beat, "execute_command": lambda: wait(beating)}
    core.after |= {"execute_command": executed.set, "stop_agent": lambda: order.append("stop")}
    AgentRuntime(Script([adding("a")]), core, heartbeat_seconds=0.001).run("")
    assert order == ["beat", "stop"]


def test_k10_a_competing_agent_is_detected_and_its_lock_untouched(core, other):
    theirs = Lock("agent", "the same name, another lock")
    other.resume_agent(theirs, 0)

    def later():
        assert other.holder() == theirs
        other.stop_agent(theirs)
        return [adding("a")]

    provider = Script([adding("a")], later)
    AgentRuntime(provider, core).run("")
    assert provider.errors == [PROJECT_LOCKED, None]
    assert core.names == ["inspect", "resume_agent", *ONE_COMMAND]


def test_k10_a_resume_that_raises_leaves_another_lock_untouched(core, other):
    other.resume_agent(theirs := Lock("other", "1"), 0)
    core.before["resume_agent"] = raising(OSError("no route"))
    with pytest.raises(OSError, match="no route") as raised:
        AgentRuntime(Script([adding("a")]), core).run("")
    assert other.holder() == theirs
    assert not hasattr(raised.value, "__notes__")


def test_k11_a_stale_revision_is_a_conflict_until_the_provider_inspects_again(core, other):
    def overtaken():
        other.edit("add", {"item": "by hand"})
        return [adding("a")]

    provider = Script([INSPECT], overtaken, [ToolCall("count")], [adding("a")], [INSPECT], [adding("a")])
    assert AgentRuntime(provider, core).run("").revisions == (2,)
    assert provider.errors == [None, REVISION_CONFLICT, None, REVISION_CONFLICT, None, None]
    assert core.names.count("execute_command") == 1


def test_k11_an_inspection_does_not_cover_a_command_that_was_written_before_it(core, other):
    def blind():
        other.edit("add", {"item": "by hand"})
        return [INSPECT, adding("a")]

    provider = Script(blind, [adding("a"), INSPECT, adding("b")])
    AgentRuntime(provider, core).run("")
    assert provider.errors == [None, REVISION_CONFLICT, None, None, None]


def test_k11_nor_does_it_cover_the_later_pieces_of_the_same_answer(core, other):
    core.after["inspect"] = lambda: core.after.clear() or other.edit("add", {"item": "by hand"})
    provider = Script([INSPECT], [ToolCall("add", {"item": "a"}, continued=True)], [adding("a")])
    AgentRuntime(provider, core).run("")
    assert provider.errors == [None, REVISION_CONFLICT, None]


def test_k14_a_command_that_lost_its_lock_is_refused_and_the_run_goes_on(core, clock, other):
    def pause():
        del core.before["execute_command"]
        clock.now += 15

    core.before["execute_command"] = pause
    provider = Script([adding("late")], [adding("again")])
    AgentRuntime(provider, core).run("")
    assert provider.errors == [LOCK_LOST, None]
    assert items(other) == ["again"]


def test_refusals_go_back_to_the_provider_and_leave_no_lock(core, other):
    calls = [adding("a"), adding("a"), adding(5), ToolCall("add"), ToolCall("count", {"x": 1}), ToolCall("drop")]
    provider = Script(calls)
    assert AgentRuntime(provider, core).run("").revisions == (1,)
    assert provider.errors == [None, COMMAND_REFUSED, *[INVALID_ARGUMENTS] * 3, UNKNOWN_TOOL]
    assert provider.results[1].value == "a is there already"
    assert "`$.item`" in provider.results[2].value
    assert provider.results[5].value == "there is no tool 'drop', only inspect, count, add"
    assert other.holder() is None


def test_k13_a_provider_failure_is_raised_and_needs_no_clean_up(core):
    with pytest.raises(ConnectionError):
        AgentRuntime(Script([adding("a")], raising(ConnectionError())), core).run("")
    assert core.names == ["inspect", *ONE_COMMAND]


def test_a_core_that_refuses_the_first_inspection_fails_the_run(core):
    core.before["inspect"] = raising(Refusal("closed"))
    with pytest.raises(Refusal, match="closed"):
        AgentRuntime(Script(), core).run("")


@pytest.mark.parametrize("answer", [None, "add", adding("a"), [print], [adding(print)], [ToolCall("add", ["a"])]])
def test_k7_an_answer_is_a_list_of_calls_that_hold_only_data(core, answer):
    provider = Script(lambda: answer)
    with pytest.raises(AgentRuntimeError, match="a provider yields a list of ToolCall"):
        AgentRuntime(provider, core).run("")
    assert provider.closed.is_set()
    assert core.names == ["inspect"]


def test_arguments_may_be_any_mapping(core):
    AgentRuntime(Script([ToolCall("add", MappingProxyType({"item": "a"}))]), core).run("")
    assert items(core) == ["a"]


def test_a_provider_that_is_no_generator_or_returns_no_text_is_told_so(core):
    class Plain:
        def converse(self, task):
            return "hello"

    class Counting:
        def converse(self, task):
            yield []
            return 5

    with pytest.raises(AgentRuntimeError, match="is a generator, but it returned 'hello'"):
        AgentRuntime(Plain(), core).run("")
    with pytest.raises(AgentRuntimeError, match="returns text or None, not 5"):
        AgentRuntime(Counting(), core).run("")


def test_the_provider_sees_the_callers_context(core):
    trace = contextvars.ContextVar("trace")
    trace.set("abc")
    AgentRuntime(Script(lambda: [adding(trace.get())]), core).run("")
    assert items(core) == ["abc"]


class Memory:
    """An application's own core, which hands out its live document."""

    commands, views, lock_expiry_seconds = (Tool("put", "", {}),), (), 15

    def __init__(self):
        self.document, self.revision = {}, 0

    def inspect(self):
        return Inspection(self.revision, self.document)

    def execute_command(self, lock, expected_revision, name, arguments):
        self.document |= arguments
        self.revision += 1
        return Applied(self.revision, self.document)

    resume_agent = heartbeat = stop_agent = lambda *arguments: None


def test_k7_nothing_that_a_provider_keeps_leads_into_the_project():
    core, mine = Memory(), [1]
    provider = Script([ToolCall("put", {"list": mine}), INSPECT])
    AgentRuntime(provider, core).run("")
    mine.append(2)
    provider.results[0].value["result"]["list"].append(3)
    provider.results[1].value["document"]["list"].append(4)
    assert core.document == {"list": [1]}


def test_one_runtime_serves_several_threads_at_once(path):
    class Persistent:
        def converse(self, task):
            for number in range(10):
                while (yield [INSPECT, adding(f"{task.prompt}{number}")])[1].error:
                    threading.Event().wait(0.001)

    with open_core(path) as core:
        runtime = AgentRuntime(Persistent(), core)
        threads = [threading.Thread(target=runtime.run, args=[name]) for name in "abcd"]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert sorted(items(core)) == [f"{name}{number}" for name in "abcd" for number in range(10)]


def test_a_run_leaves_no_thread_behind(core):
    before = set(threading.enumerate())
    AgentRuntime(Script([adding("a")]), core).run("")
    for thread in set(threading.enumerate()) - before:
        thread.join(3)  # less than a heartbeat
        assert not thread.is_alive()


BAD_SECONDS = [0, 0.0, -1, float("nan"), float("inf"), float("-inf"), True, False, "5", 10**400]


@pytest.mark.parametrize("seconds", BAD_SECONDS, ids=lambda seconds: repr(seconds)[:9])
def test_k1_bad_timeouts_are_refused_by_name(path, seconds):
    for name in "lock_expiry_seconds", "busy_timeout_seconds":
        with pytest.raises(ValueError, match=f"{name} must be a positive, finite number"):
            open_core(path, **{name: seconds})
    assert not path.exists()
    for name in "run_timeout_seconds", "heartbeat_seconds":
        with pytest.raises(ValueError, match=f"{name} must be a positive, finite number"):
            AgentRuntime(Script(), Memory(), **{name: seconds})


def test_k1_huge_timeouts_work(path):
    with open_core(path, lock_expiry_seconds=1e300, busy_timeout_seconds=1e300) as core:
        assert AgentRuntime(Script([adding("a")]), core, run_timeout_seconds=1e300).run("").revisions == (1,)


def test_a_heartbeat_that_cannot_beat_the_expiry_is_refused(core):
    with pytest.raises(ValueError, match="heartbeat_seconds=15 must be below the core's lock_expiry_seconds=15"):
        AgentRuntime(Script(), core, heartbeat_seconds=15)


def test_the_default_heartbeat_follows_the_cores_expiry(path, clock):
    with open_core(path, lock_expiry_seconds=0.03, clock=clock) as real:
        core, beat = Tapped(real), threading.Event()
        core.before["execute_command"], core.after["heartbeat"] = lambda: beat.wait(4), beat.set
        AgentRuntime(Script([adding("a")]), core).run("")
    assert beat.is_set()


def test_an_agents_name_is_text(core):
    with pytest.raises(TypeError, match="agent must be a name, not 7"):
        AgentRuntime(Script(), core, agent=7)


def test_a_tool_cannot_take_the_name_of_another(path):
    def inspect(document): ...

    with open_core(path, inspect) as core, pytest.raises(ValueError, match="two tools have the name 'inspect'"):
        AgentRuntime(Script(), core)
