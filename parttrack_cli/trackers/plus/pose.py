"""Where the target's grid of cells lies in a frame.

Only +, -, *, / and square roots are used, since those alone give the same bits on every machine.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parttrack_cli.geometry import Box, Floats, Frame

Grid = tuple[int, int]  # rows, columns


def fit_grid(box: Box, side: int) -> Grid:
    """Return about side² cells, square unless the box is more than four times as long as it is wide."""
    stretch = math.sqrt(min(max(box.h / box.w, 1 / 4), 4))
    return round(side * stretch), round(side / stretch)


def dome(grid: Grid, edge: float) -> Floats:
    """Return a weight for each cell: 1 at the centre, falling to `edge` at the middle of each side."""
    down, across = (1 - (1 - edge) * np.square((2 * np.arange(count) + 1) / count - 1) for count in grid)
    return np.outer(down, across)


class Pose(NamedTuple):
    """The centre, cell size and turn of a grid, in pixels of the frame."""

    x: float  # of the centre
    y: float
    across: float  # a cell's width, in pixels
    down: float  # and its height
    cos: float = 1.0  # of the clockwise turn
    sin: float = 0.0

    @classmethod
    def of(cls, box: Box, grid: Grid) -> "Pose":
        """Lay an upright grid over a box."""
        return cls(box.x + box.w / 2, box.y + box.h / 2, box.w / grid[1], box.h / grid[0])

    def moved(self, rows: float, columns: float) -> "Pose":
        """Shift it by so many cells, along the grid's own axes."""
        x, y, across, down, cos, sin = self
        u, v = columns * across, rows * down
        return Pose(x + cos * u - sin * v, y + sin * u + cos * v, across, down, cos, sin)

    def deformed(self, scale: float, aspect: float, turn: float) -> "Pose":
        """Enlarge, widen and turn it by small amounts: logarithms, and radians."""
        x, y, across, down, cos, sin = self
        c, s = 1 - turn * turn / 4, turn
        cos, sin = cos * c - sin * s, sin * c + cos * s
        length = math.sqrt(cos * cos + sin * sin)
        across, down = across * _exp(scale + aspect), down * _exp(scale - aspect)
        return Pose(x, y, across, down, cos / length, sin / length)

    def grown(self, edges: Sequence[float], grid: Grid) -> "Pose":
        """Move its right, left, bottom and top edges outwards by these shares of its size."""
        right, left, bottom, top = edges
        pose = self.moved((bottom - top) / 2 * grid[0], (right - left) / 2 * grid[1])
        return pose._replace(across=self.across * (1 + right + left), down=self.down * (1 + bottom + top))

    def at(self, x: float, y: float) -> "Pose":
        """Move its centre to this point."""
        return Pose(x, y, self.across, self.down, self.cos, self.sin)

    def within(self, frame: Frame) -> "Pose":
        """Keep its centre in the frame."""
        height, width = frame.shape[:2]
        return self.at(min(max(self.x, 0.0), float(width)), min(max(self.y, 0.0), float(height)))

    def box(self, grid: Grid) -> Box:
        """Give the upright box of the same area, whose sides swap as the grid turns by a right angle."""
        w, h = grid[1] * self.across, grid[0] * self.down
        swap = self.sin * self.sin
        ratio = math.sqrt((w + swap * (h - w)) / (h + swap * (w - h)) * h / w)
        w, h = w * ratio, h / ratio
        return Box(self.x - w / 2, self.y - h / 2, w, h)


def _exp(small: float) -> float:
    """Approximate exp, so that a change of sign gives the exact inverse."""
    return (2 + small) / (2 - small)
