"""The incremental visual tracker (Ross, Lim, Lin and Yang, IJCV 2008): particles scored by an online PCA."""

from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from parttrack_cli._ext.patches import project
from parttrack_cli.geometry import Box, Floats, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.baselines import particles
from parttrack_cli.trackers.baselines.particles import SIDE, Fraction, Particles, Patches, Pixels
from parttrack_cli.trackers.settings import Settings


class IVTSettings(Settings, frozen=True):
    particles: Particles
    noise: tuple[Pixels, Pixels, Fraction, Fraction, Fraction, Fraction]
    temperature: Annotated[float, Meta(ge=0.001, le=1000)]
    forgetting: Fraction
    batch: Annotated[int, Meta(ge=1, le=32)]
    basis: Annotated[int, Meta(ge=1, le=32)]


class Subspace:
    """The mean and leading principal directions of the patches so far, with older ones fading."""

    def __init__(self, first: NDArray[np.floating]) -> None:
        self.mean = first.astype(float)
        self.basis = np.zeros((len(first), 0))
        self.singular = np.zeros(0)
        self.count = 0.0

    def add(self, batch: Floats, forgetting: float, keep: int) -> None:
        """Takes in the columns of `batch`: the sequential Karhunen-Loève update, with a moving mean."""
        n, m, centre = self.count, batch.shape[1], batch.mean(axis=1)
        moved = np.sqrt(n * m / (n + m)) * (self.mean - centre)
        columns = np.column_stack([forgetting * self.basis * self.singular, batch - centre[:, None], moved])
        self.count = forgetting * n + m
        self.mean = (forgetting * n * self.mean + m * centre) / self.count
        # Their SVD through the small Gram matrix; einsum, unlike BLAS, is the same on any number of threads.
        energy, turn = np.linalg.eigh(np.einsum("pi,pj->ij", columns, columns))
        kept = np.flatnonzero(energy > max(1e-6 * energy.sum(), 1e-12))[::-1][:keep]
        self.singular = np.sqrt(energy[kept])
        self.basis = np.einsum("pi,ij->pj", columns, turn[:, kept] / self.singular)

    def residuals(self, patches: Patches) -> NDArray[np.float32]:
        """Each patch's squared distance from the subspace. Subtracts the mean from them, in place."""
        patches -= self.mean.astype(np.float32)[:, None]
        inside = project(np.ascontiguousarray(self.basis, np.float32), patches)
        return particles.squared_lengths(patches) - particles.squared_lengths(inside)


def maps_of(states: Floats) -> Floats:
    """A state is centre x, centre y, scale s, rotation θ, aspect r and skew φ: s R(θ - φ) diag(1, r) R(φ)."""
    _, _, scale, rotation, aspect, skew = states.T
    stretch = SIDE * np.stack([scale, scale * aspect], axis=1)
    left, right = _rotations(rotation - skew) * stretch[:, None, :], _rotations(skew)
    linear = left[:, :, :1] * right[:, :1] + left[:, :, 1:] * right[:, 1:]
    return np.concatenate([linear, states[:, :2, None]], axis=2)


def _rotations(angles: Floats) -> Floats:
    cos, sin = np.cos(angles), np.sin(angles)
    return np.stack([cos, -sin, sin, cos], axis=1).reshape(-1, 2, 2)


class IVT(Tracker[IVTSettings]):
    """Takes the particle that the learned subspace explains best."""

    settings_type = IVTSettings
    deterministic = False

    def _start(self, frame: Frame, box: Box) -> None:
        self._first = box
        self._best = np.array([box.x + box.w / 2, box.y + box.h / 2, box.w / SIDE, 0, box.h / box.w, 0])
        self._states, self._weights = self._best[None], np.ones(1)
        self._model = Subspace(particles.cut(frame, maps_of(self._states))[:, 0])
        self._batch: list[Floats] = []

    def _step(self, frame: Frame) -> Estimate:
        settings = self.settings
        self._states = self._scatter(frame)
        maps = maps_of(self._states)
        patches = particles.cut(frame, maps)
        self._weights = particles.weights_of(self._model.residuals(patches) / settings.temperature)
        best = self._weights.argmax()
        self._best = self._states[best]
        self._batch.append(patches[:, best] + self._model.mean)
        if len(self._batch) == settings.batch:
            self._model.add(np.column_stack(self._batch), settings.forgetting, settings.basis)
            self._batch = []
        return Estimate(particles.box_of(maps[best]))

    def _scatter(self, frame: Frame) -> Floats:
        states = self.rng.choice(self._states, self.settings.particles, p=self._weights)
        states += self.rng.standard_normal(states.shape) * self.settings.noise
        states[0] = self._best  # so that a still target stays still
        sizes = SIDE * np.stack([states[:, 2], states[:, 2] * states[:, 4]], axis=1)
        states[:, :2], sizes = particles.confine(states[:, :2], sizes, self._first, frame)
        states[:, 2], states[:, 4] = sizes[:, 0] / SIDE, sizes[:, 1] / sizes[:, 0]
        return states
