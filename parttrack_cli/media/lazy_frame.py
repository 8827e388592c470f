"""A decoded picture that is turned into BGR only where it is read. A tracker sees little of a large one."""

from typing import Any, cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from parttrack_cli.geometry import Frame, SlicedFrame

FORMATS = ("yuv420p", "yuvj420p")
LEAST_PIXELS = 500_000  # smaller pictures are as quick to convert whole
SPARE = 16  # px around a slice that are converted too, since the next slice is usually close by


class LazyFrame(SlicedFrame):
    """Its slices equal those of the whole converted picture. `scaler` must stay with the reading thread."""

    def __init__(self, image: av.VideoFrame, scaler: VideoReformatter) -> None:
        self.shape = image.height, image.width, 3
        self._image, self._scaler = image, scaler
        self._top, self._left, self._pixels = 0, 0, np.empty((0, 0, 3), np.uint8)  # the latest region

    @staticmethod
    def suits(image: av.VideoFrame) -> bool:
        """Whether FFmpeg converts each 2x2 block of it on its own, and it is large."""
        plain = image.format.name in FORMATS and not image.interlaced_frame
        return (
            plain and image.width % 2 == image.height % 2 == 0 and image.width * image.height > LEAST_PIXELS
        )

    def __getitem__(self, slices: tuple[slice, slice]) -> Frame:
        (top, bottom, _), (left, right, _) = (
            slices[0].indices(self.shape[0]),
            slices[1].indices(self.shape[1]),
        )
        height, width = self._pixels.shape[:2]
        if top < self._top or left < self._left or bottom > self._top + height or right > self._left + width:
            self._convert(_widened(top, bottom, self.shape[0]), _widened(left, right, self.shape[1]))
        return self._pixels[top - self._top : bottom - self._top, left - self._left : right - self._left]

    def _convert(self, rows: range, columns: range) -> None:
        region = av.VideoFrame(len(columns), len(rows), self._image.format.name)
        region.colorspace, region.color_range = self._image.colorspace, self._image.color_range
        for whole, part, step in zip(self._image.planes, region.planes, (1, 2, 2), strict=True):
            _samples(part)[:] = _samples(whole)[
                rows.start // step : rows.stop // step, columns.start // step : columns.stop // step
            ]
        self._top, self._left = rows.start, columns.start
        self._pixels = cast(Frame, self._scaler.reformat(region, format="bgr24", threads=1).to_ndarray())


def _widened(start: int, stop: int, limit: int) -> range:
    return range(max(start // SPARE - 1, 0) * SPARE, min((stop // SPARE + 2) * SPARE, limit))


def _samples(plane: Any) -> Frame:
    return np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]
