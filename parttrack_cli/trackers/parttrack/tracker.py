"""Algorithm 2: find the root and its parts together, then train on what was found.

Every list of boxes here has the root first, and then the parts.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.haar import BATCH, FEATURES, OVERHANG, Cells, Integral
from parttrack_cli._ext.latent import agreement, best_offsets
from parttrack_cli.geometry import Box, Floats, Frame, PixelBox
from parttrack_cli.trackers import sampling
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.parttrack.learning import Learner, Samples
from parttrack_cli.trackers.parttrack.settings import PartSettings, part_boxes

FADED = 2 / 3  # Below this share of the usual contrast, confidence falls in proportion.
CONTRAST_RATE = 0.1  # Each frame has this share in the running mean.


class Layout:
    """Where the parts rest on the root, and how their stretch is measured."""

    def __init__(self, width: int, height: int, settings: PartSettings) -> None:
        self._rest = [(0, 0, width, height), *part_boxes(width, height, settings)]
        self._literal, self._leash = settings.springs == "literal", settings.train_radius
        self._origins = [(0, 0) if self._literal else box[:2] for box in self._rest[1:]]

    def at_rest(self, x: int, y: int) -> list[PixelBox]:
        return [(x + dx, y + dy, w, h) for dx, dy, w, h in self._rest]

    def search_centres(self, boxes: list[PixelBox]) -> list[PixelBox]:
        """Return where each box's search is centred: at rest or, read literally, where it was last found."""
        rest = self.at_rest(*boxes[0][:2])
        if not self._literal:
            return rest
        # A literal spring can learn to push. The leash keeps its part, and so the window, from running away.
        corners = np.array(rest)[:, :2]
        near = np.clip(np.array(boxes)[:, :2], corners - self._leash, corners + self._leash)
        return [(x, y, w, h) for (x, y), (_, _, w, h) in zip(near.tolist(), rest, strict=True)]

    def stretches(self, boxes: list[PixelBox]) -> list[tuple[int, int]]:
        """Return section 2.4's a for each part, in pixels from rest or, literally, from the root's corner."""
        x, y, _, _ = boxes[0]
        return [(x + dx - boxes[j][0], y + dy - boxes[j][1]) for j, (dx, dy) in enumerate(self._origins, 1)]


class Confidence:
    """The mean cosine between the boxes' features and their filters. It is ours, and moves no box.

    The learner goes on learning whatever is in the box, and would soon be sure of the background. So the
    filters used here are those from just after the last frame that was not lost.
    """

    def __init__(self, filters: Floats, features: NDArray[np.float32], lost_below: float) -> None:
        self.filters, self.lost_below = filters, lost_below
        _, self.contrast = agreement(filters, features)

    def judge(self, features: NDArray[np.float32], new_filters: Floats) -> tuple[float, bool]:
        """Return the confidence in sample 0, and whether the target is lost."""
        cosine, contrast = agreement(self.filters, features)
        confidence = min(max(cosine, 0.0), 1.0)
        if contrast < FADED * self.contrast:
            confidence *= contrast / (FADED * self.contrast)
        lost = confidence < self.lost_below
        if not lost or self.contrast == 0:  # A blank first frame gives nothing to hold on to.
            self.filters = new_filters
            self.contrast += CONTRAST_RATE * (contrast - self.contrast)
        return confidence, lost


class Search(NamedTuple):
    """One frame's inference."""

    centres: list[PixelBox]  # the boxes at offset zero
    maps: NDArray[np.float32]  # each box's appearance score, by offset
    springs: Floats
    stretches: list[tuple[int, int]]  # at offset zero

    def best(self, count: int) -> list[tuple[float, list[PixelBox]]]:
        """Give the score and boxes of the best offsets y by Eq. 13, each with its best z."""
        found = []
        for score, offsets in best_offsets(self.maps, self.springs, self.stretches, count):
            moves = zip(self.centres, offsets, strict=True)
            found.append((score, [(x + dx, y + dy, w, h) for (x, y, w, h), (dx, dy) in moves]))
        return found


def _size_groups(boxes: list[PixelBox], settings: PartSettings) -> Iterator[tuple[Cells, slice]]:
    """Yield the features of the root, then of each run of parts of one size, and which boxes they are for."""
    start = 0
    for (is_part, w, h), run in groupby((j > 0, w, h) for j, (_, _, w, h) in enumerate(boxes)):
        end = start + len(list(run))
        gain = settings.gain * settings.part_gain if is_part else settings.gain
        yield Cells(w, h, settings.edge_weight, settings.contrast_floor, gain), slice(start, end)
        start = end


class PartTracker(Tracker[PartSettings]):
    """A root box and its latent parts, each with a linear filter, trained online by Pegasos.

    It sees grey pixels, keeps the first box's size, and moves by whole pixels. See docs/tracker.md.
    """

    settings_type = PartSettings
    _search: Search | None = None

    def _start(self, frame: Frame, box: Box) -> None:
        settings = self.settings
        x, y, w, h = self._first_rounded = sampling.checked_pixel_box(box)
        self._first, self._search = box, None
        self._layout = Layout(w, h, settings)
        self._boxes = self._layout.at_rest(x, y)
        self._groups = list(_size_groups(self._boxes, settings))

        self._reach = settings.search_radius - 1
        self._margin = self._reach + settings.train_radius + OVERHANG  # It holds a search and its samples.
        self._window = sampling.window(frame, self._boxes, self._margin)

        grid = sampling.polar_grid(settings.train_radius, settings.rings, settings.angles)
        self._learner = Learner([box[2:] for box in self._boxes], grid, settings)
        self._grid = np.pad(grid, [(0, -len(grid) % BATCH), (0, 0)])  # The learner ignores the padding.
        samples = self._sample(frame)  # B0 = B1, section 2.2
        for _ in range(settings.first_steps):
            self._learner.train(samples)
        self._confidence = Confidence(self._learner.filters, samples.features, settings.lost_below)

    def _step(self, frame: Frame) -> Estimate:
        centres = self._layout.search_centres(self._boxes)
        last, self._window = self._window, sampling.window(frame, centres, self._margin)
        search = self._search = self._score(frame, centres)  # lines 1 and 2
        # If no pixel that the search read has changed, nothing moved, wherever the score peaks.
        if not self._window.same_as(last, border=self.settings.train_radius):
            ((_, self._boxes),) = search.best(1)  # lines 3 and 4
        samples = self._sample(frame)
        self._learner.train(samples)  # line 5
        root, parts = self._report(self._boxes)
        return Estimate(root, *self._confidence.judge(samples.features, self._learner.filters), parts)

    def weights(self) -> dict[str, Floats]:
        """Return copies of the pieces of w (Eq. 5): "u1" to "uM", then "v0" to "vM". Before `init`, none."""
        if not self._started:
            return {}
        root, *parts = self._learner.filters.copy()
        u = {f"u{j}": part for j, part in enumerate(parts, 1)}
        return u | {f"v{j}": v for j, v in enumerate([root, *self._learner.springs.copy()])}

    def best_candidates(self, count: int) -> list[tuple[float, Box, tuple[Box, ...]]]:
        """Return the score, box and parts of the last update's `count` best offsets, best first."""
        best = self._search.best(count) if self._search else []
        return [(score, *self._report(boxes)) for score, boxes in best]

    def _score(self, frame: Frame, centres: list[PixelBox]) -> Search:
        """Score the appearance of each box at every offset."""
        image, reach = Integral(*self._window, centres, self._reach + OVERHANG), self._reach
        maps = np.full((len(centres), 2 * reach + 1, 2 * reach + 1), -np.inf, np.float32)
        for cells, rows in self._groups:  # <v0, φ2>, then each <u, φ1>
            cells.score_maps(image, centres[rows], self._learner.filters[rows], maps[rows])
        left, top, right, bottom = sampling.room(centres[0], frame)
        if min(left, top, right, bottom) < reach:  # The root may not leave the frame.
            maps[0, :, : max(reach - left, 0)] = maps[0, :, reach + right + 1 :] = -np.inf
            maps[0, : max(reach - top, 0)] = maps[0, reach + bottom + 1 :] = -np.inf
        return Search(centres, maps, self._learner.pixel_springs(), self._layout.stretches(centres))

    def _sample(self, frame: Frame) -> Samples:
        """Take features on a polar grid around each box (Algorithm 1, lines 3 to 5 and 11 to 13)."""
        image = Integral(*self._window, self._boxes, self.settings.train_radius + OVERHANG)
        features = np.empty((len(self._boxes), FEATURES, len(self._grid)), np.float32)
        for cells, rows in self._groups:
            cells.features(image, self._boxes[rows], self._grid, features[rows])
        return Samples(features, sampling.room(self._boxes[0], frame), self._layout.stretches(self._boxes))

    def _report(self, boxes: list[PixelBox]) -> tuple[Box, tuple[Box, ...]]:
        """Give the boxes the first box's fraction of a pixel, and give the root its size."""
        root = sampling.moved(self._first, self._first_rounded, boxes[0])
        dx, dy = root.x - boxes[0][0], root.y - boxes[0][1]
        return root, tuple([Box(x + dx, y + dy, float(w), float(h)) for x, y, w, h in boxes[1:]])
