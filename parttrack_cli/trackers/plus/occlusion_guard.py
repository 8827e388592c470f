"""Notices when the box has followed an occluder or the background, and takes the target back if it can.

The model learns fast, so it can take up something that slowly covers the target and never lose confidence.
The guard is a slow mean of the root filter that learns only from frames that it believes in.
"""

import math
from typing import NamedTuple

import numpy as np

from parttrack_cli._ext.plus_filters import correlate
from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.features import Cells, Extractor, Weights
from parttrack_cli.trackers.plus.model import PART_MARGIN
from parttrack_cli.trackers.plus.peaks import Place, Scores, around, highest
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.plus.redetection import TILE
from parttrack_cli.trackers.plus.score_baseline import ScoreBaseline

RATE = 0.025
# Shares of the usual score:
SURE, CREDIBLE, DOUBTFUL = 0.85, 0.75, 0.67  # beliefs in the tracked box
PATIENCE, LASTING = (
    40,
    0.6,
)  # a change that outlasts so many frames is the target's own, and needs less belief
MIN_GAIN = 0.2  # what another place must gain to take the box
DISTANCE_COST = 0.015  # and for each cell beyond one box side: a target comes out beside its occluder
LOOK_ALIKE = 0.45  # what makes another place a look-alike
DRIFT = 3  # cells that a look-alike may move between two surveys


class LookAlike(NamedTuple):
    """Another peak of the slow filter. Places are in a tile centred on the tracked box."""

    place: Place
    first: Place  # when the box was last sure
    met: bool = False  # it has since overlapped most of the box


class OcclusionGuard:
    """Starts from the root's first `weights`. Times count the frames in which the target was seen."""

    def __init__(self, pose: Pose, weights: Weights, extractor: Extractor) -> None:
        self.belief = 1.0  # that the box holds the target: the slow filter's score, as a share of its usual
        self.last_sure = 0  # the time
        self._pose, self._weights, self._extractor = pose, weights.copy(), extractor
        self._baseline, self._updates = ScoreBaseline(0.05), 1
        self._colours = extractor.colours.target  # in the last credible frame
        self._recent_belief, self._colour_match = 1.0, 1.0
        self._surveys = 0
        self._look_alikes: list[LookAlike] = []
        self._rival: Cells | None = None

    @property
    def resemblance(self) -> float:
        """0 to 1: how like the last credible frames the box has lately been, in gradients and in colours."""
        return (self._recent_belief + self._colour_match) / 2

    @property
    def crowded(self) -> bool:
        """Whether a look-alike touches the box."""
        return any(self._apart(one.place) < 1 for one in self._look_alikes)

    def observe(self, cells: Cells, margin: int, pose: Pose, weights: Weights, time: int) -> None:
        """Judges the box at the centre of the cells, and learns from the root's weights if it is credible."""
        inner = slice(margin - PART_MARGIN, PART_MARGIN - margin)
        scores = correlate(np.ascontiguousarray(cells[inner, inner]), self._weights)
        score = float(around(scores, (PART_MARGIN, PART_MARGIN), 1, 1).max())
        self.belief = self._baseline.share(score)
        if self.belief > (LASTING if time - self.last_sure > PATIENCE else CREDIBLE):
            self._baseline.add(score)
            self._updates += 1
            self._weights += max(1 / self._updates, RATE) * (weights - self._weights)
            self._pose, self._colours = pose, self._extractor.colours.target
        if self.belief > SURE:
            self.last_sure = time
        self._recent_belief += (min(self.belief, 1) - self._recent_belief) / 5
        self._colour_match = float(np.sqrt(self._colours * self._extractor.colours.target).sum())

    def survey(self, frame: Frame, pose: Pose) -> Pose | None:
        """A much better place near a doubtful box, other than what stood beside the target all along."""
        self._surveys += 1
        sure, doubtful = self.belief > CREDIBLE, self.belief < DOUBTFUL
        crossing = any(one.met for one in self._look_alikes) and self.belief <= SURE
        sure = sure and not crossing
        if not (self._surveys % 2 == 0 if sure else doubtful or self._look_alikes):
            return None
        centre = self._pose.at(pose.x, pose.y)
        cells = self._extractor.window(frame, centre, TILE).cells
        scores = correlate(cells, self._weights)
        if sure:
            self._find_look_alikes(cells, scores)
            return None
        if swapped := self._follow_look_alikes(scores):
            return centre.moved(swapped[0] - TILE, swapped[1] - TILE).within(frame)
        if not doubtful:
            return None
        row, column = highest(scores)
        rough = centre.moved(row - TILE, column - TILE)
        score, found = self._extractor.best_place(frame, rough, PART_MARGIN, self._weights)
        strayed = abs(found.x - rough.x) > 2 * found.across or abs(found.y - rough.y) > 2 * found.down
        distance = math.sqrt((row - TILE) ** 2 + (column - TILE) ** 2)
        side = math.sqrt(math.prod(self._extractor.grid))
        needed = max(DOUBTFUL, self.belief + MIN_GAIN) + DISTANCE_COST * max(distance - side, 0)
        if strayed or self._baseline.share(score) < needed:
            return None
        self.belief = self._baseline.share(score)
        places = [(place[0] + TILE - row, place[1] + TILE - column) for place, _, _ in self._look_alikes]
        self._look_alikes = [LookAlike(one, one) for one in places if 0 <= min(one) <= max(one) <= 2 * TILE]
        return found

    def take_look_alike(self) -> Cells | None:
        """The cells of the closest match of the latest survey that was not the target, given only once."""
        cells, self._rival = self._rival, None
        return cells

    def _find_look_alikes(self, cells: Cells, scores: Scores) -> None:
        rows, columns = self._extractor.grid
        self._look_alikes, top = [], (TILE, TILE)
        while True:
            around(scores, top, rows // 2, columns // 2)[:] = -np.inf
            top = row, column = highest(scores)
            if self._baseline.share(float(scores[top])) < LOOK_ALIKE:
                return
            if not self._look_alikes:
                self._rival = cells[row : row + rows, column : column + columns]
            self._look_alikes.append(LookAlike(top, top))

    def _follow_look_alikes(self, scores: Scores) -> Place | None:
        """Moves each look-alike to its nearest peak, and strikes that peak from the scores.

        Objects that meet go on past each other. So one that meets the box and then seems to turn back is the
        target, and the box has gone on with the look-alike. Its place is returned.
        """
        tracks, self._look_alikes = self._look_alikes, []
        for place, first, met in tracks:
            row, column = highest(around(scores, place, DRIFT, DRIFT))
            top = max(place[0] - DRIFT, 0) + row, max(place[1] - DRIFT, 0) + column
            if self._baseline.share(float(scores[top])) < LOOK_ALIKE:
                continue
            down, across = top[0] - TILE, top[1] - TILE
            apart = self._apart(top)
            if met and apart > 1 / 2 and down * (first[0] - TILE) + across * (first[1] - TILE) > 0:
                self._look_alikes = [LookAlike((TILE - down, TILE - across), top)]
                return top
            self._look_alikes.append(LookAlike(top, first, met or apart <= 1 / 4))
            around(scores, top, DRIFT, DRIFT)[:] = -np.inf
        return None

    def _apart(self, place: Place) -> float:
        """How far a place is from the box, in sizes of the box."""
        return max(abs(at - TILE) / size for at, size in zip(place, self._extractor.grid, strict=True))
