"""The weights, and their online training: Algorithm 1, or the one-stage latent Pegasos of section 2.2."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.haar import FEATURES
from parttrack_cli._ext.latent import subgradient
from parttrack_cli.geometry import Floats
from parttrack_cli.trackers.parttrack.settings import PartSettings
from parttrack_cli.trackers.sampling import Offsets, label_costs

# A constrained spring measures its stretch in this share of its part's size. In whole sizes Pegasos leaves
# the springs too slack to hold a part, and in quarters it makes them rigid.
SPRING_UNIT = 0.5


class Samples(NamedTuple):
    """One frame's training set. Row 0 is the root and row j part j; sample 0 is where each was found."""

    features: NDArray[np.float32]  # φ2, then φ1: (1 + M, 192, 1 + N and some padding)
    room: tuple[int, int, int, int]  # how far the root's samples may go left, up, right and down
    stretches: list[tuple[int, int]]  # a, for each part as it was found, in pixels


def pegasos_step(weights: Floats, direction: Floats, t: int, regularisation: float) -> Floats:
    """Take the step of Eq. 11, Eq. 15 and Algorithm 1, line 8. `direction` is the sum of δΦ, over N."""
    eta = 1 / (regularisation * t)  # line 7
    return (1 - eta * regularisation) * weights + eta * direction


class Learner:
    """The weights w of Eq. 5: `filters` is v0, u1, ..., uM, and `springs` is v1, ..., vM."""

    def __init__(self, sizes: list[tuple[int, int]], offsets: Offsets, settings: PartSettings) -> None:
        self.settings, self.offsets, self.t = settings, offsets, 0
        self.costs = np.array([label_costs(offsets, *size) for size in sizes])  # Δ of Eq. 9
        self.filters = np.zeros((len(sizes), FEATURES))
        self.springs = np.zeros((len(sizes) - 1, 4))
        units = np.array(sizes[1:], float).reshape(-1, 2) * SPRING_UNIT
        self._units = np.hstack([units, units * units])  # of φ3, in pixels
        if settings.springs == "literal":
            self._units[:] = 1
        self._slackest = np.tile([0, 0, -1.0, -1.0], (len(units), 1)) * settings.stiffness * SPRING_UNIT**2
        self._constrain()

    def pixel_springs(self) -> Floats:
        """Return the springs' weights for a stretch in pixels."""
        return self.springs / self._units

    def train(self, samples: Samples) -> None:
        """Step from w_t to w_t+1. `subgradient`, in ext/latent.pyx, has each stage's loop over samples."""
        self.t += 1
        two_stage, regularisation = self.settings.training == "two-stage", self.settings.regularisation
        in_pixels = self.pixel_springs()
        filters, springs = subgradient(self.filters, in_pixels, samples, self.costs, self.offsets, two_stage)
        self.filters = pegasos_step(self.filters, filters, self.t, regularisation)
        self.springs = pegasos_step(self.springs, springs / self._units, self.t, regularisation)
        self._constrain()

    def _constrain(self) -> None:
        """Keep each spring centred on its rest position, and no slacker than `stiffness`."""
        if self.settings.springs == "constrained":
            self.springs[:, :2] = 0
            np.minimum(self.springs, self._slackest, out=self.springs)
