"""parttrack report"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.running.executors import cores

_CHOICES = [
    (("--tracker", "trackers"), "NAME", "Show only these trackers, in this order."),
    (("--section", "sections"), "NAME", "Show only these sections, in this order."),
    (("--rename", "renames"), "NAME=NEW", "Show a tracker or a section under another name."),
    (("--highlight", "highlighted"), "NAME", "Give a tracker a bold name and a thick line."),
    (("--colour", "--color", "colours"), "NAME=COLOUR", "Draw a tracker in this colour, such as red."),
]


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add what `report` and `draw` both take: the output folder, and the choices for a `Presentation`."""
    for flags, metavar, text in reversed(_CHOICES):
        option = click.option(*flags, multiple=True, metavar=metavar, help=f"{text} May be repeated.")
        command = option(command)
    return click.argument("folder", required=False, type=options.FOLDER)(options.out_option(command))


def stored(folder: Path | None, out: Path) -> Results:
    """Open the output folder, which may be given as an argument or with --out, and must hold runs."""
    source = click.get_current_context().get_parameter_source("out")
    if folder and source is not click.core.ParameterSource.DEFAULT:
        raise InputError("give the folder once: as FOLDER or with --out")
    return Results.of(folder or out)


@click.command("report")
@shared_options
@click.option(
    "--to", type=options.FOLDER, help="Write the report here, where a later `eval` leaves it alone."
)
@click.option(
    "--figures",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Quote the figures of this CSV file (tracker, benchmark, measure, value, source), from now on.",
)
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="KEY",
    help="A column of the main table, such as auc. May be repeated. Default: each benchmark's own.",
)
@click.option("--percent", is_flag=True, help="Give scores as percentages.")
@click.option("--intervals/--no-intervals", default=True, help="Show 95% intervals and deviations.")
@click.option("--pictures/--no-pictures", default=True, help="Show the data sets' frames, if they are found.")
@click.option("--videos", is_flag=True, help="Also write a video of each sequence, with several trackers.")
@options.force_option
@options.data_options
def command(folder: Path | None, out: Path, videos: bool, **choices: Any) -> None:
    """Rebuild all tables, figures and report.html from stored runs. Nothing is tracked.

    FOLDER is the same as --out.
    """
    if videos and not choices["pictures"]:
        raise InputError("videos show frames, so --videos does not go with --no-pictures")
    results = stored(folder, out)

    from parttrack_cli.paper.chapter import write_report  # It loads matplotlib.

    with results.store.locked():
        filmed = [section.title for section in results.sections if videos]
        notes = write_report(results, videos=filmed, jobs=cores(), **choices)
    for line in [*notes, *results.damaged]:
        click.echo(line, err=True)
    click.echo((choices["to"] or results.store.folder) / "report.html")
    if results.damaged:
        raise SystemExit(1)
