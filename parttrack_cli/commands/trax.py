"""`parttrack trax`: serve a tracker to the VOT toolkit."""

from typing import Any

import click

from parttrack_cli.commands.options import seed_option, settings_options, tracker_option
from parttrack_cli.live.launcher import Launcher
from parttrack_cli.live.serve import serve


@click.command()
@tracker_option(default="plus")
@settings_options
@seed_option
def command(tracker: str, settings: dict[str, Any], seed: int) -> None:
    """Serve a tracker to the VOT toolkit.

    It speaks TraX on standard input and output. Name it in trackers.ini, with `protocol = trax` and
    `command = parttrack trax`.
    """
    serve(Launcher(tracker, settings, seed))
