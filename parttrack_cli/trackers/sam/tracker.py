"""The loop of `plus-sam`: where SAM looks, and whom to believe. docs/plus-sam.md describes the method."""

import math

from parttrack_cli.geometry import Box, Frame, overlap
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.plus.tracker import Plus
from parttrack_cli.trackers.sam.colours import likeliest_place
from parttrack_cli.trackers.sam.offset import Offset
from parttrack_cli.trackers.sam.schedule import Schedule
from parttrack_cli.trackers.sam.segmenter import Segmenter, Sighting, Trust
from parttrack_cli.trackers.sam.settings import PlusSamSettings
from parttrack_cli.trackers.sam.weights import shared_network

APART, NEAR, SAME = 0.2, 0.5, 0.7  # overlaps of two boxes: different things; one thing; no news
CONFIDENT = 0.7  # of plus
PATIENCE = 5  # doubtful looks in a row, after which every second look is at another place
APPEAL = 4  # while a confident free plus is elsewhere, one look in this many is at its box
REACH = 8  # box sides: the search grows by one with each doubtful look, up to this
EVEN_SIDE, EVEN_CONFIDENCE = 55, 0.8  # px, and plus's: here the two boxes count alike
OVERRULED = 3  # times SAM's odds, while it has overruled the free plus
ROOM = Offset(width=1.015, height=1.015)  # both kinds of mask miss a little of the outline


class PlusSam(Tracker[PlusSamSettings]):
    """`plus` on every frame, corrected every few frames by SAM's mask.

    One `plus`, the free one, never hears of SAM, so that no mistake of SAM's can spoil it. Where SAM
    overrules it, a second one starts on SAM's box, and leads until the free one is right again.
    """

    settings_type = PlusSamSettings
    _second: Plus | None

    def __init__(self, settings: PlusSamSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._network = shared_network(settings.weights, settings.sam_size, settings.device)

    def _start(self, frame: Frame, box: Box) -> None:
        self._free, self._second = self._plus(frame, box), None
        self._segmenter = Segmenter(self._network, frame, box)
        self._schedule = Schedule(self.settings.sam_interval)
        self._offset = Offset()  # of SAM's box from the leading plus's
        self._last_sure = box
        self._doubts = 0  # looks since then
        self._absent = False  # by SAM's latest look at the leading box
        self._merit = 1.0  # of what it saw there
        self._disputes = 0  # looks in a row at which the free plus was confident of another place
        self._rejected: list[Box] = []  # other places at which it has looked in vain

    def _step(self, frame: Frame) -> Estimate:
        free = self._free.update(frame)
        if not self._segmenter.fits:
            return free
        lead = self._second.update(frame) if self._second else free
        if self._second and self._doubts and (lead.lost or self._absent) and _confident(free):
            self._second, self._offset, self._absent, lead = None, Offset(), False, free
        if self._schedule.due(alarm=not _confident(lead)):
            lead = self._consult(frame, free, lead)
        fitted = self._offset.applied(lead.box)
        own = free if not free.lost and overlap(free.box, fitted) > NEAR else lead
        share = _sam_share(fitted, free, overruled=bool(self._second))
        box = ROOM.applied(Offset.between(own.box, fitted).scaled(share).applied(own.box))
        lost = bool(self._doubts) and (lead.lost or (self._absent and not _confident(lead)))
        confidence = (lead.confidence or 0) * (0.5 if self._absent else 0.75 if self._doubts else 1)
        return Estimate(box, confidence, lost, own.parts)

    def _consult(self, frame: Frame, free: Estimate, lead: Estimate) -> Estimate:
        """Has SAM look once, and acts on what it sees. Returns the estimate that leads from now on."""
        expected = self._offset.applied(lead.box)
        if self._second and not self._doubts and _confident(free) and overlap(free.box, expected) < APART:
            self._disputes += 1
            if self._disputes % APPEAL == 1:
                return self._appeal(frame, free, lead)
        else:
            self._disputes = 0
        searching = self._doubts >= PATIENCE and self._doubts % 2 == 1
        place = self._elsewhere(frame, free, expected) if searching else expected
        seen = self._segmenter.look(frame, place, self._free.score)
        agreement = overlap(seen.box, expected)
        if agreement > NEAR and not self._doubts:
            needed = Trust.CLEAR
        elif agreement > APART or (not free.lost and overlap(seen.box, free.box) > NEAR):
            needed = Trust.SURE
        else:
            needed = Trust.CERTAIN
        if seen.trust >= needed:
            self._schedule.looked(news=bool(agreement < SAME or self._doubts))
            return self._believe(frame, seen, free, lead)
        self._doubts += 1
        self._schedule.looked(news=self._doubts < REACH)
        if searching:
            self._rejected = [seen.box, *self._rejected[:1]]
            if place == free.box and seen.merit > self._merit:
                self._second, self._offset, self._absent, lead = None, Offset(), False, free
        else:
            self._merit = seen.merit
            self._absent = seen.trust == Trust.ABSENT
            helpful = seen.trust >= Trust.WEAK and overlap(seen.box, lead.box) > NEAR
            self._offset = Offset.between(lead.box, seen.box) if helpful else self._offset.scaled(0.5)
        return lead

    def _appeal(self, frame: Frame, free: Estimate, lead: Estimate) -> Estimate:
        """Both are sure, of different places. If SAM would take either, the free plus's memory wins."""
        seen = self._segmenter.look(frame, free.box, self._free.score, recent=False)
        self._schedule.looked(news=True)
        if seen.trust < Trust.CERTAIN or overlap(seen.box, free.box) <= APART:
            return lead
        self._segmenter.forget()
        self._second, self._offset = None, Offset()
        return free

    def _believe(self, frame: Frame, seen: Sighting, free: Estimate, lead: Estimate) -> Estimate:
        self._segmenter.learn(seen)
        size = Offset.between(seen.box, self._last_sure)._replace(across=0, down=0)
        self._last_sure = size.scaled(0.8).applied(seen.box)  # a target's last sight is often of a part of it
        self._doubts, self._absent, self._rejected = 0, False, []
        if not free.lost and overlap(seen.box, free.box) > (SAME if self._second else NEAR):
            self._second, lead = None, free
        elif lead.lost or overlap(seen.box, lead.box) <= NEAR:
            self._second, lead = self._plus(frame, seen.box), Estimate(seen.box, seen.mask.quality)
        self._offset = Offset.between(lead.box, seen.box)
        return lead

    def _elsewhere(self, frame: Frame, free: Estimate, expected: Box) -> Box:
        """The likeliest place that SAM has not just tried: the free plus's, or else the best by colour."""
        tried = [expected, *self._rejected]
        if not free.lost and overlap(free.box, tried).max() < APART:
            return free.box
        return likeliest_place(
            frame, self._segmenter.colours, self._last_sure, min(self._doubts, REACH), tried
        )

    def _plus(self, frame: Frame, box: Box) -> Plus:
        """A new plus on `box`, brought within the limits on a first box."""
        height, width = frame.shape[:2]
        w, h = min(max(box.w, 1), 2 * width), min(max(box.h, 1), 2 * height)
        plus = Plus(self.settings, self.seed)
        plus.init(
            frame, (min(max(box.x, 0.5 - w), width - 0.5), min(max(box.y, 0.5 - h), height - 0.5), w, h)
        )
        return plus


def _confident(estimate: Estimate) -> bool:
    return not estimate.lost and (estimate.confidence or 0) > CONFIDENT


def _sam_share(box: Box, free: Estimate, overruled: bool) -> float:
    """SAM's share of the reported box: larger for a large target, and for one that plus finds changed."""
    size = math.sqrt(box.w * box.h) / EVEN_SIDE
    odds = size * math.exp(3.5 * (EVEN_CONFIDENCE - (free.confidence or 0))) * (OVERRULED if overruled else 1)
    return odds / (1 + odds)
