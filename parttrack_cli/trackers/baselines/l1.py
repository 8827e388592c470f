"""The L1 tracker (Mei and Ling, ICCV 2009) in its fast form, L1APG (Bao, Wu, Ling and Ji, CVPR 2012).

A particle is as good as its patch's sparse code over a few templates; what they cannot explain is occlusion.
"""

import math
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from parttrack_cli._ext.patches import project, sparse_codes
from parttrack_cli.geometry import Box, Floats, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.baselines import particles
from parttrack_cli.trackers.baselines.particles import SIDE, Fraction, Particles, Patches, Pixels
from parttrack_cli.trackers.settings import Settings

CORNER_NOISE = 0.6  # px, by which the first templates differ
OCCLUDED_ERROR = 0.03  # a pixel with a larger error counts as hidden
OCCLUDED_SHARE = 0.25  # of the patch, in one piece
BATCH = 32  # patches coded at once
HOLD = 5  # frames without a template update after an occlusion
FLAT = 1e-6  # a patch with a smaller sum of squares about its mean shows nothing

Codes = NDArray[np.float32]  # (templates, n)
Penalty = Annotated[float, Meta(ge=0, le=100)]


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


def standardise(patches: Patches) -> NDArray[np.bool_]:
    """Gives each patch zero mean and unit length, in place. Tells which are flat; those become zero."""
    patches -= patches[0].copy()  # first, so that a flat patch leaves no rounding error
    patches -= patches.mean(axis=0)
    energy = particles.squared_lengths(patches)
    flat = energy < FLAT
    patches *= ~flat / np.sqrt(np.maximum(energy, FLAT))
    return flat


def occluded(error: NDArray[np.float32]) -> bool:
    """Whether the large errors form one large region."""
    mask = (error > OCCLUDED_ERROR).view(np.uint8).reshape(SIDE, SIDE)
    closed = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    areas = cv2.connectedComponentsWithStats(closed)[2][1:, cv2.CC_STAT_AREA]
    return bool(areas.max(initial=0) >= OCCLUDED_SHARE * mask.size)


class L1(Tracker[L1Settings]):
    """Takes the particle that a sparse sum of templates explains best."""

    settings_type = L1Settings
    deterministic = False

    def _start(self, frame: Frame, box: Box) -> None:
        self._first, self._best = box, particles.map_of(box)
        self._maps = np.repeat(self._best[None], self.settings.particles, axis=0)
        self._hold, self._ridge = 0, self.settings.error_ridge
        # Nudge three corners of the box. The last template is a faint copy of the first, and never replaced.
        origin, right, down = self.rng.normal(0, CORNER_NOISE, (3, self.settings.templates + 1, 2))
        nudges = np.stack([right - origin, down - origin, (right + down) / 2], axis=2)
        nudges[[0, -1]] = 0
        self.templates = particles.cut(frame, self._best + nudges)
        standardise(self.templates)
        self.templates[:, -1] /= 10

    def _step(self, frame: Frame) -> Estimate:
        maps = self._scatter(frame)
        patches = particles.cut(frame, maps)
        flat = standardise(patches)
        if not flat.all():
            picks, codes, errors, misfits = self.code_promising(patches, flat)
            best = misfits.argmin()
            maps = maps[picks]
            self._best = maps[best]
            count = self.settings.particles
            copies = np.floor(count * particles.weights_of(self.settings.gain * misfits) + 0.5).astype(int)
            survivors = np.append(np.repeat(np.arange(len(maps)), copies), np.full(count, best))
            self._maps = maps[survivors[:count]]
            self._update_templates(patches[:, picks[best]], codes[:-1, best], errors[:, best])
        return Estimate(particles.box_of(self._best))

    def _scatter(self, frame: Frame) -> Floats:
        zoom = math.sqrt(np.square(self._best[:, :2]).sum() / 2) / SIDE  # frame pixels to a patch pixel
        noise = self.rng.standard_normal((len(self._maps), 6)) * self.settings.noise
        maps, diagonal = self._maps.copy(), (slice(None), [0, 1], [0, 1])
        maps[diagonal] *= np.exp(noise[:, [0, 3]])
        maps[:, [0, 1], [1, 0]] += SIDE * zoom * noise[:, 1:3]
        maps[:, :, 2] += zoom * noise[:, 4:]
        maps[0] = self._best  # so that a still target stays still
        maps[:, :, 2], sizes = particles.confine(maps[:, :, 2], maps[diagonal], self._first, frame)
        maps[:, :, :2] = np.clip(maps[:, :, :2], -sizes[:, :, None], sizes[:, :, None])
        maps[diagonal] = sizes
        return maps

    def code_promising(
        self, patches: Patches, flat: NDArray[np.bool_]
    ) -> tuple[NDArray[np.intp], Codes, Patches, Floats]:
        """The patches that could survive resampling, with their codes, errors and squared residuals.

        No code fits better than least squares, which bounds each weight from above. Going down the bounds,
        a patch whose bound is under the weights so far, over 2N - 1, would be given no copy.
        """
        settings = self.settings
        gram = project(self.templates, self.templates).astype(float)
        products = project(self.templates, patches).astype(float)
        energy, axes = np.linalg.eigh(gram)
        along = np.einsum("ij,in->jn", axes, products)
        floors = 1 - (along**2 / np.maximum(energy, 1e-5)[:, None]).sum(axis=0)
        order = np.argsort(floors, kind="stable")
        order = order[~flat[order]]
        batches, total = [], -np.inf  # the logarithm of the weights so far
        for first in range(0, len(order), BATCH):
            picks = order[first : first + BATCH]
            if -settings.gain * floors[picks[0]] < total - math.log(2 * len(flat) - 1):
                break
            codes, errors = sparse_codes(
                self.templates,
                patches.take(picks, axis=1),
                sparsity=settings.sparsity,
                error_sparsity=settings.error_sparsity,
                error_ridge=self._ridge,
                lipschitz=energy[-1] + 1 + self._ridge,
                iterations=settings.iterations,
            )
            # |y - T a|², expanded, with |y| = 1
            misfits = 1 + (codes * (np.einsum("ij,jn->in", gram, codes) - 2 * products[:, picks])).sum(axis=0)
            total = np.logaddexp.reduce(-settings.gain * misfits, initial=total)
            batches.append((picks, codes, errors, misfits))
        picks, codes, errors, misfits = (np.concatenate(part, axis=-1) for part in zip(*batches, strict=True))
        return picks, codes, errors, misfits

    def _update_templates(self, patch: Patches, code: NDArray[np.float32], error: Patches) -> None:
        self._hold -= 1
        if self._hold >= 0:
            return
        likeness = (patch * self.templates[:, code.argmax()]).sum()
        if likeness >= math.cos(math.radians(self.settings.update_angle)):
            self._ridge = self.settings.error_ridge
        elif occluded(error):
            self._hold, self._ridge = HOLD, 0.0
        else:
            self.templates[:, code.argmin()] = patch
