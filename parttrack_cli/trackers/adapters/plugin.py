"""Runs a user's class as a tracker: constructs and calls it as its style expects, and checks its answers."""

import inspect
import re
import reprlib
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from parttrack_cli.errors import InputError, RunError
from parttrack_cli.geometry import Box, Frame
from parttrack_cli.trackers.adapters import loading
from parttrack_cli.trackers.adapters.answers import EXPECTED, estimate_from
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.settings import as_builtins, no_such_setting, validate

_SHORT = reprlib.Repr()
_SHORT.maxother = 200


def bgr_copy(frame: Frame) -> Frame:
    """Return three channels, as cv2.imread does, in an array that its receiver may keep or draw on."""
    return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)) if frame.ndim == 2 else frame[..., :3].copy()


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
        self.inner, stored = _construct(self._name, kind, settings, seed)
        super().__init__(stored, seed)
        self.deterministic = _declared_deterministic(kind, self.inner)
        self._style, self._origin = _style_of(self._name, self.inner), getattr(self.inner, "box_origin", 0)
        self.closes = getattr(type(self.inner), "close", Tracker.close) is not Tracker.close
        self._takes_info = self._style == PYTRACKING and len(_parameters_of(self.inner.track)) > 1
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
            keywords = _parameters_of(self.inner.init).keys() & {"mask", "init_mask"}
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
            estimate = estimate_from(answer, self._last, frame.shape[:2], self._origin)
        except (TypeError, ValueError, OverflowError):
            shown = " ".join(_SHORT.repr(answer).split())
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
        return False if "seed" in _parameters_of(kind) else None
    is_inherited = isinstance(inner, Tracker) and "deterministic" not in {*vars(type(inner)), *vars(inner)}
    return None if flag and is_inherited else bool(flag)


def _construct(
    name: str, kind: Callable[..., Any], settings: Mapping[str, Any], seed: int
) -> tuple[Any, Any]:
    """Return the user's object, and its settings as they are to be stored with its runs.

    Settings become keywords, a `Tracker`'s `settings`, or attributes of pytracking's `params`.
    """
    stored, accepted, keywords = as_builtins(settings, str), _parameters_of(kind), dict(settings)
    first, positional = next(iter(accepted), ""), []
    if isinstance(kind, type) and issubclass(kind, Tracker):
        if first in ("settings", "args"):
            stored = validate(name, kind.settings_type, settings)
            positional, keywords = [stored], {}
    elif first == "params" and hasattr(kind, "initialize"):
        keywords = {key: settings[key] for key in settings.keys() & accepted.keys() - {"params"}}
        if len(keywords) < len(settings) or accepted["params"].default is inspect.Parameter.empty:
            positional = [_pytracking_params(name, kind, settings)]
    inner = _call(name, kind, positional, keywords | ({"seed": seed} if "seed" in accepted else {}))
    if isinstance(inner, Tracker):
        inner.seed = seed  # Its constructor may not have passed the seed on.
    return inner, stored


def _parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    with suppress(ValueError):  # Compiled code need not declare any.
        return inspect.signature(function).parameters
    return {}


def _call(name: str, function: Callable[..., Any], positional: list[Any], keywords: dict[str, Any]) -> Any:
    try:
        with suppress(ValueError):
            inspect.signature(function).bind(*positional, **keywords)
    except TypeError as error:
        raise InputError(f"bad settings for {name}: {error}") from None
    return function(*positional, **keywords)


class Parameters(SimpleNamespace):
    """Settings as attributes, with the two methods that pytracking's trackers call on their `params`."""

    def get(self, name: str, *default: Any) -> Any:
        return getattr(self, name, *default)

    def has(self, name: str) -> bool:
        return hasattr(self, name)


def _pytracking_params(name: str, kind: Any, settings: Mapping[str, Any]) -> Any:
    """Make `params`, perhaps from a parameter file. Settings that no function takes become its attributes."""
    params, taken, code = settings.get("params", {}), {*_parameters_of(kind)}, _source_files(kind)
    if isinstance(params, str | Path):
        function = loading.load(f"{params}:parameters")
        arguments = _parameters_of(function).keys()
        params = _call(name, function, [], {key: settings[key] for key in settings.keys() & arguments})
        taken |= arguments
    elif isinstance(params, Mapping):
        params = Parameters(**params)
    for key in sorted(settings.keys() - taken):
        if not hasattr(params, key) and not _is_mentioned(key, code):
            raise no_such_setting(name, key, [*getattr(params, "__dict__", ()), *sorted(taken)])
        setattr(params, key, settings[key])
    with suppress(AttributeError):  # OSTrack's family reads this, and only its own runner sets it.
        params.debug = getattr(params, "debug", 0)
    return params


def _is_mentioned(key: str, code: list[Path]) -> bool:
    """Tell whether a tracker may read a parameter that its file lacks, as in params.get("rate", 0.1)."""
    use = re.compile(rf"""[."']{re.escape(key)}\b""".encode())
    return key.isidentifier() and (not code or any(use.search(file.read_bytes()) for file in code))


def _source_files(kind: type) -> list[Path]:
    """List the imported files beside a class and in its bases' packages. A notebook's class has none."""
    files = {
        name: Path(getattr(module, "__file__", None) or "") for name, module in sys.modules.copy().items()
    }
    if kind.__module__ == "__main__" or kind.__module__ not in files:
        return []
    packages = {base.__module__.split(".")[0] for base in kind.mro()}
    packages |= {sibling.stem for sibling in files[kind.__module__].parent.iterdir()}
    return [file for name, file in files.items() if name.split(".")[0] in packages and file.suffix == ".py"]
