"""Struck (Hare, Saffari and Torr, ICCV 2011), as the supplement to Yao et al. 2013 describes it."""

from itertools import product
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from parttrack_cli._ext.haar import FEATURES
from parttrack_cli._ext.larank import LaRank
from parttrack_cli.geometry import Box, Frame, pixel_box
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.baselines.classifiers import Rectangles
from parttrack_cli.trackers.sampling import SlidingBox, label_costs, moved, polar_grid, ring
from parttrack_cli.trackers.settings import Settings

REPROCESS = OPTIMIZE = 10  # These are the rounds in a frame, and the OPTIMIZE steps in a round.
CELL = 12  # A pattern is drawn on a 12x12 cell, so that halves, thirds and quarters are whole numbers.
# (left, top, right, bottom, weight of the rectangle's mean). Positive weights add up to 1, negative to -1.
PATTERNS = (
    ((0, 0, 12, 6, 1), (0, 6, 12, 12, -1)),
    ((0, 0, 6, 12, 1), (6, 0, 12, 12, -1)),
    ((0, 0, 4, 12, 1 / 2), (4, 0, 8, 12, -1), (8, 0, 12, 12, 1 / 2)),
    ((0, 0, 12, 4, 1 / 2), (0, 4, 12, 8, -1), (0, 8, 12, 12, 1 / 2)),
    ((0, 0, 6, 6, 1 / 2), (6, 0, 12, 6, -1 / 2), (0, 6, 6, 12, -1 / 2), (6, 6, 12, 12, 1 / 2)),
    ((0, 0, 12, 12, 4 / 3), (3, 3, 9, 9, -4 / 3)),  # the ring around the centre, minus the centre
)


class StruckSettings(Settings, frozen=True):
    kernel: Literal["gaussian", "linear"]
    gamma: Annotated[float, Meta(gt=0, le=1000)]
    c: Annotated[float, Meta(ge=1e-3, le=1e6)]
    budget: Annotated[int, Meta(ge=2, le=500)]
    search_radius: Annotated[int, Meta(ge=1, le=100)]
    train_radius: Annotated[int, Meta(ge=1, le=400)]
    rings: Annotated[int, Meta(ge=1, le=10)]
    angles: Annotated[int, Meta(ge=4, le=32)]


def haar_features(width: int, height: int) -> Rectangles:
    """Lay out the 192 features of a box: each pattern, in cells of 1/5 and 2/5 of it, on a 4x4 grid."""
    rectangles, weights = np.zeros((FEATURES, 4, 4), np.int32), np.zeros((FEATURES, 4), np.float32)
    cells = product(range(1, 5), range(1, 5), (1, 2), PATTERNS)
    for feature, (row, column, scale, pattern) in enumerate(cells):
        for slot, (left, top, right, bottom, weight) in enumerate(pattern):
            x, w = _pixels(left, right, column, scale, width)
            y, h = _pixels(top, bottom, row, scale, height)
            rectangles[feature, slot], weights[feature, slot] = (x, y, w, h), weight / (255 * w * h)
    return Rectangles(rectangles, weights)


def _pixels(start: int, end: int, centre: int, scale: int, side: int) -> tuple[int, int]:
    """Give the start and length of a range within a cell, as at least one whole pixel of the box."""
    whole = 5 * CELL
    ends = [centre * CELL + (mark - CELL // 2) * scale for mark in (start, end)]
    first, last = ((position * side + whole // 2) // whole for position in ends)
    first = min(first, side - 1)
    return first, max(last - first, 1)


class Struck(Tracker[StruckSettings]):
    """Move to the box that a structured SVM scores best. Line numbers are of the supplement's Algorithm 1."""

    settings_type = StruckSettings
    deterministic = False  # The learner revisits old frames at random.

    def _start(self, frame: Frame, box: Box) -> None:
        settings = self.settings
        self._first, self._slider = box, SlidingBox(box, step=1)
        _, _, w, h = self._slider.rounded
        self._features = haar_features(w, h)
        self._disc = ring(0, settings.search_radius)
        self._grid = polar_grid(settings.train_radius, settings.rings, settings.angles)
        self._costs = label_costs(self._grid, w, h)
        gamma = settings.gamma if settings.kernel == "gaussian" else 0
        self._learner = LaRank(gamma, settings.c, settings.budget, len(self._grid))
        self._window = self._slider.window(frame, settings.search_radius)
        self._learn(frame)

    def _step(self, frame: Frame) -> Estimate:
        slider, radius = self._slider, self.settings.search_radius
        last, self._window = self._window, slider.window(frame, radius)
        if not self._window.same_as(last):  # If no pixel changed, nothing moved.
            shifts = self._disc.compress(slider.allows(frame, self._disc), axis=0)
            features = self._features.at(self._window.pixels, shifts + radius)
            slider.move_to_best(shifts, self._learner.scores(features))  # lines 5 and 6
        self._learn(frame)
        return Estimate(moved(self._first, pixel_box(self._first), slider.rounded))

    def _learn(self, frame: Frame) -> None:
        inside, radius = self._slider.allows(frame, self._grid), self.settings.train_radius  # line 8
        features = self._features.at(self._slider.window(frame, radius).pixels, self._grid[inside] + radius)
        draws = self.rng.random((REPROCESS, 1 + OPTIMIZE))
        self._learner.learn(features, self._costs[inside], draws)  # line 9
