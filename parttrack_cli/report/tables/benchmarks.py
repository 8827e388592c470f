"""The main table of a tracking paper: a row for each tracker, and a group of columns for each section."""

import math
from collections import Counter, defaultdict
from dataclasses import replace

from parttrack_cli.evaluation.wording import capital, counted, sentences, some, versions_note
from parttrack_cli.report.document import TUNED, Column, Entry, Name, Number, Table
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.summary import Summary

MEASURES = 3  # of each benchmark's own, unless the user chooses
_SHORT = {
    "success AUC": "AUC",
    "mean overlap": "overlap",
    "centre error (px)": "error (px)",
    "success rate": "success",
    "normalised precision": "norm. precision",
}


def measures_of(summary: Summary) -> list[str]:
    """List a section's columns. It has none without a mean, or if it lacks all the chosen measures."""
    known = {name for total in summary.totals.values() if total.frames for name in (*total.measures, "fps")}
    wanted = summary.presentation.measures or summary.section.rules.headline[:MEASURES]
    return [measure for measure in wanted if measure in known]


def table(summaries: list[Summary], presentation: Presentation) -> Table:
    labels, uses = _order(summaries, presentation), Counter(summary.title for summary in summaries)
    columns = [Column("tracker", "Tracker")]
    cells: list[list[Entry]] = [[Name(label, strong=presentation.is_highlighted(label)) for label in labels]]
    extra, covered, repeats, tuned = dict[str, list[Entry]](), [], [], []
    for summary in summaries:
        section, totals, key = summary.section, summary.totals, presentation.name(summary.section.title)
        title = summary.title.removesuffix(summary.share) if uses[summary.title] == 1 else key
        group = (capital(title) if title.startswith("the ") else title) + summary.share.replace(
            " sequences", ""
        )
        for measure in measures_of(summary):
            columns.append(
                Column(f"{key}_{measure}", _SHORT.get(name := summary.measure(measure), name), group)
            )
            numbers = summary.means(measure, labels, section.keys)
            cells.append(
                [
                    replace(number, tuned=label in section.tuned, blank="–")
                    for label, number in zip(labels, numbers, strict=True)
                ]
            )
        for label in labels:
            counts = (len(section.keys), section.size, len(section.tuned.get(label, ())))
            for name, count in zip(
                ("sequences", "benchmark_sequences", "tuned_sequences"), counts, strict=True
            ):
                extra.setdefault(f"{key}_{name}", []).append(Number(count if label in totals else math.nan))
        coverage = summary.coverage[0].lower() + summary.coverage[1:]
        covered.append(coverage if f" of {title.partition(', ')[0]}" in coverage else f"{coverage} ({title})")
        repeats.append(section.repeats_note and f"{capital(title)}: {section.repeats_note}")
        tuned += [
            f"{label} on {counted(len(keys), 'sequence')} of {title}"
            for label, keys in section.tuned.items()
            if label in totals
        ]
    caption = sentences(
        f"On {'; '.join(covered)}. Each is scored by its own rules, and the best is in bold.",
        "Scores are percentages." if presentation.percent else "",
        *repeats,
        versions_note(labels),
        "A dash means that the tracker lacks runs there."
        * any(len(one.totals) < len(labels) for one in summaries),
        f"{TUNED} Tuned on the benchmark: {some(tuned)}." if tuned else "",
    )
    return Table(
        "benchmarks", "Results by benchmark", caption, columns, list(zip(*cells, strict=True)), extra=extra
    )


def _order(summaries: list[Summary], presentation: Presentation) -> list[str]:
    """The user's order. Otherwise those on the most benchmarks come first, and among them the best ranked."""
    places = defaultdict(list)
    for summary in summaries:
        for place, label in enumerate(summary.totals):
            places[label].append((place + 0.5) / len(summary.totals))
    ranked = sorted(places, key=lambda label: (-len(places[label]), sum(places[label])))
    return [
        label
        for label in dict.fromkeys(map(presentation.name, presentation.trackers)) or ranked
        if label in places
    ]
