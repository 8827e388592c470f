"""Turns other toolkits' result files into runs, versions and experiments."""

import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.catalog import read_truth
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import printable
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange.result_files import Result, ResultFolder
from parttrack_cli.evaluation.exchange.result_folders import by_tracker, find_results
from parttrack_cli.evaluation.results import Results, Row, run_columns
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Catalog, Experiment, Names, Rows, Store, experiments_of, records
from parttrack_cli.evaluation.store.records import IMPORTED, Protocol, Run, SequenceRecord, Setup, Version
from parttrack_cli.evaluation.wording import some
from parttrack_cli.trackers.registry import TRACKERS

UNTELLING = ("anno", "annos", "gt_rect", "sequences", "480p")  # These folders' names would make poor titles.


@dataclass
class Importer:
    """Reads results against one truth, a tracker at a time. Its fields are the options of `score`."""

    results: list[Path]
    truth: str
    root: DataRoot
    rules: str | None
    protocol: Protocol | None
    allow_short: bool
    first_mask: bool

    def __post_init__(self) -> None:
        files.protect(self.results)
        annotations = read_truth(self.truth, self.root, self.rules)
        self._annotations, self._folders = find_results(self.results, annotations, self.protocol)
        self._top = Path(self.truth).resolve() if Path(self.truth).exists() else self.root.path / self.truth
        self.notes: list[str] = []  # What the user should know of how the files were read.
        self._scored: dict[Path, Row] = {}
        self._rows: dict[str, Rows] = {}  # By version.

    def store_in(self, store: Store) -> list[Section]:
        """Store and score all the results, or else none. The runs come first, and then what lists them."""
        with Catalog.editing(store) as catalog:
            earlier = set(store.run_files())
            try:
                return self.sections(catalog, keep=True)
            except BaseException:
                for path in self._scored.keys() - earlier:
                    files.remove(path, store.runs_folder)
                raise

    def sections(self, catalog: Catalog, keep: bool) -> list[Section]:
        """Enter the results into the catalog and score them. Their runs are stored if `keep` is true."""
        self._catalog, self._nearby = catalog, catalog.store.place(self._top)
        for path, folders in by_tracker(self._folders):
            self._import(path, folders, keep)
        experiments = self._experiments()
        for experiment in experiments:
            experiment.trackers, experiment.used = self._rows, catalog.now()
            experiment.number = catalog.add(experiment).number
        sections = list(map(Results(catalog, self._scored).section, experiments))
        if not any(section.complete for section in sections):
            raise InputError(" ".join(note for section in sections for note in section.notes))
        return sections

    def _record(self, truth: Annotation) -> SequenceRecord:
        first_mask = self.first_mask and truth.masks is not None
        folder = str(self._top)
        return SequenceRecord(truth.id, truth, place=folder, nearby=self._nearby, first_mask=first_mask)

    def _import(self, tracker: Path, folders: list[ResultFolder], keep: bool) -> None:
        """Make one tracker's runs. Several folders are its repeats."""
        store, protocol = self._catalog.store, folders[0].protocol
        read: dict[Annotation, list[Result]] = defaultdict(list)
        for folder in folders:
            folder.allow_short, folder.notes = self.allow_short, self.notes  # All add to one list.
            for truth in filter(folder.files.get, self._annotations):
                read[truth] += folder.read(truth)
        if len(folders) > 1:
            self.notes.append(f"The {len(folders)} numbered folders of {tracker.name} are its repeats.")
        checksums = {truth: [_checksum(passes) for _, passes in read[truth]] for truth in read}
        states = {
            f"{truth.name} {protocol} {self._record(truth).truth_id}": " ".join(checksums[truth])
            for truth in read
        }
        setup = self._version(tracker, store.place(folders[0].path), states).setup
        repeats = [f"{IMPORTED}{number + 1}" for number in range(max(map(len, read.values())))]
        rows = self._rows[setup.version] = Rows(repeats)
        for annotation, results in read.items():
            # got10k and the VOT toolkit stop repeating a sequence once its runs come out the same.
            if len(results) > len(folders) and len({checksum[:8] for checksum in checksums[annotation]}) == 1:
                results += results[:1] * (len(repeats) - len(results))
            for repeat, (truth, passes) in zip(repeats, results, strict=False):
                run = Run(setup, self._record(truth), protocol, passes, repeat)
                path = store.save(run) if keep else store.path_of(run)
                rows.add(annotation.id, repeat, path)
                self._scored[path] = run_columns(run)

    def _experiments(self) -> list[Experiment]:
        """Make the tables, which have every sequence that any of the trackers has a result for."""
        found = {truth for folder in self._folders for truth in folder.files}
        missing = {truth.name: "no result file" for truth in self._annotations if truth not in found}
        if missing:
            self.notes.append(f"Only {len(found)} of the {len(self._annotations)} sequences have results.")
            others = {file for folder in self._folders for file in folder.others if "_time." not in file}
            if strays := sorted(file for file in others if file.endswith(BOX_SUFFIXES)):
                self.notes.append(f"Named after no sequence: {some(strays, 3)}.")
        name, data_sets = self._top.name, {truth.data_set for truth in self._annotations}
        if name in UNTELLING and len(data_sets) == 1:
            name = data_sets.pop() or name
        sequences = [self._record(truth) for truth in self._annotations if truth in found]
        return experiments_of(sequences, name, self._folders[0].protocol, missing)

    def _version(self, tracker: Path, folder: str, states: dict[str, str]) -> Version:
        """Find the latest version whose boxes are the same on every sequence that both have, or make one."""
        shown = Path(printable(str(tracker)))
        short = f"{shown.name} ({IMPORTED})" if shown.name in TRACKERS else shown.name
        free = (name for name in (short, "/".join(shown.parts[-2:])) if self._is_free(name, folder, states))
        name = next(free, str(shown))
        version_id = files.digest(ascii([name, sorted(states.items())]).encode())
        version = Version(Setup(str(tracker), name, code_version=IMPORTED, version=version_id), {})
        for earlier in reversed(self._catalog.versions_of(name)):
            known = earlier.dependencies  # The two unions differ where the two disagree on a sequence.
            if records.UNRECORDED not in known and known | states == states | known:
                version = earlier
        version.dependencies |= states
        version.moved_to(folder)
        self._catalog.enrol(version)
        version.finished = self._catalog.now()
        return version

    def _is_free(self, name: str, folder: str, states: dict[str, str]) -> bool:
        """Tell whether a name is neither a tracker's that we ran, nor another folder's on these sequences."""
        earlier, top = self._catalog.versions_of(name), self._catalog.store.folder
        is_taken = any(not version.is_imported or version.id in self._rows for version in earlier)
        if is_taken or name in Names(self._catalog).exact:
            return False
        rivals = set().union(*(version.places for version in earlier if version.dependencies.keys() & states))
        return folder in rivals or not any((top / other).exists() for other in rivals)


def _checksum(passes: list[records.Pass]) -> str:
    """Return eight digits for the tracker's answers, and eight for its times."""
    answers = times = 0
    for pass_ in passes:
        for array in (pass_.boxes, pass_.confidence, pass_.polygons):
            answers = zlib.crc32(b"" if array is None else array.tobytes(), answers)
        answers = zlib.crc32("".join(pass_.masks or ()).encode(), answers)
        times = zlib.crc32(b"" if pass_.seconds is None else pass_.seconds.tobytes(), times)
    return f"{answers:08x}{times:08x}"
