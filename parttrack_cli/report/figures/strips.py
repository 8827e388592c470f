"""Figures of frames with trackers' boxes and masks on them. In a report, they go under pictures/ only."""

from collections.abc import Sequence
from itertools import cycle

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox, BboxTransform, TransformedBbox

from parttrack_cli.geometry import Frame, has_area
from parttrack_cli.report.figures import elements
from parttrack_cli.report.figures.elements import DPI, WIDTH
from parttrack_cli.report.figures.layers import Scene, Shapes, close_up
from parttrack_cli.report.figures.styles import Style
from parttrack_cli.trackers.base import bgr_copy

GAP = 0.03  # The inches between two frames.


def draw(
    rows: list[list[Scene]], note: str, frames: list[Frame], width: float = WIDTH, dpi: int = DPI
) -> Figure:
    """Draw rows of scenes, `width` inches wide, each on its frame. The frames of a row have one shape."""
    figure, top, remaining = elements.blank(dpi), 0.0, iter(frames)
    across, styles = max(map(len, rows)), dict[Style, None]()
    step = min(width / across, elements.COLUMN)
    for scenes in rows:
        for column, (scene, frame) in enumerate(zip(scenes, remaining, strict=False)):
            height = min((step - GAP) * frame.shape[0] / frame.shape[1], 2.5)
            show(figure, (column * step, top, step - GAP, height), scene, frame)
            styles |= dict.fromkeys(shapes.style for shapes in scene.shapes)
        top += height + GAP
    elements.legend_above(figure, list(styles), step * across, gap=GAP)
    elements.small_print(figure, 0, top, note, step * across)
    return figure


def show(
    figure: Figure, room: Sequence[float], scene: Scene, frame: Frame | None, colours: Sequence[str] = ()
) -> None:
    """Draw a scene in `room`: the left, top, width and height, as `elements.add_axes` takes them.

    Without a frame, draw its boxes alone. Parts take the `colours` in turn, or else their tracker's.
    This makes no axes, which would slow the paper's report by a tenth or more.
    """
    corner, window = _window(scene, frame)
    (left, top), (width, height) = room[:2], window * (room[2:] / window).min()
    area = TransformedBbox(Bbox.from_bounds(left, -top - height, width, height), figure.transFigure)
    (x, y), (right, bottom) = corner, corner + window
    if frame is not None:
        size = np.ceil(area.size).astype(int).tolist()
        method = cv2.INTER_AREA if size[0] < window[0] else cv2.INTER_CUBIC
        picture = cv2.resize(bgr_copy(frame[y:bottom, x:right]), size, interpolation=method)
        image = BboxImage(area, interpolation="nearest", data=cv2.cvtColor(picture, cv2.COLOR_BGR2RGBA))
        figure.add_artist(image)
    from_pixels = BboxTransform(Bbox([(x, bottom), (right, y)]), area)
    for shapes in reversed(scene.shapes):
        for patch in _patches(shapes, scene, colours):
            edge = withStroke(linewidth=patch.get_linewidth() + 0.4, foreground="white", alpha=0.5)
            patch.set(transform=from_pixels, path_effects=[] if patch.get_fill() else [edge])
            figure.add_artist(patch).set(clip_box=area, clip_on=True)
        for number, spot in enumerate(from_pixels.transform(shapes.parts[:, :2]), 1):
            if area.contains(*spot):
                x, y = spot / figure.dpi + np.array([1.5, -1.5]) / 72
                edge = withStroke(linewidth=1.2, foreground="black")
                text = figure.text(x, y, str(number), va="top", color="white", path_effects=[edge], zorder=8)
                text.set_fontsize(5 if scene.around is None else 7)
    ground = {"facecolor": "black", "alpha": 0.65, "linewidth": 0, "pad": 1.2}
    x, y = left + 1.2 / 72, -top - 1.2 / 72
    figure.text(x, y, scene.caption, va="top", color="white", fontsize=6.5, bbox=ground, zorder=9)


def _window(scene: Scene, frame: Frame | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the corner and the size of what is shown, in the frame's pixels."""
    if frame is None:
        boxes = np.vstack([box for shapes in scene.shapes for box in (shapes.box, shapes.parts)])
        corner = np.nanmin(boxes[:, :2], axis=0) - 2
        return corner, np.nanmax(boxes[:, :2] + boxes[:, 2:], axis=0) + 2 - corner
    size = np.array(frame.shape[1::-1])
    return (np.zeros(2, int), size) if scene.around is None else close_up(scene.around, size, size)


def _patches(shapes: Shapes, scene: Scene, colours: Sequence[str]) -> list[Patch]:
    """Make the parts, and the mask's outline or else the box."""
    style, patches = shapes.style, list[Patch]()
    for part, colour in zip(shapes.parts, cycle(colours or [style.colour])):
        stroke = elements.stroke(Style("", colour), 0.5 if scene.around is None else 0.9)
        patches += [Rectangle(part[:2], *part[2:], fill=False, **stroke)] if has_area(part) else []
    if outlines := shapes.outlines():
        loops = (Path(np.vstack([points, points[0]]) + 0.5, closed=True) for points in outlines)
        path = Path.make_compound_path(*loops)
        if shapes is scene.tinted:
            patches.append(PathPatch(path, facecolor=style.colour, alpha=0.3, linewidth=0, zorder=2))
        patches.append(PathPatch(path, fill=False, joinstyle="round", **elements.stroke(style, 0.7)))
    elif has_area(shapes.box):
        x, y, w, h = shapes.box
        patches.append(Rectangle((x, y), w, h, fill=False, **elements.stroke(style)))
    return patches
