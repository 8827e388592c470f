"""Turns decoded pictures into frames: BGR, 8 bits, upright, and all of one size."""

import threading
from typing import Any, cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from parttrack_cli.geometry import Frame, SlicedFrame
from parttrack_cli.media.depth import Levels
from parttrack_cli.media.image_file import check_size

LAZY_FORMATS = ("yuv420p", "yuvj420p")
LEAST_PIXELS = 500_000  # Smaller pictures are as quick to convert whole.
SPARE = 16  # So many pixels around a slice are converted too, since the next slice is usually close by.

_scalers = threading.local()  # A scaler holds FFmpeg's tables, which threads cannot share.


class Conversion:
    """Converts all pictures of a video in the way that its first one calls for. Messages show `name`."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, name: str) -> None:
        self.size = first.width, first.height  # Like a player, we fit later pictures of another size to it.
        check_size(name, self.size)
        self.picture_bytes = sum(plane.buffer_size for plane in first.planes)
        self.levels = Levels() if first.format.components[0].bits > 8 else None
        self.sample(first)
        # With the matrix (a, b, c, d), a player shows the pixel (x, y) at (ax + cy, bx + dy).
        tag = first.side_data.get("DISPLAYMATRIX")
        a, b, c, d = np.frombuffer(bytes(tag), np.int32)[[0, 1, 3, 4]].tolist() if tag else (1, 0, 0, 1)
        self._transposed = abs(b) > abs(a)
        self._mirrored, self._flipped = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
        self.pixel_aspect = 1 / aspect if self._transposed else aspect

    @property
    def settled(self) -> bool:
        """Tell whether further samples could not change the levels."""
        return self.levels is None or self.levels.full

    def can_wait(self, image: av.VideoFrame) -> bool:
        """Tell whether a picture suits a LazyFrame: it is large, and each 2x2 block converts on its own."""
        size, is_turned = (image.width, image.height), self._transposed or self._mirrored or self._flipped
        is_plain = image.format.name in LAZY_FORMATS and not (image.interlaced_frame or self.levels)
        is_even, is_large = size[0] % 2 == size[1] % 2 == 0, size[0] * size[1] > LEAST_PIXELS
        return is_plain and is_even and is_large and size == self.size and not is_turned

    def sample(self, image: av.VideoFrame) -> None:
        """Let this picture count towards the levels."""
        if self.levels and not self.settled:
            self.levels.add(_deep(image))

    def frame(self, image: av.VideoFrame, scaler: VideoReformatter) -> Frame:
        """Convert a picture. `scaler` keeps FFmpeg's tables for the next, and must stay with one thread."""
        if self.levels and not self.levels.full:
            frame = self.levels.apply(_deep(image, scaler, *self.size))
            frame = frame if frame.ndim == 3 else cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
        else:
            frame = cast(Frame, scaler.reformat(image, *self.size, "bgr24", threads=1).to_ndarray())
        if self._transposed:
            frame = cast(Frame, cv2.transpose(frame))
        if self._mirrored or self._flipped:
            axes = -1 if self._mirrored and self._flipped else int(self._mirrored)
            frame = cast(Frame, cv2.flip(frame, axes))
        return np.ascontiguousarray(frame)


class LazyFrame(SlicedFrame):
    """A picture that is converted only where it is read, since a tracker sees little of a large one."""

    def __init__(self, image: av.VideoFrame) -> None:
        self.shape = image.height, image.width, 3
        self._image = image
        self._regions: list[tuple[range, range, Frame]] = []  # the rows, columns and pixels converted so far

    def __getitem__(self, slices: tuple[slice, slice]) -> Frame:
        top, bottom, _ = slices[0].indices(self.shape[0])
        left, right, _ = slices[1].indices(self.shape[1])
        for rows, columns, pixels in reversed(self._regions):  # noqa: B007
            if rows.start <= top and bottom <= rows.stop and columns.start <= left and right <= columns.stop:
                break
        else:
            rows, columns = _widened(top, bottom, self.shape[0]), _widened(left, right, self.shape[1])
            pixels = self._convert(rows, columns)
            self._regions.append((rows, columns, pixels))
        return pixels[top - rows.start : bottom - rows.start, left - columns.start : right - columns.start]

    def _convert(self, rows: range, columns: range) -> Frame:
        region = av.VideoFrame(len(columns), len(rows), self._image.format.name)
        region.colorspace, region.color_range = self._image.colorspace, self._image.color_range
        for whole, part, step in zip(self._image.planes, region.planes, (1, 2, 2), strict=True):
            band = _samples(whole)[rows.start // step : rows.stop // step]
            _samples(part)[:] = band[:, columns.start // step : columns.stop // step]
        scaler = vars(_scalers).setdefault("scaler", VideoReformatter())
        return cast(Frame, scaler.reformat(region, format="bgr24", threads=1).to_ndarray())


def _widened(start: int, stop: int, limit: int) -> range:
    return range(max(start // SPARE - 1, 0) * SPARE, min((stop // SPARE + 2) * SPARE, limit))


def _samples(plane: Any) -> Frame:
    return np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width]


def _deep(image: av.VideoFrame, scaler: VideoReformatter | None = None, *size: int) -> NDArray[Any]:
    """Convert a picture to 16 bits, grey or BGR."""
    grey = len(image.format.components) < 3
    width, height = size or (None, None)
    scaler = scaler or VideoReformatter()
    array = scaler.reformat(image, width, height, "gray16le" if grey else "rgb48le", threads=1).to_ndarray()
    return array if grey else cv2.cvtColor(array, cv2.COLOR_RGB2BGR)
