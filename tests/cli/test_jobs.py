"""Several jobs at once: in local processes, and on a real Dask cluster on this machine."""

import signal
import socket
import subprocess
from contextlib import contextmanager
from threading import Event

import psutil
import pytest
from checking_rig import COMMAND, COUNTER, everypath, objects, refusal, until

from everypath.cli.exits import UsageError
from everypath.cli.jobs import Job
from everypath.cli.targets import Recipe
from everypath.cli.worker import Order, run_apart

THREE = ["--set=top=5000", "--set=gate=gate", "--set=bad=4000", "--set=bad=-1", "--set=bad=4500"]


@pytest.fixture
def project(tmp_path):
    (tmp_path / "counter.py").write_text(COUNTER)
    return tmp_path


@contextmanager
def checking(project, *options):
    """The three jobs crawl until the file `gate` exists."""
    command = [*COMMAND, "check", "counter.py", "--json", *THREE, *options]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            (project / "gate").touch()
            child.kill()


def searching(project, count, but=None):
    """Wait for so many processes to have begun a search."""

    def found():
        pids = {int(path.stem.partition("-")[2]) for path in project.glob("gate-*.pid")} - {but}
        return len(pids) >= count and pids

    return [psutil.Process(pid) for pid in until(found)]


def gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def finish(project, child):
    (project / "gate").touch()
    lines = objects(child.communicate()[0])
    assert [(line["verdict"], line["states"]) for line in lines] == [("fail", 4002), ("pass", 5001), ("fail", 4502)]
    assert child.returncode == 1


def test_slow_jobs_run_side_by_side_and_one_that_is_killed_is_done_again(project):
    with checking(project, "--jobs=2") as child:
        (other,) = searching(project, 1, but=child.pid)
        other.kill()
        finish(project, child)


def test_a_process_takes_one_job_after_another(project):
    (project / "counter.py").write_text(COUNTER + 'Path(f"imported-{os.getpid()}").touch()')
    with checking(project, "--jobs=2", "--set=bad=-2", "--set=bad=-3", "--set=bad=-4") as child:
        searching(project, 1, but=child.pid)
        (project / "gate").touch()
        assert [line["verdict"] for line in objects(child.communicate()[0])] == ["fail", "pass", "fail"] + ["pass"] * 3
    assert len(list(project.glob("imported-*"))) in (2, 3)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_no_process_outlives_the_command(project, stop, code):
    with checking(project, "--jobs=3") as child:
        others = searching(project, 2, but=child.pid)
        child.send_signal(stop)
        output, errors = child.communicate()
        assert (child.returncode, output, "Traceback" in errors) == (code, "", False)
        assert stop != signal.SIGINT or "stopped (0 of 3 done" in errors
        until(lambda: all(map(gone, others)))


def test_a_job_whose_process_always_dies_is_incomplete(project):
    (project / "dies.py").write_text(
        COUNTER.replace("    spec = Spec(name)", "    spec = Spec(name)\n    os.getppid() == PARENT or os._exit(0)")
        + f"PARENT = {psutil.Process().pid}"
    )
    done = everypath(
        *["check", "dies.py", "--json", "--jobs=2", "--set=gate=g", "--set=top=30", "--set=top=1"], cwd=project
    )
    assert [(line["verdict"], line["cut_short"]) for line in objects(done.stdout)] == [
        ("pass", ""),
        ("incomplete", "its process exited with code 0"),
    ]
    assert done.returncode == 3


def test_a_worker_with_other_files_is_refused(project):
    with pytest.raises(UsageError, match="another version of 'counter"):
        run_apart(Order(Job(Recipe("counter.py:counter", {}, 0)), str(project), "another digest"), Event())


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=str(tmp_path_factory.mktemp("dask")),
    ) as made:
        yield made


def test_a_cluster_finishes_the_jobs_of_a_worker_that_is_killed(project, cluster):
    with checking(project, "--cluster", cluster.scheduler_address) as child:
        job = searching(project, 2)[0]
        worker = job.parent()
        assert worker.pid in [nanny.pid for nanny in cluster.workers.values()]
        worker.kill()
        until(lambda: gone(job))
        finish(project, child)


def test_a_cluster_checks_the_file_as_it_is_now(project, cluster):
    arguments = ["check", "counter.py", "--cluster", cluster.scheduler_address, "--walks=2", "--seed=1", "--seed=2"]
    assert everypath(*arguments, cwd=project).stdout.endswith("2 checked: 2 incomplete\n")
    (project / "counter.py").write_text(COUNTER.replace("bad: int = -1", "bad: int = 2"))
    assert everypath(*arguments, cwd=project).stdout.endswith("2 checked: 2 fail\n")


def test_ctrl_c_ends_the_jobs_on_a_cluster(project, cluster):
    with checking(project, "--cluster", cluster.scheduler_address) as child:
        jobs = searching(project, 1)
        child.send_signal(signal.SIGINT)
        assert child.wait() == 130
        until(lambda: all(map(gone, jobs)))


def test_a_scheduler_that_does_not_answer_gets_one_line(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        environment = psutil.Process().environ() | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.2s"}
        done = everypath("check", "counter.py", "--cluster", address, cwd=project, env=environment)
    assert f"cannot reach the Dask scheduler at {address}" in refusal(done)
