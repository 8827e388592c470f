"""The only tracking loop behind stored runs."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import RunError
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.running.frames import ReadAhead, batches
from parttrack_cli.evaluation.running.jobs import Job
from parttrack_cli.evaluation.store.records import Pass, Run, Setup, Snapshot, Version
from parttrack_cli.geometry import Box, Floats, Frame, Mask
from parttrack_cli.masks import decode_mask, encode_mask, encoded_overlap, filled_masks, resized
from parttrack_cli.media.frames import in_reverse
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.seeding import seed_globals

Progress = Callable[[int], object]  # is told how many more frames have been tracked
Watch = AbstractContextManager[None]  # Surrounds each call of the tracker, and not the reading of frames.
_UNWATCHED = nullcontext()
TOLERANCE = 1e-3  # In pixels, confidence and the masks' mean overlap, between runs that count as the same.


def perform(job: Job, progress: Progress) -> tuple[Version, Run]:
    """Make the job's light tracker in this process, and track with it."""
    with closing(job.tracker.create(job.repeat.seed, job.sequence.annotation.id)) as tracker:
        loaded = job.tracker.describe(tracker)
        return loaded, track(job, loaded.setup, tracker, progress)


def same_boxes(ours: list[Pass], theirs: list[Pass]) -> bool:
    """Tell whether two runs have the same boxes, confidences and masks, but for other hardware's rounding."""
    first, second = _numbers(ours), _numbers(theirs)
    our_masks, their_masks = ([mask for pass_ in run for mask in pass_.masks or ()] for run in (ours, theirs))
    if first.shape != second.shape or len(our_masks) != len(their_masks):
        return False
    overlaps = [encoded_overlap(*pair, None) for pair in zip(our_masks, their_masks, strict=True)]
    same_masks = not overlaps or np.mean(overlaps) > 1 - TOLERANCE
    return bool(same_masks) and np.allclose(first, second, rtol=0, atol=TOLERANCE, equal_nan=True)


def _numbers(passes: list[Pass]) -> Floats:
    arrays = [array for pass_ in passes for array in (pass_.boxes, pass_.confidence) if array is not None]
    return np.concatenate(arrays, axis=None)


def track(
    job: Job, setup: Setup, tracker: Tracker[Any], progress: Progress, watch: Watch = _UNWATCHED
) -> Run:
    """Take a tracker, made with the job's seed, through all passes of the job's protocol."""
    seed_globals(job.repeat.seed)
    annotation = job.sequence.annotation
    if not annotation.frame_size:
        height, width = next(job.sequence.frames.pixels()).shape[:2]
        annotation = replace(annotation, frame_size=(width, height))
    follower = _Follower(job, tracker, annotation, progress, watch)
    if job.limit:
        passes = [follower.follow(protocols.starts(job.protocol, annotation)[0])]
    else:
        passes = protocols.run_protocol(job.protocol, annotation, follower.follow)
    source = msgspec.structs.replace(job.source, annotation=annotation)
    return Run(setup, source, job.protocol, passes, *job.repeat, follower.snapshot)


@dataclass
class _Follower:
    """Makes the passes of one run."""

    job: Job
    tracker: Tracker[Any]
    annotation: Annotation
    progress: Progress
    watch: Watch
    snapshot: Snapshot | None = None

    def follow(self, start: protocols.Start) -> Pass:
        sequence = self.job.sequence
        rows = zip(start.rows(len(self.annotation.truth)), self._frames(start), strict=True)
        estimates: list[Estimate] = []
        masks: list[str | None] = []
        seconds, failed = [], False
        for row, frame in islice(rows, self.job.limit):
            estimate, duration = self._answer(frame, None if estimates else start)
            seconds.append(duration)
            masks.append(self._encoded(estimate.mask, frame))
            estimates.append(estimate if estimate.mask is None else replace(estimate, mask=None))
            self.progress(1)
            if self.job.observer:
                self.snapshot = self.job.observer(self.job, self.tracker, row) or self.snapshot
            if start.until_failure and row != start.row:
                box = sequence.from_tracker(np.array(estimate.box))
                if failed := protocols.has_failed(box, masks[-1], self.annotation, row):
                    break
        boxes = sequence.from_tracker(np.array([estimate.box for estimate in estimates], float))
        confidence = np.array([estimate.confidence for estimate in estimates], float)
        has_masks = any(mask is not None for mask in masks[1:])  # The first is the one that it was given.
        rated = not np.isnan(confidence).all()
        return Pass(
            start=start.row,
            boxes=boxes,
            seconds=np.array(seconds),
            confidence=confidence if rated else None,
            lost=np.array([estimate.lost for estimate in estimates]) if rated else None,
            parts=self._parts(estimates),
            rescale=start.rescale,
            failed=failed,
            backward=start.backward,
            masks=filled_masks(masks, boxes - self.annotation.corner) if has_masks else None,
        )

    def _frames(self, start: protocols.Start) -> Iterator[Frame]:
        sequence = self.job.sequence
        if start.backward:
            return in_reverse(
                sequence.read, 0, start.row, math.ceil(3 * math.prod(self.shape) * sequence.scale**2)
            )
        # A pass that may end early must not fail on a later frame, and a second thread needs no batches.
        if start.until_failure or self.job.limit or isinstance(sequence.frames, ReadAhead):
            return sequence.read(start.row)
        return chain.from_iterable(batches(sequence.read(start.row)))

    def _answer(self, frame: Frame, start: protocols.Start | None) -> tuple[Estimate, float]:
        """Update the tracker, or start it. Return its answer, and the seconds that it took."""
        given = start and self._given(start, frame)
        began = time.perf_counter()
        with self.watch:
            if not given:
                return self.tracker.update(frame), time.perf_counter() - began
            if given.mask is None:  # A subclass may override `init` without knowing of masks.
                self.tracker.init(frame, given.box)
            else:
                self.tracker.init(frame, given.box, given.mask)
            return given, time.perf_counter() - began

    def _given(self, start: protocols.Start, frame: Frame) -> Estimate:
        """Return the first box and any first mask, both resized and shifted as the job asks."""
        right, down = self.job.repeat.shift
        box = Box(*(self.job.sequence.to_tracker(start.box) + np.array([right, down, 0, 0])).tolist())
        if not (self.job.source.first_mask and self.annotation.masks):
            return Estimate(box)
        mask = resized(decode_mask(self.annotation.masks[start.row], self.shape), frame.shape)
        mask = decode_mask(encode_mask(mask, right, down), frame.shape)
        return Estimate(box, mask=mask if mask.any() else None)

    def _encoded(self, mask: Mask | None, frame: Frame) -> str | None:
        """Encode a tracker's mask at the size of the annotation."""
        if mask is None:
            return None
        if not isinstance(mask, np.ndarray) or (mask.dtype, mask.shape) != (bool, frame.shape[:2]):
            raise RunError(
                f"a tracker's mask must be a boolean array of the frame's shape, {frame.shape[:2]}"
            )
        return encode_mask(mask if self.job.sequence.scale == 1 else resized(mask, self.shape))

    @property
    def shape(self) -> tuple[int, ...]:
        """The height and width of the annotated frames."""
        return (self.annotation.frame_size or ())[::-1]

    def _parts(self, estimates: list[Estimate]) -> Floats | None:
        parts = np.full((len(estimates), max(len(estimate.parts) for estimate in estimates), 4), np.nan)
        for row, estimate in zip(parts, estimates, strict=True):
            if estimate.parts:
                row[: len(estimate.parts)] = estimate.parts
        return self.job.sequence.from_tracker(parts) if parts.size else None
