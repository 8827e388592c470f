"""Finds out which version each tracker is, reuses that version's runs, and stores the others as they end."""

import os
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec

from parttrack_cli import files
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.boxes.reader import format_boxes
from parttrack_cli.datasets.sequence import Sequence, fingerprint_of
from parttrack_cli.errors import InputError, RunError
from parttrack_cli.evaluation.running import dependencies, tracking
from parttrack_cli.evaluation.running.executors import Executor, JobQueue
from parttrack_cli.evaluation.running.plan import Job, Observer, Outcome, Repeat, RunOptions, TrackerSpec
from parttrack_cli.evaluation.store import Catalog, Damaged, Experiment, Locator, Rows, Store, encoding
from parttrack_cli.evaluation.store.records import UNRECORDED, Run, SequenceRecord, Version
from parttrack_cli.evaluation.wording import some
from parttrack_cli.progress import progress_bar
from parttrack_cli.trackers import names, registry

Result = TypeVar("Result")
# Each tracker's work is a generator, so that all trackers can share the workers. It queues jobs, and each
# `yield` waits for the outcome of one.
Steps = Generator[None, Outcome, Result]


class Runner:
    """Carries out one command: some trackers on the same sequences."""

    def __init__(
        self, store: Store, root: DataRoot, sequences: list[Sequence], options: RunOptions, observer: Observer
    ) -> None:
        self.store, self.sequences, self.options, self.observer = store, sequences, options, observer
        self.locator, self.queue = Locator(root, store.folder), JobQueue()
        first_mask = options.first_mask and options.protocol != "sre"  # No true mask fits a perturbed box.
        self.records = [record_of(sequence, store, first_mask) for sequence in sequences]
        self.notes: dict[str, None] = {}  # A set of lines for the user, in order.
        self.failures: dict[str, InputError | RunError] = {}  # By run, or by tracker if it could not go on.
        self.misuse: InputError | None = None  # Why a tracker was refused as it loaded.
        self.tracked = self.reused = 0
        self.is_debugging = False
        self.last_run: Run | None = None
        with Catalog.editing(self.store) as self.catalog:
            pass  # This stores what was converted from an older format, and refuses an unwritable folder.

    def run(self, specs: list[TrackerSpec], execute: Executor, tables: list[Experiment], name: str) -> None:
        """Make all the runs that can be made, list them in these empty experiments, and store those.

        Only a tracker that had no failure becomes the version last evaluated, and takes the `name`.
        """
        finished = [spec.only_version for spec in specs if self._list_stored(spec.only_version, tables)]
        trackers = [TrackerRunner(self, spec) for spec in specs if spec.only_version not in finished]
        steps = {id(tracker.spec): tracker.steps() for tracker in trackers}
        for generator in steps.values():
            next(generator, None)
        bar = progress_bar(self.queue.frames, "Tracking", delay=1)
        with bar, closing(execute(self.queue, bar.update, self.options)) as outcomes:
            for outcome in outcomes:
                with suppress(StopIteration):
                    steps[id(outcome.job.tracker)].send(outcome)
                bar.total = self.queue.frames
        self._note_settings_without_effect(trackers)
        with Catalog.editing(self.store) as self.catalog:
            finished += filter(None, [tracker.list_runs(tables) for tracker in trackers])
            if name and finished:
                self.catalog.give_name(finished[0], name)
            for table in (table for table in tables if table.trackers):
                table.used = self.catalog.now() if finished else 0
                table.number = self.catalog.add(table).number

    def _note_settings_without_effect(self, trackers: list["TrackerRunner"]) -> None:
        """Point out settings that change no answer, since a program or `**kwargs` accepts a misspelt one."""
        alike = defaultdict(list)
        for tracker in trackers:
            if tracker.answers:
                alike[tracker.spec.name, frozenset(tracker.answers.items())].append(tracker.spec.label)
        for labels in alike.values():
            if len(set(labels)) > 1:
                self.notes[f"{some(labels, 3)} give the same boxes. Is a setting misspelt?"] = None

    def _list_stored(self, version: str, tables: list[Experiment]) -> bool:
        """List a stored version's runs without loading it. Return whether it has finished these sequences."""
        if not version:
            return False
        finished = [other for other in self.catalog.experiments if version in other.finished()]
        covering = [list(filter(table.lies_within, finished)) for table in tables]
        if self.options.force or not all(covering):
            if self.catalog.versions[version].is_imported:
                raise InputError(f"{self.catalog.versions[version].label} is imported, and cannot be tracked")
            return False
        for table, others in zip(tables, covering, strict=True):
            table.take(others[0], [version])
            self.reused += len(table.trackers[version].listed)
        return True


class TrackerRunner:
    """Takes one tracker through a command."""

    def __init__(self, runner: Runner, spec: TrackerSpec) -> None:
        self._runner, self._store, self._options, self.spec = runner, runner.store, runner.options, spec
        # Making a self-contained tracker here checks its settings before any work.
        self.version = spec.describe(spec.create(0)) if spec.is_self_contained else None
        if spec.name in registry.TRACKERS and not spec.is_self_contained:
            with suppress(InputError, RunError):  # A worker reports any error, since it may have another GPU.
                spec.create(0)  # This fetches our weights in view, and with no time limit.
        self.answers: dict[tuple[Repeat, str], str] = {}  # A hash of each run, by repeat and sequence's id.
        self._rows, self._has_failed = Rows([], side=spec.side), False
        # What a TraX program reads is unknown, so its runs are reused only on request.
        is_program = spec.name.startswith(names.TRAX)
        self._tracks_again = self._options.force or (is_program and not self._options.reuse)
        self._stored: dict[str, Path] = {}  # The files of the version's runs, by their ids.
        self._trials: dict[tuple[str, str], Outcome] = {}  # What was tracked as a test, by `_id_of` the job.

    def steps(self) -> Steps[None]:
        """Load the tracker, identify its version, and make the runs that this version lacks."""
        runner, seed, count = self._runner, self._options.seed, self._options.repeats
        seeded, shifted = Repeat.seeded(seed, count), Repeat.shifted(seed, count)
        try:
            loaded = self.version or (yield from self._load())
            declared = loaded.setup.deterministic
            if declared is None:  # Its first repeat is the same run, whichever kind it proves to be.
                seeded[0] = shifted[0]
            repeats = {True: shifted, False: seeded, None: seeded + shifted[1:]}[declared]
            self.version = yield from self._identify(loaded, self._jobs(repeats))
            if declared is None and count > 1:
                yield from self._track(shifted[:1])
                is_random = yield from self._depends_on_seed(shifted[0], seeded[1], shifted[1])
                repeats = seeded[1:] if is_random else shifted[1:]
            yield from self._track(repeats)
        except (InputError, RunError) as error:
            runner.queue.drop(self.spec)
            runner.failures[self.spec.label], self._has_failed = error, True
            if isinstance(error, InputError) and not self._rows.files:
                runner.misuse = error

    def list_runs(self, tables: list[Experiment]) -> str:
        """Enter the runs into the experiments. Return the version's id if none of its runs failed."""
        if not self.version or not self._rows.files:
            return ""
        version = self._runner.catalog.versions[self.version.id]
        version.moved_to(self.spec.place)
        if not self._has_failed and not self.spec.only_version:
            version.finished = self._runner.catalog.now()
        for table in tables:
            if self._rows.files.keys() & table.sequences:
                table.trackers[version.id] = self._rows
        return "" if self._has_failed else version.id

    def _jobs(self, repeats: list[Repeat]) -> list[Job]:
        runner, only = self._runner, self.spec.by_sequence
        return [
            Job(self.spec, sequence, record, self._options.protocol, repeat, runner.observer)
            for repeat in repeats
            for sequence, record in zip(runner.sequences, runner.records, strict=True)
            if not only or (sequence.alias and sequence.annotation.id in only)
        ]

    def _load(self) -> Steps[Version]:
        self._runner.queue.add([replace(self._jobs([Repeat(seed=self._options.seed)])[0], limit=0)])
        outcome = yield
        if not outcome.loaded:
            raise self._error_of(outcome)
        return outcome.loaded

    def _identify(self, loaded: Version, jobs: list[Job]) -> Steps[Version]:
        """Return the stored version that the loaded tracker is, or else a new one."""
        runner, label, reason = self._runner, self.spec.label, ""
        if runner.is_debugging:  # Nothing has recorded what the tracker read, so it is a version of its own.
            loaded.dependencies = {UNRECORDED: f"it ran in the debugger #{os.urandom(8).hex()}"}
        for version in runner.catalog.versions_of(label):
            if self.spec.only_version not in ("", version.id):
                continue
            self._stored = {path.suffixes[-2][1:]: path for path in self._store.run_files(version.setup)}
            changes = dependencies.changes_since(version, loaded, self.spec.file.parent)
            changes = changes or (yield from self._replay(version, jobs))
            if not changes:
                if reason:
                    runner.notes[f"{label} is {version.numbered} again."] = None
                return version
            reason = reason or f"since {version.numbered}, {some(changes, 4)}"
        if self.spec.only_version:
            raise InputError(f"that version lacks runs here, and cannot be loaded any more: {reason}")
        if reason:
            runner.notes[f"{label} is a new version: {reason}."] = None
        self._stored, setup = {}, loaded.setup
        # The id follows from what the tracker read. Versions that only a replay tells apart get one each.
        identity = ascii([label, setup.settings, sorted(loaded.dependencies.values())])
        while not setup.version or setup.version in runner.catalog.versions or self._store.run_files(setup):
            setup = msgspec.structs.replace(setup, version=files.digest((identity + setup.version).encode()))
        return Version(setup, loaded.dependencies, [self.spec.place])

    def _replay(self, version: Version, jobs: list[Job]) -> Steps[list[str]]:
        """Track the shortest stored run again, or all that this command would. Return what has changed."""
        is_trusted = self._options.reuse or self.spec.is_self_contained
        if is_trusted and not self._tracks_again:
            return []
        wanted = ((job, self._stored_run(job)) for job in sorted(jobs, key=lambda job: job.frames))
        runs = dict(islice(((job, run) for job, run in wanted if run), None if self._tracks_again else 1))
        if not runs and not is_trusted:
            runs = dict(islice(self._runs_on_other_sequences(), 1))
            if not runs:
                return ["none of its runs could be replayed, as they or their frames are gone"]
        outcomes = yield from self._try(list(runs))
        if outcomes and not any(outcome.run for outcome in outcomes):
            if self._tracks_again:
                return ["its stored runs fail now"]
            name, error = outcomes[0].job.record.name, self._error_of(outcomes[0])
            raise RunError(f"the replay of {name} failed, so nothing is reused (--force goes on): {error}")
        for outcome, stored in zip(outcomes, runs.values(), strict=True):
            if new_files := dependencies.new_inputs(version.dependencies, outcome.read):
                return [f"{name} is new" for name in new_files]
            if outcome.run and not tracking.same_boxes(outcome.run.passes, stored.passes):
                return [f"its boxes on {outcome.job.record.name} differ, though its files do not"]
        return []

    def _stored_run(self, job: Job) -> Run | None:
        with suppress(KeyError, Damaged):
            return self._store.load(self._stored[job.run_id])
        return None

    def _runs_on_other_sequences(self) -> Iterator[tuple[Job, Run]]:
        """Yield the stored runs whose frames can be found, the shortest first."""
        runs, _ = self._store.read_all(self._stored.values(), Run)
        for run in sorted(runs, key=lambda run: sum(len(pass_.boxes) for pass_ in run.passes)):
            if sequence := self._runner.locator.find(run.source):
                repeat = Repeat(run.variant, run.seed, run.shift)
                yield Job(self.spec, sequence, run.source, run.protocol, repeat), run

    def _depends_on_seed(self, first: Repeat, reseeded: Repeat, shifted: Repeat) -> Steps[bool]:
        """Tell whether another seed changes an answer of the first repeat, on any sequence."""
        # A stored run of either kind shows how this test came out in an earlier command.
        stored = {} if self._tracks_again else self._stored
        pairs = zip(self._jobs([reseeded]), self._jobs([shifted]), strict=True)
        jobs = sorted((job for job, other in pairs if other.run_id not in stored), key=lambda job: job.frames)
        if any(job.run_id in stored for job in jobs):
            return True
        for trials in (jobs[:1], jobs[1:]):  # The shortest sequence mostly settles it.
            for outcome in (yield from self._try(trials)):
                expected = self.answers.get((first, outcome.job.record.key))
                if not outcome.run or _hash_of(outcome.run) != expected:
                    return True
        return False

    def _try(self, jobs: list[Job]) -> Steps[list[Outcome]]:
        """Have these jobs done once, without storing them. `_track` stores those that prove to be wanted."""
        untried = [job for job in jobs if _id_of(job) not in self._trials]
        self._runner.queue.add(untried)
        for _ in untried:
            outcome = yield
            self._trials[_id_of(outcome.job)] = outcome
        return [self._trials[_id_of(job)] for job in jobs]

    def _track(self, repeats: list[Repeat]) -> Steps[None]:
        """Add these repeats to the tracker's rows: from stored runs, from trials, or else by tracking."""
        self._rows.repeats += [repeat.name for repeat in repeats]
        pending = []
        for job in self._jobs(repeats):
            if not self._tracks_again and (run := self._stored_run(job)):
                self._add_row(job, self._stored[job.run_id], run)
                self._runner.reused += 1
            elif _id_of(job) in self._trials:
                self._save(self._trials[_id_of(job)])
            else:
                pending.append(job)
        self._runner.queue.add(pending)
        for _ in pending:
            self._save((yield))

    def _save(self, outcome: Outcome) -> None:
        """Store a job's log, and its run or its failure."""
        job, runner = outcome.job, self._runner
        runner.notes |= dict.fromkeys(outcome.notes)
        if not outcome.loaded and not self.spec.is_self_contained:
            raise self._error_of(outcome)  # A tracker that does not load would fail on every sequence.
        if not (outcome.run and outcome.loaded and self.version):
            repeat = f" ({job.repeat.variant})" if self._options.repeats > 1 or job.repeat.seed else ""
            what = f"{self.spec.label} on {job.sequence.alias or job.sequence.annotation.id}{repeat}"
            runner.failures[what], self._has_failed = self._error_of(outcome), True
            return
        self._save_log(outcome)
        seen = outcome.loaded.dependencies | outcome.read
        # With another seed, a tracker may rightly load other files.
        first_load = outcome.loaded.dependencies if job.repeat.seed == self._options.seed else {}
        known = dependencies.merged(self.version.dependencies, seen, first_load)
        if known != self.version.dependencies or not self.version.number:
            self.version.dependencies = known
            runner.catalog.save_version(self.version)
        runner.last_run = run = msgspec.structs.replace(outcome.run, setup=self.version.setup)
        is_stored = self._tracks_again and self._stored_run(job)  # The replay has shown that it is the same.
        self._add_row(job, self._stored[job.run_id] if is_stored else self._store.save(run), run)
        runner.tracked += 1

    def _add_row(self, job: Job, path: Path, run: Run) -> None:
        self._rows.add(job.record.key, job.repeat.name, path)
        if not self.spec.is_self_contained:
            self.answers[job.repeat, job.record.key] = _hash_of(run)
        if run.protocol in ("ope", "longterm"):
            files.write(self._path(job, ".txt"), format_boxes(run.passes[0].boxes))

    def _path(self, job: Job, suffix: str) -> Path:
        """Name the box file or the log of this tracker's latest run on the job's sequence."""
        return self._store.path(self.spec.label, job.record.key, job.protocol, job.repeat.variant, suffix)

    def _save_log(self, outcome: Outcome) -> Path:
        path = self._path(outcome.job, ".log")
        path.unlink(missing_ok=True)
        if outcome.log:
            files.write(path, outcome.log)
        return path

    def _error_of(self, outcome: Outcome) -> InputError | RunError:
        """Store a failed job's log, and return an error that names it."""
        assert outcome.error
        path = self._save_log(outcome)
        return type(outcome.error)(f"{outcome.error}; see {path}") if outcome.log else outcome.error


def record_of(sequence: Sequence, store: Store, first_mask: bool = True) -> SequenceRecord:
    """Make the record that a run keeps of its sequence."""
    frames, address = sequence.frames.fingerprint(), sequence.alias or sequence.address
    fingerprint = fingerprint_of(frames, sequence.annotation, sequence.scale)
    nearby = store.place(address) if Path(address).is_absolute() else ""
    first_mask = first_mask and sequence.annotation.masks is not None
    about = sequence.id, sequence.annotation, fingerprint, sequence.scale, sequence.alias, sequence.stand_in
    return SequenceRecord(*about, address=address, nearby=nearby, frames=frames, first_mask=first_mask)


def _id_of(job: Job) -> tuple[str, str]:
    return job.record.key, job.run_id


def _hash_of(run: Run) -> str:
    """Hash all that the tracker answered, without the times that it took."""
    untimed = [encoding.compact(msgspec.structs.replace(pass_, seconds=None)) for pass_ in run.passes]
    return files.digest(encoding.encode(untimed))
