"""Formats of labelling tools, which list one object after another: CVAT and Label Studio."""

import json
import pickle
import sqlite3
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import closing
from html import escape
from itertools import chain, groupby, pairwise

from parttrack_cli.live.formats.base import Writer
from parttrack_cli.live.keys import TrackedObject
from parttrack_cli.live.tracked import TrackedBox, TrackedFrame
from parttrack_cli.media.frames import StoredSource
from parttrack_cli.version import VERSION


class ByObject(Writer):
    """Until the end, sightings wait in a temporary database on disk, which sorts them by object."""

    def begin(self) -> None:
        self._database = sqlite3.connect("")
        self._database.execute("CREATE TABLE seen (object, place, sighting, PRIMARY KEY (object, place))")
        self._seen: dict[int, TrackedObject] = {}  # by number
        self._steps = 0

    def write(self, step: TrackedFrame) -> None:
        self._steps, self.last = self._steps + 1, step
        # Frames that a live source skipped are no gap in a track.
        place = self._steps if self.clip.source.endless else step.number
        for tracked, seen in self.rows(step):
            number = self.numbers[tracked.name]
            self._seen[number] = tracked
            self._database.execute("INSERT INTO seen VALUES (?, ?, ?)", (number, place, pickle.dumps(seen)))

    def finish(self) -> None:
        source = self.clip.source
        self.frames = len(source) if isinstance(source, StoredSource) else self.last.number + 1
        with closing(self._database):
            self.file.writelines(text.encode() for text in self.document(sorted(self._seen.items())))

    def track(self, number: int) -> Iterator[tuple[TrackedBox, bool]]:
        """Yield an object's sightings, each with whether it is seen in the next frame too."""
        query = "SELECT place, sighting FROM seen WHERE object = ? ORDER BY place"
        rows = chain(self._database.execute(query, [number]), [(-1, b"")])
        for (place, sighting), (following, _) in pairwise(rows):
            yield pickle.loads(sighting), following == place + 1

    @abstractmethod
    def document(self, objects: list[tuple[int, TrackedObject]]) -> Iterator[str]:
        """Yield the file's text in pieces. `objects` are those that were seen, with their numbers."""


class Cvat(ByObject):
    """CVAT for video 1.1. CVAT drops a box that is no key frame, so all are; the user's have `key` set."""

    suffix = ".xml"
    ATTRIBUTES = (("confidence", "number", "1", "0\n1\n0.0001"), ("key", "checkbox", "false", "false"))

    def document(self, objects: list[tuple[int, TrackedObject]]) -> Iterator[str]:
        yield '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
        yield f"  <meta>\n    <task>\n{self._task()}    </task>\n  </meta>\n"
        for number, tracked in objects:
            yield f'  <track id="{number}" label="{escape(tracked.category)}" source="auto">\n'
            for seen, stays in self.track(number):
                yield self._box(seen, outside=False)
                if not stays and seen.frame + 1 < self.frames:
                    yield self._box(seen._replace(frame=seen.frame + 1, is_key=False), outside=True)
            yield "  </track>\n"
        yield "</annotations>\n"

    def _task(self) -> str:
        attributes = "".join(
            f"<attribute><name>{name}</name><mutable>True</mutable><input_type>{kind}</input_type>"
            f"<default_value>{default}</default_value><values>{values}</values></attribute>"
            for name, kind, default, values in self.ATTRIBUTES
        )
        labels = "".join(
            f"        <label><name>{escape(label)}</name><attributes>{attributes}</attributes></label>\n"
            for label in self.classes
        )
        width, height = self.last.size
        return (
            f"      <name>{escape(self.clip.title)}</name>\n"
            f"      <size>{self.frames}</size>\n      <mode>interpolation</mode>\n"
            f"      <start_frame>0</start_frame>\n      <stop_frame>{self.frames - 1}</stop_frame>\n"
            f"      <labels>\n{labels}      </labels>\n"
            f"      <original_size><width>{width}</width><height>{height}</height></original_size>\n"
        )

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
        source, fps = self.clip.source, self.clip.source.fps
        data = json.dumps({"video": self.clip.title, "fps": fps})
        count = self._frame_at(source.times()[-1] if isinstance(source, StoredSource) else self.last.time)
        yield f'[{{"data": {data}, "predictions": [{{"model_version": "parttrack {VERSION}", "result": ['
        for index, (number, tracked) in enumerate(objects):
            region = {
                "id": f"object{number}",
                "from_name": "box",
                "to_name": "video",
                "type": "videorectangle",
            }
            value = {
                "labels": [tracked.category],
                "framesCount": count,
                "duration": count / fps,
                "sequence": [],
            }
            yield ("," if index else "") + "\n " + json.dumps(region | {"value": value}).removesuffix("]}}")
            yield from self._sequence(number)
            yield "]}}"
        yield "\n]}]}]\n"

    def _sequence(self, number: int) -> Iterator[str]:
        grouped = groupby(self.track(number), lambda entry: self._frame_at(entry[0].time))
        for index, (frame, entries) in enumerate(grouped):
            *_, (seen, stays) = entries
            percent = (
                round(100 * side / whole, 5) for side, whole in zip(seen.box, seen.size * 2, strict=True)
            )
            box = dict(zip(("x", "y", "width", "height"), percent, strict=True))
            # A key frame that is not enabled is the last before a gap.
            entry = {"frame": frame, "enabled": stays, **box, "rotation": 0, "time": seen.time}
            yield ("," if index else "") + "\n  " + json.dumps(entry)

    def _frame_at(self, time: float) -> int:
        return round(time * self.clip.source.fps) + 1
