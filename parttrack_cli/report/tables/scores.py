"""The tables that every section gets, by its benchmark's rules."""

from dataclasses import replace

import pandas as pd

from parttrack_cli.evaluation.metrics import statistics
from parttrack_cli.evaluation.wording import capital, versions_note
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.tables.table import BEST, SEQUENCE, TRACKER, Column, Number, Table, ranked

ALL_PAIRS = 12  # With more trackers than this, only CSV has the difference of every pair.
_PAIRED = (
    "The first tracker minus the second. Bold where the 95% interval, from the same resamples of the "
    "sequences for both, excludes zero; no correction is made for the number of pairs."
)


def overall(chapter: Chapter) -> Table:
    """Tabulate each tracker's means with their intervals, and its speed."""
    section, totals = chapter.section, chapter.totals
    cells = pd.DataFrame({TRACKER: map(chapter.tracker, totals)})
    for measure in section.rules.headline:
        numbers = [
            chapter.with_interval(measure, total[measure], *chapter.interval(tracker, measure))
            for tracker, total in totals.items()
        ]
        cells[Column(measure, chapter.measure_name(measure))] = ranked(
            numbers, section.rules.lower_is_better(measure)
        )
    csv_only = {
        "fps": [Number(total["fps"], 0) for total in totals.values()],
        "sequences": len(section.ids),
        "rules": section.rules.title,
        "benchmark_sequences": section.size,
        "tuned_sequences": [len(section.tuned.get(tracker, ())) for tracker in totals],
    }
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
    return Table(
        f"{chapter.folder}/summary", f"Results on {chapter.title}", caption, cells, csv_only=csv_only
    )


def differences(chapter: Chapter) -> list[Table]:
    """Tabulate the difference of each pair of trackers, with its paired interval."""
    scores = {tracker: chapter.section.scores(tracker) for tracker in chapter.totals}
    measures, rows = chapter.section.rules.headline, dict[tuple[str, str], list[object]]()
    for measure in measures:
        for pair, (mean, low, high) in statistics.differences(scores, measure).items():
            gap = chapter.with_interval(measure, mean, low, high)
            row = rows.setdefault(pair, list(map(chapter.tracker, pair)))
            row.append(replace(gap, rank=BEST if low * high > 0 else 0, signed=True))
    columns = [
        TRACKER,
        Column("versus", "Versus"),
        *(Column(measure, chapter.measure_name(measure)) for measure in measures),
    ]
    cells, caption = pd.DataFrame(rows.values(), columns=columns), chapter.caption(_PAIRED, trackers=scores)
    title = f"Paired differences on {chapter.title}"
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
