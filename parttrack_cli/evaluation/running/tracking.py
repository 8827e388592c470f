"""The only tracking loop behind stored runs."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.evaluation import protocols
from parttrack_cli.evaluation.running.jobs import Job
from parttrack_cli.evaluation.store.records import Pass, Run, Setup, Snapshot, Version
from parttrack_cli.geometry import Box, Floats, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.seeding import seed_globals

Progress = Callable[[int], object]  # is told how many more frames have been tracked
Watch = AbstractContextManager[None]  # Surrounds each call of the tracker, and not the reading of frames.
_UNWATCHED = nullcontext()
TOLERANCE = 1e-3  # Of a pixel or a confidence, between two runs that count as the same.
BACKWARD_BYTES = 128 << 20  # of frames that a backward pass decodes at a time


def perform(job: Job, progress: Progress) -> tuple[Version, Run]:
    """Make the job's light tracker in this process, and track with it."""
    with closing(job.tracker.create(job.repeat.seed, job.sequence.source)) as tracker:
        loaded = job.tracker.describe(tracker)
        return loaded, track(job, loaded.setup, tracker, progress)


def same_boxes(ours: list[Pass], theirs: list[Pass]) -> bool:
    """Tell whether two runs have the same boxes and confidences, but for the rounding of other hardware."""
    first, second = (
        np.concatenate(
            [np.append(one.boxes, [] if one.confidence is None else one.confidence) for one in passes]
        )
        for passes in (ours, theirs)
    )
    return first.shape == second.shape and np.allclose(first, second, rtol=0, atol=TOLERANCE, equal_nan=True)


def track(
    job: Job, setup: Setup, tracker: Tracker[Any], progress: Progress, watch: Watch = _UNWATCHED
) -> Run:
    """Take a tracker, made with the job's seed, through all passes of the job's protocol."""
    seed_globals(job.repeat.seed)
    annotation = job.sequence.annotation
    if not annotation.frame_size:
        height, width = next(job.sequence.frames.read()).shape[:2]
        annotation = replace(annotation, frame_size=(width, height))
    follower = _Follower(job, tracker, annotation, progress, watch)
    if job.limit:
        passes = [follower.follow(protocols.starts(job.protocol, annotation)[0])]
    else:
        passes = protocols.run_protocol(job.protocol, annotation, follower.follow)
    source = msgspec.structs.replace(job.source, annotation=annotation)
    return Run(setup, source, job.protocol, passes, *job.repeat, follower.snapshot)


def _backwards(sequence: Sequence, row: int) -> Iterator[Frame]:
    """From `row` down to the first frame, without holding a long video in memory."""
    count = 1
    while row >= 0:
        first = max(row + 1 - count, 0)
        frames = list(islice(sequence.read(first), row + 1 - first))
        row, count = first - 1, max(BACKWARD_BYTES // frames[0].nbytes, 1)
        while frames:
            yield frames.pop()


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
        first = Box(*(sequence.to_tracker(start.box) + np.array([*self.job.repeat.shift, 0, 0])).tolist())
        frames = _backwards(sequence, start.row) if start.backward else sequence.read(start.row)
        estimates: list[Estimate] = []
        seconds, failed = [], False
        for row, frame in islice(
            zip(start.rows(len(self.annotation.truth)), frames, strict=True), self.job.limit
        ):
            began = time.perf_counter()
            with self.watch:
                if estimates:
                    estimates.append(self.tracker.update(frame))
                else:
                    self.tracker.init(frame, first)
                    estimates.append(Estimate(first))
            seconds.append(time.perf_counter() - began)
            self.progress(1)
            if self.job.observer:
                self.snapshot = self.job.observer(self.job, self.tracker, row) or self.snapshot
            if start.until_failure and row != start.row:
                box = sequence.from_tracker(np.array(estimates[-1].box))
                if failed := protocols.has_failed(box, self.annotation, row):
                    break
        confidence = np.array([estimate.confidence for estimate in estimates], float)
        rated = not np.isnan(confidence).all()
        return Pass(
            start=start.row,
            boxes=sequence.from_tracker(np.array([estimate.box for estimate in estimates], float)),
            seconds=np.array(seconds),
            confidence=confidence if rated else None,
            lost=np.array([estimate.lost for estimate in estimates]) if rated else None,
            parts=self._parts(estimates),
            rescale=start.rescale,
            failed=failed,
            backward=start.backward,
        )

    def _parts(self, estimates: list[Estimate]) -> Floats | None:
        parts = np.full((len(estimates), max(len(estimate.parts) for estimate in estimates), 4), np.nan)
        for row, estimate in zip(parts, estimates, strict=True):
            if estimate.parts:
                row[: len(estimate.parts)] = estimate.parts
        return self.job.sequence.from_tracker(parts) if parts.size else None
