"""Turns other toolkits' result files into runs, versions and experiments."""

import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Sequence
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
from parttrack_cli.evaluation.store import Store
from parttrack_cli.evaluation.store.catalog import Catalog
from parttrack_cli.evaluation.store.experiment import Experiment, Rows, experiments_of
from parttrack_cli.evaluation.store.records import (
    FORMAT,
    IMPORTED,
    UNRECORDED,
    Pass,
    Protocol,
    Run,
    SequenceRecord,
    Setup,
    Version,
    repeat_name,
)
from parttrack_cli.evaluation.wording import some
from parttrack_cli.trackers.registry import TRACKERS
from parttrack_cli.version import VERSION

UNTELLING = ("anno", "annos", "gt_rect", "sequences")  # benchmarks' folders, which would make poor titles


class Importer:
    """Reads the results in `places` against one truth, a tracker at a time.

    `place` is where the truth was read from. `notes` collects what the user should know of the files.
    """

    def __init__(
        self,
        places: Sequence[Path],
        annotations: list[Annotation],
        place: str,
        protocol: Protocol | None,
        allow_short: bool,
    ) -> None:
        self.notes: list[str] = []
        self._annotations, self._trackers = _best_fit(places, annotations, protocol)
        self._place, self._allow_short, self._protocol = place, allow_short, self._trackers[0].protocol
        self._labels: set[str] = set()

    def store_in(self, store: Store) -> list[Section]:
        """Store and score all the results, or else none. The runs come first, and then what lists them."""
        written = []

        def save(run: Run) -> None:
            written.extend([] if store.path_of(run).exists() else [store.path_of(run)])
            store.save(run)

        with Catalog.editing(store) as catalog:
            try:
                return self.sections(catalog, save)
            except BaseException:
                for path in written:
                    files.remove(path, store.runs_folder)
                raise

    def sections(self, catalog: Catalog, save: Callable[[Run], None] = lambda run: None) -> list[Section]:
        """Enter the results into the catalog, and score them. A file that does not fit raises InputError."""
        store, scored, trackers = catalog.store, {}, {}
        source_of = cache(
            lambda truth: SequenceRecord(truth.key, truth, place=self._place, nearby=store.place(self._place))
        )
        for found in self._trackers:
            reader = PassReader(found, self._allow_short, self.notes)
            read = {truth: reader.repeats(truth) for truth in self._annotations if truth in found.files}
            checksums = {
                truth: [_checksum(passes) for _, passes in repeats] for truth, repeats in read.items()
            }
            states = {
                f"{truth.name} {source_of(truth).run_id(self._protocol, '', 0)}": " ".join(own)
                for truth, own in checksums.items()
            }
            version = self._version(found.folder, states, catalog)
            variants = [f"{IMPORTED}{number + 1}" for number in range(max(map(len, read.values())))]
            rows = trackers[version.id] = Rows([repeat_name(variant, 0) for variant in variants])
            for annotation, repeats in read.items():
                # got10k and the VOT toolkit stop repeating a sequence once its runs come out the same.
                if len(repeats) > 1 and len({own[:8] for own in checksums[annotation]}) == 1:
                    repeats += repeats[:1] * (len(variants) - len(repeats))
                for variant, (truth, passes) in zip(variants, repeats, strict=False):
                    run = Run(
                        format=FORMAT, package_version=VERSION, created=time.time(), setup=version.setup,
                        source=source_of(truth), protocol=self._protocol, variant=variant, passes=passes,
                    )  # fmt: skip
                    save(run)
                    file = store.listed(path := store.path_of(run))
                    rows.files.setdefault(annotation.key, {})[repeat_name(variant, 0)] = file
                    scored[file] = ScoredRun.of(run, partial(store.load, path))
        experiments = self._experiments(source_of)
        for experiment in experiments:
            experiment.trackers, experiment.used = trackers, catalog.now()
            experiment.number = catalog.add(experiment).number
        sections = list(map(results.Results(catalog, scored).section, experiments))
        if not any(section.complete for section in sections):
            raise InputError(" ".join(note for section in sections for note in section.notes))
        return sections

    def _experiments(self, source_of: Callable[[Annotation], SequenceRecord]) -> list[Experiment]:
        """The means are over every sequence that any of the trackers has a result for."""
        found = {annotation for results in self._trackers for annotation in results.files}
        missing = {one.name: "no result file" for one in self._annotations if one not in found}
        if missing:
            self.notes.append(f"Only {len(found)} of the {len(self._annotations)} sequences have results.")
            others = {name for results in self._trackers for name in results.others}
            if strays := sorted(one for one in others if one.endswith(BOX_SUFFIXES) and "_time." not in one):
                self.notes.append(f"Named after no sequence: {some(strays, 3)}.")
        name, data_sets = Path(self._place).name, {one.data_set for one in self._annotations}
        if name in UNTELLING and len(data_sets) == 1:
            name = data_sets.pop() or name
        sources = [source_of(one) for one in self._annotations if one in found]
        return experiments_of(sources, name, self._protocol, missing)

    def _version(self, folder: Path, states: dict[str, str], catalog: Catalog) -> Version:
        """Find the latest version whose boxes are the same on every sequence that both have, or make one."""
        place = catalog.store.place(folder)
        label = self._label(Path(printable(str(folder))), place, states, catalog)
        fitting = (
            version
            for version in catalog.versions_of(label)
            if UNRECORDED not in version.dependencies
            and all(version.dependencies.get(name, state) == state for name, state in states.items())
        )
        identity = files.digest(ascii([label, sorted(states.items())]).encode())
        version = next(
            fitting, Version(Setup(str(folder), label, code_version=IMPORTED, version=identity), {})
        )
        version.dependencies |= states
        version.moved_to(place)
        catalog.enrol(version)
        version.finished = catalog.now()
        return version

    def _label(self, folder: Path, place: str, states: dict[str, str], catalog: Catalog) -> str:
        """Imported boxes never pass for a run of ours, nor for another folder's on the same sequences."""

        def is_free(label: str) -> bool:
            earlier = catalog.versions_of(label)
            rivals = (
                not version.is_imported
                or (
                    version.dependencies.keys() & states
                    and any((catalog.store.folder / other).exists() for other in version.places)
                )
                for version in earlier
            )
            is_named = any(label in (version.name, version.numbered) for version in catalog.versions.values())
            return (
                not is_named
                and label not in self._labels
                and (any(place in version.places for version in earlier) or not any(rivals))
            )

        name = f"{folder.name} ({IMPORTED})" if folder.name in TRACKERS else folder.name
        self._labels.add(label := next(filter(is_free, (name, "/".join(folder.parts[-2:]))), str(folder)))
        return label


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


def _checksum(passes: list[Pass]) -> str:
    """Eight digits for the boxes and confidences, and eight for the times."""
    answers = b"".join(
        array.tobytes()
        for one in passes
        for array in (one.boxes, one.confidence, one.polygons)
        if array is not None
    )
    times = b"".join(one.seconds.tobytes() for one in passes if one.seconds is not None)
    return f"{zlib.crc32(answers):08x}{zlib.crc32(times):08x}"
