"""The objects to follow and their key boxes, as the user gives them in a file."""

import csv
import math
import re
from bisect import bisect_right, insort
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from parttrack_cli.datasets.boxes.reader import read_limited
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box

COLUMNS = ("frame", "object", "x", "y", "w", "h")
SYNONYMS = {"id": "object", "left": "x", "top": "y", "width": "w", "height": "h", "class": "label"}
MAX_OBJECTS = 10_000
WHOLE = re.compile(r"(\d{1,9})(\.0*)?", re.ASCII)


@dataclass(eq=False)
class Target:
    """One object. It is exactly on each key box, and absent from a key of None until the next."""

    name: int | str  # as the user calls it
    label: str = ""  # its class, such as "car"
    number: int = 0  # from 1, for formats and colours that need one
    keys: dict[int, Box | None] = field(default_factory=dict)  # by frame
    _frames: list[int] = field(default_factory=list)  # those of the keys, sorted

    def add(self, frame: int, box: Box | None) -> None:
        if frame not in self.keys:
            insort(self._frames, frame)
        self.keys[frame] = box

    def key_until(self, frame: int) -> int | None:
        """The last frame with a key, up to and including this one."""
        place = bisect_right(self._frames, frame)
        return self._frames[place - 1] if place else None

    def key_after(self, frame: int) -> int | None:
        place = bisect_right(self._frames, frame)
        return self._frames[place] if place < len(self._frames) else None

    @property
    def first(self) -> int:
        """The frame of the first key."""
        return self._frames[0]


def read_keys(path: Path) -> list[Target]:
    """Rows of frame,object,x,y,w,h. A header may give another order, and add a `label` column."""
    titles, rows = _table(path)
    targets: dict[int | str, Target] = {}
    for line, values in rows:
        try:
            if any(values[len(titles) :]) or len(values) < 2:
                raise ValueError(f"it has {len(values)} values; write {','.join(titles)}")
            _enter(targets, dict(zip(titles, values, strict=False)))
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    if not any(box for target in targets.values() for box in target.keys.values()):
        raise InputError(f"{path}: holds no key box; write rows of {','.join(COLUMNS)}")
    return list(targets.values())


def complete(targets: list[Target], boxes: int, labels: tuple[str, ...]) -> list[Target]:
    """The targets in order, numbered and labelled, with one for each of the `boxes` given by --box."""
    known = {target.name: target for target in targets}
    known = {number: Target(number) for number in range(1, boxes + 1)} | known
    ordered = sorted(known.values(), key=lambda one: one.name if isinstance(one.name, int) else math.inf)
    if len(labels) not in (0, 1, len(ordered)):
        raise InputError(
            f"--label is given {len(labels)} times: give it once, or once for each of {len(ordered)}"
        )
    number = 0
    for index, target in enumerate(ordered):
        number = target.number = max(number + 1, target.name if isinstance(target.name, int) else 0)
        given = labels[index % len(labels)] if labels else target.name if isinstance(target.name, str) else ""
        target.label = _printable(target.label or given)
    return ordered


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The columns' names, and each row's line number and values. Titles above a header are passed over."""
    try:
        lines = read_limited(path).decode("utf-8-sig").splitlines()
        rows = [(number, values) for number, line in enumerate(lines, 1) if any(values := _values(line))]
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path}: not CSV text in UTF-8; save it as that") from None
    data = [row for row in rows if not row[1][0].startswith("#")]
    for number, values in takewhile(lambda row: not WHOLE.fullmatch(row[1][0]), rows):
        titles = [SYNONYMS.get(name, name) for name in (value.lower().lstrip("# ") for value in values)]
        titles = titles[values[0] == "#" :]
        if not (lacking := [column for column in COLUMNS if column not in titles]):
            return titles, [row for row in data if row[0] > number and row[1] != values]
        if "frame" in titles and len(lacking) < 4 and not values[0].startswith("#"):
            raise InputError(f"{path}: its header has no column {lacking[0]}; it needs {','.join(COLUMNS)}")
    # A seventh column of numbers is another format's, such as MOT's confidence.
    labelled = any(map(str.isalpha, "".join(values[6] for _, values in data if values[6:])))
    return [*COLUMNS, *["label"] * labelled], data


def _values(line: str) -> list[str]:
    """The first semicolon, tab or comma of a line is its delimiter. Without any, spaces are."""
    mark = re.search("[;\t,]", re.sub('"[^"]*"', "", line))
    values = csv.reader([line.strip(" ")], delimiter=mark[0] if mark else " ", skipinitialspace=True)
    return [value.strip() for value in next(values)]


def _enter(targets: dict[int | str, Target], row: dict[str, str]) -> None:
    if not (whole := WHOLE.fullmatch(row.get("frame", ""))):
        raise ValueError(f"the frame {row.get('frame', '')[:40]!r} is not a whole number from 0")
    if not (text := _printable(row.get("object", ""))):
        raise ValueError("it names no object")
    if row.get("lost", "").lower() in ("1", "true"):  # in our own output, such a box is only a guess
        return
    frame, box = int(whole[1]), _box([row.get(column, "") for column in "xywh"])
    # Our own CSV puts an apostrophe before a name that a spreadsheet would run.
    name = int(number[1]) if (number := WHOLE.fullmatch(text)) else re.sub("^'(?=[=+@-])", "", text)
    target = targets.setdefault(name, Target(name))
    if len(targets) > MAX_OBJECTS:
        raise ValueError(f"past the limit of {MAX_OBJECTS} objects")
    if target.keys.get(frame, box) != box:
        raise ValueError(f"object {name} already has another key in frame {frame}")
    target.add(frame, box)
    target.label = target.label or row.get("label", "")


def _box(texts: list[str]) -> Box | None:
    try:
        values = [float(text.replace(",", ".") or "nan") for text in texts]
    except ValueError:
        raise ValueError(f"the box {','.join(texts)[:60]!r} is not four numbers") from None
    if all(map(math.isnan, values)) or not any(values):
        return None
    if not all(map(math.isfinite, values)) or min(values[2:]) < 1:
        raise ValueError(
            "a box needs x, y, w and h, with sides of at least 1 px; without any, the object ends"
        )
    return Box(*values)


def _printable(text: str) -> str:
    """Without what XML or a line of a file cannot hold."""
    return "".join(letter if letter.isprintable() else " " for letter in text).strip()
