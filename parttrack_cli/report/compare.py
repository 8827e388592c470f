"""The page of `parttrack compare`: a table of the sequences, and pictures of those that got worst."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.comparison import Comparison
from parttrack_cli.evaluation.store.locate import Locator
from parttrack_cli.report.document import Column, Entry, Number, Plot, Table
from parttrack_cli.report.figures import annotated_frames, charts, elements, style
from parttrack_cli.report.figures.annotated_frames import Scene, Track
from parttrack_cli.report.html import page
from parttrack_cli.report.qualitative import truth_track
from parttrack_cli.report.terminal import spans_text

ACROSS = 4  # Frames that show one stretch.


def page_of(comparison: Comparison, locator: Locator) -> str:
    """Return the page as HTML. A sequence whose frames cannot be read has its chart alone."""
    table = comparison.table
    headings = [
        "Sequence",
        comparison.old,
        comparison.new,
        "Difference",
        f"Frames where {comparison.new} falls behind",
    ]
    rows: list[list[Entry]] = [
        [name, Number(old), Number(new), Number(difference, signed=True), spans_text(behind)]
        for name, old, new, difference, behind in table.itertuples(index=False)
    ]
    listing = Table(
        "compare", "Sequences, the worst change first", "", list(map(Column, table.columns, headings)), rows
    )
    figures = [
        block for key in table.index[table.behind.map(bool)] for block in _figures(comparison, key, locator)
    ]
    title = f"{comparison.old} against {comparison.new}"
    return page.render([page.plain(title, comparison.lines, [*figures, page.table_block(listing)])], [])


def _figures(comparison: Comparison, key: str, locator: Locator) -> Iterator[dict[str, Any]]:
    section, spans = comparison.section, comparison.table.behind[key]
    name, source = section.names[key], section.sources[key]
    pens = [
        style.Pen(comparison.old, style.BLUE, style.SOLID),
        style.Pen(comparison.new, style.VERMILION, style.SOLID),
    ]
    frames, *overlaps = comparison.overlaps(key)
    lines = [charts.Line(pen, frames, values) for pen, values in zip(pens, overlaps, strict=True)]
    length = len(source.annotation.truth)
    draw = partial(charts.over_time, [charts.Panel(name, length, lines)], "overlap")
    caption = f"{comparison.new} falls behind on frames {spans_text(spans)}."
    yield page.figure_block(Plot(name, f"{name}: overlap", caption, draw), elements.render(draw, ["png"])[0])
    if not (sequence := locator.find(source)):
        return
    tracks = [Track.of(pen, section.cells[pen.label, key].scored[0].load()).last(length) for pen in pens]
    tracks.insert(0, truth_track(sequence))
    shown = [
        np.unique(np.linspace(first - 1, last - 1, ACROSS).round().astype(int)).tolist()
        for first, last in spans
    ]
    scenes = [[Scene(f"#{row + 1}", [track.at(row) for track in tracks]) for row in rows] for rows in shown]
    wanted = [row for rows in shown for row in rows]
    with suppress(InputError):
        draw = partial(
            annotated_frames.strips, scenes, "", annotated_frames.frames_of([sequence] * len(wanted), wanted)
        )
        caption = "A row for each stretch, the worst first. The boxes are those of the first repeat."
        yield page.figure_block(
            Plot(name, f"{name}: frames", caption, draw), elements.render(draw, ["jpg"])[0]
        )
