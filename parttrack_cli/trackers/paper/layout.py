"""Where the parts rest (section 4's rule, or the user's boxes), and how their stretch is measured."""

import numpy as np

from parttrack_cli.errors import InputError
from parttrack_cli.geometry import Box, pixel_box
from parttrack_cli.trackers.paper.settings import PartSettings
from parttrack_cli.trackers.sampling import PixelBox


class Layout:
    """Every list of boxes here has the root first, then the parts."""

    def __init__(self, width: int, height: int, settings: PartSettings) -> None:
        self._rest = [(0, 0, width, height), *part_boxes(width, height, settings)]
        self._literal, self._leash = settings.springs == "literal", settings.train_radius
        self._origins = [(0, 0) if self._literal else box[:2] for box in self._rest[1:]]

    def at_rest(self, x: int, y: int) -> list[PixelBox]:
        return [(x + dx, y + dy, w, h) for dx, dy, w, h in self._rest]

    def search_centres(self, boxes: list[PixelBox]) -> list[PixelBox]:
        """Where each box's search is centred: at rest or, read literally, where it was last found."""
        rest = self.at_rest(*boxes[0][:2])
        if not self._literal:
            return rest
        # A literal spring can learn to push. The leash keeps its part, and so the window, from running away.
        corners = np.array(rest)[:, :2]
        near = np.clip(np.array(boxes)[:, :2], corners - self._leash, corners + self._leash)
        return [(x, y, w, h) for (x, y), (_, _, w, h) in zip(near.tolist(), rest, strict=True)]

    def stretches(self, boxes: list[PixelBox]) -> list[tuple[int, int]]:
        """Section 2.4's a for each part, in pixels: from rest or, read literally, from the root's corner."""
        x, y, _, _ = boxes[0]
        return [(x + dx - boxes[j][0], y + dy - boxes[j][1]) for j, (dx, dy) in enumerate(self._origins, 1)]


def part_boxes(width: int, height: int, settings: PartSettings) -> list[PixelBox]:
    """The parts of a box of this size, measured from its top left corner."""
    if not isinstance(settings.parts, str):
        return [_given(Box(*part), width, height) for part in settings.parts]
    if settings.parts == "none" or width * height < settings.min_area:
        return []
    if 2 * min(width, height) > max(width, height):
        columns, rows = 2, 2
    else:
        columns, rows = (3, 1) if width > height else (1, 3)
    across, down = _split(width, columns, settings.part_size), _split(height, rows, settings.part_size)
    return [(x, y, w, h) for y, h in down for x, w in across]


def _split(length: int, count: int, size: float) -> list[tuple[int, int]]:
    """Starts and lengths of equal pieces from end to end, each `size` times its share of the length."""
    if count == 1:
        return [(0, length)]
    piece = max(round(length * size / count), 1)
    return [((length - piece) * i // (count - 1), piece) for i in range(count)]


def _given(part: Box, width: int, height: int) -> PixelBox:
    x, y, w, h = pixel_box(part)
    if 2 * x < -width or 2 * y < -height or 2 * (x + w) > 3 * width or 2 * (y + h) > 3 * height:
        raise InputError(
            f"part {part} may stick out of the {width}x{height} box by at most half the box's size; "
            "parts are measured from the box's top left corner, not the frame's"
        )
    return x, y, w, h
