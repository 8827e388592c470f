"""Files that list boxes by frame and object: MOTChallenge's text, which CVAT also writes, and CVAT's XML."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from xml.etree import ElementTree

import numpy as np

from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.boxes.reader import begins_as_mot, read_header
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats, has_area

MAX_FRAMES = 2_000_000
MAX_ROWS = 20_000_000  # objects times frames, since each object gets a row for every frame


@dataclass
class ClipObjects:
    """The objects of one clip, each by its id. Frames are those of the clip's video, from 0."""

    rows: dict[str, Floats]  # (boxes, 5) frame, x, y, w, h, in the order of the frames
    frames: range | None = None  # those that were annotated, where the file states them
    origin: int = 0  # MOTChallenge, which alone has a seqinfo.ini, calls the first pixel 1. CVAT calls it 0
    # Only CVAT's XML has these: the class, the frames that a person marked, and those where it leaves.
    labels: dict[str, str] = field(default_factory=dict)
    key_frames: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))
    exits: dict[str, set[int]] = field(default_factory=lambda: defaultdict(set))


def holds_objects(file: Delimited) -> bool:
    """Tell whether a file is CVAT's XML, or begins as MOT does: with its header, or nine or ten columns."""
    with suppress(InputError):
        if file.path.suffix.lower() == ".xml":
            return b"<annotations" in file.data[:4096]
        if file.first.line > 1 and (header := read_header(file)):
            in_mots_words = any(re.search(r"(?i)bb[\W_]left", line) for _, line in file.titles)
            return in_mots_words and {"frame", "object"} <= set(header.names)
    return len(list(filter(None, file.first.fields))) in (9, 10) and begins_as_mot(file)


def read_objects(file: Delimited) -> ClipObjects:
    """Read either format. Boxes that are marked as outside the image, or as to be ignored, are left out."""
    found = _read_cvat(file) if file.path.suffix.lower() == ".xml" else _read_mot(file)
    allowed = found.frames or range(MAX_FRAMES)
    for name, listed in list(found.rows.items()):
        rows = listed[np.argsort(listed[:, 0])]
        frames = rows[:, 0]
        steps = (frames - allowed.start) / allowed.step
        if steps[0] < 0 or steps[-1] >= len(allowed) or (steps % 1).any():
            raise InputError(f"{file.path}: object {name} is on a frame that is not one of {len(allowed)}")
        if (np.diff(frames) == 0).any():
            raise InputError(f"{file.path}: object {name} has two boxes on one frame; give each its own id")
        found.rows[name] = rows[has_area(rows[:, 1:])]
    found.rows = {name: rows for name, rows in found.rows.items() if len(rows)}
    if not found.rows:
        raise InputError(f"{file.path}: holds no boxes, other than any that are marked to be ignored")
    span = len(found.frames) if found.frames else max(rows[-1, 0] for rows in found.rows.values())
    if span > MAX_FRAMES or len(found.rows) * span > MAX_ROWS:
        limit = f"the limit of {MAX_FRAMES} frames, or of {MAX_ROWS} frames times objects"
        raise InputError(f"{file.path}: {len(found.rows)} objects on {span:.0f} frames are past {limit}")
    return found


def _read_mot(file: Delimited) -> ClipObjects:
    """Read rows of frame, id, x, y, w, h, and then a flag that is 0 on a box to ignore."""
    header = read_header(file)
    wanted = ("frame", "object", "x", "y", "w", "h", "conf")
    columns = [header.names.index(name) for name in wanted if name in header.names] if header else None
    table = file.table(columns, numbered=True)
    if table.shape[1] < 6 or np.isnan(table[:, :2]).any():
        raise InputError(f"{file.path}: each row must begin with frame, id, x, y, w, h")
    table[:, 0] -= table[:, 0].min() > 0  # MOT counts frames from 1, but a file with a frame 0 does not.
    table = table[(table[:, 6:7] != 0).all(axis=1)]  # A file without flags keeps all its rows.
    table = table[np.argsort(table[:, 1], kind="stable")]
    ids, starts = np.unique(table[:, 1], return_index=True)
    groups = np.split(table[:, [0, 2, 3, 4, 5]], starts[1:])
    found = ClipObjects({f"{number:.15g}": rows for number, rows in zip(ids, groups, strict=False)})
    info = (file.path.parent if file.path.parent.name == "gt" else file.path).with_name("seqinfo.ini")
    if info.is_file():
        stated = re.search(r"seqLength\s*=\s*(\d{1,9})", Delimited(info).text)
        found.frames, found.origin = range(int(stated[1])) if stated else None, 1
    return found


def _read_cvat(file: Delimited) -> ClipObjects:
    """Read CVAT's XML. Its `meta` says which frames of the video were annotated."""
    try:
        root = ElementTree.fromstring(file.data)
        # A project's export numbers the frames on from one task to the next.
        tasks = {element.get("task_id") for element in root} - {None}
        if max(len(tasks), len(root.findall("meta//task"))) > 1:
            raise ValueError("it holds a project's several tasks; export the task of this clip alone")
        meta = next((found for path in ("meta//job", "meta//task") for found in root.iterfind(path)), root)
        first, size = int(meta.findtext("start_frame") or 0), int(meta.findtext("size") or 0)
        step = int((meta.findtext("frame_filter") or "").removeprefix("step=") or 1)
        if first < 0 or step < 1 or size < 0 or (not size and (first, step) != (0, 1)):
            raise ValueError("its size, start_frame and frame_filter give no range of frames")
        return _cvat_boxes(root, range(first, first + size * step, step) if size else None)
    except (ElementTree.ParseError, ValueError, LookupError, ArithmeticError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{file.path}: cannot use this export from CVAT: {cause}") from None


def _cvat_boxes(root: ElementTree.Element, frames: range | None) -> ClipObjects:
    """Collect the boxes by track, or in the format for images, by label."""
    found, rows = ClipObjects({}, frames), defaultdict(list)
    for parent in (*root.iterfind("track"), *root.iterfind("image")):
        for box in parent.iterfind("box"):
            label = box.get("label") or parent.get("label", "")
            name = parent.attrib["id"] if parent.tag == "track" else label
            frame = int(box.get("frame") or parent.attrib["id"])
            found.labels[name] = label
            if box.get("outside") == "1":
                found.exits[name].add(frame)
                continue
            if float(box.get("rotation", 0)) % 180:
                raise ValueError(f"the box on frame {frame} is rotated")
            if box.get("keyframe") != "0":
                found.key_frames[name].add(frame)
            left, top, right, bottom = (float(box.attrib[side]) for side in ("xtl", "ytl", "xbr", "ybr"))
            rows[name].append([frame, left, top, right - left, bottom - top])
    found.rows = {name: np.array(boxes, float) for name, boxes in rows.items()}
    return found
