"""BHMC's model of the target: square patches at offsets from a centre, and where new ones should go."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.align import conditioning
from parttrack_cli.geometry import Floats

BINS = 16

Image = NDArray[np.float32]  # grey, in [0, 1)


@dataclass
class Star:
    """Positions are x, y. A patch's place is its top left corner."""

    centre: Floats
    places: Floats  # (n, 2)
    offsets: Floats  # (n, 2): where each patch rests, from the centre
    templates: Image  # (n, side, side)

    def keep(self, which: NDArray[np.bool_]) -> None:
        self.places, self.offsets = self.places[which], self.offsets[which]
        self.templates = self.templates[which]

    def blend(self, seen: Image, share: float) -> None:
        self.templates += share * (seen - self.templates)
        self.offsets += share * (self.places - self.centre - self.offsets)

    def grow(self, places: Floats, image: Image, corner: Floats, background: Image, limit: int) -> None:
        """Add the best-conditioned free places that look more like the patches than the background."""
        side = self.templates.shape[1]
        gaps = np.abs(places.T[:, None] - self.places.T[:, :, None])
        places = places[(np.maximum(*gaps) >= side).all(axis=0)]
        if not len(places):
            return
        seen = cut(image, places - corner, side)
        merit = conditioning(seen)
        if len(self.places):
            ours, theirs = likeness(seen, [self.templates, background])
            merit *= ours > theirs
        picks: list[int] = []
        while len(self.places) + len(picks) < limit and merit.max() > 0:
            picks.append(int(merit.argmax()))
            merit *= np.abs(places - places[picks[-1]]).max(axis=1) >= side
        self.places = np.concatenate([self.places, places[picks]])
        self.offsets = np.concatenate([self.offsets, places[picks] - self.centre])
        self.templates = np.concatenate([self.templates, seen[picks]])


def cut(image: Image, places: Floats, side: int) -> Image:
    patches = [
        cv2.getRectSubPix(image, (side, side), middle) for middle in (places + (side - 1) / 2).tolist()
    ]
    return np.array(patches, np.float32).reshape(-1, side, side)


def likeness(patches: Image, others: list[Image]) -> list[Floats]:
    """Give the Bhattacharyya coefficient between each patch's grey histogram and that of each of `others`."""
    own = _histograms(patches.reshape(len(patches), -1))
    return [np.sqrt(own * _histograms(pixels.reshape(1, -1))).sum(axis=1) for pixels in others]


def _histograms(rows: Image) -> Floats:
    bins = (rows * BINS).astype(int) + BINS * np.arange(len(rows))[:, None]
    return np.bincount(bins.ravel(), minlength=BINS * len(rows)).reshape(-1, BINS) / rows.shape[1]
