"""Runs passes: gives each a tracker of its own, and steps them together through the frames."""

from collections import deque
from collections.abc import Generator, Iterable
from contextlib import ExitStack, closing
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.live.plan import PlannedPass
from parttrack_cli.live.tracked import TrackedBox
from parttrack_cli.masks import encode_mask, resized
from parttrack_cli.media.frames import TimedFrame
from parttrack_cli.trackers import names, registry
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.launcher import Launcher

Results = Generator[tuple[TimedFrame, dict[PlannedPass, TrackedBox]], None, None]


class _Running(NamedTuple):
    tracker: Tracker[Any]
    size: tuple[int, int]  # of its first frame, to which all the others are resized


class Trackers(ExitStack):
    """Lends trackers to passes and takes them back, since some are slow to load. Closing it closes them.

    Results keep their part boxes only with `parts`. With `masks`, keys get masks too, and a tracker
    that gives none is refused.
    """

    def __init__(self, launcher: Launcher, parts: bool = False, masks: bool = False) -> None:
        super().__init__()
        self._launcher, self._parts, self._masks = launcher, parts, masks
        self._idle = [self._create()]  # now, so that a mistyped setting is refused before any work
        ours = registry.TRACKERS.get(names.split(launcher.name)[0])
        self.take_slices = bool(ours and ours.slices)

    def run(self, passes: Iterable[PlannedPass], frames: Iterable[TimedFrame]) -> Results:
        """Yield each frame with the boxes of the passes that cover it. All must have the frames' direction.

        A live source skips frames, so a pass begins at the first frame that reaches its key.
        """
        ordered = sorted(passes, key=lambda planned: planned.start.step * planned.start.frame)
        waiting = deque(dict.fromkeys(ordered))
        running: dict[PlannedPass, _Running] = {}

        def track(frame: TimedFrame) -> tuple[TimedFrame, dict[PlannedPass, TrackedBox]]:
            for ended in [planned for planned in running if planned.is_over(frame.number)]:
                self._idle.append(running.pop(ended).tracker)
            with self._launcher.running(f"on frame {frame.number}"):
                # Threads would only hand the GIL back and forth, since an update holds it half the time.
                boxes = {planned: self._update(run, frame) for planned, run in running.items()}
                while waiting and waiting[0].start.step * (frame.number - waiting[0].start.frame) >= 0:
                    planned = waiting.popleft()
                    if not planned.is_over(frame.number):
                        boxes[planned] = self._begin(planned, frame, running)
            return frame, boxes

        try:
            yield from map(track, frames)  # Unlike a loop, this holds no frame while the passes are paused.
        finally:
            self._idle += [run.tracker for run in running.values()]

    def _create(self) -> Tracker[Any]:
        return self.enter_context(closing(self._launcher.create()))

    def _begin(self, new: PlannedPass, frame: TimedFrame, running: dict[PlannedPass, _Running]) -> TrackedBox:
        """Start a pass, enter it in `running`, and return its key box."""
        run = _Running(self._idle.pop() if self._idle else self._create(), frame.pixels.shape[1::-1])
        key = TrackedBox(frame.number, frame.time, run.size, new.start.box, confidence=1.0, is_key=True)
        if self._masks:  # `init` answers nothing, so the tracker is shown the key's frame a second time.
            run.tracker.init(frame.pixels, key.box)
            key = key._replace(mask=self._update(run, frame).mask)
        if self._masks and key.mask is None:
            raise InputError(f"--masks needs a tracker such as plus-sam; {self._launcher.name} gives none")
        if new.length == 1:
            self._idle.append(run.tracker)
        else:
            run.tracker.init(frame.pixels, key.box)
            running[new] = run
        return key

    def _update(self, run: _Running, frame: TimedFrame) -> TrackedBox:
        size = frame.pixels.shape[1::-1]
        found = run.tracker.update(frame.pixels) if size == run.size else _update_resized(run, frame.pixels)
        seen = TrackedBox(frame.number, frame.time, size, found.box, found.confidence, bool(found.lost))
        mask = None if found.mask is None else encode_mask(found.mask)
        return seen._replace(parts=found.parts if self._parts else (), mask=mask)


def _update_resized(run: _Running, pixels: Frame) -> Estimate:
    """Show the tracker a frame at the size of its first, and bring the answer back to the frame's own."""
    found = run.tracker.update(cast(Frame, cv2.resize(pixels, run.size, interpolation=cv2.INTER_AREA)))
    scale = np.tile(np.divide(pixels.shape[1::-1], run.size), 2)
    box, *parts = (Box(*(scale * shape).tolist()) for shape in (found.box, *found.parts))
    mask = None if found.mask is None else resized(found.mask, pixels.shape)
    return Estimate(box, found.confidence, found.lost, tuple(parts), mask)
