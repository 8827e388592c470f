"""What is drawn on frames: the boxes, parts and masks of trackers and of the truth."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from parttrack_cli.datasets.sequence import Annotation, Sequence
from parttrack_cli.evaluation.metrics.rules import RULES
from parttrack_cli.evaluation.store.records import Run
from parttrack_cli.geometry import Floats, Frame, has_area
from parttrack_cli.masks import mask_pixels
from parttrack_cli.report.figures.styles import TRUTH, Style


class Shapes(NamedTuple):
    """One tracker's answer on one frame, or the truth, in 0-based pixels at the annotation's size."""

    style: Style
    box: Floats
    parts: Floats
    mask: str = ""  # Encoded. It is drawn in place of the box.

    def outlines(self) -> list[np.ndarray]:
        """Trace the mask's pieces and holes. Each is (points, 2), of the x and y of its edge pixels."""
        if not self.mask:
            return []
        x, y, pixels = mask_pixels(self.mask)
        found, _ = cv2.findContours(pixels.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        return [outline[:, 0] + (x, y) for outline in found]


class Layer(NamedTuple):
    """The `Shapes` for each frame of a sequence. Boxes are NaN where there are none."""

    style: Style
    boxes: Floats  # (frames, 1 + parts, 4)
    masks: tuple[str, ...] = ()

    @classmethod
    def of(cls, style: Style, run: Run, with_parts: bool = False) -> "Layer":
        """Lay out a run that has one pass, or resets."""
        first, frames = run.passes[0], len(run.source.annotation.truth)
        count = first.parts.shape[1] if with_parts and first.parts is not None else 0
        boxes, masks = np.full((frames, 1 + count, 4), np.nan), np.full(frames, "", object)
        for piece in run.passes:
            boxes[piece.rows, 0], masks[piece.rows] = piece.boxes, piece.masks or ""
        boxes[first.rows, 1:] = first.parts if count else np.nan
        return cls(style, boxes - run.source.annotation.corner, tuple(masks) if first.masks else ())

    @classmethod
    def of_truth(cls, annotation: Annotation) -> "Layer":
        """Lay out the truth. Where a data set labels only some frames, the others are interpolated."""
        boxes = annotation.truth - annotation.corner
        if RULES[annotation.rules].sparse:
            boxes = interpolated(boxes)
        if annotation.visible is not None:
            boxes[~annotation.visible] = np.nan
        return cls(TRUTH, boxes[:, None], annotation.masks or ())

    def last(self, count: int) -> "Layer":
        """Keep the last frames alone, since imported boxes may start before the sequence, as on Tiger1."""
        return Layer(self.style, self.boxes[-count:], self.masks[-count:])

    def at(self, row: int) -> Shapes:
        boxes = self.boxes[row]
        return Shapes(self.style, boxes[0], boxes[1:], self.masks[row] if self.masks else "")


class Scene(NamedTuple):
    """What to draw on one frame. The first shapes lie on top."""

    caption: str
    shapes: list[Shapes]
    row: int = 0  # The frame, from 0.
    around: Floats | None = None  # A box to show in close-up, in place of the whole frame.

    @classmethod
    def each(cls, layers: list[Layer], rows: Iterable[int], name: str = "") -> list["Scene"]:
        """Make a scene for each of these frames, with its number. The first has the name too."""
        first, *others = (cls(f"#{row + 1}", [layer.at(row) for layer in layers], row) for row in rows)
        return [first._replace(caption=f"{name} {first.caption}".strip()), *others]

    @property
    def tinted(self) -> Shapes | None:
        """Choose the first tracker's mask as the only one to fill, as more would hide the target."""
        return next((shapes for shapes in self.shapes if shapes.mask and shapes.style != TRUTH), None)


def evenly(rows: np.ndarray, count: int = 4) -> list[int]:
    """Pick up to `count` of the rows, evenly spread between the first and the last."""
    return np.unique(rows[np.linspace(0, len(rows) - 1, count + 2)[1:-1].round().astype(int)]).tolist()


def interpolated(truth: Floats) -> Floats:
    """Return the truth with a box on every row, for a sequence that is labelled only on some."""
    labelled = np.flatnonzero(has_area(truth))
    return np.array([np.interp(np.arange(len(truth)), labelled, column) for column in truth[labelled].T]).T


def frame_at(sequence: Sequence, row: int) -> Frame:
    return next(sequence.frames.pixels(row))


def close_up(box: Floats, size: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corner and the size of a window around a box, of this `shape` as far as the frame allows."""
    window = np.minimum(np.ceil(1.5 * (box[2:] / shape).max() * shape), size).astype(int)
    return np.clip(box[:2] + (box[2:] - window) / 2, 0, size - window).astype(int), window
