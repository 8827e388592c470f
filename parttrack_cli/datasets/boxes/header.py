"""Works out from a box file's header which column is which."""

import re
from pathlib import Path

import numpy as np

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats

SPELLINGS = {
    "left": "x x0 x1 xmin minx left xleft leftx topleftx xtopleft tlx xtl",
    "top": "y y0 y1 ymin miny top ytop topy toplefty ytopleft tly ytl",
    "right": "x2 xmax maxx right xright rightx bottomrightx brx xbr",
    "bottom": "y2 ymax maxy bottom ybottom bottomy bottomrighty bry ybr",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "width": "w width",
    "height": "h height",
    "frame": "frame frameid frameno framenumber frameindex index",
}
ROLES = {spelling: role for role, spellings in SPELLINGS.items() for spelling in spellings.split()}
SHAPES = (
    {"left", "top", "width", "height"},
    {"left", "top", "right", "bottom"},
    {"cx", "cy", "width", "height"},
)
NAMELESS = re.compile(r"(col|column|var|v|field)?\d+")


def columns_in(path: Path, titles: list[tuple[int, list[str]]], width: int) -> dict[str, int] | None:
    """The index of each role's column, or None if the lines above the rows name no columns."""
    unknown = None
    for line, fields in reversed(titles):
        # A line without delimiters is one field: a title, or a header with spaces.
        names = [_plain(name) for name in (fields[0].lstrip("#% ").split() if len(fields) == 1 else fields)]
        if (
            len(names) != width or len(ROLES.keys() & names) < 2
        ):  # perhaps a comment, such as "# format: x y w h"
            words = [word for word in map(_plain, re.findall(r"\w+", " ".join(fields))) if word in ROLES]
            words = [word for word in words if len(words) == width or ROLES[word] != "frame"]
            if len(words) < 4:
                unknown = (line, fields) if _is_foreign(fields, width) else unknown
                continue
            names = words
        if {"x0", "x1", "y0", "y1"} <= set(names):
            names = [{"x1": "x2", "y1": "y2"}.get(name, name) for name in names]
        roles = [ROLES.get(name) for name in names]
        columns = {role: i for i, role in enumerate(roles) if role}
        shape = next((shape for shape in SHAPES if shape <= columns.keys()), None)
        if shape and len(names) == width and all(roles.count(role) == 1 for role in columns):
            return {role: i for role, i in columns.items() if role in shape or role == "frame"}
        unknown = (line, fields)
        break
    if unknown:
        raise InputError(
            f"{path}, line {unknown[0]}: cannot match the header {','.join(unknown[1])[:60]!r} to {width} "
            "columns; name them x,y,w,h, or x1,y1,x2,y2 for corners, or cx,cy,w,h for centres"
        )
    return None


def select_boxes(path: Path, first_line: int, columns: dict[str, Floats]) -> Floats:
    """x, y, w, h from the columns that `columns_in` chose."""
    if "frame" in columns:
        frames = columns["frame"]
        for row in np.flatnonzero(np.diff(frames) != 1)[:1]:
            raise InputError(
                f"{path}, line {first_line + row + 1}: frame {frames[row + 1]:g} follows frame "
                f"{frames[row]:g}; a box file has one row for every frame, of one object"
            )
    with np.errstate(over="ignore"):
        if "cx" in columns:
            w, h = columns["width"], columns["height"]
            return np.column_stack([columns["cx"] - w / 2, columns["cy"] - h / 2, w, h])
        x, y = columns["left"], columns["top"]
        if "right" in columns:
            return np.column_stack([x, y, columns["right"] - x, columns["bottom"] - y])
    return np.column_stack([x, y, columns["width"], columns["height"]])


def _plain(name: str) -> str:
    """`bb_left`, `Left (px)` and `# left` are all `left`."""
    name = re.sub(r"[\W_]", "", name.lower())
    return re.sub(r"^(bbox|box|bb|gt)(?=.)|(?<=.)(px|pixels)$", "", name)


def _is_foreign(fields: list[str], width: int) -> bool:
    """Whether a line looks like a header in unknown words, which might mean any order."""
    all_named = all(re.search(r"[^\W\d]", field) for field in fields)
    return len(fields) == width and all_named and not NAMELESS.fullmatch(fields[0].lower())
