"""Runs passes: gives each a tracker of its own, and steps them together through the frames."""

import math
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import repeat
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.live.launcher import Launcher
from parttrack_cli.live.plan import PlannedPass
from parttrack_cli.live.tracked import TrackedBox
from parttrack_cli.masks import encode_mask
from parttrack_cli.media.frames import StoredSource, TimedFrame
from parttrack_cli.trackers import names, registry
from parttrack_cli.trackers.base import Estimate, Tracker

CROWD = 4  # passes from which two threads share the work

Result = tuple[TimedFrame, dict[PlannedPass, TrackedBox]]
Results = Generator[Result, None, None]


class _Running(NamedTuple):
    tracker: Tracker[Any]
    size: tuple[int, int]  # of its first frame, at which it sees all the others


class Trackers(ExitStack):
    """Lends trackers to passes and takes them back, since some are slow to load. Closing it closes them.

    Sightings keep their part boxes only with `parts`. With `masks`, keys get masks too, and a tracker
    that gives none is refused.
    """

    def __init__(self, launcher: Launcher, parts: bool = False, masks: bool = False) -> None:
        super().__init__()
        self._launcher, self._parts, self._masks = launcher, parts, masks
        self._idle = [self._create()]  # now, so that a mistyped setting is refused before any work
        name = names.split(launcher.name)[0]
        self.take_slices = registry.takes_slices(name)
        # Our kernels release the GIL for about half of an update, so a third thread would gain nothing.
        # Other people's trackers and large models stay in the caller's thread.
        self._threads = None if registry.is_foreign(name) else self.enter_context(ThreadPoolExecutor(2))

    def run(self, passes: Iterable[PlannedPass], frames: Iterable[TimedFrame]) -> Results:
        """Yield each frame with the sightings of the passes that cover it. These have one direction.

        A live source skips frames, so a pass begins at the first frame that reaches its key.
        """
        pending = sorted(set(passes), key=_first_place, reverse=True)
        running: dict[PlannedPass, _Running] = {}
        try:
            for frame in frames:
                for ended in [going for going in running if _is_past(frame, going)]:
                    self._idle.append(running.pop(ended).tracker)
                with self._launcher.running(f"on frame {frame.number}"):
                    each = self._threads.map if self._threads and len(running) >= CROWD else map
                    updates = each(self._update, running.values(), repeat(frame))
                    sightings = dict(zip(running, updates, strict=True))
                    while pending and _first_place(pending[-1]) <= pending[-1].start.step * frame.number:
                        if not _is_past(frame, new := pending.pop()):
                            sightings[new] = self._begin(new, frame, running)
                yield frame, sightings
        finally:
            self._idle += [run.tracker for run in running.values()]

    def _create(self) -> Tracker[Any]:
        return self.enter_context(closing(self._launcher.create()))

    def _begin(self, new: PlannedPass, frame: TimedFrame, running: dict[PlannedPass, _Running]) -> TrackedBox:
        """Start a pass, enter it in `running`, and return its key as a sighting."""
        run = _Running(self._idle.pop() if self._idle else self._create(), frame.pixels.shape[1::-1])
        key = TrackedBox(frame.number, frame.time, run.size, new.start.box, confidence=1.0, is_key=True)
        if self._masks:  # `init` answers nothing, so the tracker is shown the key's frame a second time
            run.tracker.init(frame.pixels, key.box)
            key = key._replace(mask=self._update(run, frame).mask)
            if key.mask is None:
                raise InputError(
                    f"--masks needs a tracker such as plus-sam; {self._launcher.name} gives none"
                )
        if new.length == 1:
            self._idle.append(run.tracker)
        else:
            run.tracker.init(frame.pixels, key.box)
            running[new] = run
        return key

    def _update(self, run: _Running, frame: TimedFrame) -> TrackedBox:
        size = frame.pixels.shape[1::-1]
        if size == run.size:
            estimate = run.tracker.update(frame.pixels)
        else:
            resized = cast(Frame, cv2.resize(frame.pixels, run.size, interpolation=cv2.INTER_AREA))
            estimate = _scaled(run.tracker.update(resized), run.size, size)
        return TrackedBox(
            frame.number,
            frame.time,
            size,
            estimate.box,
            estimate.confidence,
            bool(estimate.lost),
            parts=estimate.parts if self._parts else (),
            mask=None if estimate.mask is None else encode_mask(estimate.mask),
        )


def run_passes(source: StoredSource, trackers: Trackers, passes: Iterable[PlannedPass]) -> Results:
    """Yield frames with their sightings: those of the forward passes, and then those of the backward ones.

    Passes that overlap share one reading of the source. The generator may be closed at any moment.
    """
    for group in _overlapping(passes):
        start, last = group[0].start, max(group, key=_last_place).last
        if start.step < 0 and last is not None:
            frames = source.backwards(last, start.frame)
        else:
            frames = source.read(start.frame, last)
        with closing(frames):
            yield from trackers.run(group, frames)


def _overlapping(passes: Iterable[PlannedPass]) -> list[list[PlannedPass]]:
    """Group the passes of one direction that leave no frame between them, each group in order."""
    groups: list[list[PlannedPass]] = []
    reach = -math.inf
    for later in sorted(passes, key=lambda planned: (-planned.start.step, _first_place(planned))):
        if not groups or later.start.step != groups[-1][0].start.step or _first_place(later) > reach + 1:
            groups.append([])
            reach = -math.inf
        groups[-1].append(later)
        reach = max(reach, _last_place(later))
    return groups


def _first_place(planned: PlannedPass) -> float:
    """Return the first frame's number, negated for a backward pass, so that places grow along any pass."""
    return planned.start.step * planned.start.frame


def _last_place(planned: PlannedPass) -> float:
    return math.inf if planned.last is None else planned.start.step * planned.last


def _is_past(frame: TimedFrame, planned: PlannedPass) -> bool:
    return planned.start.step * frame.number > _last_place(planned)


def _scaled(estimate: Estimate, seen: tuple[int, int], size: tuple[int, int]) -> Estimate:
    """Bring an estimate from the size at which the tracker saw a frame to the frame's own."""
    scale = np.tile(np.divide(size, seen), 2)
    box, *parts = (Box(*(scale * shape).tolist()) for shape in (estimate.box, *estimate.parts))
    mask = estimate.mask
    if mask is not None:
        mask = cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST) != 0
    return Estimate(box, estimate.confidence, estimate.lost, tuple(parts), mask)
