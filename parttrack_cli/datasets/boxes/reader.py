"""Files with a row for each frame, truth and results alike: boxes, VOT's regions, and flags."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli.config import shipped
from parttrack_cli.datasets.boxes.delimited import Delimited, Row, parse_number, split_line
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats
from parttrack_cli.masks import mask_bounds, mask_pixels

BOX_SUFFIXES = (".txt", ".csv", ".tsv")
USUAL_NAMES = {other: name for name, others in shipped("columns").items() for other in others}
SHAPES = (("x", "y", "w", "h"), ("x", "y", "x2", "y2"), ("cx", "cy", "w", "h"))
POLYGON = ["x", "y", "x2", "y2", "x3", "y3", "x4", "y4"]  # in the order that rows have without a header
COMMENT_MARK = re.compile(r"^\s*[#%]+ *(\w+: )?")  # NumPy writes its header as a comment.
NAMELESS = re.compile(r"(col|column|var|v|field)?\d+")  # a column's name that says nothing
REGION = -1  # the code of a row that holds a region
MASK = re.compile(r"m-?\d{1,9},-?\d{1,9}(,\d{1,9}){2,}+")
MAX_SIDE = 16_384  # of a mask


class Header(NamedTuple):
    """The columns of a file."""

    names: list[str]  # each as configs/columns.toml calls it, or else the file's own word in lower case
    shape: tuple[str, ...]  # the four that give the box: one of SHAPES

    def to_boxes(self, values: Floats) -> Floats:
        """Turn the (n, 4) values of the columns in `shape` into x, y, w, h."""
        first, second = values[:, :2], values[:, 2:]
        with np.errstate(over="ignore"):
            if "cx" in self.shape:
                return np.hstack([first - second / 2, second])
            return np.hstack([first, second - first]) if "x2" in self.shape else values


def read_header(file: Delimited) -> Header | None:
    """Find the header above a file's rows, if it has one. One that gives no box raises InputError."""
    for number, line in reversed(file.titles):
        names = _names(COMMENT_MARK.sub("", line))
        if names == POLYGON:
            return None
        for shape in SHAPES:
            if "x3" not in names and all(names.count(name) == 1 for name in shape):
                return Header(names, shape)
        # A header in unknown words might mean any order. Words with only spaces between them are a title.
        fits_rows = re.search("[,;\t]", line) and len(names) == len(file.first.fields) and all(names)
        if len(set(names) & set().union(*SHAPES)) >= 2 or (fits_rows and not NAMELESS.fullmatch(names[0])):
            advice = "name the columns x,y,w,h, or x1,y1,x2,y2 for corners, or cx,cy,w,h for centres"
            raise file.error(number, f"cannot match the header {line.strip()[:60]!r}; {advice}")
    return None


def _names(line: str) -> list[str]:
    """Give each column its usual name: `bb_left`, `Left (px)` and `xmin` are all `x`."""
    words = [re.sub(r"[\W_]", "", field.lower()) for field in split_line(line)]
    words = [re.sub(r"^(bbox|box|bb|gt)(?=.)|(?<=.)(px|pixels)$", "", word) for word in words]
    usual = USUAL_NAMES | {"x1": "x2", "y1": "y2"} if {"x0", "y0"} <= set(words) else USUAL_NAMES
    return [usual.get(word, word) for word in words]


def read_boxes(file: Delimited) -> Floats:
    """Read a box for each frame, as (n, 4) x, y, w, h. A line that is not clearly one raises InputError."""
    if file.plain is not None and file.plain.shape[1] == 4:
        return file.plain
    if header := read_header(file):
        return _named_boxes(file, header)
    line, fields = file.first
    width = len(fields)
    if not fields or sum(map(bool, fields)) <= 4 <= width:  # Spreadsheets leave empty columns.
        table = file.table()
        width = table.shape[1]
        if width == 4:
            return table
    hint = "; name the columns in a header" if width > 4 else ""
    hint += ", or put ; between values with decimal commas" if width == 8 else ""
    raise file.error(line, f"{width} value{'s' * (width != 1)}, where a box has 4: x,y,w,h{hint}")


def _named_boxes(file: Delimited, header: Header) -> Floats:
    """Read the columns that a header names. If one is the frame, it must rise by one a row."""
    line, fields = file.first
    if fields and (any(fields[len(header.names) :]) or any(header.names[len(fields) :])):
        raise file.error(line, f"{len(fields)} values, where the header names {len(header.names)} columns")
    wanted = [*header.shape, "frame"] if "frame" in header.names else header.shape
    table = file.table([header.names.index(name) for name in wanted])
    for row in np.flatnonzero(np.diff(table[:, 4:], axis=0) != 1)[:1]:
        order = f"frame {table[row + 1, 4]:g} follows frame {table[row, 4]:g}"
        raise file.error(line + row + 1, f"{order}; a box file has one row for every frame, of one object")
    return header.to_boxes(table[:, :4])


def read_flags(path: Path, count: int, spare: int = 0) -> Floats:
    """Read `count` whole numbers, on one line or on one each. Up to `spare` more are dropped."""
    words = Delimited(path).text.translate(str.maketrans(',;"', "   ")).split()
    values = {word: parse_number(word) for word in dict.fromkeys(words)}
    for word, value in values.items():
        if value is None or not (value.is_integer() and 0 <= value < 1e9):
            raise InputError(f"{path}: {word[:40]!r} is not a whole number")
    if not 0 <= len(words) - count <= spare:
        raise InputError(f"{path}: has {len(words)} values, where {count} are expected")
    return np.array(list(map(values.get, words[:count])), float)


def format_boxes(boxes: Floats) -> str:
    """Write x,y,w,h lines, with up to four decimals."""
    rows = np.reshape(boxes, (-1, 4)).tolist()
    text = "".join(f"{x:z.4f},{y:z.4f},{w:z.4f},{h:z.4f}\n" for x, y, w, h in rows)  # `z` turns -0 into 0.
    return re.sub(r"\.?0+(?=[,\n])", "", text)  # This drops the decimals' trailing zeros.


class Regions(NamedTuple):
    """The rows of one of VOT's files, each of which is a box, a polygon, a run-length mask or a code."""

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


def begins_as_mot(file: Delimited) -> bool:
    """Tell whether the first row has a whole frame number and id, a box, and a flag or a confidence."""
    fields = file.first.fields
    values = [value for value in map(parse_number, fields[:2] + fields[6:7]) if value is not None]
    return len(values) == 3 and values[0].is_integer() and values[1].is_integer() and abs(values[2]) <= 1


def read_regions(file: Delimited) -> Regions:
    """Read rows of any of VOT's kinds. Below a header, they are boxes."""
    table = file.plain
    if table is not None and table.shape[1] == 8:
        return Regions(upright(table), np.full(len(table), REGION, np.int8), table)
    if (table is not None and table.shape[1] == 4) or not file.first.fields or read_header(file):
        boxes = read_boxes(file)
        return Regions(boxes, np.full(len(boxes), REGION, np.int8))
    return _mixed_regions(file)


def _mixed_regions(file: Delimited) -> Regions:
    """Read a file row by row. If any row is a polygon, the others become polygons too."""
    rows = [Row(line, list(filter(None, fields))) for line, fields in file.rows()]
    numbers = iter(file.numbers([row for row in rows if not row.fields[0].startswith("m")]))
    boxes, codes = np.full((len(rows), 4), np.nan), np.full(len(rows), REGION, np.int8)
    masks, rotated = {}, {}  # by frame
    for frame, (line, fields) in enumerate(rows):
        if fields[0].startswith("m"):
            boxes[frame] = _checked_bounds(file, line, ",".join(fields))
            masks[frame] = "" if np.isnan(boxes[frame, 0]) else ",".join(fields)[1:]
            continue
        values = next(numbers)
        if len(values) == 4:
            boxes[frame] = values
        elif len(values) == 8:
            rotated[frame] = values
        elif values in ([0], [1], [2]):
            codes[frame] = values[0]
        else:
            raise file.error(line, "expected x,y,w,h, a polygon's 8 numbers, a mask, or 0, 1 or 2")
    polygons = None
    if rotated:
        x, y, w, h = boxes.T
        polygons = np.column_stack([x, y, x + w, y, x + w, y + h, x, y + h])
        polygons[list(rotated)] = list(rotated.values())
        boxes[list(rotated)] = upright(polygons[list(rotated)])
    every_mask = tuple(masks.get(frame, "") for frame in range(len(rows)))
    return Regions(boxes, codes, polygons, every_mask if masks else None)


def upright(polygons: Floats) -> Floats:
    """Return each polygon's bounding box, shrunk about its centre to the polygon's own area."""
    corners = polygons.reshape(-1, 4, 2)
    with np.errstate(all="ignore"):
        low, high = corners.min(axis=1), corners.max(axis=1)
        diagonal, other = corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1]
        area = np.abs(diagonal[:, 0] * other[:, 1] - diagonal[:, 1] * other[:, 0]) / 2
        size = (high - low) * np.sqrt(np.where(area > 0, area / (high - low).prod(axis=1), 0))[:, None]
        return np.hstack([(low + high - size) / 2, size])


def _checked_bounds(file: Delimited, line: int, mask: str) -> list[float]:
    """Find the box around the pixels of "mX,Y,W,H,RUNS", which may be smaller than X,Y,W,H, or NaN."""
    if not MASK.fullmatch(mask):
        raise file.error(line, "a mask is m, then x,y,w,h and run lengths, all whole numbers")
    _, _, w, h, *runs = map(int, mask[1:].split(","))
    if max(w, h) > MAX_SIDE or sum(runs) > w * h:
        raise file.error(line, f"the mask's runs do not fit {w}x{h} pixels, or a side is past {MAX_SIDE}")
    x, y, pixels = mask_pixels(mask[1:])
    box = mask_bounds(pixels) if pixels.size else None
    return [x + box.x, y + box.y, box.w, box.h] if box else [np.nan] * 4
