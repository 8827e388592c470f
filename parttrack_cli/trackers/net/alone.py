"""`net`: a pretrained network alone, as its authors run it."""

from parttrack_cli.geometry import Box, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.net.weights import load_network
from parttrack_cli.trackers.settings import Settings


class NetSettings(Settings, frozen=True):
    weights: str


class Net(Tracker[NetSettings]):
    """Reports the network's score as its confidence. `lost` only flags a low score, and changes no box."""

    settings_type = NetSettings

    def __init__(self, settings: NetSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._network = load_network(settings.weights)

    def _start(self, frame: Frame, box: Box) -> None:
        self._template, self._box = self._network.template(frame, box), self._network.first_box(box)

    def _step(self, frame: Frame) -> Estimate:
        self._box, score = self._network.follow(self._template, frame, self._box)
        return Estimate(self._box, score, score < self._network.sure)
