"""Every way in which a run ends early: cancellation, the deadline, errors and Ctrl-C."""

import itertools
import subprocess
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from agent_rig import INSPECT, Script, Tapped, adding, items, open_core, raising, wait

from everypath.adapters.agent import (
    PROJECT_LOCKED,
    STORE_BUSY,
    AgentRunCancelled,
    AgentRunDeadlineExceeded,
    AgentRuntime,
    AgentRuntimeError,
    Refusal,
    ToolCall,
)
from everypath.adapters.agent import run as run_module


@pytest.fixture(params=["cancel", "deadline"])
def halt(request, monkeypatch):
    """`halt.now()` cancels the run that `halt.run` makes, or moves its clock past the deadline."""
    event = threading.Event()
    if request.param == "cancel":
        error, settings, options = AgentRunCancelled, {}, {"cancel_event": event}
    else:
        error, settings, options = AgentRunDeadlineExceeded, {"run_timeout_seconds": 1000}, {}
        skewed = SimpleNamespace(monotonic=lambda: time.monotonic() + 1000 * event.is_set())
        monkeypatch.setattr(run_module, "time", skewed)

    def run(provider, core, **more):
        with pytest.raises(error) as raised:
            AgentRuntime(provider, core, **settings, **more).run("", **options)
        return raised.value

    return SimpleNamespace(now=event.set, run=run)


def test_k2_both_are_runtime_errors():
    assert issubclass(AgentRunCancelled, AgentRuntimeError)
    assert issubclass(AgentRunDeadlineExceeded, AgentRuntimeError)


def test_k3_a_run_that_is_already_cancelled_never_asks_the_provider(core):
    provider, cancel = Script([adding("a")]), threading.Event()
    cancel.set()
    with pytest.raises(AgentRunCancelled):
        AgentRuntime(provider, core).run("", cancel_event=cancel)
    assert not hasattr(provider, "task")


def test_k3_an_answer_is_dropped_if_the_run_was_halted_during_the_step(core, halt):
    halt.run(Script(lambda: halt.now() or [adding("a")]), core)
    assert core.names == ["inspect"]


def test_k3_a_halt_is_noticed_between_two_calls_of_one_answer(core, halt):
    core.after["view"] = halt.now
    halt.run(Script([ToolCall("count"), INSPECT, adding("a")]), core)
    assert core.names == ["inspect", "view"]


def test_k4_a_halt_during_the_resume_admits_no_command_and_stops_the_lock(core, other, halt):
    core.after["resume_agent"] = halt.now
    assert halt.run(Script([adding("a")]), core).revisions == ()
    assert core.names == ["inspect", "resume_agent", "stop_agent"]
    assert other.holder() is None


def test_k4_a_halt_during_a_command_lets_it_finish_and_admits_no_other(path, halt):
    def slow(document):
        halt.now()
        document["items"].append("slow")

    with open_core(path, slow) as core:
        provider = Script([ToolCall("slow"), adding("next")])
        assert halt.run(provider, core).revisions == (1,)
        assert (items(core), core.holder(), provider.results) == (["slow"], None, [])


def test_k5_k7_a_provider_that_hangs_is_left_and_its_late_answer_changes_nothing(core, other, halt):
    release, threads = threading.Event(), []

    def hang():
        threads.append(threading.current_thread())
        halt.now()
        wait(release)
        return [adding("late")]

    provider = Script(hang)
    halt.run(provider, core)
    assert provider.task.ended.is_set() and not provider.closed.is_set()
    release.set()
    threads[0].join()
    assert provider.closed.is_set()
    assert (core.names, items(other)) == (["inspect"], [])


def test_k3_a_waiting_run_looks_up_well_within_100_ms(core, halt, monkeypatch):
    """What the run asks of the operating system. The benchmark measures what it gets."""
    waits = []

    class Watched(run_module.SimpleQueue):
        def get(self, timeout):
            waits.append(timeout)
            if len(waits) == 3:
                halt.now()
            return super().get(timeout=timeout)

    monkeypatch.setattr(run_module, "SimpleQueue", Watched)
    provider = Script(lambda: provider.task.ended.wait() and [])
    halt.run(provider, core)
    assert len(waits) == 3
    assert max(waits) <= 0.02


def test_k5_the_process_exits_although_its_provider_never_returns(path):
    program = """if True:
        import sys, threading, time
        from everypath.adapters.agent import AgentRunDeadlineExceeded, AgentRuntime, SqliteCore

        class Hung:
            def converse(self, task):
                threading.Event().wait()
                yield []

        began = time.monotonic()
        try:
            AgentRuntime(Hung(), SqliteCore(sys.argv[1], initial={}), run_timeout_seconds=0.2).run("")
        except AgentRunDeadlineExceeded as error:
            print(error, time.monotonic() - began >= 0.2)
    """
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, "run_timeout_seconds=0.2 ran out True\n", "")


def test_a_failure_of_a_provider_that_was_left_is_logged(core, halt, caplog):
    threads = []

    def fail_late():
        threads.append(threading.current_thread())
        halt.now()
        wait(provider.task.ended)
        raise OSError("too late")

    halt.run(provider := Script(fail_late), core)
    threads[0].join()
    assert "too late" in caplog.text


# Rule K12


def failing_run(core, kind, *calls, **settings):
    with pytest.raises(kind) as raised:
        AgentRuntime(Script(calls or [adding("a"), adding("b")]), core, **settings).run("")
    return raised.value


def test_k12_a_command_that_raises_changes_nothing_and_its_lock_is_stopped(path):
    def broken(document):
        document["items"].append("half")
        raise KeyError("bug")

    with open_core(path, broken) as core:
        failing_run(core, KeyError, ToolCall("broken"))
        assert (items(core), core.holder()) == ([], None)


def test_k12_a_lock_whose_grant_was_lost_is_stopped(core, other):
    core.after["resume_agent"] = raising(TimeoutError())
    failing_run(core, TimeoutError)
    assert (items(other), other.holder()) == ([], None)


@pytest.mark.parametrize("error", [OSError("disk"), Refusal("busy", STORE_BUSY)])
def test_k12_if_only_the_clean_up_fails_its_error_is_raised(core, error):
    core.before["stop_agent"] = raising(error)
    assert failing_run(core, type(error)) is error
    assert not hasattr(error, "__notes__")
    assert items(core) == ["a"]


@pytest.mark.parametrize("error", [KeyError("bug"), Refusal("no")])
def test_k12_if_the_command_failed_too_the_clean_up_is_a_note(core, error):
    core.before |= {"execute_command": raising(error), "stop_agent": raising(OSError("disk"))}
    assert failing_run(core, type(error)) is error
    assert error.__notes__ == ["also (clean-up): OSError: disk"]


def test_k12_a_halt_comes_before_a_failed_clean_up(core, halt):
    core.before |= {"execute_command": halt.now, "stop_agent": raising(OSError("disk"))}
    assert halt.run(Script([adding("a")]), core).__notes__ == ["also (clean-up): OSError: disk"]


def test_k12_the_commands_error_comes_before_all_others(core):
    cancel, beat = threading.Event(), threading.Event()

    def command():
        wait(beat)
        cancel.set()
        raise KeyError("bug")

    core.before["execute_command"], core.before["stop_agent"] = command, raising(OSError("disk"))
    core.before["heartbeat"] = lambda: beat.set() or raising(OSError("beat"))()
    with pytest.raises(KeyError) as raised:
        AgentRuntime(Script([adding("a")]), core, heartbeat_seconds=0.001).run("", cancel_event=cancel)
    assert raised.value.__notes__ == [
        "also (cancel): AgentRunCancelled: the run was cancelled",
        "also (heartbeat): OSError: beat",
        "also (clean-up): OSError: disk",
    ]


def test_k12_a_heartbeat_that_raises_goes_on_and_ends_the_run_after_its_command(core, other):
    beats = threading.Semaphore(0)
    core.before["heartbeat"] = lambda: beats.release() or raising(OSError("beat"))()
    core.before["execute_command"] = lambda: beats.acquire(timeout=30) and beats.acquire(timeout=30)
    failing_run(core, OSError, heartbeat_seconds=0.001)
    assert core.names.count("heartbeat") >= 2
    assert (items(other), other.holder()) == (["a"], None)


def test_a_heartbeat_that_is_refused_does_not_fail_a_command_that_the_core_accepts(core):
    beat = threading.Event()
    core.before["heartbeat"] = lambda: beat.set() or raising(Refusal("busy", STORE_BUSY))()
    core.before["execute_command"] = lambda: wait(beat)
    assert AgentRuntime(Script([adding("a")]), core, heartbeat_seconds=0.001).run("").revisions == (1,)


def test_a_lock_that_expired_after_its_command_needs_no_clean_up(core, clock):
    core.after["execute_command"] = lambda: setattr(clock, "now", clock.now + 15)
    assert AgentRuntime(Script([adding("a"), adding("b")]), core).run("").revisions == (1, 2)


@pytest.mark.parametrize("by", ["expiry", "a validated stop"])
def test_k14_the_project_recovers_after_an_interrupted_stop(core, clock, other, by):
    core.before["stop_agent"] = raising(KeyboardInterrupt())
    failing_run(core, KeyboardInterrupt)
    assert core.names.count("stop_agent") == 2

    def recover():
        if by == "expiry":
            clock.now += 15
        else:
            other.stop_agent(other.holder())
        return [adding("b")]

    provider = Script([adding("b")], recover)
    AgentRuntime(provider, other).run("")
    assert provider.errors == [PROJECT_LOCKED, None]
    assert (items(other), other.holder()) == (["a", "b"], None)


def test_k12_ctrl_c_at_any_call_or_return_leaves_no_lock_and_no_half_command(core, other):
    """Python runs a signal's handler between two calls, never between a `with` block and its entry or exit."""
    real = core.core
    for moment in itertools.count():
        ticks = itertools.count()

        def interrupt(frame, event, argument, ticks=ticks, moment=moment):
            ours = "/adapters/agent/" in frame.f_code.co_filename or "/runtime/" in frame.f_code.co_filename
            possible = event == "call" or (event == "c_return" and argument.__name__ != "__enter__")
            if ours and possible and frame.f_code.co_name != "<genexpr>" and next(ticks) == moment:
                raise KeyboardInterrupt

        runtime = AgentRuntime(Script([adding(str(moment))]), real)
        sys.setprofile(interrupt)
        try:
            runtime.run("")
            break
        except KeyboardInterrupt:
            assert other.holder() is None
            assert len(items(other)) == len(other.history()) == other.inspect().revision
        finally:
            sys.setprofile(None)
    assert 0 < len(items(other)) < moment


def test_ctrl_c_does_not_wait_for_a_heartbeat_that_hangs(path):
    with open_core(path) as real:
        core, beating, release = Tapped(real), threading.Event(), threading.Event()
        core.before["heartbeat"] = lambda: beating.set() or wait(release) or raising(Refusal("late"))()
        core.before["execute_command"] = lambda: wait(beating) or raising(KeyboardInterrupt())()
        failing_run(core, KeyboardInterrupt, heartbeat_seconds=0.001)
        assert real.holder() is None
        release.set()
