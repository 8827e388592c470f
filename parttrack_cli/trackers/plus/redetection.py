"""The search of the frame after a loss. A few tiles a frame keep its cost apart from the frame's size."""

from collections import deque
from collections.abc import Iterator

from parttrack_cli.geometry import Frame
from parttrack_cli.trackers.plus.features import Extractor, Weights
from parttrack_cli.trackers.plus.pose import Pose
from parttrack_cli.trackers.plus.settings import PlusSettings

TILE = 24  # cells that a tile reaches from its centre
RINGS = 16  # of tiles around the last pose
TILES = sorted(
    ((row, column) for row in range(-RINGS, RINGS + 1) for column in range(-RINGS, RINGS + 1)),
    key=lambda tile: (tile[0] * tile[0] + tile[1] * tile[1], abs(tile[0])),
)
NEAR = 9  # the first ring and its centre, which are revisited most often, and at other sizes
GROWTH = 0.24  # the logarithm of those sizes
PATIENCE = 6  # frames before the search goes beyond them, and the clutter is known
REGAIN = 1.1  # times lost_below ends a short loss, so that the flag does not flicker
STAND_OUT = 1.5  # times the clutter ends a long one
COLOUR_MEMORY = 30  # frames after which the light may have changed, so that colours rule nothing out
FADING = 0.985  # of the clutter, each frame


class Redetector:
    """One search, from the `last` pose outwards. It also sets the score that ends the loss."""

    def __init__(self, frame: Frame, last: Pose, extractor: Extractor, settings: PlusSettings) -> None:
        self._extractor, self._settings, self._frames = extractor, settings, 0
        self._clutter = 0.0  # the best recent score of anything else in the frame
        self._near = deque(_tiles(TILES[:NEAR], last, *frame.shape[:2]))
        others = [last.deformed(change, 0, 0) for change in (GROWTH, -GROWTH) if settings.scale_rate]
        self._resized = deque(
            [tile for pose in others for tile in _tiles(TILES[:NEAR], pose, *frame.shape[:2])]
        )
        self._far = deque(_tiles(TILES[NEAR:], last, *frame.shape[:2]))

    @property
    def wide(self) -> bool:
        """Whether the loss has lasted so long that the target may be anywhere."""
        return self._frames > PATIENCE

    def needed(self, far: bool) -> float:
        """The share of the usual score that ends the loss. A changed target can pass in a plain scene."""
        least, most = self._settings.lost_below, self._settings.found_above
        if self._frames < PATIENCE:
            return most if far else max(min(self._clutter, most), REGAIN * least)
        return max(min(STAND_OUT * self._clutter, most), least)

    def colour_cost(self, shortfall: float) -> float:
        """What a place loses for a colour score that is this much under the target's usual one."""
        return 2 * max(shortfall, 0) * max(1 - self._frames / COLOUR_MEMORY, 0)

    def reject(self, share: float) -> None:
        """Notes the score of a place that was not the target."""
        self._clutter = max(FADING * self._clutter, share)

    def candidate(self, frame: Frame, weights: Weights) -> Pose:
        """The filter's best place in the next tiles."""
        self._frames += 1
        tiles = _take(self._near, 1)
        if self.wide:
            tiles += [*_take(self._near, 1), *_take(self._resized, 2), *_take(self._far, 2)]
        return max(self._extractor.best_place(frame, tile, TILE, weights) for tile in dict.fromkeys(tiles))[1]


def _take(tiles: deque[Pose], count: int) -> list[Pose]:
    """The first tiles of a queue, which then go to its back."""
    taken = [tiles[i] for i in range(min(count, len(tiles)))]
    tiles.rotate(-count)
    return taken


def _tiles(places: list[tuple[int, int]], last: Pose, height: int, width: int) -> Iterator[Pose]:
    """Those that reach into the frame."""
    slack = TILE * max(last.across, last.down)
    for row, column in places:
        tile = last.moved(row * (2 * TILE + 1), column * (2 * TILE + 1))
        if -slack < tile.x < width + slack and -slack < tile.y < height + slack:
            yield tile
