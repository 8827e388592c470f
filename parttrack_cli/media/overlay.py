"""Draws boxes on frames, and writes such frames as a video."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import cast

import cv2
import numpy as np

from parttrack_cli import files
from parttrack_cli.geometry import Box, Frame, pixel_box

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
FONT = cv2.FONT_HERSHEY_SIMPLEX


def canvas(frame: Frame) -> Frame:
    """A BGR copy to draw on."""
    return cast(Frame, cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR)) if frame.ndim == 2 else frame.copy()


def draw(
    frame: Frame,
    box: Iterable[float],
    colour: Colour,
    *,
    parts: Iterable[Iterable[float]] = (),
    label: str = "",
    lost: bool = False,
) -> None:
    """Draw in place: the box, its parts numbered from 1, and a label. A lost box is thin, and says so."""
    weight = max(1, round(min(frame.shape[:2]) / 400))
    for number, part in enumerate(parts, 1):
        if corner := _outline(frame, part, colour, weight):
            _tag(frame, str(number), corner, colour, 0.3 * weight, above=False)
    corner = _outline(frame, box, colour, weight if lost else 2 * weight)
    if corner and (text := f"{label} lost".strip() if lost else label):
        _tag(frame, text, corner, colour, 0.4 * weight, above=True)


@contextmanager
def video_writer(path: Path, fps: float) -> Iterator[Callable[..., None]]:
    """Yield `write(frame, time=None)`. The file appears when the block ends.

    Ctrl-C keeps the frames so far: as NAME.partial.SUFFIX if there is an earlier file.
    """
    from parttrack_cli.media.encoder import Encoder, codec_for  # FFmpeg is slow to load

    codec_for(path)
    interrupt = None
    with files.output(path) as draft:
        with closing(Encoder(draft, fps)) as encoder:
            try:
                yield encoder.write
            except KeyboardInterrupt as error:
                if not encoder.count:
                    raise
                interrupt = error
        if interrupt and path.exists():
            files.set_aside(draft, path)
    if interrupt:
        raise interrupt


def _outline(frame: Frame, box: Iterable[float], colour: Colour, weight: int) -> tuple[int, int] | None:
    """Draw what shows of a box, and give its top left corner if anything does."""
    box = Box(*box)
    if not np.isfinite(box).all() or box.w <= 0 or box.h <= 0:
        return None
    x, y, w, h = pixel_box(box)
    height, width = frame.shape[:2]
    if x >= width or y >= height or x + w <= 0 or y + h <= 0:
        return None
    # OpenCV's coordinates have 32 bits, so far edges are brought to just outside the frame.
    corner = max(x, -2 * weight), max(y, -2 * weight)
    opposite = min(x + w - 1, width + 2 * weight), min(y + h - 1, height + 2 * weight)
    cv2.rectangle(frame, corner, opposite, colour, weight)
    return corner


def _tag(frame: Frame, text: str, corner: tuple[int, int], colour: Colour, size: float, above: bool) -> None:
    """Black text on a patch of colour, kept within the frame."""
    weight = max(1, round(1.5 * size))
    (width, height), descent = cv2.getTextSize(text, FONT, size, weight)
    full = height + descent
    x = max(0, min(corner[0], frame.shape[1] - width - 2))
    y = max(0, corner[1] - full if above else corner[1])
    cv2.rectangle(frame, (x, y), (x + width + 1, y + full), colour, cv2.FILLED)
    cv2.putText(frame, text, (x + 1, y + height + descent // 2), FONT, size, (0, 0, 0), weight, cv2.LINE_AA)
