"""The paper's figures, from our runs. `names` says what the legend calls each tracker."""

import math
from dataclasses import replace
from functools import partial
from itertools import cycle, product
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.store.records import Run, SequenceRecord
from parttrack_cli.evaluation.wording import sentences
from parttrack_cli.geometry import Floats, Frame, overlap
from parttrack_cli.paper.published import ONE_STAGE, THIRTEEN, TRACKER
from parttrack_cli.paper.tables import MEASURES
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.figures import charts, elements, strips
from parttrack_cli.report.figures.layers import Layer, Scene, Shapes, interpolated
from parttrack_cli.report.figures.styles import COLOURS
from parttrack_cli.report.renderer import PICTURES, Plot

MOST_POINTS = 300  # A line over time has no more.
SMOOTHING = 0.04  # A crowd of lines is averaged over this share of a sequence, or it would be one scribble.


def over_time(
    chapter: Chapter, names: dict[str, str], ids: list[str], name: str, title: str, measure: str
) -> Plot:
    """Plot a measure frame by frame, with a panel for each sequence."""
    smoothing = SMOOTHING if len(names) > charts.CROWD else 0
    note = sentences(
        f"Running means over {smoothing:.0%} of each sequence." if smoothing else "",
        "The error axis has a square-root scale." if measure == "centre_error" else "",
        chapter.small_print(names, ids),
    )
    panels = [_panel(chapter, names, sequence, measure, smoothing) for sequence in ids]
    draw = partial(charts.over_time, panels, measure, note)
    return Plot(name, f"{title}: {MEASURES[measure]}", "", draw)


def _panel(
    chapter: Chapter, names: dict[str, str], sequence: str, measure: str, smoothing: float
) -> charts.Panel:
    length, lines = chapter.length(sequence), []
    for tracker in filter(chapter.section.cells_on(sequence).get, names):
        scored = [metrics.frame_scores(run) for run in chapter.section.load(tracker, sequence)]
        frames, values = metrics.trace(scored, measure, length, math.ceil(length / MOST_POINTS))
        frames, values = frames[frames > 0], values[frames > 0]
        smooth = metrics.running_mean(frames, values, smoothing * length)
        lines.append(charts.Line(chapter.styles[tracker]._replace(name=names[tracker]), frames, smooth))
    return charts.Panel(chapter.marked(names, sequence), length, lines)


def first_parts(chapter: Chapter, names: dict[str, str], ids: list[str]) -> Plot:
    """Make the left of Fig. 5. A stored run has part boxes from its second frame on."""
    scenes, stills = [], []
    for sequence, tracker in product(ids, names):
        record, run = chapter.section.records[sequence], chapter.section.runs[tracker, sequence][0].load()
        shapes = Layer.of(chapter.styles[tracker]._replace(name=names[tracker]), run, with_parts=True).at(1)
        first_box = record.annotation.truth[0] - record.annotation.corner
        scenes.append(Scene(chapter.marked(names, sequence), [shapes], around=first_box))
        stills.append((record, 1))
    draw = partial(strips.draw, [scenes], chapter.small_print(names, ids))
    title, caption = "Fig. 5: automatic and model-labelled parts", "The parts in the second frame."
    return Plot(f"{PICTURES}/fig5_initialisation", title, caption, draw, stills)


def weights(chapter: Chapter) -> list[Plot]:
    """Make Fig. 2, if its run exists."""
    sequence = THIRTEEN["faceocc2"]
    run = _first_run(chapter, TRACKER, sequence)
    if not (run and run.snapshot and "u1" in run.snapshot.weights):
        return []
    row = run.snapshot.row
    parts = {name: part for name, part in run.snapshot.weights.items() if name.startswith("u")}
    shapes = Layer.of(chapter.styles[TRACKER], run, with_parts=True).at(row)
    caption = (
        "The paper finds smaller weights for the occluded parts, 3 and 4, than for parts 1 and 2. "
        f"Ours have the norms {', '.join(f'{np.linalg.norm(part):.2f}' for part in parts.values())}."
    )
    title = f"{chapter.marked([TRACKER], sequence)}, frame {row + 1}"
    draw = partial(draw_weights, title, shapes, parts, chapter.small_print([TRACKER], [sequence]))
    plot = Plot("fig2_weights", "Fig. 2: the parts' weights under occlusion", caption, draw)
    return _also_with_frame(plot, chapter.section.records[sequence], row)


def draw_weights(
    title: str, shapes: Shapes, parts: dict[str, Floats], note: str, frames: list[Frame] | None = None
) -> Figure:
    """Draw the tracker's boxes, each part's appearance weights, and their lengths."""
    figure, colours = elements.blank(), COLOURS[1:5]
    scene = Scene("", [shapes], around=shapes.box)
    strips.show(figure, (0, 0, 1.85, 1.6), scene, frames[0] if frames else None, colours)
    figure.text(0, 3 / 72, title, fontsize=8.5, fontweight="bold")
    values = elements.add_axes(figure, 2.35, 0, 3, 1.6)
    lengths = elements.add_axes(figure, 5.85, 0, 1.15, 1.6)
    start, middles = 0, []
    for (name, part), colour in zip(parts.items(), cycle(colours)):
        values.vlines(start + np.arange(len(part)), 0, part, color=colour, linewidth=0.35)
        lengths.bar(name, np.linalg.norm(part), color=colour, width=0.7)
        middles.append(start + len(part) / 2)
        start += len(part) + 12  # A gap sets the parts apart.
    values.set_xticks(middles, parts)
    values.set(title="Appearance weights", xlabel="features, part by part", ylabel="weight", xmargin=0.02)
    lengths.set(title="Their size", xlabel="part", ylabel="Euclidean norm")
    for axes in (values, lengths):
        axes.grid(False, axis="x")
    elements.small_print(figure, 0, 1.8, note, 2.0)
    return figure


class Ranking(NamedTuple):
    """One tracker's best candidates in one frame, by falling score."""

    title: str
    scores: Floats
    overlaps: Floats  # These are with the truth.
    candidates: Layer  # It has a row for each candidate.


def training(chapter: Chapter) -> list[Plot]:
    """Make Fig. 3, if its runs exist."""
    names = {ONE_STAGE: "One stage (latent Pegasos)", TRACKER: "Two stages"}
    sequence, rankings = THIRTEEN["david"], []
    for tracker, name in names.items():
        run = _first_run(chapter, tracker, sequence)
        if not (run and run.snapshot):
            return []
        row, annotation = run.snapshot.row, run.source.annotation
        overlaps = overlap(run.snapshot.boxes[:, 0], interpolated(annotation.truth)[row])
        candidates = Layer(chapter.styles[tracker], run.snapshot.boxes - annotation.corner)
        title = f"{name}: success rate {chapter.section.mean(tracker, [sequence], 'success'):.2f}"
        rankings.append(Ranking(title, run.snapshot.scores, overlaps, candidates))
    caption = (
        f"Above, the highest-scoring candidates in frame {row + 1} of david, and their overlap with "
        "the truth, which is interpolated between labelled frames. Below, the whole sequence."
    )
    course, note = _panel(chapter, names, sequence, "overlap", 0), chapter.small_print(names, [sequence])
    draw = partial(draw_training, rankings, course, row, note)
    plot = Plot("fig3_training", "Fig. 3: one-stage against two-stage training", caption, draw)
    return _also_with_frame(plot, chapter.section.records[sequence], row)


def draw_training(
    rankings: list[Ranking], course: charts.Panel, row: int, note: str, frames: list[Frame] | None = None
) -> Figure:
    """Draw each tracker's candidates with their scores and overlaps, and below, the overlap over time."""
    figure = elements.blank()
    top = min(1.47 * frames[0].shape[0] / frames[0].shape[1], 1.5) + 0.15 if frames else 0
    lowest = min(0.9, *(ranking.overlaps.min() for ranking in rankings))
    for left, ranking in zip((0, 3.6), rankings, strict=True):
        figure.text(left, 0.06, ranking.title, fontsize=8.5, fontweight="bold")
        ranks, truest = np.arange(1, len(ranking.scores) + 1), int(ranking.overlaps.argmax())
        for shift, caption, index in ((0, "highest score", 0), (1.53, "highest overlap", truest)):
            scene = Scene(caption, [ranking.candidates.at(index)], around=ranking.candidates.at(truest).box)
            if frames:
                strips.show(figure, (left + shift, 0, 1.47, top - 0.15), scene, frames[0])
        scores, overlaps = (elements.add_axes(figure, left, top + down, 3, 0.8) for down in (0, 0.92))
        for axes, values in ((scores, ranking.scores), (overlaps, ranking.overlaps)):
            axes.plot(ranks, values, "o", color=ranking.candidates.style.colour, ms=1.8, clip_on=False)
            axes.plot(truest + 1, values[truest], "o", ms=6, mfc="none", mec="black", mew=0.8, clip_on=False)
            axes.set_xlim(-1, len(ranks) + 2)
        scores.set_ylabel("score")
        scores.tick_params(labelbottom=False)
        scores.ticklabel_format(axis="y", useOffset=False)
        overlaps.set(ylabel="overlap", ylim=(np.floor(10 * lowest) / 10, 1))
        overlaps.set_xlabel(f"rank by score; ringed: the highest overlap, at rank {truest + 1}")
    axes = elements.add_axes(figure, 0, top + 2.45, 6.6, 1.1)
    charts.time_panel(axes, course, "overlap", 0.95)
    axes.axvline(row + 1, color="black", linewidth=0.6, linestyle=":")
    styles = [line.style for line in course.lines]
    elements.legend(figure, styles, elements.WIDTH, "upper center", (3.3, -top - 3.9))
    elements.small_print(figure, 0, top + 4.1, note, elements.WIDTH)
    return figure


def _first_run(chapter: Chapter, tracker: str, sequence: str) -> Run | None:
    runs = chapter.section.runs.get((tracker, sequence))
    return runs[0].load() if runs else None


def _also_with_frame(plot: Plot, record: SequenceRecord, row: int) -> list[Plot]:
    """Add a second version under pictures/, since the first must be free to publish."""
    name, title = f"{PICTURES}/{plot.name}", f"{plot.title}, with the frame"
    return [plot, replace(plot, name=name, title=title, stills=[(record, row)], folded=True)]
