"""Our figures beside those that the paper prints, cell by cell."""

import math
from collections.abc import Iterator

import numpy as np

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.wording import counted, sentences
from parttrack_cli.report.document import Column, Entry, Name, Number, Table
from parttrack_cli.report.paper.tables import MEASURES, left_out, starred
from parttrack_cli.report.summary import Summary

_SIDES = ("ours", "the paper's", "difference")
_TITLE = "Ours against the paper's"


def tables(summary: Summary) -> Iterator[Table]:
    """comparison.csv has a row for each cell; comparison.md has the averages, then a grid for each table."""
    section = summary.section
    labels = [label for label in published.columns() if label in section.trackers]
    if not labels:
        return
    names: list[Name | str] = [
        *(name._replace(tuned=False) for name in summary.sequences.values()),
        "Average",
    ]
    remarks = sentences(left_out(section), starred(section), section.repeats_note, summary.aliases(labels))
    notes = sentences(f"{summary.coverage}.", remarks, summary.stand_ins, summary.tuning(labels))

    def sides(label: str, name: Name | str, measure: str, finer: bool = False) -> list[Number]:
        """Ours, the paper's and their difference, on one sequence or as the "Average" of ours."""
        keys = [name.key] if isinstance(name, Name) else section.keys
        printed = [published.figure(measure, label, key.partition("/")[2]) for key in keys]
        ours, theirs = section.mean(label, keys, measure), float(np.mean(np.array(printed, float)))
        digits = MEASURES[measure][2] + (finer and measure != "centre_error")
        return [Number(ours, digits), Number(theirs, digits), Number(ours - theirs, digits, signed=True)]

    caption = sentences(
        f"Both sides are averaged over the same {counted(len(section.keys), 'sequence')}.",
        "The paper's figures are those that Yao et al. print; the difference is ours minus theirs.",
        remarks,
        summary.tuning(labels),
    )
    columns = [Column(side, side, title) for _, title, _ in MEASURES.values() for side in _SIDES]
    averages: list[list[Entry]] = [
        [
            summary.tracker(label),
            *(one for measure in MEASURES for one in sides(label, "Average", measure, True)),
        ]
        for label in labels
    ]
    yield Table(
        "comparison",
        f"{_TITLE}: averages",
        caption,
        [Column("tracker", "Tracker"), *columns],
        averages,
        formats=("md",),
    )

    cells, stand_ins = list[list[Entry]](), list[Entry]()
    for measure, (number, title, digits) in MEASURES.items():
        rows: list[list[Entry]] = [[name] for name in names]
        for row, name, label in (
            (row, name, label) for row, name in zip(rows, names, strict=True) for label in labels
        ):
            ours, theirs, difference = sides(label, name, measure)
            row.append(Number(ours.value, digits, "({paper})", {"paper": theirs.value}))
            if not math.isnan(ours.value):
                cells.append([f"Table {number}", measure, name, label, ours, theirs, difference])
                stand_ins.append(str(name.stand_in) if isinstance(name, Name) else "")
        columns, caption = (
            [Column("sequence", "Sequence"), *summary.columns(labels)],
            f"Ours, and in brackets the paper's. {notes}",
        )
        yield Table(
            "comparison",
            f"{_TITLE} Table {number}: {title}",
            caption,
            columns,
            rows[:-1],
            rows[-1:],
            formats=("md",),
            folded=True,
        )

    columns = [Column(key, key.capitalize()) for key in ("table", "measure", "sequence", "tracker")]
    columns += map(Column, ("ours", "paper", "difference"), _SIDES)
    caption, extra = f"The difference is ours minus the paper's. {notes}", {"stand_in": stand_ins}
    yield Table(
        "comparison", f"{_TITLE}: every cell", caption, columns, cells, [], extra, ("csv",), folded=True
    )
