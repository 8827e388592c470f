"""The paper's Tables 1 to 4, from our runs."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from parttrack_cli.evaluation.paper import published
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import sentences, some, versions_note
from parttrack_cli.report.document import Column, Entry, Number, Table
from parttrack_cli.report.summary import Summary

# measure -> the paper's table, its name for the measure, and its decimals
MEASURES = {
    "overlap": (1, "overlap", 2),
    "centre_error": (3, "centre error (px)", 1),
    "success": (4, "success rate", 2),
}
THIRTEEN = {name: f"paper/{name}" for name in published.sequences()}  # Their keys, in the paper's order.


def left_out(section: Section) -> str:
    missing = [name for name, key in THIRTEEN.items() if key not in section.keys]
    return f"Left out of every average: {', '.join(missing)}." if missing else ""


def starred(section: Section) -> str:
    """Say which of our trackers have parts on the sequences where the paper's has none, and which do not."""
    names = [name for name in published.printed()["without_parts"] if THIRTEEN[name] in section.sources]
    with_parts, without = list[str](), list[str]()
    for label in section.trackers:
        cells = [cell for name in names if (cell := section.cells.get((label, THIRTEEN[name])))]
        if cells and section.versions[label].setup.tracker in (published.TRACKER, published.AS_PAPER):
            has_parts = any(cell.scored[0].load().passes[0].parts is not None for cell in cells)
            (with_parts if has_parts else without).append(label)
    if not (with_parts or without):
        return ""
    like_for_like = "which is the one to compare with the paper and its baselines"
    return sentences(
        f"The paper's tracker runs without parts on {', '.join(names)}.",
        f"So does {some(without)}, {like_for_like}." if without else "",
        f"{some(with_parts)} has parts there, which departs from the paper." if with_parts else "",
    )


def main_table(summary: Summary, measure: str) -> Table:
    section, (number, title, digits) = summary.section, MEASURES[measure]
    has_repeats = max(section.repeats.values()) > 1

    def entry(label: str, keys: list[str], is_average: bool = False) -> Number:
        """The mean on these sequences, with its deviations over frames and over repeats."""
        total = section.total(label, keys)
        runs = [[run.score[measure] for run in section.cells[label, key].scored] for key in keys if total]
        each_run = np.mean(runs or [[math.nan]], axis=0)
        over_frames = total.measures.get(f"{measure}_sd", math.nan) if total else math.nan
        if measure == "success":
            over_frames = np.sqrt(each_run * (1 - each_run)).mean()
        extras = {"sd": math.nan if is_average else over_frames}
        if has_repeats:
            extras["sd_runs"] = float(np.std(each_run, ddof=1)) if len(each_run) > 1 else math.nan
        # The paper prints no deviation for a success rate, where it follows from the rate.
        is_plain = measure == "success" or math.isnan(extras["sd"]) or not summary.presentation.intervals
        value = summary.number(measure, total[measure] if total else math.nan, digits, **extras)
        return replace(value, aside="" if is_plain else "± {sd}")

    def row(name: Entry, keys: list[str]) -> Sequence[Entry]:
        return [
            name,
            *summary.ranked(measure, [entry(label, keys, name == "Average") for label in section.versions]),
        ]

    sources = [section.sources.get(key) for key in THIRTEEN.values()]
    meaning = f"Mean{' ± deviation' if summary.presentation.intervals else ''} over the labelled frames"
    meaning = "The share of labelled frames with overlap above 0.5" if measure == "success" else meaning
    caption = sentences(
        f"Our runs on {len(section.keys)} of the paper's {len(THIRTEEN)} sequences.",
        f"{meaning}; the best is in bold.",
        "Scores are percentages." if summary.unit(measure) > 1 else "",
        _remarks(summary),
        summary.stand_ins,
        summary.tuning(),
    )
    return Table(
        f"table{number}_{measure}",
        f"Table {number}: {title}",
        caption,
        [Column("sequence", "Sequence"), *summary.columns(section.versions)],
        [row(summary.sequences.get(key, name), [key]) for name, key in THIRTEEN.items()],
        [row("Average", section.keys)],
        {
            "source": [source.origin if source else "" for source in sources],
            "stand_in": [str(source.stand_in) if source else "" for source in sources],
        },
    )


def challenges(summary: Summary) -> Table:
    section, rows, names = summary.section, list[Sequence[Entry]](), list[Entry]()
    for measure, (_, title, digits) in MEASURES.items():
        for challenge, members in published.printed()["challenges"].items():
            found = [name for name in members if THIRTEEN[name] in section.keys]
            numbers = summary.means(measure, section.versions, [THIRTEEN[name] for name in found], digits)
            rows.append([challenge, title, f"{len(found)} of {len(members)}", *numbers])
            names.append(" ".join(found))
    caption = sentences(
        "Means of our runs over the sequences that the paper lists for each challenge.",
        "Overlap and success are percentages." if summary.presentation.percent else "",
        _remarks(summary),
        summary.tuning(),
    )
    columns = [*map(Column, ("challenge", "measure", "available"), ("Challenge", "Measure", "Sequences"))]
    columns += summary.columns(section.versions)
    return Table(
        "table2_challenges",
        "Table 2: results by challenge",
        caption,
        columns,
        rows,
        extra={"sequences": names},
    )


def _remarks(summary: Summary) -> str:
    section = summary.section
    repeats = (
        section.repeats_note or "Each figure is one run, so close averages may swap with the seed or start."
    )
    return sentences(starred(section), repeats, versions_note(section.versions), left_out(section))
