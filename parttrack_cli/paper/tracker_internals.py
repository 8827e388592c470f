"""The paper's Figs. 2 and 3, which look inside the tracker. Each is drawn with or without its frame."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from parttrack_cli.geometry import Floats, Frame
from parttrack_cli.report.figures import charts, elements, strips
from parttrack_cli.report.figures.layers import Scene, Shapes
from parttrack_cli.report.figures.styles import COLOURS

_PART_COLOURS = COLOURS[1:5]
_GAP = 12  # The places between two parts' weights.


class Ranking(NamedTuple):
    """One tracker's best candidates in one frame, by falling score."""

    title: str
    scores: Floats
    overlaps: Floats  # With the truth.
    first: Shapes  # The candidate with the highest score.
    truest: Shapes  # That with the highest overlap.


def weights(
    title: str, shapes: Shapes, parts: list[Floats], note: str, frames: list[Frame] | None = None
) -> Figure:
    """Draw the tracker's boxes, each part's appearance weights, and their lengths."""
    figure = elements.blank()
    scene = Scene("", [shapes], shapes.box)
    strips.show(figure, (0, 0, 1.85, 1.6), scene, frames[0] if frames else None, _PART_COLOURS)
    figure.text(0, 3 / 72, title, fontsize=8.5, fontweight="bold")

    colours = [_PART_COLOURS[index % len(_PART_COLOURS)] for index in range(len(parts))]
    values = elements.place(figure, 2.35, 0, 3.0, 1.6)
    starts = np.cumsum([0] + [len(part) + _GAP for part in parts[:-1]])
    for start, part, colour in zip(starts, parts, colours, strict=True):
        values.vlines(start + np.arange(len(part)), 0, part, color=colour, linewidth=0.35)
    names = [f"u{number}" for number in range(1, len(parts) + 1)]
    values.set_xticks(starts + len(parts[0]) / 2, names)
    values.set(xlabel="features, part by part", ylabel="weight", xmargin=0.02)
    values.set_title("Appearance weights", loc="left", fontweight="bold")

    lengths = elements.place(figure, 5.85, 0, 1.15, 1.6)
    lengths.bar(names, [np.linalg.norm(part) for part in parts], color=colours, width=0.7)
    lengths.set(xlabel="part", ylabel="Euclidean norm")
    lengths.set_title("Their size", loc="left", fontweight="bold")
    for axes in (values, lengths):
        axes.grid(False, axis="x")
    elements.small_print(figure, 0, 1.8, note, 2.0)
    return figure


def training(
    rankings: list[Ranking], course: charts.Panel, row: int, note: str, frames: list[Frame] | None = None
) -> Figure:
    """Draw each tracker's candidates with their scores and overlaps, and below, the overlap over time."""
    figure, top = elements.blank(), 0.0
    for column, ranking in enumerate(rankings):
        left, top = column * 3.6, 0.0
        if frames:
            height = min(1.47 * frames[0].shape[0] / frames[0].shape[1], 1.5)
            shown = {"highest score": ranking.first, "highest overlap": ranking.truest}
            for place, (caption, shapes) in enumerate(shown.items()):
                scene = Scene(caption, [shapes], ranking.truest.box)
                strips.show(figure, (left + place * 1.53, 0, 1.47, height), scene, frames[0])
            top = height + 0.15
        figure.text(left, 0.06, ranking.title, fontsize=8.5, fontweight="bold")
        scores, overlaps = (elements.place(figure, left, top + down, 3, 0.8) for down in (0, 0.92))
        _ranks(scores, overlaps, ranking)
        overlaps.set_ylim(np.floor(10 * min(0.9, *(own.overlaps.min() for own in rankings))) / 10, 1)
    axes = elements.place(figure, 0, top + 2.45, 3.6 * len(rankings) - 0.6, 1.1)
    charts.time_panel(axes, course, "overlap", 0.95)
    axes.axvline(row + 1, color="black", linewidth=0.6, linestyle=":")
    entries = [(line.style, line.style.label) for line in course.lines]
    elements.legend(figure, entries, elements.WIDTH, "upper center", (3.3, -top - 3.9))
    elements.small_print(figure, 0, top + 4.1, note, elements.WIDTH)
    return figure


def _ranks(scores: Axes, overlaps: Axes, ranking: Ranking) -> None:
    ranks, colour = np.arange(1, len(ranking.scores) + 1), ranking.first.style.colour
    truest = int(ranking.overlaps.argmax())
    for axes, values in ((scores, ranking.scores), (overlaps, ranking.overlaps)):
        axes.plot(ranks, values, "o", color=colour, markersize=1.8, clip_on=False)
        axes.plot(ranks[truest], values[truest], "o", ms=6, mfc="none", mec="black", mew=0.8, clip_on=False)
        axes.set_xlim(-1, len(ranks) + 2)
    scores.set_ylabel("score")
    scores.tick_params(labelbottom=False)
    scores.ticklabel_format(axis="y", useOffset=False)
    overlaps.set_ylabel("overlap")
    overlaps.set_xlabel(f"rank by score; ringed: the highest overlap, at rank {truest + 1}")
