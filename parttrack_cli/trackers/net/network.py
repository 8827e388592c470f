"""What the trackers ask of a pretrained network, of whichever kind."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple, cast

import cv2
import numpy as np

from parttrack_cli.geometry import Box, Floats, Frame, overlap
from parttrack_cli.trackers.net.graph import Tensor

Colour = tuple[float, ...]  # blue, green, red


class Template(NamedTuple):
    """What a network keeps of the first frame."""

    features: Tensor
    padding: Colour  # of a crop, beyond the frame


class Proposals(NamedTuple):
    """A box for each cell of a network's output."""

    boxes: Floats  # (cells, 4): x, y, w, h in pixels of the frame
    scores: Floats  # from 0 to 1
    ranks: Floats  # the scores after the authors' penalties on movement

    def best(self, prior: Box, weight: float) -> tuple[Box, float]:
        """Return the box and score with the best rank x (1 + `weight` x overlap with `prior`)."""
        return self._at((self.ranks * (1 + weight * overlap(self.boxes, prior))).argmax())

    def highest(self) -> tuple[Box, float]:
        """Return the box and score of the highest score, wherever it lies."""
        return self._at(self.scores.argmax())

    def _at(self, cell: np.intp) -> tuple[Box, float]:
        x, y, w, h = self.boxes[cell].tolist()
        return Box(x, y, max(w, 1.0), max(h, 1.0)), float(self.scores[cell])


class Network(ABC):
    """Holds nothing of any target, so that all trackers in a process can share it."""

    sure: float  # the score above which it usually sees the target
    certain: float  # and above which that holds far from the expected place too

    @abstractmethod
    def template(self, frame: Frame, box: Box) -> Template:
        """Describe the target in `box`."""

    @abstractmethod
    def propose(self, template: Template, frame: Frame, box: Box) -> Proposals:
        """Search a crop that is centred on `box` to a fraction of a pixel."""

    @abstractmethod
    def follow(self, template: Template, frame: Frame, box: Box) -> tuple[Box, float]:
        """Return the box that follows `box` in its authors' own tracker, and its score."""

    def first_box(self, box: Box) -> Box:
        """Return the box from which its authors' own tracker starts."""
        return box


def crop(frame: Frame, square: Box, size: int, padding: Colour) -> Frame:
    """Resample a square of the frame to (size, size, 3) BGR, bilinearly. Only that square is read."""
    height, width = frame.shape[:2]
    left = min(max(math.floor(square.x) - 1, 0), width - 1)  # interpolation reads one pixel further
    top = min(max(math.floor(square.y) - 1, 0), height - 1)
    right, bottom = math.ceil(square.x + square.w) + 1, math.ceil(square.y + square.h) + 1
    inside = frame[top : max(bottom, top + 1), left : max(right, left + 1)]
    step = square.w / size
    x, y = square.x - left + (step - 1) / 2, square.y - top + (step - 1) / 2
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    picture = cv2.warpAffine(
        inside, np.array([[step, 0, x], [0, step, y]]), (size, size), flags=flags, borderValue=padding
    )
    return cast(Frame, picture if picture.ndim == 3 else cv2.cvtColor(picture, cv2.COLOR_GRAY2BGR))


def square_around(box: Box, side: float) -> Box:
    """Return the square of this side that has the box's centre."""
    return Box(box.x + (box.w - side) / 2, box.y + (box.h - side) / 2, side, side)
