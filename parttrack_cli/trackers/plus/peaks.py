"""Maps of scores over the places of a window, and their peaks to a fraction of a cell."""

import numpy as np
from numpy.typing import NDArray

Scores = NDArray[np.float32]
Place = tuple[int, int]  # row, column


def highest(scores: Scores) -> Place:
    return divmod(int(scores.argmax()), scores.shape[1])


def vertex(line: Scores, at: int) -> float:
    """Where the parabola through line[at] and its neighbours peaks, within half a step of `at`."""
    if not 0 < at < len(line) - 1:
        return at
    before, here, after = line[at - 1 : at + 2].tolist()
    bend = max(2 * here - before - after, abs(after - before))
    return at + (after - before) / (2 * bend) if bend > 0 else at


def offset(scores: Scores, row: int, column: int) -> tuple[float, float]:
    """How far the peak at (row, column) lies from the map's centre."""
    rows, columns = scores.shape
    return vertex(scores[:, column], row) - rows // 2, vertex(scores[row], column) - columns // 2


def around(scores: Scores, place: Place, rows: int, columns: int) -> Scores:
    """A view of the scores within so many rows and columns of a place."""
    row, column = place
    return scores[max(row - rows, 0) : row + rows + 1, max(column - columns, 0) : column + columns + 1]


def squared_distances(reach: int) -> Scores:
    """From the centre of a square map that extends `reach` cells each way."""
    squares = np.square(np.arange(-reach, reach + 1, dtype=np.float32))
    return squares[:, None] + squares
