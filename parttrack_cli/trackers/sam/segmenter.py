"""SAM's view of one target: its memories of it, and how sure it usually is."""

from typing import TYPE_CHECKING, NamedTuple

from parttrack_cli.geometry import Box, Frame, overlap
from parttrack_cli.trackers.sam.crop import Crop
from parttrack_cli.trackers.sam.offset import Offset

if TYPE_CHECKING:
    from parttrack_cli.trackers.sam.network import Features, Mask, Memory, Network

MEMORIES = 3  # besides the first frame's
NEARNESS = 0.15  # in choosing among masks, the worth of overlap with the expected box; their quality has 1
SURE, CLEAN = 0.85, 0.93  # shares of the usual quality: to be believed against plus, and to be remembered
PRESENT = 2  # the least logit of presence for either
USUAL_RATE = 0.15


class Sighting(NamedTuple):
    """The target as SAM sees it in one frame."""

    box: Box
    sure: bool
    mask: "Mask"
    features: "Features"


class Segmenter:
    """Starts from a box. Later boxes stand to their masks as that box did to the first mask."""

    def __init__(self, network: "Network", frame: Frame, box: Box) -> None:
        self._network = network
        self._recent: list[Memory] = []
        self._usual = 0.0
        crop = Crop.around(box, frame, network.side)
        masks = network.prompt(crop._replace(side=network.prompt_side).picture(frame), crop.inward(box))
        bounded = [(mask, crop.bounds(mask.logits > 0) or box) for mask in masks]
        mask, bounds = max(bounded, key=lambda one: overlap(one[1], box) + one[0].quality / 2)
        self._first = network.memorise(network.encode(crop.picture(frame)), mask)
        self._offset = Offset.between(bounds, box)

    def look(self, frame: Frame, expected: Box) -> Sighting | None:
        """The target in a crop around `expected`, or None if SAM finds it absent. Changes nothing."""
        crop = Crop.around(expected, frame, self._network.side)
        features = self._network.encode(crop.picture(frame))
        found = [
            (mask, self._offset.applied(bounds))
            for mask in self._network.find(features, self._first, self._recent)
            if mask.presence > 0 and (bounds := crop.bounds(mask.logits > 0))
        ]
        if not found:
            return None
        mask, box = max(found, key=lambda one: one[0].quality + NEARNESS * overlap(one[1], expected))
        sure = mask.presence > PRESENT and mask.quality > SURE * (self._usual or 0.6)
        return Sighting(box, sure, mask, features)

    def learn(self, sighting: Sighting) -> None:
        """Takes a sighting as true."""
        quality = sighting.mask.quality
        if sighting.sure and quality > CLEAN * self._usual:
            memory = self._network.memorise(sighting.features, sighting.mask)
            self._recent = [memory, *self._recent][:MEMORIES]
        self._usual += (USUAL_RATE if self._usual else 1) * (quality - self._usual)
