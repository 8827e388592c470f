"""Candidate boxes for trackers that move a box of fixed size by whole pixels, and the pixels around it."""

import math
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli.geometry import Box, Floats, Frame, overlap, pixel_box
from parttrack_cli.trackers.image import grey_window

PixelBox = tuple[int, int, int, int]
Offsets = NDArray[np.intc]  # a row (x, y) for each, in pixels


class Window(NamedTuple):
    """Grey pixels, and where their top left corner lies in the frame."""

    pixels: Frame
    x: int
    y: int

    def same_as(self, other: "Window") -> bool:
        return self[1:] == other[1:] and np.array_equal(self.pixels, other.pixels)


def window(frame: Frame, boxes: list[PixelBox], margin: int) -> Window:
    """The boxes and a margin. Only this needs an integral image, so the frame's size costs nothing."""
    lefts, tops, rights, bottoms = zip(*[(x, y, x + w, y + h) for x, y, w, h in boxes], strict=True)
    x, y = min(lefts) - margin, min(tops) - margin
    return Window(grey_window(frame, x, y, max(rights) + margin - x, max(bottoms) + margin - y), x, y)


def moved(first: Box, x: int, y: int) -> Box:
    """The first box, fraction and size intact, once its rounded corner has gone to (x, y)."""
    start_x, start_y, _, _ = pixel_box(first)
    return Box(first.x + (x - start_x), first.y + (y - start_y), first.w, first.h)


def polar_grid(radius: int, rings: int, angles: int) -> Offsets:
    """(0, 0), then evenly spaced rings out to `radius`, every other one turned by half a step."""
    points = [(0, 0)]
    for ring, step in product(range(1, rings + 1), range(angles)):
        angle, distance = math.tau * (step + ring % 2 / 2) / angles, radius * ring / rings
        # Rounding twice keeps the last bit of a sine from deciding a half.
        points.append(
            (round(round(distance * math.cos(angle), 6)), round(round(distance * math.sin(angle), 6)))
        )
    return np.array(list(dict.fromkeys(points)), np.intc)


@lru_cache(maxsize=16)
def square(radius: int) -> Offsets:
    """Every offset of at most `radius` along each axis, row by row."""
    dy, dx = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    return np.stack([dx.ravel(), dy.ravel()], axis=1).astype(np.intc)


@lru_cache(maxsize=32)
def ring(inner: float, outer: float) -> Offsets:
    """The offsets with inner <= length < outer, row by row."""
    offsets = square(math.ceil(outer))
    lengths = (offsets**2).sum(axis=1)
    return offsets[(inner**2 <= lengths) & (lengths < outer**2)]


def disc(radius: int) -> Offsets:
    """Every offset shorter than `radius`, nearest first, so that a tie goes to the least motion."""
    offsets = ring(0, radius)
    return offsets[np.argsort((offsets**2).sum(axis=1), kind="stable")]


def label_costs(offsets: Offsets, width: int, height: int) -> Floats:
    """One minus the overlap of a box with itself moved by each offset."""
    moved = np.column_stack([offsets, np.tile((width, height), (len(offsets), 1))])
    return 1 - overlap((0, 0, width, height), moved)


def inside(offsets: Offsets, box: PixelBox, frame: Frame) -> NDArray[np.bool_]:
    """Which offsets keep the box in the frame, or at least take it no further out."""
    left, top, right, bottom = room(box, frame)
    x, y = offsets[:, 0], offsets[:, 1]
    return (x >= -left) & (x <= right) & (y >= -top) & (y <= bottom)


def room(box: PixelBox, frame: Frame) -> tuple[int, int, int, int]:
    """How far the box is from the frame's left, top, right and bottom edges; 0 where it is past them."""
    x, y, w, h = box
    return max(x, 0), max(y, 0), max(frame.shape[1] - x - w, 0), max(frame.shape[0] - y - h, 0)
