"""Frames with trackers' boxes on them. What is drawn here goes under pictures/ only."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke

from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.evaluation.records import Pass, Source
from parttrack_cli.evaluation.sections import Section
from parttrack_cli.geometry import Floats, Frame, centres, has_area
from parttrack_cli.media.video import VideoFrames
from parttrack_cli.report.figures import canvas, series
from parttrack_cli.report.figures.style import Pen, Pens

PICTURES = "pictures"
_SHOWN = ("parttrack", "struck", "ct", "mil", "frag", "vtd")  # in the paper's pictures


class Mark(NamedTuple):
    """In 0-based pixels of the frame at the annotation's size."""

    pen: Pen
    box: Floats
    parts: Floats
    part_colours: tuple[str, ...] = ()  # in turn; without them, the pen's


class Scene(NamedTuple):
    caption: str
    marks: list[Mark]
    around: Floats | None = None  # a box to show in close-up, in place of the whole frame


def cast_of(section: Section, key: str) -> list[str]:
    """The trackers to draw, since more than six boxes hide the target: the paper's choice, then others."""
    labels = list(series.aligned(section, key))
    return list(dict.fromkeys([label for label in _SHOWN if label in labels] + labels))[: len(_SHOWN)]


def from_zero(boxes: Floats, source: Source) -> Floats:
    return boxes - np.array([1, 1, 0, 0]) * source.annotation.origin


def mark(pen: Pen, one: Pass, row: int, source: Source, with_parts: bool = False) -> Mark:
    parts = one.parts[row - one.start] if with_parts and one.parts is not None else np.empty((0, 4))
    return Mark(pen, from_zero(one.boxes[row - one.start], source), from_zero(parts, source))


def marks(section: Section, labels: list[str], key: str, row: int, pens: Pens) -> list[Mark]:
    """Of each tracker's first run; only the first tracker's parts are shown."""
    passes = {label: section.cells[label, key].runs[0].passes[0] for label in labels}
    return [
        mark(pens[label], one, row, section.sources[key], with_parts=label == labels[0])
        for label, one in passes.items()
        if 0 <= row - one.start < len(one.boxes)
    ]


def frames_at(sequence: Sequence, rows: Iterable[int]) -> Iterator[tuple[int, Frame]]:
    """Each of the rows once, in rising order. A video is decoded once through, since it cannot jump."""
    wanted = sorted(set(rows))
    if isinstance(sequence.frames, VideoFrames):
        frames = enumerate(islice(sequence.frames.read(), wanted[-1] + 1))
        return ((row, frame) for row, frame in frames if row in wanted)
    return ((row, next(sequence.frames.read(row))) for row in wanted)


def strips(rows: list[list[Scene]], frames: list[Frame]) -> Figure:
    """Rows of scenes, with a frame for each. The frames of one row have one shape."""
    figure, top, remaining = canvas.sheet(), 0.0, iter(frames)
    for scenes in rows:
        step, height = canvas.WIDTH / max(len(scenes), 3), 0.0
        for column, scene in enumerate(scenes):
            frame = next(remaining)
            height = height or min((step - 0.03) * frame.shape[0] / frame.shape[1], 2.5)
            show(canvas.place(figure, column * step, top, step - 0.03, height), scene, frame)
        top += height + 0.03
    pens = list(dict.fromkeys(one.pen for scenes in rows for scene in scenes for one in scene.marks))
    canvas.legend_above(figure, pens, canvas.WIDTH * min(max(map(len, rows)) / 3, 1), gap=0.03)
    return figure


def show(axes: Axes, scene: Scene, frame: Frame) -> None:
    height, width = frame.shape[:2]
    picture = np.dstack([frame] * 3) if frame.ndim == 2 else frame[..., 2::-1]
    axes.imshow(picture, extent=(0, width, height, 0))
    size = np.array([width, height], float)
    window, corner = size, np.zeros(2)
    if scene.around is not None:
        window = size * min(1, 1.5 * (scene.around[2:] / size).max())
        corner = np.clip(centres(scene.around) - window / 2, 0, size - window)
    axes.set(xlim=(corner[0], corner[0] + window[0]), ylim=(corner[1] + window[1], corner[1]))
    axes.set_axis_off()
    for one in reversed(scene.marks):
        outline(axes, one, close=scene.around is not None)
    axes.annotate(
        scene.caption,
        (0, 1),
        (1.2, -1.2),
        "axes fraction",
        "offset points",
        va="top",
        color="white",
        fontsize=6.5,
        bbox={"facecolor": "black", "alpha": 0.65, "linewidth": 0, "pad": 1.2},
        zorder=9,
    )


def outline(axes: Axes, one: Mark, close: bool) -> None:
    """A box with its numbered parts. A white edge keeps them visible on any ground."""

    def rectangle(box: Floats, pen: Pen, width: float) -> None:
        stroke = canvas.stroke(pen, width)
        edge = withStroke(linewidth=stroke["linewidth"] + 0.4, foreground="white", alpha=0.5)
        axes.add_patch(Rectangle((box[0], box[1]), box[2], box[3], fill=False, path_effects=[edge], **stroke))

    colours = cycle(one.part_colours or [one.pen.colour])
    for number, (part, colour) in enumerate(zip(one.parts, colours, strict=False), 1):
        if has_area(part):
            rectangle(part, Pen("", colour, ()), 0.9 if close else 0.5)
            text = axes.annotate(str(number), part[:2], (1.5, -1.5), textcoords="offset points", va="top")
            edge = withStroke(linewidth=1.2, foreground="black")
            text.set(fontsize=7 if close else 5, color="white", path_effects=[edge], zorder=8)
    if has_area(one.box):
        rectangle(one.box, one.pen, 1.0)
