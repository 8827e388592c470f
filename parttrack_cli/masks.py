"""Converts masks between arrays, the VOT toolkit's run lengths and DAVIS's PNGs, and compares them."""

import io
import math
from collections.abc import Mapping, Sequence

import cv2
import msgspec
import numpy as np

from parttrack_cli.geometry import Box, Floats, Mask

# PASCAL VOC's colours, which DAVIS uses too: the bits of an index are dealt in turn to red, green and blue.
_BITS = np.arange(256)[:, None, None] >> np.arange(9).reshape(3, 3) & 1
PALETTE = (_BITS * [[128], [64], [32]]).sum(axis=1).astype(np.uint8).tobytes()
LARGEST = (8192, 8192)  # Pixels are counted in a frame of this size where the real one is unknown.
OUTLINE_TOLERANCE = 0.008  # Two outlines match within this share of the frame's diagonal.

Size = tuple[int, int]  # A frame's width and height.


def mask_bounds(mask: Mask) -> Box | None:
    """Return the smallest box that holds the mask's pixels, or None if it has none."""
    box = Box(*cv2.boundingRect(mask.view(np.uint8)))
    return box if box.w else None


def encode_mask(mask: Mask, left: int = 0, top: int = 0) -> str:
    """Return "x,y,w,h,RUNS": the mask's bounds, and the run lengths within them. An empty mask gives "".

    `left` and `top` say where the array's first pixel lies in the frame.

    >>> encode_mask(np.array([[0, 1, 1], [0, 0, 1]], bool))
    '1,0,2,2,0,2,1,1'
    """
    x, y, w, h = cv2.boundingRect(mask.view(np.uint8))
    if not w:
        return ""
    pixels = np.concatenate([False, mask[y : y + h, x : x + w]], axis=None)  # The first run is of background.
    ends = np.concatenate([0, np.flatnonzero(pixels[1:] != pixels[:-1]), w * h], axis=None)
    return msgspec.json.encode([int(left + x), int(top + y), w, h, *np.diff(ends).tolist()])[1:-1].decode()


def encoded_bounds(masks: Sequence[str]) -> Floats:
    """Return the (masks, 4) boxes with which encoded masks begin. An empty mask's is NaN."""
    return np.array([mask.split(",", 4)[:4] if mask else [np.nan] * 4 for mask in masks], float)


def filled_masks(masks: Sequence[str | None], boxes: Floats) -> tuple[str, ...]:
    """Complete some encoded masks: a frame without one gets its box, filled, as in the VOT toolkit."""
    whole = np.nan_to_num(boxes).round().clip(-LARGEST[0], LARGEST[0]).astype(int).tolist()
    filled = [f"{x},{y},{w},{h},0,{w * h}" if min(w, h) > 0 else "" for x, y, w, h in whole]
    return tuple(box if mask is None else mask for mask, box in zip(masks, filled, strict=True))


def resized(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """Return the mask for a frame that was resized to this (height, width)."""
    return cv2.resize(mask.view(np.uint8), (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT) > 0


def mask_pixels(encoded: str) -> tuple[int, int, Mask]:
    """Return the left and top of an encoded mask's box, and the pixels within that box."""
    numbers = np.fromstring(encoded, np.int64, sep=",")
    (x, y, w, h), runs = numbers[:4].tolist(), numbers[4:]
    pixels = np.zeros(w * h, bool)  # The last run of background may be left out.
    pixels[: runs.sum()] = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return x, y, pixels.reshape(h, w)


def decode_mask(encoded: str, shape: tuple[int, ...], left: int = 0, top: int = 0) -> Mask:
    """Return an encoded mask in a frame of this (height, width). Pixels outside the frame are dropped.

    With `left` and `top`, the array is a window of the frame that begins there.
    """
    mask = np.zeros(shape[:2], bool)
    if encoded:
        x, y, pixels = mask_pixels(encoded)
        x, y = x - left, y - top
        pixels = pixels[max(-y, 0) :, max(-x, 0) :]
        inside = mask[max(y, 0) :, max(x, 0) :][: pixels.shape[0], : pixels.shape[1]]
        inside[...] = pixels[: inside.shape[0], : inside.shape[1]]
    return mask


def indexed_png(masks: Mapping[int, Mask], shape: tuple[int, ...]) -> bytes:
    """Return a PNG file in which each mask has its index, from 1 to 255. Later masks cover earlier ones."""
    from PIL import Image  # It is slow to import, and few commands need it.

    indices = np.zeros(shape[:2], np.uint8)
    for index, mask in masks.items():
        indices[mask] = index
    image, file = Image.fromarray(indices), io.BytesIO()
    image.putpalette(PALETTE)
    image.save(file, "PNG")
    return file.getvalue()


def encoded_overlap(found: str, truth: str, size: Size | None) -> float:
    """Return two encoded masks' intersection over union in the frame, DAVIS's J. Two empty ones give 1."""
    if not (found or truth):
        return 1.0
    ours, theirs = _cropped(found, truth, size or LARGEST)
    return float(np.count_nonzero(ours & theirs) / (np.count_nonzero(ours | theirs) or 1))


def outline_f(found: str, truth: str, size: Size) -> float:
    """Return DAVIS's F-score of two outlines. A pixel of either is right if the other passes near it."""
    ours, theirs = map(_outline, _cropped(found, truth, size))
    if not (ours.any() and theirs.any()):
        return float(ours.any() == theirs.any())
    radius = math.ceil(OUTLINE_TOLERANCE * math.hypot(*size))
    squares = np.arange(-radius, radius + 1) ** 2
    disc = (squares[:, None] + squares <= radius**2).astype(np.uint8)
    precision = cv2.dilate(theirs.view(np.uint8), disc)[ours].mean()
    recall = cv2.dilate(ours.view(np.uint8), disc)[theirs].mean()
    return float(2 * precision * recall / (precision + recall)) if precision else 0.0


def _cropped(found: str, truth: str, size: Size) -> tuple[Mask, Mask]:
    """Decode only the part of the frame that holds both masks, with a margin of a pixel, which is quicker."""
    bounds = encoded_bounds([mask for mask in (found, truth) if mask] or ["0,0,0,0"]).astype(int)
    left, top = np.clip(bounds[:, :2].min(axis=0) - 1, 0, size)
    right, bottom = np.clip((bounds[:, :2] + bounds[:, 2:]).max(axis=0) + 1, 0, size)
    shape = (bottom - top, right - left)
    return decode_mask(found, shape, left, top), decode_mask(truth, shape, left, top)


def _outline(mask: Mask) -> Mask:
    """Mark the pixels that differ from the one to their right, below them or diagonally between those."""
    outline = np.zeros_like(mask)
    outline[:, :-1] = mask[:, :-1] != mask[:, 1:]
    outline[:-1] |= mask[:-1] != mask[1:]
    outline[:-1, :-1] |= mask[:-1, :-1] != mask[1:, 1:]
    return outline
