"""Turns what a user's tracker returns for a frame into an Estimate."""

import math
from collections.abc import Mapping
from itertools import islice
from typing import Any

from parttrack_cli.geometry import Box
from parttrack_cli.trackers.base import Estimate

MAX_PARTS = 1000
BOX_KEYS = ("target_bbox", "bbox")  # pytracking's and pysot's
SCORE_KEYS = ("object_presence_score", "best_score", "conf_score", "score", "confidence")
EXPECTED = (
    "four finite numbers, (ok, box), (box, score), a dict with target_bbox or bbox, "
    f"or an Estimate with finite boxes, at most {MAX_PARTS} parts and a confidence in [0, 1]"
)


def estimate_from(answer: Any, last: Box, origin: int) -> Estimate:
    """Raises TypeError, ValueError or OverflowError for anything but EXPECTED.

    `last` stands for the box of a tracker that has lost the target. `origin` is 1 if the answer's boxes count
    pixels from 1. A score is kept as it is, whatever its range, since long-term measures rank by it.
    """
    lost = Estimate(last, 0.0, lost=True)
    if isinstance(answer, Estimate):
        confidence = _score(0.0 if answer.lost and answer.confidence is None else answer.confidence)
        parts = tuple(_box(part, origin) for part in islice(answer.parts, MAX_PARTS + 1))
        if len(parts) > MAX_PARTS or not 0 <= (confidence or 0) <= 1:
            raise ValueError
        return Estimate(_box(answer.box, origin), confidence, bool(answer.lost), parts)
    if isinstance(answer, Mapping):
        box = _box(_first(answer, BOX_KEYS), origin)
        # pytracking's trackers give [-1, -1, -1, -1] where they see no target.
        return lost if box.w == box.h == -1 else Estimate(box, _score(_first(answer, SCORE_KEYS)))
    if isinstance(answer, tuple | list) and len(answer) == 2:
        first, second = answer
        if isinstance(first, tuple | list) or math.prod(getattr(first, "shape", ())) > 1:
            return Estimate(_box(first, origin), _score(second))
        if first not in (True, False):
            raise ValueError
        return Estimate(_box(second, origin), 1.0) if first else lost  # OpenCV's box is then zeros
    return Estimate(_box(answer, origin))


def _first(answer: Mapping[str, Any], keys: tuple[str, ...]) -> Any:
    return next((answer[key] for key in keys if key in answer), None)


def _box(values: Any, origin: int) -> Box:
    if isinstance(values, str | bytes | Mapping | set):
        raise TypeError
    if hasattr(values, "reshape"):  # an array or a tensor, on any device
        values = values.reshape(-1)[:5].tolist()
    x, y, w, h = map(_number, islice(values, 5))
    return Box(x - origin, y - origin, w, h)


def _score(value: Any) -> float | None:
    return None if value is None else _number(value)


def _number(value: Any) -> float:
    if math.prod(getattr(value, "shape", ())) != 1:
        raise ValueError
    number = float(value.item() if hasattr(value, "item") else value)
    if not math.isfinite(number):
        raise ValueError
    return number
