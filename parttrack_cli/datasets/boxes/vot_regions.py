"""VOT's files, truth and results alike, whose rows are boxes, polygons, run-length masks or codes."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli.datasets.boxes.delimited import Delimited, Row
from parttrack_cli.datasets.boxes.objects import begins_as_mot
from parttrack_cli.datasets.boxes.reader import read_boxes, read_header
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats

REGION = -1  # the code of a row that holds a region
MASK = re.compile(r"m-?\d{1,9},-?\d{1,9}(,\d{1,9}){2,}+")
MAX_SIDE = 16_384


class Regions(NamedTuple):
    """A file's rows."""

    boxes: Floats  # (rows, 4): a mask's bounds, a polygon's `upright` box, and NaN where there is neither
    codes: NDArray[np.int8]  # (rows,): REGION, or the lone 0, 1 or 2 that stands in its place
    polygons: Floats | None = None  # (rows, 8), if the file has any; boxes are then polygons too
    masks: tuple[str, ...] | None = None  # if the file has any: "x,y,w,h,RUNS", and "" for other rows


def holds_regions(file: Delimited) -> bool:
    """Tell whether a file begins with masks or polygons."""
    line, fields = file.first
    if fields and re.fullmatch(r"m-?\d+", fields[0]):
        return True
    # Whole numbers throughout could as well be four values with decimal commas.
    return len(fields) == 8 and line == 1 and "." in "".join(fields) and not begins_as_mot(file)


def read_regions(file: Delimited) -> Regions:
    """Read rows of any of these kinds. Below a header, they are boxes."""
    table = file.plain
    if table is not None and table.shape[1] == 8:
        return Regions(upright(table), np.full(len(table), REGION, np.int8), table)
    if (table is not None and table.shape[1] == 4) or not file.first.fields or read_header(file):
        boxes = read_boxes(file)
        return Regions(boxes, np.full(len(boxes), REGION, np.int8))
    rows = [Row(line, list(filter(None, fields))) for line, fields in file.rows()]
    masks = {row.line: ",".join(row.fields) for row in rows if row.fields[0].startswith("m")}
    numbers, values = iter(file.numbers([row for row in rows if row.line not in masks])), []
    for line, _ in rows:
        values.append(mask_box(masks[line], f"{file.path}, line {line}") if line in masks else next(numbers))
        if len(values[-1]) not in (4, 8) and values[-1] not in ([0], [1], [2]):
            raise file.error(line, "expected x,y,w,h, a polygon's 8 numbers, a mask, or 0, 1 or 2")
    regions = regions_of(values)
    if not masks:
        return regions
    lines = [0 if np.isnan(box[0]) else row.line for row, box in zip(rows, values, strict=True)]  # 0 if empty
    return regions._replace(masks=tuple(masks.get(line, "")[1:] for line in lines))


def regions_of(rows: list[list[float]]) -> Regions:
    """Sort rows of one, four and eight numbers into codes, boxes and polygons."""
    codes = np.array([row[0] if len(row) == 1 else REGION for row in rows], np.int8)
    boxes = np.array([row if len(row) == 4 else [np.nan] * 4 for row in rows], float)
    rotated = [index for index, row in enumerate(rows) if len(row) == 8]
    if not rotated:
        return Regions(boxes, codes)
    x, y, w, h = boxes.T
    polygons = np.column_stack([x, y, x + w, y, x + w, y + h, x, y + h])
    polygons[rotated] = [rows[index] for index in rotated]
    boxes[rotated] = upright(polygons[rotated])
    return Regions(boxes, codes, polygons)


def upright(polygons: Floats) -> Floats:
    """Return each polygon's bounding box, shrunk about its centre to the polygon's own area."""
    corners = polygons.reshape(-1, 4, 2)
    with np.errstate(all="ignore"):
        low, high = corners.min(axis=1), corners.max(axis=1)
        diagonal, other = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
        area = np.abs(diagonal[:, 0] * other[:, 1] - diagonal[:, 1] * other[:, 0]) / 2
        size = (high - low) * np.sqrt(np.where(area > 0, area / (high - low).prod(axis=1), 0))[:, None]
        return np.hstack([(low + high - size) / 2, size])


def mask_box(mask: str, place: str) -> list[float]:
    """Find the box around "mX,Y,W,H,RUNS" from its runs: NaN if it is empty. `place` is for errors."""
    if not MASK.fullmatch(mask):
        raise InputError(f"{place}: a mask is m, then x,y,w,h and run lengths, all whole numbers")
    x, y, w, h, *runs = map(int, mask[1:].split(","))
    if max(w, h) > MAX_SIDE or sum(runs) > w * h:
        raise InputError(f"{place}: the mask's runs do not fit {w}x{h} pixels, or a side is past {MAX_SIDE}")
    ends = np.cumsum(runs[: len(runs) // 2 * 2], dtype=np.int64).reshape(-1, 2)
    ends = ends[ends[:, 1] > ends[:, 0]] - np.arange(2)  # the first and last pixel of each run of the object
    if not len(ends):
        return [np.nan] * 4
    rows, columns = np.divmod(ends, w)
    left, right = (0, w - 1) if (rows[:, 0] != rows[:, 1]).any() else (columns.min(), columns.max())
    return [x + left, y + rows.min(), right - left + 1, rows.max() - rows.min() + 1]
