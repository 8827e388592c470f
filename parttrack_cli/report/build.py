"""Builds every table, figure and page of an output folder from its stored runs."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from parttrack_cli import files
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.evaluation.results import COLUMNS, Results, table_of
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.report import page, quoted, scores
from parttrack_cli.report.chapter import Chapter
from parttrack_cli.report.figures import painting, plots
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.renderer import Order, Plot, make_files
from parttrack_cli.report.table import Table, as_files, csv_text, markdown_text

LEDGER = ".report-files"
MASKED = 4  # The figure of masks shows so many sequences.


def build(
    results: Results,
    root: DataRoot,
    chapter_of: Callable[[Section, Presentation], Chapter],
    *,
    to: Path | None = None,
    figures: Path | None = None,
    pictures: bool = True,
    videos: Collection[str] = (),
    jobs: int = 1,
    **choices: Any,
) -> list[str]:
    """Write the report into the folder `to`, by default the store's, on up to `jobs` cores.

    `chapter_of` is `usual_chapter`, or a function that knows special sections. `figures` is a file of quoted
    figures, which replaces the output folder's copy. `videos` are the titles of the sections that get
    videos, and `choices` are for the `Presentation`. Return a line about each thing that is left out.
    """
    folder, kept = results.store.folder, results.store.folder / quoted.KEPT
    file = Delimited(figures or kept)  # It is read only once, since it may be a pipe.
    quotes = quoted.read(file, results.sections) if file.path.exists() else []
    presentation = Presentation(results, quotes=quotes, **choices)
    ledger = files.Ledger(to or folder, LEDGER)
    chapters = [chapter_of(section, presentation) for section in presentation.chosen_sections()]
    main_table, notes = scores.main_table(chapters, presentation)

    texts = as_files(main_table) | _lists_of_runs(results.sections)
    orders, sections = [], []
    for chapter in chapters:
        texts |= as_files(item for item in chapter.items if isinstance(item, Table))
        if own_notes := chapter.section.notes:
            lines = [f"- {markdown_text(note)}\n" for note in own_notes]
            texts[f"{chapter.folder}/notes.md"] = "".join(lines)
            notes += [f"{chapter.section.title}: {note}" for note in own_notes]
        views, own_orders = _views_and_orders(chapter, ledger.folder, chapter.section.title in videos)
        heading = chapter.heading or chapter.title
        sections.append(page.PageSection(heading, chapter.items, own_notes, chapter, views))
        orders += own_orders
    orders = [order for order in orders if pictures or not order.records]

    # Nothing is written unless everything may be.
    ordered = [name for order in orders if not order.keep_only for name in order.names]
    ledger.check("report.html", *texts, *ordered)
    if figures and not (kept.exists() and kept.samefile(figures)):
        with files.output(kept) as draft:
            draft.write_bytes(file.data)
    for name, text in texts.items():
        ledger.write(name, text)
    notes += make_files(orders, ledger, Locator(root, folder), jobs)

    urls = {name: quote(name) for name in ledger.current if name.endswith(".mp4")}
    for name in ledger.current:
        if name.endswith((".png", ".jpg")):
            urls[name] = page.embedded(name[-3:], (ledger.folder / name).read_bytes())
    if main_table and (len(chapters) > 1 or quotes):
        sections.insert(0, page.PageSection("All benchmarks", main_table))
    # The page must not depend on where its folder lies.
    damaged = [line.replace(f"{folder}{os.sep}", "") for line in results.damaged]
    ledger.write("report.html", page.render(sections, urls, damaged))
    ledger.remove_stale()
    return notes


def usual_chapter(section: Section, presentation: Presentation) -> Chapter:
    """Make a section's chapter, with the tables and figures that any benchmark gets."""
    chapter = Chapter(section, presentation, section.versions)
    if not chapter.has_scores:
        return chapter
    shown, headline = chapter.section, chapter.section.rules.headline
    chapter.items = overview(chapter)
    ids = list(shown.records)[:MASKED] if shown.protocol == "ope" else []
    if any(layer.masks for sequence in ids for layer in chapter.layers(sequence)):
        chapter.items.append(plots.strip(chapter, f"{chapter.folder}/masks", "Masks", ids))
    if shown.attributes and chapter.totals:
        chapter.items += plots.by_attribute(chapter)
        chapter.items += [scores.by_attribute(chapter, measure) for measure in headline]
    chapter.items += [scores.by_sequence(chapter, measure) for measure in headline]
    return chapter


def overview(chapter: Chapter) -> list[Table | Plot]:
    """List the table of means, the plots of all sequences together, and the paired differences."""
    # Only the first table shows the earlier versions too, which would crowd the others.
    history = replace(chapter, with_earlier=True) if chapter.stored.earlier else chapter
    if not history.totals:
        return []
    return [scores.overall(history), *plots.overview(chapter), *scores.differences(chapter)]


def _views_and_orders(chapter: Chapter, folder: Path, with_videos: bool) -> tuple[list[Any], list[Order]]:
    """Make the page's view of each sequence, and order the chapter's figures, thumbnails and videos."""
    views, orders = [], [item.order() for item in chapter.items if isinstance(item, Plot)]
    for sequence, record in chapter.section.records.items() if chapter.has_scores else ():
        view, thumbnails = page.view_of(chapter, sequence)
        views.append(view)
        orders += thumbnails
        if chapter.section.protocol == "ope" and (with_videos or (folder / view["video"]).exists()):
            make = partial(painting.quick_video, chapter.layers(sequence))
            orders.append(Order([view["video"]], make, [record], keep_only=not with_videos))
    return views, orders


def _lists_of_runs(sections: list[Section]) -> dict[str, str]:
    """Write results.csv, with a row for each run, and runs.csv, with a row for each run of each section."""
    tables = [
        section.table.assign(section=section.title, sequence=section.table.id.map(section.names))
        for section in sections
        if len(section.table)
    ]
    runs = pd.concat(tables).query("counts") if tables else pd.DataFrame()
    runs = runs.reindex(columns=["section", *COLUMNS]).rename(columns={"repeat": "variant"})
    return {"results.csv": csv_text(table_of(sections)), "runs.csv": csv_text(runs)}
