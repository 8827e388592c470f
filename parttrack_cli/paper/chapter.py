"""The chapter of the paper's sequences: its tables and figures, before those that every section gets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store.records import SequenceRecord
from parttrack_cli.evaluation.wording import sentences
from parttrack_cli.paper import ablations, comparison, figures, published, tables
from parttrack_cli.report.build import build
from parttrack_cli.report.chapters import PICTURED, Chapter
from parttrack_cli.report.document import PICTURES, Plot, Table
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.summary import Summary
from parttrack_cli.report.tables import scores

_FIG1 = ("board", "fskater", "faceocc2")


def write_report(results: Results, root: DataRoot, **options: Any) -> list[str]:
    """Write a report as `build` does, with the paper's chapter where its sequences have runs."""
    return build(results, root, _chapters, favourites(results), **options)


def favourites(results: Results) -> tuple[str, ...]:
    """List the trackers that have the first choice of colours."""
    return published.PICTURED if any(section.title == PAPER for section in results.sections) else ()


def _chapters(sections: list[Section], presentation: Presentation) -> list[Chapter]:
    return [
        (PaperChapter if section.title == PAPER else Chapter)(section, presentation) for section in sections
    ]


class PaperChapter(Chapter):
    """The side experiments, and the comparison with the printed figures, ignore the user's choices."""

    title = "Yao et al. (CVPR 2013), rebuilt from our runs"

    def usual_labels(self) -> list[str]:
        """Put the paper's trackers first, and leave out variants that ran only for a side experiment."""
        versions, first = self.stored.versions, published.columns()
        labels = [label for label in versions if not self.stored.rows(label).side] or list(versions)
        return sorted(labels, key=lambda label: [*first, versions[label].label].index(versions[label].label))

    def items(self) -> list[Table | Plot]:
        summary, section, stored = self.summary, self.section, self.stored
        # The paper's figures know a tracker by its bare name, which here is its latest version with a mean.
        latest = stored.only({label: stored.versions[label].label for label in stored.latest})
        side = Summary(latest, latest.trackers, Presentation(usual_colours=self.presentation.usual_colours))
        older = [version for label, version in latest.versions.items() if label not in stored.latest]
        aliases = sentences(*(f"Here {version.label} is {version.numbered}." for version in older))
        labels, keys = list(section.versions), list(filter(section.records.get, tables.THIRTEEN.values()))
        over_time = partial(figures.over_time, summary)
        unprinted = [measure for measure in section.rules.headline if measure not in tables.MEASURES]
        return [
            *(tables.main_table(summary, measure) for measure in tables.MEASURES),
            tables.challenges(summary),
            *comparison.tables(side, aliases),
            over_time("fig16_centre_error", "Supplement, Fig. 16", "centre_error", labels, keys),
            over_time("fig17_overlap", "Supplement, Fig. 17", "overlap", labels, keys),
            *self._strips(),
            *ablations.items(side, aliases),
            *self.overview(),
            *(scores.by_sequence(summary, measure) for measure in unprinted),
        ]

    def _strips(self) -> Iterator[Plot]:
        """Yield Fig. 1, and the supplement's Figs. 3 to 15."""
        found = {name: key for name, key in tables.THIRTEEN.items() if key in self.section.records}
        if names := list(filter(found.get, _FIG1)):
            keys = [found[name] for name in names]
            yield self.strip("fig1_frames", f"Fig. 1: frames of {', '.join(names)}", keys)
        for name, key in found.items():
            yield replace(self.strip(f"strip_{name}", f"Frames of {name}", [key]), folded=True)

    def pictured(self, key: str) -> list[str]:
        first = map(self.presentation.name, (*self.presentation.highlighted, *published.PICTURED))
        labels = self.aligned(key)
        preferred = [label for label in first if label in labels and not self.presentation.trackers]
        return list(dict.fromkeys(preferred + labels))[:PICTURED]

    def picture_name(self, kind: str, source: SequenceRecord) -> str:
        return f"{PICTURES}/{kind}/{source.alias}"
