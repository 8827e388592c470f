"""The paper's figures, from our runs. `labels` are trackers, and `keys` are sequences."""

import math
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.store.records import Run, SequenceRecord
from parttrack_cli.evaluation.wording import sentences
from parttrack_cli.geometry import overlap
from parttrack_cli.paper import tracker_internals
from parttrack_cli.paper.published import TRACKER
from parttrack_cli.paper.tables import MEASURES, THIRTEEN
from parttrack_cli.report.document import PICTURES, Plot
from parttrack_cli.report.figures import charts, strips
from parttrack_cli.report.figures.layers import Layer, Scene, Shapes, interpolated
from parttrack_cli.report.summary import Summary

POINTS = 300  # The most points of a line over time.
SMOOTHING = 0.04  # A share of a sequence's length. Without it, a crowd of lines is one scribble.
TRAINING = {"parttrack-pegasos": "One stage (latent Pegasos)", TRACKER: "Two stages"}


def over_time(
    summary: Summary, name: str, title: str, measure: str, labels: list[str] | dict[str, str], keys: list[str]
) -> Plot:
    """Plot a measure frame by frame. If `labels` is a dict, its values stand in the legend."""
    names = labels if isinstance(labels, dict) else {label: label for label in labels}
    smoothing = SMOOTHING if len(labels) > charts.CROWD else 0
    note = sentences(
        f"Running means over {smoothing:.0%} of each sequence." if smoothing else "",
        "The error axis has a square-root scale." if measure == "centre_error" else "",
        summary.small_print(labels, keys),
    )
    panels = [_panel(summary, measure, names, key, smoothing) for key in keys]
    draw = partial(charts.over_time, panels, measure, note)
    return Plot(name, f"{title}: {MEASURES[measure].title}", "", draw)


def first_parts(summary: Summary, names: dict[str, str], keys: list[str]) -> Plot:
    """Show the left of Fig. 5. A stored run has part boxes from its second frame on."""
    scenes, stills = [], []
    for key, label in product(keys, names):
        source, run = summary.section.records[key], summary.section.runs[label, key][0].load()
        shapes = Layer.of(summary.styles[label]._replace(label=names[label]), run, with_parts=True).at(1)
        first = source.annotation.truth[0] - source.annotation.corner
        scenes.append(Scene(summary.marked(names, key), [shapes], first))
        stills.append((source, 1))
    draw = partial(strips.draw, [scenes], summary.small_print(names, keys))
    title, caption = "Fig. 5: automatic and model-labelled parts", "The parts in the second frame."
    return Plot(f"{PICTURES}/fig5_initialisation", title, caption, draw, stills)


def weights(summary: Summary) -> list[Plot]:
    """Make Fig. 2, if its run exists."""
    key = THIRTEEN["faceocc2"]
    run = _first_run(summary, TRACKER, key)
    if not (run and run.snapshot and "u1" in run.snapshot.weights):
        return []
    row, parts = run.snapshot.row, [part for name, part in run.snapshot.weights.items() if name[0] == "u"]
    shapes = Layer.of(summary.styles[TRACKER], run, with_parts=True).at(row)
    title, note = f"{summary.marked([TRACKER], key)}, frame {row + 1}", summary.small_print([TRACKER], [key])
    caption = (
        "The paper finds smaller weights for the occluded parts, 3 and 4, than for parts 1 and 2. "
        f"Ours have the norms {', '.join(f'{np.linalg.norm(part):.2f}' for part in parts)}."
    )
    draw = partial(tracker_internals.weights, title, shapes, parts, note)
    plot = Plot("fig2_weights", "Fig. 2: the parts' weights under occlusion", caption, draw)
    return _with_picture(plot, summary.section.records[key], row)


def training(summary: Summary) -> list[Plot]:
    """Make Fig. 3, if its runs exist."""
    key, rankings = THIRTEEN["david"], []
    for label, text in TRAINING.items():
        run = _first_run(summary, label, key)
        if not (run and run.snapshot):
            return []
        snapshot, annotation = run.snapshot, run.source.annotation
        overlaps = overlap(snapshot.boxes[:, 0], interpolated(annotation.truth)[snapshot.row])
        best = snapshot.boxes[[0, int(overlaps.argmax())]] - annotation.corner
        shapes = (Shapes(summary.styles[label], boxes[0], boxes[1:]) for boxes in best)
        title = f"{text}: success rate {summary.section.mean(label, [key], 'success'):.2f}"
        rankings.append(tracker_internals.Ranking(title, snapshot.scores, overlaps, *shapes))
    caption = (
        f"Above, the highest-scoring candidates in frame {snapshot.row + 1} of david, and their overlap with "
        "the truth, which is interpolated between labelled frames. Below, the whole sequence."
    )
    course, note = _panel(summary, "overlap", TRAINING, key, 0), summary.small_print(TRAINING, [key])
    draw = partial(tracker_internals.training, rankings, course, snapshot.row, note)
    plot = Plot("fig3_training", "Fig. 3: one-stage against two-stage training", caption, draw)
    return _with_picture(plot, summary.section.records[key], snapshot.row)


def _first_run(summary: Summary, label: str, key: str) -> Run | None:
    cell = summary.section.runs.get((label, key))
    return cell[0].load() if cell else None


def _panel(summary: Summary, measure: str, names: dict[str, str], key: str, smoothing: float) -> charts.Panel:
    length = len(summary.section.records[key].annotation.truth)
    cells, lines = summary.section.cells_on(key), []
    for label in filter(cells.get, names):
        scored = [metrics.frame_scores(run) for run in summary.section.load(label, key)]
        frames, values = metrics.trace(scored, measure, length, math.ceil(length / POINTS))
        frames, values = frames[frames > 0], values[frames > 0]
        smooth = metrics.running_mean(frames, values, smoothing * length)
        lines.append(charts.Line(summary.styles[label]._replace(label=names[label]), frames, smooth))
    return charts.Panel(summary.marked(names, key), length, lines)


def _with_picture(plot: Plot, source: SequenceRecord, row: int) -> list[Plot]:
    name, title = f"{PICTURES}/{plot.name}", f"{plot.title}, with the frame"
    return [plot, replace(plot, name=name, title=title, stills=[(source, row)], folded=True)]
