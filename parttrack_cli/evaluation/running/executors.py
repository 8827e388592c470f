"""Runs jobs: side by side on this machine, on Dask workers, or one by one in this process."""

import itertools
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
from threadpoolctl import threadpool_limits

from parttrack_cli import config
from parttrack_cli.errors import InputError, RunError, foreign_code
from parttrack_cli.evaluation.running import tracking
from parttrack_cli.evaluation.running.plan import Job, Outcome, Progress, RunOptions, TrackerSpec
from parttrack_cli.evaluation.running.supervisor import Supervisor

Outcomes = Generator[Outcome, None, None]  # In the order of finishing. More jobs may be queued after each.
Executor = Callable[["JobQueue", Progress, RunOptions], Outcomes]


def cores() -> int:
    """Count the cores that this process may use, which under SLURM or taskset is not all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class JobQueue:
    """Waiting jobs, in groups that suit one worker since they share a loaded tracker or decoded frames."""

    def __init__(self) -> None:
        self.frames = 0  # Of all the jobs that were ever added.
        self.loads_models = False  # Whether any of them is not self-contained.
        self._groups: dict[str, deque[Job]] = {}

    def add(self, jobs: list[Job]) -> None:
        # Each seed needs a load of its own. The longest go first, so that no core has one left at the end.
        for job in sorted(jobs, key=lambda job: (job.repeat.seed, -job.frames)):
            self._groups.setdefault(_group_of(job), deque()).append(job)
            self.frames += job.frames
            self.loads_models |= not job.tracker.is_self_contained

    def drop(self, tracker: TrackerSpec) -> None:
        for group, jobs in self._groups.items():
            self._groups[group] = deque(job for job in jobs if job.tracker is not tracker)

    def take(self, last: Job | None = None) -> Job | None:
        """Give a job of the `last` one's group, or else of the group that has waited longest."""
        for group in itertools.chain([_group_of(last)] if last else [], self._groups):
            if self._groups[group]:
                jobs = self._groups[group] = self._groups.pop(group)  # The group moves to the back.
                jobs[0].shares_frames = jobs[0].tracker.is_self_contained and len(jobs) > 1
                return jobs.popleft()
        return None


def _group_of(job: Job) -> str:
    return f"sequence {job.record.key}" if job.tracker.is_self_contained else f"tracker {job.tracker.label}"


def on_workers(queue: JobQueue, progress: Progress, options: RunOptions) -> Outcomes:
    """Run the jobs in worker processes on this machine."""
    cores_each = options.threads if queue.loads_models else 1  # Our own code hardly uses a second thread.
    count = options.jobs or len(options.gpus) or max(cores() // cores_each, 1)
    supervisors = [Supervisor(options, number) for number in range(count)]
    idle: list[tuple[Supervisor, Job | None]] = [(supervisor, None) for supervisor in reversed(supervisors)]
    running: dict[Future[Outcome], Supervisor] = {}
    threads = ThreadPoolExecutor(count)
    try:
        while True:
            # The worker that ended last chooses first, so a tracker's next job finds it loaded.
            while idle and (job := queue.take(last=idle[-1][1])):
                supervisor, _ = idle.pop()
                running[threads.submit(supervisor.perform, job, progress)] = supervisor
            if not running:
                return
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            idle.append((running.pop(future), future.result().job))
            yield future.result()
    finally:
        for supervisor in supervisors:
            supervisor.stop.set()
        threads.shutdown()
        for supervisor in supervisors:
            supervisor.close()


def in_process(queue: JobQueue, progress: Progress, options: RunOptions, debug: bool) -> Outcomes:
    """Make one tracker's single run in this process, which spares the start of a second one.

    With `debug`, the tracker has the terminal for its prints, tracebacks and breakpoints.
    """
    tracker, progress = None, (lambda frames: None) if debug else progress
    while job := queue.take():
        outcome = Outcome(job)
        job.reads_ahead = cores() > options.threads  # Otherwise decoding would count as tracking time.
        try:
            with config.environment(**options.variables()), redirect_stdout(sys.stderr), foreign_code():
                tracker = tracker or job.tracker.create(job.repeat.seed)
                outcome.loaded = job.tracker.describe(tracker)
                if job.limit != 0:
                    with closing(tracker), limited_threads(options.threads):
                        outcome.run = tracking.track(job, outcome.loaded.setup, tracker, progress)
        except (InputError, RunError) as error:
            trace = "".join(traceback.format_exception(error.__cause__)) if error.__cause__ else ""
            outcome.error, outcome.log = error, trace.encode()
            sys.stderr.write(trace if debug else "")
        yield outcome


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Limit the threads of OpenCV, and of the OpenMP and BLAS libraries that are loaded already."""
    with threadpool_limits(count), ExitStack() as stack:
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(count)
        yield


def on_dask(queue: JobQueue, progress: Progress, options: RunOptions) -> Outcomes:
    """Run the jobs on Dask workers, which need the same installation, and the frames at the same paths."""
    try:
        import distributed

        client = distributed.Client(options.scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed") from None
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler at {options.scheduler}: {error}") from None
    perform = partial(_on_dask, options, Path.cwd(), client.id)
    finished, jobs, order = distributed.as_completed(loop=client.loop), {}, itertools.count(0, -1)
    try:
        while True:
            job = None
            while job := queue.take(job):  # Dask starts them in this order, and moves those of a dead worker.
                future = client.submit(perform, job, pure=False, priority=next(order))
                jobs[future] = job
                finished.add(future)
            if not jobs:
                return
            future = next(finished)
            job = jobs.pop(future)
            progress(job.frames)
            try:
                yield replace(future.result(), job=job)
            except Exception as error:  # It is one of Dask's own, such as KilledWorker.
                yield Outcome(job, error=RunError(" ".join(f"{type(error).__name__}: {error}".split())))
    finally:
        with client, suppress(Exception):  # The cluster may be gone.
            client.run(_close_supervisors, client.id)


_supervisors: dict[int, tuple[str, Supervisor]] = {}  # Each thread of a Dask worker has one, for one client.


def _on_dask(options: RunOptions, folder: Path, client: str, job: Job) -> Outcome:
    thread = threading.get_ident()
    if thread in _supervisors and _supervisors[thread][0] != client:
        _supervisors.pop(thread)[1].close()
    new = Supervisor(options, folder=folder if folder.is_dir() else None)
    return _supervisors.setdefault(thread, (client, new))[1].perform(job)


def _close_supervisors(client: str) -> None:
    """End a client's worker processes, since they may hold a GPU."""
    for thread, (owner, _) in list(_supervisors.items()):
        if owner == client:
            _supervisors.pop(thread)[1].close()
