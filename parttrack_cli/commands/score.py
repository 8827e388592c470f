"""parttrack score"""

import os
from pathlib import Path
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.evaluation.exchange.importing import Importer
from parttrack_cli.evaluation.metrics.rules import RULES
from parttrack_cli.evaluation.store import Catalog, Store
from parttrack_cli.report import terminal

rules_option = click.option(
    "--rules",
    type=click.Choice(list(RULES), case_sensitive=False),
    help="Whose measures apply. Default: those of the benchmark that the truth is from, or else plain.",
)


@click.command("score")
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--truth", required=True, metavar="FOLDER", help="The annotations, or the name of a suite.")
@rules_option
@click.option(
    "--protocol",
    type=click.Choice(["ope", "reset", "anchors", "longterm"], case_sensitive=False),
    help="How the tracker was run. Default: as the layout of the results shows, or else ope.",
)
@click.option("--allow-short", is_flag=True, help="Score a file that ends early on the rows that it has.")
@click.option("--first-mask/--no-first-mask", default=True, help="Whether the trackers were given it.")
@options.out_option
@click.option("--store/--no-store", "keep", default=True, help="Keep the results for `parttrack report`.")
@options.json_option
@options.data_options
def command(out: Path, keep: bool, as_json: bool, **reading: Any) -> None:
    """Score boxes or masks from any toolkit. No frames are needed.

    RESULTS is one tracker's folder, as got10k, pytracking, pysot or the VOT toolkit write it or as DAVIS
    wants it, or a folder of such folders.
    """
    importer = Importer(**reading)
    shown = importer.store_in(Store(out)) if keep else importer.sections(Catalog(Store(os.devnull)), keep)
    for note in dict.fromkeys(importer.notes):
        click.echo(note, err=True)
    if not as_json:
        click.echo("\n\n".join(map(terminal.section_text, shown)))
        return
    for section in shown:
        if len(section.complete) < len(section.versions):
            click.echo("\n".join(section.notes), err=True)
    rows = [row for section in shown for row in terminal.section_json(section)]
    click.echo(terminal.as_json(rows[0] if sum(len(section.versions) for section in shown) == 1 else rows))
