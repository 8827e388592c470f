"""Approximations of Kwon and Lee's two trackers, VTD and BHMC, which search by Markov chains."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from parttrack_cli._ext.align import conditioning, hop_basins
from parttrack_cli._ext.patches import Image, run_chains, sparse_components
from parttrack_cli.geometry import Box, Floats, Frame
from parttrack_cli.trackers.base import Estimate, Tracker
from parttrack_cli.trackers.baselines.particles import SIDE, Fraction, Pixels, confine
from parttrack_cli.trackers.sampling import grey_window, pixel_step
from parttrack_cli.trackers.settings import Settings

MODELS = 4  # VTD has so many appearance models.
POWER_STEPS = 30  # Each is found by so many steps of power iteration.

# These are BHMC's.
MARGIN = 32  # These pixels round the box are searched, and stand for the background.
SMOOTH = 1 / 3  # A landscape is smooth if this share of fresh starts ends within 1 px of the best optimum.
STEEP = 0.25  # It is steep if they travel more pixels than this on average.
TRIES = 20  # So many positions are considered for each missing patch.
RESIZING = 1.05  # A side changes by at most this factor in a frame.
BINS = 16  # The grey histograms have this many bins.

Greys = NDArray[np.float32]  # grey, in [0, 1)
Gain = Annotated[float, Meta(ge=0, le=10000)]


class VTDSettings(Settings, frozen=True):
    rounds: Annotated[int, Meta(ge=1, le=2000)]
    narrow: tuple[Pixels, Fraction]
    wide: tuple[Pixels, Fraction]
    recent: Annotated[int, Meta(ge=1, le=20)]
    model_size: Annotated[int, Meta(ge=1, le=42)]
    gain: Annotated[float, Meta(gt=0, le=1000)]


class VTD(Tracker[VTDSettings]):
    """Visual tracking decomposition (CVPR 2010).

    Four appearance models times two motion models give eight Markov chains, which exchange states.
    """

    settings_type = VTDSettings
    deterministic = False

    def _start(self, frame: Frame, box: Box) -> None:
        self._first = box
        self._centre, self._size = np.array([box.x + box.w / 2, box.y + box.h / 2]), np.array(box[2:])
        image, state, _ = self._window(frame)
        self._templates = np.repeat(image.pyramid(state)[None], 1 + self.settings.recent, axis=0)

    def _step(self, frame: Frame) -> Estimate:
        settings = self.settings
        image, start, step = self._window(frame)
        spread = np.repeat([settings.narrow, settings.wide], MODELS, axis=0)[:, [0, 0, 1]]
        moves = self.rng.standard_normal((settings.rounds, 2 * MODELS, 3)) * spread
        moves[..., 2] = np.exp(moves[..., 2])
        models, chances = self._models(), self.rng.random(moves.shape)
        states, costs = run_chains(image, self._templates, models, start, moves=moves, chances=chances)
        # Each chain's model picks its best sample. The models' scales differ, so their sum picks the winner.
        finalists = costs.diagonal(axis1=1, axis2=2).argmin(axis=0), np.arange(2 * MODELS)
        best = states[finalists][costs[finalists].sum(axis=1).argmin()]
        self._templates[1:-1] = self._templates[2:]
        self._templates[-1] = image.pyramid(best)
        centre = self._centre + step * (best - start)[:2]
        self._centre, self._size = confine(centre, step * best[2:], self._first, frame)
        return Estimate(Box(*(self._centre - self._size / 2).tolist(), *self._size.tolist()))

    def _window(self, frame: Frame) -> tuple[Image, Floats, int]:
        """Return intensity and edge strength round the target, its state in that image, and the step."""
        step = pixel_step(Box(0, 0, *self._size))
        centre, size = (self._centre - 0.5) / step, self._size / step
        reach = np.ceil(0.6 * size + 8 * max(self.settings.wide[0], self.settings.narrow[0])).astype(int) + 2
        corner = np.floor(centre).astype(int) - reach
        window = grey_window(frame[::step, ::step], *corner.tolist(), *(2 * reach).tolist())
        across, down = cv2.spatialGradient(window)
        edges = cv2.convertScaleAbs(cv2.magnitude(across.astype("f4"), down.astype("f4")))
        return Image(cv2.merge([window, edges])), np.append(centre - corner, size), step

    def _models(self) -> Floats:
        """Return each chain's weight on the distance to each template."""
        patches = np.array(self._templates[:, : SIDE * SIDE].swapaxes(1, 2), np.float32, order="C")
        patches = patches.reshape(-1, SIDE * SIDE)
        patches -= patches.sum(axis=1, keepdims=True) / SIDE**2
        gram = np.einsum("ip,jp->ij", patches, patches).astype(float)
        lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-9))
        correlations = gram / lengths / lengths[:, None]
        members = sparse_components(correlations, MODELS, self.settings.model_size, POWER_STEPS)
        weights = self.settings.gain * members / members.sum(axis=1, keepdims=True)
        return np.concatenate([weights, weights])


class BHMCSettings(Settings, frozen=True):
    patches: Annotated[int, Meta(ge=1, le=40)]
    patch_side: Annotated[float, Meta(gt=0, le=0.3)]
    samples: Annotated[int, Meta(ge=1, le=500)]
    iterations: Annotated[int, Meta(ge=1, le=30)]
    centre_noise: Pixels
    patch_noise: Pixels
    photometric_gain: Gain
    geometric_gain: Gain
    blend: Fraction


@dataclass
class Star:
    """Square patches round a centre. Positions are x, y in the frame."""

    centre: Floats
    corners: Floats  # (n, 2): each patch's top left corner
    offsets: Floats  # (n, 2): where each patch rests, from the centre
    templates: Greys  # (n, side, side)

    def keep(self, which: NDArray[np.bool_]) -> None:
        self.corners, self.offsets = self.corners[which], self.offsets[which]
        self.templates = self.templates[which]

    def blend(self, seen: Greys, share: float) -> None:
        """Move the templates towards what was seen, and the rest positions towards the present ones."""
        self.templates += share * (seen - self.templates)
        self.offsets += share * (self.corners - self.centre - self.offsets)

    def grow(self, corners: Floats, image: Greys, origin: Floats, background: Greys, limit: int) -> None:
        """Add the best-conditioned free patches that look more like the patches than the background."""
        side = self.templates.shape[1]
        gaps = np.abs(corners.T[:, None] - self.corners.T[:, :, None])
        corners = corners[(np.maximum(*gaps) >= side).all(axis=0)]
        if not len(corners):
            return
        seen = cut(image, corners - origin, side)
        quality = conditioning(seen)
        if len(self.corners):
            ours, theirs = likeness(seen, [self.templates, background])
            quality *= ours > theirs
        picks: list[int] = []
        while len(self.corners) + len(picks) < limit and quality.max() > 0:
            picks.append(int(quality.argmax()))
            quality *= np.abs(corners - corners[picks[-1]]).max(axis=1) >= side
        self.corners = np.concatenate([self.corners, corners[picks]])
        self.offsets = np.concatenate([self.offsets, corners[picks] - self.centre])
        self.templates = np.concatenate([self.templates, seen[picks]])


def cut(image: Greys, corners: Floats, side: int) -> Greys:
    """Sample the square patches that have these top left corners."""
    middles = (corners + (side - 1) / 2).tolist()
    patches = [cv2.getRectSubPix(image, (side, side), middle) for middle in middles]
    return np.array(patches, np.float32).reshape(-1, side, side)


def likeness(patches: Greys, others: list[Greys]) -> list[Floats]:
    """Give the Bhattacharyya coefficient between each patch's grey histogram and that of each of `others`."""
    own = _histograms(patches.reshape(len(patches), -1))
    return [np.sqrt(own * _histograms(pixels.reshape(1, -1))).sum(axis=1) for pixels in others]


def _histograms(rows: Greys) -> Floats:
    bins = (rows * BINS).astype(int) + BINS * np.arange(len(rows))[:, None]
    return np.bincount(bins.ravel(), minlength=BINS * len(rows)).reshape(-1, BINS) / rows.shape[1]


def hop(
    image: Greys, star: Star, origin: Floats, settings: BHMCSettings, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Move the star to the best sample of a Metropolis chain, and tell which patches proved reliable.

    The image's top left pixel is at `origin`.
    """
    shape = (settings.samples, len(star.corners))
    # Proposals take turns: all patches round a new centre, then half of them round the present one.
    proposals = star.offsets + rng.normal(0, settings.patch_noise, (*shape, 2))
    proposals[::2] += rng.normal(0, settings.centre_noise, (len(proposals[::2]), 1, 2))
    fresh = rng.random(shape) < 0.5
    fresh[::2] = True
    proposals[~fresh] = np.nan
    starts, optima, centres, costs = hop_basins(
        image,
        star.templates,
        star.offsets,
        np.concatenate([[star.corners - origin], proposals]),
        np.append(0, rng.exponential(size=settings.samples)),  # This accepts with the Metropolis probability.
        iterations=settings.iterations,
        photometric_gain=settings.photometric_gain,
        geometric_gain=settings.geometric_gain,
    )
    best = costs.argmin()
    gaps = np.square([optima - optima[best], optima - starts])[:, 1:]
    misses, travels = np.sqrt(gaps[..., 0] + gaps[..., 1])
    tries = fresh.sum(axis=0)
    smooth = ((misses < 1) & fresh).sum(axis=0) / tries >= SMOOTH
    steep = (travels * fresh).sum(axis=0) / tries > STEEP
    star.centre, star.corners = centres[best] + origin, optima[best] + origin
    return smooth & steep


class BHMC(Tracker[BHMCSettings]):
    """Basin hopping Monte Carlo (CVPR 2009). Lengths are in `_pitch` px, which is 1 unless the box is huge.

    A sample is scored at the local optimum to which it leads. Patches with scattered optima are replaced.
    """

    settings_type = BHMCSettings
    deterministic = False

    def _start(self, frame: Frame, box: Box) -> None:
        self._first, self._pitch = box, pixel_step(box)
        self._size = np.array(box[2:]) / self._pitch
        self._middle = np.array(box[:2]) / self._pitch + self._size / 2
        self._side = side = max(round(self.settings.patch_side * self._size.min()), 5)
        no_points = np.zeros((0, 2))
        self.star = Star(self._middle, no_points, no_points, np.zeros((0, side, side), np.float32))
        self._add_patches(frame)

    def _step(self, frame: Frame) -> Estimate:
        star = self.star
        if len(star.corners):
            image, origin = self._window(frame)
            before = star.corners + self._side / 2
            reliable = hop(image, star, origin, self.settings, self.rng)
            after = star.corners + self._side / 2
            self._follow(frame, before, after)
            inside = np.abs(after - self._middle) < (self._size + self._side) / 2
            star.keep(reliable & inside.all(axis=1))
            star.blend(cut(image, star.corners - origin, self._side), self.settings.blend)
        if len(star.corners) < self.settings.patches:
            self._add_patches(frame)
        box = np.append(self._middle - self._size / 2, self._size) * self._pitch
        return Estimate(Box(*box.tolist()))

    def _window(self, frame: Frame) -> tuple[Greys, Floats]:
        """Return the box with its margin, and the position of that image's top left pixel."""
        origin = np.floor(self._middle - self._size / 2) - MARGIN
        x, y, w, h = map(int, (*origin, *np.ceil(self._size) + 2 * MARGIN))
        window = grey_window(frame[:: self._pitch, :: self._pitch], x, y, w, h)
        return np.divide(window, 256, dtype=np.float32), origin

    def _follow(self, frame: Frame, before: Floats, after: Floats) -> None:
        """Move and stretch the box as the bounds of the patches, centred at these points, have changed."""
        points = np.array([before, after])
        least, most = points.min(axis=1), points.max(axis=1)
        (old_size, new_size), (old_middle, new_middle) = most - least + self._side, (least + most) / 2
        growth = np.clip(new_size / old_size, 1 / RESIZING, RESIZING)
        middle = new_middle + growth * (self._middle - old_middle)
        middle, size = confine(middle * self._pitch, self._size * growth * self._pitch, self._first, frame)
        self._middle, self._size = middle / self._pitch, size / self._pitch

    def _add_patches(self, frame: Frame) -> None:
        image, origin = self._window(frame)
        band = np.ones(image.shape, bool)
        band[MARGIN:-MARGIN, MARGIN:-MARGIN] = False
        tries = TRIES * (self.settings.patches - len(self.star.corners))
        room = np.maximum(self._size - self._side, 0)
        corners = self._middle - self._side / 2 + room * self.rng.uniform(-0.5, 0.5, (tries, 2))
        self.star.grow(corners, image, origin, image[band], self.settings.patches)
