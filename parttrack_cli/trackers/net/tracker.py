"""The loops of `net`, a pretrained network alone, and of `plus-net`. See docs/plus-net.md."""

import math
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from parttrack_cli.geometry import Box, Floats, Frame, overlap
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.net.weights import load_network
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.plus.search import Redetector
from parttrack_cli.trackers.plus.settings import PlusSettings
from parttrack_cli.trackers.plus.tracker import Detection, Plus
from parttrack_cli.trackers.settings import Settings

RELATED = 0.3  # Boxes that overlap by more are of one object. A box with less strength is of another.
STEADY = 0.75  # While plus's strength or the two boxes' overlap is lower, the network runs on every frame.
EVEN_SIDE = 50  # On a target of so many pixels a side, the network's box and plus's count alike.
BIAS_SHARE = 0.5  # This share of the network's error on the first frame is taken out of its later boxes.
PATIENCE = 2  # So many refusals in a row stop plus's learning. After more, the network may overrule plus.
FADING = 0.9  # Each refusal leaves this share of plus's claim, and each frame this share of past agreement.


class NetSettings(Settings, frozen=True):
    weights: str


class Net(Tracker[NetSettings]):
    """A network as its authors run it. Its score is the confidence, and `lost` only flags a low one."""

    settings_type = NetSettings

    def __init__(self, settings: NetSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._network = load_network(settings.weights)

    def _start(self, frame: Frame, box: Box) -> None:
        self._template, self._box = self._network.template(frame, box), self._network.first_box(box)

    def _step(self, frame: Frame) -> Estimate:
        self._box, score = self._network.follow(self._template, frame, self._box)
        return Estimate(self._box, score, score < self._network.sure)


class PlusNetSettings(PlusSettings, frozen=True):
    net_interval: Annotated[int, Meta(ge=1, le=1000)]
    weights: str


class PlusNet(Plus):
    """`plus`, whose box a pretrained network confirms and corrects every few frames.

    A refusal is a run of the network that neither confirms plus's box nor gives a better one. Strength is
    plus's score as a share of its usual one.
    """

    settings_type: ClassVar[type[PlusNetSettings]] = PlusNetSettings
    settings: PlusNetSettings
    may_take_over: ClassVar[bool] = True  # The network may move the box to where plus sees no target.
    corrects_from: ClassVar[float] = 0.0  # Below this strength, it only confirms plus's box.
    _search: Redetector | None  # This proposes other places to the network while it refuses plus's.

    def __init__(self, settings: PlusNetSettings, seed: int = 0) -> None:
        super().__init__(settings, seed)
        self._network = load_network(settings.weights)

    def _start(self, frame: Frame, box: Box) -> None:
        super()._start(frame, box)
        self._template = self._network.template(frame, box)
        first = self._network.propose(self._template, frame, box).best(box, 1.0)[0]
        self._bias = BIAS_SHARE * change_between(first, box).clip(-RELATED, RELATED)
        self._waited = 0  # So many frames have passed since the network ran.
        self._overlap = 1.0  # This is the overlap of its latest box with plus's.
        self._agreement = 1.0  # This share of the recent frames had no refusal.
        self._confirm()

    def _step(self, frame: Frame) -> Estimate:
        expected = self._motion.expected(self._pose).within(frame)
        found = self._detect(frame, expected)
        strength, in_view = self._strength(found), self._in_view(found)
        measured = None
        self._waited += 1
        if self._waited >= self.settings.net_interval or min(strength, self._overlap) < STEADY:
            measured = self._measure(frame, found.pose if in_view else expected, strength, in_view)
        if measured and not (in_view and self._overlap > RELATED):
            self._take_over(frame, measured, found)
        else:
            strength = self._advance(frame, expected, found)
        if measured:
            self._blend(frame, measured)
            self._confirm()
        if not self._redetector and self._refusals < PATIENCE:
            self._learn_if_due(frame, strength)
        self._agreement = FADING * self._agreement + (1 - FADING) * (not self._refusals)
        confidence, pose = strength * self._agreement, self._extent.refined(self._pose)
        lost = self._redetector is not None or confidence < self.settings.lost_below
        return Estimate(pose.box(self._grid), confidence, lost, self._model.part_boxes(pose))

    def _measure(self, frame: Frame, pose: Pose, strength: float, in_view: bool) -> Box | None:
        """Run the network, with plus at `pose`. Return its box if plus is to move towards that."""
        network, own = self._network, pose.box(self._grid)
        proposals = network.propose(self._template, frame, self._crop_centre(frame, own))
        box, score = proposals.best(own, strength)
        if score < network.sure and self._refusals:
            box, score = proposals.highest()
        box = changed(box, self._bias)
        self._waited, self._overlap = 0, float(overlap(box, own))
        if in_view and self._overlap > RELATED:
            believed = score > network.sure
            if believed and strength < self.corrects_from:
                self._confirm()
                return None
        else:
            may_overrule = score > network.certain and (self._refusals > PATIENCE or not in_view)
            claim = max(strength, RELATED) * FADING ** (self._refusals + 1)
            believed = self.may_take_over and may_overrule and self.score(frame, box) > claim
        self._refusals += not believed
        return box if believed else None

    def _crop_centre(self, frame: Frame, own: Box) -> Box:
        """Return plus's box; or, on every second run while that is refused, the search's next place."""
        if self._refusals <= PATIENCE or self._refusals % 2 == 0:
            return own
        self._search = self._search or Redetector(frame, self._confirmed_pose, self._extractor, self.settings)
        return self._search.candidate(frame, self._model.root.weights).box(self._grid)

    def _blend(self, frame: Frame, measured: Box) -> None:
        """Move towards the network's box, unless plus's occlusion guard has just moved away from it."""
        own = self._pose.box(self._grid)
        if overlap(own, measured) > RELATED:
            self._reshape(frame, Pose.of(blended(own, measured, EVEN_SIDE), self._grid))

    def _take_over(self, frame: Frame, measured: Box, found: Detection) -> None:
        """Take plus's weak detection if the network agrees. Or jump, and unlearn the unconfirmed frames."""
        if overlap(found.pose.box(self._grid), measured) > RELATED:
            self._motion.seen(self._pose, found.pose, found.cell)
            self._pose = found.pose
        else:
            self._motion.unseen()
            self._model.forget(self._confirmed_time)
            self._reshape(frame, Pose.of(measured, self._grid))
        self._time += 1
        self._redetector = None

    def _confirm(self) -> None:
        self._refusals, self._search = 0, None
        self._confirmed_pose, self._confirmed_time = self._pose, self._time


def change_between(old: Box, new: Box) -> Floats:
    """Return the centre's shift in sides of `old`, and the logarithms of the sides' growth."""
    (corner, size), (new_corner, new_size) = np.reshape([old, new], (2, 2, 2))
    return np.concatenate([(new_corner + new_size / 2 - corner) / size - 0.5, np.log(new_size / size)])


def changed(box: Box, change: ArrayLike) -> Box:
    """Shift and resize a box by what `change_between` gave."""
    (corner, size), (shift, growth) = np.reshape(box, (2, 2)), np.reshape(change, (2, 2))
    new_size = size * np.exp(growth)
    return Box(*(corner + size * (0.5 + shift) - new_size / 2).tolist(), *new_size.tolist())


def blended(own: Box, measured: Box, even_side: float) -> Box:
    """Move towards a network's box: half way at a side of `even_side` px, and further on a larger target."""
    side = math.sqrt(own.w * own.h)
    return changed(own, side / (side + even_side) * change_between(own, measured))
