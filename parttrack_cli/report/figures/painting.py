"""Paints boxes and masks into frames with OpenCV, for thumbnails and videos."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, cast

import cv2
import numpy as np
import simplejpeg

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.evaluation.store.records import Run
from parttrack_cli.geometry import Box, Floats, Frame, has_area
from parttrack_cli.masks import decode_mask, resized
from parttrack_cli.media import overlay
from parttrack_cli.media.encoder import Encoder, video_writer
from parttrack_cli.report.figures.layers import Layer, Scene, close_up, frame_at
from parttrack_cli.report.figures.styles import TRUTH, Style, short
from parttrack_cli.trackers.base import bgr_copy

TILE = (160, 120)  # The width and height of a thumbnail.
LEAST_SIDE = 320  # In a video, frames whose longer side is less are enlarged, or the lines would hide them.
FONT_SIZE = 0.38


def _paint(scene: Scene, frame: Frame, screen: Frame, corner: Floats) -> float:
    """Fit a frame that was cut at `corner` into the screen's top left, and draw on it. Return the scale."""
    scale = min(np.divide(screen.shape[:2], frame.shape[:2]))
    view = screen[: max(1, round(frame.shape[0] * scale)), : max(1, round(frame.shape[1] * scale))]
    # Averaging is several times slower, and is needed only from half size down.
    method = cv2.INTER_AREA if scale <= 0.5 else cv2.INTER_LINEAR
    view[:] = bgr_copy(cast(Frame, cv2.resize(frame, view.shape[1::-1], interpolation=method)))
    for shapes in reversed(scene.shapes):
        colour = shapes.style.bgr
        box, *parts = (np.vstack([shapes.box, shapes.parts]) - (*corner, 0, 0)) * scale
        outlines = [((points + 0.5 - corner) * scale).astype(np.int32) for points in shapes.outlines()]
        if shapes is scene.tinted:
            filled = cv2.fillPoly(np.zeros(view.shape[:2], np.uint8), outlines, (1,))
            overlay.tint(view, filled.view(bool), colour)
        cv2.polylines(view, outlines, True, colour, 2 if view.shape[1] > 200 else 1)
        if not outlines:
            overlay.draw(view, box, colour, parts=parts)
    return float(scale)


def thumbnails(scenes: list[Scene], sequence: Sequence) -> list[bytes]:
    """Make one JPEG file with a tile for each scene, side by side. Each shows the part around its boxes."""
    sheet = np.zeros((TILE[1], TILE[0] * len(scenes), 3), np.uint8)
    for scene, tile in zip(scenes, np.hsplit(sheet, len(scenes)), strict=True):
        frame = frame_at(sequence, scene.row)
        size = np.array(frame.shape[1::-1])
        drawn = [shapes.box for shapes in scene.shapes if has_area(shapes.box)]
        boxes = np.array(drawn or [np.r_[0, 0, size]])
        low = np.clip(boxes[:, :2].min(axis=0), 0, size)
        high = np.clip((boxes[:, :2] + boxes[:, 2:]).max(axis=0), 0, size)
        extent = np.maximum(high - low, np.divide(TILE, 3))  # Nothing is enlarged more than twice.
        (x, y), (width, height) = close_up(np.r_[(low + high - extent) / 2, extent], size, np.array(TILE))
        _paint(scene, frame[y : y + height, x : x + width], tile, np.array([x, y]))
    return [simplejpeg.encode_jpeg(sheet, 65, "BGR", "444")]  # Subsampling would bleach the thin lines.


class Excerpt(NamedTuple):
    """Chosen frames of one sequence, with what to draw on them."""

    sequence: Sequence
    layers: list[Layer]
    spans: list[range]  # These are rows. A video of an excerpt without any has all the frames.
    name: str = ""  # It stands before the frame's number.
    tuned: tuple[str, ...] = ()  # The trackers that were tuned on the sequence.

    def is_interpolated(self, rows: list[int] | range) -> bool:
        """Tell whether a true box is drawn on one of these rows that has no label."""
        unlabelled = ~has_area(self.sequence.annotation.truth[rows])
        truths = (layer for layer in self.layers if layer.style == TRUTH)
        return any(has_area(truth.boxes[rows, 0])[unlabelled].any() for truth in truths)


def quick_video(layers: list[Layer], sequence: Sequence) -> list[bytes]:
    """Make one MP4 file of a whole sequence."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "video.mp4")
        write_video(path, [Excerpt(sequence, layers, [])], quick=True)
        return [path.read_bytes()]


def write_video(path: Path, excerpts: list[Excerpt], quick: bool = False) -> None:
    """Join the excerpts at the first one's size, above a legend. A `quick` video is smaller and coarser."""
    size = np.array(frame_at(excerpts[0].sequence, 0).shape[1::-1])
    scale = min(max(1, LEAST_SIDE / size.max()), (640 if quick else 1280) / size[0])
    width, height = (max(2, 2 * round(side / 2)) for side in size * scale)
    styles = list(dict.fromkeys(layer.style for excerpt in excerpts for layer in excerpt.layers))
    uses = Counter(style.colour for style in styles)
    picture = np.vstack([np.zeros((height, width, 3), np.uint8), _legend(styles, width)])
    with closing(Encoder(path, *_timing(excerpts[0].sequence, 30), quick=quick)) as encoder:
        for excerpt in excerpts:
            picture[:height] = 0
            for frame, scene in _frames(excerpt):
                scale = _paint(scene, frame, picture[:height], np.zeros(2))
                # The legend cannot tell trackers of one colour apart, so their boxes get their names.
                alike = (shapes for shapes in scene.shapes if uses[shapes.style.colour] > 1)
                names = [(short(style.name), Box(*box * scale), style.bgr) for style, box, *_ in alike]
                overlay.write_labels(picture[:height], names, scene.caption)
                encoder.write(picture)


def _frames(excerpt: Excerpt) -> Iterator[tuple[Frame, Scene]]:
    for rows in excerpt.spans or [range(len(excerpt.sequence.frames))]:
        title = excerpt.name + (" (truth interpolated)" if excerpt.is_interpolated(rows) else "")
        for row, frame in zip(rows, excerpt.sequence.frames.pixels(rows.start), strict=False):
            yield frame, Scene.each(excerpt.layers, [row], title)[0]


def _legend(styles: list[Style], width: int) -> Frame:
    band = np.full((16 * len(styles) + 4, width, 3), 255, np.uint8)
    x, y = 4, 14
    for style in styles:
        name = short(style.name)
        length = 24 + cv2.getTextSize(name, overlay.FONT, FONT_SIZE, 1)[0][0]
        if x > 4 and x + length > width:
            x, y = 4, y + 16
        cv2.rectangle(band, (x, y - 8), (x + 10, y), style.bgr, cv2.FILLED)
        cv2.putText(band, name, (x + 14, y), overlay.FONT, FONT_SIZE, (0, 0, 0), 1, cv2.LINE_AA)
        x += length
    return band[: y + 6]


@contextmanager
def run_video(path: Path, sequence: Sequence) -> Iterator[Callable[[Run], None]]:
    """Yield a function that draws a run. Enter this before tracking, so that a bad `path` costs no time."""

    def replay(run: Run) -> None:
        tracked = run.passes[0]
        for row, frame in enumerate(sequence.read()):
            picture, box = bgr_copy(frame), sequence.to_tracker(tracked.boxes[row])
            parts = () if tracked.parts is None else sequence.to_tracker(tracked.parts[row])
            lost = tracked.lost is not None and bool(tracked.lost[row])
            shape = tuple(round(side / sequence.scale) for side in frame.shape)  # At the annotation's size.
            mask = resized(decode_mask(tracked.masks[row], shape), frame.shape) if tracked.masks else None
            overlay.draw(picture, box, overlay.COLOURS[3], parts=parts, lost=lost, mask=mask)
            overlay.write_labels(picture, [("lost", Box(*box), overlay.COLOURS[3])] if lost else [])
            write(picture)

    with video_writer(path, *_timing(sequence, 25)) as write:
        yield replay


def _timing(sequence: Sequence, fps: float) -> tuple[float, float]:
    """Return the frame rate and the pixels' width over their height: a video's own, or else `fps` and 1."""
    video = getattr(sequence.frames, "video", None)
    return (video.fps, video.pixel_aspect) if video is not None else (fps, 1.0)
