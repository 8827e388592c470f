"""Turns other toolkits' folders of box files into runs."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from parttrack_cli.datasets.boxes.reader import BOX_SUFFIXES, read_boxes, read_limited, split_rows, to_numbers
from parttrack_cli.datasets.catalog import name_key
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.records import FORMAT, Choice, Listing, Pass, Protocol, Run, Setup, Source
from parttrack_cli.evaluation.sections import listings_of
from parttrack_cli.geometry import Floats
from parttrack_cli.trackers.registry import TRACKERS
from parttrack_cli.version import VERSION

IMPORTED = "imported"
REPEAT = re.compile(r"(.+)_\d{3}")  # GOT-10k's and VOT's NAME_001
RESET_FOLDER = "baseline"  # VOT's name for its reset experiment
SKIPPED, STARTED, FAILED = [0.0], [1.0], [2.0]  # VOT's lines in place of a box

Found = dict[Annotation, list[Path]]


@dataclass
class Importer:
    annotations: list[Annotation]
    allow_short: bool = False
    taken: dict[str, str] = field(default_factory=dict)  # the labels in use, and their trackers
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._by_name = {name_key(annotation.name): annotation for annotation in self.annotations}
        self._times: dict[str, Path] = {}  # the side files of the folder being read

    def read(self, places: Iterable[Path]) -> list[Run]:
        """Each place is a box file, one tracker's folder, or a folder of such folders."""
        runs: dict[tuple[str, str, str], Run] = {}
        for place in places:
            for run in self._runs_at(place):
                if runs.setdefault((run.setup.label, run.source.key, run.variant), run) is not run:
                    raise InputError(f"{place} is given twice")
        if len({run.protocol for run in runs.values()}) > 1:
            raise InputError("these are one-pass results and VOT reset results; score each kind on its own")
        return list(runs.values())

    def listings(self, runs: list[Run], name: str) -> list[Listing]:
        """The sequences that every tracker has, since only means over the same ones can be compared."""
        keys, variants = defaultdict(set), defaultdict(set)
        for run in runs:
            keys[run.setup.label].add(run.source.key)
            variants[run.setup.label].add(run.variant)
        sources, missing = [], {}
        for source in map(_source, self.annotations):
            if lacking := [label for label in keys if source.key not in keys[label]]:
                missing[source.annotation.name] = f"no box file from {', '.join(lacking)}"
            else:
                sources.append(source)
        if not sources:
            raise InputError(f"no sequence has a box file from each of {', '.join(keys)}")
        if missing:
            self.notes.append(f"Only {len(sources)} of the {len(self.annotations)} sequences have results.")
        trackers = {label: Choice(runs[0].setup.version, sorted(variants[label])) for label in keys}
        return listings_of(sources, name, runs[0].protocol, missing, trackers)

    def _runs_at(self, place: Path) -> list[Run]:
        if place.is_file():
            found = self._match([place])
            if not found and len(self.annotations) == 1:
                found = {self.annotations[0]: [place]}
            runs = self._runs(place.absolute().parent, found, "ope")
        else:
            runs = self._runs_in(place) or [run for inner in _listed(place) for run in self._runs_in(inner)]
        if not runs:
            example = self.annotations[0].name
            raise InputError(f"{place} holds no box file named after a sequence, such as {example}.txt")
        return runs

    def _runs_in(self, folder: Path) -> list[Run]:
        """One tracker's."""
        folder = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name)
        if (folder / RESET_FOLDER).is_dir() and self.annotations[0].rules == "vot":
            return self._runs(folder, self._files_in(folder / RESET_FOLDER), "reset")
        return self._runs(folder, self._files_in(folder), "ope")

    def _files_in(self, folder: Path) -> Found:
        paths = _listed(folder)
        inner = [one for one in paths if one.name == "times" or name_key(one.name) in self._by_name]
        return self._match(paths + [path for one in inner for path in _listed(one)])

    def _match(self, paths: list[Path]) -> Found:
        self._times = {path.name: path for path in paths if path.name.endswith("_time.txt")}
        plain, repeats = defaultdict(list), defaultdict(list)
        for path in paths:
            if path.suffix.lower() not in BOX_SUFFIXES:
                continue
            if annotation := self._by_name.get(name_key(path.stem)):
                plain[annotation].append(path)
            elif match := REPEAT.fullmatch(path.stem):  # noqa: SIM102
                if annotation := self._by_name.get(name_key(match[1])):
                    repeats[annotation].append(path)
        for annotation, found in plain.items():
            if others := found[1:] + repeats.get(annotation, []):
                raise InputError(f"{found[0]} and {others[0]} are both results for {annotation.name}")
        return plain | repeats

    def _runs(self, folder: Path, found: Found, protocol: Protocol) -> list[Run]:
        if not found:
            return []
        # Imported boxes must never pass for a run of ours, nor replace those of another folder.
        labels = (
            folder.name + " (imported)" * (folder.name in TRACKERS),
            "/".join(folder.parts[-2:]),
            str(folder),
        )
        label = next(one for one in labels if self.taken.setdefault(one, str(folder)) == str(folder))
        setup = Setup(str(folder), label, code_version=IMPORTED)
        runs = []
        for annotation, paths in found.items():
            for number, path in enumerate(paths):
                if protocol == "reset":
                    passes, rows = _reset_passes(path)
                else:
                    boxes = read_boxes(path)
                    passes, rows = [Pass(0, boxes, self._seconds(path, number, len(boxes)))], len(boxes)
                run = Run(
                    format=FORMAT,
                    package_version=VERSION,
                    created=time.time(),
                    setup=setup,
                    source=_source(self._fitted(annotation, rows, path)),
                    protocol=protocol,
                    variant=f"{IMPORTED}{number + 1}",
                    passes=passes,
                )
                runs.append(run)
        return runs

    def _fitted(self, annotation: Annotation, rows: int, path: Path) -> Annotation:
        """The truth that a file of this many rows is about."""
        expected, lead_in = len(annotation.truth), annotation.lead_in
        if lead_in is not None and rows == expected + len(lead_in):
            self.notes.append(f"{path}: {rows} rows, so scored from frame 1, as got10k runs it")
            return replace(annotation, truth=np.vstack([lead_in, annotation.truth]), lead_in=None)
        if lead_in is not None and rows == expected:
            self.notes.append(f"{path}: {rows} rows, so scored from frame {len(lead_in) + 1}, as OTB runs it")
        elif rows < expected and self.allow_short:
            self.notes.append(f"{path}: scored on its {rows} rows, of the annotation's {expected}")
        elif rows != expected:
            other = "" if lead_in is None else f" (or {expected + len(lead_in)})"
            hint = "; --allow-short scores the rows it has" if rows < expected else ""
            raise InputError(f"{path} has {rows} rows, but the annotation has {expected}{other}{hint}")
        return annotation

    def _seconds(self, path: Path, repeat: int, rows: int) -> Floats | None:
        """Times from got10k's or pytracking's side file. Without a usable one, the run has no speed."""
        for stem in (path.stem, path.stem.rpartition("_")[0]):
            if side := self._times.get(f"{stem}_time.txt"):
                try:
                    table = np.loadtxt(side, delimiter=",", ndmin=2, encoding="utf-8-sig")
                    return table[:, repeat].reshape(rows)
                except (ValueError, IndexError):
                    self.notes.append(f"{side}: not {rows} rows of seconds, so it gives no speed")
        return None


def _reset_passes(path: Path) -> tuple[list[Pass], int]:
    """A VOT trajectory's passes, and its number of rows. Starts and failures have no box, and need none."""
    _, lines = split_rows(path, read_limited(path))
    passes: list[Pass] = []
    boxes: list[list[float]] = []
    for row, values in enumerate(to_numbers(path, lines)):
        if values == STARTED and not boxes:
            boxes = [[np.nan] * 4]
        elif values == FAILED and boxes:
            passes.append(Pass(row - len(boxes), np.array([*boxes, [np.nan] * 4]), failed=True))
            boxes = []
        elif len(values) == 4 and boxes:
            boxes.append(values)
        elif values != SKIPPED or boxes or not row:
            raise InputError(f"{path}, line {lines[row][0]}: expected 1, then x,y,w,h rows, then 2 and zeros")
    return passes + ([Pass(len(lines) - len(boxes), np.array(boxes))] if boxes else []), len(lines)


def _source(annotation: Annotation) -> Source:
    return Source(f"{annotation.set}/{annotation.name}", annotation)


def _listed(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted((path for path in paths if not path.name.startswith(".")), key=lambda path: path.name)
