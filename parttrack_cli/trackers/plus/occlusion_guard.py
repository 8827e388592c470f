"""Notices when the box has followed an occluder or a look-alike, and takes the target back if it can.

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
from parttrack_cli.trackers.plus.pose import Grid, Pose
from parttrack_cli.trackers.plus.scores import Index, ScoreBaseline, Scores, around, highest
from parttrack_cli.trackers.plus.search import TILE

LOOK_ALIKE = 0.45  # A peak with this share of the usual score is a look-alike.
HALF_HIDDEN = 0.75 * LOOK_ALIKE  # This share is enough for one that was there before.
DRIFT = 3  # A look-alike may move so many cells between two surveys.

RATE = 0.02  # Each believed frame has at least this share in the slow filter.
# A belief in the tracked box is a share of the usual score.
SURE = 0.85  # A jump unlearns what came after the last frame with this belief.
CLEAR = 0.75  # Above this belief the guard learns, and takes other peaks for look-alikes.
DOUBTFUL = 0.67  # Under this belief, it searches for a better place.
PATIENCE = 10  # After so many frames a change has lasted, and the guard learns unless it is doubtful.
MIN_GAIN = 0.2  # Another place must gain this much to take the box.
DISTANCE_COST = 0.015  # It needs this more for each cell beyond one box side, as targets come out nearby.


class LookAlike(NamedTuple):
    """Something near the target that scores well."""

    cell: Index
    first: Index  # It was found here.
    merged: bool = False  # It has merged with the box since then.
    passed: bool = False  # The box has already been taken back from it.


class LookAlikes:
    """Follows the other things near the target that a filter scores well, so that the box avoids them.

    `scores` are the filter's over a tile centred on the box, and `usual` is its usual score on the target.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.tracks: list[LookAlike] = []  # The best comes first.

    @property
    def crossing(self) -> bool:
        """Whether one has merged with the box."""
        return any(track.merged for track in self.tracks)

    def find(self, scores: Scores, usual: float) -> None:
        """Start afresh, while the box is known to hold the target."""
        known, whole = [track.cell for track in self.tracks], scores.copy()
        self.tracks, top = [], (TILE, TILE)
        while True:
            around(scores, top, self._grid[0] // 2, self._grid[1] // 2)[:] = -np.inf
            top = highest(scores)
            if (share := float(scores[top]) / usual) < HALF_HIDDEN:
                return
            # A look-alike must have a peak, unless a known one has come so close that the two peaks merge.
            is_known = any(max(abs(top[0] - row), abs(top[1] - column)) <= 2 * DRIFT for row, column in known)
            if is_known or (share >= LOOK_ALIKE and _is_peak(whole, top)):
                self.tracks.append(LookAlike(top, top))

    def follow(self, scores: Scores, usual: float) -> Index | None:
        """Move each to its nearest peak, and strike that out. Return the target's cell if the box left it.

        Crossing objects are assumed to keep their directions. So after a crossing, the target is on the side
        that the look-alike came from.
        """
        tracks, self.tracks = self.tracks, []
        for cell, first, merged, passed in tracks:
            top, beside = _climbed(scores, cell), self._beside(scores, usual, first)
            merged = merged or (self._distance(top) <= 1 / 4 and (passed or not beside))
            if merged and beside:
                self.tracks = [LookAlike((2 * TILE - beside[0], 2 * TILE - beside[1]), beside, passed=True)]
                return beside
            if float(scores[top]) / usual >= HALF_HIDDEN:
                self.tracks.append(LookAlike(top, first, merged, passed))
        for track in self.tracks:
            around(scores, track.cell, DRIFT, DRIFT)[:] = -np.inf
        return None

    def recentre(self, centre: Index) -> None:
        """Follow a jump of the box to this cell."""
        moved = [(row + TILE - centre[0], column + TILE - centre[1]) for (row, column), *_ in self.tracks]
        self.tracks = [LookAlike(cell, cell) for cell in moved if 0 <= min(cell) <= max(cell) <= 2 * TILE]

    def _beside(self, scores: Scores, usual: float, cell: Index) -> Index | None:
        """Find a separate peak next to the box, on the side on which a cell lies."""
        shares = [(at - TILE) / size for at, size in zip(cell, self._grid, strict=True)]
        axis, start = int(abs(shares[1]) > abs(shares[0])), [TILE, TILE]
        start[axis] += round(math.copysign(min(0.75 * self._grid[axis], TILE), shares[axis]))
        top = _best_near(scores, (start[0], start[1]))
        alone = self._distance(top) >= 1 / 2 and _is_peak(scores, top)
        return top if alone and float(scores[top]) / usual > HALF_HIDDEN else None

    def _distance(self, cell: Index) -> float:
        """Return a cell's distance from the box, in sizes of the box."""
        return max(abs(at - TILE) / size for at, size in zip(cell, self._grid, strict=True))


def _is_peak(scores: Scores, cell: Index) -> bool:
    return bool(scores[cell] == around(scores, cell, 1, 1).max())


def _best_near(scores: Scores, cell: Index, reach: int = DRIFT) -> Index:
    row, column = highest(around(scores, cell, reach, reach))
    return max(cell[0] - reach, 0) + row, max(cell[1] - reach, 0) + column


def _climbed(scores: Scores, cell: Index) -> Index:
    """Climb the slope that a cell is on, so that it does not jump to a higher peak close by."""
    for _ in range(DRIFT):
        cell = _best_near(scores, cell, 1)
    return cell


class OcclusionGuard:
    """The slow filter, which starts as the root's `weights`. Times count the frames with the target seen."""

    def __init__(self, pose: Pose, weights: Weights, extractor: Extractor) -> None:
        self.belief = 1.0  # This is the slow filter's score for the box, as a share of its usual one.
        self.last_sure = 0  # This is a time.
        self._pose, self._weights, self._extractor = pose, weights.copy(), extractor
        self._baseline, self._updates = ScoreBaseline(0.05), 1
        self._colours = extractor.colours.target  # They are those of the last believed frame.
        self._recent_belief, self._colour_match = 1.0, 1.0
        self._surveys = 0
        self.look_alikes = LookAlikes(extractor.grid)
        self._rival: Cells | None = None

    @property
    def resemblance(self) -> float:
        """How like the last believed frames the box has lately been, in gradients and colours: 0 to 1."""
        return self._recent_belief * self._colour_match

    def observe(self, cells: Cells, margin: int, pose: Pose, weights: Weights, time: int) -> None:
        """Judge the box at the centre of the cells, and learn from the root's weights if it is believed."""
        inner = slice(margin - PART_MARGIN, PART_MARGIN - margin)
        scores = correlate(cells[inner, inner], self._weights)
        score = float(around(scores, (PART_MARGIN, PART_MARGIN), 1, 1).max())
        self.belief = self._baseline.share(score)
        if self.belief > (DOUBTFUL if time - self.last_sure > PATIENCE else CLEAR):
            self._baseline.add(score)
            self._updates += 1
            self._weights += max(1 / self._updates, RATE) * (weights - self._weights)
            self._pose, self._colours = pose, self._extractor.colours.target
        if self.belief > SURE:
            self.last_sure = time
        self._recent_belief += (min(self.belief, 1) - self._recent_belief) / 5
        self._colour_match = float(np.sqrt(self._colours * self._extractor.colours.target).sum())

    def survey(self, frame: Frame, pose: Pose) -> Pose | None:
        """Find a much better place near a doubtful box, other than what stood beside the target before."""
        self._surveys += 1
        others, doubtful = self.look_alikes, self.belief < DOUBTFUL
        clear = self.belief > (SURE if others.crossing else CLEAR)
        is_due = self._surveys % 2 == 0 if clear else doubtful or others.tracks
        if not is_due:
            return None
        centre, (rows, columns) = self._pose.at(pose.x, pose.y), self._extractor.grid
        cells = self._extractor.window(frame, centre, TILE).cells
        scores = correlate(cells, self._weights)
        if clear:
            others.find(scores, self._baseline.value)
            for (row, column), *_ in others.tracks[:1]:
                self._rival = cells[row : row + rows, column : column + columns]
            return None
        if swapped := others.follow(scores, self._baseline.value):
            return centre.moved(swapped[0] - TILE, swapped[1] - TILE).within(frame)
        if not doubtful or others.crossing:  # A crossing explains the doubt.
            return None
        row, column = highest(scores)
        rough = centre.moved(row - TILE, column - TILE)
        score, found = self._extractor.best_pose(frame, rough, PART_MARGIN, self._weights)
        strayed = abs(found.x - rough.x) > 2 * found.across or abs(found.y - rough.y) > 2 * found.down
        distance = math.sqrt((row - TILE) ** 2 + (column - TILE) ** 2)
        beyond = max(distance - math.sqrt(rows * columns), 0)
        needed = max(DOUBTFUL, self.belief + MIN_GAIN) + DISTANCE_COST * beyond
        if strayed or self._baseline.share(score) < needed:
            return None
        self.belief = self._baseline.share(score)
        others.recentre((row, column))
        return found

    def take_look_alike(self) -> Cells | None:
        """Hand over the cells of the latest best look-alike, for the model to learn from once."""
        cells, self._rival = self._rival, None
        return cells
