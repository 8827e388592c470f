"""What every figure is built from: the look, axes placed in inches, legends and notes; and its bytes."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from parttrack_cli.evaluation.wording import one_line
from parttrack_cli.report.figures import fonts
from parttrack_cli.report.figures.style import TRUTH, Pen, short

DPI = 200
WIDTH = 7.0  # inches: both columns of a conference paper
COLUMN = 3.25  # one of them

_LOOK: dict[str, Any] = {
    "font.family": fonts.FAMILIES,
    "font.size": 8,
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "svg.hashsalt": "",  # the same bytes each time
    "pdf.fonttype": 42,  # TrueType; publishers refuse matplotlib's default, Type 3
    "axes.titlesize": 8.5,
    "axes.titlepad": 3,
    "axes.titley": 1.0,
    "axes.labelpad": 2.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8e8e8",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.title_fontsize": 7.5,
    "legend.handlelength": 2.8,
    "legend.columnspacing": 1.4,
    "legend.labelspacing": 0.35,
    "legend.borderaxespad": 0,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {"labelsize": 7, "major.size": 2.5, "major.width": 0.6, "major.pad": 2}.items()
    },
}
_SAVING: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 3}},
    "jpg": {"pil_kwargs": {"quality": 85}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def render(draw: Callable[[], Figure], suffixes: Sequence[str]) -> list[bytes]:
    """Draw a figure, whatever the user's matplotlibrc says, and give it in each format."""
    fonts.install()
    with matplotlib.style.context(["default", _LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        figure = draw()
        edges = figure.get_tightbbox().padded(0.04)
        buffers = [io.BytesIO() for _ in suffixes]
        for suffix, buffer in zip(suffixes, buffers, strict=True):
            figure.savefig(buffer, format=suffix, dpi=figure.dpi, bbox_inches=edges, **_SAVING[suffix])
    return [buffer.getvalue() for buffer in buffers]


def sheet(dpi: int = DPI) -> Figure:
    """One inch square, so that its coordinates are inches. `render` widens it to what was drawn."""
    figure = Figure((1, 1), dpi)
    FigureCanvasAgg(figure)
    return figure


def place(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Axes at this many inches right of and below the corner of the drawing."""
    return figure.add_axes((left, -top - height, width, height))


def stroke(pen: Pen, width: float = 1.0) -> dict[str, Any]:
    """Keyword arguments for a line or a patch."""
    return {
        "color": pen.colour,
        "linestyle": (0, pen.dash) if pen.dash else "-",
        "linewidth": width * (1.6 if pen.bold else 1),
        "zorder": 5 if pen == TRUTH else 4 if pen.bold else 3,
    }


def legend(owner: Figure | Axes, pens: Sequence[Pen], notes: Sequence[str] = (), **options: Any) -> Legend:
    """Each pen's label, followed by its note."""
    made = owner.legend([Line2D([], [], **stroke(pen, 1.2)) for pen in pens], ["x"] * len(pens), **options)
    # Set afterwards, since matplotlib drops a label that starts with an underscore.
    for index, (text, pen) in enumerate(zip(made.get_texts(), pens, strict=True)):
        text.set_text(short(pen.label) + (notes[index] if notes else ""))
    return made


def legend_above(figure: Figure, pens: Sequence[Pen], width: float, gap: float = 0.22) -> None:
    """Centred over a drawing that is `width` inches wide, in as few rows as fit."""
    place: dict[str, Any] = {
        "loc": "lower center",
        "bbox_to_anchor": (width / 2, gap),
        "bbox_transform": figure.transFigure,
    }
    legend(figure, pens, ncols=legend_columns([short(pen.label) for pen in pens], width), **place)


def legend_columns(texts: Sequence[str], width: float) -> int:
    """The most columns that fit in `width` inches."""
    font = FontProperties(size=_LOOK["legend.fontsize"])
    widths = [0.45 + text_to_path.get_text_width_height_descent(text, font, False)[0] / 72 for text in texts]

    def fits(columns: int) -> bool:
        return sum(map(max, np.array_split(widths, columns))) <= width + 0.12

    most = next(filter(fits, range(len(texts), 1, -1)), 1)
    return math.ceil(len(texts) / math.ceil(len(texts) / most))


def small_print(figure: Figure, left: float, top: float, text: str, width: float) -> None:
    """A note under a drawing, wrapped to `width` inches."""
    if text:
        lines = textwrap.fill(re.sub("([†‡]) ", "\\1\xa0", one_line(text)), int(width * 20))
        figure.text(left, -top, lines, fontsize=6.5, color="#555555", va="top")
