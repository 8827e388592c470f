"""Draws boxes, labels, trails and rulers on frames."""

from collections.abc import Iterable

import cv2
import numpy as np

from parttrack_cli.geometry import Box, Frame, Mask, overlap, pixel_box
from parttrack_cli.trackers.base import bgr_copy

Point = tuple[int, int]
Colour = tuple[int, int, int]  # blue, green, red

COLOURS: tuple[Colour, ...] = (
    (40, 40, 255),  # red
    (60, 220, 60),  # green
    (255, 150, 30),  # blue
    (0, 230, 255),  # yellow
    (255, 60, 255),  # magenta
    (255, 255, 0),  # cyan
    (0, 140, 255),  # orange
    (255, 255, 255),  # white
    (230, 90, 140),  # violet
    (190, 170, 255),  # pink
    (130, 150, 0),  # teal
    (60, 110, 160),  # brown
)
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
FONT = cv2.FONT_HERSHEY_SIMPLEX
PART_SIDE, NUMBERED_SIDE = 10, 28  # in line widths: the least for a part to be drawn, and to be numbered
RULER_STEPS = (10, 20, 50, 100, 200, 500, 1000, 2000)  # pixels between numbers


def draw(
    frame: Frame,
    box: Iterable[float],
    colour: Colour,
    parts: Iterable[Iterable[float]] = (),
    lost: bool = False,
    mask: Mask | None = None,
) -> None:
    """Draw in place: a mask, the box, which is thin if it is lost, and its parts, numbered from 1.

    Lines lie outside the box. Parts and their numbers are left out if they would hide it.
    """
    weight = _weight(frame)
    if mask is not None:
        tint(frame, mask, colour)
    for number, part in enumerate((Box(*part) for part in parts), 1):
        side = min(part.w, part.h) / weight
        corners = side >= PART_SIDE and _outline(frame, part, colour, weight)
        if corners and side >= NUMBERED_SIDE:
            _tag(frame, str(number), corners[0], colour, 0.3 * weight)
    _outline(frame, Box(*box), colour, weight if lost else 2 * weight)


def write_labels(frame: Frame, labels: Iterable[tuple[str, Box, Colour]], caption: str = "") -> None:
    """Write each text beside its box, in place, and a caption in the top left corner.

    A text goes above its box or else below it, and as much further out as it must to hide no other.
    """
    weight, (height, width) = _weight(frame), frame.shape[:2]
    size = 0.4 * weight
    taken = [_tag(frame, caption, (0, 0), WHITE, size)] if caption else []
    for text, box, colour in labels:
        if not (corners := _corners(frame, box, 2 * weight - 1)):
            continue
        (left, top), (_, bottom) = corners
        wide, tall, _ = _extent(text, size)
        left, distances = max(0, min(left, width - wide)), range(0, height, tall)
        beside = [y for distance in distances for y in (top - tall - distance, bottom + 1 + distance)]
        patches = (Box(left, y, wide, tall) for y in (*beside, *distances) if 0 <= y <= height - tall)
        free = (patch for patch in patches if not taken or not overlap(patch, taken).any())
        taken.append(_tag(frame, text, (left, int(next(free, box).y)), colour, size))


def tint(frame: Frame, mask: Mask, colour: Colour) -> None:
    """Blend a colour into the mask's pixels, in place."""
    x, y, w, h = cv2.boundingRect(mask.view(np.uint8))
    region, inside = frame[y : y + h, x : x + w], mask[y : y + h, x : x + w]
    region[inside] = region[inside] // 2 + np.array(colour, np.uint8) // 2


def trail(frame: Frame, points: Iterable[tuple[float, float]], box: Box, colour: Colour) -> None:
    """Draw a path of (x, y) in place, but not over the box."""
    x, y, w, h = pixel_box(box)
    inside = frame[max(y, 0) : max(y + h, 0), max(x, 0) : max(x + w, 0)]
    target = inside.copy()
    path = np.clip(list(points), -(1 << 20), 1 << 20).astype(np.int32)
    cv2.polylines(frame, [path], False, colour, _weight(frame) + 1, cv2.LINE_AA)
    inside[...] = target


def with_rulers(frame: Frame, title: str) -> Frame:
    """Return a copy with a dotted grid, and rulers below and to the right, which shift no pixel."""
    height, width = frame.shape[:2]
    zoom = max(1.0, max(height, width) / 1100)
    size, weight, tick = 0.38 * zoom, round(zoom), round(7 * zoom)
    (widest, tall), _ = cv2.getTextSize("8" * len(str(max(height, width))), FONT, size, weight)
    step = next(step for step in RULER_STEPS if step > 1.3 * widest)

    def width_of(text: str) -> int:
        return cv2.getTextSize(text, FONT, size, weight)[0][0]

    picture = bgr_copy(frame)
    picture[::8, step::step], picture[4::8, step::step] = WHITE, BLACK
    picture[step::step, ::8], picture[step::step, 4::8] = WHITE, BLACK
    below, right = 2 * tall + 4 * tick, max(widest + 2 * tick, width_of(title) + tick - width)
    picture = np.pad(picture, ((0, below), (0, right), (0, 0)), constant_values=255)
    picture[height : height + tick // 2, : width : step // 5] = BLACK
    picture[height : height + tick, :width:step] = BLACK
    picture[: height : step // 5, width : width + tick // 2] = BLACK
    picture[:height:step, width : width + tick] = BLACK
    texts = [(str(x), x - width_of(str(x)) // 2, height + tick + tall + 2) for x in range(0, width, step)]
    texts += [(str(y), width + tick + 2, y + tall // 2) for y in range(0, height, step)]
    for text, x, y in [*texts, (title, 2, height + below - tick)]:
        cv2.putText(picture, text, (max(x, 0), max(y, tall)), FONT, size, BLACK, weight, cv2.LINE_AA)
    return picture


def _weight(frame: Frame) -> int:
    """Return the width of a thin line."""
    return max(1, round(min(frame.shape[:2]) / 480))


def _corners(frame: Frame, box: Box, margin: int) -> tuple[Point, Point] | None:
    """Return the corners that lie `margin` pixels outside a box's edge pixels, if any of the box shows."""
    if not np.isfinite(box).all() or box.w <= 0 or box.h <= 0:
        return None
    x, y, w, h = pixel_box(box)
    height, width = frame.shape[:2]
    if x >= width or y >= height or x + w <= 0 or y + h <= 0:
        return None
    # OpenCV's coordinates have 32 bits, so far edges are brought to just outside the frame.
    left, top, right, bottom = max(x, -1), max(y, -1), min(x + w - 1, width), min(y + h - 1, height)
    return (left - margin, top - margin), (right + margin, bottom + margin)


def _outline(frame: Frame, box: Box, colour: Colour, weight: int) -> tuple[Point, Point] | None:
    """Draw what shows of a box, from its edge pixels outwards. Give the outer corners if anything shows."""
    for ring in range(weight):
        if corners := _corners(frame, box, ring):
            cv2.rectangle(frame, *corners, colour, 1)
    return corners


def _extent(text: str, size: float) -> tuple[int, int, int]:
    """Return a tag's width and height, and how far its baseline lies below its top."""
    (width, height), descent = cv2.getTextSize(text, FONT, size, max(1, round(1.5 * size)))
    return width + 2, height + descent + 1, height + descent // 2


def _tag(frame: Frame, text: str, corner: Point, colour: Colour, size: float) -> Box:
    """Write black text on a patch with this top left corner, kept within the frame. Return the patch."""
    width, height, baseline = _extent(text, size)
    x, y = max(0, min(corner[0], frame.shape[1] - width)), max(0, min(corner[1], frame.shape[0] - height))
    frame[y : y + height, x : x + width] = colour
    cv2.putText(frame, text, (x + 1, y + baseline), FONT, size, BLACK, max(1, round(1.5 * size)), cv2.LINE_AA)
    return Box(x, y, width, height)
