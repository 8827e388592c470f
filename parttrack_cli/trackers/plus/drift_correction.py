"""Corrects drift with the filter of the first frames, which was learned before any drift began."""

import math

from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.features import Extractor, Weights
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.plus.score_baseline import FLOOR

UPDATES = 25  # that are averaged
MARGIN = 5
SIZES = (1.0, 1.15, 0.87, 1.35, None, 1.6, 0.74)  # times the present size; None is the first size
MIN_SCORE, MIN_GAIN = 0.5, 0.11  # what a trial must score, and gain, as shares of the first score


class DriftCorrector:
    def __init__(self, first: Pose, weights: Weights, extractor: Extractor, resize: bool) -> None:
        self._first, self._weights, self._extractor = first, weights.copy(), extractor
        self._sizes = SIZES if resize else (None,)
        self._updates, self._trials, self._first_score = 1, 0, 0.0

    def learn(self, weights: Weights) -> None:
        if self._updates < UPDATES:
            self._updates += 1
            self._weights += (weights - self._weights) / self._updates

    def corrected(self, frame: Frame, pose: Pose) -> Pose:
        """Tries one upright box of the first aspect, and takes it if it is clearly better."""
        first = self._first
        if not self._first_score:
            self._first_score = max(self._best(frame, pose)[0], FLOOR)
            return pose
        step = self._sizes[self._trials % len(self._sizes)]
        self._trials += 1
        size = step * math.sqrt(pose.across * pose.down / (first.across * first.down)) if step else 1
        score, trial = self._best(frame, Pose(pose.x, pose.y, first.across * size, first.down * size))
        if score < MIN_SCORE * self._first_score:
            return pose
        return trial if score > self._best(frame, pose)[0] + MIN_GAIN * self._first_score else pose

    def _best(self, frame: Frame, pose: Pose) -> tuple[float, Pose]:
        return self._extractor.best_place(frame, pose, MARGIN, self._weights)
