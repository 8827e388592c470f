"""The font of all figures: DejaVu Sans, with a small copy of its Latin letters in front.

A PDF embeds the letters that it uses. Cutting them out of the whole font costs more than drawing the figure.
"""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib
from fontTools import subset
from matplotlib import font_manager

FAMILIES = ["DejaVu Sans Latin", "DejaVu Sans"]
_LETTERS = "".join(map(chr, range(32, 127))) + "\xa0±·†‡…−"


@cache
def install() -> TemporaryDirectory[str]:
    """Make FAMILIES known to matplotlib. The cache keeps the copy's folder until the process ends."""
    folder = TemporaryDirectory(prefix="parttrack-fonts-", ignore_cleanup_errors=True)
    options = subset.Options(legacy_kern=True, notdef_outline=True, hinting=False)
    options.drop_tables += ["GPOS", "GSUB", "GDEF", "MATH", "FFTM"]
    for name, weight in (("DejaVuSans.ttf", 400), ("DejaVuSans-Bold.ttf", 700)):
        copy = str(Path(folder.name, name))
        with subset.load_font(Path(matplotlib.get_data_path(), "fonts/ttf", name), options) as font:
            cutter = subset.Subsetter(options)
            cutter.populate(text=_LETTERS)
            cutter.subset(font)
            font.save(copy)
        entry = font_manager.FontEntry(fname=copy, name=FAMILIES[0], weight=weight, size="scalable")
        font_manager.fontManager.ttflist.append(entry)
    return folder
