"""The chapter of the paper's sequences: its tables and figures, before those that every section gets."""

from dataclasses import replace

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.report.chapters import Chapter
from parttrack_cli.report.document import PICTURES, Plot, Table
from parttrack_cli.report.paper import ablations, comparison, tables
from parttrack_cli.report.paper.figures import PaperFigures
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.summary import Summary
from parttrack_cli.report.tables import scores

_PICTURED = ("parttrack", "struck", "ct", "mil", "frag", "vtd")  # in the paper's own pictures


class PaperChapter(Chapter):
    """The side experiments, and the comparison with the printed figures, ignore the user's choices."""

    title = "Yao et al. (CVPR 2013), rebuilt from our runs"

    @property
    def labels(self) -> list[str]:
        """The paper's trackers first. Variants that ran only for a side experiment are left out."""
        versions, places = (
            self.stored.versions,
            {label: place for place, label in enumerate(published.columns())},
        )
        labels = [label for label in versions if not self.stored.rows(label).side] or versions
        return sorted(labels, key=lambda label: places.get(versions[label].label, len(places)))

    def items(self) -> list[Table | Plot]:
        summary, section, figures = self.summary, self.section, PaperFigures(self.summary)
        # The paper's figures know a tracker by its bare name, which here is its latest version with a mean.
        latest = self.stored.only({label: self.stored.versions[label].label for label in self.stored.latest})
        side = replace(
            Summary.of(latest, latest.trackers, Presentation()),
            older=latest.versions.keys() - self.stored.latest,
        )
        labels, keys = (
            list(section.versions),
            [key for key in tables.THIRTEEN.values() if key in section.sources],
        )
        others = [measure for measure in section.rules.headline if measure not in tables.MEASURES]
        return [
            *(tables.main_table(summary, measure) for measure in tables.MEASURES),
            tables.challenges(summary),
            *comparison.tables(side),
            figures.over_time("fig16_centre_error", "Supplement, Fig. 16", "centre_error", labels, keys),
            figures.over_time("fig17_overlap", "Supplement, Fig. 17", "overlap", labels, keys),
            *figures.strips(self.tracks),
            *ablations.items(side),
            *self.overview(),
            *(replace(scores.by_sequence(summary, one), folded=bool(section.totals)) for one in others),
        ]

    def cast(self, key: str) -> list[str]:
        first = [*map(self.presentation.name, (*self.presentation.highlighted, *_PICTURED))]
        labels = self.aligned(key)
        return (
            labels
            if self.presentation.trackers
            else sorted(labels, key=lambda label: (*first, label).index(label))
        )

    def picture_name(self, kind: str, source: SequenceRecord) -> str:
        return f"{PICTURES}/{kind}/{source.alias}"
