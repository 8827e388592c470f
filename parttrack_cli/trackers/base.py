"""The interface of every tracker, and the checks on its input."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, cast

import cv2
import numpy as np

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, Frame, Mask, SlicedFrame
from parttrack_cli.masks import mask_bounds
from parttrack_cli.trackers.settings import S, Settings

MAX_SIDE = 16384  # A frame's side may be twice the width of 8K video.


@dataclass(frozen=True, slots=True)
class Estimate:
    """Where the target is in one frame.

    Attributes:
        box: x, y, w, h in pixels from 0, perhaps fractional. While `lost`, it is the best guess.
        confidence: Higher is surer; None from a tracker that has no measure. It lies in [0, 1], except for
            the raw score of a plug-in.
        lost: Whether the tracker believes that it does not see the target.
        parts: The boxes of the target's parts, in the coordinates of `box`, if the tracker has any.
        mask: The target's pixels as a boolean array of the frame's height and width, or None from a tracker
            that gives only boxes.

    >>> estimate = Estimate(Box(10, 20, 30, 40), confidence=0.9)
    >>> estimate.box.w, estimate.lost, estimate.mask
    (30, False, None)
    """

    box: Box
    confidence: float | None = None
    lost: bool = False
    parts: tuple[Box, ...] = ()
    mask: Mask | None = field(default=None, compare=False, repr=False)


class Tracker(Generic[S]):
    """Follow one object: call `init` on the first frame, and `update` on each later one.

    A subclass writes `_start(frame, box)`, which must reset everything, and `_step(frame)`. They get checked
    frames: uint8, HxW grey or HxWx3 BGR. A frame may be read-only, non-contiguous, reused by the caller, or
    of another size than the last.

    Attributes:
        settings: An instance of `settings_type`, whose fields declare the tracker's parameters.
        seed: Starts `rng`, the NumPy generator that each `init` makes anew.
        init_mask: The mask that `init` was given, or None. `_start` may read it.
        deterministic: False if the boxes depend on the seed, and None if that is unknown.

    >>> class Still(Tracker):
    ...     def _start(self, frame, box):
    ...         self.box = box
    ...     def _step(self, frame):
    ...         return Estimate(self.box)
    >>> tracker, frame = Still(Settings()), np.zeros((90, 120, 3), np.uint8)
    >>> tracker.init(frame, (40, 30, 32, 24))
    >>> print(tracker.update(frame).box)
    40,30,32,24
    """

    settings_type: ClassVar[type[Settings]] = Settings
    deterministic: bool | None = True

    def __init__(self, settings: S, seed: int = 0) -> None:
        self.settings = settings
        self.seed = seed
        self._started = False

    def init(self, frame: Frame, box: Iterable[float] | None, mask: Mask | None = None) -> None:
        """Start on a target, forgetting any earlier one.

        Args:
            frame: uint8, HxW grey, HxWx3 BGR or HxWx4 BGRA.
            box: x, y, w, h in pixels from 0. None stands for the bounds of `mask`.
            mask: HxW, and not zero on the target. A tracker that gives only boxes ignores it.
        """
        frame = checked_frame(frame)
        self.init_mask = None if mask is None else checked_mask(mask, frame)
        if box is None and self.init_mask is not None:
            box = mask_bounds(self.init_mask)
        first = checked_box(box, frame)
        self._started = False
        self.rng = np.random.default_rng(self.seed)
        self._start(frame, first)
        self._started = True

    def update(self, frame: Frame) -> Estimate:
        """Find the target in the next frame: uint8, HxW grey, HxWx3 BGR or HxWx4 BGRA."""
        if not self._started:
            raise InputError("call init(frame, box) before update(frame)")
        return self._step(checked_frame(frame))

    def close(self) -> None:
        """Release what the tracker holds outside this process; most hold nothing."""

    def _start(self, frame: Frame, box: Box) -> None:
        raise NotImplementedError("a subclass of Tracker needs the method _start(frame, box)")

    def _step(self, frame: Frame) -> Estimate:
        raise NotImplementedError("a subclass of Tracker needs the method _step(frame)")


def checked_frame(frame: Frame) -> Frame:
    """Return a grey or BGR view of the frame, or raise InputError. Nothing is copied."""
    if isinstance(frame, SlicedFrame):  # `track` gives these to the trackers that can take them.
        return frame
    if not isinstance(frame, np.ndarray):
        raise InputError(f"a frame must be a NumPy array, not {type(frame).__name__}")
    if frame.dtype != np.uint8:
        raise InputError(f"a frame must be uint8, not {frame.dtype}")
    if frame.shape[2:] not in ((), (1,), (3,), (4,)) or frame.ndim < 2 or frame.size == 0:
        raise InputError(f"a frame must be HxW, HxWx3 (BGR) or HxWx4 (BGRA), not of shape {frame.shape}")
    if max(frame.shape) > MAX_SIDE:
        height, width = frame.shape[:2]
        raise InputError(f"a {width}x{height} frame is past the limit of {MAX_SIDE} px a side")
    if frame.ndim == 2:
        return frame
    return frame[..., 0] if frame.shape[2] == 1 else frame[..., :3]


def bgr_copy(frame: Frame) -> Frame:
    """Return three channels, as cv2.imread does, in an array that its receiver may keep or draw on."""
    return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)) if frame.ndim == 2 else frame[..., :3].copy()


def checked_mask(values: Mask, frame: Frame) -> Mask:
    """Return a first mask as a new boolean array, or raise InputError."""
    mask = np.asarray(values) != 0
    if mask.shape != frame.shape[:2]:
        raise InputError(f"a mask must have the frame's shape, {frame.shape[:2]}, not {mask.shape}")
    if not mask.any():
        raise InputError("the first mask is empty")
    return mask


def as_box(values: Any) -> Box:
    """Read four numbers, or their texts, as a box. Anything else raises InputError."""
    try:
        return Box(*map(float, values))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"a box must be four numbers x,y,w,h, not {values!r}") from None


def checked_box(values: Iterable[float] | None, frame: Frame) -> Box:
    """Return a first box that a tracker can start on in this frame, or raise InputError."""
    box, (height, width) = as_box(values), frame.shape[:2]
    if not all(map(math.isfinite, box)) or box.w < 1 or box.h < 1:
        raise InputError(f"box {box} must be finite, and at least 1 px wide and high")
    if box.x >= width or box.y >= height or box.x + box.w <= 0 or box.y + box.h <= 0:
        raise InputError(f"box {box} lies outside the {width}x{height} frame")
    if box.w > 2 * width or box.h > 2 * height:
        raise InputError(f"box {box} is past the limit of twice the size of the {width}x{height} frame")
    return box
