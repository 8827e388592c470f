"""report.html: one file that needs no other, and no network."""

import base64
import io
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np
from PIL import Image

from parttrack_cli.evaluation.measures.rules import measure_name
from parttrack_cli.geometry import Floats
from parttrack_cli.report.document import Chapter, Name, Number, Table, digits_of
from parttrack_cli.report.figures import canvas, series, thumbnails
from parttrack_cli.report.figures.style import Pens
from parttrack_cli.report.tables import writers
from parttrack_cli.version import VERSION

POINTS = 250  # of a line in a sequence's view, at most
FULL, NO_VALUE = 250, 255  # in such a line: an overlap of 1, and none
PIXELS_PER_INCH = 140  # of a figure that spans a paper's page
SMALL, SMALL_PIXELS_PER_INCH = 6, 108  # figures under this many inches wide go two abreast


class Media(NamedTuple):
    """The files that show one sequence's frames."""

    sheet: str | None  # of thumbnails
    tiles: list[str]  # the trackers on it
    video: str | None


class Page:
    """Gathers the chapters. `folder` holds the files that they name."""

    def __init__(self, folder: Path, pens: Pens) -> None:
        self._folder, self._pens = folder, pens
        self._chapters: list[dict[str, Any]] = []
        self._views: list[dict[str, Any]] = []

    def add_chapter(
        self, chapter: Chapter, figures: dict[str, str | None], views: list[dict[str, Any]]
    ) -> None:
        """`figures` gives the file of each plot that was drawn; `views` come from `view`."""
        blocks: list[dict[str, Any]] = []
        for item in chapter.items:
            if isinstance(item, Table):
                columns, rows, footer = writers.shown(item)
                details = {
                    "columns": columns,
                    "rows": rows,
                    "footer": footer,
                    "groups": writers.groups(columns),
                }
                blocks.append({"item": item, "numeric": writers.numeric(rows + footer), **details})
            elif name := figures[item.name]:
                with Image.open(self._folder / name) as image:
                    inches = np.divide(image.size, canvas.DPI)
                small = inches[0] < SMALL
                size = (inches * (SMALL_PIXELS_PER_INCH if small else PIXELS_PER_INCH)).astype(int)
                blocks.append({"item": item, "image": self._embedded(name), "size": size, "small": small})
        section = chapter.section
        names = series.names(section) if views else {}
        places = {key: len(self._views) + index for index, key in enumerate(names)}
        self._chapters.append({"chapter": chapter, "blocks": blocks, "names": names, "places": places})
        self._views += views

    def view(
        self, chapter: Chapter, name: Name, failures: dict[str, series.Failure], media: Media
    ) -> dict[str, Any]:
        """What the page's script needs to show one sequence."""
        section, source = chapter.section, chapter.section.sources[name.key]
        width, headline = series.bin_width(section, name.key, POINTS), section.rules.headline
        trackers = [
            {
                "label": label,
                "scores": [str(Number(cell.score[measure], digits_of(measure))) for measure in headline],
                "overlaps": _packed(series.trace(cell, "overlap", width)[1]),
                "failure": failures[label].row + 1 if label in failures else None,
            }
            for label, cell in series.cells_on(section, name.key).items()
        ]
        frames = len(source.annotation.truth)
        facts = [section.title, series.origin(source) + " (a stand-in)" * source.stand_in, f"{frames} frames"]
        return {
            "name": name.text,
            "chapter": len(self._chapters),
            "facts": " · ".join(filter(None, [*facts, ", ".join(source.annotation.attributes)])),
            "frames": frames,
            "width": width,
            "measures": [measure_name(measure, section.rules) for measure in headline],
            "failure": "where the protocol resets the tracker"
            if section.listing.protocol == "reset"
            else f"the first labelled frame with overlap below {series.FAILURE}",
            "trackers": trackers,
            "sheet": media.sheet and self._embedded(media.sheet),
            "tiles": media.tiles if media.sheet else [],
            "video": media.video and quote(media.video),
        }

    def render(self, damaged: list[str]) -> str:
        loader = jinja2.PackageLoader("parttrack_cli.report.html")
        environment = jinja2.Environment(
            loader=loader,
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.tests |= {"numeric": lambda entry: isinstance(entry, Number)}
        data = {
            "views": self._views,
            "pens": list(self._pens.values()),
            "tile": [*thumbnails.TILE, thumbnails.TILES_ACROSS],
            "levels": [FULL, NO_VALUE],
        }
        template = environment.get_template("report.html")
        return template.render(chapters=self._chapters, damaged=damaged, data=data, version=VERSION)

    def _embedded(self, name: str) -> str:
        path = self._folder / name
        if path.suffix == ".jpg":
            return f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"
        smaller = io.BytesIO()  # a plot looks the same in 256 colours, at a fraction of the size
        with Image.open(path) as image:
            plot = image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
        plot.putpalette(
            [255 if level > 250 else level for level in plot.getpalette() or []]
        )  # white stays white
        plot.save(smaller, "png")
        return f"data:image/png;base64,{base64.b64encode(smaller.getvalue()).decode()}"


def _packed(overlaps: Floats) -> str:
    """A byte a point, which keeps the page light with thousands of runs."""
    levels = np.nan_to_num((overlaps * FULL).round(), nan=NO_VALUE)
    return base64.b64encode(levels.astype(np.uint8).tobytes()).decode()
