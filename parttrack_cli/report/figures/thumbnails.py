"""Frames drawn on by OpenCV: thumbnails of first failures, and videos of several trackers."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, cast

import cv2
import numpy as np

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.geometry import Floats, Frame, has_area
from parttrack_cli.media import overlay
from parttrack_cli.report.figures import annotated_frames
from parttrack_cli.report.figures.annotated_frames import Mark
from parttrack_cli.report.figures.canvas import short
from parttrack_cli.report.figures.style import Pen

TILE = (160, 120)  # width and height of a thumbnail
TILES_ACROSS = 5
VIDEO_WIDTH = 640  # wider frames are shrunk
VIDEO_RATE = 30
_TRUE, _FAILED = (60, 255, 60), (255, 0, 255)  # green and magenta, which show on any ground
_FONT_SIZE = 0.38


class Miss(NamedTuple):
    """A tracker's first failure."""

    row: int
    box: Floats
    truth: Floats


def contact_sheet(sequence: Sequence, misses: list[Miss]) -> bytes:
    """A JPEG with a tile for each failure, row by row."""
    width, height = TILE
    down, across = -(-len(misses) // TILES_ACROSS), min(len(misses), TILES_ACROSS)
    sheet = np.full((down * height, across * width, 3), 255, np.uint8)
    for row, frame in annotated_frames.frames_at(sequence, (miss.row for miss in misses)):
        for index, miss in enumerate(misses):
            if miss.row == row:
                y, x = np.multiply(divmod(index, TILES_ACROSS), (height, width))
                sheet[y : y + height, x : x + width] = _tile(frame, miss)
    return cv2.imencode(".jpg", sheet, [cv2.IMWRITE_JPEG_QUALITY, 65, cv2.IMWRITE_JPEG_OPTIMIZE, 1])[
        1
    ].tobytes()


def _tile(frame: Frame, miss: Miss) -> Frame:
    """The part of the frame around both boxes."""
    size = np.array(frame.shape[1::-1])
    boxes = np.array([box for box in (miss.truth, miss.box) if has_area(box)] or [np.r_[0, 0, size]])
    low = np.clip(boxes[:, :2].min(axis=0), 0, size)
    high = np.clip((boxes[:, :2] + boxes[:, 2:]).max(axis=0), 0, size)
    wanted = max(1.5 * ((high - low) / TILE).max(), 0.5) * np.array(TILE)
    window = np.minimum(wanted, size).astype(int)
    x, y = corner = np.clip((low + high - window) / 2, 0, size - window).astype(int)
    scale = (TILE / window).min()
    view = _scaled(frame[y : y + window[1], x : x + window[0]], scale)
    for box, colour in ((miss.truth, _TRUE), (miss.box, _FAILED)):
        overlay.draw(view, (box - (*corner, 0, 0)) * scale, colour)
    tile = np.zeros((TILE[1], TILE[0], 3), np.uint8)
    left, top = (TILE[0] - view.shape[1]) // 2, (TILE[1] - view.shape[0]) // 2
    tile[top : top + view.shape[0], left : left + view.shape[1]] = view
    return tile


def write_video(path: Path, sequence: Sequence, pens: list[Pen], marks: Iterable[list[Mark]]) -> None:
    """`marks` has an entry for each frame. The legend is a band under the picture."""
    bands: dict[int, Frame] = {}
    with overlay.video_writer(path, VIDEO_RATE) as write:
        for number, (frame, shown) in enumerate(zip(sequence.frames.read(), marks, strict=True), 1):
            scale = min(1, VIDEO_WIDTH / frame.shape[1])
            view = _scaled(frame, scale)
            for one in reversed(shown):
                overlay.draw(view, one.box * scale, _colour(one.pen), parts=one.parts * scale)
            view[:18, : 16 + 7 * len(str(number))] //= 4
            cv2.putText(view, f"#{number}", (3, 13), overlay.FONT, _FONT_SIZE, (255,) * 3, 1, cv2.LINE_AA)
            if view.shape[1] not in bands:
                bands[view.shape[1]] = _legend(pens, view.shape[1])
            write(np.vstack([view, bands[view.shape[1]]]))


def _legend(pens: list[Pen], width: int) -> Frame:
    band = np.full((16 * len(pens) + 4, width, 3), 255, np.uint8)
    x, y = 4, 14
    for pen in pens:
        length = 24 + cv2.getTextSize(short(pen.label), overlay.FONT, _FONT_SIZE, 1)[0][0]
        if x > 4 and x + length > width:
            x, y = 4, y + 16
        cv2.rectangle(band, (x, y - 8), (x + 10, y), _colour(pen), cv2.FILLED)
        cv2.putText(band, short(pen.label), (x + 14, y), overlay.FONT, _FONT_SIZE, (0, 0, 0), 1, cv2.LINE_AA)
        x += length
    return band[: y + 6]


def _scaled(frame: Frame, scale: float) -> Frame:
    """A BGR copy to draw on."""
    size = [max(1, round(side * scale)) for side in frame.shape[1::-1]]
    return overlay.canvas(cast(Frame, cv2.resize(frame, size, interpolation=cv2.INTER_AREA)))


def _colour(pen: Pen) -> overlay.Colour:
    red, green, blue = bytes.fromhex(pen.colour[1:])
    return blue, green, red
