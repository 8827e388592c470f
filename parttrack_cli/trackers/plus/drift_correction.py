"""Corrects drift with the filter of the first frames, which was learned before any drift began."""

import math
from itertools import cycle

from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.features import Viewer, Weights
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.plus.score_baseline import FLOOR

LESSONS = 25  # that are averaged
MARGIN = 5
SIZES = (1.0, 1.15, 0.87, 1.35, None, 1.6, 0.74)  # times the present size; None is the first size
GOOD, BETTER = 0.5, 0.11  # what a trial must score, and gain, as shares of the first score


class Recall:
    def __init__(self, first: Pose, weights: Weights, viewer: Viewer, resize: bool) -> None:
        self._first, self._weights, self._viewer = first, weights.copy(), viewer
        self._sizes = cycle(SIZES if resize else [None])
        self._lessons, self._first_score = 1, 0.0

    def learn(self, weights: Weights) -> None:
        if self._lessons < LESSONS:
            self._lessons += 1
            self._weights += (weights - self._weights) / self._lessons

    def corrected(self, frame: Frame, pose: Pose) -> Pose:
        """Tries one upright box of the first aspect, and takes it if it is clearly better."""
        first = self._first
        if not self._first_score:
            self._first_score = max(self._best(frame, pose)[0], FLOOR)
            return pose
        step = next(self._sizes)
        size = step * math.sqrt(pose.across * pose.down / (first.across * first.down)) if step else 1
        score, trial = self._best(frame, Pose(pose.x, pose.y, first.across * size, first.down * size))
        if score < GOOD * self._first_score:
            return pose
        return trial if score > self._best(frame, pose)[0] + BETTER * self._first_score else pose

    def _best(self, frame: Frame, pose: Pose) -> tuple[float, Pose]:
        return self._viewer.best_place(frame, pose, MARGIN, self._weights)
