"""Where the target is expected next, and how unlikely each other place is."""

import numpy as np

from parttrack_cli.trackers.plus.peaks import Place, Scores, squared_distances
from parttrack_cli.trackers.plus.pose import Pose

MOMENTUM = 0.55  # the share of the recent velocity that is expected to go on
COASTING = 0.85  # what is left of it after each frame unseen
# A place's penalty is SLOPE * its distance / (MIN_ERROR + the recent error), up to MAX_PENALTY.
SLOPE, MIN_ERROR, MAX_PENALTY = 0.07, 1.5, 0.4


class MotionPrior:
    """A damped constant velocity, for search windows that reach `margin` cells each way."""

    def __init__(self, margin: int) -> None:
        self._distances = np.sqrt(squared_distances(margin) + 1)
        self._dx, self._dy = 0.0, 0.0
        self._error = 1.0  # of the recent expectations, in cells

    def expected(self, pose: Pose) -> Pose:
        return pose.at(pose.x + MOMENTUM * self._dx, pose.y + MOMENTUM * self._dy)

    def penalty(self) -> Scores:
        """As a share of the usual score: steep for a steady target, gentle for an erratic one."""
        return np.minimum(self._distances * (SLOPE / (MIN_ERROR + self._error)), MAX_PENALTY)

    def seen(self, last: Pose, now: Pose, place: Place) -> None:
        self._dx, self._dy = (self._dx + now.x - last.x) / 2, (self._dy + now.y - last.y) / 2
        self._error += 0.1 * (float(self._distances[place]) - 0.5 - self._error)

    def unseen(self) -> None:
        self._dx, self._dy = COASTING * self._dx, COASTING * self._dy
