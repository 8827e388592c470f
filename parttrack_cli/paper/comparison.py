"""Our figures beside those that the paper prints, cell by cell."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from parttrack_cli.evaluation.wording import capital, counted, sentences
from parttrack_cli.paper import published
from parttrack_cli.paper.tables import MEASURES, left_out, starred
from parttrack_cli.report.document import SEQUENCE, TRACKER, Column, Name, Number, Table
from parttrack_cli.report.summary import Summary

_SIDES = {"ours": "ours", "paper": "the paper's", "difference": "difference"}
_TITLE = "Ours against the paper's"


def tables(summary: Summary, aliases: str) -> Iterator[Table]:
    """Yield the averages and a grid for each table, for comparison.md, and every cell for comparison.csv."""
    section = summary.section
    labels = [label for label in published.columns() if label in section.trackers]
    if not labels:
        return
    names = [*(replace(name, tuned=False) for name in summary.sequences.values()), Name("Average")]
    remarks = sentences(left_out(section), starred(section), section.repeats_note, aliases)
    notes = sentences(f"{capital(summary.coverage)}.", remarks, summary.stand_ins, summary.tuning(labels))

    def sides(measure: str, name: Name, label: str, finer: bool = False) -> list[Number]:
        """Return ours, the paper's and their difference, on one sequence or on average."""
        keys = [name.key] if name.key else section.ids
        printed = [published.figures(label, key.partition("/")[2]).get(measure) for key in keys]
        ours, theirs = section.mean(label, keys, measure), float(np.mean(np.array(printed, float)))
        digits = MEASURES[measure].digits + (finer and measure != "centre_error")
        return [Number(ours, digits), Number(theirs, digits), Number(ours - theirs, digits, signed=True)]

    cells = pd.DataFrame({TRACKER: map(summary.tracker, labels)})
    for measure, (_, title, _) in MEASURES.items():
        columns = [Column(key, side, title) for key, side in _SIDES.items()]
        cells[columns] = [sides(measure, names[-1], label, finer=True) for label in labels]
    caption = sentences(
        f"Both sides are averaged over the same {counted(len(section.ids), 'sequence')}.",
        "The paper's figures are those that Yao et al. print; the difference is ours minus theirs.",
        remarks,
        summary.tuning(labels),
    )
    yield Table("comparison", f"{_TITLE}: averages", caption, cells, formats=("md", "html"))

    rows, stand_ins = [], []
    for measure, (number, title, _) in MEASURES.items():
        grid = {name: list[object]([name]) for name in names}
        for name, label in product(names, labels):
            ours, theirs, difference = sides(measure, name, label)
            grid[name].append(replace(ours, remark=f"({theirs})" if str(theirs) else ""))
            if not math.isnan(ours.value):
                rows.append([f"Table {number}", measure, name, label, ours, theirs, difference])
                stand_ins.append(name.stand_in if name.key else "")
        cells = pd.DataFrame(grid.values(), columns=[SEQUENCE, *summary.columns(labels)])
        title, caption = f"{_TITLE} Table {number}: {title}", f"Ours, and in brackets the paper's. {notes}"
        yield Table("comparison", title, caption, cells, footer=1, formats=("md", "html"), folded=True)

    columns = [Column("table", "Table"), Column("measure", "Measure"), SEQUENCE, TRACKER]
    cells = pd.DataFrame(rows, columns=[*columns, *map(Column, _SIDES, _SIDES.values())])
    caption, extra = f"The difference is ours minus the paper's. {notes}", {"stand_in": stand_ins}
    yield Table("comparison", f"{_TITLE}: every cell", caption, cells, 0, extra, ("csv", "html"), folded=True)
