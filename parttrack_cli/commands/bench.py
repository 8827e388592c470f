"""parttrack bench"""

from typing import Any

import click

from parttrack_cli.commands import options, selection
from parttrack_cli.datasets.catalog import DataRoot
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.running.speed import time_updates
from parttrack_cli.progress import progress_bar
from parttrack_cli.report import terminal


@click.command("bench")
@options.tracker_option("trackers", multiple=True, default=["parttrack"])
@click.option(
    "--against",
    "peers",
    multiple=True,
    default=["cv-csrt", "cv-kcf"],
    metavar="NAME",
    help="The peers, timed in the same run. Ratios are to the first.",
)
@options.settings_options
@selection.suite_option
@selection.seqs_option
@click.option("--frames", "limit", type=click.IntRange(2), help="Use only this many frames of each sequence.")
@options.json_option
@options.data_options
def command(
    trackers: tuple[str, ...],
    peers: tuple[str, ...],
    settings: dict[str, Any],
    suite: str | None,
    names: tuple[str, ...],
    limit: int | None,
    as_json: bool,
    root: DataRoot,
) -> None:
    """Time trackers side by side: updates on decoded frames, one thread each.

    Without --suite or --seq it uses the paper's sequences. Settings never apply to the peers.
    """
    sequences = selection.select(suite, names, root).sequences
    timed: dict[str, dict[str, Any]] = dict.fromkeys(trackers, settings) | {peer: {} for peer in peers}
    updates, seconds = 0, dict.fromkeys(timed, 0.0)
    with progress_bar(
        sum(min(len(one.frames), limit or len(one.frames)) for one in sequences), "bench"
    ) as bar:
        for sequence in sequences:
            count, spent = time_updates(timed, sequence, limit, bar.update)
            updates, seconds = updates + count, {name: seconds[name] + spent[name] for name in timed}
    if not updates:
        raise InputError("there is no second frame to time")
    speeds = {name: {"fps": updates / s, "ratio": seconds[peers[0]] / s} for name, s in seconds.items()}
    if as_json:
        about = {"sequences": [one.source for one in sequences], "updates": updates, "peer": peers[0]}
        click.echo(terminal.as_json(about | {"trackers": speeds}))
        return
    rows = [
        [name, f"{s['fps']:.0f}", f"{1000 / s['fps']:.3f}", f"{s['ratio']:.1f}"] for name, s in speeds.items()
    ]
    click.echo(
        f"{updates} updates on {len(sequences)} sequence{'s' * (len(sequences) != 1)}, one thread each\n"
    )
    click.echo(terminal.table([["tracker", "frames/s", "ms/frame", f"x {peers[0]}"], *rows]))
