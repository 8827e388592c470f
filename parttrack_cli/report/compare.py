"""The page of `parttrack compare`: a table of the sequences, and pictures of those that got worst."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.comparison import Comparison
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.report import page
from parttrack_cli.report.figures import charts, elements, strips
from parttrack_cli.report.figures.layers import Layer, Scene, frame_at
from parttrack_cli.report.figures.styles import styles_for
from parttrack_cli.report.renderer import Plot
from parttrack_cli.report.table import SEQUENCE, Column, Number, Table
from parttrack_cli.report.terminal import spans_text

ACROSS = 4  # So many frames show one stretch.


def page_of(comparison: Comparison, locator: Locator) -> str:
    """Return the page as HTML. A sequence whose frames cannot be read has its chart alone."""
    table, old, new = comparison.table, comparison.old, comparison.new
    items, urls = list[Table | Plot](), {}
    for sequence in table.index[table.behind.map(bool)]:
        with suppress(InputError):
            for plot, suffix in _plots(comparison, sequence, locator):
                items.append(plot)
                urls[plot.image] = page.embedded(suffix, elements.render(plot.draw, [suffix])[0])
    cells = {
        SEQUENCE: table.sequence,
        Column("old", old): table.old.map(Number),
        Column("new", new): table.new.map(Number),
        Column("difference", "Difference"): table.difference.map(partial(Number, signed=True)),
        Column("behind", "Behind on frames"): table.behind.map(spans_text),
    }
    items.append(Table("compare", "Sequences, the worst change first", "", pd.DataFrame(cells)))
    return page.render([page.PageSection(f"{old} against {new}", items, comparison.lines)], urls)


def _plots(comparison: Comparison, sequence: str, locator: Locator) -> Iterator[tuple[Plot, str]]:
    """Yield the overlaps over time, and frames of the worst stretches, each with its image's suffix."""
    section, spans = comparison.section, comparison.table.behind[sequence]
    name, length = section.names[sequence], len(section.records[sequence].annotation.truth)
    new, old = styles_for([comparison.new, comparison.old], {}, {}).values()
    frames, old_overlaps, new_overlaps = comparison.overlaps(sequence)
    lines = [charts.Line(old, frames, old_overlaps), charts.Line(new, frames, new_overlaps)]
    draw = partial(charts.over_time, [charts.Panel(name, length, lines)], "overlap")
    caption = f"{new.name} is behind on frames {spans_text(spans)}."
    yield Plot(f"{name}/overlap", f"{name}: overlap", caption, draw), "png"
    if found := locator.find(section.records[sequence]):
        layers = [Layer.of_truth(found.annotation)]
        for style in (old, new):
            layers.append(Layer.of(style, section.runs[style.name, sequence][0].load()).last(length))
        shown = [np.linspace(first, last, ACROSS).round().astype(int) - 1 for first, last in spans]
        pictures = [frame_at(found, row) for row in np.ravel(shown).tolist()]
        draw = partial(strips.draw, [Scene.each(layers, rows) for rows in shown], "", pictures)
        caption = "A row for each stretch, the worst first. The boxes are those of the first repeat."
        yield Plot(f"{name}/frames", f"{name}: frames", caption, draw), "jpg"
