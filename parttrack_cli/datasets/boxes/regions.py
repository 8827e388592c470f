"""VOT's regions other than upright boxes: polygons and run-length masks."""

import numpy as np
from numpy.typing import NDArray


def mask_pixels(mask: str) -> tuple[int, int, NDArray[np.bool_]]:
    """The left and top of a mask from `Annotation.masks`, and its pixels, shaped (h, w)."""
    x, y, w, h, *runs = map(int, mask.split(","))
    pixels = np.repeat(np.arange(len(runs) + 1) % 2 == 1, [*runs, 0])  # runs alternate, background first
    return x, y, np.pad(pixels, (0, w * h - len(pixels))).reshape(h, w)
