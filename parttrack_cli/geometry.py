"""Boxes and their overlap. A box is (x, y, w, h), with (x, y) its top left corner."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Frame = NDArray[np.uint8]  # (height, width) grey, or (height, width, 3) BGR
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]  # (height, width), true on the target
PixelBox = tuple[int, int, int, int]


class SlicedFrame(ABC):
    """A stand-in for a BGR frame, where only its shape and `frame[top:bottom, left:right]` are used."""

    shape: tuple[int, int, int]

    @abstractmethod
    def __getitem__(self, slices: tuple[slice, slice]) -> Frame: ...


class Box(NamedTuple):
    """An upright box in pixels: its top left corner (x, y), and its width and height.

    x grows to the right and y downwards. Trackers count from 0, so Box(0, 0, 1, 1) is the first pixel.
    Fractions are allowed. It is a tuple, and prints as `x,y,w,h`.

    >>> box = Box(10, 20.5, 30, 40)
    >>> box.x + box.w, str(box)
    (40, '10,20.5,30,40')
    """

    x: float
    y: float
    w: float
    h: float

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)


def pixel_box(box: Box) -> PixelBox:
    """Round each number to the nearest pixel, halves upwards. Sides are at least 1."""
    x, y, w, h = (math.floor(value + 0.5) for value in box)
    return x, y, max(w, 1), max(h, 1)


def overlap(a: ArrayLike, b: ArrayLike) -> Floats:
    """Return the intersection over union of boxes (..., 4): 0 where either has no area or holds NaN."""
    a, b = np.asarray(a, float), np.asarray(b, float)
    ax, ay, aw, ah = (a[..., i] for i in range(4))
    bx, by, bw, bh = (b[..., i] for i in range(4))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        across = np.minimum(ax + aw, bx + bw) - np.maximum(ax, bx)
        down = np.minimum(ay + ah, by + bh) - np.maximum(ay, by)
        shared = across * down
        ratio = shared / (aw * ah + bw * bh - shared)
        return np.where((across > 0) & (down > 0) & (ratio > 0), np.minimum(ratio, 1.0), 0.0)


def centres(boxes: ArrayLike) -> Floats:
    """Return the (x, y) centres, shaped (..., 2), of boxes shaped (..., 4)."""
    boxes = np.asarray(boxes, float)
    return boxes[..., :2] + boxes[..., 2:] / 2


def has_area(boxes: Floats) -> NDArray[np.bool_]:
    """Tell which rows are real boxes, rather than the zeros or NaN that stand for none."""
    return (boxes[..., 2] > 0) & (boxes[..., 3] > 0) & np.isfinite(boxes.sum(axis=-1))


def square_around(box: Box, side: float) -> Box:
    """Return the square of this side that has the box's centre."""
    return Box(box.x + (box.w - side) / 2, box.y + (box.h - side) / 2, side, side)


def split_box(width: int, height: int, part_size: float = 1) -> list[PixelBox]:
    """Lay out a box's parts by the paper's rule: quarters, or thirds if it is at least twice as long as wide.

    Parts are measured from the box's top left corner. Each is `part_size` times its share of a split side.
    """
    is_long = 2 * min(width, height) <= max(width, height)
    columns, rows = ((3, 1) if width > height else (1, 3)) if is_long else (2, 2)
    across, down = _split(width, columns, part_size), _split(height, rows, part_size)
    return [(x, y, w, h) for y, h in down for x, w in across]


def _split(length: int, count: int, size: float) -> list[tuple[int, int]]:
    """Return the starts and lengths of equal pieces from end to end."""
    if count == 1:
        return [(0, length)]
    piece = max(round(length * size / count), 1)
    return [((length - piece) * i // (count - 1), piece) for i in range(count)]
