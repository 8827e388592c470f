"""The loop of `plus-sam`: when SAM looks, and whom to believe. docs/plus-sam.md describes the method."""

from copy import deepcopy

from parttrack_cli.geometry import Box, Frame, overlap
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.plus.tracker import Plus
from parttrack_cli.trackers.sam.offset import Offset
from parttrack_cli.trackers.sam.segmenter import Segmenter
from parttrack_cli.trackers.sam.settings import PlusSamSettings
from parttrack_cli.trackers.sam.weights import shared_network


class PlusSam(Tracker[PlusSamSettings]):
    """`plus` on every frame, corrected every few frames by SAM's mask."""

    settings_type = PlusSamSettings

    def __init__(self, settings: PlusSamSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._network = shared_network(settings.weights, settings.sam_size, settings.device)

    def _start(self, frame: Frame, box: Box) -> None:
        self._free = Plus(self.settings, self.seed)
        self._free.init(frame, box)
        self._steered: Plus | None = None
        self._segmenter = Segmenter(self._network, frame, box)
        self._offset, self._sure = Offset(), True
        self._wait = self._pause = self.settings.sam_interval

    def _step(self, frame: Frame) -> Estimate:
        free = self._free.update(frame)
        led = self._steered.update(frame) if self._steered else free
        if led.lost and not free.lost and not self._sure:
            self._steered, self._offset, led = None, Offset(), free
        box = self._offset.applied(led.box)
        self._wait -= 1
        if not self._wait:
            seen, least = self._segmenter.look(frame, box), self.settings.sam_interval
            agreement = overlap(seen.box, box) if seen else 0
            self._sure = bool(seen and seen.sure)
            self._wait = self._pause = min(self._pause + least, 3 * least) if agreement > 0.75 else least
            if seen and (seen.sure or (agreement > 0.4 and seen.mask.quality > 0.4)):
                self._segmenter.learn(seen)
                box, self._offset = seen.box, Offset.between(led.box, seen.box)
                if seen.sure and (led.lost or overlap(box, led.box) < 0.5):
                    self._steered, self._offset = self._steered or deepcopy(self._free), Offset()
                    self._steered.move(frame, box)
        return Estimate(box, led.confidence, led.lost, led.parts)
