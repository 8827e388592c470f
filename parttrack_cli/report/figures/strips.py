"""Figures of frames with trackers' boxes and masks on them. In a report, they go under pictures/ only."""

from collections.abc import Sequence
from itertools import cycle

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.patheffects import withStroke

from parttrack_cli.geometry import Frame, has_area
from parttrack_cli.media import overlay
from parttrack_cli.report.figures import elements
from parttrack_cli.report.figures.elements import DPI, WIDTH
from parttrack_cli.report.figures.layers import Scene, Shapes, close_up
from parttrack_cli.report.figures.styles import Style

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
            show(elements.add_axes(figure, column * step, top, step - GAP, height), scene, frame)
            styles |= dict.fromkeys(shapes.style for shapes in scene.shapes)
        top += height + GAP
    elements.legend_above(figure, list(styles), step * across, gap=GAP)
    elements.small_print(figure, 0, top, note, step * across)
    return figure


def show(axes: Axes, scene: Scene, frame: Frame | None, colours: Sequence[str] = ()) -> None:
    """Draw a scene, on its frame if there is one. Parts take the `colours`, or else their tracker's."""
    axes.set(aspect=1, anchor="NW", yinverted=True, xmargin=0.02, ymargin=0.02)
    axes.set_axis_off()
    for shapes in reversed(scene.shapes):
        for patch in _patches(shapes, scene, colours):
            edge = withStroke(linewidth=patch.get_linewidth() + 0.4, foreground="white", alpha=0.5)
            axes.add_patch(patch).set_path_effects([] if patch.get_fill() else [edge])
        for number, (x, y, _, _) in enumerate(shapes.parts, 1):
            text = axes.annotate(str(number), (x, y), (1.5, -1.5), textcoords="offset points", va="top")
            edge = withStroke(linewidth=1.2, foreground="black")
            text.set(size=5 if scene.around is None else 7, color="white", path_effects=[edge], zorder=8)
    axes.autoscale()
    if frame is not None:
        size = np.array(frame.shape[1::-1])
        (x, y), (width, height) = (
            ((0, 0), size) if scene.around is None else close_up(scene.around, size, size)
        )
        picture = cv2.cvtColor(overlay.canvas(frame[y : y + height, x : x + width]), cv2.COLOR_BGR2RGB)
        axes.imshow(picture, extent=(x, x + width, y + height, y))
    caption = axes.annotate(scene.caption, (0, 1), (1.2, -1.2), "axes fraction", "offset points", va="top")
    ground = {"facecolor": "black", "alpha": 0.65, "linewidth": 0, "pad": 1.2}
    caption.set(size=6.5, color="white", bbox=ground, zorder=9)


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
