"""The tables that every section gets, by its benchmark's rules."""

from dataclasses import replace

from parttrack_cli.evaluation.measures import statistics
from parttrack_cli.evaluation.wording import capital, versions_note
from parttrack_cli.report.document import Column, Entry, Number, Table, folder_of
from parttrack_cli.report.summary import Summary

ALL_PAIRS = 12  # with more trackers than this, only CSV has the difference of every pair
_PAIRED = (
    "The first tracker minus the second. Bold where the 95% interval, from the same resamples of the "
    "sequences for both, excludes zero; no correction is made for the number of pairs."
)


def overall(summary: Summary) -> Table:
    section, totals = summary.section, summary.totals
    headline, is_timed = section.rules.headline, any(total.seconds for total in totals.values())

    def column(measure: str) -> list[Number]:
        spans = {label: summary.interval(label, measure) for label in totals}
        numbers = [
            summary.number(measure, totals[label][measure], low=low, high=high)
            for label, (low, high) in spans.items()
        ]
        return summary.ranked(measure, numbers)

    speeds = [Number(total["fps"], 0) for total in totals.values()]
    facts = {
        "sequences": len(section.keys),
        "rules": section.rules.title,
        "benchmark_sequences": section.size,
    }
    extra = ({} if is_timed else {"fps": speeds}) | {
        name: [str(fact)] * len(totals) for name, fact in facts.items()
    }
    extra["tuned_sequences"] = [str(len(section.tuned.get(label, ()))) for label in totals]
    caption = summary.caption(
        "In brackets, 95% intervals from a bootstrap over sequences." if summary.has_intervals else "",
        "Speed is that of the stored runs, without decoding." if is_timed else "",
        "The best is in bold." if len(totals) > 1 else "",
        versions_note(totals),
        labels=totals,
    )
    columns = [Column("tracker", "Tracker"), *summary.measure_columns(*headline, *["fps"] * is_timed)]
    rows = list(zip(map(summary.tracker, totals), *map(column, headline), *[speeds] * is_timed, strict=True))
    return Table(
        f"{folder_of(section)}/summary", f"Results on {summary.title}", caption, columns, rows, extra=extra
    )


def differences(summary: Summary) -> list[Table]:
    section, labels = summary.section, list(summary.totals)
    headline, scores = section.rules.headline, {label: section.scores(label) for label in labels}
    gaps = {measure: statistics.differences(scores, measure) for measure in headline}
    columns = [Column("tracker", "Tracker"), Column("versus", "Versus"), *summary.measure_columns(*headline)]

    def gap(measure: str, mean: float, low: float, high: float) -> Number:
        return replace(summary.number(measure, mean, low=low, high=high), best=low * high > 0, signed=True)

    def table(pairs: list[tuple[str, str]], which: str = "") -> Table:
        rows: list[list[Entry]] = [
            [*map(summary.tracker, pair), *(gap(measure, *gaps[measure][pair]) for measure in headline)]
            for pair in pairs
        ]
        title = f"Paired differences on {summary.title}"
        caption = summary.caption(_PAIRED, which, labels=labels)
        return Table(f"{folder_of(section)}/differences", title, caption, columns, rows, folded=True)

    pairs = list(gaps[headline[0]])
    if len(labels) <= ALL_PAIRS:
        return [table(pairs)] if pairs else []
    (first,) = summary.foremost(1)
    few = table(
        [pair for pair in pairs if first in pair], f"These are {first}'s pairs; the CSV file has all."
    )
    return [replace(table(pairs), formats=("csv",), on_page=False), replace(few, formats=("md", "tex"))]


def by_sequence(summary: Summary, measure: str) -> Table:
    section, labels = summary.section, summary.section.trackers
    rows: list[list[Entry]] = [
        [name, *summary.means(measure, labels, [key])] for key, name in summary.sequences.items()
    ]
    is_minor = measure != section.rules.headline[0] or len(rows) * len(labels) > 2000
    return Table(
        f"{folder_of(section)}/sequences_{measure}",
        f"{capital(summary.measure(measure))} by sequence on {summary.title}",
        summary.caption(summary.stand_ins),
        [Column("sequence", "Sequence"), *summary.columns(labels)],
        rows,
        [["Overall", *summary.means(measure, labels, section.keys)]],
        {"tuned": list(map(summary.tuned_on, summary.sequences))} if section.tuned else {},
        folded=bool(section.totals) and is_minor,
    )


def by_attribute(summary: Summary, measure: str) -> Table:
    section, labels = summary.section, list(summary.totals)
    return Table(
        f"{folder_of(section)}/attributes_{measure}",
        f"{capital(summary.measure(measure))} by attribute on {summary.title}",
        summary.caption("Each row is over the sequences that have its attribute.", labels=labels),
        [Column("attribute", "Attribute"), Column("sequences", "Sequences"), *summary.columns(labels)],
        [
            [name, Number(len(keys), 0), *summary.means(measure, labels, keys)]
            for name, keys in section.attributes.items()
        ],
        folded=measure != section.rules.headline[0],
    )
