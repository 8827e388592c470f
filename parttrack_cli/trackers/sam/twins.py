"""Splits a mask that has spread over two like objects side by side."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

CORES = (0.5, 0.65, 0.8)  # an object's core lies at one of these shares of the mask's greatest depth
LEAST = 0.3  # of the mask's area, for each object
BETTER = 0.3  # the logarithm of how much nearer to the target's aspect each must be than the whole


def twins(mask: NDArray[np.bool_], aspect: float) -> list[NDArray[np.bool_]]:
    """The mask's two halves, if each is shaped more like the target than the whole is; or else the whole.

    `aspect` is the target's width over its height, in the mask's pixels.
    """

    def misfit(one: NDArray[np.bool_]) -> float:
        _, _, w, h = cv2.boundingRect(one.view(np.uint8))
        return abs(math.log(w / h / aspect))

    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 3)
    for level in CORES:
        shallow = (depth <= level * depth.max()).view(np.uint8)
        nearest_core = cv2.distanceTransformWithLabels(shallow, cv2.DIST_L2, 3)[1]
        large = np.flatnonzero(np.bincount(nearest_core[mask]) > LEAST * mask.sum())
        halves = [mask & (nearest_core == core) for core in large]
        if len(halves) == 2 and max(map(misfit, halves)) + BETTER < misfit(mask):
            return halves
    return [mask]
