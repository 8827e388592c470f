"""Turns other toolkits' result files into runs, versions and experiments."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.resolve.names import printable
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import results
from parttrack_cli.evaluation.exchange import result_files
from parttrack_cli.evaluation.exchange.result_folders import Finder, Results
from parttrack_cli.evaluation.exchange.result_passes import PassReader
from parttrack_cli.evaluation.section import ScoredRun, Section
from parttrack_cli.evaluation.store import Catalog, Experiment, Names, Rows, Store, experiments_of, records
from parttrack_cli.evaluation.store.records import IMPORTED, Protocol, Run, SequenceRecord, Setup, Version
from parttrack_cli.evaluation.wording import some
from parttrack_cli.trackers.registry import TRACKERS

UNTELLING = ("anno", "annos", "gt_rect", "sequences")  # benchmarks' folders, which would make poor titles


@dataclass
class Importer:
    """Reads the results in `places` against one truth, a tracker at a time."""

    places: Sequence[Path]
    annotations: list[Annotation]
    place: str  # Where the truth was read from.
    protocol: Protocol | None
    allow_short: bool

    def __post_init__(self) -> None:
        self.annotations, self._trackers = _best_fit(self.places, self.annotations, self.protocol)
        self.notes: list[str] = []  # What the user should know of how the files were read.
        self._scored: dict[Path, ScoredRun] = {}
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
        nearby = catalog.store.place(self.place)
        self._source = cache(lambda truth: SequenceRecord(truth.key, truth, place=self.place, nearby=nearby))
        for found in self._trackers:
            self._import(found, catalog, save)
        experiments = self._experiments()
        for experiment in experiments:
            experiment.trackers, experiment.used = self._rows, catalog.now()
            experiment.number = catalog.add(experiment).number
        sections = list(map(results.Results(catalog, self._scored).section, experiments))
        if not any(section.complete for section in sections):
            raise InputError(" ".join(note for section in sections for note in section.notes))
        return sections

    def _import(self, found: Results, catalog: Catalog, save: Callable[[Run], Path]) -> None:
        reader = PassReader(found, self.allow_short, self.notes)
        read = {truth: reader.repeats(truth) for truth in self.annotations if truth in found.files}
        checksums = {truth: [_checksum(passes) for _, passes in read[truth]] for truth in read}
        states = {
            f"{truth.name} {found.protocol} {self._source(truth).truth_id}": " ".join(checksums[truth])
            for truth in read
        }
        setup = self._version(found.folder, states, catalog).setup
        variants = [f"{IMPORTED}{number + 1}" for number in range(max(map(len, read.values())))]
        rows = self._rows[setup.version] = Rows(variants)
        for annotation, repeats in read.items():
            # got10k and the VOT toolkit stop repeating a sequence once its runs come out the same.
            if len(repeats) > 1 and len({checksum[:8] for checksum in checksums[annotation]}) == 1:
                repeats += repeats[:1] * (len(variants) - len(repeats))
            for variant, (truth, passes) in zip(variants, repeats, strict=False):
                run = Run(setup, self._source(truth), found.protocol, passes, variant)
                rows.add(annotation.key, variant, path := save(run))
                self._scored[path] = ScoredRun.of(run, partial(catalog.store.load, path))

    def _experiments(self) -> list[Experiment]:
        """The means are over every sequence that any of the trackers has a result for."""
        found = {annotation for results in self._trackers for annotation in results.files}
        missing = {one.name: "no result file" for one in self.annotations if one not in found}
        if missing:
            self.notes.append(f"Only {len(found)} of the {len(self.annotations)} sequences have results.")
            others = {name for results in self._trackers for name in results.others}
            if strays := sorted(one for one in others if one.endswith(BOX_SUFFIXES) and "_time." not in one):
                self.notes.append(f"Named after no sequence: {some(strays, 3)}.")
        name, data_sets = Path(self.place).name, {one.data_set for one in self.annotations}
        if name in UNTELLING and len(data_sets) == 1:
            name = data_sets.pop() or name
        sources = [self._source(one) for one in self.annotations if one in found]
        return experiments_of(sources, name, self._trackers[0].protocol, missing)

    def _version(self, folder: Path, states: dict[str, str], catalog: Catalog) -> Version:
        """Find the latest version whose boxes are the same on every sequence that both have, or make one."""
        place, shown = catalog.store.place(folder), Path(printable(str(folder)))
        labels = [
            f"{shown.name} ({IMPORTED})" if shown.name in TRACKERS else shown.name,
            "/".join(shown.parts[-2:]),
        ]
        label = next((label for label in labels if self._may_use(label, place, states, catalog)), str(shown))
        identity = files.digest(ascii([label, sorted(states.items())]).encode())
        version = Version(Setup(str(folder), label, code_version=IMPORTED, version=identity), {})
        for earlier in reversed(catalog.versions_of(label)):
            read = earlier.dependencies
            version = (
                earlier if records.UNRECORDED not in read and read | states == states | read else version
            )
        version.dependencies |= states
        version.moved_to(place)
        catalog.enrol(version)
        version.finished = catalog.now()
        return version

    def _may_use(self, label: str, place: str, states: dict[str, str], catalog: Catalog) -> bool:
        """Imported boxes never pass for a run of ours, nor for another folder's on the same sequences."""
        earlier, top = catalog.versions_of(label), catalog.store.folder
        if label in Names(catalog).exact or any(
            not one.is_imported or one.id in self._rows for one in earlier
        ):
            return False
        rivals = {
            other for version in earlier if version.dependencies.keys() & states for other in version.places
        }
        return place in rivals or not any((top / other).exists() for other in rivals)


def _best_fit(
    places: Sequence[Path], annotations: list[Annotation], protocol: Protocol | None
) -> tuple[list[Annotation], list[Results]]:
    """Where sets share names, as UAV123 and UAV20L do, the one whose names and lengths the results fit."""
    if len({one.name for one in annotations}) == len(annotations):
        return annotations, Finder(annotations, protocol).find(places)
    sets, fits = defaultdict(list), []
    for annotation in annotations:
        sets[annotation.set].append(annotation)
    for members in sets.values():
        try:
            trackers = Finder(members, protocol).find(places)
        except InputError as error:
            refusal = error
            continue
        firsts = [(one, paths[0]) for results in trackers for one, paths in results.files.items()]
        alike = sum(len(result_files.read_result(path, True).codes) == len(one.truth) for one, path in firsts)
        fits.append(((alike, len(firsts)), members, trackers))
    if not fits:
        raise refusal
    fits.sort(key=lambda fit: fit[0], reverse=True)
    if len(fits) > 1 and fits[0][0] == fits[1][0]:
        names = " and ".join(members[0].set for _, members, _ in fits[:2])
        raise InputError(f"the results fit the sets {names} alike; give --truth the folder of one of them")
    return fits[0][1:]


def _checksum(passes: list[records.Pass]) -> str:
    """Eight digits for the boxes and confidences, and eight for the times."""
    answers = [array for one in passes for array in (one.boxes, one.confidence, one.polygons)]
    kinds = (
        [array.tobytes() for array in kind if array is not None]
        for kind in (answers, [one.seconds for one in passes])
    )
    return "".join(f"{zlib.crc32(b''.join(kind)):08x}" for kind in kinds)
