"""Adds the paper's tables and figures to a report, in the chapter of its thirteen sequences."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.section import Section
from parttrack_cli.paper import figures, published, tables
from parttrack_cli.paper.published import LABELLED_PARTS, NO_PARTS, ONE_STAGE, THIRTEEN, TRACKER
from parttrack_cli.report import scores
from parttrack_cli.report.build import build, overview, usual_chapter
from parttrack_cli.report.chapter import MOST_PICTURED, Chapter
from parttrack_cli.report.figures.plots import strip
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.renderer import PICTURES, Plot
from parttrack_cli.report.table import Table


def write_report(results: Results, root: DataRoot, **options: Any) -> list[str]:
    """Write a report as `build` does, with the paper's chapter if its sequences have runs."""
    return build(results, root, _chapter_of, favourites=favourites(results), **options)


def favourites(results: Results) -> tuple[str, ...]:
    """List the trackers that have the first choice of colours."""
    return published.PICTURED if any(section.title == PAPER for section in results.sections) else ()


class PaperChapter(Chapter):
    """It pictures the trackers that the paper does, and keeps its pictures under the paper's names."""

    heading = "Yao et al. (CVPR 2013), rebuilt from our runs"
    article = "the paper's"

    def pictured(self, sequence: str) -> list[str]:
        trackers = self.drawable(sequence)
        first = map(self.presentation.name, (*self.presentation.highlighted, *published.PICTURED))
        preferred = [tracker for tracker in first if tracker in trackers and not self.presentation.trackers]
        return list(dict.fromkeys(preferred + trackers))[:MOST_PICTURED]

    def picture_name(self, kind: str, sequence: str) -> str:
        return f"{PICTURES}/{kind}/{self.section.records[sequence].alias}"


def _chapter_of(section: Section, presentation: Presentation) -> Chapter:
    if section.title != PAPER:
        return usual_chapter(section, presentation)
    # The paper's trackers come first, and variants that ran only for a side experiment are left out.
    versions, first = section.versions, published.columns()
    usual = [tracker for tracker in versions if not section.rows(tracker).side] or list(versions)
    usual.sort(key=lambda tracker: [*first, versions[tracker].label].index(versions[tracker].label))
    chapter = PaperChapter(section, presentation, usual)
    chapter.items = list(_items(chapter)) if chapter.has_scores else []
    return chapter


def _items(chapter: Chapter) -> Iterator[Table | Plot]:
    # The comparison and the side experiments ignore the user's choices. They know a tracker by its bare name,
    # which stands for its latest version with a mean.
    stored, section = chapter.stored, chapter.section
    bare = stored.only({tracker: stored.versions[tracker].label for tracker in stored.latest})
    usual = Presentation(chapter.presentation.results, published.PICTURED)
    fixed = PaperChapter(bare, usual, bare.trackers, with_earlier=True)

    yield from (tables.main_table(chapter, measure) for measure in tables.MEASURES)
    yield tables.challenges(chapter)
    yield from tables.comparison(fixed)
    found = {name: sequence for name, sequence in THIRTEEN.items() if sequence in section.records}
    names = {tracker: tracker for tracker in section.versions}
    over_time = partial(figures.over_time, chapter, names, list(found.values()))
    yield over_time("fig16_centre_error", "Supplement, Fig. 16", "centre_error")
    yield over_time("fig17_overlap", "Supplement, Fig. 17", "overlap")
    if fig1 := {name: found[name] for name in ("board", "fskater", "faceocc2") if name in found}:
        yield strip(chapter, "fig1_frames", f"Fig. 1: frames of {', '.join(fig1)}", list(fig1.values()))
    for name, sequence in found.items():  # These are the supplement's Figs. 3 to 15.
        yield replace(strip(chapter, f"strip_{name}", f"Frames of {name}", [sequence]), folded=True)
    yield from _side_experiments(fixed)
    yield from overview(chapter)
    unprinted = [measure for measure in section.rules.headline if measure not in tables.MEASURES]
    yield from (scores.by_sequence(chapter, measure) for measure in unprinted)


def _side_experiments(chapter: Chapter) -> Iterator[Table | Plot]:
    """Yield the tables and figures that set variants of the tracker against it, where their runs exist."""
    section, table = chapter.section, partial(tables.variants, chapter)
    if ids := _shared(section, NO_PARTS):
        names = {"struck-linear": "linear Struck", NO_PARTS: "without parts", TRACKER: "with parts"}
        names = {tracker: name for tracker, name in names.items() if tracker in section.trackers}
        title, note = "with and without parts", tables.parts_note(section)
        yield table("parts", names, ids, "supp_table2_parts", f"Supplement, Table 2: {title}", note)
        printed = [THIRTEEN[name] for name in published.PRINTED["parts"][TRACKER]]
        shown = [sequence for sequence in ids if sequence in printed] or ids
        over_time = partial(figures.over_time, chapter, {name: name for name in reversed(names)}, shown)
        yield over_time("fig4_parts", f"Fig. 4, {title}", "centre_error")
        yield over_time("supp_fig1_parts", f"Supplement, Fig. 1, {title}", "overlap")
    if ids := _shared(section, LABELLED_PARTS):
        names = {TRACKER: "automatic parts", LABELLED_PARTS: "model-labelled parts"}
        name, title = "supp_table3_initialisation", "part initialisation"
        note = "Our chosen parts are model-labelled; the paper's figures are for its authors' own parts."
        yield table("initialisation", names, ids, name, f"Supplement, Table 3: {title}", note)
        yield figures.first_parts(chapter, names, ids)
        over_time = partial(figures.over_time, chapter, names, ids)
        yield over_time("fig5_initialisation", f"Fig. 5, {title}", "centre_error")
        yield over_time("supp_fig2_initialisation", f"Supplement, Fig. 2, {title}", "overlap")
    if ids := _shared(section, ONE_STAGE):
        names = {ONE_STAGE: "one stage", TRACKER: "two stages"}
        note = "For this experiment the paper prints only the success rates on david."
        yield table("training", names, ids, "training", "One-stage against two-stage training", note)
        yield from figures.training(chapter)
    yield from figures.weights(chapter)


def _shared(section: Section, variant: str) -> list[str]:
    """List the sequences on which both the variant and the paper's tracker have run, with the same code."""
    pair = (variant, TRACKER)
    if len({section.versions[name].setup.code_version for name in pair if name in section.versions}) > 1:
        return []
    return [own for own in THIRTEEN.values() if all((name, own) in section.runs for name in pair)]
