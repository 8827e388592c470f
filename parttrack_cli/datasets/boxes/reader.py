"""Reads and writes box files, annotations and trackers' results alike, and the flags that come with them."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parttrack_cli.datasets.boxes.delimited import Delimited, parse_number, split_line
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats

BOX_SUFFIXES = (".txt", ".csv", ".tsv")
SPELLINGS = {
    "x": "x0 x1 xmin minx left xleft leftx topleftx xtopleft tlx xtl",
    "y": "y0 y1 ymin miny top ytop topy toplefty ytopleft tly ytl",
    "x2": "xmax maxx right xright rightx bottomrightx brx xbr",
    "y2": "ymax maxy bottom ybottom bottomy bottomrighty bry ybr",
    "cx": "xc xcenter xcentre centerx centrex",
    "cy": "yc ycenter ycentre centery centrey",
    "w": "width",
    "h": "height",
    "frame": "frameid frameno framenumber frameindex index",
    "object": "id objectid trackid",
    "label": "class",
}
ROLES = {spelling: role for role, spellings in SPELLINGS.items() for spelling in spellings.split()}
SHAPES = (("x", "y", "w", "h"), ("x", "y", "x2", "y2"), ("cx", "cy", "w", "h"))
POLYGON = ["x", "y", "x2", "y2", "x3", "y3", "x4", "y4"]  # in the order that rows have without a header
COMMENT_MARK = re.compile(r"^\s*[#%]+ *(\w+: )?")  # NumPy writes its header as a comment
NAMELESS = re.compile(r"(col|column|var|v|field)?\d+")


class Header(NamedTuple):
    """The columns of a file."""

    names: list[str]  # each a key of SPELLINGS, or else the file's own word in lower case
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
        if len(set(names) & set().union(*SHAPES)) >= 2 or _is_foreign(line, names, len(file.first.fields)):
            advice = "name the columns x,y,w,h, or x1,y1,x2,y2 for corners, or cx,cy,w,h for centres"
            raise file.error(number, f"cannot match the header {line.strip()[:60]!r}; {advice}")
    return None


def _names(line: str) -> list[str]:
    """Give each column its usual name: `bb_left`, `Left (px)` and `xmin` are all `x`."""
    words = [re.sub(r"[\W_]", "", field.lower()) for field in split_line(line)]
    words = [re.sub(r"^(bbox|box|bb|gt)(?=.)|(?<=.)(px|pixels)$", "", word) for word in words]
    roles = ROLES | {"x1": "x2", "y1": "y2"} if {"x0", "y0"} <= set(words) else ROLES
    return [roles.get(word, word) for word in words]


def _is_foreign(line: str, names: list[str], width: int) -> bool:
    """Tell whether a line looks like a header in unknown words, which might mean any order."""
    is_delimited = bool(re.search("[,;\t]", line))
    return is_delimited and len(names) == width and all(names) and not NAMELESS.fullmatch(names[0])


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
        if (width := table.shape[1]) == 4:
            return table
    hint = "; name the columns in a header" if width > 4 else ""
    hint += ", or put ; between values with decimal commas" if width == 8 else ""
    raise file.error(line, f"{width} value{'s' * (width != 1)}, where a box has 4: x,y,w,h{hint}")


def _named_boxes(file: Delimited, header: Header) -> Floats:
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
    rows = np.asarray(boxes, float).reshape(-1, 4).tolist()
    return "".join(",".join(map(_short, row)) + "\n" for row in rows)


def _short(value: float) -> str:
    text = f"{value:.4f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text
