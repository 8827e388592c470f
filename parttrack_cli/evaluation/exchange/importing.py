"""Turns other toolkits' result files into runs, versions and experiments."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.datasets.suites import printable
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import results
from parttrack_cli.evaluation.exchange.result_files import read_result
from parttrack_cli.evaluation.exchange.result_folders import Finder, ResultFolder, by_tracker
from parttrack_cli.evaluation.exchange.result_passes import PassReader, Repeat
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Catalog, Experiment, Names, Rows, Store, experiments_of, records
from parttrack_cli.evaluation.store.records import IMPORTED, Protocol, Run, SequenceRecord, Setup, Version
from parttrack_cli.evaluation.wording import some
from parttrack_cli.trackers.registry import TRACKERS

# These names of benchmarks' folders would make poor titles.
UNTELLING = ("anno", "annos", "gt_rect", "sequences", "480p")


@dataclass
class Importer:
    """Reads the results in `places` against one truth, a tracker at a time."""

    places: Sequence[Path]
    annotations: list[Annotation]
    place: str  # Where the truth was read from.
    protocol: Protocol | None
    allow_short: bool
    first_mask: bool  # Whether the trackers were given it, where the truth has one.

    def __post_init__(self) -> None:
        self.annotations, self._folders = _best_fit(self.places, self.annotations, self.protocol)
        self.notes: list[str] = []  # What the user should know of how the files were read.
        self._scored: dict[Path, results.Row] = {}
        self._rows: dict[str, Rows] = {}  # By version.

    def store_in(self, store: Store) -> list[Section]:
        """Store and score all the results, or else none. The runs come first, and then what lists them."""
        with Catalog.editing(store) as catalog:
            earlier = set(store.run_files())
            try:
                return self.sections(catalog, store.save)
            except BaseException:
                for path in self._scored.keys() - earlier:
                    files.remove(path, store.runs_folder)
                raise

    def sections(self, catalog: Catalog, save: Callable[[Run], Path]) -> list[Section]:
        """Enter the results into the catalog, and score them. A file that does not fit raises InputError."""
        self._nearby = catalog.store.place(self.place)
        for name, folders in by_tracker(self._folders):
            self._import(name, folders, catalog, save)
        experiments = self._experiments()
        for experiment in experiments:
            experiment.trackers, experiment.used = self._rows, catalog.now()
            experiment.number = catalog.add(experiment).number
        sections = list(map(results.Results(catalog, self._scored).section, experiments))
        if not any(section.complete for section in sections):
            raise InputError(" ".join(note for section in sections for note in section.notes))
        return sections

    def _source(self, truth: Annotation) -> SequenceRecord:
        first_mask = self.first_mask and truth.masks is not None
        return SequenceRecord(truth.id, truth, place=self.place, nearby=self._nearby, first_mask=first_mask)

    def _import(
        self, name: Path, folders: list[ResultFolder], catalog: Catalog, save: Callable[[Run], Path]
    ) -> None:
        read: dict[Annotation, list[Repeat]] = defaultdict(list)
        for found in folders:
            for truth in filter(found.files.get, self.annotations):
                read[truth] += PassReader(found, self.allow_short, self.notes).repeats(truth)
        if len(folders) > 1:
            self.notes.append(f"The {len(folders)} numbered folders of {name.name} are taken as its repeats.")
        checksums = {truth: [_checksum(passes) for _, passes in read[truth]] for truth in read}
        states = {
            f"{truth.name} {found.protocol} {self._source(truth).truth_id}": " ".join(checksums[truth])
            for truth in read
        }
        setup = self._version(name, folders[0].path, states, catalog).setup
        variants = [f"{IMPORTED}{number + 1}" for number in range(max(map(len, read.values())))]
        rows = self._rows[setup.version] = Rows(variants)
        for annotation, repeats in read.items():
            # got10k and the VOT toolkit stop repeating a sequence once its runs come out the same.
            if len(repeats) > len(folders) and len({checksum[:8] for checksum in checksums[annotation]}) == 1:
                repeats += repeats[:1] * (len(variants) - len(repeats))
            for variant, (truth, passes) in zip(variants, repeats, strict=False):
                run = Run(setup, self._source(truth), found.protocol, passes, variant)
                rows.add(annotation.id, variant, path := save(run))
                self._scored[path] = results.run_columns(run)

    def _experiments(self) -> list[Experiment]:
        """Make the tables, which have every sequence that any of the trackers has a result for."""
        found = {annotation for folder in self._folders for annotation in folder.files}
        missing = {truth.name: "no result file" for truth in self.annotations if truth not in found}
        if missing:
            self.notes.append(f"Only {len(found)} of the {len(self.annotations)} sequences have results.")
            others = {file for folder in self._folders for file in folder.others if "_time." not in file}
            if strays := sorted(file for file in others if file.endswith(BOX_SUFFIXES)):
                self.notes.append(f"Named after no sequence: {some(strays, 3)}.")
        name, data_sets = Path(self.place).name, {truth.data_set for truth in self.annotations}
        if name in UNTELLING and len(data_sets) == 1:
            name = data_sets.pop() or name
        sources = [self._source(truth) for truth in self.annotations if truth in found]
        return experiments_of(sources, name, self._folders[0].protocol, missing)

    def _version(self, name: Path, folder: Path, states: dict[str, str], catalog: Catalog) -> Version:
        """Find the latest version whose boxes are the same on every sequence that both have, or make one."""
        place, shown = catalog.store.place(folder), Path(printable(str(name)))
        labels = [
            f"{shown.name} ({IMPORTED})" if shown.name in TRACKERS else shown.name,
            "/".join(shown.parts[-2:]),
        ]
        label = next((label for label in labels if self._may_use(label, place, states, catalog)), str(shown))
        identity = files.digest(ascii([label, sorted(states.items())]).encode())
        version = Version(Setup(str(name), label, code_version=IMPORTED, version=identity), {})
        for earlier in reversed(catalog.versions_of(label)):
            read = earlier.dependencies
            if records.UNRECORDED not in read and read | states == states | read:
                version = earlier
        version.dependencies |= states
        version.moved_to(place)
        catalog.enrol(version)
        version.finished = catalog.now()
        return version

    def _may_use(self, label: str, place: str, states: dict[str, str], catalog: Catalog) -> bool:
        """Tell whether a label is neither a run's of ours, nor another folder's on the same sequences."""
        earlier, top = catalog.versions_of(label), catalog.store.folder
        is_taken = any(not version.is_imported or version.id in self._rows for version in earlier)
        if is_taken or label in Names(catalog).exact:
            return False
        rivals = set().union(*(version.places for version in earlier if version.dependencies.keys() & states))
        return place in rivals or not any((top / other).exists() for other in rivals)


def _best_fit(
    places: Sequence[Path], annotations: list[Annotation], protocol: Protocol | None
) -> tuple[list[Annotation], list[ResultFolder]]:
    """Find the results. Where sets share names, as UAV123 and UAV20L do, choose the one that they fit."""
    if len({annotation.name for annotation in annotations}) == len(annotations):
        return annotations, Finder(annotations, protocol).find(places)
    sets, fits = defaultdict(list), []
    for annotation in annotations:
        sets[annotation.set].append(annotation)
    for members in sets.values():
        try:
            folders = Finder(members, protocol).find(places)
        except InputError as error:
            refusal = error
            continue
        firsts = [(paths[0], truth) for folder in folders for truth, paths in folder.files.items()]
        alike = sum(len(read_result(path, truth).codes) == len(truth.truth) for path, truth in firsts)
        fits.append(((alike, len(firsts)), members, folders))
    if not fits:
        raise refusal
    fits.sort(key=lambda fit: fit[0], reverse=True)
    if len(fits) > 1 and fits[0][0] == fits[1][0]:
        names = " and ".join(members[0].set for _, members, _ in fits[:2])
        raise InputError(f"the results fit the sets {names} alike; give --truth the folder of one of them")
    return fits[0][1:]


def _checksum(passes: list[records.Pass]) -> str:
    """Return eight digits for the tracker's answers, and eight for its times."""
    answers = times = 0
    for pass_ in passes:
        for array in (pass_.boxes, pass_.confidence, pass_.polygons):
            answers = zlib.crc32(b"" if array is None else array.tobytes(), answers)
        answers = zlib.crc32("".join(pass_.masks or ()).encode(), answers)
        times = zlib.crc32(b"" if pass_.seconds is None else pass_.seconds.tobytes(), times)
    return f"{answers:08x}{times:08x}"
