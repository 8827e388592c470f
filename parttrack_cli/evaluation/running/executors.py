"""Runs jobs side by side, on this machine's cores or on Dask workers. Either way each is isolated."""

import os
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from pathlib import Path

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.records import Run
from parttrack_cli.evaluation.running.isolation import isolated
from parttrack_cli.evaluation.running.jobs import Job, perform

Progress = Callable[[int], object]  # is told of frames tracked
Outcomes = Generator[tuple[Job, Run | Exception], None, None]  # in the order of finishing


def cores() -> int:
    """Those that this process may use, which under SLURM or taskset is not all."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_cores(jobs: list[Job], progress: Progress, *, workers: int, timeout: float) -> Outcomes:
    stop = threading.Event()
    pool = ThreadPoolExecutor(workers)
    try:
        futures: dict[Future[Run], Job] = {
            pool.submit(isolated, perform, job, timeout=timeout, progress=progress, stop=stop): job
            for job in jobs
        }
        for future in as_completed(futures):
            try:
                yield futures[future], future.result()
            except (InputError, RunError) as error:
                yield futures[future], error
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def on_dask(jobs: list[Job], progress: Progress, *, scheduler: str, timeout: float) -> Outcomes:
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
        # Dask gives the jobs of a worker that dies to the others.
        futures = {client.submit(_remote, job, timeout, str(Path.cwd()), pure=False): job for job in jobs}
        for future in distributed.as_completed(futures, loop=client.loop):
            job = futures.pop(future)
            progress(job.frames)
            try:
                outcome = future.result()
            except Exception as error:  # ours, or Dask's own, such as KilledWorker
                outcome = RunError(" ".join(f"{type(error).__name__}: {error}".split()))
            yield job, outcome


def _remote(job: Job, timeout: float, folder: str) -> Run | Exception:
    try:
        return isolated(perform, job, timeout=timeout, folder=folder if Path(folder).is_dir() else None)
    except (InputError, RunError) as error:
        return error
