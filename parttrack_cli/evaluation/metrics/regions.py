"""Overlap where the edge of the image, a rotated box, or a toolkit's way of counting pixels matters.

Regions are (frames, 4) boxes, or (frames, 8) convex polygons given as x1, y1, ..., x4, y4.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Floats, has_area, overlap
from parttrack_cli.masks import LARGEST, Size, mask_pixels

Point = tuple[float, float]
BATCH = 32  # This many frames are rasterised at once.


def true_regions(annotation: Annotation) -> Floats:
    """Return each frame's polygon, or else its box. It is NaN where the target is absent."""
    truth = annotation.truth if annotation.polygons is None else annotation.polygons
    present = has_area(annotation.truth) & (True if annotation.visible is None else annotation.visible)
    return np.where(present[:, None], truth, np.nan)


def clamped_overlap(boxes: Floats, truth: Floats, size: Size) -> Floats:
    """Measure as GOT-10k does: each box moves into the image and keeps its size, as far as that fits."""

    def clamped(these: Floats) -> Floats:
        corner = np.clip(these[:, :2], 0, size)
        return np.hstack([corner, np.clip(these[:, 2:], 0, size - corner)])

    return overlap(clamped(boxes), clamped(truth))


def exact_overlap(regions: Floats, truth: Floats, size: Size | None) -> Floats:
    """Return the intersection over union of the areas that lie inside the image."""
    if regions.shape[1] == truth.shape[1] == 4:
        return overlap(_cut(regions, size), _cut(truth, size)) if size else overlap(regions, truth)
    image = corners_of(np.array([[0, 0, *size]], float))[0].tolist() if size else None
    overlaps = np.zeros(len(regions))
    ours, theirs = corners_of(regions).tolist(), corners_of(truth).tolist()
    for row in np.flatnonzero(is_region(regions) & is_region(truth)):
        a, b = ours[row], theirs[row]
        inside_a, inside_b = (_inside(a, image), _inside(b, image)) if image else (a, b)
        shared = abs(_area(_inside(inside_a, b)))
        if shared > 0:
            overlaps[row] = min(shared / (abs(_area(inside_a)) + abs(_area(inside_b)) - shared), 1)
    return overlaps


def pysot_overlap(regions: Floats, truth: Floats, size: Size | None) -> Floats:
    """Count whole pixels as pysot does: corners are rounded, and a box covers x to x + w."""
    a, b = (np.floor(corners_of(either) + 0.5) for either in (regions, truth))
    return _pixel_overlap(a, b, is_region(regions) & is_region(truth), size or LARGEST, tips=False)


def toolkit_overlap(regions: Floats, truth: Floats, size: Size | None) -> Floats:
    """Count pixels as the VOT toolkit does: a rounded box covers x to x + w - 1. Two absent ones give 1."""
    regions, truth, size = regions.round(), truth.round(), size or LARGEST
    found, present = is_region(regions), is_region(truth)
    if regions.shape[1] == truth.shape[1] == 4:
        overlaps = exact_overlap(regions, truth, size)
    else:
        a, b = corners_of(regions, inset=1), corners_of(truth, inset=1)
        overlaps = _pixel_overlap(a, b, found & present, size, tips=True)
    return np.where(found | present, overlaps, 1)


OVERLAPS = {"exact": exact_overlap, "pysot": pysot_overlap, "toolkit": toolkit_overlap}  # By `Rules.regions`.


def mask_overlap(regions: Floats, masks: Iterable[str], size: Size | None) -> Floats:
    """Measure as `toolkit_overlap` does, between a region and an encoded mask in each frame."""
    regions, size = regions.round(), size or LARGEST
    found, overlaps = is_region(regions), np.zeros(len(regions))
    corners = corners_of(regions, inset=1)
    for row, mask in enumerate(masks):
        if not (mask and found[row]):
            overlaps[row] = not (mask or found[row])
            continue
        x, y, pixels = mask_pixels(mask)
        top, bottom = np.clip([corners[row, :, 1].min(), corners[row, :, 1].max()], 0, size[1] - 1)
        area = _pixels(*_spans(corners[row : row + 1], np.arange(top, bottom + 1)[None], size, tips=True))[0]
        columns, lines = x + np.arange(pixels.shape[1]), y + np.arange(pixels.shape[0], dtype=float)
        pixels = pixels & ((columns >= 0) & (columns < size[0])) & ((lines >= 0) & (lines < size[1]))[:, None]
        left, right = _spans(corners[row : row + 1], lines[None], size, tips=True)
        shared = np.count_nonzero(pixels & (columns >= left.T) & (columns <= right.T))
        overlaps[row] = shared / max(area + np.count_nonzero(pixels) - shared, 1)
    return overlaps


def check_columns(boxes: Floats, truth: Floats, name: object) -> None:
    """Refuse (frames, 4) results whose first box is the true one only if it is read in another way."""
    row = int(has_area(boxes[: len(truth)]).argmax())
    first, second = boxes[row].reshape(2, 2)
    readings = [boxes[row], [*first, *second - first], [*first - second / 2, *second]]
    as_given, *fits = overlap(readings, truth[row])
    for reading, fit in zip(("corners", "centre and size"), fits, strict=True):
        if fit > max(0.8, as_given + 0.1):
            raise InputError(
                f"{name}: the first box gives the target's {reading}, where x,y,w,h is expected; "
                "convert the rows, or give a file the header x1,y1,x2,y2 or cx,cy,w,h"
            )


def is_region(regions: Floats) -> NDArray[np.bool_]:
    """Tell which boxes or polygons have a width and a height."""
    return has_area(regions) if regions.shape[1] == 4 else (np.ptp(corners_of(regions), 1) > 0).all(axis=1)


def corners_of(regions: Floats, inset: int = 0) -> Floats:
    """Return (frames, 4, 2) corners. A box's right and bottom sides move in by `inset` pixels."""
    if regions.shape[1] == 8:
        return regions.reshape(-1, 4, 2)
    return regions[:, None, :2] + (regions[:, None, 2:] - inset) * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def _cut(boxes: Floats, size: Size) -> Floats:
    """Return the part of each box that lies in the image."""
    corner = np.clip(boxes[:, :2], 0, size)
    return np.hstack([corner, np.clip(boxes[:, :2] + boxes[:, 2:], 0, size) - corner])


def _inside(polygon: list[Point], convex: list[Point]) -> list[Point]:
    """Clip a polygon to a convex one, a side at a time (Sutherland and Hodgman)."""
    turn = 1 if _area(convex) > 0 else -1
    for (x0, y0), (x1, y1) in zip(convex, convex[1:] + convex[:1], strict=True):
        depths = [turn * ((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0)) for x, y in polygon]
        kept = []
        for i, (b, depth_b) in enumerate(zip(polygon, depths, strict=True)):
            a, depth_a = polygon[i - 1], depths[i - 1]
            if depth_a * depth_b < 0:
                share = depth_a / (depth_a - depth_b)
                kept.append((a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])))
            if depth_b >= 0:
                kept.append(b)
        polygon = kept
    return polygon


def _area(polygon: list[Point]) -> float:
    """Return the area, whose sign tells which way round the corners go."""
    pairs = zip(polygon, polygon[1:] + polygon[:1], strict=True)
    return sum(a[0] * b[1] - b[0] * a[1] for a, b in pairs) / 2


def _pixel_overlap(a: Floats, b: Floats, real: NDArray[np.bool_], size: Size, tips: bool) -> Floats:
    """Measure between (frames, 4, 2) whole-numbered corners. `tips` counts lines that are one pixel long."""
    low, high = np.stack([a, b]).min(axis=2), np.stack([a, b]).max(axis=2)
    rows = np.flatnonzero(real & (low.max(axis=0) <= high.min(axis=0)).all(axis=1))
    top, bottom = np.clip([low.min(axis=0)[:, 1], high.max(axis=0)[:, 1]], 0, size[1] - 1)
    overlaps = np.zeros(len(a))
    for begin in range(0, len(rows), BATCH):
        batch = rows[begin : begin + BATCH]
        lines = top[batch, None] + np.arange((bottom - top)[batch].max() + 1)
        left_a, right_a = _spans(a[batch], lines, size, tips)
        left_b, right_b = _spans(b[batch], lines, size, tips)
        shared = _pixels(np.maximum(left_a, left_b), np.minimum(right_a, right_b))
        overlaps[batch] = shared / np.maximum(_pixels(left_a, right_a) + _pixels(left_b, right_b) - shared, 1)
    return overlaps


def _spans(corners: Floats, lines: Floats, size: Size, tips: bool) -> tuple[Floats, Floats]:
    """Find each polygon's first and last column in the image on each of its (frames, n) `lines` of pixels."""
    x, y = corners.T[..., None]
    across, down = x[[3, 0, 1, 2]] - x, y[[3, 0, 1, 2]] - y
    left, right = x.min(axis=0), x.max(axis=0)
    if (across * down).any():  # Some are not upright boxes.
        along = (lines - y) / np.where(down == 0, 0.5, down)  # A level side meets its own line alone.
        crossings = np.where((along >= 0) & (along <= 1), x + along * across, np.nan)
        left, right = np.floor(np.fmin.reduce(crossings)), np.floor(np.fmax.reduce(crossings))
    covered = (lines >= y.min(axis=0)) & (lines <= np.minimum(y.max(axis=0), size[1] - 1))
    covered &= (left <= right) if tips else (left < right)
    left, right = np.maximum(left, 0), np.minimum(right, size[0] - 1)
    return np.where(covered, left, np.inf), np.where(covered, right, -1)


def _pixels(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.maximum(right - left + 1, 0).sum(axis=1))
