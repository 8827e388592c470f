"""The tables that every section gets, by its benchmark's rules."""

from dataclasses import replace

import pandas as pd

from parttrack_cli.evaluation.metrics import statistics
from parttrack_cli.evaluation.wording import capital, versions_note
from parttrack_cli.report.document import BEST, SEQUENCE, TRACKER, Column, Number, Table
from parttrack_cli.report.summary import Summary

ALL_PAIRS = 12  # With more trackers than this, only CSV has the difference of every pair.
_PAIRED = (
    "The first tracker minus the second. Bold where the 95% interval, from the same resamples of the "
    "sequences for both, excludes zero; no correction is made for the number of pairs."
)


def overall(summary: Summary) -> Table:
    """Tabulate each tracker's means with their intervals, and its speed."""
    section, totals = summary.section, summary.totals
    cells = pd.DataFrame({TRACKER: map(summary.tracker, totals)})
    for measure in section.rules.headline:
        numbers = [
            summary.with_interval(measure, total[measure], *summary.interval(label, measure))
            for label, total in totals.items()
        ]
        cells[summary.column(measure)] = summary.ranked(measure, numbers)
    extra = {
        "fps": [Number(total["fps"], 0) for total in totals.values()],
        "sequences": len(section.ids),
        "rules": section.rules.title,
        "benchmark_sequences": section.size,
        "tuned_sequences": [len(section.tuned.get(label, ())) for label in totals],
    }
    if is_timed := any(total.seconds for total in totals.values()):
        cells[summary.column("fps")] = extra.pop("fps")
    caption = summary.caption(
        "In brackets, 95% intervals from a bootstrap over sequences." if summary.has_intervals else "",
        "Speed is that of the stored runs, without decoding." if is_timed else "",
        "The best is in bold." if len(totals) > 1 else "",
        versions_note(totals),
        labels=totals,
    )
    return Table(f"{summary.folder}/summary", f"Results on {summary.title}", caption, cells, extra=extra)


def differences(summary: Summary) -> list[Table]:
    """Tabulate the difference of each pair of trackers, with its paired interval."""
    scores = {label: summary.section.scores(label) for label in summary.totals}
    rows: dict[tuple[str, str], list[object]] = {}
    for measure in summary.section.rules.headline:
        for pair, (mean, low, high) in statistics.differences(scores, measure).items():
            gap = summary.with_interval(measure, mean, low, high)
            row = rows.setdefault(pair, list(map(summary.tracker, pair)))
            row.append(replace(gap, rank=BEST if low * high > 0 else 0, signed=True))
    columns = [TRACKER, Column("versus", "Versus"), *map(summary.column, summary.section.rules.headline)]
    cells, caption = pd.DataFrame(rows.values(), columns=columns), summary.caption(_PAIRED, labels=scores)
    title = f"Paired differences on {summary.title}"
    table = Table(f"{summary.folder}/differences", title, caption, cells, folded=True)
    if len(scores) <= ALL_PAIRS:
        return [table] if rows else []
    first = summary.foremost[0]
    caption = summary.caption(_PAIRED, f"These are {first}'s pairs; the CSV file has all.", labels=scores)
    few = replace(table, caption=caption, cells=cells[[first in pair for pair in rows]])
    return [replace(table, formats=("csv",)), replace(few, formats=("md", "tex", "html"))]


def by_sequence(summary: Summary, measure: str) -> Table:
    """Tabulate one measure, with a row for each sequence and a column for each tracker."""
    section, labels = summary.section, summary.section.trackers
    rows = [[name, *summary.means(measure, labels, [key])] for key, name in summary.sequences.items()]
    is_minor = measure != section.rules.headline[0] or len(rows) * len(labels) > 2000
    rows.append(["Overall", *summary.means(measure, labels, section.ids)])
    return Table(
        f"{summary.folder}/sequences_{measure}",
        f"{capital(summary.measure(measure))} by sequence on {summary.title}",
        summary.caption(summary.stand_ins),
        pd.DataFrame(rows, columns=[SEQUENCE, *summary.columns(labels)]),
        footer=1,
        extra={"tuned": [*map(summary.tuned_on, summary.sequences), ""]} if section.tuned else {},
        folded=bool(section.totals) and is_minor,
    )


def by_attribute(summary: Summary, measure: str) -> Table:
    """Tabulate one measure, with a row for each attribute and a column for each tracker."""
    section, labels = summary.section, list(summary.totals)
    columns = [Column("attribute", "Attribute"), Column("sequences", "Sequences"), *summary.columns(labels)]
    rows = [
        [name, Number(len(keys), 0), *summary.means(measure, labels, keys)]
        for name, keys in section.attributes.items()
    ]
    return Table(
        f"{summary.folder}/attributes_{measure}",
        f"{capital(summary.measure(measure))} by attribute on {summary.title}",
        summary.caption("Each row is over the sequences that have its attribute.", labels=labels),
        pd.DataFrame(rows, columns=columns),
        folded=measure != section.rules.headline[0],
    )
