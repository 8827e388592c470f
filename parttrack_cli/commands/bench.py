"""parttrack bench"""

from typing import Any

import click

from parttrack_cli.commands import options
from parttrack_cli.datasets.catalog import DataRoot, select
from parttrack_cli.errors import InputError
from parttrack_cli.evaluation.running.speed import time_updates
from parttrack_cli.progress import progress_bar
from parttrack_cli.report import terminal
from parttrack_cli.trackers import names as typed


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
@options.suite_option
@options.seqs_option
@click.option("--frames", "limit", type=click.IntRange(2), help="Use only this many frames of each sequence.")
@click.option("--threads", type=click.IntRange(1, 1024), default=1, help="The threads of each tracker.")
@options.json_option
@options.data_options
def command(
    trackers: tuple[str, ...],
    peers: tuple[str, ...],
    settings: dict[str, Any],
    suite: str | None,
    names: tuple[str, ...],
    limit: int | None,
    threads: int,
    as_json: bool,
    root: DataRoot,
) -> None:
    """Time trackers side by side: updates on decoded frames, by default with one thread each.

    Without --suite or --seq it uses the paper's sequences. --set and --config never apply to the peers.
    """
    sequences = select(suite, names, root).sequences
    timed = {}  # by its row's name, each tracker with all its settings
    for tracker in trackers:
        name, own = typed.split(tracker)
        full = typed.join(name, settings | own)
        timed[full if tracker in peers else tracker] = full
    timed |= {peer: peer for peer in peers}
    total = sum(min(len(one.frames), limit or len(one.frames)) for one in sequences)
    with progress_bar(total, "bench") as bar:
        updates, spent = time_updates(list(timed.values()), sequences, limit, threads, bar.update)
    if not updates:
        raise InputError("there is no second frame to time")
    seconds = dict(zip(timed, spent, strict=True))
    speeds = {name: {"fps": updates / s, "ratio": seconds[peers[0]] / s} for name, s in seconds.items()}
    if as_json:
        about = {"sequences": [one.annotation.id for one in sequences], "updates": updates, "peer": peers[0]}
        click.echo(terminal.as_json(about | {"trackers": speeds}))
        return
    rows = [
        [timed[name], f"{s['fps']:.0f}", f"{1000 / s['fps']:.3f}", f"{s['ratio']:.1f}"]
        for name, s in speeds.items()
    ]
    where = "1 sequence" if len(sequences) == 1 else f"{len(sequences)} sequences"
    click.echo(
        f"{updates} updates on {where}, {'one thread' if threads == 1 else f'{threads} threads'} each\n"
    )
    click.echo(terminal.table([["tracker", "frames/s", "ms/frame", f"x {peers[0]}"], *rows]))
