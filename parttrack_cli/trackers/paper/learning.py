"""The weights, and their online training: Algorithm 1, or the one-stage latent Pegasos of section 2.2."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.latent import pick_parts, sample_scores, sum_differences
from parttrack_cli.geometry import Floats
from parttrack_cli.trackers.haar import FEATURES
from parttrack_cli.trackers.paper.settings import PartSettings
from parttrack_cli.trackers.sampling import Offsets, label_costs

# A constrained spring measures its stretch in this share of its part's size. In whole sizes Pegasos leaves
# the springs too slack to hold a part, and in quarters it makes them rigid.
SPRING_UNIT = 0.5


class Samples(NamedTuple):
    """One frame's training set. Row 0 is the root and row j part j; sample 0 is where each was found."""

    features: NDArray[np.float32]  # φ2, then φ1: (1 + M, 192, 1 + N)
    inside: NDArray[np.bool_]  # the root's samples that lie in the frame; only parts may leave it
    stretches: Floats  # a, for each part as it was found, in pixels: (M, 2)


def pegasos_step(weights: Floats, direction: Floats, t: int, regularisation: float) -> Floats:
    """The update of Eq. 11, Eq. 15 and Algorithm 1, line 8. `direction` is the sum of δΦ, over N."""
    eta = 1 / (regularisation * t)  # line 7
    return (1 - eta * regularisation) * weights + eta * direction


class Learner:
    """Holds w of Eq. 5: `filters` is v0, u1, ..., uM, and `springs` is v1, ..., vM."""

    def __init__(self, sizes: list[tuple[int, int]], offsets: Offsets, settings: PartSettings) -> None:
        self.settings, self.offsets, self.t = settings, offsets, 0
        self.costs = np.array([label_costs(offsets, *size) for size in sizes])  # Δ of Eq. 9
        self.filters = np.zeros((len(sizes), FEATURES))
        self.springs = np.zeros((len(sizes) - 1, 4))
        units = np.array(sizes[1:], float).reshape(-1, 2) * SPRING_UNIT
        self._units = np.hstack([units, units * units])  # of φ3, in pixels
        if settings.springs == "literal":
            self._units[:] = 1
        self._themselves = np.tile(np.arange(len(offsets), dtype=np.intc), (len(sizes), 1))
        self._constrain()

    def pixel_springs(self) -> Floats:
        """The springs' weights for a stretch in pixels."""
        return self.springs / self._units

    def train(self, samples: Samples) -> None:
        """One step from w_t to w_t+1. Both stages read only w_t, so they are computed side by side."""
        self.t += 1
        scores = sample_scores(self.filters, samples.features)  # <v0, φ2> and each <u, φ1>
        scores[0, ~samples.inside] = -np.inf
        counts = np.full((len(scores), 1), len(self.offsets) - 1)  # N
        counts[0] = max(np.count_nonzero(samples.inside) - 1, 1)

        # Line 13: each sample of the root picks its own best parts ẑ among the parts' samples, and so its φ3.
        springs = self.pixel_springs()
        picks, stretches = pick_parts(scores[1:], springs, samples.stretches, self.offsets)

        if self.settings.training == "two-stage":
            # Line 6 for the parts, and Eq. 15's indicator for the root. There the maximum over z takes
            # in the springs alone, so it is the same for every y and cancels.
            violated = self.costs + scores > scores[:, :1]
            columns = self._themselves
        else:
            f = scores[0]  # Eq. 6
            for part, pick, spring in zip(scores[1:], picks, sample_scores(springs, stretches), strict=True):
                f += part[pick] + spring
            violated = np.tile(self.costs[0] + f > f[0], (len(scores), 1))  # Eq. 11's indicator
            columns = np.vstack([self._themselves[0], picks])
            counts[1:] = counts[0]

        # Line 8 for the parts and Eq. 15 for the root; or Eq. 11 for all.
        direction = sum_differences(samples.features, columns, violated.view(np.uint8)) / counts
        self.filters = pegasos_step(self.filters, direction, self.t, self.settings.regularisation)

        if len(springs):  # the rest of Eq. 15, or of Eq. 11
            violated[1:] = violated[0]
            direction = sum_differences(stretches, self._themselves[1:], violated[1:].view(np.uint8))
            direction /= counts[0] * self._units
            self.springs = pegasos_step(self.springs, direction, self.t, self.settings.regularisation)
            self._constrain()

    def _constrain(self) -> None:
        """Keep each spring centred on its rest position, and no slacker than `stiffness`."""
        if self.settings.springs == "constrained":
            self.springs[:, :2] = 0
            self.springs[:, 2:] = np.minimum(self.springs[:, 2:], -self.settings.stiffness * SPRING_UNIT**2)
