"""Maps of scores over the cells of a window, their peaks, and what a score has usually been."""

import numpy as np
from numpy.typing import NDArray

FLOOR = 0.3  # Filters aim for a margin of 1, and a target that never comes near it is not there.

Scores = NDArray[np.float32]
Index = tuple[int, int]  # A cell of a map, as its row and column.


def highest(scores: Scores) -> Index:
    """Return the cell with the highest score."""
    return divmod(int(scores.argmax()), scores.shape[1])


def vertex(line: Scores, at: int) -> float:
    """Return where the parabola through line[at] and its neighbours peaks, within half a step of `at`."""
    if not 0 < at < len(line) - 1:
        return at
    before, here, after = line[at - 1 : at + 2].tolist()
    bend = max(2 * here - before - after, abs(after - before))
    return at + (after - before) / (2 * bend) if bend > 0 else at


def offset(scores: Scores, row: int, column: int) -> tuple[float, float]:
    """Return how far the peak at (row, column) lies from the map's centre."""
    rows, columns = scores.shape
    return vertex(scores[:, column], row) - rows // 2, vertex(scores[row], column) - columns // 2


def around(scores: Scores, cell: Index, rows: int, columns: int) -> Scores:
    """Return a view of the scores within so many rows and columns of a cell."""
    row, column = cell
    return scores[max(row - rows, 0) : row + rows + 1, max(column - columns, 0) : column + columns + 1]


def squared_distances(reach: int) -> Scores:
    """Return the squared distances from the centre of a square map that extends `reach` cells each way."""
    squares = np.square(np.arange(-reach, reach + 1, dtype=np.float32))
    return squares[:, None] + squares


class ScoreBaseline:
    """The mean of the scores so far, in which the latest never counts for less than `rate`."""

    def __init__(self, rate: float) -> None:
        self._rate, self.mean, self._count = rate, 0.0, 0

    def share(self, score: float) -> float:
        """Return 1 for a usual score, and 0 for one no better than the background's."""
        return max(score / max(self.mean if self._count else score, FLOOR), 0.0)

    def add(self, score: float) -> None:
        self._count += 1
        self.mean += max(self._rate, 1 / self._count) * (score - self.mean)

    @property
    def value(self) -> float:
        """The usual score."""
        return max(self.mean, FLOOR)
