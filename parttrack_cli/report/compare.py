"""The page of `parttrack compare`: a table of the sequences, and pictures of those that got worst."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.comparison import Comparison
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.report.document import Column, Entry, Number, Plot, Table
from parttrack_cli.report.figures import annotated_frames, charts, elements, style
from parttrack_cli.report.figures.annotated_frames import Scene, Track
from parttrack_cli.report.html import page
from parttrack_cli.report.qualitative import truth_track
from parttrack_cli.report.terminal import spans_text

ACROSS = 4  # Frames that show one stretch.


def page_of(comparison: Comparison, locator: Locator) -> str:
    """Return the page as HTML. A sequence whose frames cannot be read has its chart alone."""
    table, old, new = comparison.table, comparison.old, comparison.new
    columns = map(Column, table.columns, ["Sequence", old, new, "Difference", "Behind on frames"])
    rows: list[list[Entry]] = [
        [
            row.sequence,
            Number(row.old),
            Number(row.new),
            Number(row.difference, signed=True),
            spans_text(row.behind),
        ]
        for row in table.itertuples()
    ]
    blocks = [
        page.table_block(Table("compare", "Sequences, the worst change first", "", list(columns), rows))
    ]
    for key in table.index[table.behind.map(bool)]:
        with suppress(InputError):
            for plot, suffix in _figures(comparison, key, locator):
                blocks.insert(-1, page.figure_block(plot, elements.render(plot.draw, [suffix])[0]))
    return page.render([page.plain(f"{old} against {new}", comparison.lines, blocks)], [])


def _figures(comparison: Comparison, key: str, locator: Locator) -> Iterator[tuple[Plot, str]]:
    section, spans = comparison.section, comparison.table.behind[key]
    name, length = section.names[key], len(section.sources[key].annotation.truth)
    pens = [style.Pen(comparison.old, style.BLUE, ()), style.Pen(comparison.new, style.VERMILION, ())]
    frames, *overlaps = comparison.overlaps(key)
    lines = [charts.Line(pen, frames, values) for pen, values in zip(pens, overlaps, strict=True)]
    draw = partial(charts.over_time, [charts.Panel(name, length, lines)], "overlap")
    yield (
        Plot(name, f"{name}: overlap", f"{comparison.new} is behind on frames {spans_text(spans)}.", draw),
        "png",
    )
    if sequence := locator.find(section.sources[key]):
        tracks = [truth_track(sequence)]
        tracks += [Track.of(pen, section.cells[pen.label, key].scored[0].load()).last(length) for pen in pens]
        shown = [(np.linspace(first, last, ACROSS).round().astype(int) - 1).tolist() for first, last in spans]
        scenes = [
            [Scene(f"#{row + 1}", [track.at(row) for track in tracks]) for row in rows] for rows in shown
        ]
        pictures = annotated_frames.frames_of([sequence] * len(shown) * ACROSS, np.ravel(shown).tolist())
        caption = "A row for each stretch, the worst first. The boxes are those of the first repeat."
        yield (
            Plot(name, f"{name}: frames", caption, partial(annotated_frames.strips, scenes, "", pictures)),
            "jpg",
        )
