"""IVT and L1, particle filters that score affine patches.

A map is a 2 x 3 matrix that takes the square [-1/2, 1/2]² to a parallelogram in the frame.
"""

import math
from collections.abc import Iterator
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from parttrack_cli._ext.patches import Patches, sparse_codes
from parttrack_cli.geometry import Box, Floats, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.sampling import grey
from parttrack_cli.trackers.settings import Settings

SIDE = 32  # This is a patch's side, as in the kernels.
SIZE_RANGE = 8  # A side stays within this factor of its first length.

Particles = Annotated[int, Meta(ge=1, le=5000)]
Pixels = Annotated[float, Meta(ge=0, le=100)]
Fraction = Annotated[float, Meta(ge=0, le=1)]

# These are L1's.
CORNER_NOISE = 0.6  # The first templates differ by about this many pixels.
OCCLUDED_ERROR = 0.03  # A pixel with a larger error counts as hidden.
OCCLUDED_SHARE = 0.25  # An occlusion hides this share of the patch, in one piece.
BATCH = 32  # So many patches are coded at once.
HOLD = 5  # The templates rest for so many frames after an occlusion.

Columns = NDArray[np.float32]  # a patch, a code or an error in each
Penalty = Annotated[float, Meta(ge=0, le=100)]


def map_of(box: Box) -> Floats:
    """Return the map whose parallelogram is this box."""
    return np.array([[box.w, 0, box.x + box.w / 2], [0, box.h, box.y + box.h / 2]])


def box_of(matrix: Floats) -> Box:
    """Return the upright bounds of the parallelogram."""
    size = np.abs(matrix[:, :2]).sum(axis=1)
    return Box(*(matrix[:, 2] - size / 2).tolist(), *size.tolist())


def confine(centres: Floats, sizes: Floats, first: Box, frame: Frame) -> tuple[Floats, Floats]:
    """Clip centres (..., 2) and sizes, so that the boxes touch the frame and neither collapse nor explode."""
    limit, start = np.array(frame.shape[1::-1]), np.array(first[2:])
    sizes = sizes.clip(np.maximum(start / SIZE_RANGE, 1), np.clip(2 * limit, start, start * SIZE_RANGE))
    return centres.clip(-sizes / 2, limit + sizes / 2), sizes


def cut(frame: Frame, maps: Floats, mean: Floats | None) -> Patches:
    """Give the grey patches under maps (n, 2, 3), less `mean` or standardised. Only that part is read."""
    entries = np.array(maps.transpose(1, 2, 0), order="C")  # Sums are quick along rows.
    centres, reach = entries[:, 2], (np.abs(entries[:, 0]) + np.abs(entries[:, 1])) / 2
    centres -= 0.5  # Pixel i is centred on i + 1/2.
    bounds = np.array([(centres - reach).min(axis=1), (centres + reach).max(axis=1) + 1])
    (left, top), (right, bottom) = bounds.clip(0, (frame.shape[1] - 1, frame.shape[0] - 1)).astype(int)
    centres -= [[left], [top]]
    return Patches(grey(frame[top : bottom + 1, left : right + 1]), entries.reshape(6, -1).T, mean)


def weights_of(costs: NDArray[np.floating]) -> Floats:
    """Return exp(-cost), scaled to sum to 1."""
    weights = np.exp(costs.min() - costs.astype(float))
    return weights / weights.sum()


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
        """Take in the columns of `batch` by the sequential Karhunen-Loève update, with a moving mean."""
        n, m, centre = self.count, batch.shape[1], batch.mean(axis=1)
        moved = np.sqrt(n * m / (n + m)) * (self.mean - centre)
        columns = np.column_stack([forgetting * self.basis * self.singular, batch - centre[:, None], moved])
        self.count = forgetting * n + m
        self.mean = (forgetting * n * self.mean + m * centre) / self.count
        # The SVD goes through the small Gram matrix. BLAS's last bits would depend on its threads.
        energy, turn = np.linalg.eigh(np.einsum("pi,pj->ij", columns, columns))
        kept = np.flatnonzero(energy > max(1e-6 * energy.sum(), 1e-12))[::-1][:keep]
        self.singular = np.sqrt(energy[kept])
        self.basis = np.einsum("pi,ij->pj", columns, turn[:, kept] / self.singular)

    def residuals(self, patches: Patches) -> NDArray[np.float32]:
        """Give the squared distance from the subspace of each patch, which must be cut less the mean."""
        inside, squares = patches.project(np.ascontiguousarray(self.basis, np.float32))
        return squares - np.einsum("ij,ij->j", inside, inside)


def maps_of(states: Floats) -> Floats:
    """Turn each state (x, y, scale s, rotation θ, aspect r, skew φ) into s R(θ - φ) diag(1, r) R(φ)."""
    x, y, scale, rotation, aspect, skew = states.T
    wide, high, turn = SIDE * scale, SIDE * (scale * aspect), rotation - skew
    cos, sin, skew_cos, skew_sin = np.cos(turn), np.sin(turn), np.cos(skew), np.sin(skew)
    left = (cos * wide, -sin * high, x), (sin * wide, cos * high, y)
    rows = [(a * skew_cos + b * skew_sin, b * skew_cos - a * skew_sin, shift) for a, b, shift in left]
    return np.array(rows).transpose(2, 0, 1)


class IVT(Tracker[IVTSettings]):
    """The incremental visual tracker (Ross, Lim, Lin and Yang, IJCV 2008): an online PCA scores particles."""

    settings_type = IVTSettings
    deterministic = False

    def _start(self, frame: Frame, box: Box) -> None:
        self._first = box
        self._best = np.array([box.x + box.w / 2, box.y + box.h / 2, box.w / SIDE, 0, box.h / box.w, 0])
        self._states, self._weights = self._best[None], np.ones(1)
        first = cut(frame, maps_of(self._states), np.zeros(SIDE * SIDE))
        self._model = Subspace(first.take([0])[:, 0])
        self._batch: list[Floats] = []

    def _step(self, frame: Frame) -> Estimate:
        settings = self.settings
        self._states = self._scatter(frame)
        maps = maps_of(self._states)
        patches = cut(frame, maps, self._model.mean)
        self._weights = weights_of(self._model.residuals(patches) / settings.temperature)
        best = self._weights.argmax()
        self._best = self._states[best]
        self._batch.append(patches.take([best])[:, 0] + self._model.mean)
        if len(self._batch) == settings.batch:
            self._model.add(np.column_stack(self._batch), settings.forgetting, settings.basis)
            self._batch = []
        return Estimate(box_of(maps[best]))

    def _scatter(self, frame: Frame) -> Floats:
        """Resample the particles by their weights, and add noise."""
        states = self.rng.choice(self._states, self.settings.particles, p=self._weights)
        states = np.add(states, self.rng.standard_normal(states.shape) * self.settings.noise, order="F")
        states[0] = self._best  # A still target then stays still.
        sizes = SIDE * np.array([states[:, 2], states[:, 2] * states[:, 4]]).T
        states[:, :2], sizes = confine(states[:, :2], sizes, self._first, frame)
        states[:, 2], states[:, 4] = sizes[:, 0] / SIDE, sizes[:, 1] / sizes[:, 0]
        return states


class L1Settings(Settings, frozen=True):
    particles: Particles
    noise: tuple[Fraction, Fraction, Fraction, Fraction, Pixels, Pixels]
    templates: Annotated[int, Meta(ge=1, le=50)]
    sparsity: Penalty
    error_sparsity: Penalty
    error_ridge: Penalty
    iterations: Annotated[int, Meta(ge=1, le=50)]
    gain: Annotated[float, Meta(gt=0, le=1000)]
    update_angle: Annotated[float, Meta(ge=0, le=180)]


def occluded(error: Columns) -> bool:
    """Tell whether the large errors form one large region."""
    mask = (error > OCCLUDED_ERROR).view(np.uint8).reshape(SIDE, SIDE)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    areas = cv2.connectedComponentsWithStats(closed)[2][1:, cv2.CC_STAT_AREA]
    return bool(areas.max(initial=0) >= OCCLUDED_SHARE * mask.size)


class L1(Tracker[L1Settings]):
    """The L1 tracker (Mei and Ling, ICCV 2009) in its fast form, L1APG (Bao, Wu, Ling and Ji, CVPR 2012).

    The best particle is the one that a sparse sum of templates explains best. What is left is occlusion.
    """

    settings_type = L1Settings
    deterministic = False

    def _start(self, frame: Frame, box: Box) -> None:
        self._first, self._best = box, map_of(box)
        self._maps = np.repeat(self._best[None], self.settings.particles, axis=0)
        self._hold, self._ridge = 0, self.settings.error_ridge
        # Nudge three corners of the box. The last template is a faint copy of the first, and never replaced.
        origin, right, down = self.rng.normal(0, CORNER_NOISE, (3, self.settings.templates + 1, 2))
        nudges = np.stack([right - origin, down - origin, (right + down) / 2], axis=2)
        nudges[[0, -1]] = 0
        self.templates = cut(frame, self._best + nudges, None).take(range(len(nudges)))
        self.templates[:, -1] /= 10
        self._factorise()

    def _step(self, frame: Frame) -> Estimate:
        maps = self._scatter(frame)
        patches = cut(frame, maps, None)
        if batches := list(self.code_promising(patches)):
            picks, misfits, codes = (np.concatenate(part, axis=-1) for part in zip(*batches, strict=True))
            best = misfits.argmin()
            maps = maps[picks]
            self._best = maps[best]
            count = self.settings.particles
            copies = np.floor(count * weights_of(self.settings.gain * misfits) + 0.5).astype(int)
            survivors = np.append(np.repeat(np.arange(len(maps)), copies), np.full(count, best))
            self._maps = maps.take(survivors[:count], axis=0)
            self._update_templates(patches.take([picks[best]]), codes[:-1, best])
        return Estimate(box_of(self._best))

    def _scatter(self, frame: Frame) -> Floats:
        """Add noise to the particles. `sizes`, `shears` and `centres` are views of the maps' entries."""
        zoom = math.sqrt(np.square(self._best[:, :2]).sum() / 2) / SIDE  # frame pixels to a patch pixel
        noise = (self.rng.standard_normal((len(self._maps), 6)) * self.settings.noise).T
        entries = np.array(self._maps.reshape(-1, 6).T, order="C")
        sizes, shears, centres = entries[::4], entries[1:4:2], entries[2::3]
        sizes *= np.exp(noise[0:4:3].copy())
        shears += SIDE * zoom * noise[1:3]
        centres += zoom * noise[4:]
        entries[:, 0] = self._best.ravel()  # A still target then stays still.
        centres.T[:], sizes.T[:] = confine(centres.T, sizes.T, self._first, frame)
        shears[:] = np.minimum(np.maximum(shears, -sizes), sizes)
        return entries.T.reshape(-1, 2, 3)

    def code_promising(self, patches: Patches) -> Iterator[tuple[NDArray[np.intp], Floats, Columns]]:
        """Yield batches of the patches that could survive resampling: indices, squared residuals and codes.

        No code fits better than least squares, which bounds each weight from above. Going down the bounds,
        a patch whose bound is under the weights so far, over 2N - 1, would be given no copy.
        """
        gain, gram = self.settings.gain, self._gram
        products, squares = patches.project(self.templates)
        along = np.einsum("ij,in->jn", self._axes, products.astype(float))
        floors = 1 - (along**2 / np.maximum(self._energy, 1e-5)[:, None]).sum(axis=0)
        order = np.argsort(floors, kind="stable")
        order = order[squares[order] > 0]  # A flat patch shows nothing.
        total = -np.inf  # This is the logarithm of the weights so far.
        for first in range(0, len(order), BATCH):
            picks = order[first : first + BATCH]
            if -gain * floors[picks[0]] < total - math.log(2 * len(floors) - 1):
                break
            codes, _ = self._code(patches.take(picks))
            # This is |y - T a|², expanded, with |y| = 1.
            misfits = 1 + (codes * (np.einsum("ij,jn->in", gram, codes) - 2 * products[:, picks])).sum(axis=0)
            total = np.logaddexp.reduce(-gain * misfits, initial=total)
            yield picks, misfits, codes

    def _code(self, columns: Columns) -> tuple[Columns, Columns]:
        return sparse_codes(
            self.templates,
            columns,
            sparsity=self.settings.sparsity,
            error_sparsity=self.settings.error_sparsity,
            error_ridge=self._ridge,
            lipschitz=self._energy[-1] + 1 + self._ridge,
            iterations=self.settings.iterations,
        )

    def _update_templates(self, patch: Columns, code: Columns) -> None:
        """Put the best patch in place of the least used template, if it is new and not occluded."""
        self._hold -= 1
        if self._hold >= 0:
            return
        likeness = (patch[:, 0] * self.templates[:, code.argmax()]).sum()
        if likeness >= math.cos(math.radians(self.settings.update_angle)):
            self._ridge = self.settings.error_ridge
        elif occluded(self._code(patch)[1]):
            self._hold, self._ridge = HOLD, 0.0
        else:
            self.templates[:, code.argmin()] = patch[:, 0]
            self._factorise()

    def _factorise(self) -> None:
        # The Gram matrix is added up in `Patches.project`'s order. BLAS's order depends on its threads.
        terms = self.templates[:, :, None] * self.templates[:, None]
        self._gram = ((terms[::4] + terms[1::4]) + (terms[2::4] + terms[3::4])).sum(axis=0).astype(float)
        self._energy, self._axes = np.linalg.eigh(self._gram)
