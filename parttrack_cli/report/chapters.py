"""Decides what a section's part of the report holds, and in which order. paper/ has the paper's."""

from functools import cached_property, partial

import numpy as np

from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.files import safe_name
from parttrack_cli.report.document import PICTURES, Plot, Table
from parttrack_cli.report.figures import plots, strips
from parttrack_cli.report.figures.layers import Layer, Scene, evenly
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.summary import Summary
from parttrack_cli.report.tables import scores

PICTURED = 6  # The trackers on one frame. More boxes would hide the target.
STRIP = 4  # The frames of a sequence in a figure, and the sequences in a figure of masks.


class Chapter:
    """One section's part of the report. `stored` has all its trackers, and `section` those that are shown."""

    title = ""  # Its heading on the page, if that is not the benchmark's name.

    def __init__(self, stored: Section, presentation: Presentation) -> None:
        self.stored, self.presentation = stored, presentation
        self.labels = list(stored.versions) if presentation.trackers else self.usual_labels()
        current = [label for label in self.labels if presentation.trackers or label not in stored.earlier]
        self.summary = Summary(stored, current, presentation)
        self.section = self.summary.section

    def usual_labels(self) -> list[str]:
        """List the trackers that it shows unless the user chooses, with all their versions."""
        return list(self.stored.versions)

    @cached_property
    def contents(self) -> list[Table | Plot]:
        """List its tables and figures. A test set has none, as there is nothing to score."""
        return self.items() if len(self.section.unscored) < len(self.section.records) else []

    def items(self) -> list[Table | Plot]:
        summary, headline, items = self.summary, self.section.rules.headline, self.overview()
        keys = list(self.section.records)[:STRIP] if self.section.protocol == "ope" else []
        if any(layer.masks for key in keys for layer in self.layers(key)):
            items.append(self.strip(f"{summary.folder}/masks", "Masks", keys))
        if self.section.attributes and summary.totals:
            items += [*plots.by_attribute(summary), *map(partial(scores.by_attribute, summary), headline)]
        return items + [scores.by_sequence(summary, measure) for measure in headline]

    def overview(self) -> list[Table | Plot]:
        # Only the first table shows the earlier versions too, which would crowd the others.
        history = self.summary
        if self.stored.earlier:
            history = Summary(self.stored, self.labels, self.presentation)
        if not history.totals:
            return []
        return [scores.overall(history), *plots.overview(self.summary), *scores.differences(self.summary)]

    def strip(self, name: str, title: str, keys: list[str]) -> Plot:
        """Make a figure with a row of evenly spaced frames for each sequence."""
        rows, stills, labels = [], [], []
        for key in keys:
            source, layers, labels = self.section.records[key], self.layers(key), self.pictured(key)
            shown = evenly(STRIP, np.arange(len(source.annotation.truth)))
            rows.append(Scene.row(layers, shown, self.summary.marked(labels, key)))
            stills += [(source, row) for row in shown]
        caption = "Evenly spaced frames. The first tracker's parts are numbered, and its mask is tinted."
        draw = partial(strips.draw, rows, self.summary.small_print(labels, keys))
        return Plot(f"{PICTURES}/{name}", title, caption, draw, stills)

    def aligned(self, key: str) -> list[str]:
        """List the trackers whose rows are the sequence's frames. Imported boxes may start earlier."""
        rows, runs = len(self.section.records[key].annotation.truth), self.section.runs
        labels = (label for label in self.summary.foremost if (label, key) in runs)
        return [label for label in labels if len(runs[label, key][0].record.annotation.truth) == rows]

    def pictured(self, key: str) -> list[str]:
        """List the trackers to draw on a sequence's frames, the most wanted first."""
        return self.aligned(key)[:PICTURED]

    def layers(self, key: str) -> list[Layer]:
        """Return the truth if it is masks, and each pictured tracker's first run."""
        annotation = self.section.records[key].annotation
        layers = [Layer.of_truth(annotation)] if annotation.masks else []
        for place, label in enumerate(self.pictured(key)):
            run = self.section.runs[label, key][0].load()
            layers.append(Layer.of(self.summary.styles[label], run, with_parts=not place))
        return layers

    def picture_name(self, kind: str, source: SequenceRecord) -> str:
        """Say where a sequence's "videos" or "failures" go, without the suffix."""
        return "/".join([PICTURES, self.summary.folder, kind, *map(safe_name, source.key.split("/", 1))])
