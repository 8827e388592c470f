"""Turns decoded pictures into frames: BGR, 8 bits, upright, and all of one size."""

from typing import Any, cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from parttrack_cli.geometry import Frame
from parttrack_cli.media.depth import Levels
from parttrack_cli.media.image_file import check_size


class Conversion:
    """Converts all pictures of a video in the way that its first one calls for. Messages show `name`."""

    def __init__(self, first: av.VideoFrame, stream: av.VideoStream, name: str) -> None:
        self.size = first.width, first.height  # Like a player, we fit later pictures of another size to it.
        check_size(name, self.size)
        self.picture_bytes = sum(plane.buffer_size for plane in first.planes)
        self.levels = Levels([_deep(first)]) if first.format.components[0].bits > 8 else None
        # With the matrix (a, b, c, d), a player shows the pixel (x, y) at (ax + cy, bx + dy).
        tag = first.side_data.get("DISPLAYMATRIX")
        a, b, c, d = (
            (1, 0, 0, 1) if tag is None else np.frombuffer(bytes(tag), np.int32)[[0, 1, 3, 4]].tolist()
        )
        self._transposed = abs(b) > abs(a)
        self._mirrored, self._flipped = (c < 0, b < 0) if self._transposed else (a < 0, d < 0)
        aspect = float(stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or 1)
        self.pixel_aspect = 1 / aspect if self._transposed else aspect

    @property
    def settled(self) -> bool:
        """Tell whether further samples could not change the levels."""
        return self.levels is None or self.levels.full

    def keeps(self, image: av.VideoFrame) -> bool:
        """Tell whether this picture keeps its size, its orientation and its levels."""
        upright = not (self._transposed or self._mirrored or self._flipped)
        return upright and not self.levels and (image.width, image.height) == self.size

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
            frame = cast(
                Frame, cv2.flip(frame, -1 if self._mirrored and self._flipped else int(self._mirrored))
            )
        return np.ascontiguousarray(frame)


def _deep(image: av.VideoFrame, scaler: VideoReformatter | None = None, *size: int) -> NDArray[Any]:
    """Convert a picture to 16 bits, grey or BGR."""
    grey = len(image.format.components) < 3
    width, height = size or (None, None)
    scaler = scaler or VideoReformatter()
    array = scaler.reformat(image, width, height, "gray16le" if grey else "rgb48le", threads=1).to_ndarray()
    return array if grey else cv2.cvtColor(array, cv2.COLOR_RGB2BGR)
