"""Doing several jobs at once, on this machine or on a Dask cluster. Results come in the order of the jobs."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from functools import partial

from everypath.checker.findings import Findings
from everypath.checker.limits import Progress, free_memory
from everypath.checker.result import Result
from everypath.checker.spec import Spec
from everypath.checker.values import printable
from everypath.checker.verdicts import judge
from everypath.cli.exits import UsageError
from everypath.cli.jobs import Job
from everypath.cli.status import StatusLine
from everypath.cli.worker import LostError, Order, Worker, digest, run_apart
from everypath.runtime.extras import install_command
from everypath.runtime.values import replace

type Work = Sequence[tuple[Job, Spec]]

_WORTH_A_PROCESS = 0.3
"""Until a job takes this many seconds, starting processes would cost more than it saves."""
_SHARE_OF_FREE_MEMORY = 0.8


def run_locally(work: Work, workers: int, status: StatusLine) -> Generator[Result]:
    """Jobs are done in this process until one proves slow. Those after it then start in other processes."""
    share = int(_SHARE_OF_FREE_MEMORY * free_memory() / workers) or 1
    jobs = [job if job.limits.memory else replace(job, limits=replace(job.limits, memory=share)) for job, _ in work]
    futures: dict[int, Future[Result]] = {}
    stop, idle = threading.Event(), threading.Event()
    pool = ThreadPoolExecutor(workers)
    crew = defaultdict[int, Worker](Worker)

    def run(index: int, order: Order) -> Result:
        return crew[threading.get_ident()].run(order, stop, partial(status.note, index))

    def start(index: int, job: Job) -> Future[Result]:
        return status.follow(index, pool.submit(run, index, Order(job, os.getcwd())))

    def report(index: int, progress: Progress) -> None:
        status.show(index, progress)
        if progress.seconds > _WORTH_A_PROCESS and not futures and index + 1 < len(jobs):
            pool.submit(idle.wait)  # This process is one of the workers.
            futures.update({later: start(later, jobs[later]) for later in range(index + 1, len(jobs))})

    def settle(future: Future[Result], spec: Spec) -> Result:
        return _await(future, spec, status, (LostError,))

    try:
        for index, (job, spec) in enumerate(work):
            if index in futures:
                result = settle(futures[index], spec)
            else:
                result = jobs[index].run(spec, partial(report, index))
                if futures:
                    idle.set()
            lost = index in futures and futures[index].exception()
            if lost or (jobs[index] is not job and result.cut_short.endswith("of memory")):
                # It may finish with the machine to itself, and a verdict must not depend on what ran beside it.
                _wait_until(lambda seconds: not wait(futures.values(), seconds).not_done, status)
                result = settle(start(index, job), spec)
            status.finish(index)
            yield result
    finally:
        stop.set()
        idle.set()
        pool.shutdown(cancel_futures=True)
        for worker in crew.values():
            worker.close()


def run_on_cluster(work: Work, address: str, status: StatusLine) -> Generator[Result]:
    """Dask gives the job of a worker that dies to another."""
    try:
        import distributed
    except ImportError:
        raise UsageError(f"--cluster needs Dask: {install_command('cluster')}") from None
    try:
        client = distributed.Client(address)
    except (OSError, ValueError, RuntimeError) as error:
        raise UsageError(printable(f"cannot reach the Dask scheduler at {address}: {error}")) from None
    with client:
        stop, executor = distributed.Event(), client.get_executor(pure=False)
        orders = [Order(job, os.getcwd(), digest(spec)) for job, spec in work]
        futures = [status.follow(index, executor.submit(run_apart, order, stop)) for index, order in enumerate(orders)]
        try:
            for future, (_, spec) in zip(futures, work, strict=True):
                yield _await(future, spec, status, (LostError, CancelledError, OSError, distributed.KilledWorker))
        finally:
            if not all(future.done() for future in futures):
                stop.set()


def _await(future: Future[Result], spec: Spec, status: StatusLine, lost: tuple[type[BaseException], ...]) -> Result:
    _wait_until(lambda seconds: future.done() or not wait([future], seconds).not_done, status)
    try:
        return future.result()
    except lost as error:
        cause = str(error) if isinstance(error, LostError) else f"the cluster lost it ({type(error).__name__})"
        return Result(spec.name, "incomplete", 0, 0, 0, tuple(judge(spec, Findings(), False)), None, (), (), "", cause)


def _wait_until(done_within: Callable[[float], bool], status: StatusLine) -> None:
    while not done_within(0.1):
        status.draw()
