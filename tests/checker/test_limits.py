"""A search that cannot finish stops cleanly, and never as a pass."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from small_specs import counter, verdicts

from everypath import Spec, check
from everypath.checker import limits, liveness, native, object_code, strategy
from everypath.checker import verdicts as judging

ENDLESS = """
import sys
from small_specs import counter
from everypath import Spec, check

spec = Spec("endless")
parts = [spec.add(counter(f"counter {number}")) for number in range(int(sys.argv[1]))]
spec.always(parts[0], name="any")(lambda state: True)
if sys.argv[2] == "live":
    spec.eventually(parts[0], name="some")(lambda state: state.value)
"""


def endless(parts, live=False):
    spec = Spec("endless")
    first, *_ = [spec.add(counter(f"counter {number}")) for number in range(parts)]
    spec.sometimes(first, name="starts")(lambda state: state.value == 1)
    if live:
        spec.infinitely_often(first, name="even")(lambda state: state.value % 2 == 0)
    return spec


def python(code, *arguments, **options):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.Popen([sys.executable, "-c", code, *arguments], env=environment, text=True, **options)


@pytest.mark.parametrize("parts", [1, 5])
@pytest.mark.parametrize(
    ("limit", "cause"), [({"max_states": 5000}, "limit of 5,000 states"), ({"max_seconds": 0.1}, "limit of 0.1 s")]
)
def test_a_limit_leaves_only_what_was_seen_decided(parts, limit, cause):
    result = check(endless(parts), **limit)
    assert result.verdict == verdicts(result)["no deadlock"] == "incomplete"
    assert cause in result.cut_short
    assert not result.unfired
    assert "max_seconds" in limit or verdicts(result)["starts"] == "pass"


@pytest.mark.usefixtures("each_search")
@pytest.mark.parametrize(("limit", "verdict"), [(9, "incomplete"), (10, "pass")])
def test_the_limit_on_states_is_exact(limit, verdict):
    spec = Spec("ten")
    spec.add(counter("counter", 9))
    assert check(spec, max_states=limit).verdict == verdict


@pytest.mark.parametrize(("parts", "kind"), [(1, "safe"), (5, "safe"), (5, "live")])
def test_by_default_memory_is_limited_to_what_the_machine_has_free(parts, kind):
    """In a process of its own, which has no freed memory to use again."""
    code = f"""{ENDLESS}
from everypath.checker import limits
limits.free_memory = lambda: 50 * 2**20
print(check(spec, reduce=False).cut_short)"""
    with python(code, str(parts), kind, stdout=subprocess.PIPE) as child:
        assert child.communicate()[0] == "it reached the limit of 40 MiB of memory\n"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces it")
def test_a_limit_on_address_space_ends_a_search_cleanly():
    code = f"""{ENDLESS}
import psutil, resource
check(spec, reduce=False, max_states=5000)
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 100 * 2**20,) * 2)
print(check(spec, reduce=False).cut_short)"""
    with python(code, "5", "safe", stdout=subprocess.PIPE) as child:
        assert "memory" in child.communicate()[0]


def test_a_control_groups_limit_counts_without_its_cache(tmp_path):
    (tmp_path / "cgroup").write_text("0::/outer/inner\n")
    for folder, limit in (("outer", "1000"), ("outer/inner", "max")):
        (tmp_path / folder).mkdir()
        for name, text in (("max", limit), ("current", "700"), ("stat", "anon 500\ninactive_file 200\n")):
            (tmp_path / folder / f"memory.{name}").write_text(text)
    assert list(limits.cgroup_room(tmp_path / "cgroup", tmp_path)) == [500]


def test_a_limit_reached_while_judging_liveness_leaves_safety_decided(monkeypatch):
    def no_room(*_):
        raise limits.CutShort("no room")

    monkeypatch.setattr(liveness, "zeros", no_room)
    spec = Spec("late")
    spec.eventually(spec.add(counter("counter", 2)), name="done")(lambda state: True)
    result = check(spec)
    assert (result.verdict, result.cut_short) == ("incomplete", "no room")
    assert verdicts(result) == {"done": "incomplete", "no deadlock": "pass", "no handler fails": "pass"}


@pytest.mark.parametrize("limit", [{"max_states": 0}, {"max_seconds": float("nan")}, {"max_memory": True}])
def test_a_limit_must_be_positive(limit):
    with pytest.raises(ValueError, match="must be more than 0"):
        check(endless(1), **limit)


@pytest.mark.parametrize("parts", [1, 5])
def test_progress_is_reported_and_may_stop_the_search(parts):
    reports = []

    def report(progress):
        reports.append(progress)
        if progress.states > 20_000 and len(reports) > 1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        check(endless(parts), reduce=False, progress=report)
    assert reports[-1].seconds > reports[0].seconds
    assert reports[-1].depth > 0 < reports[-1].memory


def test_ctrl_c_stops_the_compiled_search():
    code = ENDLESS + "check(spec, reduce=False, progress=lambda now: now.states > 100_000 and print(flush=True))"
    with python(code, "5", "safe", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate()[1]


def test_a_part_that_holds_most_of_the_state_is_named(monkeypatch):
    monkeypatch.setattr(judging, "_MANY", 50)
    spec = Spec("lopsided")
    spec.add(counter("small", 1))
    spec.add(counter("large", 99))
    (warning,) = check(spec).warnings
    assert "large has 100 local states" in warning


def test_compiled_code_is_kept_wherever_it_can_be_and_never_used_if_damaged(tmp_path):
    (tmp_path / "file").touch()
    unwritable, path = tmp_path / "file" / "cache" / "code", tmp_path / "cache" / "code"
    object_code.keep(b"code", [unwritable, path])
    assert (object_code.kept([unwritable, path]), os.listdir(path.parent)) == (b"code", ["code"])
    path.write_bytes(path.read_bytes()[:-1])
    assert object_code.kept([unwritable, path]) is None


@pytest.fixture
def cold(tmp_path, monkeypatch):
    """No kernels yet. The test writes what stands in for numba to the file that this returns."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(native, "cache_paths", lambda identity: [tmp_path / "code"])
    for name, value in (("_engine", None), ("_compiler", None), ("problem", "")):
        monkeypatch.setattr(native, name, value)
    yield tmp_path / "numba.py"
    native.stop_compiling()


def test_a_broken_numba_leaves_the_plain_search_and_says_so(cold, monkeypatch):
    cold.write_text("raise ImportError('it needs another NumPy')")
    monkeypatch.setattr(strategy, "COMPILE_FROM", 0)
    monkeypatch.setattr(judging, "_MANY", 1000)
    result = check(endless(5), reduce=False, max_states=5000)
    assert result.states > 5000
    assert result.warnings[0].endswith("could not be compiled: ImportError: it needs another NumPy")


def test_a_small_search_does_not_wait_for_the_compiler_and_ctrl_c_ends_that(cold):
    def interrupt(progress):
        if progress.states > 5000:
            raise KeyboardInterrupt

    cold.write_text("import time; time.sleep(60)")
    result = check(endless(5), reduce=False, max_states=5000)
    compiler = native._compiler._process
    assert (result.cut_short, compiler.poll()) == ("it reached the limit of 5,000 states", None)
    with pytest.raises(KeyboardInterrupt):
        check(endless(5), reduce=False, progress=interrupt)
    assert compiler.poll() is not None


def test_a_search_never_imports_numba_itself():
    code = ENDLESS + "check(spec, reduce=False, max_states=5000)\nprint({'llvmlite', 'numba'} & set(sys.modules))"
    with python(code, "5", "safe", stdout=subprocess.PIPE) as child:
        assert child.communicate()[0] == "{'llvmlite'}\n"
