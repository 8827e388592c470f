"""The tables of scores: those that every section gets, and the main table across benchmarks."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

import pandas as pd

from parttrack_cli.evaluation.metrics import statistics
from parttrack_cli.evaluation.metrics.rules import measure_name
from parttrack_cli.evaluation.wording import capital, counted, sentences, some, versions_note
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.quoted import HEADINGS, Mean
from parttrack_cli.report.table import BEST, SECOND, SEQUENCE, TRACKER, TUNED, Column, Number, Table, ranked

ALL_PAIRS = 12  # With more trackers than this, only CSV has the difference of every pair.
_PAIRED = (
    "The first tracker minus the second. Bold where the 95% interval, from the same resamples of the "
    "sequences for both, excludes zero; no correction is made for the number of pairs."
)
QUOTE_MARKS = "ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻ"  # Each leads to where a quoted figure comes from.
USUAL = 3  # So many of each benchmark's own measures are shown, unless the user chooses.


def overall(chapter: Chapter) -> Table:
    """Tabulate each tracker's means with their intervals, and its speed."""
    section, totals = chapter.section, chapter.totals
    cells = pd.DataFrame({TRACKER: map(chapter.tracker, totals)})
    for measure in section.rules.headline:
        numbers = [
            chapter.with_interval(measure, total[measure], *chapter.interval(tracker, measure))
            for tracker, total in totals.items()
        ]
        is_lower = section.rules.lower_is_better(measure)
        cells[Column(measure, chapter.measure_name(measure))] = ranked(numbers, is_lower)
    speeds = [Number(total["fps"], 0) for total in totals.values()]
    csv_only = {"fps": speeds, "sequences": len(section.ids), "rules": section.rules.title}
    csv_only |= chapter.sequence_counts().to_dict("list")
    is_timed = any(total.seconds for total in totals.values())
    if is_timed:
        cells[Column("fps", chapter.measure_name("fps"))] = csv_only.pop("fps")
    caption = chapter.caption(
        "In brackets, 95% intervals from a bootstrap over sequences." if chapter.has_intervals else "",
        "Speed is that of the stored runs, without decoding." if is_timed else "",
        "The best is in bold." if len(totals) > 1 else "",
        versions_note(totals),
        trackers=totals,
    )
    title = f"Results on {chapter.title}"
    return Table(f"{chapter.folder}/summary", title, caption, cells, csv_only=csv_only)


def differences(chapter: Chapter) -> list[Table]:
    """Tabulate the difference of each pair of trackers, with its paired interval."""
    scores = {tracker: chapter.section.scores(tracker) for tracker in chapter.totals}
    measures, rows = chapter.section.rules.headline, dict[tuple[str, str], list[object]]()
    for measure in measures:
        for pair, (mean, low, high) in statistics.differences(scores, measure).items():
            gap = chapter.with_interval(measure, mean, low, high)
            row = rows.setdefault(pair, list(map(chapter.tracker, pair)))
            row.append(replace(gap, rank=BEST if low * high > 0 else 0, signed=True))
    columns = [Column(measure, chapter.measure_name(measure)) for measure in measures]
    cells = pd.DataFrame(rows.values(), columns=[TRACKER, Column("versus", "Versus"), *columns])
    title, caption = f"Paired differences on {chapter.title}", chapter.caption(_PAIRED, trackers=scores)
    table = Table(f"{chapter.folder}/differences", title, caption, cells, folded=True)
    if len(scores) <= ALL_PAIRS:
        return [table] if rows else []
    first = chapter.foremost[0]
    caption = chapter.caption(_PAIRED, f"These are {first}'s pairs; the CSV file has all.", trackers=scores)
    few = replace(table, caption=caption, cells=cells[[first in pair for pair in rows]])
    return [replace(table, formats=("csv",)), replace(few, formats=("md", "tex", "html"))]


def by_sequence(chapter: Chapter, measure: str) -> Table:
    """Tabulate one measure, with a row for each sequence and a column for each tracker."""
    section, trackers = chapter.section, chapter.section.trackers
    rows = [[name, *chapter.means(measure, trackers, [name.id])] for name in chapter.sequences.values()]
    is_minor = measure != section.rules.headline[0] or len(rows) * len(trackers) > 2000
    rows.append(["Overall", *chapter.means(measure, trackers, section.ids)])
    tuned = ["; ".join(chapter.tuned_on([sequence], trackers)) for sequence in chapter.sequences]
    return Table(
        f"{chapter.folder}/sequences_{measure}",
        f"{capital(chapter.measure_name(measure))} by sequence on {chapter.title}",
        chapter.caption(chapter.stand_ins_note()),
        pd.DataFrame(rows, columns=[SEQUENCE, *chapter.columns(trackers)]),
        footer=1,
        csv_only={"tuned": [*tuned, ""]} if section.tuned else {},
        folded=bool(section.totals) and is_minor,
    )


def by_attribute(chapter: Chapter, measure: str) -> Table:
    """Tabulate one measure, with a row for each attribute and a column for each tracker."""
    section, trackers = chapter.section, list(chapter.totals)
    columns = [Column("attribute", "Attribute"), Column("sequences", "Sequences"), *chapter.columns(trackers)]
    rows = [
        [name, Number(len(ids), 0), *chapter.means(measure, trackers, ids)]
        for name, ids in section.attributes.items()
    ]
    return Table(
        f"{chapter.folder}/attributes_{measure}",
        f"{capital(chapter.measure_name(measure))} by attribute on {chapter.title}",
        chapter.caption("Each row is over the sequences that have its attribute.", trackers=trackers),
        pd.DataFrame(rows, columns=columns),
        folded=measure != section.rules.headline[0],
    )


def main_table(chapters: list[Chapter], presentation: Presentation) -> tuple[list[Table], list[str]]:
    """Make any table of all benchmarks. Also return notes on quoted figures that it leaves out."""
    quoted, shown = presentation.shown_quotes(), dict[str, Chapter]()
    for chapter in chapters:  # A suite's name may happen to be another's with a protocol.
        shown[chapter.folder if chapter.section.title in shown else chapter.section.title] = chapter
    measured = [figure for name in shown for figure in _measured(name, shown[name], quoted)]
    figures = pd.DataFrame(measured + quoted, columns=Mean._fields)
    known = figures.dropna()
    spare = known[known.duplicated(["tracker", "benchmark", "measure"])]  # A measured figure goes first.
    notes = [
        f"{figure.tracker} has its {figure.measure} on {figure.benchmark} already, so that is not quoted."
        for figure in spare.itertuples()
    ]
    if hidden := len(presentation.quotes) - len(quoted):
        notes.append(f"--tracker, --section or --measure leaves out {counted(hidden, 'quoted figure')}.")
    return [_by_benchmark(figures.drop(spare.index), shown, presentation)] if len(figures) else [], notes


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


def _by_benchmark(figures: pd.DataFrame, chapters: dict[str, Chapter], presentation: Presentation) -> Table:
    """Lay out `Mean`s with a row for each tracker, and a group of columns for each benchmark."""
    benchmarks = dict(list(figures.groupby("benchmark", sort=False)))
    chapters = {name: chapter for name, chapter in chapters.items() if name in benchmarks}
    trackers = _order(figures, chapters, presentation)
    # Each section is called after its benchmark, unless two would look the same.
    uses = Counter(chapter.title for chapter in chapters.values())
    titles = {name: presentation.name(name) for name in chapters}
    titles |= {name: chapter.benchmark for name, chapter in chapters.items() if uses[chapter.title] == 1}
    letters = (letter * length for length in count(1) for letter in QUOTE_MARKS)
    marks = dict(zip(filter(None, figures.source.unique()), letters, strict=False))

    cells, csv_only = pd.DataFrame({TRACKER: map(presentation.tracker, trackers)}), dict[str, object]()
    for benchmark in sorted(benchmarks, key=lambda name: [*presentation.sections, name].index(name)):
        prefix, chapter = presentation.name(benchmark), chapters.get(benchmark)
        group = titles[benchmark] + chapter.share.replace(" sequences", "") if chapter else prefix
        group = capital(group) if group.startswith("the ") else group
        if chapter:
            csv_only |= chapter.sequence_counts().reindex(trackers).add_prefix(f"{prefix}_").to_dict("list")
        for measure, means in benchmarks[benchmark].groupby("measure", sort=False):
            rules, known = means.rules.iloc[0], means.dropna().set_index("tracker")
            numbers = dict.fromkeys(trackers, Number(math.nan, blank="–"))
            for tracker, value, source in known[["value", "source"]].itertuples():
                mark = marks.get(source, TUNED if chapter and tracker in chapter.section.tuned else "")
                numbers[tracker] = replace(presentation.number(rules, measure, value), mark=mark)
            name, is_lower = measure_name(measure, rules), rules.lower_is_better(measure)
            heading = HEADINGS.get(name, name) + (" ↓" if is_lower else " ↑")
            column = Column(f"{prefix}_{measure}", heading, group)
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
