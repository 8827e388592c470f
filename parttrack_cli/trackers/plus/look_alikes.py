"""Keeps track of the other things near the target that a filter scores well, so that the box avoids them."""

from typing import NamedTuple

import numpy as np

from parttrack_cli.trackers.plus.peaks import Place, Scores, around, highest
from parttrack_cli.trackers.plus.pose import Grid
from parttrack_cli.trackers.plus.redetection import TILE

MIN_SCORE = 0.45  # the share of the usual score that makes a look-alike; a half-hidden one needs 3/4 of it
DRIFT = 3  # cells that one may move between two surveys


class Track(NamedTuple):
    """One look-alike."""

    place: Place
    first: Place  # where it was found
    merged: bool = False  # with the box, at some time since


class LookAlikes:
    """Takes a filter's scores over a tile centred on the box, and strikes the look-alikes from them.

    `usual` is that filter's usual score on the target.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self.tracks: list[Track] = []  # the best first

    @property
    def crossing(self) -> bool:
        """Whether one has merged with the box."""
        return any(track.merged for track in self.tracks)

    def find(self, scores: Scores, usual: float) -> None:
        """Starts afresh, while the box is known to hold the target."""
        known, whole = [track.place for track in self.tracks], scores.copy()
        self.tracks, top = [], (TILE, TILE)
        while True:
            around(scores, top, self._grid[0] // 2, self._grid[1] // 2)[:] = -np.inf
            top = highest(scores)
            if float(scores[top]) / usual < MIN_SCORE:
                return
            # The flank of the target's own peak is none, but one that comes close can lose its peak in it.
            came = any(max(abs(top[0] - row), abs(top[1] - column)) <= 2 * DRIFT for row, column in known)
            if came or _is_peak(whole, top):
                self.tracks.append(Track(top, top))

    def follow(self, scores: Scores, usual: float) -> Place | None:
        """Moves each to its nearest peak. Returns the target's place if the box has gone with one of them.

        Objects that meet go on past each other. So what comes out on the side where a look-alike went in is
        the target.
        """
        tracks, self.tracks = self.tracks, []
        for place, first, merged in tracks:
            beside = self._peak_towards(scores, usual, first)
            if merged and beside:
                self.tracks = [Track((2 * TILE - beside[0], 2 * TILE - beside[1]), beside)]
                return beside
            top = _best_near(scores, place)
            if float(scores[top]) / usual >= MIN_SCORE:
                self.tracks.append(Track(top, first, merged or (self._distance(top) <= 1 / 4 and not beside)))
        for track in self.tracks:
            around(scores, track.place, DRIFT, DRIFT)[:] = -np.inf
        return None

    def recentre(self, centre: Place) -> None:
        """Follows a jump of the box to this place."""
        places = [(row + TILE - centre[0], column + TILE - centre[1]) for (row, column), _, _ in self.tracks]
        self.tracks = [Track(place, place) for place in places if 0 <= min(place) <= max(place) <= 2 * TILE]

    def _peak_towards(self, scores: Scores, usual: float, place: Place) -> Place | None:
        """A peak of its own beside the box, in the direction of a place."""
        step = 0.75 / (self._distance(place) or 1)
        row, column = (min(max(TILE + round(step * (at - TILE)), 0), 2 * TILE) for at in place)
        top = _best_near(scores, (row, column))
        alone = self._distance(top) >= 1 / 2 and _is_peak(scores, top)
        return top if alone and float(scores[top]) / usual > 0.75 * MIN_SCORE else None

    def _distance(self, place: Place) -> float:
        """From the box, in sizes of the box."""
        return max(abs(at - TILE) / size for at, size in zip(place, self._grid, strict=True))


def _is_peak(scores: Scores, place: Place) -> bool:
    return bool(scores[place] == around(scores, place, 1, 1).max())


def _best_near(scores: Scores, place: Place) -> Place:
    row, column = highest(around(scores, place, DRIFT, DRIFT))
    return max(place[0] - DRIFT, 0) + row, max(place[1] - DRIFT, 0) + column
