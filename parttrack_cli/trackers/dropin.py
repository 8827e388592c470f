"""Any of our trackers behind OpenCV's interface, so that a script changes in one line."""

from collections.abc import Iterable
from typing import Any, cast

import cv2

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Frame, pixel_box
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.registry import create


class DropIn:
    """`estimate` holds the last update in full: the sub-pixel box, the confidence and the parts."""

    def __init__(self, tracker: Tracker[Any]) -> None:
        self.tracker = tracker
        self.estimate: Estimate | None = None

    # The parameters have OpenCV's names, for callers that pass them by keyword.
    def init(self, image: Frame | cv2.UMat, boundingBox: Iterable[float]) -> None:
        self.estimate = None
        self.tracker.init(_array(image), boundingBox)

    def update(self, image: Frame | cv2.UMat) -> tuple[bool, tuple[int, int, int, int]]:
        """Whether the target is in view, and its box in whole pixels; while it is not, the best guess."""
        self.estimate = self.tracker.update(_array(image))
        return not self.estimate.lost, pixel_box(self.estimate.box)


def TrackerPlus_create(tracker: str = "plus", **settings: Any) -> DropIn:
    """Use in place of cv2.TrackerCSRT_create(). The arguments are those of `create`."""
    for value in (tracker, *settings.values()):
        if type(value).__module__.partition(".")[0] == "cv2":
            raise InputError(
                f"{type(value).__name__} holds OpenCV's parameters, which mean nothing to our trackers; "
                "leave it out, and give any settings by keyword, as in TrackerPlus_create(lost_below=0.3)"
            )
    if not isinstance(tracker, str):
        raise InputError(
            f"the first argument is a tracker's name, such as 'plus', not {type(tracker).__name__}"
        )
    return DropIn(create(tracker, **settings))


def _array(image: Frame | cv2.UMat) -> Frame:
    return cast(Frame, image.get()) if isinstance(image, cv2.UMat) else image
