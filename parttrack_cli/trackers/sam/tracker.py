"""The loop of `plus-sam`: `plus-net` follows the object, and SAM outlines it. See docs/plus-sam.md."""

from typing import Annotated

import numpy as np
from msgspec import Meta, structs

from parttrack_cli.geometry import Box, Frame, overlap
from parttrack_cli.masks import mask_bounds
from parttrack_cli.trackers.base import Estimate
from parttrack_cli.trackers.net.tracker import PlusNet, PlusNetSettings, blended, change_between, changed
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.sam.network import Sam
from parttrack_cli.trackers.sam.segmenter import EDGE, Crop, Segmenter, Sighting, draw_mask, mask_of_box

LEAST_SCORE = 0.4  # A mask needs this score to be believed.
APART, NEAR = 0.2, 0.5  # Boxes that overlap by less are of different objects, and by more are of one.
SURE = 0.8  # With this confidence, or this overlap of the two boxes, there is no doubt of the target.
EVEN_SIDE = 30  # On a target of so many pixels a side, SAM's box and plus-net's count alike.
NO_MASK = np.full((1, 1), EDGE - 1, np.float32)  # These logits draw nothing.


class PlusSamSettings(PlusNetSettings, frozen=True):
    sam_interval: Annotated[int, Meta(ge=1, le=1000)]
    sam_size: Annotated[int, Meta(ge=64, le=512, multiple_of=32)]
    net_weights: str
    device: Annotated[str, Meta(pattern=r"^(auto|cpu|mps|cuda(:(0|[1-9]\d?))?)\Z")]


class PlusSam(PlusNet):
    """`plus-net`, with a mask from SAM 2.1 that also corrects its box.

    SAM's result is kept as a change from plus-net's box, so it moves with that box until SAM runs again.
    """

    settings_type = PlusSamSettings
    settings: PlusSamSettings
    # plus-net's network may move only a box in plain view, or it would take a look-alike for the target.
    may_take_over, corrects_from = False, SURE

    def __init__(self, settings: PlusSamSettings, seed: int = 0) -> None:
        self._sam = Sam.prepare(settings.weights, settings.sam_size, settings.device)
        super().__init__(structs.replace(settings, weights=settings.net_weights), seed)
        self.settings = settings

    def _start(self, frame: Frame, box: Box) -> None:
        super()._start(frame, box)
        mask = mask_of_box(self._sam, frame, box) if self.init_mask is None else self.init_mask
        bounds = mask_bounds(mask) or box
        crop = Crop.around(bounds, frame)
        self._segmenter = Segmenter(self._sam, frame, crop, mask)
        self._fits = overlap(bounds, box) > 0.5  # Otherwise masks say nothing of this target's box.
        self._bounds_to_box = change_between(bounds, box)
        self._to_bounds, self._to_box = change_between(box, bounds), np.zeros(4)
        self._logits = mask[crop.y : crop.y + crop.h, crop.x : crop.x + crop.w] + np.float32(EDGE - 0.5)
        self._to_crop = change_between(box, Box(*crop))
        self._mask_age = 0  # So many frames have passed since SAM ran.
        self._believed = self._agreed = False  # Its mask was believed then, and fitted plus-net's box.

    def _step(self, frame: Frame) -> Estimate:
        own = super()._step(frame)
        box, is_sure = own.box, (own.confidence or 0) >= SURE
        self._mask_age += 1
        interval = self.settings.sam_interval
        if self._mask_age >= (3 * interval - 2 if is_sure and self._agreed else interval):
            box = self._outline(frame, box, is_sure)
        mask = draw_mask(self._logits, changed(box, self._to_crop), frame.shape)
        lost = own.lost and not self._believed
        return Estimate(changed(box, self._to_box), own.confidence, lost, own.parts, mask)

    def _outline(self, frame: Frame, box: Box, is_sure: bool) -> Box:
        """Have SAM outline the target near plus-net's box. Return that box, which SAM may have corrected."""
        self._mask_age, self._believed, self._agreed = 0, False, False
        expected = changed(box, self._to_bounds)
        seen = self._segmenter.find(frame, Crop.around(_union(box, expected), frame), expected)
        if seen and not overlap(seen.bounds, box):  # It is another object.
            seen = None
        if seen and self._is_believable(frame, seen, box, expected):
            box = self._believe(frame, seen, box, is_sure)
        else:
            self._to_bounds, self._to_box = self._to_bounds / 2, self._to_box / 2
        self._logits = seen.logits if seen else NO_MASK
        self._to_crop = change_between(box, Box(*seen.crop)) if seen else self._to_crop
        return box

    def _is_believable(self, frame: Frame, seen: Sighting, box: Box, expected: Box) -> bool:
        """Tell whether a mask scores well, is near either box, and has not spread to the crop's side."""
        agreement = overlap(changed(seen.bounds, self._bounds_to_box), box)
        steadiness = overlap(seen.bounds, expected)
        has_spread = steadiness < NEAR and seen.crop.cuts(seen.bounds, frame)
        return bool(seen.score > LEAST_SCORE and max(agreement, steadiness) > APART and not has_spread)

    def _believe(self, frame: Frame, seen: Sighting, box: Box, is_sure: bool) -> Box:
        """Learn a mask, and move towards its box. An unsure plus-net may be on an occluder, and stays."""
        self._segmenter.learn(seen)
        measured = changed(seen.bounds, self._bounds_to_box)
        self._believed, self._agreed = True, bool(overlap(measured, box) > SURE)
        if self._fits:
            corrected = blended(box, measured, EVEN_SIDE)
            if is_sure:
                self._reshape(frame, Pose.of(corrected, self._grid))
                box = self._pose.box(self._grid)
            self._to_box = change_between(box, corrected)
        self._to_bounds = change_between(box, seen.bounds)
        return box


def _union(first: Box, second: Box) -> Box:
    x, y = min(first.x, second.x), min(first.y, second.y)
    right, bottom = max(first.x + first.w, second.x + second.w), max(first.y + first.h, second.y + second.h)
    return Box(x, y, right - x, bottom - y)
