"""Runs the jobs that have no stored run yet, and stores each as it ends."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field

from parttrack_cli.evaluation.records import Run
from parttrack_cli.evaluation.running.executors import Outcomes, Progress
from parttrack_cli.evaluation.running.jobs import Job
from parttrack_cli.evaluation.store import Damaged, Store, load
from parttrack_cli.progress import progress_bar


@dataclass
class Tally:
    tracked: int = 0
    reused: int = 0
    failures: list[str] = field(default_factory=list)


def run_jobs(jobs: list[Job], store: Store, execute: Callable[[list[Job], Progress], Outcomes]) -> Tally:
    pending = [job for job in jobs if not _is_stored(job, store)]
    tally = Tally(reused=len(jobs) - len(pending))
    if not pending:
        return tally
    pending.sort(key=lambda job: -job.frames)  # so that no core is left with a long job at the end
    bar = progress_bar(sum(job.frames for job in pending), f"{len(pending)} runs")
    with bar, closing(execute(pending, bar.update)) as outcomes:
        for job, outcome in outcomes:
            if isinstance(outcome, Exception):
                tally.failures.append(f"{job}: {outcome}")
                bar.set_postfix(failed=len(tally.failures))
            else:
                keep(outcome, store)
                tally.tracked += 1
    return tally


def keep(run: Run, store: Store) -> None:
    store.save(run)
    if run.protocol == "ope":
        store.save_boxes(run)


def _is_stored(job: Job, store: Store) -> bool:
    try:
        run = load(store.path(job.setup.label, job.source.key, job.protocol, job.variant), Run)
    except (FileNotFoundError, Damaged):
        return False
    done = job.is_done_by(run)
    if done and run.protocol == "ope":
        store.save_boxes(run)  # in case we were killed between the two files
    return done
