"""Finds out which version each tracker is, reuses that version's runs, and stores the others as they end."""

import os
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.running import dependencies, tracking
from parttrack_cli.evaluation.running.executors import Executor, JobQueue
from parttrack_cli.evaluation.running.jobs import Job, Observer, Outcome, Repeat, TrackerSpec, source_of
from parttrack_cli.evaluation.store import Catalog, Damaged, Experiment, Locator, Rows, encoding
from parttrack_cli.evaluation.store.records import UNRECORDED, Protocol, Run, Version
from parttrack_cli.evaluation.wording import some
from parttrack_cli.progress import bar_if_slow
from parttrack_cli.trackers import registry

Result = TypeVar("Result")
Steps = Generator[None, Outcome, Result]  # It queues jobs, and each `yield` waits for the outcome of one.


@dataclass
class Runner:
    """Carries out one command: some trackers on the same sequences."""

    catalog: Catalog
    locator: Locator
    sequences: list[Sequence]
    protocol: Protocol = "ope"
    repeats: int = 1
    seed: int = 0
    observer: Observer | None = None
    force: bool = False  # Track the stored runs again too.
    reuse: bool = False  # Trust the files and settings, without a replay.
    debug: bool = False  # Nothing records what the tracker reads, so it is a version of its own.
    first_mask: bool = True  # Start with the true mask too, where the truth has masks.

    def __post_init__(self) -> None:
        self.store, self.queue = self.catalog.store, JobQueue()
        first_mask = self.first_mask and self.protocol != "sre"  # No true mask fits a perturbed box.
        self.sources = [source_of(sequence, self.store, first_mask) for sequence in self.sequences]
        self.notes: dict[str, None] = {}  # A set of lines, in order.
        self.failures: dict[str, InputError | RunError] = {}  # By run, or by tracker if it could not go on.
        self.misuse: InputError | None = None  # Why a tracker was refused as it loaded.
        self.tracked = self.reused = 0
        self.last_run: Run | None = None
        with self.store.locked(briefly=True):  # A folder that cannot be written fails here, before any work.
            paths = map(self.store.path_of, self.catalog.versions.values())
        if not all(path.exists() for path in paths):
            with Catalog.editing(self.store) as self.catalog:
                pass  # This stores the versions that were converted from an older format, with their numbers.

    def run(
        self, specs: list[TrackerSpec], execute: Executor, tables: list[Experiment], name: str = ""
    ) -> None:
        """Make all the runs that can be made, list them in these empty experiments, and store those.

        Only a tracker that had no failure becomes the version last evaluated, and takes the `name`.
        """
        finished = [spec.only_version for spec in specs if self._recall(spec.only_version, tables)]
        trackers = [TrackerRunner(self, spec) for spec in specs if spec.only_version not in finished]
        steps = {id(tracker.spec): tracker.steps() for tracker in trackers}
        for own in steps.values():
            next(own, None)
        with bar_if_slow(lambda: self.queue.frames) as bar, closing(execute(self.queue, bar)) as outcomes:
            for outcome in outcomes:
                with suppress(StopIteration):
                    steps[id(outcome.job.tracker)].send(outcome)
        self._note_idle_settings(trackers)
        with Catalog.editing(self.store) as self.catalog:
            finished += [version for tracker in trackers if (version := tracker.record(tables))]
            if name and finished:
                self.catalog.give_name(finished[0], name)
            for table in (table for table in tables if table.trackers):
                table.used = self.catalog.now() if finished else 0
                table.number = self.catalog.add(table).number

    def _note_idle_settings(self, trackers: list["TrackerRunner"]) -> None:
        """Point out settings that change nothing, since a program or `**kwargs` accepts a misspelt one."""
        alike = defaultdict(list)
        for tracker in trackers:
            if runs := [sorted(own.items()) for own in tracker.answers.values() if own]:
                alike[tracker.spec.name, repr(runs)].append(tracker.spec.label)
        for labels in (labels for labels in alike.values() if len(set(labels)) > 1):
            self.notes[f"{some(labels, 3)} give the same boxes. Is a setting misspelt?"] = None

    def _recall(self, version: str, tables: list[Experiment]) -> bool:
        """List a stored version's runs without loading it. Return whether it has finished these sequences."""
        if not version:
            return False
        finished = [other for other in self.catalog.experiments if version in other.finished()]
        lenders = [other for table in tables for other in islice(filter(table.lies_within, finished), 1)]
        if len(lenders) < len(tables) or self.force:
            if self.catalog.versions[version].is_imported:
                raise InputError(f"{self.catalog.versions[version].label} is imported, and cannot be tracked")
            return False
        for table, lender in zip(tables, lenders, strict=True):
            table.take(lender, [version])
        return True


class TrackerRunner:
    """Takes one tracker through a command."""

    def __init__(self, runner: Runner, spec: TrackerSpec) -> None:
        self._runner, self._store, self.spec = runner, runner.store, spec
        # Making a light tracker here checks its settings before any work.
        self.version = None if spec.heavy else spec.describe(spec.create(0))
        if spec.heavy and spec.name in registry.TRACKERS:
            # Our weights are fetched here, in view and with no time limit. A worker reports any error.
            with suppress(InputError, RunError):
                spec.create(0)
        self.answers: dict[Repeat, dict[str, str]] = {}  # A hash of each run's answers, by sequence.
        self._rows, self._has_failed = Rows([], side=spec.side), False
        self._again = runner.force or (spec.is_program and not runner.reuse)  # A program's files are unknown.
        self._stored: dict[str, Path] = {}  # The files of the version's runs, by their ids.
        self._trials: dict[tuple[str, str], Outcome] = {}  # By `Job.key`, what was tracked as a test.

    def steps(self) -> Steps[None]:
        """Load the tracker, identify its version, and make the runs that this version lacks."""
        runner = self._runner
        try:
            loaded = self.version or (yield from self._load())
            declared = loaded.setup.deterministic
            seeded, shifted = (kind(runner.seed, runner.repeats) for kind in (Repeat.seeded, Repeat.shifted))
            if declared is None:  # Its first repeat is the same run, whichever kind it proves to be.
                seeded[0] = shifted[0]
            possible = {True: shifted, False: seeded, None: seeded + shifted[1:]}[declared]
            self.version = yield from self._identify(loaded, self._jobs(possible))
            if declared is None and runner.repeats > 1:
                declared = yield from self._ignores_seed(seeded[0], seeded[1], shifted[1])
            yield from self._track(shifted if declared else seeded)
        except (InputError, RunError) as error:
            runner.queue.drop(self.spec)
            runner.failures[self.spec.label], self._has_failed = error, True
            if isinstance(error, InputError) and not self._rows.files:
                runner.misuse = error

    def record(self, tables: list[Experiment]) -> str:
        """Enter the runs into the experiments. Return the version's id if none of its runs failed."""
        if not self.version or not self._rows.files:
            return ""
        version = self._runner.catalog.versions[self.version.id]
        version.moved_to(self.spec.place)
        if not self._has_failed and not self.spec.only_version:
            version.finished = self._runner.catalog.now()
        for table in (table for table in tables if self._rows.files.keys() & table.sequences):
            table.trackers[version.id] = self._rows
        return "" if self._has_failed else version.id

    def _path(self, job: Job, suffix: str) -> Path:
        """Name the box file or the log of this tracker's latest run on the job's sequence."""
        return self._store.path(self.spec.label, job.source.key, job.protocol, job.repeat.variant, suffix)

    def _jobs(self, repeats: list[Repeat]) -> list[Job]:
        runner, only = self._runner, self.spec.by_source
        return [
            Job(self.spec, sequence, source, runner.protocol, repeat, runner.observer)
            for repeat in repeats
            for sequence, source in zip(runner.sequences, runner.sources, strict=True)
            if not only or (sequence.alias and sequence.annotation.id in only)
        ]

    def _track(self, repeats: list[Repeat]) -> Steps[None]:
        """Make these the repeats that count, and reuse or track those that this command has not had yet."""
        self._rows.repeats = [repeat.name for repeat in repeats]
        new = [repeat for repeat in repeats if repeat not in self.answers]
        self.answers |= {repeat: {} for repeat in new}
        pending = [job for job in self._jobs(new) if not self._reuse(job)]
        self._runner.queue.add(pending)
        for _ in pending:
            self._keep((yield))

    def _ignores_seed(self, first: Repeat, reseeded: Repeat, shifted: Repeat) -> Steps[bool]:
        """Make the first repeat, and tell whether another seed gives the same answers on every sequence."""
        yield from self._track([first])
        # A stored run of either kind shows how this trial came out in an earlier command.
        stored = {} if self._again else self._stored
        pairs = zip(self._jobs([reseeded]), self._jobs([shifted]), strict=True)
        jobs = sorted((job for job, other in pairs if other.run_id not in stored), key=lambda job: job.frames)
        if any(job.run_id in stored for job in jobs):
            return False
        for trials in (jobs[:1], jobs[1:]):  # The shortest sequence mostly settles it.
            for outcome in (yield from self._try(trials)):
                if not outcome.run or _hash_of(outcome.run) != self.answers[first].get(
                    outcome.job.source.key
                ):
                    return False
        return True

    def _try(self, jobs: list[Job]) -> Steps[list[Outcome]]:
        """Have these jobs done once, without storing them. `_reuse` stores those that prove to be wanted."""
        self._runner.queue.add(untried := [job for job in jobs if job.key not in self._trials])
        for _ in untried:
            outcome = yield
            self._trials[outcome.job.key] = outcome
        return [self._trials[job.key] for job in jobs]

    def _load(self) -> Steps[Version]:
        self._runner.queue.add([replace(self._jobs([Repeat(seed=self._runner.seed)])[0], limit=0)])
        outcome = yield
        if not outcome.loaded:
            raise self._error_of(outcome)
        return outcome.loaded

    def _identify(self, loaded: Version, jobs: list[Job]) -> Steps[Version]:
        """Return the stored version that the loaded tracker is, or else a new one."""
        if self._runner.debug:
            loaded.dependencies = {UNRECORDED: f"it ran in the debugger #{os.urandom(8).hex()}"}
        earlier, reason = self._runner.catalog.versions_of(self.spec.label), ""
        for version in (version for version in earlier if self.spec.only_version in ("", version.id)):
            self._stored = {path.suffixes[-2][1:]: path for path in self._store.run_files(version.setup)}
            changes = dependencies.changes_since(version, loaded, self.spec.file.parent)
            if not (changes := changes or (yield from self._replay(version, jobs))):
                if reason:
                    self._runner.notes[f"{self.spec.label} is {version.numbered} again."] = None
                return version
            reason = reason or f"since {version.numbered}, {some(changes, 4)}"
        if self.spec.only_version:
            raise InputError(f"that version lacks runs here, and cannot be loaded any more: {reason}")
        if reason:
            self._runner.notes[f"{self.spec.label} is a new version: {reason}."] = None
        self._stored, setup = {}, loaded.setup
        # The id follows from what the tracker read. Versions that only a replay tells apart get one each.
        identity = ascii([setup.label, setup.settings, sorted(loaded.dependencies.values())])
        known = self._runner.catalog.versions
        while not setup.version or setup.version in known or self._store.run_files(setup):
            setup = msgspec.structs.replace(setup, version=files.digest((identity + setup.version).encode()))
        return Version(setup, loaded.dependencies, [self.spec.place])

    def _replay(self, version: Version, jobs: list[Job]) -> Steps[list[str]]:
        """Track stored runs again: the shortest, or all that are asked for. Return what has changed."""
        is_trusted = self._runner.reuse or not self.spec.heavy
        asked = ((job, self._stored_run(job)) for job in sorted(jobs, key=lambda job: job.frames))
        count = None if self._again else 0 if is_trusted else 1
        checks = list(islice(((job, run) for job, run in asked if run), count))
        if not (checks or is_trusted or (checks := list(islice(self._runs_elsewhere(), 1)))):
            return ["none of its runs could be replayed, as they or their frames are gone"]
        yield from self._try([job for job, _ in checks])
        return self._verdict(version, [(self._trials[job.key], run) for job, run in checks])

    def _verdict(self, version: Version, replays: list[tuple[Outcome, Run]]) -> list[str]:
        if replays and not any(outcome.run for outcome, _ in replays):
            if self._again:
                return ["its stored runs fail now"]
            name, error = replays[0][0].job.source.name, self._error_of(replays[0][0])
            raise RunError(f"the replay of {name} failed, so nothing is reused (--force goes on): {error}")
        for outcome, run in replays:
            if new_files := dependencies.unknown(version.dependencies, outcome.read):
                return [f"{name} is new" for name in new_files]
            if outcome.run and not tracking.same_boxes(outcome.run.passes, run.passes):
                return [f"its boxes on {outcome.job.source.name} differ, though its files do not"]
        return []

    def _stored_run(self, job: Job) -> Run | None:
        with suppress(KeyError, Damaged):
            return self._store.load(self._stored[job.run_id])
        return None

    def _runs_elsewhere(self) -> Iterator[tuple[Job, Run]]:
        """Yield the stored runs on other sequences whose frames can be found, the shortest first."""
        runs, _ = self._store.read_all(self._stored.values(), Run)
        for run in sorted(runs, key=lambda run: sum(len(own.boxes) for own in run.passes)):
            if sequence := self._runner.locator.find(run.source):
                repeat = Repeat(run.variant, run.seed, run.shift)
                yield Job(self.spec, sequence, run.source, run.protocol, repeat), run

    def _reuse(self, job: Job) -> bool:
        """Enter the job's stored run, or the outcome of its trial. Return whether it has either."""
        if run := None if self._again else self._stored_run(job):
            self._runner.reused += 1
            self._enter(job, self._stored[job.run_id], run)
        elif job.key in self._trials:
            self._keep(self._trials[job.key])
        return bool(run) or job.key in self._trials

    def _keep(self, outcome: Outcome) -> None:
        """Store a job's log, and its run or its failure."""
        job, runner = outcome.job, self._runner
        runner.notes |= dict.fromkeys(outcome.notes)
        if self.spec.heavy and not outcome.loaded:
            raise self._error_of(outcome)
        if not (outcome.run and outcome.loaded and self.version):
            repeat = f" ({job.repeat.variant})" if runner.repeats > 1 or job.repeat.seed else ""
            what = f"{self.spec.label} on {job.sequence.alias or job.sequence.annotation.id}{repeat}"
            runner.failures[what], self._has_failed = self._error_of(outcome), True
            return
        self._save_log(outcome)
        # With another seed, a tracker may rightly load other files.
        first_load = outcome.loaded.dependencies if job.repeat.seed == runner.seed else {}
        known = dependencies.merged(
            self.version.dependencies, outcome.loaded.dependencies | outcome.read, first_load
        )
        if known != self.version.dependencies or not self.version.number:
            self.version.dependencies = known
            runner.catalog.save_version(self.version)
        runner.last_run = run = msgspec.structs.replace(outcome.run, setup=self.version.setup)
        is_stored = self._again and self._stored_run(job)  # The replay has shown that it has the same boxes.
        self._enter(job, self._stored[job.run_id] if is_stored else self._store.save(run), run)
        runner.tracked += 1

    def _enter(self, job: Job, path: Path, run: Run) -> None:
        self._rows.add(job.source.key, job.repeat.name, path)
        if self.spec.heavy:
            self.answers[job.repeat][job.source.key] = _hash_of(run)
        if run.protocol in ("ope", "longterm"):
            files.write(self._path(job, ".txt"), format_boxes(run.passes[0].boxes))

    def _save_log(self, outcome: Outcome) -> Path:
        path = self._path(outcome.job, ".log")
        path.unlink(missing_ok=True)
        if outcome.log:
            files.write(path, outcome.log)
        return path

    def _error_of(self, outcome: Outcome) -> InputError | RunError:
        assert outcome.error
        path = self._save_log(outcome)
        return type(outcome.error)(f"{outcome.error}; see {path}") if outcome.log else outcome.error


def _hash_of(run: Run) -> str:
    """Hash all that the tracker answered, without the times that it took."""
    untimed = [encoding.compact(msgspec.structs.replace(own, seconds=None)) for own in run.passes]
    return files.digest(encoding.encode(untimed))
