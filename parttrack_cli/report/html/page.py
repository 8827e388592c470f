"""report.html: one file that needs no other, and no network."""

import base64
import io
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import numpy as np
from PIL import Image

from parttrack_cli import files
from parttrack_cli.report.chapters import Chapter
from parttrack_cli.report.document import Number, Plot, Table, groups
from parttrack_cli.report.figures import elements, failures
from parttrack_cli.report.html.views import FULL, NO_VALUE, View
from parttrack_cli.version import VERSION

PIXELS_PER_INCH = 140  # of a figure that spans a paper's page
SMALL, SMALL_PIXELS_PER_INCH = 6, 112  # figures under this many inches wide stand side by side


class Fragment(NamedTuple):
    """One chapter as HTML, which does not depend on the page's other chapters."""

    contents: str  # its links in the side bar
    body: str


def fragment(chapter: Chapter, views: list[View], ledger: files.Ledger) -> Fragment:
    """The chapter with the figures and pictures that the report drew or kept, as `ledger` knows."""
    folder, made = ledger.folder, ledger.current
    blocks = [
        table_block(item)
        if isinstance(item, Table)
        else figure_block(item, (folder / item.image).read_bytes())
        for item in chapter.contents
        if (item.on_page if isinstance(item, Table) else item.image in made)
    ]
    for block in blocks:  # the chapter's heading names the benchmark
        block["title"] = block["item"].title.removesuffix(f" on {chapter.summary.title}")
    for view in views:
        view["sheet"] = _embedded((folder / view["sheet"]).read_bytes()) if view["sheet"] in made else None
        view["video"] = quote(view["video"]) if view["video"] in made else None
    anchor = files.digest(chapter.folder.encode())[:6]
    names = chapter.summary.sequences if views else {}
    links = {key: f"#sequence-{anchor}-{index}" for index, key in enumerate(names)}
    data = {"views": views, "pens": list(chapter.summary.pens.values())}
    parts: Any = _template("chapter.html").module
    intro, notes = f"{chapter.summary.scope} Files: {chapter.folder}/", chapter.section.notes
    return Fragment(
        str(parts.contents(anchor, chapter.title or chapter.summary.title, blocks)),
        str(
            parts.body(
                anchor, chapter.title or chapter.summary.title, intro, notes, blocks, names, links, data
            )
        ),
    )


def plain(title: str, notes: list[str], blocks: list[dict[str, Any]]) -> Fragment:
    """A part of the page that has tables and figures, but no sequences to open."""
    parts: Any = _template("chapter.html").module
    blocks = [block | {"title": block["item"].title} for block in blocks]
    body = parts.body("all", title, "", notes, blocks, {}, {}, {})
    return Fragment(str(parts.contents("all", title, blocks)), str(body))


def render(fragments: list[Fragment], damaged: list[str]) -> str:
    layout = {"tile": [*failures.TILE, failures.TILES_ACROSS], "levels": [FULL, NO_VALUE]}
    return _template("report.html").render(chapters=fragments, damaged=damaged, data=layout, version=VERSION)


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests |= {"numeric": lambda entry: isinstance(entry, Number)}
    return environment.get_template(name)


def table_block(table: Table) -> dict[str, Any]:
    return {"item": table, "groups": groups(table.columns), "numeric": table.numeric}


def figure_block(plot: Plot, content: bytes) -> dict[str, Any]:
    with Image.open(io.BytesIO(content)) as image:
        inches = np.divide(image.size, elements.DPI)
    small = inches[0] < SMALL
    size = (inches * (SMALL_PIXELS_PER_INCH if small else PIXELS_PER_INCH)).astype(int)
    return {"item": plot, "image": _embedded(content), "size": size, "small": small}


def _embedded(content: bytes) -> str:
    if not content.startswith(b"\x89PNG"):
        return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
    smaller = io.BytesIO()  # a plot looks the same in 256 colours, at a fraction of the size
    with Image.open(io.BytesIO(content)) as image:
        plot = image.convert("RGB").quantize(method=Image.Quantize.FASTOCTREE)
    plot.putpalette([255 if level > 250 else level for level in plot.getpalette() or []])  # white stays white
    plot.save(smaller, "png")
    return f"data:image/png;base64,{base64.b64encode(smaller.getvalue()).decode()}"
