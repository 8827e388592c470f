"""Decides what a section's part of the report holds, and in which order. paper/ has the paper's."""

from dataclasses import dataclass
from functools import cached_property

from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.files import safe_name
from parttrack_cli.report.document import PICTURES, Plot, Table, folder_of
from parttrack_cli.report.figures import plots
from parttrack_cli.report.figures.annotated_frames import Track
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.summary import Summary
from parttrack_cli.report.tables import scores

CAST = 6  # trackers on one frame; more boxes would hide the target


@dataclass(frozen=True)
class Chapter:
    """One section's part of the report. `stored` has all its trackers, and `section` those that are shown."""

    stored: Section
    presentation: Presentation

    @cached_property
    def summary(self) -> Summary:
        return self._summary([label for label in self.labels if label not in self.stored.earlier])

    def _summary(self, labels: list[str]) -> Summary:
        return Summary.of(
            self.stored, self.stored.versions if self.presentation.trackers else labels, self.presentation
        )

    @property
    def labels(self) -> list[str]:
        """The trackers of its main tables, unless the user chooses, with all their versions."""
        return list(self.stored.versions)

    @property
    def section(self) -> Section:
        return self.summary.section

    title = ""  # Its heading, if that is not the benchmark's name.

    @property
    def folder(self) -> str:
        return folder_of(self.section)

    @cached_property
    def contents(self) -> list[Table | Plot]:
        """Its tables and figures. A test set has none, as there is nothing to score."""
        return self.items() if len(self.section.unscored) < len(self.section.sources) else []

    def items(self) -> list[Table | Plot]:
        kinds = [scores.by_attribute] if self.section.attributes and self.summary.totals else []
        tables = [
            kind(self.summary, measure)
            for kind in (*kinds, scores.by_sequence)
            for measure in self.section.rules.headline
        ]
        return [*self.overview(), *tables]

    def overview(self) -> list[Table | Plot]:
        # The first table alone shows the earlier versions too, which would crowd the others.
        history = self._summary(self.labels) if self.stored.earlier else self.summary
        return (
            [scores.overall(history), *plots.overview(self.summary), *scores.differences(self.summary)]
            if history.totals
            else []
        )

    def aligned(self, key: str) -> list[str]:
        """The trackers whose rows are the sequence's frames, the foremost first. Imported boxes may start
        earlier, as on Tiger1."""
        rows, cells = len(self.section.sources[key].annotation.truth), self.section.cells_on(key)
        labels = (label for label in self.summary.foremost() if label in cells)
        return [label for label in labels if len(cells[label].scored[0].source.annotation.truth) == rows]

    def cast(self, key: str) -> list[str]:
        """The trackers to draw on a sequence's frames, the most wanted first."""
        return self.aligned(key)

    def tracks(self, key: str) -> list[Track]:
        """Of the first run of each of the cast. Only the first tracker's parts are shown."""
        cells = self.section.cells
        return [
            Track.of(self.summary.pens[label], cells[label, key].scored[0].load(), with_parts=not place)
            for place, label in enumerate(self.cast(key)[:CAST])
        ]

    def picture_name(self, kind: str, source: SequenceRecord) -> str:
        """Where a sequence's "videos" or "failures" go, without the suffix."""
        return "/".join([PICTURES, self.folder, kind, *map(safe_name, source.key.split("/", 1))])
