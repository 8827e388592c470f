"""Colour histograms of masks. On a small picture, SAM takes a like shape of any colour for its target."""

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli.geometry import Box, Floats, Frame
from parttrack_cli.trackers.sam.crop import Crop

LUMAS, CHROMAS = 12, 32  # bins of Y, and of Cr and Cb
SIDE = 192  # px, of the picture of a region that is searched


def histogram(picture: Frame, mask: NDArray[np.bool_]) -> Floats:
    """The share of each colour among the mask's pixels."""
    return _shares(_codes(picture)[mask])


def likeness(one: Floats, other: Floats) -> float:
    """The Bhattacharyya coefficient: 1 for equal histograms, and 0 for two with no colour in common."""
    return float(np.sqrt(one * other).sum())


def likeliest_place(frame: Frame, colours: Floats, last: Box, reach: float, rejected: list[Box]) -> Box:
    """The box of `last`'s size, away from those rejected, that is richest in `colours`. `reach` is Crop's."""
    crop = Crop.around(last, frame, SIDE, reach)
    codes, size = _codes(crop.picture(frame)), crop.inward(last)
    odds = (colours / (colours + _shares(codes) + 1e-9)).astype(np.float32)[codes]
    for box in rejected:
        x, y, w, h = map(round, crop.inward(box))
        odds[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)] = 0
    window = [min(max(round(side), 1), SIDE) for side in (size.w, size.h)]
    x, y = cv2.minMaxLoc(cv2.blur(odds, window, borderType=cv2.BORDER_CONSTANT))[3]
    return last._replace(x=crop.x + x * crop.w / SIDE - last.w / 2, y=crop.y + y * crop.h / SIDE - last.h / 2)


def _codes(picture: Frame) -> NDArray[np.int32]:
    """Each pixel's bin."""
    luma, red, blue = np.moveaxis(cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb).astype(np.int32), 2, 0)
    return (luma * LUMAS // 256 * CHROMAS + red * CHROMAS // 256) * CHROMAS + blue * CHROMAS // 256


def _shares(codes: NDArray[np.int32]) -> Floats:
    """Blurred along brightness, which changes with the light."""
    counts = np.bincount(codes.ravel(), minlength=LUMAS * CHROMAS**2).reshape(LUMAS, -1) / max(codes.size, 1)
    padded = np.pad(counts, ((1, 1), (0, 0)), "edge")
    return (padded[:-2] + 2 * counts + padded[2:]).ravel() / 4
