"""Notices when the box has followed an occluder, and takes the target back.

The model learns fast, so it can take up something that slowly covers the target and never lose confidence.
The guard is a slow mean of the root filter that learns only from frames that it believes in.
"""

import math

import numpy as np

from parttrack_cli._ext.plus_filters import correlate
from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.features import Cells, Extractor, Weights
from parttrack_cli.trackers.plus.peaks import Place, Scores, around, highest
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.plus.redetection import TILE
from parttrack_cli.trackers.plus.score_baseline import ScoreBaseline

RATE = 0.025
MARGIN = 6
# Shares of the usual score:
SURE, CREDIBLE, DOUBTFUL = 0.85, 0.75, 0.67  # beliefs in the tracked box
PASSING, LASTING = 40, 0.6  # a change that outlasts so many frames is the target's own, and needs less belief
MIN_SCORE, MIN_GAIN = 0.7, 0.2  # what another place must score, and gain, to take the box
ALIKE, STILL_ALIKE = 0.55, 0.45  # what makes, and keeps, another place a look-alike
NEAR, FAR = 10, 0.015  # a target comes out beside its occluder: each cell beyond NEAR needs FAR more
MOST_ALIKE = 4
DRIFT = 3  # cells that a look-alike may move between two surveys


class OcclusionGuard:
    def __init__(self, pose: Pose, weights: Weights, extractor: Extractor) -> None:
        self.belief = 1.0  # that the tracked box holds the target
        self.last_sure = 0  # the time
        self._pose, self._weights, self._extractor = pose, weights.copy(), extractor
        self._baseline, self._updates, self._surveys = ScoreBaseline(0.05), 1, 0
        self._alike: list[Place] = []  # in a tile centred on the tracked box

    def observe(self, cells: Cells, margin: int, pose: Pose, weights: Weights, time: int) -> None:
        """Judges the box at the centre of the cells, and learns from the root's weights if it is credible."""
        inner = slice(margin - MARGIN, MARGIN - margin)
        scores = correlate(np.ascontiguousarray(cells[inner, inner]), self._weights)
        score = float(around(scores, (MARGIN, MARGIN), 1, 1).max())
        self.belief = self._baseline.share(score)
        if self.belief > (LASTING if time - self.last_sure > PASSING else CREDIBLE):
            self._baseline.add(score)
            self._updates += 1
            self._weights += max(1 / self._updates, RATE) * (weights - self._weights)
            self._pose = pose
        if self.belief > SURE:
            self.last_sure = time

    def survey(self, frame: Frame, pose: Pose) -> Pose | None:
        """A much better place for a doubtful box, other than what stood beside the target all along."""
        self._surveys += 1
        sure, doubtful = self.belief > SURE, self.belief < DOUBTFUL
        if not (self._surveys % 2 == 0 if sure else doubtful or self._alike):
            return None
        centre = self._pose.at(pose.x, pose.y)
        scores = correlate(self._extractor.window(frame, centre, TILE).cells, self._weights)
        if sure:
            self._find_alike(scores)
            return None
        self._follow_alike(scores)
        if not doubtful:
            return None
        row, column = highest(scores)
        rough = centre.moved(row - TILE, column - TILE)
        score, found = self._extractor.best_place(frame, rough, MARGIN, self._weights)
        strayed = abs(found.x - rough.x) > 2 * found.across or abs(found.y - rough.y) > 2 * found.down
        distance = math.sqrt((row - TILE) ** 2 + (column - TILE) ** 2)
        needed = max(MIN_SCORE, self.belief + MIN_GAIN) + FAR * max(distance - NEAR, 0)
        if strayed or self._baseline.share(score) < needed:
            return None
        self.belief = self._baseline.share(score)
        return found

    def _find_alike(self, scores: Scores) -> None:
        rows, columns = self._extractor.grid
        self._alike, top = [], (TILE, TILE)
        while len(self._alike) < MOST_ALIKE:
            around(scores, top, rows // 2, columns // 2)[:] = -np.inf
            top = highest(scores)
            if self._baseline.share(float(scores[top])) < ALIKE:
                break
            self._alike.append(top)

    def _follow_alike(self, scores: Scores) -> None:
        """Moves each look-alike to its nearest peak, and strikes that peak from the scores."""
        places, self._alike = self._alike, []
        for place in places:
            row, column = highest(around(scores, place, DRIFT, DRIFT))
            top = max(place[0] - DRIFT, 0) + row, max(place[1] - DRIFT, 0) + column
            if self._baseline.share(float(scores[top])) > STILL_ALIKE:
                self._alike.append(top)
                around(scores, top, 2, 2)[:] = -np.inf
