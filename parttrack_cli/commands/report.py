"""parttrack report"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.results import Results
from parttrack_cli.evaluation.running.executors import cores


def tracker_options(command: Callable[..., None]) -> Callable[..., None]:
    """The options of `report` and `draw` that reach them as fields of a `Presentation`."""
    for flags, metavar, text in reversed(
        [
            (("--tracker", "trackers"), "NAME", "Show only these trackers, in this order."),
            (("--section", "sections"), "NAME", "Show only these sections, in this order."),
            (("--rename", "renames"), "NAME=NEW", "Show a tracker or a section under another name."),
            (("--highlight", "highlighted"), "NAME", "Give a tracker a bold name and a thick line."),
            (
                ("--colour", "--color", "colours"),
                "NAME=COLOUR",
                "Draw a tracker in this colour, such as red.",
            ),
        ]
    ):
        command = click.option(*flags, multiple=True, metavar=metavar, help=f"{text} May be repeated.")(
            command
        )
    return command


def stored(folder: Path | None, out: Path) -> Results:
    """The output folder, which may be given as an argument or with --out, and must hold runs."""
    if (
        folder
        and click.get_current_context().get_parameter_source("out") is not click.core.ParameterSource.DEFAULT
    ):
        raise InputError("give the folder once: as FOLDER or with --out")
    return Results.of(folder or out)


@click.command("report")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@options.out_option
@click.option(
    "--to",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write the report into this folder, where a later `eval` leaves it alone.",
)
@tracker_options
@click.option(
    "--measure",
    "measures",
    multiple=True,
    metavar="KEY",
    help="A column of the table of benchmarks, such as auc. May be repeated. Default: each benchmark's own.",
)
@click.option("--percent", is_flag=True, help="Give scores as percentages.")
@click.option("--intervals/--no-intervals", default=True, help="Show 95% intervals and deviations.")
@click.option(
    "--pictures/--no-pictures", default=True, help="Show the data sets' frames, where they are found."
)
@click.option(
    "--videos", is_flag=True, help="Also write a video of each sequence, with several trackers' boxes."
)
@options.force_option()
@options.data_options
def command(
    folder: Path | None,
    out: Path,
    to: Path | None,
    pictures: bool,
    videos: bool,
    force: bool,
    root: DataRoot,
    **choices: Any,
) -> None:
    """Rebuild all tables, figures and report.html from stored runs. Nothing is tracked.

    FOLDER is the same as --out.
    """
    if videos and not pictures:
        raise InputError("videos show frames, so --videos does not go with --no-pictures")
    results = stored(folder, out)

    from parttrack_cli.report.build import build  # loads matplotlib
    from parttrack_cli.report.presentation import Presentation

    with results.store.locked():
        notes = build(
            results,
            root,
            presentation=Presentation.of(results, **choices),
            to=to,
            pictures=pictures,
            videos=videos,
            other_videos=videos,
            jobs=cores(),
        )
    for line in [*notes, *results.damaged]:
        click.echo(line, err=True)
    click.echo((to or results.store.folder) / "report.html")
    if results.damaged:
        raise SystemExit(1)
