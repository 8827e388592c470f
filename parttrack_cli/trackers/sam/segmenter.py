"""SAM's view of one target: what it remembers of it, and how far each of its masks can be trusted."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from parttrack_cli.geometry import Box, Floats, Frame, overlap
from parttrack_cli.trackers.sam.colours import histogram, likeness
from parttrack_cli.trackers.sam.crop import Crop
from parttrack_cli.trackers.sam.offset import Offset
from parttrack_cli.trackers.sam.twins import twins

if TYPE_CHECKING:
    from parttrack_cli.trackers.sam.network import Features, Mask, Memory, Network

MEMORIES = 3  # besides the first frame's
NEARNESS = 0.25  # in choosing among masks, the worth of overlap with the expected box; their merit has 1
CLEAN = 0.95  # a mask is remembered if its quality and its likeness reach this share of their usual values
USUAL_RATE = 0.1
LEAST_SCORE = 0.5  # plus may no longer know a changed target, so it can lower a merit only so far
SPACING = 3  # looks from one memory to the next, so that a short mistake cannot fill them all


class Trust(IntEnum):
    ABSENT = 0  # SAM says that the target is not there
    NONE = 1
    WEAK = 2  # enough to adjust a box that it agrees with
    CLEAR = 3  # enough to carry on from a look that was believed, though the colours have changed
    SURE = 4  # enough to overrule a box that it touches
    CERTAIN = 5  # enough to move to another place

    @classmethod
    def of(cls, mask: "Mask", merit: float) -> "Trust":
        present = mask.presence > 2
        if present and merit > 0.4:
            return cls.CERTAIN if merit > 0.52 else cls.SURE
        if present and mask.quality > 0.7:
            return cls.CLEAR
        return cls.WEAK if merit > 0.25 else cls.NONE


class Sighting(NamedTuple):
    """The target as SAM sees it in one frame. If it is absent, `box` is where SAM looked."""

    box: Box
    trust: Trust
    merit: float  # from 0 to 1: the product of what SAM, the colours and plus say of it
    likeness: float  # of its colours to the nearest remembered ones
    colours: Floats
    mask: "Mask"
    features: "Features"
    split: bool = False  # whether SAM's mask held a second object too


class Segmenter:
    """Starts from a box. Later boxes stand to their masks as that box did to the first mask.

    `fits` is False if no mask fills the first box, so that masks would say nothing about this target.
    """

    def __init__(self, network: "Network", frame: Frame, box: Box) -> None:
        self._network = network
        crop = Crop.around(box, frame, network.side)
        masks = network.prompt(crop._replace(side=network.prompt_side).picture(frame), crop.inward(box))
        bounded = [(mask, crop.bounds(mask.logits > 0)) for mask in masks]
        mask, bounds = max(
            bounded, key=lambda one: overlap(one[1], box) + one[0].quality / 2 if one[1] else 0
        )
        self.fits = bool(bounds and overlap(bounds, box) > 0.5)
        bounds = bounds or box
        self._offset, self._aspect = Offset.between(bounds, box), bounds.w / bounds.h
        picture = crop.picture(frame)
        self._memories: list[Memory] = [network.memorise(network.encode(picture), mask)]
        self._colours = [histogram(picture, mask.logits > 0)]  # of each memory
        self._usual = np.array([0.8, 0.8])  # quality and likeness
        self._unremembered = 0  # looks

    @property
    def colours(self) -> Floats:
        """The mean histogram of the remembered masks."""
        return np.mean(self._colours, axis=0)

    def look(
        self, frame: Frame, expected: Box, score: Callable[[Frame, Box], float], recent: bool = True
    ) -> Sighting:
        """The target in a crop around `expected`. `score` is a second opinion on a box: 1 for a usual one.

        Without `recent`, SAM recalls only the first frame, which cannot be of a look-alike.
        """
        crop = Crop.around(expected, frame, self._network.side)
        picture = crop.picture(frame)
        features = self._network.encode(picture)
        found, aspect = [], self._aspect * crop.h / crop.w
        for mask in self._network.find(features, self._memories[0], self._memories[1:] if recent else []):
            objects = [(histogram(picture, one), one) for one in twins(mask.logits > 0, aspect)]
            colours, inside = max(objects, key=lambda one: likeness(one[0], self._colours[0]))
            mask, bounds = mask._replace(logits=mask.logits * inside), crop.bounds(inside)
            alike = max(likeness(colours, known) for known in self._colours)
            box, trust, merit = expected, Trust.ABSENT, 0.0
            if bounds and mask.presence > 0:
                box = self._offset.applied(bounds)
                merit = mask.quality * alike * math.sqrt(min(max(score(frame, box), LEAST_SCORE), 1))
                trust = Trust.of(mask, merit)
            found.append(Sighting(box, trust, merit, alike, colours, mask, features, len(objects) > 1))
        return max(found, key=lambda one: one.merit and one.merit + NEARNESS * overlap(one.box, expected))

    def forget(self) -> None:
        """Drops all memories but the first frame's."""
        del self._memories[1:], self._colours[1:]

    def learn(self, sighting: Sighting) -> None:
        """Takes a sighting as true. Only a clean one is remembered, or SAM would learn occluders."""
        marks = np.array([sighting.mask.quality, sighting.likeness])
        if sighting.split:  # the recent memories may hold both objects, and would join them again
            self.forget()
        self._unremembered += 1
        if self._unremembered >= SPACING and (marks > CLEAN * self._usual).all():
            self._unremembered = 0
            self._memories.insert(1, self._network.memorise(sighting.features, sighting.mask))
            self._colours.insert(1, sighting.colours)
            del self._memories[1 + MEMORIES :], self._colours[1 + MEMORIES :]
        self._usual += USUAL_RATE * (marks - self._usual)
