"""The only tracking loop behind stored runs, and the ways in which it gets its frames."""

import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

import msgspec
import numpy as np

from parttrack_cli.datasets.sequence import Annotation, Frames
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.running.plan import Job, Progress
from parttrack_cli.evaluation.store.records import Pass, Run, Setup, Snapshot, Version
from parttrack_cli.geometry import Box, Floats, Frame, Mask
from parttrack_cli.masks import decode_mask, encode_mask, encoded_overlap, filled_masks, resized
from parttrack_cli.media.frames import StoredSource, in_reverse
from parttrack_cli.media.threads import ahead
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.launcher import seed_globals

TOLERANCE = 1e-3  # In pixels, confidence and the masks' mean overlap, between runs that count as the same.
CACHE_BYTES = 512 << 20
BATCH_BYTES, BATCH_FRAMES = 32 << 20, 256  # A batch ends at whichever limit it reaches first.

Watch = AbstractContextManager[None]  # It surrounds each call of the tracker, but not the reading of frames.


class CachedFrames:
    """Frames for several passes or runs. The first CACHE_BYTES are decoded only once, and are read-only."""

    def __init__(self, frames: Frames) -> None:
        self._frames, self.fingerprint = frames, frames.fingerprint
        self._cache: list[Frame] = []

    def __len__(self) -> int:
        return len(self._frames)

    def pixels(self, start: int = 0) -> Iterator[Frame]:
        cached = self._cache[start:]
        yield from cached
        start += len(cached)
        for index, frame in enumerate(self._frames.pixels(start) if start < len(self) else (), start):
            if index == len(self._cache) and index * frame.nbytes < CACHE_BYTES:
                frame.flags.writeable = False
                self._cache.append(frame)
            yield frame


def batches(frames: Iterator[Frame]) -> Iterator[list[Frame]]:
    """Decode many frames at a time. Decoding between two updates would slow a tracker, by its cold caches."""
    for first in frames:
        yield [first, *islice(frames, min(BATCH_BYTES // first.nbytes, BATCH_FRAMES))]


def same_boxes(ours: list[Pass], theirs: list[Pass]) -> bool:
    """Tell whether two runs have the same boxes, confidences and masks, but for other hardware's rounding."""
    (our_numbers, our_masks), (their_numbers, their_masks) = _answers(ours), _answers(theirs)
    if our_numbers.shape != their_numbers.shape or len(our_masks) != len(their_masks):
        return False
    overlaps = [encoded_overlap(*pair, None) for pair in zip(our_masks, their_masks, strict=True)]
    if overlaps and np.mean(overlaps) <= 1 - TOLERANCE:
        return False
    return np.allclose(our_numbers, their_numbers, rtol=0, atol=TOLERANCE, equal_nan=True)


def _answers(passes: list[Pass]) -> tuple[Floats, list[str]]:
    arrays = [array for pass_ in passes for array in (pass_.boxes, pass_.confidence) if array is not None]
    return np.concatenate(arrays, axis=None), [mask for pass_ in passes for mask in pass_.masks or ()]


def perform(job: Job, progress: Progress) -> tuple[Version, Run]:
    """Make the job's tracker in this process, and track with it."""
    with closing(job.tracker.create(job.repeat.seed, job.sequence.annotation.id)) as tracker:
        loaded = job.tracker.describe(tracker)
        return loaded, track(job, loaded.setup, tracker, progress)


def track(
    job: Job, setup: Setup, tracker: Tracker[Any], progress: Progress, watch: Watch | None = None
) -> Run:
    """Take a tracker, made with the job's seed, through all passes of the job's protocol."""
    seed_globals(job.repeat.seed)
    annotation = job.sequence.annotation
    width, height = annotation.frame_size or next(job.sequence.frames.pixels()).shape[1::-1]
    annotation = replace(annotation, frame_size=(width, height))
    follower = _Follower(job, tracker, annotation, (height, width), progress, watch or nullcontext())
    if job.limit:
        passes = [follower.follow(protocols.starts(job.protocol, annotation)[0])]
    else:
        passes = protocols.run_protocol(job.protocol, annotation, follower.follow)
    record = msgspec.structs.replace(job.record, annotation=annotation)
    return Run(setup, record, job.protocol, passes, *job.repeat, follower.snapshot)


@dataclass
class _Follower:
    """Makes the passes of one run."""

    job: Job
    tracker: Tracker[Any]
    annotation: Annotation
    shape: tuple[int, int]  # The height and width of the annotated frames. The tracker's may be resized.
    progress: Progress
    watch: Watch
    snapshot: Snapshot | None = None

    def follow(self, start: protocols.Start) -> Pass:
        """Start the tracker, and track to the end of the pass or to a failure."""
        sequence = self.job.sequence
        rows = zip(start.rows(len(self.annotation.truth)), self._frames(start), strict=True)
        estimates: list[Estimate] = []
        masks, seconds, failed = [], [], False
        for row, frame in islice(rows, self.job.limit):
            given = self._given(start, frame) if row == start.row else None
            with self.watch:
                began = time.perf_counter()
                if given:
                    self.tracker.init(frame, given.box, given.mask)
                estimate = given or self.tracker.update(frame)
                seconds.append(time.perf_counter() - began)
            masks.append(None if estimate.mask is None else self._encoded(estimate.mask))
            estimates.append(estimate if estimate.mask is None else replace(estimate, mask=None))
            self.progress(1)
            if self.job.observer:
                self.snapshot = self.job.observer(self.job, self.tracker, row) or self.snapshot
            if start.until_failure and not given:
                box = sequence.from_tracker(np.array(estimate.box))
                if failed := protocols.has_failed(box, masks[-1], self.annotation, row):
                    break
        boxes = sequence.from_tracker(np.array([estimate.box for estimate in estimates], float))
        confidence = np.array([estimate.confidence for estimate in estimates], float)
        has_confidence = not np.isnan(confidence).all()
        has_masks = any(mask is not None for mask in masks[1:])  # The first is the one that it was given.
        return Pass(
            start=start.row,
            boxes=boxes,
            seconds=np.array(seconds),
            confidence=confidence if has_confidence else None,
            lost=np.array([estimate.lost for estimate in estimates]) if has_confidence else None,
            parts=self._parts(estimates),
            rescale=start.rescale,
            failed=failed,
            backward=start.backward,
            masks=filled_masks(masks, boxes - self.annotation.corner) if has_masks else None,
        )

    def _frames(self, start: protocols.Start) -> Iterator[Frame]:
        sequence = self.job.sequence
        if start.backward:
            frame_bytes = 3 * math.prod(self.shape) * sequence.scale**2
            return in_reverse(sequence.read, 0, start.row, math.ceil(StoredSource.block_bytes / frame_bytes))
        frames = sequence.read(start.row)
        if start.until_failure or self.job.limit:  # A pass that may end early must not fail on a later frame.
            return frames
        return ahead(frames, depth=8) if self.job.reads_ahead else chain.from_iterable(batches(frames))

    def _given(self, start: protocols.Start, frame: Frame) -> Estimate:
        """Return the first box and any first mask, both resized and shifted as the job asks."""
        right, down = self.job.repeat.shift
        box = Box(*(self.job.sequence.to_tracker(start.box) + np.array([right, down, 0, 0])).tolist())
        if not (self.job.record.first_mask and self.annotation.masks):
            return Estimate(box)
        mask = resized(decode_mask(self.annotation.masks[start.row], self.shape), frame.shape)
        mask = decode_mask(encode_mask(mask, right, down), frame.shape)
        return Estimate(box, mask=mask if mask.any() else None)

    def _encoded(self, mask: Mask) -> str:
        """Encode a tracker's mask at the size of the annotation."""
        return encode_mask(mask if self.job.sequence.scale == 1 else resized(mask, self.shape))

    def _parts(self, estimates: list[Estimate]) -> Floats | None:
        parts = np.full((len(estimates), max(len(estimate.parts) for estimate in estimates), 4), np.nan)
        for row, estimate in zip(parts, estimates, strict=True):
            if estimate.parts:
                row[: len(estimate.parts)] = estimate.parts
        return self.job.sequence.from_tracker(parts) if parts.size else None
