"""The paper's Tables 1 to 4, from our runs."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.wording import sentences, some, versions_note
from parttrack_cli.paper import published
from parttrack_cli.report.document import SEQUENCE, Column, Number, Table
from parttrack_cli.report.summary import Summary


class Printed(NamedTuple):
    """How the paper prints a measure."""

    table: int
    title: str
    digits: int


MEASURES = {
    "overlap": Printed(1, "overlap", 2),
    "centre_error": Printed(3, "centre error (px)", 1),
    "success": Printed(4, "success rate", 2),
}
THIRTEEN = {name: f"paper/{name}" for name in published.sequences()}  # Their keys, in the paper's order.


def left_out(section: Section) -> str:
    missing = [name for name, key in THIRTEEN.items() if key not in section.ids]
    return f"Left out of every average: {', '.join(missing)}." if missing else ""


def starred(section: Section) -> str:
    """Say which of our trackers have parts on the sequences where the paper's has none, and which do not."""
    names = [name for name in published.printed()["without_parts"] if THIRTEEN[name] in section.records]
    with_parts, without = list[str](), list[str]()
    for label in section.trackers:
        cells = [cell for name in names if (cell := section.runs.get((label, THIRTEEN[name])))]
        if cells and section.versions[label].setup.tracker in (published.TRACKER, published.AS_PAPER):
            has_parts = any(cell[0].load().passes[0].parts is not None for cell in cells)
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
    """Make Table 1, 3 or 4, with a row for each of the thirteen sequences."""
    section, (number, title, _), rows = summary.section, MEASURES[measure], []
    for name, key in (*THIRTEEN.items(), ("Average", "")):
        numbers = [_with_deviations(summary, measure, label, key) for label in section.versions]
        rows.append([summary.sequences.get(key, name), *summary.ranked(measure, numbers)])
    meaning = f"Mean{' ± deviation' if summary.presentation.intervals else ''} over the labelled frames"
    meaning = "The share of labelled frames with overlap above 0.5" if measure == "success" else meaning
    caption = sentences(
        f"Our runs on {len(section.ids)} of the paper's {len(THIRTEEN)} sequences.",
        f"{meaning}; the best is in bold.",
        "Scores are percentages." if summary.unit(measure) > 1 else "",
        _remarks(summary),
        summary.stand_ins,
        summary.tuning(),
    )
    sources = [*map(section.records.get, THIRTEEN.values()), None]
    extra = {
        "source": [source and source.origin for source in sources],
        "stand_in": [source and source.stand_in for source in sources],
    }
    cells = pd.DataFrame(rows, columns=[SEQUENCE, *summary.columns(section.versions)])
    return Table(f"table{number}_{measure}", f"Table {number}: {title}", caption, cells, 1, extra)


def _with_deviations(summary: Summary, measure: str, label: str, key: str) -> Number:
    """Return the mean on a sequence, or without a key on all, with its deviations over frames and repeats."""
    section, keys = summary.section, [key] if key else summary.section.ids
    total = section.total(label, keys)
    runs = [[run.score[measure] for run in section.runs[label, own]] for own in keys if total]
    each_run = np.mean(runs or [[math.nan]], axis=0)
    over_frames = total.measures.get(f"{measure}_sd", math.nan) if total else math.nan
    if measure == "success":
        over_frames = np.sqrt(each_run * (1 - each_run)).mean()
    over_runs = float(np.std(each_run, ddof=1)) if len(each_run) > 1 else math.nan
    values = (total[measure] if total else math.nan, over_frames if key else math.nan, over_runs)
    mean, sd, sd_runs = (summary.number(measure, value, MEASURES[measure].digits) for value in values)
    extras = {"sd": sd.value} | ({"sd_runs": sd_runs.value} if max(section.repeats.values()) > 1 else {})
    # The paper prints no deviation for a success rate, where it follows from the rate.
    is_plain = measure == "success" or math.isnan(sd.value) or not summary.presentation.intervals
    return replace(mean, remark="" if is_plain else f"± {sd}", extras=extras)


def challenges(summary: Summary) -> Table:
    """Make Table 2, with our means for each of its challenges."""
    section, rows, names = summary.section, [], []
    for measure, (_, title, digits) in MEASURES.items():
        for challenge, members in published.printed()["challenges"].items():
            found = [name for name in members if THIRTEEN[name] in section.ids]
            numbers = summary.means(measure, section.versions, [THIRTEEN[name] for name in found], digits)
            rows.append([challenge, title, f"{len(found)} of {len(members)}", *numbers])
            names.append(" ".join(found))
    caption = sentences(
        "Means of our runs over the sequences that the paper lists for each challenge.",
        "Overlap and success are percentages." if summary.presentation.percent else "",
        _remarks(summary),
        summary.tuning(),
    )
    columns = map(Column, ("challenge", "measure", "available"), ("Challenge", "Measure", "Sequences"))
    cells = pd.DataFrame(rows, columns=[*columns, *summary.columns(section.versions)])
    return Table(
        "table2_challenges", "Table 2: results by challenge", caption, cells, 0, {"sequences": names}
    )


def _remarks(summary: Summary) -> str:
    section = summary.section
    single = "Each figure is one run, so close averages may swap with the seed or start."
    repeats = section.repeats_note or single
    return sentences(starred(section), repeats, versions_note(section.versions), left_out(section))
