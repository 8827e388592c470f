"""Builds every table, figure and page of an output folder from its stored runs."""

import os
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from parttrack_cli import files
from parttrack_cli.datasets.boxes.delimited import Delimited
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.evaluation.results import COLUMNS, Results, table_of
from parttrack_cli.evaluation.section import Section
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.report import quoted
from parttrack_cli.report.chapters import Chapter
from parttrack_cli.report.document import Plot, Table
from parttrack_cli.report.html import page, views
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.renderer import Renderer
from parttrack_cli.report.tables import benchmarks, writers

LEDGER = ".report-files"


def build(
    results: Results,
    root: DataRoot,
    chapters_of: Callable[[list[Section], Presentation], list[Chapter]],
    favourites: Sequence[str],
    *,
    to: Path | None = None,
    figures: Path | None = None,
    pictures: bool = True,
    videos: Collection[str] = (),
    jobs: int = 1,
    **choices: Any,
) -> list[str]:
    """Write the report into the folder `to`, by default the store's, on up to `jobs` cores.

    `figures` is a file of quoted figures, which takes the place of the output folder's copy.
    `videos` are the titles of the sections whose sequences are encoded.
    `choices` are for `Presentation.of`. Return a line about each thing that the report leaves out.
    """
    folder, kept = results.store.folder, results.store.folder / quoted.KEPT
    file = Delimited(figures or kept)  # It is read once, since it may be a pipe.
    presentation = Presentation.of(results, favourites, file if file.path.exists() else None, **choices)
    ledger = files.Ledger(to or folder, LEDGER)
    renderer = Renderer(ledger, Locator(root, folder) if pictures else None)
    chosen = presentation.chosen(results.sections)
    chapters = chapters_of(chosen, presentation)
    main, notes = benchmarks.table([chapter.summary for chapter in chapters], presentation)
    texts, sequences = writers.as_files(main) | _runs(results.sections), []
    for chapter in chapters:
        texts |= _order(chapter, renderer)
        notes += [f"{chapter.section.title}: {note}" for note in chapter.section.notes]
        sequences.append(views.of(chapter, renderer, chapter.stored.title in videos))

    ledger.check("report.html", *texts, *renderer.names)
    if figures and not (kept.exists() and kept.samefile(figures)):
        with files.output(kept) as draft:
            draft.write_bytes(file.data)
    for name, text in texts.items():
        ledger.write(name, text)
    notes += renderer.finish(jobs)
    parts = [page.chapter_part(*pair, ledger) for pair in zip(chapters, sequences, strict=True)]
    if main and (len(chapters) > 1 or presentation.quotes):
        parts.insert(0, page.Part("All benchmarks", [page.Block(main[0])]))
    # The page does not depend on where its folder lies.
    damaged = [line.replace(f"{folder}{os.sep}", "") for line in results.damaged]
    ledger.write("report.html", page.render(parts, damaged))
    ledger.remove_stale()
    return notes


def _order(chapter: Chapter, renderer: Renderer) -> dict[str, str]:
    """Order a chapter's figures, and return the text of its other files by their names."""
    for item in chapter.contents:
        if isinstance(item, Plot):
            renderer.plot(item)
    texts = writers.as_files([item for item in chapter.contents if isinstance(item, Table)])
    notes = "".join(f"- {writers.markdown_text(note)}\n" for note in chapter.section.notes)
    return texts | ({f"{chapter.summary.folder}/notes.md": notes} if notes else {})


def _runs(sections: list[Section]) -> dict[str, str]:
    """Write results.csv, with a row for each run, and runs.csv, with a row for each run of each section."""
    counted = [
        own.table.assign(section=own.title, sequence=own.table.id.map(own.names)).query("counts")
        for own in sections
        if len(own.table)
    ]
    by_section = pd.concat(counted or [pd.DataFrame()]).reindex(columns=["section", *COLUMNS])
    tables = {"results.csv": table_of(sections), "runs.csv": by_section.rename(columns={"repeat": "variant"})}
    return {name: writers.csv_text(table) for name, table in tables.items()}
