"""Overlap where the edge of the image, or a rotated true box, matters."""

import numpy as np

from parttrack_cli.datasets.sequence import Annotation
from parttrack_cli.geometry import Floats, has_area, overlap

Point = tuple[float, float]


def clamped(boxes: Floats, size: tuple[int, int]) -> Floats:
    """GOT-10k's way: the corner moves into the image and keeps its size, as far as that fits."""
    corner = np.clip(boxes[:, :2], 0, size)
    return np.hstack([corner, np.clip(boxes[:, 2:], 0, size - corner)])


def cut(boxes: Floats, size: tuple[int, int]) -> Floats:
    """The part of each box that lies in the image."""
    corner = np.clip(boxes[:, :2], 0, size)
    return np.hstack([corner, np.clip(boxes[:, :2] + boxes[:, 2:], 0, size) - corner])


def visible_overlap(boxes: Floats, annotation: Annotation, start: int) -> Floats:
    """VOT's overlap of boxes with the truth from row `start`: of polygons if any, and inside the image."""
    rows = slice(start, start + len(boxes))
    size, truth = annotation.frame_size, annotation.truth[rows]
    if size:
        boxes, truth = cut(boxes, size), cut(truth, size)
    if annotation.polygons is None:
        return overlap(boxes, truth)
    overlaps = np.zeros(len(boxes))
    for row in np.flatnonzero(has_area(boxes) & has_area(annotation.truth[rows])):
        polygon = annotation.polygons[start + row].reshape(4, 2).tolist()
        if size:
            polygon = _inside(polygon, 0, 0, *size)
        x, y, w, h = boxes[row]
        shared = _area(_inside(polygon, x, y, w, h))
        overlaps[row] = min(shared / (_area(polygon) + w * h - shared), 1)
    return overlaps


def _inside(polygon: list[Point], x: float, y: float, w: float, h: float) -> list[Point]:
    """Clip a polygon to a box, one side at a time (Sutherland and Hodgman)."""
    for axis, edge, sign in ((0, x, 1), (0, x + w, -1), (1, y, 1), (1, y + h, -1)):
        kept = []
        for a, b in zip(polygon, polygon[1:] + polygon[:1], strict=True):
            depth_a, depth_b = sign * (a[axis] - edge), sign * (b[axis] - edge)
            if depth_a >= 0:
                kept.append(a)
            if depth_a * depth_b < 0:
                share = depth_a / (depth_a - depth_b)
                kept.append((a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])))
        polygon = kept
    return polygon


def _area(polygon: list[Point]) -> float:
    pairs = zip(polygon, polygon[1:] + polygon[:1], strict=True)
    return abs(sum(a[0] * b[1] - b[0] * a[1] for a, b in pairs)) / 2
