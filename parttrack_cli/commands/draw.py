"""parttrack draw"""

from pathlib import Path
from typing import Any

import click

from parttrack_cli import files
from parttrack_cli.commands import options
from parttrack_cli.commands.report import shared_options, stored
from parttrack_cli.errors import InputError


@click.command("draw")
@shared_options
@click.option(
    "--seq",
    "texts",
    multiple=True,
    required=True,
    metavar="NAME[:FRAMES]",
    help="A sequence, and its frames from 1, such as david:20,150,300 or david:100-200. May be repeated.",
)
@click.option(
    "--to",
    required=True,
    type=options.FILE,
    help="The figure (.pdf, .png, .jpg, .svg) or the video (.mp4, .mov, .mkv, .webm, .avi) to write.",
)
@click.option("--truth/--no-truth", default=True, help="Draw the true box or mask, in green.")
@click.option("--parts", is_flag=True, help="Draw the parts of trackers that have them.")
@click.option("--width", type=click.FloatRange(2, 20), default=7.0, help="In inches; a column has 3.25.")
@options.force_option
@options.data_options
def command(folder: Path | None, out: Path, to: Path, width: float, **choices: Any) -> None:
    """Draw stored boxes and masks on their frames, as a figure or a video. Nothing is tracked.

    FOLDER is the same as --out. Without FRAMES, a figure has evenly spaced frames, and a video has all.
    """
    results = stored(folder, out)

    from parttrack_cli.media.encoder import CODECS
    from parttrack_cli.paper.chapter import favourites
    from parttrack_cli.report import qualitative  # It loads matplotlib.
    from parttrack_cli.report.figures.painting import write_video

    suffixes = [*qualitative.FIGURES, *CODECS]
    if to.suffix.lower() not in suffixes:
        raise InputError(f"{to}: the name must end in one of {', '.join(suffixes)}")
    excerpts = qualitative.excerpts_of(results, favourites=favourites(results), **choices)
    for line in results.damaged:
        click.echo(line, err=True)
    with files.output(to) as draft:
        if to.suffix.lower() in CODECS:
            write_video(draft, excerpts)
        else:
            qualitative.write_figure(draft, excerpts, width)
    click.echo(to)
