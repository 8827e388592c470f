"""OpenCV's trackers with their default parameters, kept from the inputs that hang or crash them."""

import ctypes
import math
import sys
import threading
from collections.abc import Callable
from typing import Any, Literal, cast

import cv2
import numpy as np

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box, Frame, pixel_box
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.settings import Settings

MAX_AREA = 1920 * 1080  # The memory of KCF and CSRT grows with the area of the box.

_GLOBAL_GENERATORS = threading.Lock()


class OpenCVSettings(Settings, frozen=True):
    algorithm: Literal["CSRT", "KCF", "MIL", "MOSSE", "Boosting"]


class OpenCVTracker(Tracker[OpenCVSettings]):
    """OpenCV sees BGR frames of the first frame's size, and a box of whole pixels."""

    settings_type = OpenCVSettings

    def __init__(self, settings: OpenCVSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._name = f"cv-{settings.algorithm.lower()}"
        # The two boosting trackers draw random Haar features, within the visible part of the box.
        self._is_boosting = settings.algorithm in ("MIL", "Boosting")
        self.deterministic = not self._is_boosting
        try:
            module = cv2.legacy if settings.algorithm in ("MOSSE", "Boosting") else cv2
            self._create = getattr(module, f"Tracker{settings.algorithm}").create
        except AttributeError:
            raise InputError(
                f"{self._name} needs OpenCV's contrib modules; replace your OpenCV by opencv-contrib-python, "
                "or by opencv-contrib-python-headless if you need no windows"
            ) from None

    def _start(self, frame: Frame, box: Box) -> None:
        self._shape = frame.shape[:2]
        x, y, w, h = pixel_box(box)
        left, top = max(x, 0), max(y, 0)
        visible = (left, top, min(x + w, frame.shape[1]) - left, min(y + h, frame.shape[0]) - top)
        min_side = 5 if self._is_boosting else 2  # In less, OpenCV may search for ever for a Haar feature.
        if min(visible[2:]) < min_side:
            raise InputError(f"{self._name} needs {min_side} px a side of box {box} inside the frame")
        if w * h > MAX_AREA:
            raise InputError(f"box {box} is past {self._name}'s limit of {MAX_AREA} square pixels")
        given = visible if self._is_boosting else (x, y, w, h)
        self._trimmed = np.subtract((x, y, w, h), given)  # This is added to each box that OpenCV finds.
        self._box, self._tracker = box, self._create()
        try:
            refused = self._call(self._tracker.init, self._picture(frame), given) is False
        except cv2.error:
            refused = True
        if refused:
            size = f"{frame.shape[1]}x{frame.shape[0]}"
            raise InputError(f"{self._name} cannot start on box {box} in a {size} frame: OpenCV refuses it")

    def _step(self, frame: Frame) -> Estimate:
        try:
            found, box = self._call(self._tracker.update, self._picture(frame))
        except cv2.error as error:
            if error.code == cv2.Error.StsNoMem:
                raise RunError(f"{self._name} ran out of memory") from None
            found = False  # This is how CSRT and KCF say that the box has left the frame.
        if found and all(map(math.isfinite, box)) and min(box[2:]) > 0:
            self._box = Box(*map(float, self._trimmed + box))
        return Estimate(self._box)

    def _call(self, method: Callable[..., Any], *arguments: Any) -> Any:
        """Call OpenCV. Boosting draws from C's rand() and OpenCV's generator, so both are seeded."""
        if not self._is_boosting:
            return method(*arguments)
        seed = int(self.rng.integers(1, 2**31))
        with _GLOBAL_GENERATORS:
            ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).srand(seed)
            cv2.setRNGSeed(seed)
            return method(*arguments)

    def _picture(self, frame: Frame) -> Frame:
        """Return the frame as BGR, cut or padded at the right and bottom to the first frame's size."""
        height, width = self._shape
        frame = np.ascontiguousarray(frame[:height, :width])
        if frame.shape[:2] != self._shape:
            below, after = height - frame.shape[0], width - frame.shape[1]
            frame = cast(Frame, cv2.copyMakeBorder(frame, 0, below, 0, after, cv2.BORDER_REPLICATE))
        return frame if frame.ndim == 3 else cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
