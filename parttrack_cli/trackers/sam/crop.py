"""The region around the target that the network sees, and the way between its pixels and the frame's."""

import math
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.geometry import Box, Frame

CONTEXT = 1.2  # box sides
LEAST_CONTEXT = 32  # px
SPECK = 0.15  # a piece of a mask with less than this share of the largest piece's area is ignored


class Crop(NamedTuple):
    """A region inside the frame, stretched to a square. A thin target so gets more of the network's cells."""

    x: int
    y: int
    w: int
    h: int
    side: int  # of the square, in pixels

    @classmethod
    def around(cls, box: Box, frame: Frame, side: int, reach: float = CONTEXT) -> "Crop":
        """`reach` times the box's mean side is added to its width and to its height."""
        context = max(reach * math.sqrt(box.w * box.h), LEAST_CONTEXT)
        x, w = _span(box.x + box.w / 2, box.w + context, frame.shape[1])
        y, h = _span(box.y + box.h / 2, box.h + context, frame.shape[0])
        return cls(x, y, w, h, side)

    def picture(self, frame: Frame) -> Frame:
        """(side, side, 3) BGR."""
        region = np.ascontiguousarray(frame[self.y : self.y + self.h, self.x : self.x + self.w])
        method = cv2.INTER_AREA if min(self.w, self.h) > self.side else cv2.INTER_LINEAR
        square = cv2.resize(region, (self.side, self.side), interpolation=method)
        return cast(Frame, square if square.ndim == 3 else cv2.cvtColor(square, cv2.COLOR_GRAY2BGR))

    def inward(self, box: Box) -> Box:
        """A box of the frame, in the picture's pixels."""
        across, down = self.side / self.w, self.side / self.h
        return Box((box.x - self.x) * across, (box.y - self.y) * down, box.w * across, box.h * down)

    def bounds(self, mask: NDArray[np.bool_]) -> Box | None:
        """The box around a mask of the picture, in the frame's pixels. None if the mask is empty."""
        pieces = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:]  # rows of x, y, w, h, area
        if not len(pieces):
            return None
        pieces = pieces[pieces[:, 4] >= SPECK * pieces[:, 4].max()]
        left, top = pieces[:, :2].min(axis=0).tolist()
        right, bottom = (pieces[:, :2] + pieces[:, 2:4]).max(axis=0).tolist()
        across, down = self.w / self.side, self.h / self.side
        return Box(
            self.x + left * across, self.y + top * down, (right - left) * across, (bottom - top) * down
        )


def _span(centre: float, length: float, limit: int) -> tuple[int, int]:
    """The start and length of a range around `centre`, shifted and cut to lie within [0, limit)."""
    size = min(round(length), limit)
    return min(max(round(centre - size / 2), 0), limit - size), size
