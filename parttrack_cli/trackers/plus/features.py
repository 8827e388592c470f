"""What the filters see of a frame: cells of gradients and colour, muted where they look like background."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.plus_cut import cut
from parttrack_cli._ext.plus_features import describe, histogram, look_up, mute
from parttrack_cli._ext.plus_filters import correlate
from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.pose import Grid, Pose, dome
from parttrack_cli.trackers.plus.scores import Scores, highest, offset
from parttrack_cli.trackers.plus.settings import PlusSettings

RATE = 0.04  # Colours are learned slowly, so that an occluder's colours are not taken up.
RARE = 5e-5  # A colour less common than this is taken to be background.

Patches = NDArray[np.uint32]  # Each pixel is packed as blue | green << 8 | red << 16.
Cells = NDArray[np.int16]  # (rows, columns, channels)
Weights = NDArray[np.float32]  # a filter's, shaped like the cells that it covers


class ColourModel:
    """How much more common each colour is on the target than around it, which holds however the target bends.

    It learns from patches that reach `margin` cells beyond the target's grid.
    """

    def __init__(self, patch: Patches, grid: Grid, margin: int) -> None:
        inside = np.pad(dome(grid, 0), margin)  # A box's corners are mostly background.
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
        self._histograms[self._histograms < 1e-20] = 0  # Subnormal numbers are slow.
        target, background = self._histograms
        self._table = (target + RARE) / (target + background + 3 * RARE)

    def likelihood(self, patches: Patches) -> Scores:
        """Return how likely each cell's colours are to be the target's, from 0 to 1."""
        return look_up(patches, self._table)

    def mask(self, patch: Patches) -> Scores:
        """Return the likelihood of each pixel, if background is twice as common as target."""
        bins = (patch >> 4 & 0xF) | (patch >> 8 & 0xF0) | (patch >> 12 & 0xF00)  # as in plus_features.pyx
        likelihood = self._table.take(bins)
        return likelihood / (2 - likelihood)


class Window(NamedTuple):
    """A resampled window of the frame, and what the filters and the colour model make of it."""

    patch: Patches
    cells: Cells
    likelihood: Scores  # that each cell's colours are the target's


class Extractor:
    """Makes the features of any pose. It holds the colour model, which mutes them."""

    def __init__(self, frame: Frame, pose: Pose, grid: Grid, settings: PlusSettings) -> None:
        self.grid, self._muting = grid, settings.muting
        patch = cut(frame, [pose], *self._padded(settings.margin))[0]
        self.colours = ColourModel(patch, grid, settings.margin)

    def features(self, frame: Frame, poses: Sequence[Pose], grid: Grid) -> Window:
        """Return the stacked features of several poses with one centre and similar sizes."""
        patches = cut(frame, poses, *grid)
        cells, likelihood = describe(patches), self.colours.likelihood(patches)
        if self._muting:
            mute(cells, likelihood, self._muting)
        return Window(patches, cells, likelihood)

    def window(self, frame: Frame, pose: Pose, margin: int) -> Window:
        """Return the features of the target's grid, and of a margin of cells all round it."""
        patches, cells, likelihood = self.features(frame, [pose], self._padded(margin))
        return Window(patches[0], cells[0], likelihood[0])

    def best_pose(self, frame: Frame, pose: Pose, margin: int, weights: Weights) -> tuple[float, Pose]:
        """Return one filter's highest score within `margin` cells, and where it is."""
        scores = correlate(self.window(frame, pose, margin).cells, weights)
        top = highest(scores)
        return float(scores[top]), pose.moved(*offset(scores, *top)).within(frame)

    def _padded(self, margin: int) -> Grid:
        return self.grid[0] + 2 * margin, self.grid[1] + 2 * margin
