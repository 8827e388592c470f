"""The paper's figures, from our runs. Each is made when its runs exist."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import msgspec
import numpy as np

from parttrack_cli.evaluation import metrics
from parttrack_cli.evaluation.measures import series
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import Run, Snapshot
from parttrack_cli.evaluation.wording import sentences, some
from parttrack_cli.geometry import overlap
from parttrack_cli.report.document import PICTURES, STAND_IN, TUNED, Plot, Still
from parttrack_cli.report.figures import annotated_frames, charts
from parttrack_cli.report.figures.annotated_frames import Mark, Scene, Track
from parttrack_cli.report.paper import tracker_internals
from parttrack_cli.report.paper.tables import MEASURES, THIRTEEN
from parttrack_cli.report.summary import Summary

POINTS = 300  # of a line over time, at most
SMOOTHING = 0.04  # of a sequence's length; without it, a crowd of lines is one scribble
STRIP = 4  # frames across
_FIG1 = ("board", "fskater", "faceocc2")
TRAINING = {"parttrack-pegasos": "One stage (latent Pegasos)", "parttrack": "Two stages"}


@dataclass(frozen=True)
class PaperFigures:
    """`labels` are trackers, `keys` are sequences, and a `name` is a file's, without its suffix."""

    summary: Summary

    @property
    def section(self) -> Section:
        return self.summary.section

    def over_time(self, name: str, title: str, measure: str, labels: list[str], keys: list[str]) -> Plot:
        smoothing = SMOOTHING if len(labels) > charts.CROWD else 0
        note = sentences(
            f"Running means over {smoothing:.0%} of each sequence." if smoothing else "",
            "The error axis has a square-root scale." if measure == "centre_error" else "",
            self._note(labels, keys),
        )
        panels = [self._panel(measure, labels, key, smoothing) for key in keys]
        draw = partial(charts.over_time, panels, measure, note)
        return Plot(name, f"{title}: {MEASURES[measure][1]}", "", draw)

    def strips(self, tracks_on: Callable[[str], list[Track]]) -> list[Plot]:
        """Fig. 1, and the supplement's Figs. 3 to 15."""

        def plot(name: str, title: str, keys: list[str]) -> Plot:
            rows, stills = [], []
            for key in keys:
                source, tracks = self.section.sources[key], tracks_on(key)
                picks = annotated_frames.evenly(STRIP, np.arange(len(source.annotation.truth)))
                rows.append([Scene(f"#{row + 1}", [track.at(row) for track in tracks]) for row in picks])
                labels = [track.pen.label for track in tracks]
                rows[-1][0] = rows[-1][0]._replace(caption=f"{self._name(labels, key)} #{picks[0] + 1}")
                stills += [Still(source, row) for row in picks]
            caption = "Evenly spaced frames. The small numbered boxes are the first tracker's parts."
            draw = partial(annotated_frames.strips, rows, self._note(labels, keys))
            return Plot(f"{PICTURES}/{name}", title, caption, draw, stills, folded=True)

        found = {name: key for name, key in THIRTEEN.items() if key in self.section.sources}
        plots = [plot(f"strip_{name}", f"Frames of {name}", [key]) for name, key in found.items()]
        if chosen := [name for name in _FIG1 if name in found]:
            title, keys = f"Fig. 1: frames of {', '.join(chosen)}", [found[name] for name in chosen]
            plots.insert(0, replace(plot("fig1_frames", title, keys), folded=False))
        return plots

    def first_parts(self, labels: list[str], keys: list[str]) -> Plot:
        """The left of Fig. 5. A stored run has part boxes from its second frame on."""
        scenery, stills = [], []
        for key, label in product(keys, labels):
            source, run = self.section.sources[key], self.section.cells[label, key].scored[0].load()
            marks = [Track.of(self.summary.pens[label], run, with_parts=True).at(1)]
            first = source.annotation.truth[0] - source.annotation.corner
            scenery.append(Scene(self._name(labels, key), marks, first))
            stills.append(Still(source, 1))
        draw = partial(annotated_frames.strips, [scenery], self._note(labels, keys))
        title, caption = "Fig. 5: automatic and model-labelled parts", "The parts in the second frame."
        return Plot(f"{PICTURES}/fig5_initialisation", title, caption, draw, stills)

    def weights(self) -> list[Plot]:
        run = self._first_run("parttrack", "faceocc2")
        parts = (
            [one for name, one in run.snapshot.weights.items() if name[0] == "u"]
            if run and run.snapshot
            else []
        )
        if not (run and run.snapshot and parts):
            return []
        row, about = run.snapshot.row, (["parttrack"], run.source.key)
        mark = Track.of(self.summary.pens["parttrack"], run, with_parts=True).at(row)
        title, note = f"{self._name(*about)}, frame {row + 1}", self._note(about[0], [about[1]])
        caption = (
            "The paper finds smaller weights for the occluded parts, 3 and 4, than for parts 1 and 2. "
            f"Ours have the norms {', '.join(f'{np.linalg.norm(part):.2f}' for part in parts)}."
        )
        draw = partial(tracker_internals.weights, title, mark, parts, note)
        plot = Plot("fig2_weights", "Fig. 2: the parts' weights under occlusion", caption, draw)
        return _with_picture(plot, Still(run.source, row))

    def training(self) -> list[Plot]:
        runs = [self._first_run(label, "david") for label in TRAINING]
        looks = [(run, run.snapshot) for run in runs if run and run.snapshot]
        if len(looks) < len(TRAINING):
            return []
        source, row = looks[0][0].source, looks[0][1].row
        course = self._panel("overlap", list(TRAINING), source.key)
        rankings, note = [self._ranking(*look) for look in looks], self._note(list(TRAINING), [source.key])
        caption = (
            f"Above, the highest-scoring candidates in frame {row + 1} of david, and their overlap with "
            "the truth, which is interpolated between labelled frames. Below, the whole sequence."
        )
        draw = partial(tracker_internals.training, rankings, course, row, note)
        plot = Plot("fig3_training", "Fig. 3: one-stage against two-stage training", caption, draw)
        return _with_picture(plot, Still(source, row))

    def _note(self, labels: list[str], keys: list[str]) -> str:
        """What every figure says of its sequences."""
        tuned = [label for label in labels if set(keys) & set(self.section.tuned.get(label, ()))]
        return sentences(
            f"{len(keys)} of the paper's {len(THIRTEEN)} sequences.",
            f"{STAND_IN} A stand-in." if any(self.section.sources[key].stand_in for key in keys) else "",
            f"{TUNED} Used to tune {some(tuned, 3)}." if tuned else "",
        )

    def _name(self, labels: list[str], key: str) -> str:
        tuned = any(key in self.section.tuned.get(label, ()) for label in labels)
        return str(self.summary.sequences[key]._replace(tuned=tuned))

    def _ranking(self, run: Run, snapshot: Snapshot) -> tracker_internals.Ranking:
        label = run.setup.label
        truth = annotated_frames.interpolated(run.source.annotation.truth)[snapshot.row]
        overlaps = overlap(snapshot.boxes[:, 0], truth)
        first, truest = snapshot.boxes[[0, int(overlaps.argmax())]] - run.source.annotation.corner
        marks = (Mark(self.summary.pens[label], boxes[0], boxes[1:]) for boxes in (first, truest))
        title = f"{TRAINING[label]}: success rate {self.section.mean(label, [run.source.key], 'success'):.2f}"
        return tracker_internals.Ranking(title, snapshot.scores, overlaps, *marks)

    def _first_run(self, label: str, name: str) -> Run | None:
        if not (cell := self.section.cells.get((label, key := THIRTEEN[name]))):
            return None
        # The run may have been made under another of the sequence's names.
        return msgspec.structs.replace(cell.scored[0].load(), source=self.section.sources[key])

    def _panel(self, measure: str, labels: list[str], key: str, smoothing: float = 0) -> charts.Panel:
        source, lines = self.section.sources[key], []
        length = len(source.annotation.truth)
        for label in labels:
            if cell := self.section.cells.get((label, key)):
                scored = [metrics.frame_scores(run) for run in cell.runs]
                frames, values = series.trace(scored, measure, length, math.ceil(length / POINTS))
                frames, values = frames[frames > 0], values[frames > 0]
                smooth = series.running_mean(frames, values, smoothing * length)
                lines.append(charts.Line(self.summary.pens[label], frames, smooth))
        return charts.Panel(self._name(labels, key), length, lines)


def _with_picture(plot: Plot, still: Still) -> list[Plot]:
    title = f"{plot.title}, with the frame"
    return [plot, replace(plot, name=f"{PICTURES}/{plot.name}", title=title, stills=[still], folded=True)]
