"""The main table of a tracking paper: a row for each tracker, and a group of columns for each benchmark."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

import pandas as pd

from parttrack_cli.evaluation.metrics.rules import measure_name
from parttrack_cli.evaluation.wording import capital, counted, sentences, some, versions_note
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.quoted import HEADINGS, Mean
from parttrack_cli.report.tables.table import (
    QUOTE_MARKS,
    SECOND,
    TRACKER,
    TUNED,
    Column,
    Number,
    Table,
    ranked,
)

USUAL = 3  # How many of each benchmark's own measures are shown, unless the user chooses.


def table(chapters: list[Chapter], presentation: Presentation) -> tuple[list[Table], list[str]]:
    """Tabulate any measured and quoted figures. Also return notes on quoted ones that are left out."""
    quoted, shown = presentation.shown_quotes(), dict[str, Chapter]()
    for chapter in chapters:  # A suite's name may happen to be another's with a protocol.
        shown[chapter.folder if chapter.section.title in shown else chapter.section.title] = chapter
    measured = [figure for name in shown for figure in _measured(name, shown[name], quoted)]
    figures = pd.DataFrame(measured + quoted, columns=Mean._fields)
    spare = figures.dropna().loc[lambda known: known.duplicated(["tracker", "benchmark", "measure"])]
    notes = [
        f"{figure.tracker} has its {figure.measure} on {figure.benchmark} already, so that is not quoted."
        for figure in spare.itertuples()
    ]
    if hidden := len(presentation.quotes) - len(quoted):
        notes.append(f"--tracker, --section or --measure leaves out {counted(hidden, 'quoted figure')}.")
    return [_table(figures.drop(spare.index), shown, presentation)] if len(figures) else [], notes


def _measured(name: str, chapter: Chapter, quoted: list[Mean]) -> list[Mean]:
    """List a section's means in its usual measures, and in those that are quoted beside it."""
    section, rules = chapter.section, chapter.section.rules
    has_boxes = rules.outlines and set(chapter.totals) - set(section.with_masks)  # These have only the AUC.
    usual = list(rules.headline if has_boxes else rules.headline[:USUAL])
    usual += [figure.measure for figure in quoted if figure.benchmark == name]
    return [
        Mean(tracker, name, measure, total[measure], "", rules)
        for measure in dict.fromkeys(chapter.presentation.measures or usual)
        for tracker, total in chapter.totals.items()
        if total.frames and measure in total.summary()
    ]


def _table(figures: pd.DataFrame, chapters: dict[str, Chapter], presentation: Presentation) -> Table:
    benchmarks = dict(list(figures.groupby("benchmark", sort=False)))
    chapters = {name: chapter for name, chapter in chapters.items() if name in benchmarks}
    trackers = _order(figures, chapters, presentation)
    # Each section is called after its benchmark, unless two would look the same.
    uses = Counter(chapter.title for chapter in chapters.values())
    titles = {
        name: own.benchmark if uses[own.title] == 1 else presentation.name(name)
        for name, own in chapters.items()
    }
    letters = (letter * length for length in count(1) for letter in QUOTE_MARKS)
    marks = dict(zip(filter(None, figures.source.unique()), letters, strict=False))

    cells, csv_only = pd.DataFrame({TRACKER: map(presentation.tracker, trackers)}), dict[str, object]()
    for benchmark in sorted(benchmarks, key=lambda name: [*presentation.sections, name].index(name)):
        prefix, chapter = presentation.name(benchmark), chapters.get(benchmark)
        group = titles[benchmark] + chapter.share.replace(" sequences", "") if chapter else prefix
        group = capital(group) if group.startswith("the ") else group
        csv_only |= _counts(chapter, trackers, prefix) if chapter else {}
        for measure, means in benchmarks[benchmark].groupby("measure", sort=False):
            rules, known = means.rules.iloc[0], means.dropna().set_index("tracker")
            numbers = dict.fromkeys(trackers, Number(math.nan, blank="–"))
            for tracker, value, source in known[["value", "source"]].itertuples():
                mark = marks.get(source, TUNED if chapter and tracker in chapter.section.tuned else "")
                numbers[tracker] = replace(presentation.number(rules, measure, value), mark=mark)
            name, is_lower = measure_name(measure, rules), rules.lower_is_better(measure)
            column = Column(
                f"{prefix}_{measure}", f"{HEADINGS.get(name, name)} {'↓' if is_lower else '↑'}", group
            )
            cells.insert(len(cells.columns), column, ranked([*numbers.values()], is_lower, SECOND), True)
            if means.source.any():
                csv_only[f"{column}_quoted_from"] = list(known.source.reindex(trackers))

    sources = "; ".join(f"{mark}\xa0{source}" for source, mark in marks.items()).removesuffix(".")
    has_gaps = figures.value.count() < len(trackers) * (len(cells.columns) - 1)
    caption = sentences(
        *_on_measuring(chapters, titles),
        "The best is in bold, and the second best is underlined." if len(trackers) > 1 else "",
        "Scores are percentages." if presentation.percent else "",
        versions_note(trackers),
        "A dash means that the tracker has no figure there." if has_gaps else "",
        f"Quoted, and not measured here: {sources}." if sources else "",
    )
    return Table("benchmarks", "Results by benchmark", caption, cells, csv_only=csv_only)


def _order(figures: pd.DataFrame, chapters: dict[str, Chapter], presentation: Presentation) -> list[str]:
    """Follow the user's order. Otherwise begin with those measured on most benchmarks, the best first."""
    ranks = defaultdict(list)
    for chapter in chapters.values():
        for rank, tracker in enumerate(chapter.totals):
            ranks[tracker].append((rank + 0.5) / len(chapter.totals))
    trackers, chosen = list(figures.tracker.unique()), list(map(presentation.name, presentation.trackers))
    return sorted(trackers, key=chosen.index if chosen else lambda own: (-len(ranks[own]), sum(ranks[own])))


def _counts(chapter: Chapter, trackers: list[str], prefix: str) -> dict[str, object]:
    """Count the sequences behind each tracker's means, for the CSV file."""
    section = chapter.section
    counts = pd.DataFrame(index=list(chapter.totals)).assign(
        sequences=len(section.ids),
        benchmark_sequences=section.size,
        tuned_sequences=[len(section.tuned.get(tracker, ())) for tracker in chapter.totals],
    )
    return counts.reindex(trackers).add_prefix(f"{prefix}_").to_dict("list")


def _on_measuring(chapters: dict[str, Chapter], titles: dict[str, str]) -> list[str]:
    """Say what the measured figures cover, how they were made, and who was tuned on them."""
    covered, notes, tuned = [], [], []
    for name, chapter in chapters.items():
        section, title, coverage = chapter.section, titles[name], chapter.coverage
        covered.append(coverage if f" of {title.partition(', ')[0]}" in coverage else f"{coverage} ({title})")
        note = sentences(section.repeats_note, *section.mask_notes())
        notes.append(note and f"{capital(title)}: {note}")
        for tracker in filter(section.tuned.get, chapter.totals):
            tuned.append(f"{tracker} on {counted(len(section.tuned[tracker]), 'sequence')} of {title}")
    return [
        f"Measured on {'; '.join(covered)}, by each benchmark's own rules." if covered else "",
        *notes,
        f"{TUNED} Tuned on the benchmark: {some(tuned)}." if tuned else "",
    ]
