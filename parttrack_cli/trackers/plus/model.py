"""The target's appearance: a root filter, and parts on springs that are discounted while they are hidden.

Each filter is learned online as a structured SVM over a memory of frames:

    minimise  |w|² / 2 + Σ_i cost_i max_y (loss(y) + <w, φ_i(y) - φ_i(truth)>)

Every shift y in a remembered frame is a rival of the truth. The solver is block-coordinate Frank-Wolfe: w is
the sum of one share for each frame, and a step moves one share towards one of that frame's worst rivals.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parttrack_cli._ext.plus_filters import correlate, improve, spread
from parttrack_cli.geometry import Box, PixelBox, split_box
from parttrack_cli.trackers.plus.features import Cells, Weights
from parttrack_cli.trackers.plus.pose import Grid, Pose
from parttrack_cli.trackers.plus.scores import Index, ScoreBaseline, Scores, highest, squared_distances
from parttrack_cli.trackers.plus.settings import PlusSettings

VARIANCE = 625  # This is typical of a feature. It scales φ to about unit length, so costs suit any filter.
FIRST_COST = 8  # The first frame counts this many times, since only its box is known to be right.
FIRST_STEPS = 12
RIVALS = 8  # So many of the worst rivals take a step each time a frame is scored.

REACH = 2  # A part may stray so many cells from its rest position, on each axis.
STRETCHES = squared_distances(REACH)
PART_COST = 1.7  # A part's cost in learning is this many times the root's.
PART_MARGIN = 6  # A part's rivals lie within so many cells.
LEAST_TRUST = 0.1  # A part that is wholly hidden still counts this much.


def overlap_loss(grid: Grid, margin: int) -> Scores:
    """Return 1 - IoU between a grid and itself, for each shift of up to `margin` cells."""
    shifts = np.abs(np.arange(-margin, margin + 1))
    shared = np.outer(np.maximum(1 - shifts / grid[0], 0), np.maximum(1 - shifts / grid[1], 0))
    return (1 - shared / (2 - shared)).astype(np.float32)


@dataclass(slots=True)
class Example:
    """A remembered frame, and its share of the weights."""

    cells: Cells  # The truth is at their centre.
    time: int
    cost: float
    share: Weights
    credit: float = 0.0  # The share accounts for this loss, which is near 0 if the frame teaches nothing.


class Filter:
    """Starts from the first frame's cells. `loss` has a value for each position of the filter in them."""

    def __init__(self, cells: Cells, loss: Scores, cost: float, settings: PlusSettings) -> None:
        rows, columns, channels = cells.shape
        self.weights = np.zeros((rows - loss.shape[0] + 1, columns - loss.shape[1] + 1, channels), np.float32)
        self._prior = 1 / (VARIANCE * self.weights.size)
        self._loss, self._cost, self._settings = loss, cost, settings
        self._memory: list[Example] = []
        self._turn = 0
        self._add(cells, 0, cost * FIRST_COST, FIRST_STEPS)

    def learn(self, cells: Cells, time: int) -> None:
        """Learn a frame. A full memory drops the one that teaches least, but never the first."""
        if len(self._memory) >= self._settings.memory:
            credits = [example.credit for example in self._memory]
            dropped = self._memory.pop(credits.index(min(credits[1:]), 1))
            self.weights -= dropped.share * self._prior
        self._add(cells, time, self._cost, self._settings.steps)

    def forget(self, after: int) -> None:
        """Unlearn the frames later than this time."""
        self._memory = [example for example in self._memory if example.time <= after]
        self.weights[:] = 0
        for example in self._memory:
            self.weights += example.share * self._prior
        for example in self._memory:
            self._improve(example)

    def _add(self, cells: Cells, time: int, cost: float, steps: int) -> None:
        """Visit the new frame, and then remembered ones in turn."""
        self._memory.append(Example(np.ascontiguousarray(cells), time, cost, np.zeros_like(self.weights)))
        self._improve(self._memory[-1])
        for _ in range(steps - 1):
            self._turn = (self._turn + 1) % len(self._memory)
            self._improve(self._memory[self._turn])

    def _improve(self, example: Example) -> None:
        cells, share, credit, cost = example.cells, example.share, example.credit, example.cost
        example.credit = improve(self.weights, cells, self._loss, share, credit, cost, self._prior, RIVALS)


class Match(NamedTuple):
    """Maps over the root's places. Those of the parts are REACH wider on every side."""

    total: Scores
    parts: list[Scores]


class Part:
    """A filter over one piece of the grid, tied by a spring to `rest`: x, y, w, h in cells."""

    def __init__(self, cells: Cells, rest: PixelBox, settings: PlusSettings) -> None:
        self.column, self.row, columns, rows = rest
        self.grid = rows, columns
        self.stretch = 0, 0
        self.visibility = 1.0  # This is its latest score, as a share of its usual one.
        self._baseline, self._settings = ScoreBaseline(0.02), settings
        self._springs = settings.stiffness * STRETCHES
        loss = overlap_loss(self.grid, PART_MARGIN)
        self.filter = Filter(self.example(cells), loss, settings.cost * PART_COST, settings)

    def score(self, cells: Cells, count: int) -> Scores:
        """Score its positions for `count` x `count` positions of the root. Those outside the cells get -1."""
        side, (rows, columns) = count + 2 * REACH, self.grid
        top, left = self.row - REACH, self.column - REACH
        reached = cells[max(top, 0) : top + side + rows - 1, max(left, 0) : left + side + columns - 1]
        scores, padded = correlate(reached, self.filter.weights), np.full((side, side), -1, np.float32)
        top, left = max(-top, 0), max(-left, 0)
        padded[top : top + scores.shape[0], left : left + scores.shape[1]] = scores
        return padded

    def settle(self, scores: Scores, root: Index) -> None:
        """Move to where it scores best with the root at this place, and judge how visible it is."""
        row, column = root
        near = scores[row : row + len(STRETCHES), column : column + len(STRETCHES)]
        near = near - self._springs
        best = highest(near)
        self.stretch = best[0] - REACH, best[1] - REACH
        self._baseline.add(score := near.item(best))
        self.visibility = min(self._baseline.share(score), 1.0)

    def example(self, cells: Cells) -> Cells:
        """Cut the cells around the part, out of those around the root."""
        skip = self._settings.margin - PART_MARGIN
        top, left = skip + self.row + self.stretch[0], skip + self.column + self.stretch[1]
        return cells[top : top + self.grid[0] + 2 * PART_MARGIN, left : left + self.grid[1] + 2 * PART_MARGIN]


class Model:
    """The root and its parts. They take cells that reach `settings.margin` beyond the grid."""

    def __init__(self, cells: Cells, grid: Grid, settings: PlusSettings) -> None:
        self._grid, self._settings = grid, settings
        self.root = Filter(cells, overlap_loss(grid, settings.margin), settings.cost, settings)
        layout = split_box(grid[1], grid[0]) if settings.part_weight else []
        self.parts = [Part(cells, rest, settings) for rest in layout]

    def match(self, cells: Cells) -> Match:
        """Add, at each place, the root's score and each part's best on its spring (the paper's Eq. 13)."""
        settings = self._settings
        total = correlate(cells, self.root.weights) * (1 - settings.part_weight)
        maps = [part.score(cells, len(total)) for part in self.parts]
        trusts = [max(part.visibility, LEAST_TRUST) for part in self.parts]
        for scores, trust in zip(maps, trusts, strict=True):
            spread(scores, settings.stiffness, settings.part_weight * trust / math.fsum(trusts), total)
        return Match(total, maps)

    def settle(self, match: Match, root: Index) -> None:
        for part, scores in zip(self.parts, match.parts, strict=True):
            part.settle(scores, root)

    def learn(self, cells: Cells, time: int, look_alike: Cells | None = None) -> None:
        """Learn the target at the centre. A `look_alike` becomes the root's rival in a corner."""
        rivals = cells
        if look_alike is not None:
            (rows, columns), margin, rivals = self._grid, self._settings.margin, cells.copy()
            rivals[:rows, :columns] = look_alike
            rivals[margin:-margin, margin:-margin] = cells[margin:-margin, margin:-margin]
        self.root.learn(rivals, time)
        for part in self.parts:
            if part.visibility >= self._settings.hidden_below:
                part.filter.learn(part.example(cells), time)

    def forget(self, after: int) -> None:
        """Unlearn the frames later than this time, and put the parts back at rest."""
        self.root.forget(after)
        for part in self.parts:
            part.filter.forget(after)
            part.stretch = 0, 0

    def part_boxes(self, pose: Pose) -> tuple[Box, ...]:
        boxes = []
        for part in self.parts:
            down = part.row + part.stretch[0] + (part.grid[0] - self._grid[0]) / 2
            across = part.column + part.stretch[1] + (part.grid[1] - self._grid[1]) / 2
            boxes.append(pose.moved(down, across).box(part.grid))
        return tuple(boxes)
