"""The user's keys: reads them from a table, from CVAT or from MOT, checks them, and writes them."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from parttrack_cli import files
from parttrack_cli.datasets.boxes.delimited import Delimited, Row, parse_number
from parttrack_cli.datasets.boxes.objects import holds_objects, read_objects
from parttrack_cli.datasets.boxes.reader import Header, read_header
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.live.tracked import Name, TrackedBox, TrackedFrame, TrackedObject, object_numbers
from parttrack_cli.media.frames import StoredSource
from parttrack_cli.trackers.base import checked_box

COLUMNS = ["frame", "object", "x", "y", "w", "h", "label"]
MAX_OBJECTS = 10_000
WHOLE = re.compile(r"(\d{1,9})(\.0*)?", re.ASCII)
FORMULA = "=+-@"  # A spreadsheet runs a cell that begins with one of these, unless an apostrophe comes first.


class _Row(NamedTuple):
    line: int
    frame: int
    name: Name
    box: Box | None
    label: str
    lost: bool
    cells: dict[str, str]  # by column


def read_keys(path: Path) -> list[TrackedObject]:
    """Read rows of frame,object,x,y,w,h,label, or the tracks of a CVAT or MOT file."""
    file = Delimited(path)
    if holds_objects(file):
        return list(_imported(file))
    keys: dict[Name, dict[int, Box | None]] = {}
    labels: dict[Name, str] = {}
    for row in _rows(file):
        if row.lost:  # In our own output, such a box is only a guess.
            continue
        if row.label and labels.setdefault(row.name, row.label) != row.label:
            raise file.error(row.line, f"object {row.name} already has the label {labels[row.name]!r}")
        if keys.setdefault(row.name, {}).setdefault(row.frame, row.box) != row.box:
            raise file.error(row.line, f"object {row.name} already has another key in frame {row.frame}")
        if len(keys) > MAX_OBJECTS:
            raise file.error(row.line, f"past the limit of {MAX_OBJECTS} objects")
    return [TrackedObject(name, boxes, labels.get(name, "")) for name, boxes in keys.items()]


def read_tracked(
    path: Path, source: StoredSource | None, keyed: Mapping[Name, TrackedObject]
) -> list[TrackedFrame]:
    """Read `track`'s CSV. The source adds the size and the frames without a box, and `keyed` marks keys."""
    file = Delimited(path)
    if not (rows := list(_rows(file))):
        raise InputError(f"{path}: holds no boxes")
    first = source.frame(rows[0].frame) if source else None
    size = first.pixels.shape[1::-1] if first else (0, 0)
    frames: dict[int, TrackedFrame] = {}
    for row in rows:
        time, confidence = _finite(row.cells.get("time", "")), _finite(row.cells.get("confidence", ""))
        if time is None or not row.box:
            raise file.error(row.line, "it lacks a time or a box, which each row of `track`'s CSV has")
        boxes = frames.setdefault(row.frame, TrackedFrame(row.frame, time, size)).boxes
        if row.name in boxes:
            raise file.error(row.line, f"object {row.name} already has a box in frame {row.frame}")
        is_key = row.name in keyed and row.frame in keyed[row.name].keys
        boxes[row.name] = TrackedBox(row.frame, time, size, row.box, confidence, row.lost, is_key)
    if not source:
        return [frames[number] for number in sorted(frames)]
    times, numbers = source.times(), range(min(frames), max(frames) + 1)
    if numbers[-1] >= len(times):
        raise InputError(f"{path} has a box in frame {numbers[-1]}, past the last frame of {source.name}")
    return [frames.get(number) or TrackedFrame(number, times[number], size) for number in numbers]


def write_keys(path: Path, objects: Iterable[TrackedObject]) -> None:
    """Replace a keys file in one step, with rows that `read_keys` turns into exactly these objects."""
    text = io.StringIO()
    table = csv.writer(text, lineterminator="\n")
    table.writerow(COLUMNS)
    for tracked in objects:
        for frame, box in sorted(tracked.keys.items()):
            sides = [str(side).removesuffix(".0") for side in box] if box else [""] * 4
            table.writerow([frame, as_cell(tracked.name), *sides, as_cell(tracked.label)])
    path = Path(os.path.realpath(path))
    draft = path.with_name(f".draft-{path.name}")  # `files` would refuse the file itself, as an input.
    files.write(draft, text.getvalue())
    draft.replace(path)


def _rows(file: Delimited) -> Iterator[_Row]:
    """Yield the rows of a table, whose columns are those of its header or else COLUMNS."""
    rows, header = file.rows(numbered=True), read_header(file)
    if not header:
        # A seventh column of numbers is another format's, such as a detector's confidence.
        has_labels = any(letter.isalpha() for row in rows for letter in "".join(row.fields[6:7]))
        header = Header(COLUMNS if has_labels else COLUMNS[:6], ("x", "y", "w", "h"))
    if missing := {"frame", "object"} - set(header.names):
        raise InputError(f"{file.path}: its header has no column {min(missing)}, as in frame,object,x,y,w,h")
    table = [dict(zip(header.names, row.fields, strict=False)) for row in rows]
    sides = [
        Row(row.line, [cells.get(column) or "nan" for column in header.shape])
        for row, cells in zip(rows, table, strict=True)
    ]
    boxes = header.to_boxes(np.reshape(file.numbers(sides), (-1, 4))).tolist()
    for row, cells, box in zip(rows, table, boxes, strict=True):
        try:
            if any(row.fields[len(header.names) :]):
                raise InputError(f"it has {len(row.fields)} values; write {','.join(header.names)}")
            frame, name = frame_number(cells.get("frame", "")), object_name(cells.get("object", ""))
            lost = cells.get("lost", "").lower() in ("1", "true")
            yield _Row(row.line, frame, name, _box(box), plain_text(cells.get("label", "")), lost, cells)
        except InputError as error:
            raise file.error(row.line, str(error)) from None


def _box(sides: list[float]) -> Box | None:
    if all(map(math.isnan, sides)) or not any(sides):
        return None
    if any(map(math.isnan, sides)) or min(sides[2:]) <= 0:
        raise InputError("a box needs x, y, and a positive w and h; without any of them, the object ends")
    return Box(*sides)


def _finite(text: str) -> float | None:
    number = parse_number(text)
    return number if number is not None and math.isfinite(number) else None


def _imported(file: Delimited) -> Iterator[TrackedObject]:
    """Take CVAT's key frames and exits. In MOT, each box is a key, and an object ends after a run of them."""
    found = read_objects(file)
    is_mot = not found.labels
    # MOTChallenge's results have ten columns and count pixels from 1. CVAT writes nine, and counts from 0.
    origin = 1 if is_mot and any(file.first.fields[9:]) else found.origin
    final = max(rows[-1, 0] for rows in found.rows.values())
    for name, rows in found.rows.items():
        boxes = {int(frame): Box(x - origin, y - origin, w, h) for frame, x, y, w, h in rows.tolist()}
        if is_mot:
            exits = {frame + 1 for frame in boxes if frame - 1 in boxes and frame < final}
        else:
            exits = found.exits[name]
        keys = {frame: box for frame, box in boxes.items() if is_mot or frame in found.key_frames[name]}
        label = plain_text(found.labels.get(name, ""))
        yield TrackedObject(object_name(name), dict.fromkeys(exits) | keys, label)


def object_name(text: str) -> Name:
    """Return the name that a keys file with this text would give: a whole number, or printable text."""
    if not (name := plain_text(text)):
        raise InputError("it names no object")
    return int(number[1]) if (number := WHOLE.fullmatch(name)) else name


def as_cell(text: Name) -> str:
    """Return a name or a label as a cell that no spreadsheet runs."""
    return f"'{text}" if str(text).startswith(tuple(FORMULA)) else str(text)


def plain_text(text: str) -> str:
    """Undo `as_cell`, and drop what XML or a line of a file cannot hold."""
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise InputError(f"{text!r} is not UTF-8 text; save it as that")
    printable = "".join(letter if letter.isprintable() else " " for letter in text).strip()
    return re.sub(f"^'(?=[{re.escape(FORMULA)}])", "", printable)


def frame_number(text: str) -> int:
    """Read a whole number, which a spreadsheet may have given decimals."""
    if not (number := WHOLE.fullmatch(text)):
        raise InputError(f"the frame {text[:40]!r} is not a whole number from 0")
    return int(number[1])


def with_boxes(objects: Iterable[TrackedObject], boxes: Iterable[Box], frame: int) -> list[TrackedObject]:
    """Add the boxes as keys of the objects 1, 2, ... in this frame, where those have none."""
    by_name = {tracked.name: tracked for tracked in objects}
    for name, box in enumerate(boxes, 1):
        known = by_name.get(name, TrackedObject(name))
        by_name[name] = replace(known, keys={frame: box} | known.keys)
    return list(by_name.values())


def labelled(objects: Sequence[TrackedObject], labels: Sequence[str]) -> list[TrackedObject]:
    """Put the objects in order, and give the labels, one for all or one each, to those that have none."""
    if len(labels) not in (0, 1, len(objects)):
        raise InputError(f"give --label once, or once for each of {len(objects)}, not {len(labels)} times")
    numbers = object_numbers(objects)
    ordered = sorted(objects, key=lambda tracked: numbers[tracked.name])
    given = zip(ordered, cycle(labels or [""]), strict=False)
    return [replace(tracked, label=tracked.label or plain_text(label)) for tracked, label in given]


def check_objects(objects: Sequence[TrackedObject], frame: Frame) -> None:
    """Raise InputError for what looks mistyped: a name, a label, or a box that does not suit the frame."""
    _check_spelling([str(tracked.name) for tracked in objects], "objects")
    _check_spelling([tracked.category for tracked in objects], "classes")
    for tracked in objects:
        if not any(tracked.keys.values()):
            raise InputError(f"object {tracked.name} is ended, but has no key box")
        for number, box in tracked.keys.items():
            try:
                if box:
                    checked_box(box, frame)
            except InputError as error:
                raise InputError(f"object {tracked.name} in frame {number}: {error}") from None


def _check_spelling(texts: list[str], kind: str) -> None:
    """Refuse two texts that differ only in case, spaces, full stops or the form of their letters."""
    spellings: dict[tuple[str, ...], str] = {}
    for text in texts:
        words = re.findall(r"\d+|[^\W\d_]+|[^\w\s.]", unicodedata.normalize("NFKC", text).casefold())
        if (other := spellings.setdefault(tuple(words), text)) != text:
            raise InputError(f"{other!r} and {text!r} would be two {kind}; spell them alike, or rename one")
