"""Scores places by how much they move against the background, which keeps the box from settling on it."""

import math

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.plus_motion import background_flow, background_shift, changes, grey
from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.patches import Patches
from parttrack_cli.trackers.plus.peaks import Scores, box_contrast
from parttrack_cli.trackers.plus.pose import Grid, Pose

FULL_CONTRAST = 0.1  # the cue counts in full for a target that usually stands out by this much
RATE = 0.1  # at which the usual contrast adapts


class MotionCue:
    """Compares each search window, which reaches `margin` cells beyond the grid, with the one before."""

    def __init__(self, grid: Grid, margin: int) -> None:
        self._grid, self._margin = grid, margin
        self._before: NDArray[np.uint8] | None = None
        self._usual = 0.0

    @property
    def reliability(self) -> float:
        """0 to 1. It is 0 for a target that has lately moved no more than its surroundings."""
        return min(max(self._usual / FULL_CONTRAST, 0.0), 1.0)

    def scores(self, frame: Frame, pose: Pose, patch: Patches) -> Scores:
        """For each place in this frame's window, whose `patch` is centred on `pose`. Call it once a frame."""
        now = grey(patch)
        before, self._before = now if self._before is None else self._before, now
        ring = self._margin - 1
        evidence = changes(
            now, before, background_flow(now, before, ring, background_shift(now, before, ring))
        )
        # Beyond the frame its edge pixels repeat, and change with every move of the camera.
        for lines, centre, step, limit in (
            (evidence, pose.y, pose.down, frame.shape[0]),
            (evidence.T, pose.x, pose.across, frame.shape[1]),
        ):
            lines[: max(math.floor(len(lines) / 2 - centre / step), 0)] = 0
            lines[math.ceil(len(lines) / 2 + (limit - centre) / step) :] = 0
        return box_contrast(evidence, self._grid)

    def learn(self, score: float) -> None:
        """Takes the cue's score at the target's place."""
        self._usual += RATE * (score - self._usual)
