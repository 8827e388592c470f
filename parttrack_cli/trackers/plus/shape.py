"""Fits the box to the target: its size, aspect and turn by a filter, and each of its edges by a mask."""

import numpy as np

from parttrack_cli._ext.plus_cut import cut
from parttrack_cli._ext.plus_features import mute
from parttrack_cli._ext.plus_filters import correlate
from parttrack_cli._ext.plus_mask import barrier, connected, reaches
from parttrack_cli.geometry import Floats, Frame
from parttrack_cli.trackers.plus.features import Cells, Extractor
from parttrack_cli.trackers.plus.model import Filter
from parttrack_cli.trackers.plus.pose import Pose, dome, fit_grid
from parttrack_cli.trackers.plus.settings import PlusSettings

# These are ShapeFilter's.
SIDE = 8  # The box covers about so many cells a side.
CONTEXT = 1.1  # This takes in the outline. More would tie the size to the background.
EDGE_GAIN = 0.65  # For the same reason, features fade to this strength at the edges.
STEPS = np.diag([0.06, 0.06, 0.11])  # They change log scale, log aspect and the turn in radians.
RIVALS = {1.2: 0.2, 3: 0.5}  # Rivals lie so many steps from the truth, each way, with these losses.
COST = 0.5
FIRST_SHARE = 0.2  # This share of the filter stays the first frame's.
SPRING = 0.05  # This pulls back to the first aspect, and to upright.

# These are Extent's.
CELL, BORDER = 4, 3  # A patch has cells of this many pixels a side, and this border beyond them.
SPAN, MARGIN = 32, 8  # The mask has so many pixels across the box, and on each side of it.
MIN_BARRIER = 10  # A barrier of fewer grey levels, summed over the colours, is noise.
LEVELS = np.linspace(0.45, 0.85, 5)  # The mask is cut at these shares of its peak.
COLOUR_SHARE = 0.6  # The colours have this share in the mask.
TOLERANCE = 0.075  # An edge whose cuts scatter by this share of the box counts half.
MAX_SLACK = 0.25  # An edge may stand off from the mask's by this share of the box.
KEPT_SLACK = 0.8  # It keeps this share of its first distance.
INWARDS = 0.7  # An edge moves in this much slower, since a mask often misses what looks like background.
RESIDUAL = 0.6  # The reported box takes up this share of the edges' remaining errors.


class ShapeFilter:
    """A filter whose rivals are the target's own box, deformed in each way whose rate is above 0."""

    def __init__(self, frame: Frame, pose: Pose, extractor: Extractor, settings: PlusSettings) -> None:
        self._extractor, self._grid = extractor, fit_grid(pose.box(extractor.grid), SIDE)
        self._aspect = pose.across / pose.down
        self._fade = (dome(self._grid, EDGE_GAIN) / 2).astype(np.float32)  # `mute` takes it as likelihoods.
        self._rates = np.array([settings.scale_rate, settings.aspect_rate, settings.turn_rate])
        self._steps = STEPS[self._rates > 0]
        larger = [count * step for step in self._steps for count in RIVALS]
        self._rivals = np.array([*larger, np.zeros(3), *(-change for change in larger)]).tolist()
        self._trials = np.array([*self._steps, np.zeros(3), *-self._steps]).tolist()
        losses = [*RIVALS.values()] * len(self._steps)
        loss = np.array([*losses, 0, *losses], np.float32)[None]
        self._filter = Filter(self._describe(frame, pose, self._rivals), loss, COST, settings)
        self._first_share = np.float32(FIRST_SHARE if settings.recall else 0)
        self._first = self._first_share * self._filter.weights

    def fit(self, frame: Frame, pose: Pose, trust: float) -> Pose:
        """Go part of the way to the best deformation of each kind; less of it, the lower the trust."""
        weights = (1 - self._first_share) * self._filter.weights + self._first
        scores = correlate(self._describe(frame, pose, self._trials), weights)[0].tolist()
        kinds, change = len(self._steps), np.zeros(3)
        for step, more, less in zip(self._steps, scores, scores[kinds + 1 :], strict=False):
            # Go to the peak of the parabola through the three scores, within a little over one step.
            bend = max(2 * scores[kinds] - more - less, abs(more - less) / 2.5)
            change += step * ((more - less) / (2 * bend) if bend else 0)
        scale, aspect, turn = (change * self._rates * trust).tolist()
        widened = pose.across / pose.down / self._aspect
        aspect -= SPRING * (widened - 1) / (widened + 1)
        return pose.deformed(scale, aspect, turn - SPRING * pose.sin)

    def learn(self, frame: Frame, pose: Pose, time: int) -> None:
        self._filter.learn(self._describe(frame, pose, self._rivals), time)

    def _describe(self, frame: Frame, pose: Pose, changes: list[list[float]]) -> Cells:
        """Return a row of cells, each of which holds all the features of one deformed box."""
        (rows, columns), own = self._extractor.grid, self._grid
        across, down = CONTEXT * pose.across * columns / own[1], CONTEXT * pose.down * rows / own[0]
        pose = pose._replace(across=across, down=down)
        poses = [pose.deformed(*change) for change in changes]
        cells = self._extractor.features(frame, poses, own).cells
        mute(cells, self._fade[None].repeat(len(cells), axis=0), 1.0)
        return cells.reshape(1, len(cells), -1)


class Extent:
    """Fits each edge of the box to a mask of the target. A box drawn with some slack keeps that slack.

    The mask mixes the colour model with a cue that needs no learning, and so cannot confirm its own mistakes:
    the minimum barrier distance to the surroundings, which is low for background in the box.
    Edges are in the order right, left, bottom, top, and measured outwards in shares of the box's size.
    """

    def __init__(self, frame: Frame, pose: Pose, extractor: Extractor, settings: PlusSettings) -> None:
        self._extractor, self._settings = extractor, settings
        weights = np.pad(dome((SPAN, SPAN), 0), MARGIN + BORDER)
        self._weights = (weights / weights.sum()).astype(np.float32)
        self._slack = self._measure(frame, pose)[0].clip(-MAX_SLACK, MAX_SLACK)
        self._errors = np.zeros(4)  # They are smoothed over the latest frames.

    def fit(self, frame: Frame, pose: Pose, grow: bool) -> Pose:
        """Move each edge a little towards the mask's; less if that is blurred.

        The mask cannot part two objects of a kind, so while they cross, `grow` should be False.
        """
        edges, variances = self._measure(frame, pose)
        errors = (edges - KEPT_SLACK * self._slack).clip(-MAX_SLACK, MAX_SLACK if grow else 0)
        errors = np.maximum(errors, INWARDS * errors) / (1 + variances / (TOLERANCE * TOLERANCE))
        errors = self._allowed(errors)
        step = self._settings.mask_rate * errors
        self._errors += (errors - self._errors) / 3 - step / 2
        return pose.grown(step.tolist(), self._extractor.grid)

    def refined(self, pose: Pose) -> Pose:
        """Return the pose to report. It follows limbs and wings, which change too fast to learn from."""
        return pose.grown((RESIDUAL * self._errors).tolist(), self._extractor.grid)

    def _allowed(self, edges: Floats) -> Floats:
        """Take out any change of scale or aspect that the settings turn off."""
        across, down = edges[0] + edges[1], edges[2] + edges[3]
        scale = 0 if self._settings.scale_rate else (across + down) / 4
        aspect = 0 if self._settings.aspect_rate else (across - down) / 4
        return edges - np.repeat([scale + aspect, scale - aspect], 2)

    def _measure(self, frame: Frame, pose: Pose) -> tuple[Floats, Floats]:
        """Return the mean and variance of each edge of the mask, over the levels."""
        (rows, columns), cells = self._extractor.grid, (SPAN + 2 * MARGIN) // CELL
        pose = pose._replace(across=pose.across * columns * CELL / SPAN, down=pose.down * rows * CELL / SPAN)
        patch = cut(frame, [pose], cells, cells)[0]
        distances = barrier(patch).astype(np.float32)
        typical = max(float((distances * self._weights).sum()), MIN_BARRIER)
        apart = np.minimum(distances / (1.2 * typical), 1)
        mask = apart + COLOUR_SHARE * (self._extractor.colours.mask(patch) - apart)
        means, variances = reaches(connected((255 * mask).astype(np.uint8), SPAN // 3), LEVELS)
        return np.array(means) / SPAN - 0.5, np.array(variances) / (SPAN * SPAN)
