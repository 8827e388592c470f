"""Builds every table, figure and page of an output folder from its stored runs."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.sections.outlines import outlines
from parttrack_cli.evaluation.sections.section import Section, some
from parttrack_cli.evaluation.storage.locate import Locator
from parttrack_cli.evaluation.storage.records import Request
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report.chapters import Chapter
from parttrack_cli.report.document import PICTURES, Plot, Table, folder_of
from parttrack_cli.report.html import page, views
from parttrack_cli.report.paper.chapter import PaperChapter
from parttrack_cli.report.presentation import Presentation
from parttrack_cli.report.renderer import Renderer
from parttrack_cli.report.saved import RenderedChapter, Saved, keep, reusable
from parttrack_cli.report.tables import benchmarks, writers
from parttrack_cli.report.tables.runs import results_table, runs_table

LEDGER = ".report-files"
SMALL = 300  # runs; a folder with no more is always reported whole
_PLAIN = Presentation()


@dataclass(frozen=True)
class Built:
    """What `build` wrote, and what it has to tell the user."""

    files: list[Path]
    notes: list[str]  # what the report leaves out, and why
    damaged: list[str]  # a line for each stored file that could not be read
    deferred: list[str]  # a line on the sections that only `parttrack report` would bring up to date


def build(
    store: Store,
    root: DataRoot,
    *,
    presentation: Presentation = _PLAIN,
    to: Path | None = None,
    pictures: bool = True,
    videos: bool = False,
    other_videos: bool = False,
    jobs: int = 1,
    asked: Sequence[Request] | None = None,
) -> Built:
    """Write the report into the folder `to`, by default the store's, on up to `jobs` cores.

    `videos` encodes the paper's sequences, and `other_videos` those of every other one-pass section.
    `asked` are the requests of an `eval` that has just run. The cost then stays in proportion to theirs.
    """
    found, damaged = outlines(store)
    ledger = files.Ledger(to or store.folder, LEDGER)
    renderer = Renderer(ledger, Locator(root) if pictures else None)
    saves = sum(one.size for one in found) > SMALL and not to and presentation == _PLAIN
    by_outline, deferred = reusable(found, asked, ledger) if saves and asked is not None else ({}, [])

    loaded = {one: one.load() for one in found if one not in by_outline and one not in deferred}
    sections = [section for some_sections, _ in loaded.values() for section in some_sections]
    presentation.check(sections)
    chosen = presentation.chosen(sections)
    drafts = {
        id(one): _Draft((PaperChapter if one.is_paper else Chapter)(one, presentation)) for one in chosen
    }
    common = ["report.html", "runs.csv", "results.csv", *(f"benchmarks.{kind}" for kind in writers.WRITERS)]
    try:
        ledger.check(*common, *(name for draft in drafts.values() for name in draft.names))
    except InputError as error:
        if asked is None:
            raise
        # `eval --force` would track everything again.
        raise InputError(f"{error} (to `parttrack report`, as the runs are stored)") from None
    for draft in drafts.values():
        for name, text in draft.texts.items():
            ledger.write(name, text)
        draft.order(renderer, encode=videos if draft.chapter.stored.is_paper else other_videos)
    renderer.finish(jobs)

    inside = f"{store.folder}{os.sep}"  # the page does not depend on where its folder lies
    for outline, (own, lines) in loaded.items():
        saved = by_outline[outline] = Saved(_rows(own, headings=False), lines)
        for draft in (drafts.pop(id(section)) for section in own if id(section) in drafts):
            draft.finish(saved, ledger, renderer)
        if saves:
            keep(outline, saved, ledger)

    ordered = [by_outline[outline] for outline in found if outline in by_outline]
    damaged += [line for saved in ordered for line in saved.damaged]
    shown = [one for saved in ordered for one in saved.chapters]
    if presentation.sections:
        titles = [section.title for section in chosen]
        shown.sort(key=lambda one: titles.index(one.title))
    for name, headings in _rows([], headings=True).items():
        ledger.write(name, "".join([headings, *(saved.rows[name] for saved in ordered)]))
    fragments = [one.fragment for one in shown]
    if groups := [one.group for one in shown if one.group]:
        main = benchmarks.table(groups, presentation)
        for name, text in writers.as_files([main]).items():
            ledger.write(name, text)
        fragments = [page.front(main), *fragments] if len(groups) > 1 else fragments
    late = [
        f"Left out of the page, runs.csv, results.csv and benchmarks.*, and not brought up to date: "
        f"{some([one.name for one in deferred])}. `parttrack report` covers every section."
    ] if deferred else []  # fmt: skip
    ledger.write("report.html", page.render(fragments, [line.removeprefix(inside) for line in damaged], late))
    for prefix in _own_folders(chosen) if deferred else [""]:
        ledger.remove_stale(prefix)

    notes = [note for one in shown for note in one.notes] + renderer.notes
    return Built([ledger.folder / name for name in ledger.names], notes, damaged, late)


class _Draft:
    """A chapter on its way into files."""

    def __init__(self, chapter: Chapter) -> None:
        self.chapter = chapter
        self._items = chapter.items() if chapter.has_scores else []
        self._views: list[views.View] = []
        self._ordered: list[str] = []
        self.texts = writers.as_files([item for item in self._items if isinstance(item, Table)])
        if notes := chapter.section.notes:
            self.texts[f"{chapter.folder}/notes.md"] = "".join(
                f"- {writers.markdown_text(n)}\n" for n in notes
            )

    @property
    def names(self) -> list[str]:
        """Its tables and figures."""
        drawn = (item for item in self._items if isinstance(item, Plot))
        return [*self.texts, *(name for plot in drawn for name in (plot.image, f"{plot.name}.pdf"))]

    def order(self, renderer: Renderer, encode: bool) -> None:
        first = len(renderer.ordered)
        for item in self._items:
            if isinstance(item, Plot):
                renderer.plot(item)
        names = self.chapter.summary.sequences.values() if self._items else ()
        self._views = [views.view(self.chapter, name, renderer, encode) for name in names]
        self._ordered = renderer.ordered[first:]

    def finish(self, saved: Saved, ledger: files.Ledger, renderer: Renderer) -> None:
        """Once the renderer has finished."""
        made = {name: renderer.recipes[name] for name in self._ordered if name in renderer.recipes}
        saved.recipes |= dict.fromkeys(self.texts, "") | made
        section = self.chapter.section
        fragment = page.fragment(self.chapter, self._items, self._views, ledger.folder, made)
        notes = [f"{section.title}: {note}" for note in section.notes]
        saved.chapters.append(
            RenderedChapter(section.title, fragment, benchmarks.group(self.chapter.summary), notes)
        )


def _rows(sections: list[Section], headings: bool) -> dict[str, str]:
    texts = {
        f"{table.name}.csv": writers.as_csv(table)
        for table in (runs_table(sections), results_table(sections))
    }
    return texts if headings else {name: text.partition("\n")[2] for name, text in texts.items()}


def _own_folders(sections: list[Section]) -> list[str]:
    return [f"{top}{folder_of(section)}/" for section in sections for top in ("", f"{PICTURES}/")]
