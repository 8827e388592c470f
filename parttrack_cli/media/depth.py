"""Brings pixels of more than 8 bits to the 8 that trackers take, by one rule for a whole clip."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame

SAMPLES = 16  # frames of a clip that are looked at
DIM = 64  # grey levels: a clip that would span fewer is stretched
TAIL = 0.5  # percent of the pixels, at either end, that do not count towards that span


class Levels:
    """The range of the frames seen so far, and the mapping to 8 bits that follows from it.

    Cameras store 10, 12 or 14 bits in 16, so the low bits of the depth in use are dropped. If that leaves
    a dim picture, as a thermal camera's narrow band does, the band is stretched over all 256 levels.
    """

    def __init__(self) -> None:
        self._least = self._low = np.inf
        self._most = self._high = -np.inf
        self._peak = 0
        self._all_uint16 = True
        self._widened = True  # All images are 8-bit pictures, multiplied by 256 or 257.

    def add(self, image: NDArray[Any]) -> None:
        """Widen the range by this image's."""
        if image.dtype == np.uint8:
            return
        if image.dtype == np.uint16:
            self._peak = max(self._peak, int(image.max()))
            spare = image & 255
            self._widened &= bool(((spare == 0) | (spare == image >> 8)).all())
        else:
            self._all_uint16 = False
        values = cv2.medianBlur(image.astype(np.float32), 3).ravel()  # without dead and hot pixels
        values = values[np.isfinite(values)]
        if values.size:
            low, high = np.percentile(values[:: 1 + values.size // 100_000], [TAIL, 100 - TAIL])
            self._least, self._most = min(self._least, values.min()), max(self._most, values.max())
            self._low, self._high = min(self._low, low), max(self._high, high)

    @property
    def full(self) -> bool:
        """Tell whether the clip uses all 16 bits, whatever frames follow."""
        return self._all_uint16 and self._peak >= 1 << 14 and self._high - self._low >= DIM << 8

    @property
    def spare_bits(self) -> int | None:
        """Count the low bits to drop. Return None if the clip is stretched."""
        if not self._all_uint16:
            return None
        if self._widened:
            return 8
        spare = next(bits for bits in (8, 10, 12, 14, 16) if self._peak < 1 << bits) - 8
        return spare if self._high - self._low >= DIM << spare or self._most <= self._least else None

    def apply(self, image: NDArray[Any]) -> Frame:
        """Map an image to 8 bits."""
        if image.dtype == np.uint8:
            return image
        spare = self.spare_bits
        if spare is not None and image.dtype == np.uint16:
            return cast(Frame, np.minimum(image >> spare, 255).astype(np.uint8))
        # A few pixels far from the rest, such as a flame's, may saturate.
        reach = max(2 * (self._high - self._low), 256 if self._all_uint16 else 0) or np.inf
        black, white = max(self._least, self._low - reach), min(self._most, self._high + reach)
        if not white > black:
            return np.zeros(image.shape, np.uint8)
        scaled = (image.astype(np.float32) - np.float32(black)) * np.float32(255 / (white - black))
        return cast(Frame, np.nan_to_num(scaled.clip(0, 255).round()).astype(np.uint8))


def spread(count: int) -> list[int]:
    """Choose the indices of the frames that stand for a clip of `count`."""
    return sorted({round(i * (count - 1) / (SAMPLES - 1)) for i in range(SAMPLES)})


def levels_of(decode: Callable[[int], NDArray[Any]], count: int) -> Levels:
    """Find the levels of a clip of `count` images, of which `decode` gives any by its index."""
    levels = Levels()
    for index in spread(count):
        with suppress(InputError):  # A reading reports it in its turn.
            levels.add(decode(index))
        if levels.full:
            break
    return levels
