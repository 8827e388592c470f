"""Times trackers side by side, on frames that are already decoded, one thread each."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, redirect_stdout
from itertools import islice
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import foreign_code
from parttrack_cli.evaluation.running.executors import Progress
from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.registry import create

BATCH_BYTES = 64 << 20


def time_updates(
    trackers: dict[str, dict[str, Any]], sequence: Sequence, limit: int | None, progress: Progress
) -> tuple[int, dict[str, float]]:
    """The number of updates, and each tracker's seconds for them. `trackers` maps names to settings.

    Trackers take turns on each batch of frames, so a change in the machine's load falls on all alike.
    """
    frames = islice(sequence.read(), limit)
    first, box = next(frames), sequence.to_tracker(sequence.annotation.truth[0])
    updates, seconds = 0, dict.fromkeys(trackers, 0.0)
    with foreign_code("a tracker failed: "), redirect_stdout(sys.stderr), ExitStack() as stack:
        running = {name: stack.enter_context(closing(create(name, **own))) for name, own in trackers.items()}
        stack.enter_context(threadpool_limits(1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        for tracker in running.values():
            tracker.init(first, box)
        progress(1)
        for batch in _batches(frames, max(BATCH_BYTES // first.nbytes, 1)):
            for name, tracker in running.items():
                began = time.perf_counter()
                for frame in batch:
                    tracker.update(frame)
                seconds[name] += time.perf_counter() - began
            updates += len(batch)
            progress(len(batch))
    return updates, seconds


def _batches(frames: Iterator[Frame], size: int) -> Iterator[list[Frame]]:
    while batch := list(islice(frames, size)):
        yield batch
