"""SAM's view of one target: the crop that it sees, what it remembers, and which of its masks is likeliest.

On a small picture, SAM takes a like shape of any colour for its target, so colours judge the masks too.
"""

import math
from typing import NamedTuple, cast

import cv2
import numpy as np

from parttrack_cli.geometry import Box, Floats, Frame, Mask, overlap
from parttrack_cli.trackers.net.network import Tensor
from parttrack_cli.trackers.sam.network import Sam
from parttrack_cli.trackers.sam.shapes import MEMORIES, PROMPT_SIDE, blank_memory, sides

CONTEXT, MARGIN = 0.55, 20  # A crop exceeds its box by this share of the box's mean side, and by these px.
SPECK = 0.15  # A piece of a mask with less than this share of the largest one's area is left out of its box.
EDGE = -0.5  # The logit at a mask's edge. At 0, thin parts are lost.

BINS = [12, 32, 32]  # The colour histograms have so many bins for Y, Cr and Cb.
NEARNESS = 0.25  # In choosing a mask, overlap with the expected box counts this much, and its score counts 1.
CLEAN = 0.95  # A mask is remembered if its quality and its likeness reach this share of their usual values.
SPACING = 2  # Memories are so many believed masks apart, so that a short mistake cannot fill them all.


class Crop(NamedTuple):
    """A region inside the frame. It is stretched to a square, so a thin target covers more cells."""

    x: int
    y: int
    w: int
    h: int

    @classmethod
    def around(cls, box: Box, frame: Frame) -> "Crop":
        """Return the region around a box, shifted and cut to lie within the frame."""
        context = CONTEXT * math.sqrt(box.w * box.h) + MARGIN
        x, w = _span(box.x + box.w / 2, box.w + context, frame.shape[1])
        y, h = _span(box.y + box.h / 2, box.h + context, frame.shape[0])
        return cls(x, y, w, h)

    def picture(self, frame: Frame, side: int) -> Frame:
        """Return the region as a (side, side, 3) BGR picture."""
        region = np.ascontiguousarray(frame[self.y : self.y + self.h, self.x : self.x + self.w])
        method = cv2.INTER_AREA if min(self.w, self.h) > side else cv2.INTER_LINEAR
        square = cv2.resize(region, (side, side), interpolation=method)
        return cast(Frame, square if square.ndim == 3 else cv2.cvtColor(square, cv2.COLOR_GRAY2BGR))

    def corners(self, box: Box, side: int) -> Tensor:
        """Return the left, top, right and bottom of a box of the frame, in a picture's pixels."""
        corners = np.array([box[:2], np.add(box[:2], box[2:])])
        return ((corners - self[:2]) / self[2:] * side).astype(np.float32).ravel()

    def bounds(self, mask: Mask) -> Box | None:
        """Return the box around a picture's mask, in the frame's pixels, or None if the mask is empty."""
        pieces = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:]  # rows of x, y, w, h, area
        if not len(pieces):
            return None
        pieces = pieces[pieces[:, 4] >= SPECK * pieces[:, 4].max()]
        first, last = pieces[:, :2].min(axis=0), (pieces[:, :2] + pieces[:, 2:4]).max(axis=0)
        scale = np.divide(self[2:], len(mask))
        return Box(*(first * scale + self[:2]).tolist(), *((last - first) * scale).tolist())

    def cuts(self, box: Box, frame: Frame) -> bool:
        """Tell whether a mask's box reaches a side of the crop that is no side of the frame."""
        gaps = np.abs(self.corners(box, 1) - [0, 0, 1, 1])
        beyond = [self.x, self.y, frame.shape[1] - self.x - self.w, frame.shape[0] - self.y - self.h]
        return bool(np.any((gaps < 1e-4) & (np.array(beyond) > 0)))


def draw_mask(logits: Tensor, region: Box, shape: tuple[int, ...]) -> Mask:
    """Return the mask, in a frame of this shape, of logits that span a region. That may leave the frame."""
    mask = np.zeros(shape[:2], bool)
    left, top = max(round(region.x), 0), max(round(region.y), 0)
    inside = mask[top : max(round(region.y + region.h), 0), left : max(round(region.x + region.w), 0)]
    if inside.size:
        across, down = region.w / logits.shape[1], region.h / logits.shape[0]
        x, y = region.x - left + (across - 1) / 2, region.y - top + (down - 1) / 2
        move, size = np.array([[across, 0, x], [0, down, y]]), inside.shape[::-1]
        moved = cv2.warpAffine(logits, move, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        inside[...] = moved > EDGE
    return mask


def _span(centre: float, length: float, limit: int) -> tuple[int, int]:
    """Return the start and length of a range around `centre`, shifted and cut to lie within [0, limit)."""
    size = min(round(length), limit)
    return min(max(round(centre - size / 2), 0), limit - size), size


def histogram(picture: Frame, mask: Mask) -> Floats:
    """Return each colour's share of the mask's pixels, blurred along brightness, which the light changes."""
    colours = cv2.cvtColor(picture, cv2.COLOR_BGR2YCrCb)
    counts = cv2.calcHist([colours], [0, 1, 2], mask.view(np.uint8), BINS, [0, 256] * 3).astype(float)
    padded = np.concatenate([counts[:1], counts, counts[-1:]])
    return (padded[:-2] + 2 * counts + padded[2:]) / (4 * max(counts.sum(), 1))


def likeness(first: Floats, second: Floats) -> float:
    """Return the Bhattacharyya coefficient: 1 for equal histograms, and 0 for two with no common colour."""
    return float(np.sqrt(first * second).sum())


class Memory(NamedTuple):
    """A picture and its mask, as the network and the colours recall them."""

    cells: Tensor
    colours: Floats


class Sighting(NamedTuple):
    """One mask that SAM sees in a crop."""

    crop: Crop
    bounds: Box
    logits: Tensor  # They span the crop.
    quality: float  # The network's prediction of the mask's overlap with the true one.
    likeness: float  # How like the nearest remembered colours its own are.
    colours: Floats
    features: Tensor  # They describe the crop's picture.

    @property
    def score(self) -> float:
        """From 0 to 1: how far SAM and the colours together believe in the mask."""
        return self.quality * self.likeness


def mask_of_box(sam: Sam, frame: Frame, box: Box) -> Mask:
    """Return the mask that SAM takes a box to mean. It lies within the box, and fills it if SAM sees none."""
    crop = Crop.around(box, frame)
    picture = crop.picture(frame, PROMPT_SIDE).astype(np.float32)
    logits = sam.run("prompt", PROMPT_SIDE, picture, crop.corners(box, PROMPT_SIDE))[0][0]
    filled = draw_mask(np.ones((1, 1), np.float32), box, frame.shape)
    mask = draw_mask(logits, Box(*crop), frame.shape) & filled
    return mask if mask.any() else filled


class Segmenter:
    """Finds a target again by its first mask and its latest clean ones.

    A small target is seen in a smaller picture, which is quicker. Each size has memories of its own.
    """

    def __init__(self, sam: Sam, frame: Frame, crop: Crop, mask: Mask) -> None:
        self._sam = sam
        self._first = {
            side: (crop.picture(frame, side), crop.picture(mask * np.uint8(255), side)[..., 0] > 127)
            for side in sides(sam.size)
        }
        self._memories: dict[int, list[Memory]] = {}  # The first one, and then the others from the latest on.
        self._usual = np.array([0.8, 0.8])  # These are the usual quality and likeness.
        self._unremembered = 0  # So many masks have been believed since the last memory.

    def find(self, frame: Frame, crop: Crop, expected: Box) -> Sighting | None:
        """Return the likeliest mask in a crop, or None if SAM says that the target is not there."""
        small, large = sides(self._sam.size)
        side = small if math.sqrt(crop.w * crop.h) < small else large
        picture, memories = crop.picture(frame, side), self._recall(side)
        logits, qualities, presence, features = self._run(picture, [memory.cells for memory in memories])
        found = []
        for own_logits, quality in zip(logits, qualities.tolist(), strict=True):
            mask = _enlarged(own_logits) > EDGE
            if presence > 0 and (bounds := crop.bounds(mask)):
                colours = histogram(picture, mask)
                alike = max(likeness(colours, memory.colours) for memory in memories)
                found.append(Sighting(crop, bounds, own_logits, quality, alike, colours, features))
        ranks = [seen.score + NEARNESS * overlap(seen.bounds, expected) for seen in found]
        return found[int(np.argmax(ranks))] if found else None

    def learn(self, seen: Sighting) -> None:
        """Take a sighting as true. Only a clean one is remembered, or SAM would learn occluders."""
        marks = np.array([seen.quality, seen.likeness])
        self._unremembered += 1
        if self._unremembered >= SPACING and (marks > CLEAN * self._usual).all():
            self._unremembered, mask = 0, _enlarged(seen.logits) > 0
            memories = self._memories[len(mask)]
            memories.insert(1, Memory(self._memorise(seen.features, mask), seen.colours))
            memories.pop()
        self._usual += 0.1 * (marks - self._usual)

    def _recall(self, side: int) -> list[Memory]:
        """Return the memories of one size. At first, all of them are of the first frame."""
        if side not in self._memories:
            picture, mask = self._first.pop(side)
            features = self._run(picture, [blank_memory(side)] * MEMORIES)[-1]
            first = Memory(self._memorise(features, mask), histogram(picture, mask))
            self._memories[side] = [first] * MEMORIES
        return self._memories[side]

    def _run(self, picture: Frame, memories: list[Tensor]) -> list[Tensor]:
        return self._sam.run("segment", len(picture), picture.astype(np.float32), np.vstack(memories))

    def _memorise(self, features: Tensor, mask: Mask) -> Tensor:
        return self._sam.run("memorise", len(mask), features, mask.astype(np.float32))[0]


def _enlarged(logits: Tensor) -> Tensor:
    """Return logits at the size of the picture, of which they have a quarter."""
    return np.asarray(cv2.resize(logits, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC), np.float32)
