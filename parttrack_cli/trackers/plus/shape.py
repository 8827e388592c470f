"""Size, aspect and turn: a filter whose rivals are the target's own box, deformed."""

import numpy as np

from parttrack_cli._ext.plus_colour import mute
from parttrack_cli._ext.plus_filters import correlate
from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.features import Cells, Extractor
from parttrack_cli.trackers.plus.learner import Filter
from parttrack_cli.trackers.plus.peaks import vertex
from parttrack_cli.trackers.plus.pose import Pose, dome, fit_grid
from parttrack_cli.trackers.plus.settings import PlusSettings

SIDE = 8  # cells
CONTEXT = 1.1  # takes in the outline; more would tie the size to the background
EDGE = 0.65  # for the same reason, features fade to this strength at the edges
STEPS = np.diag([0.045, 0.045, 0.08])  # of scale, aspect and turn
LOSSES = (3, 3, 1.5)  # for each unit of them
RIVALS = (1, 2, 4)  # steps from the truth, each way, in learning
TRIALS = (-2, -1, 1, 2)  # and in searching
COST = 0.4
ANCHOR = 0.2  # the share of the filter that stays the first frame's
ASPECT_SPRING, TURN_SPRING = 0.04, 0.06  # pull back to the first aspect, and to upright
MOMENTUM, TREND_RATE = 0.6, 0.1  # the size also takes up its recent trend, or it would lag behind a zoom
GROWTH = 0.001  # each frame, since a filter that teaches itself tends to shrink onto inner detail


class ShapeFilter:
    def __init__(self, frame: Frame, pose: Pose, extractor: Extractor, settings: PlusSettings) -> None:
        self._extractor, self._grid = extractor, fit_grid(pose.box(extractor.grid), SIDE)
        self._aspect = pose.across / pose.down
        self._fade = (dome(self._grid, EDGE) / 2).astype(np.float32)  # as likelihoods, for `mute`
        self._rates = np.array([settings.scale_rate, settings.aspect_rate, settings.turn_rate])
        self._steps = STEPS[self._rates > 0]
        larger = [count * step for step in self._steps for count in RIVALS]
        rivals = np.array([*larger, np.zeros(3), *(-change for change in larger)])
        self._rivals = rivals.tolist()
        self._trials = [[0.0] * 3, *((count * step).tolist() for step in self._steps for count in TRIALS)]
        loss = (np.abs(rivals) * LOSSES).max(axis=1, keepdims=True).astype(np.float32)
        self._filter = Filter(self._describe(frame, pose, self._rivals), loss, COST, settings)
        self._anchor = np.float32(ANCHOR) * self._filter.weights
        self._trend, self._growth = 0.0, GROWTH if settings.scale_rate else 0.0

    def fit(self, frame: Frame, pose: Pose, trust: float) -> Pose:
        """Goes part of the way to the best deformation of each kind; less of it, the lower the trust."""
        weights = np.float32(1 - ANCHOR) * self._filter.weights + self._anchor
        scores = correlate(self._describe(frame, pose, self._trials), weights)[:, 0]
        change = np.zeros(3)
        for step, others in zip(self._steps, scores[1:].reshape(-1, len(TRIALS)), strict=True):
            line = np.concatenate([others[:2], scores[:1], others[2:]])
            best = int(line.argmax())
            change += step * (vertex(line, best if line[best] > line[2] else 2) - 2)
        scale, aspect, turn = (change * self._rates * trust).tolist()
        self._trend += TREND_RATE * (scale - self._trend)
        scale += MOMENTUM * self._trend + self._growth
        widened = pose.across / pose.down / self._aspect
        aspect -= ASPECT_SPRING * (widened - 1) / (widened + 1)
        return pose.deformed(scale, aspect, turn - TURN_SPRING * pose.sin)

    def settle(self, pose: Pose) -> None:
        """Makes the pose's aspect the resting one, and drops the size's trend."""
        self._aspect, self._trend = pose.across / pose.down, 0.0

    def learn(self, frame: Frame, pose: Pose, time: int) -> None:
        self._filter.learn(self._describe(frame, pose, self._rivals), time)

    def _describe(self, frame: Frame, pose: Pose, changes: list[list[float]]) -> Cells:
        """A column of cells, each of which holds all the features of one deformed box."""
        (rows, columns), own = self._extractor.grid, self._grid
        across, down = CONTEXT * pose.across * columns / own[1], CONTEXT * pose.down * rows / own[0]
        pose = pose._replace(across=across, down=down)
        poses = [pose.deformed(*change) for change in changes]
        cells = self._extractor.features(frame, poses, own).cells
        mute(cells, self._fade[None].repeat(len(cells), axis=0), 1.0)
        return cells.reshape(len(cells), 1, -1)
