"""parttrack report"""

from pathlib import Path

import click

from parttrack_cli.commands import options
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.running.executors import cores
from parttrack_cli.evaluation.store import Store


@click.command("report")
@click.argument("folder", required=False, type=click.Path(file_okay=False, path_type=Path))
@options.out_option
@click.option(
    "--pictures/--no-pictures", default=True, help="Show the data sets' frames, where they are found."
)
@click.option(
    "--videos", is_flag=True, help="Also write a video of each sequence, with several trackers' boxes."
)
@options.data_options
def command(folder: Path | None, out: Path, pictures: bool, videos: bool, root: DataRoot) -> None:
    """Rebuild all tables, figures and report.html from stored runs. Nothing is tracked.

    FOLDER is the same as --out.
    """
    if (
        folder
        and click.get_current_context().get_parameter_source("out") is not click.core.ParameterSource.DEFAULT
    ):
        raise InputError("give the folder once: as FOLDER or with --out")
    if videos and not pictures:
        raise InputError("videos show frames, so --videos does not go with --no-pictures")
    store = Store(folder or out)
    if not store.has_runs():
        raise InputError(
            f"{store.folder} holds no stored runs; `parttrack eval`, `run` and `score` make them"
        )

    from parttrack_cli.report.build import build  # loads matplotlib

    with store.locked():
        built = build(store, root, pictures=pictures, videos=videos, other_videos=videos, jobs=cores())
    for line in built.notes + built.damaged:
        click.echo(line, err=True)
    click.echo(store.folder / "report.html")
    if built.damaged:
        raise SystemExit(1)
