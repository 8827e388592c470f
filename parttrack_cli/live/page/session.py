"""One clip under review: what the page is shown, and what its edits and downloads do."""

import ctypes
import math
import platform
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.live.doubts import Doubts
from parttrack_cli.live.formats import FORMATS
from parttrack_cli.live.keys import labelled
from parttrack_cli.live.merge import trust
from parttrack_cli.live.outputs import Destination, write_frames
from parttrack_cli.live.page.editor import KeysEditor
from parttrack_cli.live.page.pictures import Pictures
from parttrack_cli.live.page.tracks import Edited, Tracks
from parttrack_cli.live.passes import Trackers
from parttrack_cli.live.plan import Span, plan
from parttrack_cli.live.tracked import Name, TrackedBox, TrackedObject, by_frame, object_numbers
from parttrack_cli.media.frames import StoredSource
from parttrack_cli.media.source import open_source
from parttrack_cli.trackers.launcher import Launcher

NEARBY = 100  # frames on either side of the shown one whose boxes are sent
COLUMNS = 1000  # the most that a timeline has
M_MMAP_THRESHOLD = -3  # from glibc's malloc.h


class Session:
    """Joins the keys, the tracks and the pictures. Its trackers and files last until `stack` is closed."""

    def __init__(
        self, stack: ExitStack, name: str, fps: float | None, launcher: Launcher, keys: Path, backwards: bool
    ) -> None:
        sys.setswitchinterval(0.0005)  # A picture needs the GIL many times, and would wait 5 ms for each.
        if platform.libc_ver()[0] == "glibc":  # Freed pictures would pile up in a heap for each thread.
            ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 256 << 10)
        source = open_source(name, fps)
        if not isinstance(source, StoredSource):
            raise InputError(f"the page needs a file or a folder; record {source.name} to a file first")
        self.source, self._backwards = source, backwards
        self.name, frame = Path(name).resolve().name, next(source.pixels())
        self.pictures = Pictures(source, math.prod(frame.shape[:2]))
        self.exports: dict[str, Path] = {}  # the latest of each format
        self._lock = threading.Condition()
        self._lanes: dict[Name, dict[str, Any]] = {}  # each object's confidence and stretches
        self._surveyed: list[Span] | None = None  # the plan, once the lanes show its finished tracks
        self._scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._tracks = Tracks(source, stack.enter_context(Trackers(launcher)), self.pictures.wait)
        self.keys = KeysEditor(keys, source, frame, self._scratch)
        self._reload()

    def work(self) -> Iterator[None]:
        """Track and keep the lanes up to date, without end. Yield often, so that the caller can stop."""
        due = 0.0
        for _ in self._tracks.track():
            began = time.monotonic()
            if began > due and self._surveyed is not self._tracks.spans:
                with suppress(Edited):
                    self._survey()
                # That is slow for a long clip, so it gets a fifth of the time.
                due = time.monotonic() + max(0.1, 4 * (time.monotonic() - began))
            yield

    def view(self, frame: int) -> dict[str, Any]:
        """Describe the objects for the page, with their boxes around this frame."""
        with self._lock:
            self._reload()
            is_busy = self._surveyed is not self._tracks.spans
            nearby = self._tracks.between(frame - NEARBY, frame + NEARBY)
            numbers = object_numbers(self.keys.objects)
            objects = []
            for tracked in self.keys.objects:
                name = tracked.name
                boxes = {seen.frame: [*seen.box, seen.confidence, seen.lost] for seen in nearby.get(name, [])}
                lane = self._lanes.get(name, {"confidence": [], "looks": []})
                shown = {"name": str(name), "number": numbers[name], "boxes": boxes}
                objects.append(vars(tracked) | lane | shown)
            return {
                "objects": objects,
                "frames": [frame - NEARBY, frame + NEARBY],
                "version": self.keys.version,
                "busy": is_busy,
                "failure": min(self._tracks.failures.values(), default=""),
            }

    def edit(self, version: str, action: str, objects: list[TrackedObject]) -> None:
        with self._lock:
            self._reload()
            if version != self.keys.version:
                raise InputError("the keys had been changed in another tab or program; make this edit again")
            self.keys.edit(action, objects)
            self._reload()

    def export(self, kind: str, every: int) -> None:
        """Wait for the tracks, and write them to a temporary file."""
        with self._lock:
            while self._reload() or self._tracks.lacking():
                self._lock.wait(0.1)
            for failure in self._tracks.failures.values():
                raise RunError(f"the tracks are unfinished: {failure}")
            objects, tracks = labelled(self.keys.objects, []), self._tracks.between(0, math.inf)
        suffix, every = (".zip", every) if FORMATS[kind].members else (FORMATS[kind].suffix, 1)
        path = self._scratch / f"{Path(self.name).stem}-{kind}{suffix}"
        write_frames(by_frame(tracks), self.source, objects, Destination({path: FORMATS[kind]}, every))
        self.exports[kind] = path

    def _reload(self) -> bool:
        if changed := self.keys.reload():
            objects = self.keys.objects  # without any, the first picture need not wait for the count
            self._tracks.follow(plan(objects, 0, len(self.source) - 1, self._backwards) if objects else [])
        return changed

    def _survey(self) -> None:
        """Work out the lanes anew. This waits for a jump, and is given up after an edit."""
        with self._lock:
            spans, is_finished = self._tracks.spans, not self._tracks.lacking()
        tracks = self._tracks.between(0, math.inf)
        lanes = {name: {"confidence": self._confidences(tracks[name]), "looks": []} for name in tracks}
        doubts = Doubts()
        for frame in by_frame(tracks):
            self._tracks.give_way()
            doubts.add(frame)
        for stretch in doubts.stretches():
            look = {"first": stretch.first, "last": stretch.last, "why": stretch.reason}
            lanes[stretch.name]["looks"].append(look)
        self._lanes, self._surveyed = lanes, spans if is_finished else None

    def _confidences(self, track: list[TrackedBox]) -> list[Any]:
        """Give the lowest confidence in each column of a timeline, or None where there is no box."""
        length = len(self.source)
        columns: list[Any] = [None] * min(COLUMNS, length)
        for column, boxes in groupby(track, lambda seen: seen.frame * len(columns) // length):
            columns[column] = round(min(map(trust, boxes)), 2)
        return columns
