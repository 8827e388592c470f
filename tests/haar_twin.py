"""The Haar features in plain NumPy, from the pixels, as the oracle for the kernels and the trackers."""

import math
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np


def features(image, x, y, w, h):
    """The 192 raw features of a box. Beyond the image, its edge pixels repeat."""
    rows = np.clip(np.arange(y, y + h), 0, image.shape[0] - 1)
    columns = np.clip(np.arange(x, x + w), 0, image.shape[1] - 1)
    patch = image[np.ix_(rows, columns)] / 255
    return np.array([cell(patch, *place) for place in product(range(1, 5), range(1, 5), (1, 2))]).ravel()


def cell(patch, row, column, scale):
    def pieces(rows, columns):
        down, across = spans(row, scale, rows, patch.shape[0]), spans(column, scale, columns, patch.shape[1])
        return [patch[a, b].sum() / patch[a, b].size for a in down for b in across]

    whole, halves, thirds, middle = (0, 1, 1), (0, 2, 2), (0, 3, 3), (1, 3, 4)
    return [
        np.dot(pieces(halves, whole), [1, -1]),
        np.dot(pieces(whole, halves), [1, -1]),
        np.dot(pieces(whole, thirds), [1, -2, 1]) / 2,
        np.dot(pieces(thirds, whole), [1, -2, 1]) / 2,
        np.dot(pieces(halves, halves), [1, -1, -1, 1]) / 2,
        (pieces(whole, whole)[0] - pieces(middle, middle)[0]) * 4 / 3,
    ]


@cache
def spans(centre, scale, cut, side):
    """Slices of a cell along one axis. `cut` is (first, last, of how many); quarters count as one piece."""
    first, last, count = cut
    marks = (first, last) if count == 4 else range(first, last + 1)
    edges = [(centre + scale * (Fraction(mark, count) - Fraction(1, 2))) * side / 5 for mark in marks]
    edges = [nearest(edge) for edge in edges]
    starts = [min(edge, side - 1) for edge in edges[:-1]]
    return [slice(start, max(end, start + 1)) for start, end in zip(starts, edges[1:], strict=True)]


def normalised(image, x, y, w, h, edge_weight, floor, gain):
    """The 192 features of the paper's tracker."""
    padded = np.pad(image, 64, "edge") / 255
    found = []
    for row, column, scale in product(range(1, 5), range(1, 5), (1, 2)):
        (left, width), (top, height) = extent(column, scale, w), extent(row, scale, h)
        patch = padded[64 + y + top :][:height, 64 + x + left :][:, :width]
        (t4, t3, t2), (l4, l3, l2) = ([nearest(Fraction(side, n)) for n in (4, 3, 2)] for side in patch.shape)
        (a, b), (c, d) = [[q.mean() for q in np.hsplit(half, [l2])] for half in np.vsplit(patch, [t2])]
        f = np.array(
            [
                edge_weight * ((a + b) - (c + d)) / 2,
                edge_weight * (patch[:, :l2].mean() - patch[:, l2:].mean()),
                (patch.mean() - patch[:, l3:-l3].mean()) * 3 / 2,
                (patch.mean() - patch[t3:-t3].mean()) * 3 / 2,
                ((a + d) - (b + c)) / 2,
                (patch.mean() - patch[t4:-t4, l4:-l4].mean()) * 4 / 3,
            ]
        )
        found.append(f / np.sqrt(f @ f + floor**2))
    return gain * np.concatenate(found) / np.sqrt(32)


def nearest(value):
    return math.floor(value + Fraction(1, 2))


@cache
def extent(centre, scale, side):
    """The start and length of a cell along one axis. A small cell lies in the middle of the large one."""
    length, large = (max(nearest(Fraction(n * side, 5)), 3) for n in (scale, 2))
    return nearest(Fraction(centre * side, 5) - Fraction(large, 2)) + (large - length) // 2, length
