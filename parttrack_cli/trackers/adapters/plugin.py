"""Runs a user's class as a tracker: gives it what its style expects, and checks what it answers."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast

import cv2
import numpy as np

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.trackers.adapters.answers import EXPECTED, estimate_from
from parttrack_cli.trackers.adapters.construction import construct
from parttrack_cli.trackers.base import Estimate, Tracker


class Plugin(Tracker[Any]):
    """A user's class behind our interface. `inner` is their object, whose exceptions pass through."""

    def __init__(self, kind: Callable[..., Any], settings: Mapping[str, Any], seed: int) -> None:
        self._name = getattr(kind, "__name__", type(kind).__name__)
        self.inner, record, seeded = construct(self._name, kind, settings, seed)
        super().__init__(record, seed)
        self._style = _style_of(self._name, self.inner)
        flag = getattr(self.inner, "is_deterministic", getattr(self.inner, "deterministic", not seeded))
        self.deterministic = bool(flag)  # type: ignore[misc]
        self._origin = int(getattr(self.inner, "box_origin", 0))

    @property
    def closes(self) -> bool:
        """Whether the user's class has a method `close` of its own."""
        return getattr(type(self.inner), "close", Tracker.close) is not Tracker.close

    def close(self) -> None:
        if self.closes:
            self.inner.close()

    def _start(self, frame: Frame, box: Box) -> None:
        self._last = box
        self._style.start(frame, Box(box.x + self._origin, box.y + self._origin, box.w, box.h))

    def _step(self, frame: Frame) -> Estimate:
        answer = self._style.step(frame)
        try:
            estimate = estimate_from(answer, self._last, self._origin)
        except (TypeError, ValueError, OverflowError):
            shown = " ".join(_SHORT.repr(answer).split())
            raise RunError(f"{self._name}.{self._style.methods[1]} gave {shown}, not {EXPECTED}") from None
        self._last = estimate.box
        return estimate


_SHORT = reprlib.Repr()
_SHORT.maxother = 200


class _Plain:
    """How to call one style of class. This one takes OpenCV's BGR frames."""

    methods = ("init", "update")

    def __init__(self, inner: Any) -> None:
        self.inner = inner

    def start(self, frame: Frame, box: Box) -> None:
        self.inner.init(self.picture(frame), box)

    def step(self, frame: Frame) -> Any:
        return self.inner.update(self.picture(frame))

    def picture(self, frame: Frame) -> Any:
        return frame if isinstance(self.inner, Tracker) else bgr_copy(frame)


class _Got10k(_Plain):
    def __init__(self, inner: Any) -> None:
        from PIL import Image  # slow to import

        self.inner, self._image = inner, Image.fromarray

    def start(self, frame: Frame, box: Box) -> None:
        self.inner.init(self.picture(frame), np.array(box))

    def picture(self, frame: Frame) -> Any:
        return frame if isinstance(self.inner, Tracker) else self._image(_rgb_copy(frame))


class _Pysot(_Plain):
    methods = ("init", "track")

    def start(self, frame: Frame, box: Box) -> None:
        self.inner.init(bgr_copy(frame), list(box))

    def step(self, frame: Frame) -> Any:
        return self.inner.track(bgr_copy(frame))


class _Pytracking(_Plain):
    methods = ("initialize", "track")

    def __init__(self, inner: Any) -> None:
        self.inner, self._takes_info = inner, len(inspect.signature(inner.track).parameters) > 1
        # pytracking's trackers load their network in this method, at their first start. Some have none, and
        # some need attributes that only `initialize` sets.
        with suppress(AttributeError):
            inner.initialize_features()

    def start(self, frame: Frame, box: Box) -> None:
        self._previous = self.inner.initialize(_rgb_copy(frame), {"init_bbox": list(box)}) or {}

    def step(self, frame: Frame) -> Any:
        info = [{"previous_output": self._previous}] if self._takes_info else []
        self._previous = self.inner.track(_rgb_copy(frame), *info)
        return self._previous


def _style_of(name: str, inner: Any) -> _Plain:
    for style in (_Got10k if hasattr(inner, "is_deterministic") else _Plain, _Pytracking, _Pysot):
        if all(callable(getattr(inner, method, None)) for method in style.methods):
            return style(inner)
    raise InputError(f"{name} needs the methods init and update, initialize and track, or init and track")


def bgr_copy(frame: Frame) -> Frame:
    """Three channels, as cv2.imread gives, in an array that its receiver may keep or draw on."""
    return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)) if frame.ndim == 2 else frame[..., :3].copy()


def _rgb_copy(frame: Frame) -> Frame:
    return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2RGB if frame.ndim == 2 else cv2.COLOR_BGR2RGB))
