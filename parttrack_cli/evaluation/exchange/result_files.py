"""Reads another toolkit's result files, fits them to the truth, and cuts them into passes."""

import re
import struct
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from msgspec import structs

from parttrack_cli import files
from parttrack_cli.datasets.boxes.delimited import Delimited, parse_number, split_line
from parttrack_cli.datasets.boxes.reader import REGION, Regions, read_regions
from parttrack_cli.datasets.layouts.davis import read_masks
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.metrics.regions import check_columns, corners_of
from parttrack_cli.evaluation.metrics.rules import RULES
from parttrack_cli.evaluation.store.records import Pass, Protocol
from parttrack_cli.evaluation.wording import some
from parttrack_cli.geometry import Floats, overlap
from parttrack_cli.masks import encoded_bounds, filled_masks
from parttrack_cli.media.image_folder import numbered_images

BINARY = ".bin"
SKIPPED, STARTED, FAILED = 0, 1, 2  # VOT's codes, which a row may hold in place of a region.

Result = tuple[Annotation, list[Pass]]  # The truth that one repeat is scored on, and its passes.


@dataclass
class ResultFolder:
    """One folder of a tracker's files."""

    path: Path  # Absolute.
    protocol: Protocol
    files: dict[Annotation, list[Path]]  # Each sequence's repeats, its anchors or its folder of masks.
    others: dict[str, Path]  # Times, confidences and stray files, by name.
    allow_short: bool = False  # Whether a file that ends early is scored on the rows that it has.
    notes: list[str] = field(default_factory=list)  # What the user should know of how the files were read.

    def read(self, truth: Annotation) -> list[Result]:
        """Read each repeat on a sequence. A file that does not fit raises InputError."""
        paths, starts = self.files[truth], [protocols.Start(0, truth.truth[0])]
        if self.protocol != "ope":
            starts = protocols.starts(self.protocol, truth)  # This also refuses a test set's truth.
        if self.protocol != "anchors":
            return [self._read_file(path, truth, starts[0]) for path in paths]
        if [path.stem[-8:] for path in paths] != [f"{start.row:08}" for start in starts]:
            given = "anchor.value" if truth.anchors is not None else "the default, without anchor.value"
            raise InputError(
                f"{paths[0].parent}: {truth.name} needs a file like NAME_00000000.txt for "
                f"each of its anchors, {some([str(start.row) for start in starts])} ({given}), and no others"
            )
        results = (self._read_file(path, truth, start) for path, start in zip(paths, starts, strict=True))
        return [(truth, [passes[0] for _, passes in results])]

    def _read_file(self, path: Path, truth: Annotation, start: protocols.Start) -> Result:
        regions = read_result(path, truth)
        count, lead_in = len(regions.codes), truth.lead_in
        spans = _spans_between_resets(path, regions) if self.protocol == "reset" else []
        if lead_in is not None and self.protocol != "anchors":  # Toolkits start it on different frames.
            whole = len(truth.truth) + len(lead_in)
            if count == whole or (count > whole and truth.open_ended):
                self.notes.append(f"{path}: {count} rows, so scored from frame 1")
                truth = replace(truth, truth=np.vstack([lead_in, truth.truth]), lead_in=None)
            elif count == len(truth.truth):
                self.notes.append(f"{path}: {count} rows, so scored from frame {len(lead_in) + 1}")
        self._check_length(path, count, len(start.rows(len(truth.truth))), truth)
        seconds, rows = self._seconds(path, count), slice(0, len(truth.truth))
        if spans:
            return truth, [_pass(regions, span, truth, span.start, seconds) for span in spans]
        pass_ = _pass(regions, rows, truth, start.row, seconds)
        _check_single_pass(path, regions, pass_.boxes, truth.truth[start.row :])
        confidence = self._confidence(path, count, rows)
        return truth, [structs.replace(pass_, backward=start.backward, confidence=confidence)]

    def _check_length(self, path: Path, count: int, expected: int, truth: Annotation) -> None:
        rules = RULES[truth.rules]
        may_cut = truth.lead_in is None and (rules.cuts_long or truth.open_ended)
        if count < expected and self.allow_short:
            self.notes.append(f"{path}: scored on its {count} rows, of the annotation's {expected}")
        elif count > expected and may_cut and self.protocol in ("ope", "longterm"):
            why = "where the track ends" if truth.open_ended else f"as {rules.title}'s toolkit does"
            self.notes.append(f"{path}: cut from {count} rows to the annotation's {expected}, {why}")
        elif count != expected:
            other = "" if truth.lead_in is None else f" (or {expected + len(truth.lead_in)})"
            hint = "; --allow-short scores those that it has" if count < expected else ""
            unit = "masks" if path.is_dir() else "rows"
            raise InputError(f"{path} has {count} {unit}, but the annotation has {expected}{other}{hint}")

    def _confidence(self, path: Path, count: int, rows: slice) -> Floats | None:
        """Read a run's confidences, which only the long-term protocol cannot do without."""
        name = f"{path.stem}_confidence.value"
        confidence = _read_values(self.others[name], count, blank=0) if name in self.others else None
        if confidence is None and self.protocol == "longterm":
            if any(other.endswith("_confidence.value") for other in self.others):
                raise InputError(f"{path} needs {name} beside it, with a number for each of {count} frames")
            self.notes.append(f"{self.path} has no confidence files, so all boxes count.")
        return None if confidence is None else confidence[rows]

    def _seconds(self, path: Path, count: int) -> Floats | None:
        """Read a run's times from its own file, or else from its repeat's column of its sequence's file."""
        file = self.others.get(f"{path.stem}_time.txt") or self.others.get(f"{path.stem}_time.value")
        sequence, _, repeat = path.stem.rpartition("_")
        column = None
        if not file and len(repeat) == 3 and repeat.isdecimal():
            file = self.others.get(f"{sequence}_time.txt")
            is_alone = int(repeat) <= 1 and not path.with_stem(f"{sequence}_002").exists()
            column = None if is_alone else max(int(repeat) - 1, 0)
        seconds = _read_values(file, count, column) if file else None
        if file and seconds is None:
            self.notes.append(f"{file} gives no speed, as it lacks a number for each of {count} frames")
        return seconds


def _spans_between_resets(path: Path, regions: Regions) -> list[slice]:
    """Find the rows from each start of a file with resets, up to and including the next failure."""
    codes = "".join("r" if code == REGION else str(code) for code in regions.codes.tolist())  # As "1rr2001r".
    if rest := re.sub("^(1r*20*)*(1r*)?", "", codes):
        line = len(codes) - len(rest) + 1
        raise InputError(f"{path}, line {line}: expected 1, then x,y,w,h rows, then 2 and zeros")
    return [slice(*match.span()) for match in re.finditer("1r*2?", codes)]


def _check_single_pass(path: Path, regions: Regions, boxes: Floats, truth: Floats) -> None:
    """Refuse a file that has restarts, or whose first region shows that its columns mean something else."""
    restarts = np.flatnonzero(regions.codes[1:] > SKIPPED)
    if len(restarts):
        raise InputError(f"{path}, line {restarts[0] + 2}: a failure or restart, as under --protocol reset")
    if regions.polygons is None and regions.masks is None:
        check_columns(boxes, truth, path)
    elif regions.polygons is not None and overlap(boxes[0], truth[0]) < 0.5:
        advice = "eight values must go round four corners, and decimal commas need ; between values"
        raise InputError(f"{path}: its first polygon is not the target; {advice}")


def _pass(regions: Regions, rows: slice, truth: Annotation, start: int, seconds: Floats | None) -> Pass:
    """Take some rows of a file for a pass from the truth's row `start`. A `1` stands for the truth there."""
    boxes, codes = regions.boxes[rows], regions.codes[rows]
    polygons = None if regions.polygons is None else regions.polygons[rows]
    masks = [mask or None for mask in (regions.masks or ())[rows]]  # An empty one has no box either.
    if codes[0] == STARTED:
        boxes[0] = truth.truth[start]
        if polygons is not None:
            polygons[0] = corners_of(boxes[:1]).ravel()
        if masks and truth.masks:
            masks[0] = truth.masks[start]
    filled = filled_masks(masks, boxes - truth.corner) if masks else None
    seconds, failed = None if seconds is None else seconds[rows], bool(codes[-1] == FAILED)
    return Pass(start, boxes, seconds, failed=failed, polygons=polygons, masks=filled, only_masks=bool(masks))


def read_result(path: Path, truth: Annotation) -> Regions:
    """Read a tracker's answer for each frame, from text, VOT's binary format or a folder of PNGs."""
    if path.is_dir():
        return _read_pngs(path, truth)
    file = Delimited(path)
    if path.suffix.lower() == BINARY:
        file = Delimited(path, _as_text(file))
    if not file.data.startswith(b"1\n"):
        return read_regions(file)
    # With no box in place of VOT's start code, most files are plain tables, which are much quicker to read.
    regions = read_regions(Delimited(path, b"nan,nan,nan,nan" + file.data[1:]))
    regions.codes[0] = STARTED
    return regions


def _read_pngs(folder: Path, truth: Annotation) -> Regions:
    """Read one object from DAVIS's indexed PNGs. The first, which the tracker was given, may be left out."""
    names = numbered_images(folder)
    paths = [folder / name for name in names.values()]
    files.protect(paths)
    masks = read_masks(paths, truth.mask_index, truth.frame_size)
    if truth.mask_index and not any(masks):
        raise InputError(f"{folder}: no pixel has the index {truth.mask_index}; save indexed PNGs")
    codes = [REGION] * len(masks)
    if min(names) == 1 and len(masks) == len(truth.truth) - 1:
        masks, codes = ["", *masks], [STARTED, *codes]
    return Regions(encoded_bounds(masks), np.array(codes, np.int8), None, tuple(masks))


def _as_text(file: Delimited) -> bytes:
    """Convert VOT's binary format: a version and a count, and then each row's kind and numbers."""
    lines: list[str] = []
    try:
        version, count = struct.unpack_from("<hI", file.data)
        at = 6
        while version == 1 and len(lines) < count:
            (kind,) = struct.unpack_from("B", file.data, at)  # A code, a box, a polygon or a mask.
            if kind > 3:
                raise InputError(f"{file.path}, row {len(lines) + 1}: is no box, polygon or mask")
            # A polygon gives its number of corners, and a mask, after its box, its number of runs.
            (length,) = struct.unpack_from("<9xH" if kind == 3 else "<xH", file.data, at)
            layout = ("<xI", "<x4f", f"<3x{2 * length}f", f"<x2h2H2x{length}H")[kind]
            numbers = ",".join(map(str, struct.unpack_from(layout, file.data, at)))
            lines.append(f"m{numbers}" if kind == 3 else numbers)
            at += struct.calcsize(layout)
    except struct.error:
        raise InputError(f"{file.path}: ends in the middle of row {len(lines) + 1}") from None
    if not lines or at != len(file.data):
        raise InputError(f"{file.path}: not a trajectory in the VOT toolkit's binary format")
    return "\n".join(lines).encode()


def _read_values(path: Path, count: int, column: int | None = None, blank: float = np.nan) -> Floats | None:
    """Read a number for each of `count` frames, or return None. The first may be left out."""

    def value(line: str) -> float | None:
        """Read a line. Where the file has no `column` for each repeat, a comma may be decimal."""
        fields = [line] if column is None and parse_number(line) is not None else split_line(line)
        if not any(fields):
            return blank
        return parse_number(fields[column or 0]) if (column or 0) < len(fields) else None

    lines = [text.strip() for _, text in Delimited(path).lines()]
    if lines and value(lines[0]) is None:
        del lines[0]  # It is a heading.
    while len(lines) > (count if lines[:1] == [""] else 0) and not lines[-1]:
        lines.pop()  # Only VOT's files, whose first line is empty, may end in empty rows.
    if len(lines) not in (count, count - 1):
        return None
    lines = [""] * (count - len(lines)) + lines
    if not column:
        with suppress(ValueError):  # Most files have a plain number on each line, which is quicker to read.
            return np.array([line or str(blank) for line in lines], float)
    values = list(map(value, lines))
    return None if None in values else np.array(values, float)
