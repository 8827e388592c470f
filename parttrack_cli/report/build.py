"""Builds every table, figure and page of an output folder from its stored runs."""

import os
from dataclasses import dataclass
from pathlib import Path

from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.evaluation.locate import Locator
from parttrack_cli.evaluation.sections import sections
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report.cache.ledger import Output
from parttrack_cli.report.cache.renderer import Studio
from parttrack_cli.report.chapters import chapter
from parttrack_cli.report.document import Chapter, Plot, Table
from parttrack_cli.report.figures import series, style
from parttrack_cli.report.html.page import Media, Page
from parttrack_cli.report.tables import writers
from parttrack_cli.report.tables.runs import runs_table


@dataclass(frozen=True)
class Built:
    files: list[Path]
    notes: list[str]  # what the report leaves out, and why
    damaged: list[str]  # a line for each stored file that could not be read


def build(
    store: Store, root: DataRoot, *, pictures: bool = True, videos: bool = False, other_videos: bool = False
) -> Built:
    """`videos` encodes the paper's sequences, and `other_videos` those of every other one-pass section."""
    (runs, damaged_runs), (listings, damaged_listings) = store.runs(), store.listings()
    found, damaged = sections(runs, listings), damaged_runs + damaged_listings
    pens = style.pens(section.trackers for section in found)
    output, page = Output(store.folder), Page(store.folder, pens)
    studio = Studio(output, pens, Locator(root) if pictures else None)
    chapters = [chapter(section, pens) for section in found]

    tables = [item for one in chapters for item in one.items if isinstance(item, Table)]
    _write_tables(output, [runs_table(found), *tables])
    for one in chapters:
        if lines := [f"- {writers.markdown_text(note)}\n" for note in one.notes]:
            output.write(f"{one.folder}/notes.md", "".join(lines))
        _illustrate(one, studio, page, encode=videos if one.section.is_paper else other_videos)
    inside = f"{store.folder}{os.sep}"  # the page does not depend on where its folder lies
    output.write("report.html", page.render([line.removeprefix(inside) for line in damaged]))
    output.finish()

    notes = [f"{one.section.title}: {note}" for one in chapters for note in one.notes]
    if studio.frameless:
        notes.append(
            f"No pictures of {_some(list(studio.frameless))}: the frames were not found, or have changed."
        )
    notes += [f"A picture was left out: {error}" for error in studio.unreadable]
    return Built([store.folder / name for name in output.names], notes, damaged)


def _write_tables(output: Output, tables: list[Table]) -> None:
    texts: dict[str, list[str]] = {}
    for table in tables:
        for suffix in table.formats:
            texts.setdefault(f"{table.name}.{suffix}", []).append(writers.WRITERS[suffix](table))
    for name, parts in texts.items():
        output.write(name, "\n".join(parts))


def _illustrate(one: Chapter, studio: Studio, page: Page, encode: bool) -> None:
    section, views = one.section, []
    figures = {item.name: studio.plot(item) for item in one.items if isinstance(item, Plot)}
    for key, name in series.names(section).items():
        failures = series.first_failures(series.cells_on(section, key))
        aligned = series.aligned(section, key)
        tiles = {label: failure for label, failure in failures.items() if label in aligned}
        sheet, video = studio.thumbnails(one, key, tiles), studio.video(one, key, encode)
        views.append(page.view(one, name, failures, Media(sheet, list(tiles), video)))
    page.add_chapter(one, figures, views if one.items else [])


def _some(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 12 else f"{len(names)} sequences"
