"""Reads one result of another toolkit: regions, a folder of masks, or the times and confidences with them."""

import struct
from contextlib import suppress
from pathlib import Path

import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.boxes.delimited import Delimited, parse_number, split_line
from parttrack_cli.datasets.boxes.vot_regions import REGION, Regions, read_regions
from parttrack_cli.datasets.layouts.davis import read_masks
from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats
from parttrack_cli.masks import encoded_bounds
from parttrack_cli.media.image_folder import numbered_images

BINARY = ".bin"
SKIPPED, STARTED, FAILED = 0, 1, 2  # VOT's codes, which a row may hold in place of a region


class Unfit(ValueError):
    """A file of times or confidences does not have a number for each frame."""


def read_result(path: Path, annotation: Annotation) -> Regions:
    """Read a tracker's answer for each frame, from text, VOT's binary format or a folder of PNGs."""
    if path.is_dir():
        return _read_pngs(path, annotation)
    file = Delimited(path)
    if path.suffix.lower() == BINARY:
        file = Delimited(path, _as_text(file))
    if not file.data.startswith(b"1\n"):
        return read_regions(file)
    # With no box in place of VOT's start code, most files are plain tables, which are much quicker to read.
    regions = read_regions(Delimited(path, b"nan,nan,nan,nan" + file.data[1:]))
    regions.codes[0] = STARTED
    return regions


def read_values(path: Path, rows: int, column: int = 0, columns: int = 1, blank: float = np.nan) -> Floats:
    """Read a number for each of `rows` frames. The first may be left out, and an empty line is `blank`.

    GOT-10k's time files have a column for each repeat. A file that does not fit raises Unfit.
    """
    lines = [text.strip() for _, text in Delimited(path).lines()]
    if lines and _value(lines[0], 0, columns, blank) is None:
        del lines[0]  # It is a heading.
    while len(lines) > (rows if lines[:1] == [""] else 0) and not lines[-1]:
        lines.pop()  # Only VOT's files, whose first line is empty, may end in empty rows.
    if len(lines) not in (rows, rows - 1):
        raise Unfit(f"it has {len(lines)} rows, for {rows} frames")
    first = [blank] * (rows - len(lines))
    if column == 0:
        with suppress(ValueError):  # Most files have a plain number on each line, which is quicker to read.
            return np.array([*first, *(line or str(blank) for line in lines)], float)
    values = [_value(line, column, columns, blank) for line in lines]
    if None in values:
        raise Unfit(f"its column {column + 1} does not hold a number on each line")
    return np.array([*first, *values], float)


def _value(line: str, column: int, columns: int, blank: float) -> float | None:
    """Read one column of a line. Where it is the only one, a comma may be decimal."""
    fields = [line] if columns == 1 and parse_number(line) is not None else split_line(line)
    if not any(fields):
        return blank
    return parse_number(fields[column]) if column < len(fields) else None


def _read_pngs(folder: Path, annotation: Annotation) -> Regions:
    """Read one object from DAVIS's indexed PNGs. The first, which the tracker was given, may be left out."""
    names = numbered_images(folder)
    files.protect(paths := [folder / name for name in names.values()])
    masks = read_masks(paths, annotation.mask_index, annotation.frame_size)
    if annotation.mask_index and not any(masks):
        raise InputError(f"{folder}: no pixel has the index {annotation.mask_index}; save indexed PNGs")
    codes = [REGION] * len(masks)
    if min(names) == 1 and len(masks) == len(annotation.truth) - 1:
        masks, codes = ["", *masks], [STARTED, *codes]
    return Regions(encoded_bounds(masks), np.array(codes, np.int8), None, tuple(masks))


def _as_text(file: Delimited) -> bytes:
    """Convert VOT's binary format: a version and a count, and then each row's kind and numbers."""
    lines: list[str] = []
    try:
        version, count = struct.unpack_from("<hI", file.data)
        at = 6
        while version == 1 and len(lines) < count:
            (kind,) = struct.unpack_from("B", file.data, at)
            if kind > 3:
                raise InputError(f"{file.path}, row {len(lines) + 1}: is no box, polygon or mask")
            # A polygon gives its number of corners, and a mask, after its box, its number of runs.
            (length,) = (
                struct.unpack_from("<xH" if kind == 2 else "<9xH", file.data, at) if kind > 1 else (0,)
            )
            layout = ("<xI", "<x4f", f"<3x{2 * length}f", f"<x2h2H2x{length}H")[kind]
            lines.append("m" * (kind == 3) + ",".join(map(str, struct.unpack_from(layout, file.data, at))))
            at += struct.calcsize(layout)
    except struct.error:
        raise InputError(f"{file.path}: ends in the middle of row {len(lines) + 1}") from None
    if not lines or at != len(file.data):
        raise InputError(f"{file.path}: not a trajectory in the VOT toolkit's binary format")
    return "\n".join(lines).encode()
