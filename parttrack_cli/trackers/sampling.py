"""The grey pixels around a box, and the candidate boxes of trackers that move it by whole pixels.

Only the region that a tracker needs is cut out of a frame, so that its cost does not grow with the frame.
"""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.haar import bounds
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Floats, Frame, PixelBox, overlap, pixel_box

MAX_SIDE, MAX_AREA = 16384, 50_000_000  # These limit a box at full resolution. An 8K frame has 33 million px.
LARGEST_SIDE = 512  # Most baselines follow a larger box on every n-th pixel, which bounds time and memory.

Offsets = NDArray[np.intc]  # A row (x, y) for each, in pixels.


def grey(frame: Frame) -> Frame:
    """Convert a frame to grey, unless it is. Three equal channels give that channel."""
    return frame if frame.ndim == 2 else cast(Frame, cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY))


def grey_window(frame: Frame, x: int, y: int, w: int, h: int) -> Frame:
    """Return a new h x w grey array with its corner at (x, y). Beyond the frame, the edge pixels repeat."""
    top, bottom, above = _span(y, h, frame.shape[0])
    left, right, before = _span(x, w, frame.shape[1])
    pixels = grey(frame[top:bottom, left:right])
    below, after = h - above - (bottom - top), w - before - (right - left)
    return cast(Frame, cv2.copyMakeBorder(pixels, above, below, before, after, cv2.BORDER_REPLICATE))


def _span(start: int, length: int, limit: int) -> tuple[int, int, int]:
    """Return the part of a range within [0, limit), or else the nearest pixel; and the padding before it."""
    first = min(max(start, 0), limit - 1)
    end = max(min(start + length, limit), first + 1)
    return first, end, min(max(first - start, 0), length - 1)


class Window(NamedTuple):
    """Grey pixels, and where their top left corner lies in the frame."""

    pixels: Frame
    x: int
    y: int

    def same_as(self, other: "Window", border: int = 0) -> bool:
        """Tell whether both have the same corner and pixels, leaving out a border."""
        if self[1:] != other[1:] or self.pixels.shape != other.pixels.shape:
            return False
        inner, middle = slice(border, -border or None), len(self.pixels) // 2
        # Windows nearly always differ, and one row is then enough to show it.
        row_is_same = self.pixels[middle, inner].tobytes() == other.pixels[middle, inner].tobytes()
        return row_is_same and np.array_equal(self.pixels[inner, inner], other.pixels[inner, inner])


def window(frame: Frame, boxes: list[PixelBox], margin: int) -> Window:
    """Cut out the boxes and a margin."""
    x, y, w, h = bounds(boxes, margin)
    return Window(grey_window(frame, x, y, w, h), x, y)


def checked_pixel_box(box: Box) -> PixelBox:
    """Round a box that will be followed at full resolution, or raise InputError if it is too large."""
    _, _, w, h = rounded = pixel_box(box)
    if max(w, h) > MAX_SIDE or w * h > MAX_AREA:
        raise InputError(f"a {w}x{h} box is past the limit of {MAX_SIDE} px a side, {MAX_AREA} in all")
    return rounded


def moved(first: Box, start: PixelBox, now: PixelBox) -> Box:
    """Shift the first box as its rounded form has moved, from `start`. It keeps its fraction of a pixel."""
    return Box(first.x + (now[0] - start[0]), first.y + (now[1] - start[1]), first.w, first.h)


def polar_grid(radius: int, rings: int, angles: int) -> Offsets:
    """Return (0, 0), then evenly spaced rings out to `radius`, every other one turned by half a step."""
    points = [(0, 0)]
    for ring, step in product(range(1, rings + 1), range(angles)):
        angle, distance = math.tau * (step + ring % 2 / 2) / angles, radius * ring / rings
        # Rounding twice keeps the last bit of a sine from deciding a half.
        x, y = round(distance * math.cos(angle), 6), round(distance * math.sin(angle), 6)
        points.append((round(x), round(y)))
    return np.array(list(dict.fromkeys(points)), np.intc)


@lru_cache(maxsize=16)
def square(radius: int) -> Offsets:
    """Return every offset of at most `radius` along each axis, row by row."""
    dy, dx = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    return np.stack([dx.ravel(), dy.ravel()], axis=1).astype(np.intc)


@lru_cache(maxsize=32)
def ring(inner: float, outer: float) -> Offsets:
    """Return the offsets with inner <= length < outer, row by row."""
    offsets = square(math.ceil(outer))
    lengths = (offsets**2).sum(axis=1)
    return offsets[(inner**2 <= lengths) & (lengths < outer**2)]


def label_costs(offsets: Offsets, width: int, height: int) -> Floats:
    """Return one minus the overlap of a box with itself moved by each offset."""
    moved = np.column_stack([offsets, np.tile((width, height), (len(offsets), 1))])
    return 1 - overlap((0, 0, width, height), moved)


def room(box: PixelBox, frame: Frame) -> tuple[int, int, int, int]:
    """Return the box's distances from the frame's left, top, right and bottom; 0 where it is past them."""
    x, y, w, h = box
    return max(x, 0), max(y, 0), max(frame.shape[1] - x - w, 0), max(frame.shape[0] - y - h, 0)


def pixel_step(box: Box) -> int:
    """Give the least n for which the box, on every n-th pixel, is within LARGEST_SIDE."""
    return math.ceil(max(box.w, box.h) / LARGEST_SIDE)


class SlidingBox:
    """A box of fixed size that moves `step` pixels at a time. `rounded` is it in whole steps."""

    def __init__(self, box: Box, step: int) -> None:
        self.box, self.step = box, step
        self.rounded = checked_pixel_box(Box(*(value / step for value in box)))

    def window(self, frame: Frame, margin: int) -> Window:
        """Cut out the box and a margin."""
        return window(frame[:: self.step, :: self.step], [self.rounded], margin)

    def allows(self, frame: Frame, shifts: Offsets) -> NDArray[np.bool_]:
        """Tell which shifts keep the box inside the frame, or no further outside than it is."""
        left, top, right, bottom = room(self.rounded, frame[:: self.step, :: self.step])
        x, y = shifts.T.copy()  # Comparisons are quick along rows.
        return (x >= -left) & (x <= right) & (y >= -top) & (y <= bottom)

    def move_to_best(self, shifts: Offsets, scores: NDArray[np.floating]) -> None:
        """Take the shift with the highest score; of equals, the shortest."""
        tied = shifts.compress(scores == scores.max(), axis=0)
        dx, dy = tied[(tied**2).sum(axis=1).argmin()].tolist()
        x, y, w, h = self.rounded
        self.rounded = x + dx, y + dy, w, h
        self.box = self.box._replace(x=self.box.x + dx * self.step, y=self.box.y + dy * self.step)
