"""The chapter of the paper's sequences: its tables and figures, before those that every section gets."""

from dataclasses import replace

from parttrack_cli.evaluation.records import SequenceRecord
from parttrack_cli.evaluation.sections import Section
from parttrack_cli.report.document import PICTURES, Chapter
from parttrack_cli.report.figures.style import Pens
from parttrack_cli.report.paper import ablations, comparison, tables
from parttrack_cli.report.paper.figures import Figures
from parttrack_cli.report.summary import Summary

_PICTURED = ("parttrack", "struck", "ct", "mil", "frag", "vtd")  # in the paper's own pictures


class _PaperChapter(Chapter):
    def cast(self, key: str) -> list[str]:
        return sorted(super().cast(key), key=lambda label: (*_PICTURED, label).index(label))

    def picture_name(self, kind: str, source: SequenceRecord) -> str:
        return f"{PICTURES}/{kind}/{source.alias}"


def chapter(whole: Section, pens: Pens) -> Chapter:
    """`whole` also has the variants of the side experiments."""
    labels = tables.main_trackers(whole)
    section, figures = whole.narrowed(labels), Figures(whole, pens)
    summary = Summary(section, pens)
    made = _PaperChapter(section, pens, "Yao et al. (CVPR 2013), rebuilt from our runs", summary.scope, [])
    if not made.has_scores:
        return made
    keys = [key for key in tables.thirteen().values() if key in section.sources]
    others = [measure for measure in section.rules.headline if measure not in tables.MEASURES]
    made.items.extend(
        [
            *(tables.main_table(section, labels, measure) for measure in tables.MEASURES),
            tables.challenges(section, labels),
            *comparison.tables(section),
            figures.over_time("fig16_centre_error", "Supplement, Fig. 16", "centre_error", labels, keys),
            figures.over_time("fig17_overlap", "Supplement, Fig. 17", "overlap", labels, keys),
            *figures.strips(made),
            *ablations.parts(figures),
            *ablations.initialisation(figures),
            *ablations.training(figures),
            *figures.weights(),
            *summary.overview(),
            *(replace(summary.by_sequence(measure), folded=bool(section.totals)) for measure in others),
        ]
    )
    return made
