"""The main table of a tracking paper: a row for each tracker, and a group of columns for each section."""

import math
from collections import Counter
from dataclasses import dataclass, replace

from parttrack_cli.evaluation.wording import capital, counted, sentences, some, versions_note
from parttrack_cli.report.document import TUNED, Column, Entry, Name, Number, Table
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.summary import Summary

MEASURES = 3  # of each benchmark's own, unless the user chooses


@dataclass(frozen=True)
class Group:
    """One section's columns."""

    key: str  # the section's name, which no other group has
    title: str  # the benchmark's name
    share: str  # such as " (2 of 100 sequences)"
    coverage: str
    measures: dict[str, str]  # each with its heading
    rows: dict[str, list[Number]]  # by tracker, for those that have a mean, the best first
    tuned: dict[str, int]  # on how many of the sequences
    sequences: int
    benchmark_sequences: int
    repeats: str  # a sentence on them, unless there is one for all


def group(summary: Summary) -> Group | None:
    section, chosen = summary.section, summary.presentation.measures
    if not any(total.frames for total in section.totals.values()):
        return None
    known = {"fps", *next(iter(section.totals.values())).measures}
    measures = [measure for measure in chosen or section.rules.headline[:MEASURES] if measure in known]
    if not measures:
        return None
    columns = [
        summary.ranked(
            measure, [summary.number(measure, total[measure]) for total in section.totals.values()]
        )
        for measure in measures
    ]
    return Group(
        summary.presentation.name(section.title),
        summary.title.removesuffix(summary.share),
        summary.share,
        summary.coverage[0].lower() + summary.coverage[1:],
        {measure: _SHORT.get(summary.measure(measure), summary.measure(measure)) for measure in measures},
        {label: numbers for label, *numbers in zip(section.totals, *columns, strict=True)},
        {label: len(keys) for label, keys in section.tuned.items() if label in section.totals},
        len(section.keys),
        section.size,
        section.repeats_note,
    )


_SHORT = {
    "success AUC": "AUC",
    "mean overlap": "overlap",
    "centre error (px)": "error (px)",
    "success rate": "success",
    "normalised precision": "norm. precision",
}


def table(groups: list[Group], presentation: Presentation) -> Table:
    uses = Counter((one.title, one.share) for one in groups)
    titles = [one.title if uses[one.title, one.share] == 1 else one.key for one in groups]
    rows: list[list[Entry]] = []
    for label in _order(groups, presentation):
        rows.append([Name(label, strong=presentation.is_highlighted(label))])
        for one in groups:
            numbers = one.rows.get(label, [Number(math.nan)] * len(one.measures))
            rows[-1] += [replace(number, tuned=label in one.tuned, blank="–") for number in numbers]
        for one in groups:
            counts = (one.sequences, one.benchmark_sequences, one.tuned.get(label, 0))
            rows[-1] += [Number(count if label in one.rows else math.nan) for count in counts]
    tuned = [
        f"{label} on {counted(count, 'sequence')} of {title}"
        for one, title in zip(groups, titles, strict=True)
        for label, count in one.tuned.items()
    ]
    whole = all(len(one.rows) == len(rows) for one in groups)
    covered = (
        one.coverage if f" of {title.partition(', ')[0]}" in one.coverage else f"{one.coverage} ({title})"
        for one, title in zip(groups, titles, strict=True)
    )
    headings = [capital(title) if title.startswith("the ") else title for title in titles]
    return Table(
        "benchmarks",
        "Results by benchmark",
        sentences(
            f"On {'; '.join(covered)}. Each is scored by its own rules, and the best is in bold.",
            "Scores are percentages." if presentation.percent else "",
            *(
                f"On {title}: {one.repeats[0].lower()}{one.repeats[1:]}"
                for one, title in zip(groups, titles, strict=True)
                if one.repeats
            ),
            versions_note([label for one in groups for label in one.rows]),
            "" if whole else "A dash means that the tracker lacks runs there.",
            f"{TUNED} Tuned on the benchmark: {some(tuned)}." if tuned else "",
        ),
        [
            Column("tracker", "Tracker"),
            *(
                Column(f"{one.key}_{measure}", heading, title + one.share.replace(" sequences", ""))
                for one, title in zip(groups, headings, strict=True)
                for measure, heading in one.measures.items()
            ),
            *(
                Column(f"{one.key}_{count}", "")
                for one in groups
                for count in ("sequences", "benchmark_sequences", "tuned_sequences")
            ),
        ],
        rows,
    )


def _order(groups: list[Group], presentation: Presentation) -> list[str]:
    """The user's order. Otherwise those on the most benchmarks come first, and among them the best ranked."""
    places: dict[str, list[float]] = {}
    for one in groups:
        for place, label in enumerate(one.rows):
            places.setdefault(label, []).append((place + 0.5) / len(one.rows))
    if presentation.trackers:
        return [
            label for label in dict.fromkeys(map(presentation.name, presentation.trackers)) if label in places
        ]
    return sorted(places, key=lambda label: (-len(places[label]), sum(places[label])))
