"""How much more common each colour is on the target than around it. This holds however the target bends."""

import numpy as np

from parttrack_cli._ext.plus_colour import histogram, look_up
from parttrack_cli.trackers.plus.patches import Patches
from parttrack_cli.trackers.plus.peaks import Scores
from parttrack_cli.trackers.plus.pose import Grid, dome

RATE = 0.015  # slow, so that an occluder's colours are not taken up
RARE = 1e-4  # a colour less common than this is taken to be background


class ColourModel:
    """Learns from patches that reach `margin` cells beyond the target's grid."""

    def __init__(self, patch: Patches, grid: Grid, margin: int) -> None:
        self._grid = grid
        inside = np.pad(dome(grid, 0), margin)  # a box's corners are mostly background
        self._weights = [(cells / cells.sum()).astype(np.float32) for cells in (inside, inside == 0)]
        self._histograms = np.zeros(1, np.float32)
        self.learn(patch, 1.0)

    def learn(self, patch: Patches, rate: float = RATE) -> None:
        now = np.array([histogram(patch, weights) for weights in self._weights])
        self._histograms = self._histograms * (1 - rate) + now * rate
        self._histograms[self._histograms < 1e-20] = 0  # subnormal numbers are slow
        target, background = self._histograms
        self._table = (target + RARE) / (target + background + 3 * RARE)

    def likelihood(self, patches: Patches) -> Scores:
        return look_up(patches, self._table)

    def score(self, likelihood: Scores) -> Scores:
        """At each place, the mean over the grid, with the centre counted extra; less the mean of all."""
        sums = np.zeros((likelihood.shape[0] + 1, likelihood.shape[1] + 1), np.float32)
        sums[1:, 1:] = likelihood.cumsum(0).cumsum(1)
        rows, columns = self._grid
        scores = (self._box_means(sums, 0, 0) + self._box_means(sums, rows // 4, columns // 4)) / np.float32(
            2
        )
        return scores - np.float32(float(scores.sum()) / scores.size)

    def _box_means(self, sums: Scores, top: int, left: int) -> Scores:
        """Over the grid less `top` rows and `left` columns at each end, from a table of running sums."""
        sums = sums[top : sums.shape[0] - top, left : sums.shape[1] - left]
        rows, columns = self._grid[0] - 2 * top, self._grid[1] - 2 * left
        bands = sums[rows:] - sums[:-rows]
        return np.divide(bands[:, columns:] - bands[:, :-columns], rows * columns, dtype=np.float32)
