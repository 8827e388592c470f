"""Turns other toolkits' result files into runs, and says which request they answer."""

import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.resolve.names import printable
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange import result_files
from parttrack_cli.evaluation.exchange.result_folders import Finder, Results
from parttrack_cli.evaluation.exchange.result_passes import PassReader
from parttrack_cli.evaluation.sections.history import requests_of
from parttrack_cli.evaluation.sections.section import some
from parttrack_cli.evaluation.storage.records import (
    FORMAT,
    Pass,
    Protocol,
    Request,
    Run,
    SequenceRecord,
    Setup,
    TrackerChoice,
)
from parttrack_cli.evaluation.store import Slot, Store
from parttrack_cli.trackers.registry import TRACKERS
from parttrack_cli.version import VERSION

IMPORTED = "imported"  # stands for the code version of boxes that we did not make
UNTELLING = ("anno", "annos", "gt_rect", "sequences")  # benchmarks' folders, which would make poor titles


class Importer:
    """Reads the results in `places` against one truth, a tracker at a time.

    `place` is where the truth was read from. `store`, if the runs are to be kept, tells which labels are in
    use. `notes` collects what the user should know of how the files were read.
    """

    def __init__(
        self,
        places: Sequence[Path],
        annotations: list[Annotation],
        place: str,
        protocol: Protocol | None = None,
        allow_short: bool = False,
        store: Store | None = None,
    ) -> None:
        self.notes: list[str] = []
        self._annotations, self._trackers = _best_fit(places, annotations, protocol)
        self._place, self._allow_short, self._store = place, allow_short, store
        self._source = cache(lambda annotation: SequenceRecord(annotation.key, annotation, place=place))
        self._choices: dict[str, TrackerChoice] = {}
        self.protocol = self._trackers[0].protocol

    def runs(self) -> Iterator[Run]:
        """All runs. A file that cannot be scored raises InputError."""
        for results in self._trackers:
            reader = PassReader(results, self._allow_short, self.notes)
            read = {one: reader.repeats(one) for one in self._annotations if one in results.files}
            count = max(map(len, read.values()))
            # The same for all of the tracker's runs, so that no mean mixes two states of its folder.
            contents = {
                one.key: " ".join(_checksum(passes) for _, passes in repeats) for one, repeats in read.items()
            }
            setup = Setup(str(results.folder), self._label(results), code_version=IMPORTED)
            variants = [f"{IMPORTED}{number + 1}" for number in range(count)]
            self._choices[setup.label] = TrackerChoice(setup.version, variants)
            for annotation, repeats in read.items():
                # got10k and the VOT toolkit stop repeating a sequence once its runs come out the same.
                if len(repeats) > 1 and len(set(contents[annotation.key].split())) == 1:
                    repeats += repeats[:1] * (count - len(repeats))
                for variant, (truth, passes) in zip(variants, repeats, strict=False):
                    yield Run(
                        format=FORMAT,
                        package_version=VERSION,
                        created=time.time(),
                        setup=setup,
                        source=self._source(truth),
                        protocol=self.protocol,
                        variant=variant,
                        passes=passes,
                        dependencies=contents,
                    )

    def requests(self) -> list[Request]:
        """After `runs`: every tracker on every sequence that any of them has a result for."""
        found = {annotation for results in self._trackers for annotation in results.files}
        missing = {one.name: "no result file" for one in self._annotations if one not in found}
        if missing:
            self.notes.append(f"Only {len(found)} of the {len(self._annotations)} sequences have results.")
            others = {name for results in self._trackers for name in results.others}
            if strays := sorted(one for one in others if one.endswith(BOX_SUFFIXES) and "_time." not in one):
                self.notes.append(f"Named after no sequence: {some(strays, 3)}.")
        sources = [self._source(one) for one in self._annotations if one in found]
        name, data_sets = Path(self._place).name, {one.data_set for one in self._annotations}
        if name in UNTELLING and len(data_sets) == 1:
            name = data_sets.pop() or name
        return requests_of(sources, name, self.protocol, missing, self._choices)

    def _label(self, results: Results) -> str:
        """Imported boxes must never pass for a run of ours, nor replace those of another folder."""
        folder = Path(printable(str(results.folder)))
        name = f"{folder.name} ({IMPORTED})" if folder.name in TRACKERS else folder.name
        labels = (name, "/".join(folder.parts[-2:]))
        free = (one for one in labels if one not in self._choices and self._may_store_as(one, results))
        return next(free, str(folder))

    def _may_store_as(self, label: str, results: Results) -> bool:
        """A tracker keeps its name from one benchmark to the next, though its folders differ."""
        store = self._store
        if not store or not (stored := store.files_of(label)):
            return True
        keys = {Slot.of(one.key, self.protocol) for one in self._annotations}
        rivals = [path for slot, path in stored if slot in keys]
        for path in rivals or [path for _, path in stored]:
            with suppress(InputError):
                setup = store.load(path).setup
                return setup.tracker == str(results.folder) or (setup.code_version == IMPORTED and not rivals)
        return True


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
    arrays = (array for one in passes for array in (one.boxes, one.confidence) if array is not None)
    return "".join(f"{zlib.crc32(array.tobytes()):08x}" for array in arrays)
