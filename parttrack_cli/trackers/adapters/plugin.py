"""Runs a user's class as a tracker: gives it what its style expects, and checks what it answers."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box, Frame, Mask
from parttrack_cli.masks import mask_bounds
from parttrack_cli.trackers.adapters.loading import construct, parameters_of
from parttrack_cli.trackers.base import Estimate, Tracker, bgr_copy

MAX_PARTS = 1000
# The keys under which a dict may answer. Those of pytracking come before pysot's.
BOX_KEYS, MASK_KEYS = ("target_bbox", "bbox"), ("segmentation", "mask")
SCORE_KEYS = ("object_presence_score", "best_score", "conf_score", "score", "confidence")
EXPECTED = (
    "four finite numbers, a mask, (ok, box), (box, score), a dict with target_bbox, bbox or segmentation, "
    f"or an Estimate with finite boxes, at most {MAX_PARTS} parts and a confidence in [0, 1]"
)


def _rgb_copy(frame: Frame) -> Frame:
    return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB if frame.ndim == 2 else cv2.COLOR_BGR2RGB))


def _pil_image(frame: Frame) -> Any:
    from PIL import Image  # It is slow to import.

    return Image.fromarray(_rgb_copy(frame))


class ClassStyle(NamedTuple):
    """The two methods of one style of class, and the functions that make its images and its first box."""

    start: str
    step: str
    image: Callable[[Frame], Any]
    box: Callable[[Any], Any]


OURS = ClassStyle("init", "update", np.asarray, Box._make)
PLAIN = ClassStyle("init", "update", bgr_copy, Box._make)
GOT10K = ClassStyle("init", "update", _pil_image, np.array)
PYTRACKING = ClassStyle("initialize", "track", _rgb_copy, list)
PYSOT = ClassStyle("init", "track", bgr_copy, list)


class Plugin(Tracker[Any]):
    """Wraps a user's object, `inner`, whose exceptions pass through. `closes` says that it has a `close`."""

    def __init__(self, kind: Callable[..., Any], settings: Mapping[str, Any], seed: int) -> None:
        self._name = getattr(kind, "__name__", type(kind).__name__)
        self.inner, stored = construct(self._name, kind, settings, seed)
        super().__init__(stored, seed)
        self.deterministic = _declared_deterministic(kind, self.inner)
        self._style, self._origin = _style_of(self._name, self.inner), getattr(self.inner, "box_origin", 0)
        self.closes = getattr(type(self.inner), "close", Tracker.close) is not Tracker.close
        self._takes_info = self._style == PYTRACKING and len(parameters_of(self.inner.track)) > 1
        if self._style == PYTRACKING:
            # These trackers load their network in this method, at their first start. Some have none, and
            # some need attributes that only `initialize` sets.
            with suppress(AttributeError):
                self.inner.initialize_features()

    def close(self) -> None:
        if self.closes:
            self.inner.close()

    def _start(self, frame: Frame, box: Box) -> None:
        self._last, image, mask = box, self._style.image(frame), self.init_mask
        given = self._style.box([box.x + self._origin, box.y + self._origin, box.w, box.h])
        if self._style != PYTRACKING:
            keywords = parameters_of(self.inner.init).keys() & {"mask", "init_mask"}
            self.inner.init(image, given, **dict.fromkeys(keywords, mask))
        elif mask is None:
            self._previous = self.inner.initialize(image, {"init_bbox": given}) or {}
        else:
            # pytracking's runner hands the first mask back as the previous output, and LWL reads it there.
            first = {"segmentation": mask.astype(np.uint8), "segmentation_raw": mask.astype(np.float32)}
            info = {"init_bbox": given, "init_mask": mask.astype(np.uint8)}
            self._previous = first | (self.inner.initialize(image, info) or {})

    def _step(self, frame: Frame) -> Estimate:
        info = [{"previous_output": self._previous}] if self._takes_info else []
        self._previous = answer = getattr(self.inner, self._style.step)(self._style.image(frame), *info)
        try:
            estimate = _estimate_from(answer, self._last, frame.shape[:2], self._origin)
        except (TypeError, ValueError, OverflowError):
            shown = " ".join(repr(answer)[:200].split())
            raise RunError(f"{self._name}.{self._style.step} gave {shown}, not {EXPECTED}") from None
        self._last = estimate.box
        return estimate


def _style_of(name: str, inner: Any) -> ClassStyle:
    usual = OURS if isinstance(inner, Tracker) else GOT10K if hasattr(inner, "is_deterministic") else PLAIN
    for style in (usual, PYTRACKING, PYSOT):
        if callable(getattr(inner, style.start, None)) and callable(getattr(inner, style.step, None)):
            return style
    raise InputError(f"{name} needs the methods init and update, initialize and track, or init and track")


def _declared_deterministic(kind: Callable[..., Any], inner: Any) -> bool | None:
    """Return whether the class says that its boxes are the same for every seed, or None if it is silent."""
    flag = getattr(inner, "is_deterministic", getattr(inner, "deterministic", None))
    if flag is None:
        return False if "seed" in parameters_of(kind) else None
    is_inherited = isinstance(inner, Tracker) and "deterministic" not in {*vars(type(inner)), *vars(inner)}
    return None if flag and is_inherited else bool(flag)


def _estimate_from(answer: Any, last: Box, shape: tuple[int, ...], origin: int) -> Estimate:
    """Check an answer for a frame of this (height, width), and raise unless it is as EXPECTED.

    `last` stands for the box of a tracker that has lost the target. `origin` is 1 if the answer's boxes count
    pixels from 1. A score is kept as it is, whatever its range, since long-term measures rank by it.
    """
    box, mask, score, is_lost = _unpacked(answer)
    parts = tuple(_box(part, origin) for part in islice(getattr(answer, "parts", ()), MAX_PARTS + 1))
    score = None if score is None else _number(score)
    if len(parts) > MAX_PARTS or (isinstance(answer, Estimate) and not 0 <= (score or 0) <= 1):
        raise ValueError
    bounds = None
    if mask is not None:
        mask = _mask(mask, shape)
        bounds = mask_bounds(mask)
        is_lost = is_lost or not bounds
    box = (bounds or last) if box is None and (bounds or is_lost) else _box(box, origin)
    return Estimate(box, 0.0 if is_lost and score is None else score, is_lost, parts, mask)


def _unpacked(answer: Any) -> tuple[Any, Any, Any, bool]:
    """Return the answer's box, mask and score, unchecked or None, and whether it says the target is lost."""
    if isinstance(answer, Estimate):
        return answer.box, answer.mask, answer.confidence, bool(answer.lost)
    if isinstance(answer, Mapping):
        box, mask, score = (_first_of(answer, keys) for keys in (BOX_KEYS, MASK_KEYS, SCORE_KEYS))
        is_lost = box is not None and _box(box, 0)[2:] == (-1, -1)  # This is how pytracking says so.
        return (None, mask, None, True) if is_lost else (box, mask, score, False)
    region, score = answer, None
    if isinstance(answer, tuple | list) and len(answer) == 2:
        region, score = answer
        if not _sides(region) and not isinstance(region, tuple | list):  # It is OpenCV's (ok, box).
            if region not in (True, False):
                raise ValueError
            return (*_unpacked(answer[1])[:2], 1.0, False) if region else (None, None, None, True)
    is_mask = len(_sides(region)) > 1 and math.prod(region.shape) > 4
    return (None, region, score, False) if is_mask else (region, None, score, False)


def _first_of(answer: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((answer[key] for key in keys if key in answer), None)


def _sides(values: Any) -> tuple[int, ...]:
    """Return the shape of an array or a tensor without its ones. Anything else has no sides."""
    return tuple(side for side in getattr(values, "shape", ()) if side != 1)


def _mask(values: Any, shape: tuple[int, ...]) -> Mask:
    values = values if hasattr(values, "shape") else np.asarray(values)
    if _sides(values) != shape:
        raise RunError(f"the tracker gave a mask of shape {tuple(values.shape)}, not the frame's {shape}")
    if not values.min() > -0.5:
        raise RunError("the tracker gave a mask with logits or NaN; give booleans or probabilities")
    mask = values > 0.5
    return np.ascontiguousarray(mask.cpu() if hasattr(mask, "cpu") else mask).reshape(shape)


def _box(values: Any, origin: int) -> Box:
    if isinstance(values, str | bytes | Mapping | set):
        raise TypeError
    if hasattr(values, "reshape"):  # It is an array or a tensor, on any device.
        values = values.reshape(-1)[:5].tolist()
    x, y, w, h = map(_number, islice(values, 5))
    return Box(x - origin, y - origin, w, h)


def _number(value: Any) -> float:
    if _sides(value) or not math.isfinite(number := float(value.item() if hasattr(value, "item") else value)):
        raise ValueError
    return number
