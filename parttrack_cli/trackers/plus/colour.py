"""How much more common each colour is on the target than around it. This holds however the target bends."""

import numpy as np

from parttrack_cli._ext.plus_colour import histogram, look_up, look_up_pixels
from parttrack_cli.trackers.plus.patches import Patches
from parttrack_cli.trackers.plus.peaks import Scores
from parttrack_cli.trackers.plus.pose import Grid, dome

RATE = 0.04  # slow, so that an occluder's colours are not taken up
RARE = 5e-5  # a colour less common than this is taken to be background


class ColourModel:
    """Learns from patches that reach `margin` cells beyond the target's grid."""

    def __init__(self, patch: Patches, grid: Grid, margin: int) -> None:
        inside = np.pad(dome(grid, 0), margin)  # a box's corners are mostly background
        self._weights = [(cells / cells.sum()).astype(np.float32) for cells in (inside, inside == 0)]
        self._histograms = np.zeros(1, np.float32)
        self.learn(patch, 1.0)

    @property
    def target(self) -> Scores:
        """The target's histogram, which sums to 1. Learning replaces it, and leaves this one as it is."""
        return self._histograms[0]

    def learn(self, patch: Patches, rate: float = RATE) -> None:
        now = np.array([histogram(patch, weights) for weights in self._weights])
        self._histograms = self._histograms * (1 - rate) + now * rate
        self._histograms[self._histograms < 1e-20] = 0  # subnormal numbers are slow
        target, background = self._histograms
        self._table = (target + RARE) / (target + background + 3 * RARE)

    def likelihood(self, patches: Patches) -> Scores:
        """For each cell, 0 to 1: that its colours are the target's."""
        return look_up(patches, self._table)

    def mask(self, patch: Patches) -> Scores:
        """The likelihood of each pixel, where background is taken to be twice as common as target."""
        likelihood = look_up_pixels(patch, self._table)
        return likelihood / (2 - likelihood)
