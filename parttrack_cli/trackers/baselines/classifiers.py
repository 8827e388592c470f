"""CT, MIL and OAB, which classify boxes by random rectangle features with a Gaussian for each class."""

import math
from abc import abstractmethod
from typing import Annotated, ClassVar, NamedTuple

import cv2
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from parttrack_cli._ext.boosting import rectangle_sums, select_for_bag, select_online, to_log_ratios
from parttrack_cli.geometry import Box, Floats, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.sampling import Offsets, SlidingBox, pixel_step, ring
from parttrack_cli.trackers.settings import Settings

Values = NDArray[np.float32]  # (features, samples)
Gaussians = NDArray[np.float64]  # (features, 2): the mean and variance in one class
Count = Annotated[int, Meta(ge=1, le=1000)]


class ClassifierSettings(Settings, frozen=True):
    features: Count
    search_radius: Annotated[int, Meta(ge=1, le=100)]
    positive_radius: Annotated[int, Meta(ge=1, le=10)]
    negatives: Count
    memory: Annotated[float, Meta(ge=0, le=1)]


class BoostedSettings(ClassifierSettings, frozen=True):
    selected: Count

    def __post_init__(self) -> None:
        if self.selected > self.features:
            raise ValueError("selected must not exceed features")


class Rectangles(NamedTuple):
    """Features of a box, each of which is a weighted total of the pixel sums of a few rectangles."""

    boxes: NDArray[np.int32]  # (features, slots, 4): x, y, w, h inside the box
    weights: NDArray[np.float32]  # (features, slots); the unused last slots have 0

    def at(self, window: Frame, corners: Offsets) -> Values:
        """Return the features of the boxes with these top left corners in a grey window."""
        integral = np.asarray(cv2.integral(window), np.int32)
        return rectangle_sums(integral, self.boxes, self.weights, corners)


def draw(rng: np.random.Generator, size: tuple[int, int], weights: Floats, least: int) -> Rectangles:
    """Draw random rectangles, at least `least` px a side, in 2 or more of each feature's slots."""
    count, slots = weights.shape
    room = np.array(size) - 2
    corners = rng.integers(0, np.maximum(room - least + 1, 1), (count, slots, 2))
    sides = rng.integers(least, np.maximum(room - corners, least) + 1)
    used = np.arange(slots) < rng.integers(2, slots + 1, (count, 1))
    rectangles = np.concatenate([corners, np.minimum(sides, size)], axis=2)
    return Rectangles(rectangles.astype(np.int32), (weights * used).astype(np.float32))


def fit(values: Values) -> Gaussians:
    """Return each feature's mean and variance over the samples."""
    samples = np.array(values.T, float, order="C")  # Sums are quick down columns.
    mean = samples.sum(axis=0) / len(samples)
    samples -= mean
    return np.array([mean, np.einsum("nf,nf->f", samples, samples) / len(samples)]).T


class ClassifierTracker(Tracker[ClassifierSettings]):
    """Move to the best-scoring box nearby, then learn it against boxes further off."""

    settings_type: ClassVar[type[ClassifierSettings]] = ClassifierSettings
    deterministic = False
    floor: ClassVar[float]  # This is added to each density.
    gap: ClassVar[int]  # The negatives start so many pixels beyond the positives.
    features: Rectangles
    target: Gaussians
    background: Gaussians
    chosen: NDArray[np.intp]  # These features score a box.

    def _start(self, frame: Frame, box: Box) -> None:
        self._slider = SlidingBox(box, pixel_step(box))
        self._trained = False
        self._prepare(self._slider.rounded[2:])
        self._train(frame)

    def _step(self, frame: Frame) -> Estimate:
        # The box stays if its pixels are the same. A classifier peaks beside its positives, and would creep.
        if self._trained and not self._slider.window(frame, 0).same_as(self._seen):
            radius = self.settings.search_radius
            shifts = self._allowed(frame, ring(0, radius))
            chosen = self.chosen
            features = Rectangles(self.features.boxes[chosen], self.features.weights[chosen])
            weak = features.at(self._slider.window(frame, radius).pixels, shifts + radius)
            to_log_ratios(weak, self.target[chosen], self.background[chosen], self.floor)
            self._slider.move_to_best(shifts, self._combine(weak))
        self._train(frame)
        return Estimate(self._slider.box)

    def _train(self, frame: Frame) -> None:
        self._seen = self._slider.window(frame, 0)
        near, inner, outer = self._radii()
        outer = max(outer, inner + 2)
        positives, others = self._allowed(frame, ring(0, near)), self._allowed(frame, ring(inner, outer))
        if len(others):  # A box that fills the frame has no background to learn from.
            picks = self.rng.choice(len(others), min(self.settings.negatives, len(others)), replace=False)
            margin = math.ceil(outer)
            corners = np.concatenate([positives, others[picks]]) + margin
            values = self.features.at(self._slider.window(frame, margin).pixels, corners)
            self._learn(values, len(positives))
            self._trained = True

    def _allowed(self, frame: Frame, shifts: Offsets) -> Offsets:
        return shifts.compress(self._slider.allows(frame, shifts), axis=0)

    @abstractmethod
    def _prepare(self, size: tuple[int, int]) -> None:
        """Draw the features for a box of this width and height."""

    def _radii(self) -> tuple[float, float, float]:
        """Return the radius of the positives, and the inner and outer radius of the negatives."""
        near = self.settings.positive_radius
        return near, near + self.gap, 1.5 * self.settings.search_radius

    @abstractmethod
    def _learn(self, values: Values, positives: int) -> None:
        """Learn from the samples, of which the first `positives` are the target."""

    def _combine(self, weak: Values) -> NDArray[np.floating]:
        """Return each box's score, from the chosen features' log likelihood ratios."""
        return weak.sum(axis=0)


def mix(old: Gaussians, new: Gaussians, memory: float) -> Gaussians:
    """Return the mean and variance of a mixture: `memory` parts the old Gaussian, the rest the new."""
    mixed = memory * old + (1 - memory) * new
    mixed[:, 1] += memory * (1 - memory) * np.square(old[:, 0] - new[:, 0])
    return mixed


class CT(ClassifierTracker):
    """Compressive tracking (Zhang, Zhang and Yang, ECCV 2012): naive Bayes on a sparse random projection."""

    floor, gap = 2.2e-16, 4

    def _prepare(self, size: tuple[int, int]) -> None:
        count = self.settings.features
        self.features = draw(self.rng, size, self.rng.choice([-1.0, 1.0], (count, 4)), least=2)
        self.chosen = np.arange(count)
        self.target = self.background = np.tile([0.0, 1.0], (count, 1))

    def _learn(self, values: Values, positives: int) -> None:
        self.target = mix(self.target, fit(values[:, :positives]), self.settings.memory)
        self.background = mix(self.background, fit(values[:, positives:]), self.settings.memory)


def follow(old: Gaussians, new: Gaussians, memory: float) -> Gaussians:
    """Update the running averages of the samples, and of their squared distance from the updated mean."""
    blended = memory * old + (1 - memory) * new
    blended[:, 1] += (1 - memory) * np.square(new[:, 0] - blended[:, 0])
    return blended


class BoostedTracker(ClassifierTracker):
    """Keep a pool of weak classifiers, from which a subclass chooses anew in each frame."""

    settings_type = BoostedSettings
    settings: BoostedSettings
    gap = 5

    def _prepare(self, size: tuple[int, int]) -> None:
        weights = self.rng.uniform(-1, 1, (self.settings.features, 6))
        self.features = draw(self.rng, size, weights, least=1)

    def _radii(self) -> tuple[float, float, float]:
        return super()._radii() if self._trained else (3, 4.5, 2 * self.settings.search_radius)

    def _learn(self, values: Values, positives: int) -> None:
        """Update the Gaussians, and replace the values by their log likelihood ratios."""
        target, background = fit(values[:, :positives]), fit(values[:, positives:])
        if self._trained:
            target = follow(self.target, target, self.settings.memory)
            background = follow(self.background, background, self.settings.memory)
        self.target, self.background = target, background
        to_log_ratios(values, target, background, self.floor)


class MILBoost(BoostedTracker):
    """Online multiple instance boosting (Babenko, Yang and Belongie, CVPR 2009).

    The positives form one bag, of which only one member need be the target.
    """

    floor = 1e-5

    def _learn(self, values: Values, positives: int) -> None:
        super()._learn(values, positives)
        odds = np.exp(values.T, dtype=float, order="C")
        self.chosen = select_for_bag(odds, positives, self.settings.selected)


class OAB(BoostedTracker):
    """Online AdaBoost (Grabner, Grabner and Bischof, BMVC 2006), as MIL's authors compare with it."""

    floor = 1e-300  # With no real floor, a weak classifier votes for the likelier class.

    def _prepare(self, size: tuple[int, int]) -> None:
        super()._prepare(size)
        self.right, self.wrong = np.full((2, self.settings.selected, self.settings.features), 2.0)

    def _learn(self, values: Values, positives: int) -> None:
        super()._learn(values, positives)
        is_target = np.arange(values.shape[1]) < positives
        correct = np.ascontiguousarray(((values > 0) == is_target).T).astype(float)
        importance = 0.5 / np.where(is_target, positives, len(is_target) - positives)
        self.chosen, errors = select_online(correct, importance, self.right, self.wrong)
        self.alphas = np.clip(0.5 * np.log((1 - errors) / (errors + 1e-5)), 0, 10).astype(np.float32)

    def _combine(self, weak: Values) -> NDArray[np.floating]:
        votes = (weak > 0).view(np.uint8).astype(np.float32)  # They rank boxes as votes of ±1 would.
        return np.einsum("f,fn->n", self.alphas, votes)
