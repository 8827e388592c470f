"""Where a tracker first loses its target, and thumbnails of those frames."""

from typing import NamedTuple, cast

import cv2
import msgspec
import numpy as np

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.store.records import Run
from parttrack_cli.geometry import Floats, Frame, has_area
from parttrack_cli.media import overlay
from parttrack_cli.report.figures import annotated_frames

LOST = 0.1  # an overlap below this is a failure, outside the reset protocol
TILE = (160, 120)  # width and height of a thumbnail
TILES_ACROSS = 5
_TRUE, _FAILED = (60, 255, 60), (255, 0, 255)  # green and magenta, which show on any ground


class FirstFailure(NamedTuple):
    """A row of the truth, with the tracker's box and the true one in 0-based pixels."""

    row: int
    box: Floats
    truth: Floats


def first_failure(run: Run, scored: metrics.FrameScores) -> FirstFailure | None:
    """In the first pass that fails. `scored` are the run's frame scores."""
    for one in run.passes:
        if run.protocol == "reset":
            rows = [one.start + len(one.boxes) - 1] if one.failed else []
        else:
            if len(run.passes) > 1:
                scored = metrics.frame_scores(msgspec.structs.replace(run, passes=[one]))
            # VOT scores the given box as a miss.
            lost = scored.labelled & (scored.overlap < LOST) & (scored.rows != one.start)
            rows = scored.rows[lost][:1].tolist()
        if rows:
            boxes = np.array([one.boxes[abs(rows[0] - one.start)], run.source.annotation.truth[rows[0]]])
            return FirstFailure(rows[0], *boxes - run.source.annotation.corner)
    return None


def contact_sheet(sequence: Sequence, misses: list[FirstFailure]) -> bytes:
    """A JPEG with a tile for each failure, row by row."""
    width, height = TILE
    down, across = -(-len(misses) // TILES_ACROSS), min(len(misses), TILES_ACROSS)
    sheet = np.full((down * height, across * width, 3), 255, np.uint8)
    for row, frame in annotated_frames.frames_at(sequence, (miss.row for miss in misses)):
        for index, miss in enumerate(misses):
            if miss.row == row:
                y, x = np.multiply(divmod(index, TILES_ACROSS), (height, width))
                sheet[y : y + height, x : x + width] = _tile(frame, miss)
    _, jpeg = cv2.imencode(".jpg", sheet, [cv2.IMWRITE_JPEG_QUALITY, 65, cv2.IMWRITE_JPEG_OPTIMIZE, 1])
    return jpeg.tobytes()


def _tile(frame: Frame, miss: FirstFailure) -> Frame:
    """The part of the frame around both boxes."""
    size = np.array(frame.shape[1::-1])
    boxes = np.array([box for box in (miss.truth, miss.box) if has_area(box)] or [np.r_[0, 0, size]])
    low = np.clip(boxes[:, :2].min(axis=0), 0, size)
    high = np.clip((boxes[:, :2] + boxes[:, 2:]).max(axis=0), 0, size)
    wanted = max(1.5 * ((high - low) / TILE).max(), 0.5) * np.array(TILE)
    window = np.minimum(wanted, size).astype(int)
    x, y = corner = np.clip((low + high - window) / 2, 0, size - window).astype(int)
    scale = (TILE / window).min()
    shrunk = np.maximum(1, (window * scale).round()).astype(int).tolist()
    view = cv2.resize(frame[y : y + window[1], x : x + window[0]], shrunk, interpolation=cv2.INTER_AREA)
    view = overlay.canvas(cast(Frame, view))
    for box, colour in ((miss.truth, _TRUE), (miss.box, _FAILED)):
        overlay.draw(view, (box - (*corner, 0, 0)) * scale, colour)
    tile = np.zeros((TILE[1], TILE[0], 3), np.uint8)
    left, top = (TILE[0] - view.shape[1]) // 2, (TILE[1] - view.shape[0]) // 2
    tile[top : top + view.shape[0], left : left + view.shape[1]] = view
    return tile
