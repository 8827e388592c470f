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

import cv2

from parttrack_cli import config
from parttrack_cli.errors import InputError, RunError, foreign_code
from parttrack_cli.evaluation.running import tracking
from parttrack_cli.evaluation.running.frames import ReadAhead
from parttrack_cli.evaluation.running.jobs import Conditions, Job, Outcome, TrackerSpec
from parttrack_cli.evaluation.running.supervisor import Supervisor
from parttrack_cli.evaluation.running.tracking import Progress

Outcomes = Generator[Outcome, None, None]  # In the order of finishing. More jobs may be queued after each.
Executor = Callable[["JobQueue", Progress], Outcomes]


def cores() -> int:
    """Those that this process may use, which under SLURM or taskset is not all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class JobQueue:
    """Waiting jobs, in groups that are best run by one worker: a heavy tracker's, or light ones on one clip."""

    def __init__(self) -> None:
        self.frames = 0  # Of all the jobs that were ever added.
        self._groups: dict[str, deque[Job]] = {}
        self._begun: set[str] = set()

    def add(self, jobs: list[Job]) -> None:
        # Each seed needs a load of its own. The longest go first, so that no core is left with one at the end.
        for job in sorted(jobs, key=lambda job: (job.repeat.seed, -job.frames)):
            self._groups.setdefault(_group(job), deque()).append(job)
            self.frames += job.frames

    def drop(self, tracker: TrackerSpec) -> None:
        self._groups = {
            name: deque(job for job in jobs if job.tracker is not tracker)
            for name, jobs in self._groups.items()
        }

    def take(self, last: Job | None = None) -> Job | None:
        """Give a worker a job of its `last` job's group, or else of an untouched one, or else of the largest."""

        def rank(name: str) -> tuple[bool, int]:
            jobs, is_untouched = self._groups[name], name not in self._begun
            return is_untouched, (
                sys.maxsize if jobs[0].tracker.heavy else jobs[0].frames
            ) if is_untouched else len(jobs)

        name = (
            _group(last)
            if last and self.has_more(last)
            else max(filter(self._groups.get, self._groups), key=rank, default="")
        )
        self._begun.add(name)
        return self._groups[name].popleft() if name else None

    def has_more(self, job: Job) -> bool:
        return bool(self._groups.get(_group(job)))


def _group(job: Job) -> str:
    return f"tracker {job.tracker.label}" if job.tracker.heavy else f"sequence {job.source.key}"


def on_workers(queue: JobQueue, progress: Progress, *, conditions: Conditions, count: int) -> Outcomes:
    """In worker processes on this machine, up to `count` at a time."""
    supervisors = [Supervisor(conditions, number) for number in range(count)]
    idle: list[tuple[Supervisor, Job | None]] = [(supervisor, None) for supervisor in reversed(supervisors)]
    running: dict[Future[Outcome], Supervisor] = {}
    with ExitStack() as stack:
        for supervisor in supervisors:
            stack.callback(supervisor.close)
        threads = stack.enter_context(ThreadPoolExecutor(count))
        for supervisor in supervisors:
            stack.callback(supervisor.stop.set)
        while True:
            # The worker that ended last chooses first, so a tracker's next job finds it loaded.
            while idle and (job := queue.take(idle[-1][1])):
                supervisor, _ = idle.pop()
                running[threads.submit(supervisor.perform, job, progress, queue.has_more(job))] = supervisor
            if not running:
                return
            future = wait(running, return_when=FIRST_COMPLETED).done.pop()
            idle.append((running.pop(future), future.result().job))
            yield future.result()


def in_process(queue: JobQueue, progress: Progress, *, conditions: Conditions, debug: bool) -> Outcomes:
    """One tracker's single run in this process, which spares the start of a second one.

    With `debug`, the tracker has the terminal for its prints, tracebacks and breakpoints.
    """
    tracker = None
    while job := queue.take():
        outcome = Outcome(job)
        # Without a core of its own, the decoding would count towards the tracker's time.
        reading = (
            job.reading(ReadAhead(job.sequence.frames)) if cores() > conditions.threads and not debug else job
        )
        try:
            with config.environment(**conditions.variables(0)), redirect_stdout(sys.stderr), foreign_code():
                tracker = tracker or job.tracker.create(job.repeat.seed)
                outcome.loaded = job.tracker.describe(tracker)
                if job.limit != 0:
                    with closing(tracker), limited_threads(conditions.threads):
                        outcome.run = tracking.track(
                            reading,
                            outcome.loaded.setup,
                            tracker,
                            (lambda frames: None) if debug else progress,
                        )
        except (InputError, RunError) as error:
            outcome.error = error
            outcome.log = (
                "".join(traceback.format_exception(error.__cause__)).encode() if error.__cause__ else b""
            )
            if debug:
                print(outcome.log.decode(), file=sys.stderr)
        yield outcome


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Within the block, for OpenCV and for the OpenMP and BLAS libraries that are loaded already."""
    from threadpoolctl import threadpool_limits

    before = cv2.getNumThreads()
    cv2.setNumThreads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        cv2.setNumThreads(before)


def on_dask(queue: JobQueue, progress: Progress, *, conditions: Conditions, scheduler: str) -> Outcomes:
    """Workers need the same installation, and the frames at the same paths. Only this process stores."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler at {scheduler}: {error}") from None

    def release() -> None:
        with suppress(Exception):  # The cluster may be gone.
            client.run(_release, client.id)

    finished, jobs, order = distributed.as_completed(loop=client.loop), {}, itertools.count()
    with client, ExitStack() as stack:
        stack.callback(release)
        while True:
            # Dask starts jobs in this order, and gives those of a worker that dies to the others.
            job = None
            while job := queue.take(job):
                future = client.submit(_remote, job, conditions, client.id, pure=False, priority=-next(order))
                jobs[future] = job
                finished.add(future)
            if not jobs:
                return
            job = jobs.pop(future := next(finished))
            progress(job.frames)
            try:
                outcome = replace(future.result(), job=job)
            except Exception as error:  # Dask's own, such as KilledWorker
                outcome = Outcome(job, error=RunError(" ".join(f"{type(error).__name__}: {error}".split())))
            yield outcome


_supervisors: dict[tuple[str, int], Supervisor] = {}  # on a Dask worker, by client and thread


def _remote(job: Job, conditions: Conditions, client: str) -> Outcome:
    key = client, threading.get_ident()
    for other in [one for one in list(_supervisors) if one[1] == key[1] and one != key]:
        _supervisors.pop(other).close()
    if key not in _supervisors:
        _supervisors[key] = Supervisor(conditions)
    return _supervisors[key].perform(job, lambda frames: None)


def _release(client: str) -> None:
    """End the client's workers, which may hold a GPU."""
    for key in [one for one in list(_supervisors) if one[0] == client]:
        _supervisors.pop(key).close()
