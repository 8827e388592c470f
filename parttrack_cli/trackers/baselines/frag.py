"""The fragments tracker (Adam, Rivlin and Shimshoni, CVPR 2006).

Strips of the first box vote by their grey histograms, and a low quantile of the votes ignores hidden strips.
"""

import math
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from parttrack_cli.geometry import Box, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.baselines.sliding import Radius, SlidingBox
from parttrack_cli.trackers.sampling import square
from parttrack_cli.trackers.settings import Settings

Strip = tuple[int, int, int, int]  # x, y, w, h inside the box


class FragSettings(Settings, frozen=True):
    search_radius: Radius
    bins: Annotated[int, Meta(ge=2, le=64)]
    quantile: Annotated[float, Meta(ge=0, lt=1)]


def strips(w: int, h: int) -> list[Strip]:
    """About 20 horizontal and 20 vertical strips, each half the box long and a tenth thick."""
    return _rows(w, h) + [(x, y, across, down) for y, x, down, across in _rows(h, w)]


def _rows(w: int, h: int) -> list[Strip]:
    half = max(round(h / 20), 1)
    length, thickness = min(2 * max(w // 4, 1) + 1, w), min(2 * half + 1, h)
    lefts = (max(w // 2 - length + 1, 0), min(w // 2, w - length))
    return [(x, y, length, thickness) for y in range(0, h - thickness + 1, 2 * half) for x in lefts]


def cumulative_counts(window: Frame, size: tuple[int, int], bins: int) -> NDArray[np.int16]:
    """The cumulative histogram of the strip of this size at each corner: (bins - 1, H, W)."""
    counts = np.empty((bins - 1, *window.shape), np.int16)  # a strip of the largest box has under 2**15 px
    for edge, plane in enumerate(counts, 1):
        below = (window < math.ceil(edge * 256 / bins)).view(np.uint8)
        cv2.boxFilter(below, cv2.CV_16S, size, plane, anchor=(0, 0), normalize=False)
    return counts


class Frag(Tracker[FragSettings]):
    """Scores every shift by the histograms of its strips. It never updates its template."""

    settings_type = FragSettings

    def _start(self, frame: Frame, box: Box) -> None:
        self._place = SlidingBox(box)
        self._strips = strips(self._place.w, self._place.h)
        self._template = [counts.copy() for counts in self._histograms(frame, 0)]

    def _step(self, frame: Frame) -> Estimate:
        shifts = square(self.settings.search_radius)
        distances = np.sort(self.distances(frame).reshape(len(self._strips), -1).T)
        votes = distances[:, int(self.settings.quantile * len(self._strips))]
        allowed = self._place.allows(frame, shifts)
        self._place.move_to_best(shifts[allowed], -votes[allowed])
        return Estimate(self._place.box)

    def distances(self, frame: Frame) -> NDArray[np.float32]:
        """The earth mover's distance, in bins, from each strip to its template: (strip, dy, dx)."""
        found = self._histograms(frame, self.settings.search_radius)
        moved = [
            np.abs(now - then).sum(axis=0, dtype=np.int32)
            for now, then in zip(found, self._template, strict=True)
        ]
        areas = np.array([w * h for _, _, w, h in self._strips], np.float32)
        return np.array(moved, np.float32) / areas[:, None, None]

    def _histograms(self, frame: Frame, radius: int) -> list[NDArray[np.int16]]:
        window, span = self._place.window(frame, radius), 2 * radius + 1
        sizes = {(w, h) for _, _, w, h in self._strips}
        counts = {size: cumulative_counts(window, size, self.settings.bins) for size in sizes}
        return [counts[w, h][:, y : y + span, x : x + span] for x, y, w, h in self._strips]
