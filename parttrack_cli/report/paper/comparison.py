"""Our figures beside those that the paper prints, cell by cell."""

import math

import numpy as np

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import counted, sentences
from parttrack_cli.report.document import Column, Entry, Name, Number, Table
from parttrack_cli.report.paper.tables import MEASURES, left_out, mean, starred
from parttrack_cli.report.summary import Summary, names_of, stand_ins

_SIDES = ("ours", "the paper's", "difference")


def tables(summary: Summary) -> list[Table]:
    """comparison.csv has a row for each cell; comparison.md has the averages, then a grid for each table."""
    section = summary.section
    labels = [label for label in published.printed()["trackers"] if label in section.trackers]
    if not labels:
        return []
    notes = sentences(
        f"{summary.coverage}.",
        left_out(section),
        starred(section),
        stand_ins(section),
        summary.tuning(labels),
    )
    return [
        _averages(summary, labels),
        *(_grid(summary, labels, measure, notes) for measure in MEASURES),
        _cells(section, labels, notes),
    ]


def _both(section: Section, label: str, name: Name | str, measure: str) -> tuple[float, float]:
    """Ours and the paper's, on one sequence or as the "Average" over those that we have."""
    keys = [name.key] if isinstance(name, Name) else section.keys
    printed = [published.figure(measure, label, key.partition("/")[2]) for key in keys]
    return mean(section, label, keys, measure), float(np.mean(np.array(printed, float)))


def _sides(ours: float, theirs: float, digits: int) -> list[Entry]:
    return [Number(ours, digits), Number(theirs, digits), Number(ours - theirs, digits, signed=True)]


def _averages(summary: Summary, labels: list[str]) -> Table:
    section = summary.section
    rows: list[list[Entry]] = [[summary.tracker(label)] for label in labels]
    for measure, (_, _, digits) in MEASURES.items():
        for row, label in zip(rows, labels, strict=True):
            row += _sides(*_both(section, label, "Average", measure), digits + (measure != "centre_error"))
    return Table(
        "comparison",
        "Ours against the paper's: averages",
        sentences(
            f"Both sides are averaged over the same {counted(len(section.keys), 'sequence')}.",
            "The paper's figures are those that Yao et al. print; the difference is ours minus theirs.",
            left_out(section),
            starred(section),
            summary.tuning(labels),
        ),
        [
            Column("tracker", "Tracker"),
            *(Column(s, s, title) for _, title, _ in MEASURES.values() for s in _SIDES),
        ],
        rows,
        formats=("md",),
    )


def _grid(summary: Summary, labels: list[str], measure: str, notes: str) -> Table:
    section = summary.section
    number, title, digits = MEASURES[measure]

    def row(name: Name | str) -> list[Entry]:
        pairs = (_both(section, label, name, measure) for label in labels)
        return [name, *(Number(ours, digits, "({paper})", {"paper": theirs}) for ours, theirs in pairs)]

    return Table(
        "comparison",
        f"Ours against the paper's Table {number}: {title}",
        sentences("Ours, and in brackets the paper's.", notes),
        [Column("sequence", "Sequence"), *summary.columns(labels)],
        [row(name) for name in names_of(section).values()],
        [row("Average")],
        formats=("md",),
        folded=True,
    )


def _cells(section: Section, labels: list[str], notes: str) -> Table:
    names: list[Name | str] = [*names_of(section).values(), "Average"]
    rows: list[list[Entry]] = []
    for measure, (number, _, digits) in MEASURES.items():
        for name in names:
            stand_in = str(name.stand_in) if isinstance(name, Name) else ""
            for label in labels:
                ours, theirs = _both(section, label, name, measure)
                if not math.isnan(ours):
                    rows.append(
                        [f"Table {number}", measure, name, label, *_sides(ours, theirs, digits), stand_in]
                    )
    return Table(
        "comparison",
        "Ours against the paper's: every cell",
        sentences("The difference is ours minus the paper's.", notes),
        [
            *(Column(key, key.capitalize()) for key in ("table", "measure", "sequence", "tracker")),
            *map(Column, ("ours", "paper", "difference"), _SIDES),
            Column("stand_in", ""),
        ],
        rows,
        formats=("csv",),
        folded=True,
    )
