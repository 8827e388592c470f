"""Files that list boxes by frame and object: MOTChallenge's text, which CVAT also writes, and CVAT's XML."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parttrack_cli.datasets.boxes.reader import (
    EMPTY_ROW,
    Row,
    check_widths,
    first_bytes,
    first_rows,
    read_limited,
    read_table,
    split_rows,
    to_numbers,
)
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats, has_area

COLUMNS = ("frame", "id", "bb_left", "bb_top", "bb_width", "bb_height", "conf")
MAX_FRAMES = 2_000_000
MAX_ROWS = 20_000_000  # objects times frames, since each object gets a row for every frame


class ClipObjects(NamedTuple):
    """The objects of one clip."""

    rows: dict[str, Floats]  # by id: (boxes, 5) frame from 0, x, y, w, h, in the order of the frames
    length: int | None = None  # of the clip, where the file states it


def holds_tracks(path: Path) -> bool:
    """Whether a file is CVAT's XML, or begins as MOT does: with its header, or with nine or ten columns."""
    if path.suffix.lower() == ".xml":
        return b"<annotations" in first_bytes(path)
    titles, rows = first_rows(path)
    width = len(rows[0][1]) if rows else 0
    header = next((fields for _, fields in titles if len(fields) == width), None)
    return bool(_named_columns(header)) if header else width in (9, 10) and begins_as_mot(path, rows)


def begins_as_mot(path: Path, rows: list[Row]) -> bool:
    """Whether the first row has a whole frame number and id, and after the box a flag or a confidence."""
    try:
        frame, identity, *_, flag = to_numbers(path, [(rows[0][0], rows[0][1][:7])])[0]
    except InputError:
        return False
    return frame.is_integer() and identity.is_integer() and abs(flag) <= 1


def read_tracks(path: Path) -> ClipObjects:
    """Boxes that are marked as outside the image, or as to be ignored, are left out."""
    found, length = _cvat(path) if path.suffix.lower() == ".xml" else (_mot(path), None)
    tracks = {}
    for name, listed in found.items():
        frames = listed[:, 0]
        if not ((frames >= 0) & (frames < (length or MAX_FRAMES)) & (frames == frames.round())).all():
            raise InputError(f"{path}: object {name} is on a frame that is not one of {length or MAX_FRAMES}")
        rows = listed[np.argsort(frames)]
        if (np.diff(rows[:, 0]) == 0).any():
            raise InputError(f"{path}: object {name} has two boxes on one frame; give each object its own id")
        if (real := has_area(rows[:, 1:])).any():
            tracks[name] = rows[real]
    if not tracks:
        raise InputError(f"{path}: holds no boxes, other than any that are marked to be ignored")
    span = length or max(rows[-1, 0] for rows in tracks.values())
    if len(tracks) * span > MAX_ROWS:
        raise InputError(
            f"{path}: {len(tracks)} objects on {span:.0f} frames are past the limit of {MAX_ROWS} rows"
        )
    return ClipObjects(tracks, length)


def _named_columns(header: list[str]) -> list[int]:
    """Where a header in MOT's own words has COLUMNS, of which the last may be missing; none for any other."""
    names = [re.sub(r"\W+", "_", name.lower()).strip("_") for name in header]
    return [names.index(name) for name in COLUMNS if name in names] if set(COLUMNS[:6]) <= set(names) else []


def _mot(path: Path) -> dict[str, Floats]:
    """Rows are frame, id, x, y, w, h, and then a flag that is 0 on a box to ignore."""
    data = EMPTY_ROW.sub(b"", read_limited(path))  # harmless here, since each row names its frame
    if columns := next(filter(None, (_named_columns(fields) for _, fields in first_rows(path)[0])), None):
        rows = split_rows(path, data)[1]
        check_widths(path, rows)
        chosen = [(line, [fields[i] for i in columns if i < len(fields)]) for line, fields in rows]
        table = np.array(to_numbers(path, chosen))
    else:
        table = read_table(path, data)
    if table.shape[1] < 6 or np.isnan(table[:, :2]).any():
        raise InputError(f"{path}: each row must begin with frame, id, x, y, w, h")
    table[:, 0] -= min(table[:, 0].min(), 1) > 0  # MOT counts from 1; a file with a frame 0 does not
    if table.shape[1] > 6:
        table = table[table[:, 6] != 0]
    table = table[np.argsort(table[:, 1], kind="stable")]
    ids, starts = np.unique(table[:, 1], return_index=True)
    return {
        f"{one:.15g}": rows
        for one, rows in zip(ids, np.split(table[:, [0, 2, 3, 4, 5]], starts[1:]), strict=False)
    }


def _cvat(path: Path) -> tuple[dict[str, Floats], int | None]:
    """The format for video has tracks with ids. In that for images, the boxes of one label are one object."""
    from xml.etree import ElementTree  # few runs need it

    found = defaultdict(list)
    try:
        root = ElementTree.fromstring(read_limited(path))
        first = int(root.findtext("meta/*/start_frame") or 0)
        step = int((root.findtext("meta/*/frame_filter") or "").removeprefix("step=") or 1)
        length = int(root.findtext("meta/*/size") or 0)
        for parent in (*root.iterfind("track"), *root.iterfind("image")):
            for box in parent.iterfind("box"):
                if box.get("outside") != "1":
                    name = parent.attrib["id"] if parent.tag == "track" else box.get("label", "")
                    frame = int(box.get("frame") or parent.attrib["id"])
                    left, top, right, bottom = (
                        float(box.attrib[key]) for key in ("xtl", "ytl", "xbr", "ybr")
                    )
                    if float(box.get("rotation", 0)) % 180:
                        raise ValueError(f"the box on frame {frame} is rotated")
                    found[name].append([(frame - first) / step, left, top, right - left, bottom - top])
    except (ElementTree.ParseError, ValueError, LookupError, ArithmeticError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: not upright boxes in CVAT's XML: {cause}") from None
    if not 0 <= length <= MAX_FRAMES:
        raise InputError(f"{path}: its {length} frames are past the limit of {MAX_FRAMES}")
    return {name: np.array(rows) for name, rows in found.items()}, length or None
