"""The paper's Tables 1 to 4, from our runs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from parttrack_cli.datasets.suites import PAPER
from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.section import Cell, Section
from parttrack_cli.evaluation.wording import sentences, versions_note
from parttrack_cli.report.document import Column, Entry, Number, Table
from parttrack_cli.report.summary import Summary, stand_ins

# measure -> the paper's table, its name for the measure, and its decimals
MEASURES = {
    "overlap": (1, "overlap", 2),
    "centre_error": (3, "centre error (px)", 1),
    "success": (4, "success rate", 2),
}


def thirteen() -> dict[str, str]:
    """The keys of the paper's sequences by name, in its order."""
    return {name: f"{PAPER}/{name}" for name in published.sequences()}


def main_trackers(section: Section) -> list[str]:
    """The tables' columns, the paper's first. Variants that ran only for a side experiment are left out."""
    order = published.printed()["trackers"]
    labels = [label for label in section.versions if not section.rows(label).side] or list(section.versions)
    return sorted(
        labels, key=lambda label: (*order, section.versions[label].label).index(section.versions[label].label)
    )


def mean(section: Section, label: str, keys: Sequence[str], measure: str) -> float:
    """NaN unless the tracker has all its runs on each of the sequences."""
    total = section.total(label, keys)
    return total[measure] if total else math.nan


def left_out(section: Section) -> str:
    missing = [name for name, key in thirteen().items() if key not in section.keys]
    return f"Left out of every average: {', '.join(missing)}." if missing else ""


def starred(section: Section) -> str:
    """On the sequences that the paper's tables star, and whether our runs have parts there."""
    cells = {
        name: section.cells.get(("parttrack", thirteen()[name]))
        for name in published.printed()["without_parts"]
    }
    parts = {name: cell.scored[0].load().passes[0].parts for name, cell in cells.items() if cell}
    ours = (
        "ours has parts there"
        if any(one is not None and one.size for one in parts.values())
        else "so does ours"
    )
    return f"The paper's tracker runs without parts on {', '.join(parts)}; {ours}." if parts else ""


def main_table(summary: Summary, labels: list[str], measure: str) -> Table:
    section = summary.section
    number, title, digits = MEASURES[measure]
    repeats = max(len(cell.scored) for cell in section.cells.values())

    def entry(mean: float, over_frames: float, each_run: Sequence[float]) -> Number:
        extras = {"sd": over_frames}
        if repeats > 1:
            extras["sd_runs"] = float(np.std(each_run, ddof=1)) if len(each_run) > 1 else math.nan
        # The paper prints no deviation for a success rate, where it follows from the rate.
        plain = measure == "success" or math.isnan(over_frames) or not summary.presentation.intervals
        return replace(summary.number(measure, mean, digits, **extras), aside="" if plain else "± {sd}")

    def of_cell(cell: Cell | None) -> Number:
        if cell is None:
            return entry(math.nan, math.nan, [])
        each_run = np.array([run.score[measure] for run in cell.scored])
        spread = (
            np.sqrt(each_run * (1 - each_run)).mean() if measure == "success" else cell.score[f"{measure}_sd"]
        )
        return entry(cell.score[measure], spread, each_run.tolist())

    rows: list[list[Entry]] = []
    for name, key in thirteen().items():
        numbers = summary.ranked(measure, [of_cell(section.cells.get((label, key))) for label in labels])
        if source := section.sources.get(key):
            rows.append([summary.sequences[key], *numbers, source.origin, str(source.stand_in)])
        else:
            rows.append([name, *numbers, "", ""])
    averages = [
        entry(mean(section, label, section.keys, measure), math.nan, _averages(section, label, measure))
        for label in labels
    ]
    return Table(
        f"table{number}_{measure}",
        f"Table {number}: {title}",
        sentences(
            f"Our runs on {len(section.keys)} of the paper's {len(rows)} sequences.",
            "The share of labelled frames with overlap above 0.5; the best is in bold."
            if measure == "success"
            else f"Mean{' ± deviation' if summary.presentation.intervals else ''} over the labelled frames; "
            "the best is in bold.",
            "Scores are percentages." if summary.unit(measure) > 1 else "",
            section.repeats_note,
            versions_note(labels),
            left_out(section),
            stand_ins(section),
            summary.tuning(),
        ),
        [
            Column("sequence", "Sequence"),
            *summary.columns(labels),
            Column("source", ""),
            Column("stand_in", ""),
        ],
        rows,
        [["Average", *summary.ranked(measure, averages), "", ""]],
    )


def _averages(section: Section, label: str, measure: str) -> list[float]:
    """The average over sequences, for each repeat that has them all."""
    if label not in section.complete:
        return []
    by_variant: dict[str, list[float]] = {}
    for key in section.sources:
        cell = section.cells[label, key]
        for run in cell.scored:
            by_variant.setdefault(run.variant, []).append(run.score[measure])
    return [float(np.mean(values)) for values in by_variant.values() if len(values) == len(section.sources)]


def challenges(summary: Summary, labels: list[str]) -> Table:
    section = summary.section
    rows: list[list[Entry]] = []
    for measure, (_, title, digits) in MEASURES.items():
        for challenge, members in published.printed()["challenges"].items():
            found = [name for name in members if thirteen()[name] in section.keys]
            keys = [thirteen()[name] for name in found]
            numbers = [
                summary.number(measure, mean(section, label, keys, measure), digits) for label in labels
            ]
            numbers = summary.ranked(measure, numbers)
            rows.append([challenge, title, f"{len(found)} of {len(members)}", *numbers, " ".join(found)])
    return Table(
        "table2_challenges",
        "Table 2: results by challenge",
        sentences(
            "Means of our runs over the sequences that the paper lists for each challenge.",
            "Overlap and success are percentages." if summary.presentation.percent else "",
            section.repeats_note,
            left_out(section),
            summary.tuning(),
        ),
        [
            Column("challenge", "Challenge"),
            Column("measure", "Measure"),
            Column("available", "Sequences"),
            *summary.columns(labels),
            Column("sequences", ""),
        ],
        rows,
    )
