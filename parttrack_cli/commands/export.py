"""parttrack export"""

from pathlib import Path

import click

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.exchange import exporting
from parttrack_cli.evaluation.sections.outlines import stored_sections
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
@options.force_option()
def command(
    destination: Path, form: str, suite: str | None, tracker: str | None, out: Path, force: bool
) -> None:
    """Write stored one-pass runs for another toolkit, or as a submission."""
    files.protect([out / "runs", out / "suites"])
    sections, damaged = stored_sections(Store(out))
    if damaged:
        raise InputError(f"{damaged[0]}; run `eval` again, or delete it")
    stored = {one.title: one for one in sections if one.request.protocol == "ope" and one.cells}
    if not stored:
        raise InputError(f"{out} holds no one-pass runs; run `parttrack eval` first")
    section = stored[_pick("--suite", suite, list(stored))]
    labels = section.trackers
    if tracker or form in exporting.SERVERS:
        labels = [_pick("--tracker", tracker, labels)]
    # Part of a tracker's runs would be scored elsewhere as if it were all of them.
    complete = [label for label in labels if label in section.complete]
    for label in labels:
        if label not in complete:
            lack = f"{label} is not exported, as it {section.lack(label)}"
            if not complete:
                raise InputError(lack)
            click.echo(lack, err=True)
    if form in exporting.SERVERS:
        click.echo(exporting.to_zip(section, complete[0], form, destination))
    else:
        click.echo("\n".join(map(str, exporting.to_folders(section, complete, destination))))


def _pick(option: str, given: str | None, stored: list[str]) -> str:
    if given in stored or (given is None and len(stored) == 1):
        return given or stored[0]
    raise InputError(f"pass {option} with one of the stored: {', '.join(stored)}")
