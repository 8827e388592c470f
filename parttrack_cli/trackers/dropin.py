"""Any of our trackers behind OpenCV's interface, so that a script changes in one line."""

from collections.abc import Iterable
from typing import Any, cast

import cv2

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame, pixel_box
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.registry import create


class DropIn:
    """OpenCV's interface to a tracker. `estimate` holds the last update in full, with its confidence."""

    def __init__(self, tracker: Tracker[Any]) -> None:
        self.tracker = tracker
        self.estimate: Estimate | None = None

    # The parameters have OpenCV's names, for callers that pass them by keyword.
    def init(self, image: Frame | cv2.UMat, boundingBox: Iterable[float]) -> None:
        self.estimate = None
        self.tracker.init(_array(image), boundingBox)

    def update(self, image: Frame | cv2.UMat) -> tuple[bool, tuple[int, int, int, int]]:
        """Return whether the target is in view, and its box in whole pixels: the best guess if it is not."""
        self.estimate = self.tracker.update(_array(image))
        return not self.estimate.lost, pixel_box(self.estimate.box)


def TrackerPlus_create(tracker: str = "plus", **settings: Any) -> DropIn:
    """Make a tracker with OpenCV's interface, to use in place of `cv2.TrackerCSRT_create()`.

    Its `init(image, box)` takes a uint8 image, HxW grey or HxWx3 BGR, and x, y, w, h in pixels from 0. Its
    `update(image)` returns whether the target is in view, and the box in whole pixels.

    Args:
        tracker: Any name that `create` takes.
        settings: Values in place of the preset's, and perhaps `seed`.

    >>> import numpy as np
    >>> image = np.random.default_rng(0).integers(0, 256, (90, 120, 3), np.uint8)
    >>> tracker = TrackerPlus_create()
    >>> tracker.init(image, (40, 30, 32, 32))
    >>> found, (x, y, w, h) = tracker.update(np.roll(image, 4, axis=1))
    >>> found, x, y
    (True, 44, 30)
    """
    if not isinstance(tracker, str):
        raise InputError(
            f"the first argument is a tracker's name, such as 'plus', not {type(tracker).__name__}; OpenCV's "
            "parameters mean nothing here, so give any settings by keyword, such as lost_below=0.3"
        )
    return DropIn(create(tracker, **settings))


def _array(image: Frame | cv2.UMat) -> Frame:
    return cast(Frame, image.get()) if isinstance(image, cv2.UMat) else image
