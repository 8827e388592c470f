"""Formats with a line for each object in each frame: CSV, JSON Lines and MOTChallenge."""

import json
import zipfile
from abc import abstractmethod
from typing import Any

from parttrack_cli.live.formats.base import Writer, numbers
from parttrack_cli.live.keys import Name, TrackedObject, as_cell
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame

COLUMNS = ("frame", "time", "object", "x", "y", "w", "h", "confidence", "lost")


def row_of(name: Name, seen: TrackedBox) -> tuple[Any, ...]:
    """Return the values of COLUMNS."""
    return seen.frame, seen.time, name, *seen.box, seen.confidence, seen.lost


class Lines(Writer):
    lists_lost = True

    def write(self, step: TrackedFrame) -> None:
        self.file.write("".join(self.line(*row) + "\n" for row in self.rows(step, self.lists_lost)).encode())
        self.file.flush()  # a reader of a pipe gets each frame as it is tracked
        if self.file.seekable():
            self.whole_bytes = self.file.tell()

    @abstractmethod
    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str: ...


class Csv(Lines):
    suffix = ".csv"

    def begin(self) -> None:
        self.file.write(f"{','.join(COLUMNS)}\n".encode())

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        frame, time, name, *others = row_of(as_cell(tracked.name), seen)
        if "," in name or '"' in name:
            name = '"' + name.replace('"', '""') + '"'
        return f"{numbers(frame, time)},{name},{numbers(*others)}"


class JsonLines(Lines):
    suffix = ".jsonl"

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        return json.dumps(dict(zip(COLUMNS, row_of(tracked.name, seen), strict=True)))


class Mot(Lines):
    """MOTChallenge counts frames and pixels from 1, and takes every line as a sighting."""

    suffix, lists_lost = ".txt", False

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        x, y, w, h = seen.box
        confidence = -1 if seen.confidence is None else seen.confidence
        return numbers(seen.frame + 1, self.numbers[tracked.name], x + 1, y + 1, w, h, confidence, -1, -1, -1)


class MotZip(Mot):
    """MOT ground truth as CVAT imports it: with classes, and with pixels that count from 0."""

    suffix = ".zip"

    def begin(self) -> None:
        self._archive = zipfile.ZipFile(self.file, "w", zipfile.ZIP_DEFLATED)
        self._archive.writestr("gt/labels.txt", "".join(f"{category}\n" for category in self.classes))
        self.file = self._archive.open("gt/gt.txt", "w")

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        category = self.classes[tracked.category] + 1
        return numbers(seen.frame + 1, self.numbers[tracked.name], *seen.box, 1, category, 1)

    def finish(self) -> None:
        with self._archive:
            self.file.close()
