"""The page of `parttrack compare`: a table of the sequences, and pictures of those that got worst."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd

from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.comparison import Comparison
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.report.document import SEQUENCE, Column, Number, Plot, Table
from parttrack_cli.report.figures import charts, elements, strips
from parttrack_cli.report.figures.layers import Layer, Scene, frame_at
from parttrack_cli.report.figures.styles import styles_for
from parttrack_cli.report.html import page
from parttrack_cli.report.terminal import spans_text

ACROSS = 4  # The frames that show one stretch.


def page_of(comparison: Comparison, locator: Locator) -> str:
    """Return the page as HTML. A sequence whose frames cannot be read has its chart alone."""
    table, old, new, blocks = comparison.table, comparison.old, comparison.new, []
    for key in table.index[table.behind.map(bool)]:
        with suppress(InputError):
            for plot, suffix in _figures(comparison, key, locator):
                blocks.append(page.Block.of(plot, elements.render(plot.draw, [suffix])[0]))
    cells = {
        SEQUENCE: table.sequence,
        Column("old", old): table.old.map(Number),
        Column("new", new): table.new.map(Number),
        Column("difference", "Difference"): table.difference.map(partial(Number, signed=True)),
        Column("behind", "Behind on frames"): table.behind.map(spans_text),
    }
    blocks.append(page.Block(Table("compare", "Sequences, the worst change first", "", pd.DataFrame(cells))))
    return page.render([page.Part(f"{old} against {new}", blocks, comparison.lines)], [])


def _figures(comparison: Comparison, key: str, locator: Locator) -> Iterator[tuple[Plot, str]]:
    section, spans = comparison.section, comparison.table.behind[key]
    name, length = section.names[key], len(section.records[key].annotation.truth)
    new, old = styles_for([comparison.new, comparison.old], {}, {}).values()
    numbers, *overlaps = comparison.overlaps(key)
    lines = [charts.Line(style, numbers, values) for style, values in zip((old, new), overlaps, strict=True)]
    draw = partial(charts.over_time, [charts.Panel(name, length, lines)], "overlap")
    yield Plot(name, f"{name}: overlap", f"{new.label} is behind on frames {spans_text(spans)}.", draw), "png"
    if sequence := locator.find(section.records[key]):
        layers = [Layer.of_truth(sequence.annotation)]
        for style in (old, new):
            layers.append(Layer.of(style, section.runs[style.label, key][0].load()).last(length))
        shown = [np.linspace(first, last, ACROSS).round().astype(int) - 1 for first, last in spans]
        frames = [frame_at(sequence, row) for row in np.ravel(shown).tolist()]
        draw = partial(strips.draw, [Scene.row(layers, rows) for rows in shown], "", frames)
        caption = "A row for each stretch, the worst first. The boxes are those of the first repeat."
        yield Plot(name, f"{name}: frames", caption, draw), "jpg"
