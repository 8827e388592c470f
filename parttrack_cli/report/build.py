"""Builds every table, figure and page of an output folder from its stored runs."""

import os
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.store import Locator
from parttrack_cli.report.chapters import Chapter
from parttrack_cli.report.document import Plot, Table
from parttrack_cli.report.html import page, views
from parttrack_cli.report.paper.chapter import PaperChapter
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.renderer import Renderer
from parttrack_cli.report.tables import benchmarks, runs, writers

LEDGER = ".report-files"
_PLAIN = Presentation()


def build(
    results: Results,
    root: DataRoot,
    *,
    presentation: Presentation = _PLAIN,
    to: Path | None = None,
    pictures: bool = True,
    videos: bool = False,
    other_videos: bool = False,
    jobs: int = 1,
) -> list[str]:
    """Write the report into the folder `to`, by default the store's, on up to `jobs` cores.

    `videos` encodes the paper's sequences, and `other_videos` those of every other one-pass section.
    Return a line about each thing that the report leaves out.
    """
    ledger = files.Ledger(to or results.store.folder, LEDGER)
    renderer = Renderer(ledger, Locator(root, results.store.folder) if pictures else None)
    chosen = presentation.chosen(results.sections)
    chapters = [(PaperChapter if section.is_paper else Chapter)(section, presentation) for section in chosen]
    compared = [chapter.summary for chapter in chapters if benchmarks.measures_of(chapter.summary)]
    main = [benchmarks.table(compared, presentation)] if compared else []
    texts, sequences, notes = writers.as_files(main) | runs.as_files(results.sections), [], []
    for chapter in chapters:
        texts |= writers.as_files([item for item in chapter.contents if isinstance(item, Table)])
        if lines := [f"- {writers.markdown_text(note)}\n" for note in chapter.section.notes]:
            texts[f"{chapter.folder}/notes.md"] = "".join(lines)
        notes += [f"{chapter.section.title}: {note}" for note in chapter.section.notes]
        for plot in (item for item in chapter.contents if isinstance(item, Plot)):
            renderer.plot(plot)
        sequences.append(views.of(chapter, renderer, videos if chapter.stored.is_paper else other_videos))

    ledger.check("report.html", *texts, *renderer.names)
    for name, text in texts.items():
        ledger.write(name, text)
    notes += renderer.finish(jobs)
    fragments = [page.plain("All benchmarks", [], [page.table_block(main[0])])] if len(compared) > 1 else []
    fragments += [page.fragment(*parts, ledger) for parts in zip(chapters, sequences, strict=True)]
    # The page does not depend on where its folder lies.
    damaged = [line.replace(f"{results.store.folder}{os.sep}", "") for line in results.damaged]
    ledger.write("report.html", page.render(fragments, damaged))
    ledger.remove_stale()
    return notes
