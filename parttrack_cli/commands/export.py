"""parttrack export"""

from pathlib import Path

import click

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange import exporting
from parttrack_cli.evaluation.results import Results


@click.command("export")
@click.argument("destination", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "form",
    type=click.Choice(["got10k", "davis", "vot", *exporting.SERVERS]),
    default="got10k",
    help="The folders of got10k, DAVIS or the VOT toolkit, or a zip for an evaluation server.",
)
@click.option("--suite", help="As `eval` names it. Needed if several are stored.")
@click.option("--tracker", help="As `eval` names it. Needed for a zip if several are stored.")
@options.out_option
@options.force_option
def command(destination: Path, form: str, suite: str | None, tracker: str | None, out: Path) -> None:
    """Write stored runs for another toolkit, or as a submission."""
    files.protect([out / "runs", out / "suites"])
    results = Results.of(out)
    experiments = results.experiments_called(suite) if suite else results.catalog.experiments
    protocols = list(exporting.VOT_FOLDERS) if form == "vot" else ["ope"]
    stored = {results.catalog.title_of(table): table for table in experiments if table.protocol in protocols}
    if not stored:
        runs = f"runs under the protocol {' or '.join(protocols)}" + (f" on {suite}" if suite else "")
        raise InputError(f"{out} holds no {runs}; run `parttrack eval` first")
    section = results.section(stored[_only("--suite", sorted(stored))])
    results.refuse_damage()
    chosen = [results.names.of(results.names.need(tracker))] if tracker else section.latest
    if form == "davis":  # Trackers that give only boxes are passed over, unless there is no other.
        chosen = [name for name in chosen if name in section.with_masks] or chosen
    if form in exporting.SERVERS:
        chosen = [_only("--tracker", chosen)]
    # Part of a tracker's runs would be scored elsewhere as if it were all of them.
    complete = [name for name in chosen if name in section.complete]
    for name in (name for name in chosen if name not in complete):
        lack = f"{name} is not exported, as it {section.lack(name)}"
        if not complete:
            raise InputError(lack)
        click.echo(lack, err=True)
    if form in exporting.SERVERS:
        click.echo(exporting.to_zip(section, complete[0], form, destination))
    else:
        click.echo("\n".join(map(str, exporting.to_folders(section, complete, form, destination))))


def _only(option: str, stored: list[str]) -> str:
    if len(stored) > 1:
        raise InputError(f"pass {option} with one of the stored: {', '.join(stored)}")
    return stored[0]
