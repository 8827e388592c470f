"""The fragments tracker (Adam, Rivlin and Shimshoni, CVPR 2006).

Strips of the first box vote by their grey histograms, and a low quantile of the votes ignores hidden strips.
"""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from parttrack_cli._ext.fragments import histogram_gaps
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.sampling import SlidingBox, pixel_step, square
from parttrack_cli.trackers.settings import Settings

Strip = tuple[int, int, int, int]  # x, y, w, h inside the box


class FragSettings(Settings, frozen=True):
    search_radius: Annotated[int, Meta(ge=1, le=100)]
    bins: Annotated[int, Meta(ge=2, le=64)]
    quantile: Annotated[float, Meta(ge=0, lt=1)]


def strips(w: int, h: int) -> list[Strip]:
    """Return about 20 horizontal and 20 vertical strips, each half the box long and a tenth thick."""
    return _rows(w, h) + [(x, y, across, down) for y, x, down, across in _rows(h, w)]


def _rows(w: int, h: int) -> list[Strip]:
    """Return the horizontal strips, in a left and a right column."""
    half = max(round(h / 20), 1)
    length, thickness = min(2 * max(w // 4, 1) + 1, w), min(2 * half + 1, h)
    lefts = (max(w // 2 - length + 1, 0), min(w // 2, w - length))
    return [(x, y, length, thickness) for y in range(0, h - thickness + 1, 2 * half) for x in lefts]


class Frag(Tracker[FragSettings]):
    """Score every shift by the histograms of its strips. The template is never updated."""

    settings_type = FragSettings

    def _start(self, frame: Frame, box: Box) -> None:
        self._slider = SlidingBox(box, pixel_step(box))
        boxes, window = strips(*self._slider.rounded[2:]), self._slider.window(frame, 0).pixels
        self._strips, bins = np.array(boxes, np.intc), self.settings.bins
        self._edges = np.ceil(np.arange(1, bins) * 256 / bins).astype(np.int16)
        # The template is the strips' cumulative histograms. A strip of the largest box has under 2**15 px.
        ordered = [np.sort(window[y : y + h, x : x + w], None) for x, y, w, h in boxes]
        self._template = np.array([pixels.searchsorted(self._edges) for pixels in ordered], np.int16)

    def _step(self, frame: Frame) -> Estimate:
        shifts, rank = square(self.settings.search_radius), int(self.settings.quantile * len(self._strips))
        distances = self.distances(frame).reshape(-1, len(shifts))
        # Only a shift that is as good as standing still can win, and needs its distances sorted.
        still = np.sort(distances[:, len(shifts) // 2])[rank]
        contenders = (distances <= still).sum(axis=0, dtype=np.uint8) > rank
        contenders &= self._slider.allows(frame, shifts)
        votes = np.sort(distances.T[contenders])[:, rank]
        self._slider.move_to_best(shifts[contenders], -votes)
        return Estimate(self._slider.box)

    def distances(self, frame: Frame) -> NDArray[np.float32]:
        """Give the earth mover's distance, in bins, from each strip to its template: (strip, dy, dx)."""
        radius = self.settings.search_radius
        window = self._slider.window(frame, radius).pixels
        gaps = histogram_gaps(window, self._strips, self._edges, self._template, 2 * radius + 1)
        gaps /= self._strips[:, 2:].prod(axis=1, dtype=np.float32)[:, None, None]
        return gaps
