"""parttrack score"""

from dataclasses import replace
from pathlib import Path

import click

from parttrack_cli.commands import options
from parttrack_cli.datasets.catalog import DataRoot, read_truth
from parttrack_cli.evaluation.exchange.importing import Importer
from parttrack_cli.evaluation.measures.rules import RULES
from parttrack_cli.evaluation.sections import section
from parttrack_cli.evaluation.store import Store
from parttrack_cli.report import terminal


@click.command("score")
@click.argument("results", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--truth", required=True, metavar="FOLDER", help="The annotations, or the name of a suite.")
@click.option(
    "--rules",
    type=click.Choice(list(RULES), case_sensitive=False),
    help="Whose measures apply. Default: otb, unless the layout of the truth shows another data set.",
)
@click.option("--allow-short", is_flag=True, help="Score a file that ends early on the rows that it has.")
@options.out_option
@click.option("--store/--no-store", "keep", default=True, help="Keep the boxes for `parttrack report`.")
@options.json_option
@options.data_options
def command(
    results: tuple[Path, ...],
    truth: str,
    rules: str | None,
    allow_short: bool,
    out: Path,
    keep: bool,
    as_json: bool,
    root: DataRoot,
) -> None:
    """Score box files from any toolkit. No frames are needed.

    RESULTS is one tracker's folder, as got10k, pytracking or pysot write it, or a folder of such folders.
    """
    annotations = [replace(one, rules=rules or one.rules) for one in read_truth(truth, root, rules)]
    store = Store(out)
    importer = Importer(annotations, allow_short, store.labels() if keep else {})
    runs = importer.read(results)
    listings = importer.listings(runs, Path(truth).resolve().name)
    shown = [section(one, [run for run in runs if run.source.key in one.sequences]) for one in listings]
    if as_json:
        rows = [row for one in shown for row in terminal.section_json(one)]
        output = terminal.as_json(rows[0] if len(rows) == 1 else rows)
    else:
        output = "\n\n".join(map(terminal.section_text, shown))
    for note in importer.notes:
        click.echo(note, err=True)
    click.echo(output)
    if keep:
        store.prepare()
        for run in runs:
            store.save(run)
        for listing in listings:
            store.save_listing(listing)
