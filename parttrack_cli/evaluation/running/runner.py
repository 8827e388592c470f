"""Finds out which version each tracker is, reuses that version's runs, and stores the others as they end."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.running import dependencies, tracking
from parttrack_cli.evaluation.running.executors import Executor, JobQueue
from parttrack_cli.evaluation.running.jobs import (
    Job,
    Observer,
    Outcome,
    Repeat,
    TrackerSpec,
    repeats_of,
    source_of,
)
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.catalog import Catalog
from parttrack_cli.evaluation.store.encoding import Damaged
from parttrack_cli.evaluation.store.experiment import Experiment, Rows
from parttrack_cli.evaluation.store.folder import load_all
from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.evaluation.store.records import UNRECORDED, Protocol, Run, Version, repeat_name
from parttrack_cli.evaluation.wording import some
from parttrack_cli.progress import bar_if_slow

Result = TypeVar("Result")
Steps = Generator[None, Outcome, Result]  # It queues jobs, and each `yield` waits for the outcome of one.


class Failure(NamedTuple):
    what: str  # The run, or the tracker if none of its runs could go on.
    error: InputError | RunError  # Its text ends with the path of the log, if there is one.
    is_misuse: bool = False  # Whether the tracker was refused as it loaded, as for a bad setting.


@dataclass
class Runner:
    """Carries out one command: some trackers on the same sequences."""

    store: Store
    locator: Locator
    sequences: list[Sequence]
    protocol: Protocol = "ope"
    repeats: int = 1
    seed: int = 0
    observer: Observer | None = None
    force: bool = False  # Track the stored runs again too.
    reuse: bool = False  # Trust the files and settings, without a replay.
    debug: bool = False  # Nothing records what the tracker reads, so it is a version of its own.
    notes: dict[str, None] = field(default_factory=dict)  # A set, in order.

    def __post_init__(self) -> None:
        with Catalog.editing(
            self.store
        ) as self.catalog:  # This numbers the versions of an older format first.
            self.queue = JobQueue()
        self.sources = [source_of(sequence, self.store) for sequence in self.sequences]
        self.trackers: list[TrackerRunner] = []

    @property
    def failures(self) -> list[Failure]:
        return [failure for tracker in self.trackers for failure in tracker.failures]

    def run(
        self, specs: list[TrackerSpec], execute: Executor, experiments: list[Experiment], name: str = ""
    ) -> None:
        """Make all the runs that can be made, list them in these empty experiments, and store those.

        Only a tracker that had no failure becomes the version last evaluated, and takes the `name`.
        """
        recalled = [spec.only_version for spec in specs if self._recall(spec.only_version, experiments)]
        self.trackers = [TrackerRunner(self, spec) for spec in specs if spec.only_version not in recalled]
        steps = {id(tracker.spec): tracker.steps() for tracker in self.trackers}
        for own in steps.values():
            next(own, None)
        with (
            bar_if_slow(lambda: self.queue.frames) as progress,
            closing(execute(self.queue, progress)) as outcomes,
        ):
            for outcome in outcomes:
                with suppress(StopIteration):
                    steps[id(outcome.job.tracker)].send(outcome)
        with Catalog.editing(self.store) as self.catalog:
            for tracker in self.trackers:
                tracker.record(experiments)
            finished = recalled + [
                tracker.version.id for tracker in self.trackers if tracker.version and not tracker.failures
            ]
            if name and finished:
                self.catalog.give_name(finished[0], name)
            for experiment in (experiment for experiment in experiments if experiment.trackers):
                experiment.used = self.catalog.now() if finished else 0
                experiment.number = self.catalog.add(experiment).number

    def _recall(self, version: str, experiments: list[Experiment]) -> bool:
        """List a stored version's runs without loading it. Return whether it has finished these sequences."""
        stored = (
            [other for other in self.catalog.experiments if version in other.finished() and not self.force]
            if version
            else []
        )
        lenders = [next(filter(experiment.lies_within, stored), None) for experiment in experiments]
        for experiment, lender in zip(experiments, lenders, strict=True):
            if lender and all(lenders):
                experiment.take(lender, [version])
        if version and not all(lenders) and self.catalog.versions[version].is_imported:
            raise InputError(
                f"{self.catalog.versions[version].numbered} is imported boxes, which lack some of these sequences"
            )
        return all(lenders)


class TrackerRunner:
    """Takes one tracker through a command."""

    def __init__(self, runner: Runner, spec: TrackerSpec) -> None:
        self._runner, self._store, self.spec = runner, runner.store, spec
        self.version: Version | None = None
        self.rows = Rows([], side=spec.side)
        self.tracked = self.reused = 0
        self.failures: list[Failure] = []
        self._again = runner.force or (spec.is_program and not runner.reuse)  # A program's files are unknown.
        self.replays: dict[tuple[str, str], Outcome] = {}  # By `_key`, the jobs tracked to test stored runs.
        self.last: Outcome | None = None
        self._stored: dict[str, Path] = {}  # The files of the version's runs, by their ids.
        self._loaded = None
        if not spec.heavy:  # Its settings are checked at once.
            with closing(spec.create(0)) as tracker:
                self._loaded = spec.describe(tracker)

    def steps(self) -> Steps[None]:
        """Load the tracker, identify its version, and make the runs that this version lacks."""
        runner = self._runner
        try:
            loaded = self._loaded or (yield from self._load())
            repeats = repeats_of(loaded.setup.deterministic, runner.seed, runner.repeats)
            self.rows.repeats = [repeat_name(repeat.variant, repeat.seed) for repeat in repeats]
            jobs = [job for repeat in repeats for job in self._jobs(repeat)]
            self.version = yield from self._identify(loaded, jobs)
            pending = [job for job in jobs if not self._reuse(job)]
            runner.queue.add(pending)
            for _ in pending:
                self._keep((yield))
        except (InputError, RunError) as error:
            runner.queue.drop(self.spec)
            self.failures.append(
                Failure(self.spec.label, error, isinstance(error, InputError) and not self.version)
            )

    def record(self, experiments: list[Experiment]) -> None:
        """Enter the runs into the experiments, and note where the version was last seen."""
        if not self.version or not self.rows.files:
            return
        stored = self._runner.catalog.versions[self.version.id]
        stored.moved_to(self.spec.place)
        if not self.failures and not self.spec.only_version:
            stored.finished = self._runner.catalog.now()
        for experiment in experiments:
            if self.rows.files.keys() & experiment.sequences:
                experiment.trackers[stored.id] = self.rows

    def _jobs(self, repeat: Repeat) -> Iterator[Job]:
        runner, only = self._runner, self.spec.by_source
        for sequence, source in zip(runner.sequences, runner.sources, strict=True):
            if not only or (sequence.alias and sequence.source in only):
                yield Job(self.spec, sequence, source, runner.protocol, repeat, runner.observer)

    def _load(self) -> Steps[Version]:
        self._runner.queue.add([replace(next(self._jobs(Repeat(seed=self._runner.seed))), limit=0)])
        outcome = yield
        if not outcome.loaded:
            raise self._error_of(outcome)
        return outcome.loaded

    def _identify(self, loaded: Version, jobs: list[Job]) -> Steps[Version]:
        """Return the stored version that the loaded tracker is, or else a new one."""
        if self._runner.debug:
            loaded.dependencies = {UNRECORDED: f"it ran in the debugger #{os.urandom(8).hex()}"}
        earlier, reasons = self._runner.catalog.versions_of(self.spec.label), {}
        for version in earlier:
            self._stored = {path.suffixes[-2][1:]: path for path in self._store.run_files(version.setup)}
            if self.spec.only_version not in ("", version.id) or not (
                self._stored or UNRECORDED in version.dependencies
            ):
                continue
            today = dependencies.with_unread(loaded.dependencies, version.dependencies, self.spec.file.parent)
            reasons[version.numbered] = dependencies.differences(version, Version(loaded.setup, today)) or (
                yield from self._replay(version, jobs)
            )
            if not reasons[version.numbered]:
                return version
        changed = next((f"since {name}, {some(reason, 4)}" for name, reason in reasons.items()), "")
        if self.spec.only_version:
            raise InputError(f"that version lacks runs here, and cannot be loaded any more: {changed}")
        if changed:
            self._runner.notes[f"{self.spec.label} is a new version: {changed}."] = None
        self._stored = {}
        return self._as_new(loaded, earlier)

    def _as_new(self, loaded: Version, earlier: list[Version]) -> Version:
        """Give the version its id. Versions that only a replay tells apart get one each."""
        identity = ascii([self.spec.label, loaded.setup.settings, sorted(loaded.dependencies.values())])
        while True:
            identity = files.digest(identity.encode())
            setup = msgspec.structs.replace(loaded.setup, version=identity)
            if all(version.id != identity for version in earlier) and not self._store.run_files(setup):
                return Version(setup, loaded.dependencies, [self.spec.place])

    def _replay(self, version: Version, jobs: list[Job]) -> Steps[list[str]]:
        """Track stored runs again: the shortest, or all that are asked for. Return what has changed."""
        trusted = self._runner.reuse or not self.spec.heavy
        if trusted and not self._again:
            return []
        stored = (
            (job, run) for job in sorted(jobs, key=lambda job: job.frames) if (run := self._stored_run(job))
        )
        checks = list(stored) if self._again else list(islice(stored, 1))
        if not checks and not trusted and not (checks := list(islice(self._runs_elsewhere(), 1))):
            return ["the frames of its stored runs are gone, so none could be replayed"]
        untried = [job for job, _ in checks if _key(job) not in self.replays]
        self._runner.queue.add(untried)
        for _ in untried:
            outcome = yield
            self.replays[_key(outcome.job)] = outcome
        outcomes = [(self.replays[_key(job)], run) for job, run in checks]
        if outcomes and not any(outcome.run for outcome, _ in outcomes):
            if self._again:
                return ["its stored runs fail now"]
            error = self._error_of(outcomes[0][0])
            raise RunError(
                f"on {outcomes[0][0].job.source.name}, which was tracked again as a check: {error}"
            )
        for outcome, run in outcomes:
            if new_files := dependencies.unknown(version.dependencies, outcome.read):
                return [f"{name} is new" for name in new_files]
            if outcome.run and not tracking.same_boxes(outcome.run.passes, run.passes):
                return [
                    f"its boxes on {outcome.job.source.name} differ, though its files and settings do not"
                ]
        return []

    def _stored_run(self, job: Job) -> Run | None:
        with suppress(KeyError, Damaged):
            return self._store.load(self._stored[job.run_id])
        return None

    def _runs_elsewhere(self) -> Iterator[tuple[Job, Run]]:
        """Yield the stored runs on other sequences whose frames can be found, the shortest first."""
        runs, _ = load_all(self._stored.values(), self._store.load)
        for run in sorted(runs, key=lambda run: sum(len(one.boxes) for one in run.passes)):
            if sequence := self._runner.locator.find(run.source):
                yield (
                    Job(
                        self.spec,
                        sequence,
                        run.source,
                        run.protocol,
                        Repeat(run.variant, run.seed, run.shift),
                    ),
                    run,
                )

    def _reuse(self, job: Job) -> bool:
        """Enter the job's stored run, or the outcome of its replay. Return whether it has either."""
        run = None if self._again else self._stored_run(job)
        if run:
            self.reused += 1
            self._enter(job, self._stored[job.run_id], run)
        elif outcome := self.replays.get(_key(job)):
            self._keep(outcome)
        return bool(run) or _key(job) in self.replays

    def _keep(self, outcome: Outcome) -> None:
        """Store a job's log, and its run or its failure."""
        job, version, self.last = outcome.job, self.version, outcome
        assert version
        if outcome.note:
            self._runner.notes[outcome.note] = None
        if not outcome.run:
            if self.spec.heavy and not outcome.loaded:
                raise self._error_of(outcome)
            repeat = f" ({job.repeat.variant})" if self._runner.repeats > 1 or job.repeat.seed else ""
            what = f"{self.spec.label} on {job.sequence.alias or job.sequence.source}{repeat}"
            self.failures.append(Failure(what, self._error_of(outcome)))
            return
        self._save_log(outcome)
        self._check_files(version, outcome)
        run = msgspec.structs.replace(outcome.run, setup=version.setup)
        is_stored = self._again and self._stored_run(job)  # The replay has shown that it has the same boxes.
        self._enter(job, self._stored[job.run_id] if is_stored else self._store.save(run), run)
        self.tracked += 1

    def _check_files(self, version: Version, outcome: Outcome) -> None:
        """Add what a run has read to its version, unless that shows an edit made during this command."""
        assert outcome.loaded
        known, loaded = dict(version.dependencies), outcome.loaded.dependencies
        if UNRECORDED not in known:
            # With another seed, a tracker may rightly load other files.
            changed = (
                dependencies.unknown(known, loaded) if outcome.job.repeat.seed == self._runner.seed else []
            )
            changed += dependencies.merge(known, loaded | outcome.read)
            if changed:
                raise RunError(f"{some(dict.fromkeys(changed))} changed while it ran; run the command again")
        if known != version.dependencies or not version.number:
            version.dependencies = known
            self._runner.catalog.save_version(version)

    def _enter(self, job: Job, path: Path, run: Run) -> None:
        self.rows.files.setdefault(job.source.key, {})[repeat_name(run.variant, run.seed)] = (
            self._store.listed(path)
        )
        if run.protocol in ("ope", "longterm"):
            files.write(self.path(job, ".txt"), format_boxes(run.passes[0].boxes))

    def path(self, job: Job, suffix: str) -> Path:
        """Name the box file or the log of the latest run of this tracker on the job's sequence."""
        return self._store.path(self.spec.label, job.source.key, job.protocol, job.repeat.variant, suffix)

    def _save_log(self, outcome: Outcome) -> None:
        if outcome.log:
            files.write(self.path(outcome.job, ".log"), outcome.log)
        else:
            self.path(outcome.job, ".log").unlink(missing_ok=True)

    def _error_of(self, outcome: Outcome) -> InputError | RunError:
        assert outcome.error
        self._save_log(outcome)
        return (
            type(outcome.error)(f"{outcome.error}; see {self.path(outcome.job, '.log')}")
            if outcome.log
            else outcome.error
        )


def _key(job: Job) -> tuple[str, str]:
    return job.source.key, job.run_id
