"""Builds every table, figure and page of an output folder from its stored runs."""

from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.store.locate import Locator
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
    groups = [group for chapter in chapters if (group := benchmarks.group(chapter.summary))]
    main = [benchmarks.table(groups, presentation)] if groups else []
    tables = [item for chapter in chapters for item in chapter.contents if isinstance(item, Table)]
    texts = writers.as_files(main + tables) | runs.as_files(results.sections)
    for chapter in chapters:
        if notes := chapter.section.notes:
            texts[f"{chapter.folder}/notes.md"] = "".join(
                f"- {writers.markdown_text(note)}\n" for note in notes
            )
    for plot in (item for chapter in chapters for item in chapter.contents if isinstance(item, Plot)):
        renderer.plot(plot)
    sequences = [
        views.of(chapter, renderer, videos if chapter.stored.is_paper else other_videos)
        for chapter in chapters
    ]

    ledger.check("report.html", *texts, *renderer.names)
    for name, text in texts.items():
        ledger.write(name, text)
    renderer.finish(jobs)
    fragments = [
        page.fragment(chapter, own, ledger) for chapter, own in zip(chapters, sequences, strict=True)
    ]
    if len(groups) > 1:
        fragments.insert(0, page.plain("All benchmarks", [], [page.table_block(main[0])]))
    inside = str(results.store.folder / "_").removesuffix("_")  # The page does not depend on where it lies.
    ledger.write(
        "report.html", page.render(fragments, [line.removeprefix(inside) for line in results.damaged])
    )
    ledger.remove_stale()
    return [
        f"{chapter.section.title}: {note}" for chapter in chapters for note in chapter.section.notes
    ] + renderer.notes
