"""The kinds of plot that show no frames: values over time, threshold curves, and labelled points."""

import math
import textwrap
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter
from matplotlib.transforms import Bbox

from parttrack_cli.geometry import Floats
from parttrack_cli.report.figures import elements
from parttrack_cli.report.figures.style import Pen, short

CROWD = 4  # more lines than this are drawn thinner
_MARGIN, _INNER = 0.42, 2.7  # inches left of a small plot, and across it; with its ticks it fills a column
_ERROR_TICKS = (0, 5, 20, 50, 100, 150, 200, 300, 500, 1000, 2000, 5000)


class Line(NamedTuple):
    pen: Pen
    x: Floats
    y: Floats
    note: str = ""  # after its name in the legend


class Texts(NamedTuple):
    """All the words around a small plot."""

    title: str
    across: str  # the axes' labels
    up: str
    note: str  # in small print below


class Panel(NamedTuple):
    """One sequence of a figure over time."""

    title: str
    frames: int
    lines: list[Line]


class Point(NamedTuple):
    pen: Pen
    x: float
    y: float
    low: float  # y's interval, or NaN
    high: float


def over_time(panels: list[Panel], measure: str, note: str = "") -> Figure:
    """A panel a sequence, a line a tracker, and the note in small print below."""
    figure = elements.sheet()
    pens = list(dict.fromkeys(line.pen for panel in panels for line in panel.lines))
    columns = 1 if len(panels) < 4 else 2 if len(panels) <= 10 else 3
    step = elements.WIDTH / columns
    height = 2.4 if len(panels) == 1 else 1.25
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        axes = elements.place(figure, column * step, row * (height + 0.4), step - 0.38, height)
        time_panel(axes, panel, measure, 0.75 if len(pens) > CROWD else 0.9)
        if column:
            axes.set_ylabel("")
        if index + columns < len(panels):
            axes.set_xlabel("")
    elements.legend_above(figure, pens, elements.WIDTH - 0.38)
    elements.small_print(figure, 0, (row + 1) * (height + 0.4), note, elements.WIDTH - 0.38)
    return figure


def time_panel(axes: Axes, panel: Panel, measure: str, width: float) -> None:
    for line in reversed(panel.lines):
        axes.plot(line.x, line.y, **elements.stroke(line.pen, width))
    axes.set_title(short(panel.title), loc="left", fontweight="bold")
    axes.set(xlim=(0, panel.frames), xlabel="frame")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
    if measure == "overlap":
        axes.set(ylim=(-0.02, 1.02), yticks=[0, 0.5, 1], ylabel="overlap")
        return
    # On a linear axis, the lost trackers would squeeze all the others into the bottom line.
    top = min(max(20, *(line.y.max(initial=0) for line in panel.lines)) * 1.05, _ERROR_TICKS[-1])
    ticks = [0]
    for tick in _ERROR_TICKS:
        if tick <= top and math.sqrt(tick) - math.sqrt(ticks[-1]) > math.sqrt(top) / 7.5:
            ticks.append(tick)
    axes.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    axes.set(ylim=(0, top), yticks=ticks, ylabel="centre error (px)")


def curves(
    lines: list[Line],
    texts: Texts,
    score: str,
    ends: tuple[float, float],
    window: tuple[int, int] | None,
    dots: list[tuple[float, float]],
) -> Figure:
    """One column wide, with the legend below, where it hides no curve. The axes run from 0 to `ends`.

    `score` names what the lines' notes give. `window` is a stretch of x to shade, and `dots` a point a line.
    """
    figure, axes = _small_plot(texts, 2.0)
    for line in reversed(lines):
        axes.plot(line.x, line.y, clip_on=False, **elements.stroke(line.pen, 1.1))
    for line, dot in zip(lines, dots, strict=False):
        axes.plot(*dot, "o", color=line.pen.colour, mec="white", mew=0.5, ms=5, zorder=5)
    if window:
        axes.axvspan(*window, color="#000000", alpha=0.06, linewidth=0)
    axes.set(xlim=(0, ends[0]), ylim=(0, ends[1]))
    legend = elements.legend(
        figure,
        [line.pen for line in lines],
        [line.note for line in lines],
        ncols=elements.legend_columns(
            [short(line.pen.label) + line.note for line in lines], elements.COLUMN - 0.1
        ),
        loc="upper left",
        borderpad=0,
        bbox_to_anchor=(-_MARGIN, -2.4),
        bbox_transform=figure.transFigure,
    )
    below = 0.06 - legend.get_window_extent().y0 / figure.dpi
    elements.small_print(figure, -_MARGIN, below, f"In brackets, {score}. {texts.note}", _MARGIN + _INNER)
    return figure


def _small_plot(texts: Texts, height: float) -> tuple[Figure, Axes]:
    figure = elements.sheet()
    axes = elements.place(figure, 0, 0, _INNER, height)
    axes.set_title(textwrap.fill(texts.title, 38), loc="left", fontweight="bold", pad=5)
    axes.set(xlabel=texts.across, ylabel=texts.up)
    return figure, axes


def scatter(points: list[Point], texts: Texts, top: float, logarithmic: bool) -> Figure:
    """Each point has its tracker's name beside it, and a bar for its interval. No y is above `top`."""
    height = 2.2 + 0.08 * max(0, len(points) - 8)
    figure, axes = _small_plot(texts, height)
    elements.small_print(figure, -_MARGIN, height + 0.38, texts.note, _MARGIN + _INNER)
    for point in points:
        axes.plot([point.x] * 2, [point.low, point.high], color=point.pen.colour, linewidth=0.8, alpha=0.4)
        axes.plot(point.x, point.y, "o", color=point.pen.colour, mec="white", mew=0.5, ms=6, zorder=3)
    least, most = min(point.x for point in points), max(point.x for point in points)
    if logarithmic:
        axes.set(xscale="log", xlim=(least / 4, most * 3))
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most / least < 30 else (1,)))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    else:
        axes.set_xlim(-0.04 * max(most, 1), 1.2 * max(most, 1))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=most > 2))
    axes.margins(y=0.1)
    axes.set_ylim(*np.clip(axes.get_ylim(), -0.02 * top, 1.02 * top))
    _name_points(axes, points)
    return figure


def _name_points(axes: Axes, points: list[Point]) -> None:
    """Put each name on the side of its point where it covers least of the others."""
    unit = elements.DPI / 72
    spots = axes.transData.transform([(point.x, point.y) for point in points])
    taken = [Bbox.from_bounds(x - 3 * unit, y - 3 * unit, 6 * unit, 6 * unit) for x, y in spots]
    for point, (x, y) in zip(points, spots, strict=True):
        text = axes.text(0, 0, short(point.pen.label), fontsize=7, ha="left", va="bottom", zorder=5)
        text.set_fontweight("bold" if point.pen.bold else "normal")
        width, height = text.get_window_extent().size
        gap = 4.5 * unit
        beside = [(dx, -height * share) for share in (0.5, 0, 1, -0.5, 1.5) for dx in (gap, -gap - width)]
        offsets = [*beside, (-width / 2, gap), (-width / 2, -gap - height)]
        boxes = [Bbox.from_bounds(x + dx, y + dy, width, height) for dx, dy in offsets]
        inside = [box for box in boxes if axes.bbox.x0 < box.x0 and box.x1 < axes.bbox.x1 + gap]
        box = min(inside or boxes[:1], key=lambda box: _covered(box, taken))
        text.set_position(tuple(axes.transData.inverted().transform(box.p0)))
        taken.append(box)


def _covered(box: Bbox, others: list[Bbox]) -> float:
    shared = (Bbox.intersection(box, other) for other in others if box.overlaps(other))
    return sum(part.width * part.height for part in shared if part is not None)
