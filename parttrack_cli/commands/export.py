"""parttrack export"""

from pathlib import Path

import click

from parttrack_cli.commands import options
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange import exporting
from parttrack_cli.evaluation.sections import sections
from parttrack_cli.evaluation.store import Store


@click.command("export")
@click.argument("destination", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["got10k", *exporting.SERVERS]),
    default="got10k",
    help="The got10k toolkit's folders, or a zip for an evaluation server.",
)
@click.option("--suite", help="As `eval` names it. Needed if several are stored.")
@click.option("--tracker", help="As `eval` names it. Needed for a zip if several are stored.")
@options.out_option
def command(destination: Path, form: str, suite: str | None, tracker: str | None, out: Path) -> None:
    """Write stored one-pass runs for another toolkit, or as a submission."""
    store = Store(out)
    runs, damaged = store.runs()
    if damaged:
        raise InputError(f"{damaged[0]}; run `eval` again, or delete it")
    stored = {one.title: one for one in sections(runs, store.listings()[0]) if one.listing.protocol == "ope"}
    if not stored:
        raise InputError(f"{out} holds no one-pass runs; run `parttrack eval` first")
    section = stored[_pick("--suite", suite, list(stored))]
    if form in exporting.SERVERS:
        click.echo(
            exporting.to_zip(section, _pick("--tracker", tracker, section.trackers), form, destination)
        )
        return
    for label in [_pick("--tracker", tracker, section.trackers)] if tracker else section.trackers:
        click.echo(exporting.to_folder(section, label, destination))


def _pick(option: str, given: str | None, stored: list[str]) -> str:
    if given in stored or (given is None and len(stored) == 1):
        return given or stored[0]
    raise InputError(f"pass {option} with one of the stored: {', '.join(stored)}")
