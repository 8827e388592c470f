"""Struck (Hare, Saffari and Torr, ICCV 2011), re-implemented from its description. See docs/struck.md."""

from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from parttrack_cli._ext.haar import Integral
from parttrack_cli.geometry import Box, Frame, pixel_box
from parttrack_cli.trackers import haar, sampling
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.baselines.larank import Features, LaRank
from parttrack_cli.trackers.settings import Settings


class StruckSettings(Settings, frozen=True):
    kernel: Literal["gaussian", "linear"]
    gamma: Annotated[float, Meta(gt=0, le=1000)]
    c: Annotated[float, Meta(ge=1e-3, le=1e6)]
    budget: Annotated[int, Meta(ge=2, le=500)]
    search_radius: Annotated[int, Meta(ge=1, le=100)]
    train_radius: Annotated[int, Meta(ge=1, le=400)]
    rings: Annotated[int, Meta(ge=1, le=10)]
    angles: Annotated[int, Meta(ge=4, le=32)]


class Struck(Tracker[StruckSettings]):
    """Line numbers are those of Algorithm 1 in the supplement to Yao et al. 2013."""

    settings_type = StruckSettings
    deterministic = False  # the learner revisits old frames at random

    def _start(self, frame: Frame, box: Box) -> None:
        settings = self.settings
        self._first, self._box = box, pixel_box(box)
        _, _, w, h = self._box
        self._bank = haar.haar_bank(w, h)
        self._disc = sampling.disc(settings.search_radius)
        self._grid = sampling.polar_grid(settings.train_radius, settings.rings, settings.angles)
        self._costs = sampling.label_costs(self._grid, w, h)
        gamma = settings.gamma if settings.kernel == "gaussian" else None
        self._learner = LaRank(haar.FEATURES, gamma, settings.c, settings.budget, self.rng)
        self._window = sampling.window(frame, [self._box], settings.search_radius)
        self._learn(frame)

    def _step(self, frame: Frame) -> Estimate:
        last, self._window = self._window, sampling.window(frame, [self._box], self.settings.search_radius)
        if not self._window.same_as(last):  # if no pixel changed, nothing moved
            offsets = self._disc.compress(sampling.inside(self._disc, self._box, frame), axis=0)
            scores = self._learner.scores(self._features(self._window, offsets))
            dx, dy = offsets[scores.argmax()].tolist()  # line 6
            x, y, w, h = self._box
            self._box = (x + dx, y + dy, w, h)  # line 5
        self._learn(frame)
        return Estimate(sampling.moved(self._first, *self._box[:2]))

    def _learn(self, frame: Frame) -> None:
        inside = sampling.inside(self._grid, self._box, frame)  # line 8
        window = sampling.window(frame, [self._box], self.settings.train_radius)
        self._learner.learn(self._features(window, self._grid[inside]), self._costs[inside])  # line 9

    def _features(self, window: sampling.Window, offsets: sampling.Offsets) -> Features:
        features = np.empty((haar.FEATURES, len(offsets)), np.float32)
        self._bank.features(Integral(*window), *self._box[:2], offsets, features)
        return features
