"""Online AdaBoost (Grabner, Grabner and Bischof, BMVC 2006), in the form that MIL's authors compare with."""

import numpy as np
from numpy.typing import NDArray

from parttrack_cli._ext.boosting import select_online
from parttrack_cli.trackers.baselines.boosted import BoostedTracker
from parttrack_cli.trackers.baselines.classifier import Values


class OAB(BoostedTracker):
    floor = 1e-300  # in effect none: a weak classifier votes for the likelier class

    def _prepare(self, size: tuple[int, int]) -> None:
        super()._prepare(size)
        self.right, self.wrong = np.full((2, self.settings.selected, self.settings.features), 2.0)

    def _select(self, weak: Values, positives: int) -> None:
        is_target = np.arange(weak.shape[1]) < positives
        correct = np.ascontiguousarray(((weak > 0) == is_target).T).astype(float)
        importance = 0.5 / np.where(is_target, positives, len(is_target) - positives)
        self.chosen, errors = select_online(correct, importance, self.right, self.wrong)
        self.alphas = np.clip(0.5 * np.log((1 - errors) / (errors + 1e-5)), 0, 10).astype(np.float32)

    def _combine(self, weak: Values) -> NDArray[np.floating]:
        votes = (weak > 0).view(np.uint8).astype(np.float32)  # they rank boxes as votes of ±1 would
        return np.einsum("f,fn->n", self.alphas, votes)
