"""Runs jobs: side by side on this machine, on Dask workers, or one by one in this process."""

import math
import os
import queue
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from dataclasses import replace

import cv2
import msgspec

from parttrack_cli import config
from parttrack_cli.errors import InputError, RunError, foreign_code
from parttrack_cli.evaluation.running import tracking
from parttrack_cli.evaluation.running.dependencies import UNKNOWN
from parttrack_cli.evaluation.running.frames import ReadAhead
from parttrack_cli.evaluation.running.jobs import Conditions, Job, Outcome
from parttrack_cli.evaluation.running.supervisor import Supervisor
from parttrack_cli.evaluation.running.tracking import Progress
from parttrack_cli.evaluation.storage.records import Setup

Outcomes = Generator[Outcome, None, None]  # in the order of finishing
Executor = Callable[[list[Job], Progress], Outcomes]


def cores() -> int:
    """Those that this process may use, which under SLURM or taskset is not all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _grouped(jobs: list[Job]) -> dict[str, deque[Job]]:
    """Jobs that are best run by one worker: a heavy tracker's, or the light ones on one sequence.

    The longest go first, so that no core is left with a long job at the end. A heavy tracker's go repeat by
    repeat, since each seed needs a load of its own.
    """
    groups: dict[str, deque[Job]] = {}
    for job in sorted(jobs, key=lambda job: (job.number if job.tracker.heavy else math.inf, -job.frames)):
        groups.setdefault(_group(job), deque()).append(job)
    return groups


class _Queue:
    """A worker stays with its group, then takes an untouched one, and at last helps with the largest."""

    def __init__(self, jobs: list[Job]) -> None:
        self._groups = _grouped(jobs)
        self._untouched = deque(self._groups)
        self._setups: dict[str, Setup | None] = {}
        self._lock = threading.Lock()

    def take(self, last: Outcome | None) -> tuple[Job, bool] | None:
        """The job to follow the `last` one of a worker, and whether its group has more."""
        with self._lock:
            name = _group(last.job) if last else ""
            if last and last.job.tracker.heavy:
                self._setups.setdefault(name, last.setup)
                if not last.setup:  # it cannot be loaded
                    self._groups[name].clear()
            if not self._groups.get(name):
                groups = self._groups
                name = (
                    self._untouched.popleft()
                    if self._untouched
                    else max(groups, key=lambda n: len(groups[n]))
                )
            if not self._groups[name]:
                return None
            job = self._groups[name].popleft()
            if name in self._setups:
                job = replace(job, setup=self._setups[name])
            return job, bool(self._groups[name])


def _group(job: Job) -> str:
    return f"tracker {job.tracker.label}" if job.tracker.heavy else f"sequence {job.source.key}"


def on_workers(jobs: list[Job], progress: Progress, *, conditions: Conditions, count: int) -> Outcomes:
    """In worker processes on this machine, up to `count` at a time."""
    waiting, done = _Queue(jobs), queue.SimpleQueue[Outcome | int | BaseException | None]()

    def serve(supervisor: Supervisor) -> None:
        outcome = None
        try:
            with closing(supervisor):
                while not supervisor.stop.is_set() and (taken := waiting.take(outcome)):
                    done.put(outcome := supervisor.perform(taken[0], done.put, again=taken[1]))
            done.put(None)
        except BaseException as error:
            done.put(error)

    supervisors = [Supervisor(conditions, number) for number in range(min(count, len(jobs)))]
    threads = [threading.Thread(target=serve, args=(supervisor,), daemon=True) for supervisor in supervisors]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            while (item := done.get()) is not None:
                if isinstance(item, BaseException):
                    raise item
                if isinstance(item, int):
                    progress(item)
                else:
                    yield item
    finally:
        for supervisor in supervisors:
            supervisor.stop.set()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


def alone(job: Job, progress: Progress, conditions: Conditions, isolate: bool) -> Outcome:
    """One job. Without `isolate` it runs in this process, which spares the start of a second one."""
    if isolate:
        with closing(Supervisor(conditions)) as supervisor:
            return supervisor.perform(job, progress)
    if cores() > conditions.threads:  # or the decoding would count towards the tracker's time
        job = job.reading(ReadAhead(job.sequence.frames))
    try:
        with foreign_code():
            return _here(job, progress, conditions)
    except RunError as error:
        return Outcome(
            job, error=error, log="".join(traceback.format_exception(error.__cause__ or error)).encode()
        )


def debugged(job: Job, conditions: Conditions) -> Outcome:
    """In this process, with the terminal. Nothing records what it reads, so the run is never reused."""
    with config.environment(**conditions.variables(0)), redirect_stdout(sys.stderr), foreign_code():
        try:
            outcome = _here(job, lambda frames: None, conditions)
        except Exception:
            traceback.print_exc()
            raise
    assert outcome.run
    outcome.run = msgspec.structs.replace(outcome.run, dependencies={f"{UNKNOWN}it was debugged": ""})
    return outcome


def _here(job: Job, progress: Progress, conditions: Conditions) -> Outcome:
    with closing(job.tracker.create(job.first_seed)) as tracker, limited_threads(conditions.threads):
        setup = job.tracker.describe(tracker)
        return Outcome(job, setup, tracking.track(job, setup, tracker, progress))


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


def on_dask(jobs: list[Job], progress: Progress, *, conditions: Conditions, scheduler: str) -> Outcomes:
    """Workers need the same installation, and the frames at the same paths. Only this process stores."""
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install distributed") from None
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler at {scheduler}: {error}") from None
    with client:
        # Dask starts jobs in this order, and gives those of a worker that dies to the others.
        ordered = [job for group in _grouped(jobs).values() for job in group]
        futures = {
            client.submit(_remote, job, conditions, client.id, pure=False, priority=-place): job
            for place, job in enumerate(ordered)
        }
        try:
            for future in distributed.as_completed(futures, loop=client.loop):
                job = futures.pop(future)
                progress(job.frames)
                try:
                    yield replace(future.result(), job=job)
                except Exception as error:  # Dask's own, such as KilledWorker
                    message = " ".join(f"{type(error).__name__}: {error}".split())
                    yield Outcome(job, job.setup, error=RunError(message))
        finally:
            with suppress(Exception):  # the cluster may be gone
                client.run(_release, client.id)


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
