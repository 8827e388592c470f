"""The 192 Haar-like features of the paper's section 2.4, which are also Struck's."""

from itertools import product

import numpy as np

from parttrack_cli._ext.haar import Bank
from parttrack_cli.errors import InputError

FEATURES = 192
MAX_SIDE, MAX_AREA = 16384, 50_000_000  # of a box, in pixels; a whole 8K frame has 33 million
CELL = 12  # a pattern is drawn on a 12x12 cell, so that halves, thirds and quarters are whole numbers

# (left, top, right, bottom, weight of the rectangle's mean). Positive weights add up to 1, negative to -1.
PATTERNS = (
    ((0, 0, 12, 6, 1), (0, 6, 12, 12, -1)),
    ((0, 0, 6, 12, 1), (6, 0, 12, 12, -1)),
    ((0, 0, 4, 12, 1 / 2), (4, 0, 8, 12, -1), (8, 0, 12, 12, 1 / 2)),
    ((0, 0, 12, 4, 1 / 2), (0, 4, 12, 8, -1), (0, 8, 12, 12, 1 / 2)),
    ((0, 0, 6, 6, 1 / 2), (6, 0, 12, 6, -1 / 2), (0, 6, 6, 12, -1 / 2), (6, 6, 12, 12, 1 / 2)),
    ((0, 0, 12, 12, 4 / 3), (3, 3, 9, 9, -4 / 3)),  # the ring around the centre, minus the centre
)


def haar_bank(width: int, height: int, gain: float = 1) -> Bank:
    """Six patterns in cells of 1/5 and 2/5 of the box, centred on a 4x4 grid. Each is within ±gain."""
    if max(width, height) > MAX_SIDE or width * height > MAX_AREA:
        raise InputError(
            f"a {width}x{height} box is past the limit of {MAX_SIDE} px a side, {MAX_AREA} in all"
        )
    rectangles, weights = [], []
    cells = product(range(1, 5), range(1, 5), (1, 2), PATTERNS)
    for feature, (row, column, scale, pattern) in enumerate(cells):
        for left, top, right, bottom, weight in pattern:
            x0, x1 = _pixels(left, right, column, scale, width)
            y0, y1 = _pixels(top, bottom, row, scale, height)
            rectangles.append((feature, x0, y0, x1, y1))
            weights.append(gain * weight / (255 * (x1 - x0) * (y1 - y0)))
    return Bank(np.array(rectangles, np.intc), np.array(weights, np.float32))


def _pixels(start: int, end: int, centre: int, scale: int, side: int) -> tuple[int, int]:
    """A range within a cell, as at least one whole pixel of the box."""
    whole = 5 * CELL
    first, last = (
        ((centre * CELL + (n - CELL // 2) * scale) * side + whole // 2) // whole for n in (start, end)
    )
    first = min(first, side - 1)
    return first, max(last, first + 1)
