"""Runs the jobs whose stored runs would not come out the same, and stores each as it ends."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from parttrack_cli import files
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.running import dependencies
from parttrack_cli.evaluation.running.dependencies import UNKNOWN
from parttrack_cli.evaluation.running.executors import Executor
from parttrack_cli.evaluation.running.jobs import Conditions, Job, Outcome
from parttrack_cli.evaluation.storage.records import Run, Setup, TrackerChoice
from parttrack_cli.evaluation.store import Store
from parttrack_cli.progress import progress_bar


class Failure(NamedTuple):
    what: str  # the run, or the tracker if it could not be loaded
    error: InputError | RunError  # its text ends with the path of the log, if there is one
    loading: bool


@dataclass
class Runner:
    """Carries out one command's jobs."""

    store: Store
    conditions: Conditions
    tracked: int = 0
    reused: int = 0
    failures: list[Failure] = field(default_factory=list)
    notes: dict[str, None] = field(default_factory=dict)  # a set, in order

    def __post_init__(self) -> None:
        self._state = cache(dependencies.state)
        self._common = cache(partial(dependencies.of_runner, hardware=self.conditions.hardware))
        # Stands for a state that cannot be known, so that such runs of two commands never share a mean.
        self._command = os.urandom(8).hex()
        self._setups: dict[str, Setup] = {}  # this and the next two by label
        self._repeats: dict[str, dict[int, Job]] = defaultdict(dict)
        self._outdated: dict[str, list[float]] = defaultdict(list)

    def pending(self, jobs: list[Job], force: bool = False) -> list[Job]:
        """The jobs that have no stored run to reuse. No heavy tracker is loaded to find that out."""
        pending = []
        for job in jobs:
            label = job.tracker.label
            self._repeats[label].setdefault(job.number, job)
            if job.setup:
                self._setups.setdefault(label, job.setup)
            stored = self._stored(job)
            current = None if force else next((run for run in stored if self._is_current(job, run)), None)
            self._outdated[label] += [run.created for run in stored if run is not current]
            if current:
                self._setups.setdefault(label, current.setup)
                self._save_boxes(current)  # in case we were killed between the two files
                self.reused += 1
            else:
                pending.append(job)
        return [replace(job, setup=job.setup or self._setups.get(job.tracker.label)) for job in pending]

    def choice(self, label: str) -> TrackerChoice:
        """Which of a tracker's stored runs answer the jobs. None do until it is known to load."""
        if not (setup := self._setups.get(label)):
            return TrackerChoice("", [])
        variants = [job.repeat(setup.deterministic).variant for job in self._repeats[label].values()]
        return TrackerChoice(setup.version, variants, self._outdated[label])

    def run(self, jobs: list[Job], execute: Executor, on_load: Callable[[], None] = lambda: None) -> None:
        """`on_load` is called whenever a `choice` has changed, before any run that it covers is stored."""
        if not jobs:
            return
        bar = progress_bar(sum(job.frames for job in jobs), f"{len(jobs)} runs")
        with bar, closing(execute(jobs, bar.update)) as outcomes:
            for outcome in outcomes:
                label = outcome.job.tracker.label
                known = self._setups.get(label)
                if outcome.setup and (not known or known.version != outcome.setup.version):
                    self._setups[label] = outcome.setup
                    on_load()
                if not self.keep(outcome):
                    bar.set_postfix(failed=len(self.failures), refresh=False)

    def keep(self, outcome: Outcome) -> Run | None:
        """Store a job's log, and its run or its failure."""
        job, log = outcome.job, self._save_log(outcome)
        self.notes |= dict.fromkeys(outcome.notes)
        if outcome.error:
            error = type(outcome.error)(f"{outcome.error}; see {log}") if log else outcome.error
            failure = Failure(_name(outcome), error, loading=not outcome.setup)
            if all(one.what != failure.what for one in self.failures):  # each worker fails to load it
                self.failures.append(failure)
            return None
        assert outcome.run
        found = outcome.run.dependencies or {}
        for reason in (name.removeprefix(UNKNOWN) for name in found if name.startswith(UNKNOWN)):
            self.notes[f"{job.tracker.label} will be tracked again each time, since {reason}."] = None
        hashed = {name: one or self._state(name) or self._command for name, one in found.items()}
        run = msgspec.structs.replace(
            outcome.run, dependencies=hashed | self._common(job.protocol, job.tracker.heavy)
        )
        self.store.save(run)
        self._save_boxes(run)
        self.tracked += 1
        return run

    def _stored(self, job: Job) -> list[Run]:
        setup = self._setups.get(job.tracker.label)
        kinds = [setup.deterministic] if setup else [True, False]
        variants = (job.repeat(deterministic).variant for deterministic in kinds)
        found = (self.store.find(job.tracker.label, job.source, job.protocol, one) for one in variants)
        return [run for run in found if run]

    def _is_current(self, job: Job, run: Run) -> bool:
        setup, needs = job.setup or self._setups.get(job.tracker.label, run.setup), run.dependencies or {}
        common = self._common(job.protocol, job.tracker.heavy)
        return (
            run.setup.tracker == job.tracker.identity
            and run.setup.version == setup.version
            and (not job.setup or run.setup.overrides == job.setup.overrides)
            and run.source.fingerprint == job.source.fingerprint
            and (run.variant, run.seed, run.shift) == job.repeat(run.setup.deterministic)
            and common.items() <= needs.items()
            and all(name in common or self._state(name) == one for name, one in needs.items())
        )

    def _save_boxes(self, run: Run) -> None:
        if run.protocol in ("ope", "longterm"):
            self.store.save_boxes(run)

    def _save_log(self, outcome: Outcome) -> Path | None:
        job = outcome.job
        variant = job.repeat(outcome.setup.deterministic if outcome.setup else True).variant
        path = self.store.log_path(job.tracker.label, job.source.key, job.protocol, variant)
        if not outcome.log:
            path.unlink(missing_ok=True)
            return None
        files.write(path, outcome.log)
        return path


def _name(outcome: Outcome) -> str:
    job = outcome.job
    if not outcome.setup:
        return job.tracker.label
    repeat = f" ({job.repeat(outcome.setup.deterministic).variant})" if job.number or job.first_seed else ""
    return f"{job.tracker.label} on {job.sequence.alias or job.sequence.source}{repeat}"
