"""Turns decoded pictures into frames: BGR, 8 bits, upright, and all of one size."""

from dataclasses import dataclass
from typing import Any, Self, cast

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from parttrack_cli.geometry import Frame
from parttrack_cli.media.depth import Levels
from parttrack_cli.media.image_file import check_size


@dataclass(frozen=True)
class Conversion:
    """What a video's first picture settles for all of them."""

    size: tuple[int, int]  # as stored; like a player, we fit later pictures of another size to it
    matrix: list[int]  # (a, b, c, d): a player shows the pixel (x, y) at (ax + cy, bx + dy)
    levels: Levels | None  # for more than 8 bits

    @classmethod
    def of(cls, first: av.VideoFrame, name: str) -> Self:
        check_size(name, (first.width, first.height))
        data = first.side_data.get("DISPLAYMATRIX")
        matrix = [1, 0, 0, 1] if data is None else np.frombuffer(bytes(data), np.int32)[[0, 1, 3, 4]].tolist()
        levels = Levels([_deep(first)]) if first.format.components[0].bits > 8 else None
        return cls((first.width, first.height), matrix, levels)

    @property
    def turned(self) -> bool:
        """Whether width and height change places."""
        return abs(self.matrix[1]) > abs(self.matrix[0])

    @property
    def settled(self) -> bool:
        """Whether further samples could not change the levels."""
        return self.levels is None or self.levels.full

    def keeps(self, image: av.VideoFrame) -> bool:
        """Whether this picture keeps its size, its orientation and its levels."""
        upright = not self.turned and min(self.matrix[0], self.matrix[3]) >= 0
        return upright and not self.levels and (image.width, image.height) == self.size

    def sample(self, image: av.VideoFrame) -> None:
        if self.levels and not self.settled:
            self.levels.add(_deep(image))

    def frame(self, image: av.VideoFrame, scaler: VideoReformatter) -> Frame:
        """`scaler` holds FFmpeg's tables from one picture to the next, and must stay with one thread."""
        if self.levels and not self.levels.full:
            frame = self.levels.apply(_deep(image, scaler, *self.size))
            frame = frame if frame.ndim == 3 else cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
        else:
            frame = cast(Frame, scaler.reformat(image, *self.size, "bgr24", threads=1).to_ndarray())
        across, b, c, down = self.matrix
        if self.turned:
            frame, across, down = cast(Frame, cv2.transpose(frame)), c, b
        if across < 0 or down < 0:
            frame = cast(Frame, cv2.flip(frame, 0 if across >= 0 else 1 if down >= 0 else -1))
        return np.ascontiguousarray(frame)


def _deep(image: av.VideoFrame, scaler: VideoReformatter | None = None, *size: int) -> NDArray[Any]:
    """In 16 bits: grey, or BGR."""
    grey = len(image.format.components) < 3
    width, height = size or (None, None)
    scaler = scaler or VideoReformatter()
    array = scaler.reformat(image, width, height, "gray16le" if grey else "rgb48le", threads=1).to_ndarray()
    return array if grey else cv2.cvtColor(array, cv2.COLOR_RGB2BGR)
