"""Builds every table, figure and page of an output folder from its stored runs."""

import os
from dataclasses import dataclass
from pathlib import Path

from parttrack_cli import files
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.evaluation.locate import Locator
from parttrack_cli.evaluation.outlines import stored_sections
from parttrack_cli.evaluation.sections import some
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report import chapters
from parttrack_cli.report.document import Plot, Table, names_of
from parttrack_cli.report.figures import style
from parttrack_cli.report.html import page, views
from parttrack_cli.report.paper import chapter as paper
from parttrack_cli.report.renderer import Renderer
from parttrack_cli.report.tables import writers
from parttrack_cli.report.tables.runs import results_table, runs_table

LEDGER = ".report-files"


@dataclass(frozen=True)
class Built:
    files: list[Path]
    notes: list[str]  # what the report leaves out, and why
    damaged: list[str]  # a line for each stored file that could not be read


def build(
    store: Store,
    root: DataRoot,
    *,
    pictures: bool = True,
    videos: bool = False,
    other_videos: bool = False,
    jobs: int = 1,
) -> Built:
    """`videos` encodes the paper's sequences, and `other_videos` those of every other one-pass section."""
    found, damaged = stored_sections(store)
    pens = style.pens(section.trackers for section in found)
    ledger = files.Ledger(store.folder, LEDGER)
    renderer = Renderer(ledger, Locator(root) if pictures else None)
    made = [(paper if section.is_paper else chapters).chapter(section, pens) for section in found]

    tables = [item for one in made for item in one.items if isinstance(item, Table)]
    texts = writers.as_files([runs_table(found), results_table(found), *tables])
    for one in made:
        if lines := [f"- {writers.markdown_text(note)}\n" for note in one.notes]:
            texts[f"{one.folder}/notes.md"] = "".join(lines)
    ledger.check("report.html", *texts)
    for name, text in texts.items():
        ledger.write(name, text)
    viewed = []
    for one in made:
        for plot in (item for item in one.items if isinstance(item, Plot)):
            renderer.plot(plot)
        encode = videos if one.section.is_paper else other_videos
        names = names_of(one.section).values() if one.items else ()
        viewed.append([views.view(one, name, renderer, encode) for name in names])
    renderer.finish(jobs)
    pairs = zip(made, viewed, strict=True)
    fragments = [page.fragment(one, seen, store.folder, renderer.recipes) for one, seen in pairs]
    inside = f"{store.folder}{os.sep}"  # the page does not depend on where its folder lies
    ledger.write("report.html", page.render(fragments, [line.removeprefix(inside) for line in damaged]))
    ledger.remove_stale()

    notes = [f"{one.section.title}: {note}" for one in made for note in one.notes]
    if renderer.frameless:
        notes.append(
            f"No pictures of {some(renderer.frameless)}: the frames were not found, or have changed."
        )
    notes += [f"A picture was left out: {error}" for error in renderer.unreadable]
    return Built([store.folder / name for name in ledger.names], notes, damaged)
