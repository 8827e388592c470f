"""The chapter of the paper's sequences: its tables and figures, before those that every section gets."""

from dataclasses import replace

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

    @property
    def labels(self) -> list[str]:
        return tables.main_trackers(self.stored)

    @property
    def title(self) -> str:
        return "Yao et al. (CVPR 2013), rebuilt from our runs"

    def items(self) -> list[Table | Plot]:
        summary, section = self.summary, self.section
        main = PaperFigures(summary)
        side = PaperFigures(self._latest())
        labels = list(section.versions)
        keys = [key for key in tables.thirteen().values() if key in section.sources]
        others = [measure for measure in section.rules.headline if measure not in tables.MEASURES]
        return [
            *(tables.main_table(summary, labels, measure) for measure in tables.MEASURES),
            tables.challenges(summary, labels),
            *comparison.tables(side.summary),
            main.over_time("fig16_centre_error", "Supplement, Fig. 16", "centre_error", labels, keys),
            main.over_time("fig17_overlap", "Supplement, Fig. 17", "overlap", labels, keys),
            *main.strips(self.tracks),
            *ablations.parts(side),
            *ablations.initialisation(side),
            *ablations.training(side),
            *side.weights(),
            *self.overview(),
            *(replace(scores.by_sequence(summary, one), folded=bool(section.totals)) for one in others),
        ]

    def _latest(self) -> Summary:
        """Each tracker's latest version with a mean, under the bare name by which the paper's figures know it."""
        stored = self.stored
        order = sorted(
            stored.trackers, key=lambda label: (label in stored.complete, stored.versions[label].finished)
        )
        latest = stored.only(
            {label: bare for bare, label in {stored.versions[label].label: label for label in order}.items()}
        )
        return Summary.of(latest, latest.trackers, Presentation())

    def cast(self, key: str) -> list[str]:
        if self.presentation.trackers:
            return super().cast(key)
        first = [*map(self.presentation.name, (*self.presentation.highlighted, *_PICTURED))]
        return sorted(super().cast(key), key=lambda label: (*first, label).index(label))

    def picture_name(self, kind: str, source: SequenceRecord) -> str:
        return f"{PICTURES}/{kind}/{source.alias}"
