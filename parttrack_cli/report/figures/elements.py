"""What every figure is built from: the look, the font, axes placed in inches, legends and notes."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import matplotlib.style
import numpy as np
from fontTools import subset
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, fontManager
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from parttrack_cli import config
from parttrack_cli.evaluation.wording import one_line
from parttrack_cli.report.figures.styles import TRUTH, Style, short

DPI = 200
WIDTH = 7.0  # The inches across both columns of a conference paper.
COLUMN = 3.25  # The inches across one.
_SAVING: dict[str, dict[str, Any]] = {  # No file holds a date.
    "png": {"pil_kwargs": {"compress_level": 3}},
    "jpg": {"pil_kwargs": {"quality": 85}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
LOOK = config.shipped("report/figures")["style"] | {"font.family": ["DejaVu Sans Latin", "DejaVu Sans"]}


def render(draw: Callable[[], Figure], suffixes: Sequence[str]) -> list[bytes]:
    """Draw a figure, whatever the user's matplotlibrc says, and return its file in each format."""
    _install_latin_font()
    with matplotlib.style.context(["default", LOOK]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
        figure = draw()
        edges = figure.get_tightbbox().padded(0.04)
        buffers = [io.BytesIO() for _ in suffixes]
        for suffix, buffer in zip(suffixes, buffers, strict=True):
            figure.savefig(buffer, format=suffix, dpi=figure.dpi, bbox_inches=edges, **_SAVING[suffix])
    return [buffer.getvalue() for buffer in buffers]


@cache
def _install_latin_font() -> TemporaryDirectory[str]:
    """Give matplotlib a small copy of DejaVu Sans. The cache keeps its folder until the process ends.

    A PDF embeds the letters that it uses. Cutting them from the whole font makes a report 1.6 times as slow.
    """
    folder = TemporaryDirectory(prefix="parttrack-fonts-", ignore_cleanup_errors=True)
    options = subset.Options(legacy_kern=True, notdef_outline=True, hinting=False)
    options.drop_tables += ["GPOS", "GSUB", "GDEF", "MATH", "FFTM"]
    for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
        with subset.load_font(Path(matplotlib.get_data_path(), "fonts/ttf", name), options) as font:
            cutter = subset.Subsetter(options)
            cutter.populate(unicodes=range(32, 127), text="\xa0±·†‡…−")
            cutter.subset(font)
            for number in (1, 16):  # These records of a TrueType font name its family.
                font["name"].setName(LOOK["font.family"][0], number, 3, 1, 0x409)
            font.save(Path(folder.name, name))
        fontManager.addfont(Path(folder.name, name))
    return folder


def blank(dpi: int = DPI) -> Figure:
    """Make a figure one inch square, so that its coordinates are inches. `render` widens it."""
    return FigureCanvasAgg(Figure((1, 1), dpi)).figure


def add_axes(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    """Add axes at this many inches right of and below the corner of the drawing."""
    return figure.add_axes((left, -top - height, width, height))


def stroke(style: Style, width: float = 1.0) -> dict[str, Any]:
    """Return the keyword arguments for a line or a patch."""
    return {
        "color": style.colour,
        "linestyle": (0, style.dash) if style.dash else "-",
        "linewidth": width * (1.6 if style.bold else 1),
        "zorder": 5 if style == TRUTH else 4 if style.bold else 3,
    }


def legend(figure: Figure, styles: list[Style], width: float, side: Any, spot: tuple[float, float]) -> Legend:
    """Add a legend with its `side` at `spot`, in as few rows as fit into `width` inches."""
    font = FontProperties(size=LOOK["legend.fontsize"])
    sizes = [text_to_path.get_text_width_height_descent(style.name, font, False) for style in styles]
    inches = [0.45 + points / 72 for points, _, _ in sizes]  # Each name follows a sample of its line.
    for rows in range(1, len(styles) + 1):
        columns = math.ceil(len(styles) / rows)
        if sum(map(max, np.array_split(inches, columns))) <= width + 0.12:
            break
    samples = [Line2D([], [], **stroke(style, 1.2)) for style in styles]
    made = figure.legend(samples, ["x"] * len(styles), ncols=columns, loc=side, bbox_to_anchor=spot)
    # The names are set afterwards, since matplotlib drops any that starts with an underscore.
    for text, style in zip(made.get_texts(), styles, strict=True):
        text.set_text(style.name)
    return made


def legend_above(figure: Figure, styles: list[Style], width: float, gap: float = 0.22) -> None:
    """Centre a legend over a drawing that is `width` inches wide."""
    shortened = [style._replace(name=short(style.name)) for style in styles]
    legend(figure, shortened, width, "lower center", (width / 2, gap))


def small_print(figure: Figure, left: float, top: float, text: str, width: float) -> None:
    """Write a note under a drawing, wrapped to `width` inches. A mark stays with the word after it."""
    if text:
        lines = textwrap.fill(re.sub("([†‡]) ", "\\1\xa0", one_line(text)), int(width * 20))
        figure.text(left, -top, lines, fontsize=6.5, color="#555555", va="top")
