"""Runs a user's class as a tracker: gives it what its style expects, and checks what it answers."""

import inspect
import reprlib
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, cast

import cv2
import msgspec
import numpy as np

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.files import digest
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.code_hash import source_digest
from parttrack_cli.trackers.settings import validate


class Plugin(Tracker[Any]):
    """`inner` is the user's object. Its exceptions pass through as they are."""

    def __init__(
        self, kind: Callable[..., Any], module: ModuleType, settings: Mapping[str, Any], seed: int
    ) -> None:
        self._name = getattr(kind, "__name__", module.__name__)
        self.inner, record, seeded = _construct(self._name, kind, settings, seed)
        super().__init__(record, seed)
        if not all(callable(getattr(self.inner, method, None)) for method in ("init", "update")):
            raise InputError(f"{self._name} needs the methods init(frame, box) and update(frame)")
        self._got10k = hasattr(self.inner, "is_deterministic")
        flag = getattr(self.inner, "is_deterministic" if self._got10k else "deterministic", not seeded)
        self.deterministic = bool(flag)  # type: ignore[misc]
        self._origin = int(getattr(self.inner, "box_origin", 0))
        assert module.__spec__ is not None
        # Taken now, so that it describes the code that was loaded.
        self.code_version = digest(self._name.encode(), source_digest(module.__spec__).encode())

    def close(self) -> None:
        if callable(close := getattr(self.inner, "close", None)):
            close()

    def _start(self, frame: Frame, box: Box) -> None:
        self._last = box
        given = _moved(box, self._origin)
        self.inner.init(self._picture(frame), np.array(given) if self._got10k else given)

    def _step(self, frame: Frame) -> Estimate:
        answer = self.inner.update(self._picture(frame))
        try:
            estimate = self._estimate(answer)
        except (TypeError, ValueError, OverflowError):
            shown = " ".join((repr(answer) if isinstance(answer, Estimate) else reprlib.repr(answer)).split())
            raise RunError(
                f"{self._name}.update gave {shown}, not four finite numbers, (ok, box), "
                "or an Estimate with finite boxes and a confidence in [0, 1]"
            ) from None
        self._last = estimate.box
        return estimate

    def _picture(self, frame: Frame) -> Any:
        if isinstance(self.inner, Tracker):
            return frame
        if not self._got10k:
            return bgr_copy(frame)
        from PIL import Image  # slow to import, and comes with matplotlib

        return Image.fromarray(cv2.cvtColor(bgr_copy(frame), cv2.COLOR_BGR2RGB))

    def _estimate(self, answer: Any) -> Estimate:
        if isinstance(answer, Estimate):
            confidence = 0.0 if answer.lost and answer.confidence is None else answer.confidence
            if confidence is not None and not 0 <= (confidence := float(confidence)) <= 1:
                raise ValueError
            parts = tuple(map(self._box, answer.parts))
            return Estimate(self._box(answer.box), confidence, bool(answer.lost), parts)
        if isinstance(answer, tuple | list) and len(answer) == 2 and np.ndim(answer[0]) == 0:
            found, box = answer
            if found not in (True, False):
                raise ValueError
            # After a failure, OpenCV's box is zeros.
            return Estimate(self._box(box), 1.0) if found else Estimate(self._last, 0.0, lost=True)
        return Estimate(self._box(answer))

    def _box(self, values: Any) -> Box:
        box = Box(*map(float, values.squeeze() if isinstance(values, np.ndarray) else values))
        if isinstance(values, str | bytes | Mapping | set) or not np.isfinite(box).all():
            raise ValueError
        return _moved(box, -self._origin)


def bgr_copy(frame: Frame) -> Frame:
    """Three channels, as cv2.imread gives, in an array that its receiver may keep or draw on."""
    return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)) if frame.ndim == 2 else frame[..., :3].copy()


def recordable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Settings as plain values that a stored run can hold."""
    return msgspec.to_builtins(
        dict(settings), enc_hook=lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
    )


def _construct(
    name: str, kind: Callable[..., Any], settings: Mapping[str, Any], seed: int
) -> tuple[Any, Any, bool]:
    """The user's object, the settings to record for it, and whether its constructor took the seed."""
    try:
        signature = inspect.signature(kind)
    except ValueError:  # a compiled class need not declare one
        return kind(**settings), recordable(settings), False
    seeded = "seed" in signature.parameters
    keywords: dict[str, Any] = {"seed": seed} if seeded else {}
    positional = []
    record: Any = recordable(settings)
    if isinstance(kind, type) and issubclass(kind, Tracker):
        if next(iter(signature.parameters), None) in ("settings", "args"):
            record = validate(name, kind.settings_type, settings)
            positional, settings = [record], {}
        if kind.init is not Tracker.init and kind.update is not Tracker.update:
            kind.__abstractmethods__ -= {"_start", "_step"}  # it has no use for them
    try:
        signature.bind(*positional, **settings, **keywords)
    except TypeError as error:
        raise InputError(f"bad settings for {name}: {error}") from None
    inner = kind(*positional, **settings, **keywords)
    if isinstance(inner, Tracker):
        inner.seed = seed  # also where its constructor does not pass one on
    return inner, record, seeded


def _moved(box: Box, step: int) -> Box:
    return Box(box.x + step, box.y + step, box.w, box.h)
