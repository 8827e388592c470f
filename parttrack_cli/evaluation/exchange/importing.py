"""Turns other toolkits' result files into runs, and says which request they answer."""

import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import msgspec
import numpy as np

from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES
from parttrack_cli.datasets.resolve.names import printable
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.exchange import result_files
from parttrack_cli.evaluation.exchange.result_files import FAILED, REGION, SKIPPED, STARTED, Trajectory
from parttrack_cli.evaluation.exchange.result_folders import NUMBERED, Finder, Results
from parttrack_cli.evaluation.measures.regions import as_polygons
from parttrack_cli.evaluation.measures.rules import RULES
from parttrack_cli.evaluation.metrics import rules_for
from parttrack_cli.evaluation.records import (
    FORMAT,
    Pass,
    Protocol,
    Request,
    Run,
    SequenceRecord,
    Setup,
    TrackerChoice,
)
from parttrack_cli.evaluation.sections import requests_of, some
from parttrack_cli.evaluation.store import Slot, Store
from parttrack_cli.geometry import Floats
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
            read = {one: self._repeats(results, one) for one in self._annotations if one in results.files}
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

    def _repeats(self, results: Results, annotation: Annotation) -> list[tuple[Annotation, list[Pass]]]:
        """For each repeat on a sequence, the truth that it is about, and its passes."""
        paths = results.files[annotation]
        if self.protocol != "ope":
            protocols.starts(self.protocol, annotation)  # refuses a test set's truth
        if self.protocol == "anchors":
            return [(annotation, self._anchor_passes(results, annotation))]
        repeats = []
        for path in paths:
            trajectory = self._read(path, annotation)
            fragments = _fragments(path, trajectory) if self.protocol == "reset" else []
            truth = self._fitted(annotation, len(trajectory.codes), path)
            self._check_length(path, len(trajectory.codes), len(truth.truth), truth)
            seconds = self._seconds(results, path, len(trajectory.codes), len(paths))
            if fragments:
                passes = [_pass(trajectory, truth, seconds, *one) for one in fragments]
            else:
                passes = [self._one_pass(results, path, trajectory, truth, seconds)]
            repeats.append((truth, passes))
        return repeats

    def _anchor_passes(self, results: Results, annotation: Annotation) -> list[Pass]:
        paths = results.files[annotation]
        starts = protocols.starts("anchors", annotation)
        found = [int(digits) if (digits := path.stem[-8:]).isdecimal() else -1 for path in paths]
        if found != [start.row for start in starts]:
            given = "anchor.value" if annotation.anchors is not None else "the default, without anchor.value"
            raise InputError(
                f"{paths[0].parent}: {annotation.name} needs a file like NAME_00000000.txt for "
                f"each of its anchors, {some([str(start.row) for start in starts])} ({given}), and no others"
            )
        passes = []
        for path, start in zip(paths, starts, strict=True):
            trajectory = self._read(path, annotation)
            rows = len(trajectory.codes)
            self._check_length(path, rows, len(start.rows(len(annotation.truth))), annotation)
            seconds = self._seconds(results, path, rows)
            one = self._one_pass(results, path, trajectory, annotation, seconds, start.row)
            passes.append(msgspec.structs.replace(one, backward=start.backward))
        return passes

    def _read(self, path: Path, annotation: Annotation) -> Trajectory:
        is_vot = rules_for(self.protocol, annotation).regions not in ("boxes", "clamped")
        return result_files.read_result(path, is_vot)

    def _one_pass(
        self,
        results: Results,
        path: Path,
        trajectory: Trajectory,
        annotation: Annotation,
        seconds: Floats | None,
        start: int = 0,
    ) -> Pass:
        rows = len(trajectory.codes)
        if (restarts := trajectory.codes[1:] > SKIPPED).any():
            raise InputError(
                f"{path}, line {restarts.argmax() + 2}: a failure or restart, as under --protocol reset"
            )
        confidence = None
        if side := results.others.get(f"{path.stem}_confidence.value"):
            try:
                confidence = result_files.read_values(side, rows, blank=0)
            except result_files.Unfit as error:
                if self.protocol == "longterm":
                    raise InputError(f"{side}: {error}") from None
        elif self.protocol == "longterm":
            if any(name.endswith("_confidence.value") for name in results.others):
                raise InputError(f"{path} has no {path.stem}_confidence.value beside it, as the others have")
            if (note := f"{results.folder} has no confidence files, so all boxes count.") not in self.notes:
                self.notes.append(note)
        end = min(rows, len(annotation.truth))
        one = _pass(trajectory, annotation, seconds, slice(0, end), start=start)
        return one if confidence is None else msgspec.structs.replace(one, confidence=confidence[:end])

    def _fitted(self, annotation: Annotation, rows: int, path: Path) -> Annotation:
        """The truth that a file of this many rows is about, where toolkits start on different frames."""
        lead_in = annotation.lead_in
        if lead_in is None or rows < len(annotation.truth):
            return annotation
        whole = len(annotation.truth) + len(lead_in)
        if rows == whole or (rows > whole and annotation.open_ended):
            self.notes.append(f"{path}: {rows} rows, so scored from frame 1")
            return replace(annotation, truth=np.vstack([lead_in, annotation.truth]), lead_in=None)
        if rows == len(annotation.truth):
            self.notes.append(f"{path}: {rows} rows, so scored from frame {len(lead_in) + 1}")
        return annotation

    def _check_length(self, path: Path, rows: int, expected: int, annotation: Annotation) -> None:
        rules, lead_in = RULES[annotation.rules], annotation.lead_in
        if rows < expected and self._allow_short:
            self.notes.append(f"{path}: scored on its {rows} rows, of the annotation's {expected}")
        elif (
            rows > expected
            and self.protocol in ("ope", "longterm")
            and lead_in is None
            and (rules.cuts_long or annotation.open_ended)
        ):
            why = "where the track ends" if annotation.open_ended else f"as {rules.title}'s toolkit does"
            self.notes.append(f"{path}: cut from {rows} rows to the annotation's {expected}, {why}")
        elif rows != expected:
            other = "" if lead_in is None else f" (or {expected + len(lead_in)})"
            hint = "; --allow-short scores the rows it has" if rows < expected else ""
            raise InputError(f"{path} has {rows} rows, but the annotation has {expected}{other}{hint}")

    def _seconds(self, results: Results, path: Path, rows: int, repeats: int = 1) -> Floats | None:
        """Times from the run's side file, or its sequence's. Without a usable one, there is no speed."""
        stem = path.stem
        own = results.others.get(f"{stem}_time.txt") or results.others.get(f"{stem}_time.value")
        side, column = own, 0
        if not own and self.protocol != "anchors" and (repeat := NUMBERED.fullmatch(stem)):
            side, column = results.others.get(f"{repeat[1]}_time.txt"), max(int(repeat[2]) - 1, 0)
        if not side:
            return None
        try:
            return result_files.read_values(side, rows, column, 1 if own else max(repeats, column + 1))
        except result_files.Unfit as error:
            self.notes.append(f"{side} gives no speed: {error}")
            return None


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


def _fragments(path: Path, trajectory: Trajectory) -> list[tuple[slice, bool]]:
    """The rows from each start of a trajectory with resets, and whether they end in a failure."""
    fragments, start = [], None
    for row, code in enumerate(trajectory.codes.tolist()):
        if code == STARTED and start is None:
            start = row
        elif code == FAILED and start is not None:
            fragments.append((slice(start, row + 1), True))
            start = None
        elif not row or code != (SKIPPED if start is None else REGION):
            raise InputError(f"{path}, line {row + 1}: expected 1, then x,y,w,h rows, then 2 and zeros")
    return fragments + ([] if start is None else [(slice(start, len(trajectory.codes)), False)])


def _pass(
    trajectory: Trajectory,
    annotation: Annotation,
    seconds: Floats | None,
    rows: slice,
    failed: bool = False,
    start: int | None = None,
) -> Pass:
    """Some rows of a file, from the truth's row `start` if that differs. A `1` stands for the true box."""
    start = rows.start if start is None else start
    boxes, polygons = (
        trajectory.boxes[rows],
        None if trajectory.polygons is None else trajectory.polygons[rows],
    )
    if trajectory.codes[rows.start] == STARTED:
        boxes[0] = annotation.truth[start]
        if polygons is not None:
            polygons[0] = as_polygons(boxes[:1])
    return Pass(start, boxes, None if seconds is None else seconds[rows], failed=failed, polygons=polygons)


def _checksum(passes: list[Pass]) -> str:
    arrays = (array for one in passes for array in (one.boxes, one.confidence) if array is not None)
    return "".join(f"{zlib.crc32(array.tobytes()):08x}" for array in arrays)
