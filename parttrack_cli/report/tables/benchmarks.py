"""The main table of a tracking paper: a row for each tracker, and a group of columns for each benchmark."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import count

import pandas as pd

from parttrack_cli.evaluation.metrics.rules import measure_name
from parttrack_cli.evaluation.wording import capital, counted, sentences, some, versions_note
from parttrack_cli.report.document import SECOND, SOURCE_MARKS, TRACKER, TUNED, Column, Number, Table, ranked
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.quoted import SHORT_NAMES, Mean
from parttrack_cli.report.summary import Summary

USUAL = 3  # How many of each benchmark's own measures are shown, unless the user chooses.


def table(summaries: list[Summary], presentation: Presentation) -> tuple[list[Table], list[str]]:
    """Tabulate any measured and quoted figures. Also return notes on quoted ones that are left out."""
    quoted, shown = presentation.shown_quotes(), dict[str, Summary]()
    for summary in summaries:  # A suite's name may happen to be another's with a protocol.
        shown[summary.folder if summary.section.title in shown else summary.section.title] = summary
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


def _measured(name: str, summary: Summary, quoted: list[Mean]) -> list[Mean]:
    """List a section's means in its usual measures, and in those that are quoted beside it."""
    section, rules = summary.section, summary.section.rules
    has_boxes = rules.outlines and set(summary.totals) - set(section.with_masks)  # These have only the AUC.
    usual = list(rules.headline if has_boxes else rules.headline[:USUAL])
    usual += [figure.measure for figure in quoted if figure.benchmark == name]
    return [
        Mean(label, name, measure, total[measure], "", rules)
        for measure in dict.fromkeys(summary.presentation.measures or usual)
        for label, total in summary.totals.items()
        if total.frames and measure in total.summary()
    ]


def _table(figures: pd.DataFrame, summaries: dict[str, Summary], presentation: Presentation) -> Table:
    benchmarks = dict(list(figures.groupby("benchmark", sort=False)))
    shown = {name: summary for name, summary in summaries.items() if name in benchmarks}
    labels, titles = _order(figures, shown, presentation), _titles(shown, presentation)
    letters = (letter * length for length in count(1) for letter in SOURCE_MARKS)
    marks = dict(zip(filter(None, figures.source.unique()), letters, strict=False))
    cells, extra = pd.DataFrame({TRACKER: map(presentation.tracker, labels)}), dict[str, object]()
    for benchmark in sorted(benchmarks, key=lambda name: [*presentation.sections, name].index(name)):
        key, summary = presentation.name(benchmark), shown.get(benchmark)
        group = titles[benchmark] + summary.share.replace(" sequences", "") if summary else key
        group = capital(group) if group.startswith("the ") else group
        extra |= _counts(summary, labels, key) if summary else {}
        for measure, own in benchmarks[benchmark].groupby("measure", sort=False):
            rules, numbers = own.rules.iloc[0], dict.fromkeys(labels, Number(math.nan, blank="–"))
            known = own.dropna().set_index("tracker")
            for label, value, source in known[["value", "source"]].itertuples():
                mark = marks.get(source, TUNED if summary and label in summary.section.tuned else "")
                numbers[label] = replace(presentation.number(rules, measure, value), mark=mark)
            name, is_lower = measure_name(measure, rules), rules.lower_is_better(measure)
            heading = SHORT_NAMES.get(name, name) + (" ↓" if is_lower else " ↑")
            column = Column(f"{key}_{measure}", heading, group)
            cells.insert(len(cells.columns), column, ranked([*numbers.values()], is_lower, SECOND), True)
            if own.source.any():
                extra[f"{column}_quoted_from"] = list(known.source.reindex(labels))
    sources = "; ".join(f"{mark}\xa0{source}" for source, mark in marks.items()).removesuffix(".")
    has_gaps = figures.value.count() < len(labels) * (len(cells.columns) - 1)
    caption = sentences(
        *_on_measuring(shown, titles),
        "The best is in bold, and the second best is underlined." if len(labels) > 1 else "",
        "Scores are percentages." if presentation.percent else "",
        versions_note(labels),
        "A dash means that the tracker has no figure there." if has_gaps else "",
        f"Quoted, and not measured here: {sources}." if sources else "",
    )
    return Table("benchmarks", "Results by benchmark", caption, cells, extra=extra)


def _order(figures: pd.DataFrame, summaries: dict[str, Summary], presentation: Presentation) -> list[str]:
    """Follow the user's order. Otherwise begin with those measured on most benchmarks, the best first."""
    places = defaultdict(list)
    for summary in summaries.values():
        for place, label in enumerate(summary.totals):
            places[label].append((place + 0.5) / len(summary.totals))
    labels, chosen = list(figures.tracker.unique()), list(map(presentation.name, presentation.trackers))
    return sorted(labels, key=chosen.index if chosen else lambda own: (-len(places[own]), sum(places[own])))


def _titles(summaries: dict[str, Summary], presentation: Presentation) -> dict[str, str]:
    """Call each section after its benchmark, unless two would look the same."""
    uses = Counter(summary.title for summary in summaries.values())
    return {
        name: summary.benchmark if uses[summary.title] == 1 else presentation.name(name)
        for name, summary in summaries.items()
    }


def _counts(summary: Summary, labels: list[str], key: str) -> dict[str, object]:
    """Count the sequences behind each tracker's means, for the CSV file."""
    section = summary.section
    counts = pd.DataFrame(index=list(summary.totals)).assign(
        sequences=len(section.ids),
        benchmark_sequences=section.size,
        tuned_sequences=[len(section.tuned.get(label, ())) for label in summary.totals],
    )
    return counts.reindex(labels).add_prefix(f"{key}_").to_dict("list")


def _on_measuring(summaries: dict[str, Summary], titles: dict[str, str]) -> list[str]:
    """Say what the measured figures cover, how they were made, and who was tuned on them."""
    covered, notes, tuned = [], [], []
    for name, summary in summaries.items():
        section, title, coverage = summary.section, titles[name], summary.coverage
        covered.append(coverage if f" of {title.partition(', ')[0]}" in coverage else f"{coverage} ({title})")
        note = sentences(section.repeats_note, *section.mask_notes())
        notes.append(note and f"{capital(title)}: {note}")
        for label in filter(section.tuned.get, summary.totals):
            tuned.append(f"{label} on {counted(len(section.tuned[label]), 'sequence')} of {title}")
    return [
        f"Measured on {'; '.join(covered)}, by each benchmark's own rules." if covered else "",
        *notes,
        f"{TUNED} Tuned on the benchmark: {some(tuned)}." if tuned else "",
    ]
