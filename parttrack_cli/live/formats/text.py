"""Formats that hold only boxes: CSV, JSON Lines and MOT by frame, and CVAT and Label Studio by object."""

import json
import pickle
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing
from html import escape
from itertools import chain, groupby, pairwise
from typing import Any

from parttrack_cli.live.keys import as_cell
from parttrack_cli.live.outputs import Writer
from parttrack_cli.live.tracked import Name, TrackedBox, TrackedFrame, TrackedObject
from parttrack_cli.media.frames import StoredSource
from parttrack_cli.version import VERSION

COLUMNS = ("frame", "time", "object", "x", "y", "w", "h", "confidence", "lost")

CVAT_HEAD = """\
<?xml version="1.0" encoding="utf-8"?>
<annotations>
  <version>1.1</version>
  <meta>
    <task>
      <name>{title}</name>
      <size>{count}</size>
      <mode>interpolation</mode>
      <start_frame>0</start_frame>
      <stop_frame>{last}</stop_frame>
      <labels>
{labels}      </labels>
      <original_size><width>{size[0]}</width><height>{size[1]}</height></original_size>
    </task>
  </meta>
"""
CVAT_LABEL = (
    "        <label><name>{}</name><attributes>"
    "<attribute><name>confidence</name><mutable>True</mutable><input_type>number</input_type>"
    "<default_value>1</default_value><values>0\n1\n0.0001</values></attribute>"
    "<attribute><name>key</name><mutable>True</mutable><input_type>checkbox</input_type>"
    "<default_value>false</default_value><values>false</values></attribute></attributes></label>\n"
)


def row_of(name: Name, seen: TrackedBox) -> tuple[Any, ...]:
    """Return the values of COLUMNS."""
    return seen.frame, seen.time, name, *seen.box, seen.confidence, seen.lost


def _numbers(*values: float | None) -> str:
    return ",".join("" if value is None else f"{value:.12g}" for value in values)


class Lines(Writer):
    """Writes a line for each object in each frame."""

    lists_lost = True

    def write(self, frame: TrackedFrame) -> None:
        self.file.write("".join(self.line(*row) + "\n" for row in self.rows(frame, self.lists_lost)).encode())
        self.file.flush()  # The reader of a pipe gets each frame as it is tracked.
        if self.file.seekable():
            self.whole_bytes = self.file.tell()

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        raise NotImplementedError


class Csv(Lines):
    suffix = ".csv"

    def begin(self) -> None:
        self.file.write(f"{','.join(COLUMNS)}\n".encode())

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        frame, time, name, *others = row_of(as_cell(tracked.name), seen)
        if "," in name or '"' in name:
            name = '"' + name.replace('"', '""') + '"'
        return f"{_numbers(frame, time)},{name},{_numbers(*others)}"


class JsonLines(Lines):
    suffix = ".jsonl"

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        return json.dumps(dict(zip(COLUMNS, row_of(tracked.name, seen), strict=True)))


class Mot(Lines):
    """MOTChallenge counts frames and pixels from 1, and has no way to mark a box as lost."""

    suffix, lists_lost = ".txt", False

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        number, (x, y, w, h) = self.numbers[tracked.name], seen.box
        confidence = -1 if seen.confidence is None else seen.confidence
        return _numbers(seen.frame + 1, number, x + 1, y + 1, w, h, confidence, -1, -1, -1)


class MotZip(Mot):
    """MOT ground truth as CVAT imports it: with classes, and with pixels that count from 0."""

    suffix = ".zip"

    def begin(self) -> None:
        archive = self.enter_context(zipfile.ZipFile(self.file, "w", zipfile.ZIP_DEFLATED))
        archive.writestr("gt/labels.txt", "".join(f"{category}\n" for category in self.classes))
        self.file = self.enter_context(archive.open("gt/gt.txt", "w"))

    def line(self, tracked: TrackedObject, seen: TrackedBox) -> str:
        category = self.classes[tracked.category] + 1
        return _numbers(seen.frame + 1, self.numbers[tracked.name], *seen.box, 1, category, 1)


class ByObject(Writer):
    """Lists one object after another. Until the end, the boxes wait in a temporary database on disk."""

    def begin(self) -> None:
        self._database = self.enter_context(closing(sqlite3.connect("")))
        self._database.execute("CREATE TABLE boxes (object, position, box, PRIMARY KEY (object, position))")
        self._seen: dict[int, TrackedObject] = {}  # by number
        self._position = 0
        self.callback(self._finish)

    def write(self, frame: TrackedFrame) -> None:
        self.last = frame
        # Frames that a live source skipped are no gap in a track.
        self._position = self._position + 1 if self.source.endless else frame.number
        for tracked, seen in self.rows(frame):
            number = self.numbers[tracked.name]
            self._seen[number] = tracked
            row = number, self._position, pickle.dumps(seen)
            self._database.execute("INSERT INTO boxes VALUES (?, ?, ?)", row)

    def _finish(self) -> None:
        self.file.writelines(text.encode() for text in self.document(sorted(self._seen.items())))

    def track(self, number: int) -> Iterator[tuple[TrackedBox, bool]]:
        """Yield an object's boxes, each with whether the object is seen in the next frame too."""
        query = "SELECT position, box FROM boxes WHERE object = ? ORDER BY position"
        rows = chain(self._database.execute(query, [number]), [(-1, b"")])
        for (position, pickled), (next_position, _) in pairwise(rows):
            yield pickle.loads(pickled), next_position == position + 1

    def document(self, objects: list[tuple[int, TrackedObject]]) -> Iterator[str]:
        """Yield the file's text in pieces. `objects` are those that were seen, with their numbers."""
        raise NotImplementedError


class Cvat(ByObject):
    """CVAT for video 1.1. CVAT drops a box that is no key frame, so all are; the user's have `key` set."""

    suffix = ".xml"

    def document(self, objects: list[tuple[int, TrackedObject]]) -> Iterator[str]:
        count = len(self.source) if isinstance(self.source, StoredSource) else self.last.number + 1
        title, labels = escape(self.title), "".join(CVAT_LABEL.format(escape(name)) for name in self.classes)
        yield CVAT_HEAD.format(title=title, count=count, last=count - 1, labels=labels, size=self.last.size)
        for number, tracked in objects:
            yield f'  <track id="{number}" label="{escape(tracked.category)}" source="auto">\n'
            for seen, stays in self.track(number):
                yield self._box(seen, outside=False)
                if not stays and seen.frame + 1 < count:
                    yield self._box(seen._replace(frame=seen.frame + 1, is_key=False), outside=True)
            yield "  </track>\n"
        yield "</annotations>\n"

    def _box(self, seen: TrackedBox, outside: bool) -> str:
        x, y, w, h = seen.box
        corners = f'xtl="{x}" ytl="{y}" xbr="{round(x + w, 3)}" ybr="{round(y + h, 3)}"'
        attributes = f'<attribute name="key">{str(seen.is_key).lower()}</attribute>'
        if seen.confidence is not None:
            attributes += f'<attribute name="confidence">{seen.confidence}</attribute>'
        flags = f'keyframe="1" outside="{outside:d}" occluded="0"'
        return f'    <box frame="{seen.frame}" {flags} {corners} z_order="0">{attributes}</box>\n'


class LabelStudio(ByObject):
    """One task with a prediction for <VideoRectangle name="box" toName="video"/>.

    Label Studio plays a video by time, and counts its frames from 1 at a constant rate. So a box goes to
    the frame that is nearest in time, and of several boxes there, the last is kept.
    """

    suffix = ".json"

    def document(self, objects: list[tuple[int, TrackedObject]]) -> Iterator[str]:
        source, fps = self.source, self.source.fps
        data = json.dumps({"video": self.title, "fps": fps})
        count = self._frame_at(source.times()[-1] if isinstance(source, StoredSource) else self.last.time)
        yield f'[{{"data": {data}, "predictions": [{{"model_version": "parttrack {VERSION}", "result": ['
        for index, (number, tracked) in enumerate(objects):
            comma, labels = "," if index else "", json.dumps([tracked.category])
            yield f'{comma}\n {{"id": "object{number}", "from_name": "box", "to_name": "video", '
            yield f'"type": "videorectangle", "value": {{"labels": {labels}, "framesCount": {count}, '
            yield f'"duration": {count / fps}, "sequence": ['
            yield from self._sequence(number)
            yield "]}}"
        yield "\n]}]}]\n"

    def _sequence(self, number: int) -> Iterator[str]:
        by_frame = groupby(self.track(number), lambda entry: self._frame_at(entry[0].time))
        for index, (frame, entries) in enumerate(by_frame):
            *_, (seen, stays) = entries
            sides = zip(("x", "y", "width", "height"), seen.box, seen.size * 2, strict=True)
            percent = {name: round(100 * side / whole, 5) for name, side, whole in sides}
            # A key frame that is not enabled is the last before a gap.
            entry = {"frame": frame, "enabled": stays, **percent, "rotation": 0, "time": seen.time}
            yield (",\n  " if index else "\n  ") + json.dumps(entry)

    def _frame_at(self, time: float) -> int:
        return round(time * self.source.fps) + 1
