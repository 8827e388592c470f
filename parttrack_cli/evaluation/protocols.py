"""Where and how a tracker is started: one pass, OTB's two robustness tests, and VOT's protocols."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.metrics.regions import exact_overlap
from parttrack_cli.evaluation.metrics.rules import RULES
from parttrack_cli.evaluation.metrics.vot import RESET_DELAY
from parttrack_cli.evaluation.store.records import Pass, Protocol
from parttrack_cli.geometry import Floats, has_area
from parttrack_cli.masks import encoded_overlap

TRE_STARTS = 20
TRE_SHORTEST = 20  # The last start leaves this many frames.
SRE_SCALES = (0.8, 0.9, 1.1, 1.2)
ANCHOR_SPACING = 50  # The frames between VOT's anchors.


class Start(NamedTuple):
    """Where one pass begins."""

    row: int
    box: Floats  # In the annotation's coordinates.
    rescale: float = 1.0  # The box is this many times the true size.
    until_failure: bool = False  # The pass ends at the first frame for which `has_failed`.
    backward: bool = False  # The pass runs towards the first frame.

    def rows(self, length: int) -> range:
        """List the rows that the pass covers, in running order, in a sequence of this length."""
        return range(self.row, -1, -1) if self.backward else range(self.row, length)


def run_protocol(protocol: Protocol, annotation: Annotation, follow: Callable[[Start], Pass]) -> list[Pass]:
    """Make the passes with `follow`, which starts the tracker and tracks to the end or to a failure."""
    if protocol != "reset":
        return [follow(start) for start in starts(protocol, annotation)]
    passes = []
    rows = _startable(annotation)
    while len(rows):
        passes.append(follow(Start(int(rows[0]), annotation.truth[rows[0]], until_failure=True)))
        rows = rows[rows >= passes[-1].rows[-1] + RESET_DELAY]
    return passes


def starts(protocol: Protocol, annotation: Annotation) -> list[Start]:
    """List the starts that are known beforehand, which for the reset protocol is the first alone."""
    if not has_area(annotation.truth[0]):
        raise InputError(f"{annotation.name}: the first row of the annotation holds no box to start from")
    if protocol not in ("ope", "sre") and not has_area(annotation.truth[1:]).any():
        raise InputError(f"{annotation.name}: {protocol} needs more of the truth than its first row")
    if protocol == "tre":
        return [Start(row, annotation.truth[row]) for row in temporal_rows(annotation)]
    if protocol == "sre":
        return spatial_starts(annotation)
    return anchor_starts(annotation) if protocol == "anchors" else [Start(0, annotation.truth[0])]


def has_failed(box: ArrayLike, mask: str | None, annotation: Annotation, row: int) -> bool:
    """Tell whether a box or encoded mask, in the annotation's coordinates, misses a visible target."""
    is_hidden = annotation.visible is not None and not annotation.visible[row]
    if is_hidden or not has_area(annotation.truth[row]):
        return False
    if mask is not None and annotation.masks:
        return encoded_overlap(mask, annotation.masks[row], annotation.frame_size) == 0
    truth = annotation.truth if annotation.polygons is None else annotation.polygons
    return bool(exact_overlap(np.array([box], float), truth[row : row + 1], annotation.frame_size)[0] <= 0)


def anchor_starts(annotation: Annotation) -> list[Start]:
    """List the data set's anchors, or else every 50th frame and the last, towards the farther end."""
    truth = annotation.truth
    if annotation.anchors is not None and annotation.anchors.any():
        rows = np.flatnonzero(annotation.anchors).tolist()
        return [Start(row, truth[row], backward=bool(annotation.anchors[row] < 0)) for row in rows]
    usable = _startable(annotation) if len(_startable(annotation)) else np.zeros(1, np.intp)
    wanted = [*range(0, len(truth), ANCHOR_SPACING), len(truth) - 1]
    rows = sorted({int(usable[np.abs(usable - row).argmin()]) for row in wanted})
    return [Start(row, truth[row], backward=row > len(truth) - 1 - row) for row in rows]


def temporal_rows(annotation: Annotation) -> list[int]:
    """Spread twenty starts evenly over the rows where a start is allowed."""
    rows = _startable(annotation)
    if RULES[annotation.rules].invalid == "otb":
        rows = rows[(annotation.truth[rows] > 0).all(axis=1)]
    for first, last in annotation.omit:
        rows = rows[(rows < first) | (rows > last)]
    rows = rows[rows <= len(annotation.truth) - TRE_SHORTEST]
    if not len(rows):
        return [0]
    picks = [step * len(rows) // (TRE_STARTS - 1) for step in range(TRE_STARTS - 1)] + [len(rows) - 1]
    return sorted(set(rows[picks].tolist()))


def spatial_starts(annotation: Annotation) -> list[Start]:
    """List four shifts, four corners pushed out and four scales, to the pixel as in OTB's shiftInitBB.m."""
    x, y, w, h = annotation.truth[0]
    dx, dy = math.ceil(0.1 * w), math.ceil(0.1 * h)
    boxes = [[x - dx, y, w, h], [x + dx, y, w, h], [x, y - dy, w, h], [x, y + dy, w, h]]
    for top, height in _pushed_out(y, h):
        boxes += [[left, top, width, height] for left, width in _pushed_out(x, w)]
    for scale in SRE_SCALES:
        scaled = (x + w / 2 - scale * w / 2, y + h / 2 - scale * h / 2, scale * w, scale * h)
        boxes.append(list(map(_nearest, scaled)))
    # A box moves in from the left and top edges with its size, and is cut at the other two.
    exact = np.array(boxes, float)
    corners = np.maximum(exact[:, :2], annotation.origin)
    sizes = np.minimum(exact[:, 2:], np.add(annotation.frame_size or np.inf, annotation.origin) - corners)
    inside = np.hstack([corners, np.maximum(sizes, 1)])
    return [Start(0, box, scale) for box, scale in zip(inside, (1.0,) * 8 + SRE_SCALES, strict=True)]


def _pushed_out(first: float, side: float) -> list[tuple[float, float]]:
    """Move the first pixel of a side out by a tenth, and then the last. Return each (first pixel, side)."""
    last = first + side - 1
    moved = _nearest(first - 0.1 * side)
    return [(moved, last - moved + 1), (first, _nearest(last + 0.1 * side) - first + 1)]


def shifts(count: int) -> list[tuple[int, int]]:
    """List the starts of a deterministic tracker's repeats: exact; left, right, up, down; then wider."""
    reach = range(-math.isqrt(count), math.isqrt(count) + 1)
    grid = [(dx, dy) for dy in reach for dx in reach]
    return sorted(grid, key=lambda shift: (shift[0] ** 2 + shift[1] ** 2, abs(shift[1])))[:count]


def _startable(annotation: Annotation) -> NDArray[np.intp]:
    """List the rows that show the target with a box of at least a pixel."""
    usable = (annotation.truth[:, 2:] >= 1).all(axis=1) & has_area(annotation.truth)
    if annotation.visible is not None:
        usable[1:] &= annotation.visible[1:]
    return np.flatnonzero(usable)


def _nearest(value: float) -> int:
    """Round halves away from zero, as in MATLAB."""
    return int(math.copysign(math.floor(abs(value) + 0.5), value))
