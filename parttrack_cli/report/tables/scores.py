"""The tables that every section gets, by its benchmark's rules."""

import math
from dataclasses import replace

from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.wording import capital, versions_note
from parttrack_cli.report.document import Column, Entry, Number, Table, folder_of
from parttrack_cli.report.summary import Summary, stand_ins

ALL_PAIRS = 12  # with more trackers than this, only CSV has the difference of every pair


def overall(summary: Summary) -> Table:
    section, totals = summary.section, summary.totals
    headline = section.rules.headline

    def column(measure: str) -> list[Number]:
        spans = (summary.interval(label, measure) for label in totals)
        numbers = [
            summary.number(measure, total[measure], low=low, high=high)
            for total, (low, high) in zip(totals.values(), spans, strict=True)
        ]
        return summary.ranked(measure, numbers)

    timed = any(total.seconds for total in totals.values())
    facts: list[Entry] = [Number(len(section.keys)), section.rules.title, Number(section.size)]
    return Table(
        f"{folder_of(section)}/summary",
        f"Results on {summary.title}",
        summary.caption(
            "In brackets, 95% intervals from a bootstrap over sequences." if summary.has_intervals else "",
            "Speed is that of the stored runs, without decoding." if timed else "",
            "The best is in bold." if len(totals) > 1 else "",
            versions_note(totals),
            labels=totals,
        ),
        [
            Column("tracker", "Tracker"),
            *(Column(measure, summary.measure(measure)) for measure in headline),
            Column("fps", summary.measure("fps") if timed else ""),
            *(Column(key, "") for key in ("sequences", "rules", "benchmark_sequences", "tuned_sequences")),
        ],
        [
            [
                *(summary.tracker(label), *numbers, Number(totals[label]["fps"], 0), *facts),
                Number(len(section.tuned.get(label, ()))),
            ]
            for label, *numbers in zip(totals, *map(column, headline), strict=True)
        ],
    )


def differences(summary: Summary) -> list[Table]:
    section, labels = summary.section, list(summary.totals)
    if len(labels) < 2:
        return []
    headline, scores = section.rules.headline, {label: section.scores(label) for label in labels}
    gaps = {measure: statistics.differences(scores, measure) for measure in headline}

    def gap(measure: str, mean: float, low: float, high: float) -> Number:
        return replace(summary.number(measure, mean, low=low, high=high), best=low * high > 0, signed=True)

    def table(pairs: list[tuple[str, str]], which: str = "") -> Table:
        method = (
            "The first tracker minus the second. Bold where the 95% interval, from the same resamples of the "
            "sequences for both, excludes zero; no correction is made for the number of pairs."
        )
        return Table(
            f"{folder_of(section)}/differences",
            f"Paired differences on {summary.title}",
            summary.caption(method, which, labels=labels),
            [
                Column("tracker", "Tracker"),
                Column("versus", "Versus"),
                *(Column(measure, summary.measure(measure)) for measure in headline),
            ],
            [[*map(summary.tracker, pair), *(gap(m, *gaps[m][pair]) for m in headline)] for pair in pairs],
            folded=True,
        )

    pairs = list(gaps[headline[0]])
    if len(labels) <= ALL_PAIRS:
        return [table(pairs)]
    (first,) = summary.foremost(1)
    few = table(
        [pair for pair in pairs if first in pair], f"These are {first}'s pairs; the CSV file has all."
    )
    return [replace(table(pairs), formats=("csv",), on_page=False), replace(few, formats=("md", "tex"))]


def by_sequence(summary: Summary, measure: str) -> Table:
    section, labels = summary.section, summary.section.trackers

    def row(values: list[float]) -> list[Number]:
        return summary.ranked(measure, [summary.number(measure, one) for one in values])

    def value(label: str, key: str) -> float:
        return cell.score[measure] if (cell := section.cells.get((label, key))) else math.nan

    rows: list[list[Entry]] = [
        [name, *row([value(label, key) for label in labels]), summary.tuned_on(key)]
        for key, name in summary.sequences.items()
    ]
    means = [section.totals[label][measure] if label in section.totals else math.nan for label in labels]
    return Table(
        f"{folder_of(section)}/sequences_{measure}",
        f"{capital(summary.measure(measure))} by sequence on {summary.title}",
        summary.caption(stand_ins(section)),
        [
            Column("sequence", "Sequence"),
            *summary.columns(labels),
            *([Column("tuned", "")] if section.tuned else []),
        ],
        rows if section.tuned else [cells[:-1] for cells in rows],
        [["Overall", *row(means), *([""] if section.tuned else [])]],
        folded=bool(section.totals)
        and (measure != section.rules.headline[0] or len(rows) * len(labels) > 2000),
    )


def by_attribute(summary: Summary) -> list[Table]:
    section, labels = summary.section, list(summary.totals)
    if not section.attributes or not labels:
        return []
    means = {
        name: [section.total(label, keys) for label in labels] for name, keys in section.attributes.items()
    }

    def row(name: str, measure: str) -> list[Entry]:
        numbers = [summary.number(measure, mean[measure] if mean else math.nan) for mean in means[name]]
        return [name, Number(len(section.attributes[name]), 0), *summary.ranked(measure, numbers)]

    return [
        Table(
            f"{folder_of(section)}/attributes_{measure}",
            f"{capital(summary.measure(measure))} by attribute on {summary.title}",
            summary.caption("Each row is over the sequences that have its attribute.", labels=labels),
            [Column("attribute", "Attribute"), Column("sequences", "Sequences"), *summary.columns(labels)],
            [row(name, measure) for name in means],
            folded=measure != section.rules.headline[0],
        )
        for measure in section.rules.headline
    ]
