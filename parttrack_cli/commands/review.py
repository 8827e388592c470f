"""`parttrack review`: label a video in the browser."""

from contextlib import suppress
from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.commands.track import backwards_option, fps_option, source_argument
from parttrack_cli.live.page.server import review
from parttrack_cli.trackers.launcher import Launcher


@click.command()
@source_argument
@click.option("--keys", type=options.FILE, help="The file to open or begin. Default: SOURCE.keys.csv.")
@backwards_option
@click.option("--label", default="", help="The class of the objects that you draw.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="0 takes a free one.")
@click.option("--browser/--no-browser", default=True, help="Open the page's address.")
@fps_option
@options.tracker_option(default="plus")
@options.settings_options
@options.seed_option
def command(label: str, tracker: str, settings: dict[str, Any], seed: int, **others: Any) -> None:
    """Label a video in the browser: draw boxes, and correct the tracks.

    SOURCE is a video file, a folder of images or a multi-page TIFF. Every edit is saved at once, in a file
    from which `track --keys` gives the same boxes. End with Finish or Ctrl-C.
    """
    with suppress(KeyboardInterrupt):
        review(launcher=Launcher(tracker, settings, seed), labels=[label], **others)
