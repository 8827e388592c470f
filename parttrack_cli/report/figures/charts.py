"""The kinds of plot that show no frames: values over time, curves, radar charts and labelled points."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator, StrMethodFormatter
from matplotlib.transforms import Bbox

from parttrack_cli.geometry import Floats
from parttrack_cli.report.figures import elements
from parttrack_cli.report.figures.styles import Style, short

CROWD = 4  # More lines than this are drawn thinner.
_MARGIN, _INNER = 0.42, 2.7  # The inches left of a small plot, and across it. Together they fill a column.
_TITLE = textwrap.TextWrapper(38, break_on_hyphens=False)
_ERROR_TICKS = (0, 5, 20, 50, 100, 150, 200, 300, 500, 1000, 2000, 5000)


class Line(NamedTuple):
    """One tracker's line in a plot."""

    style: Style
    x: Floats
    y: Floats
    dot: tuple[float, ...] = ()  # The x and y of a point to mark.


class Texts(NamedTuple):
    """All the words around a small plot."""

    title: str
    across: str  # The labels of the axes.
    up: str
    note: str  # It stands below, in small print.


class Panel(NamedTuple):
    """One sequence of a figure over time."""

    title: str
    frames: int
    lines: list[Line]


def over_time(panels: list[Panel], measure: str, note: str = "") -> Figure:
    """Draw a panel for each sequence, with a line for each tracker, and the note in small print below."""
    figure = elements.blank()
    styles = list(dict.fromkeys(line.style for panel in panels for line in panel.lines))
    columns = 1 if len(panels) < 4 else 2 if len(panels) <= 10 else 3
    step = elements.WIDTH / columns
    height = 2.4 if len(panels) == 1 else 1.25
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        axes = elements.add_axes(figure, column * step, row * (height + 0.4), step - 0.38, height)
        time_panel(axes, panel, measure, 0.75 if len(styles) > CROWD else 0.9)
        axes.yaxis.label.set_visible(column == 0)
        axes.xaxis.label.set_visible(index + columns >= len(panels))
    elements.legend_above(figure, styles, elements.WIDTH - 0.38)
    elements.small_print(figure, 0, (row + 1) * (height + 0.4), note, elements.WIDTH - 0.38)
    return figure


def time_panel(axes: Axes, panel: Panel, measure: str, width: float) -> None:
    """Draw one sequence's "overlap" or "centre_error", in lines of this `width`."""
    for line in reversed(panel.lines):
        axes.plot(line.x, line.y, **elements.stroke(line.style, width))
    axes.set(title=short(panel.title), xlim=(0, panel.frames), xlabel="frame")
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


def curves(lines: list[Line], texts: Texts, ends: Sequence[float], window: Sequence[int] | None) -> Figure:
    """Draw curves on axes from 0 to `ends`. `window` is a stretch of x to shade."""
    figure, axes = _small_plot(texts, 2.0)
    for line in reversed(lines):
        axes.plot(line.x, line.y, clip_on=False, **elements.stroke(line.style, 1.1))
        if line.dot:
            axes.plot(*line.dot, "o", color=line.style.colour, mec="white", mew=0.5, ms=5, zorder=5)
    if window:
        axes.axvspan(window[0], window[1], color="#000000", alpha=0.06, linewidth=0)
    axes.set(xlim=(0, ends[0]), ylim=(0, ends[1]))
    return _with_legend(figure, lines, texts.note, 2.4)


def radar(lines: list[Line], texts: Texts, spokes: list[str]) -> Figure:
    """Draw a closed line for each tracker. Its x are the angles of the spokes, which share one scale."""
    figure = elements.blank()
    figure.text(-_MARGIN, 0, _TITLE.fill(texts.title), fontsize=8.5, fontweight="bold")
    axes = figure.add_axes((0.15, -2.35, 2, 2), polar=True, theta_offset=np.pi / 2, theta_direction=-1)
    for line in reversed(lines):
        axes.plot(np.r_[line.x, line.x[0]], np.r_[line.y, line.y[0]], **elements.stroke(line.style, 1.1))
    axes.set_xticks(lines[0].x, [textwrap.fill(spoke, 10, break_long_words=False) for spoke in spokes])
    values = np.nan_to_num([line.y for line in lines])
    rings = MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(0.8 * values.min(), max(values.max(), 0.01))
    axes.set(ylim=(rings[0], rings[-1]), yticks=rings, rlabel_position=0, frame_on=False)
    axes.grid(color="#d0d0d0")
    axes.tick_params("y", labelsize=5.5, labelcolor="#555555")
    return _with_legend(figure, lines, texts.note, 2.7)


def _with_legend(figure: Figure, lines: list[Line], note: str, top: float) -> Figure:
    """Add the legend and the note below a small plot, where they hide no line."""
    styles = [line.style for line in lines]
    legend = elements.legend(figure, styles, elements.COLUMN - 0.1, "upper left", (-_MARGIN, -top))
    below = 0.06 - legend.get_window_extent().y0 / figure.dpi
    elements.small_print(figure, -_MARGIN, below, note, _MARGIN + _INNER)
    return figure


def _small_plot(texts: Texts, height: float) -> tuple[Figure, Axes]:
    figure = elements.blank()
    axes = elements.add_axes(figure, 0, 0, _INNER, height)
    axes.set_title(_TITLE.fill(texts.title), pad=5)
    axes.set(xlabel=texts.across, ylabel=texts.up)
    return figure, axes


def scatter(bars: list[Line], texts: Texts, top: float, logarithmic: bool) -> Figure:
    """Draw each tracker's dot with its name, on a bar for its interval. No y is above `top`."""
    height = 2.2 + 0.08 * max(0, len(bars) - 8)
    figure, axes = _small_plot(texts, height)
    elements.small_print(figure, -_MARGIN, height + 0.38, texts.note, _MARGIN + _INNER)
    for bar in bars:
        axes.plot(bar.x, bar.y, color=bar.style.colour, linewidth=0.8, alpha=0.4)
        axes.plot(*bar.dot, "o", color=bar.style.colour, mec="white", mew=0.5, ms=6, zorder=3)
    least, most = min(bar.x[0] for bar in bars), max(bar.x[0] for bar in bars)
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
    _name_dots(axes, bars)
    return figure


def _name_dots(axes: Axes, bars: list[Line]) -> None:
    """Put each name on the side of its dot where it covers the fewest others."""
    unit = elements.DPI / 72  # The pixels in a typographic point.
    spots = axes.transData.transform([bar.dot for bar in bars])
    taken = [Bbox.from_bounds(x - 3 * unit, y - 3 * unit, 6 * unit, 6 * unit) for x, y in spots]
    for bar, (x, y) in zip(bars, spots, strict=True):
        text = axes.text(0, 0, bar.style.name, fontsize=7, ha="left", va="bottom", zorder=5)
        text.set_fontweight("bold" if bar.style.bold else "normal")
        width, height = text.get_window_extent().size
        gap = 4.5 * unit
        beside = [(dx, -height * share) for share in (0.5, 0, 1, -0.5, 1.5) for dx in (gap, -gap - width)]
        offsets = [*beside, (-width / 2, gap), (-width / 2, -gap - height)]
        boxes = [Bbox.from_bounds(x + dx, y + dy, width, height) for dx, dy in offsets]
        inside = [box for box in boxes if axes.bbox.x0 < box.x0 and box.x1 < axes.bbox.x1 + gap]
        box = min(inside or boxes[:1], key=lambda box: box.count_overlaps(taken))
        text.set_position(tuple(axes.transData.inverted().transform(box.p0)))
        taken.append(box)
