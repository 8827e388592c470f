"""Algorithm 2: find the root and its parts together, then train on what was found."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.haar import Integral
from parttrack_cli._ext.latent import joint_scores, place_parts
from parttrack_cli.geometry import Box, Floats, Frame, pixel_box
from parttrack_cli.trackers import haar, sampling
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.paper.confidence import Confidence
from parttrack_cli.trackers.paper.layout import Layout
from parttrack_cli.trackers.paper.learning import Learner, Samples
from parttrack_cli.trackers.paper.settings import PartSettings
from parttrack_cli.trackers.sampling import PixelBox


class Search(NamedTuple):
    """One frame's inference. Here and below, the root comes first and then the parts."""

    centres: list[PixelBox]  # the boxes at offset zero
    maps: NDArray[np.float32]  # each box's appearance score, by offset
    springs: Floats
    stretches: Floats  # at offset zero
    scores: NDArray[np.float32]  # max over z of f(x, y, z), for each y in the disc


class PartTracker(Tracker[PartSettings]):
    settings_type = PartSettings
    _search: Search | None = None

    def _start(self, frame: Frame, box: Box) -> None:
        settings = self.settings
        x, y, w, h = pixel_box(box)
        self._first, self._search = box, None
        self._layout = Layout(w, h, settings)
        self._boxes = self._layout.at_rest(x, y)
        self._banks = [haar.haar_bank(w, h)]
        self._banks += [haar.haar_bank(*part[2:], settings.part_gain) for part in self._boxes[1:]]

        self._reach = settings.search_radius - 1
        self._disc = sampling.disc(settings.search_radius) + self._reach  # as (column, row) of a score map
        self._cells = np.ravel_multi_index(tuple(self._disc.T[::-1]), (2 * self._reach + 1,) * 2)
        self._window = sampling.window(frame, self._boxes, self._reach)

        self._grid = sampling.polar_grid(settings.train_radius, settings.rings, settings.angles)
        self._learner = Learner([box[2:] for box in self._boxes], self._grid, settings)
        samples = self._sample(frame)  # B0 = B1, section 2.2
        for _ in range(settings.first_steps):
            self._learner.train(samples)
        self._confidence = Confidence(self._learner.filters, samples.features, settings.lost_below)

    def _step(self, frame: Frame) -> Estimate:
        centres = self._layout.search_centres(self._boxes)
        last, self._window = self._window, sampling.window(frame, centres, self._reach)
        search = self._search = self._score(frame, centres)  # lines 1 and 2
        if not self._window.same_as(last):  # if no pixel changed, nothing moved, wherever the score peaks
            self._boxes = self._place(search, int(search.scores.argmax()))  # lines 3 and 4: Eq. 12, Eq. 1
        samples = self._sample(frame)
        self._learner.train(samples)  # line 5
        root, parts = self._report(self._boxes)
        return Estimate(root, *self._confidence.judge(samples.features, self._learner.filters), parts)

    def weights(self) -> dict[str, Floats]:
        """Copies of the pieces of w (Eq. 5): "u1" to "uM", then "v0" to "vM". Empty before `init`."""
        if not self._started:
            return {}
        root, *parts = self._learner.filters.copy()
        u = {f"u{j}": part for j, part in enumerate(parts, 1)}
        return u | {f"v{j}": v for j, v in enumerate([root, *self._learner.springs.copy()])}

    def best_candidates(self, count: int) -> list[tuple[float, Box, tuple[Box, ...]]]:
        """The score, box and parts of the last update's `count` best offsets, best first."""
        if self._search is None:
            return []
        scores = self._search.scores
        ranked = [i for i in np.argsort(-scores, kind="stable")[: max(count, 0)] if scores[i] > -np.inf]
        return [(float(scores[i]), *self._report(self._place(self._search, i))) for i in ranked]

    def _score(self, frame: Frame, centres: list[PixelBox]) -> Search:
        """Eq. 13's bracket for every offset y, with the best z for each."""
        image, reach = Integral(*self._window), self._reach
        maps = np.empty((len(centres), 2 * reach + 1, 2 * reach + 1), np.float32)
        for bank, box, weights, out in zip(self._banks, centres, self._learner.filters, maps, strict=True):
            bank.score_map(image, box[0], box[1], weights, out)  # <v0, φ2>, then each <u, φ1>
        left, top, right, bottom = sampling.room(centres[0], frame)
        if min(left, top, right, bottom) < reach:  # the root may not leave the frame
            maps[0, :, : max(reach - left, 0)] = maps[0, :, reach + right + 1 :] = -np.inf
            maps[0, : max(reach - top, 0)] = maps[0, reach + bottom + 1 :] = -np.inf
        springs, stretches = self._learner.pixel_springs(), self._layout.stretches(centres)
        scores = joint_scores(maps, springs, stretches).take(self._cells)
        return Search(centres, maps, springs, stretches, scores)

    def _place(self, search: Search, index: int) -> list[PixelBox]:
        """The boxes for one offset of the root, with each part where it scores best."""
        root, reach = self._disc[index].tolist(), self._reach
        cells = [root, *place_parts(search.maps, search.springs, search.stretches, *root).tolist()]
        moves = zip(search.centres, cells, strict=True)
        return [(x + column - reach, y + row - reach, w, h) for (x, y, w, h), (column, row) in moves]

    def _sample(self, frame: Frame) -> Samples:
        """Algorithm 1, lines 3 to 5 and 11 to 13: features on a polar grid around each box."""
        image = Integral(*sampling.window(frame, self._boxes, self.settings.train_radius))
        features = np.empty((len(self._boxes), haar.FEATURES, len(self._grid)), np.float32)
        for bank, box, out in zip(self._banks, self._boxes, features, strict=True):
            bank.features(image, box[0], box[1], self._grid, out)
        inside = sampling.inside(self._grid, self._boxes[0], frame)
        return Samples(features, inside, self._layout.stretches(self._boxes))

    def _report(self, boxes: list[PixelBox]) -> tuple[Box, tuple[Box, ...]]:
        """The boxes with the fraction of a pixel that the first box had, and the root with its size."""
        root = sampling.moved(self._first, *boxes[0][:2])
        dx, dy = root.x - boxes[0][0], root.y - boxes[0][1]
        return root, tuple([Box(x + dx, y + dy, float(w), float(h)) for x, y, w, h in boxes[1:]])
