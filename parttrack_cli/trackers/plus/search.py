"""Where to search: near the expected position while the target is seen, and tile by tile once it is lost."""

from collections import deque
from itertools import product

import numpy as np

from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.features import Extractor, Weights
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.plus.scores import Index, Scores, squared_distances
from parttrack_cli.trackers.plus.settings import PlusSettings

MOMENTUM = 0.55  # This share of the recent velocity is expected to go on.
COASTING = 0.85  # This share of it is left after each frame without the target.
# A place's penalty is SLOPE * its distance / (MIN_ERROR + the recent error), up to MAX_PENALTY.
SLOPE, MIN_ERROR, MAX_PENALTY = 0.07, 1.5, 0.4

TILE = 24  # A tile reaches so many cells from its centre.
RINGS = 16  # So many rings of tiles lie round the last pose.
TILES = sorted(
    ((row, column) for row in range(-RINGS, RINGS + 1) for column in range(-RINGS, RINGS + 1)),
    key=lambda tile: (tile[0] * tile[0] + tile[1] * tile[1], abs(tile[0])),
)
NEAR = 9  # The first ring and its centre are revisited most often, and at other sizes.
GROWTH = 0.24  # This is the logarithm of those sizes.
PATIENCE = 6  # After so many frames the search goes further, and the clutter is known.
REGAIN = 1.1  # A short loss ends at this many times lost_below, so that the flag does not flicker.
STAND_OUT = 1.5  # A long loss ends at this many times the clutter.
COLOUR_MEMORY = 30  # After so many frames the light may have changed, so colours rule nothing out.
FADING = 0.985  # This share of the clutter is left after each frame.


class MotionPrior:
    """A damped constant velocity, for search windows that reach `margin` cells each way."""

    def __init__(self, margin: int) -> None:
        self._distances = np.sqrt(squared_distances(margin) + 1)
        self._dx, self._dy = 0.0, 0.0
        self._error = 1.0  # The recent expectations were off by so many cells.

    def expected(self, pose: Pose) -> Pose:
        return pose.at(pose.x + MOMENTUM * self._dx, pose.y + MOMENTUM * self._dy)

    def penalty(self) -> Scores:
        """Return each place's penalty, as a share of the usual score. It is steeper for a steady target."""
        return np.minimum(self._distances * (SLOPE / (MIN_ERROR + self._error)), MAX_PENALTY)

    def seen(self, last: Pose, now: Pose, cell: Index) -> None:
        """Note that the target has moved to `now`, which was found in this cell of the search window."""
        self._dx, self._dy = (self._dx + now.x - last.x) / 2, (self._dy + now.y - last.y) / 2
        self._error += 0.1 * (float(self._distances[cell]) - 0.5 - self._error)

    def unseen(self) -> None:
        self._dx, self._dy = COASTING * self._dx, COASTING * self._dy


class Redetector:
    """One search for a lost target, from the `last` pose outwards. It also sets the score that ends the loss.

    It takes a few tiles in each frame, so that its cost does not grow with the frame's size.
    """

    def __init__(self, frame: Frame, last: Pose, extractor: Extractor, settings: PlusSettings) -> None:
        self._extractor, self._settings, self._frames = extractor, settings, 0
        self._clutter = 0.0  # This is the best recent score of anything else in the frame.
        self._near, self._far = _tiles(TILES[:NEAR], [last], frame), _tiles(TILES[NEAR:], [last], frame)
        others = [last.deformed(change, 0, 0) for change in (GROWTH, -GROWTH) if settings.scale_rate]
        self._resized = _tiles(TILES[:NEAR], others, frame)

    @property
    def wide(self) -> bool:
        """Whether the loss has lasted so long that the target may be anywhere."""
        return self._frames > PATIENCE

    def needed(self, far: bool) -> float:
        """Return the share of the usual score that ends the loss. A plain scene asks for less."""
        least, most = self._settings.lost_below, self._settings.found_above
        if self._frames < PATIENCE:
            return most if far else max(min(self._clutter, most), REGAIN * least)
        return max(min(STAND_OUT * self._clutter, most), least)

    def colour_cost(self, shortfall: float) -> float:
        """Return what a place loses for a colour score this much under the target's usual one."""
        return 2 * max(shortfall, 0) * max(1 - self._frames / COLOUR_MEMORY, 0)

    def reject(self, share: float) -> None:
        """Note the score of a place that was not the target."""
        self._clutter = max(FADING * self._clutter, share)

    def candidate(self, frame: Frame, weights: Weights) -> Pose:
        """Find the filter's best place in the next tiles."""
        self._frames += 1
        tiles = _take(self._near, 1)
        if self.wide:
            tiles += [*_take(self._near, 1), *_take(self._resized, 2), *_take(self._far, 2)]
        return max(self._extractor.best_pose(frame, tile, TILE, weights) for tile in dict.fromkeys(tiles))[1]


def _take(tiles: deque[Pose], count: int) -> list[Pose]:
    """Return the first tiles of a queue, which then go to its back."""
    taken = [tiles[i] for i in range(min(count, len(tiles)))]
    tiles.rotate(-count)
    return taken


def _tiles(offsets: list[tuple[int, int]], centres: list[Pose], frame: Frame) -> deque[Pose]:
    """Queue the tiles at these offsets round each centre, if they reach into the frame."""
    (height, width), tiles = frame.shape[:2], deque[Pose]()
    for centre, (row, column) in product(centres, offsets):
        tile = centre.moved(row * (2 * TILE + 1), column * (2 * TILE + 1))
        slack = TILE * max(centre.across, centre.down)
        if -slack < tile.x < width + slack and -slack < tile.y < height + slack:
            tiles.append(tile)
    return tiles
