"""Where jobs run: in this process, in others or on a cluster."""

import argparse
import os
from collections.abc import Generator, Sequence
from functools import partial

from everypath.checker.result import Result
from everypath.checker.spec import Spec
from everypath.cli.jobs import Job
from everypath.cli.status import StatusLine
lazy from everypath.cli.executors import run_locally, run_on_cluster


def run_jobs(work: Sequence[tuple[Job, Spec]], args: argparse.Namespace, status: StatusLine) -> Generator[Result]:
    """The results, in the order of `work`. `args` has `jobs` and `cluster`."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    workers = min(args.jobs or cpus, len(work))
    if args.cluster is None and workers == 1:
        for index, (job, spec) in enumerate(work):
            yield job.run(spec, partial(status.show, index))
            status.finish(index)
        return
    yield from (
        run_locally(work, workers, status) if args.cluster is None else run_on_cluster(work, args.cluster, status)
    )
