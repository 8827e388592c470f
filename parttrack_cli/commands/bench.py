"""`parttrack bench`: time trackers side by side, on frames that are already decoded."""

import sys
import time
from contextlib import ExitStack, closing, redirect_stdout
from itertools import islice
from typing import Any

import click

from parttrack_cli import config
from parttrack_cli.commands import options
from parttrack_cli.data_root import DataRoot
from parttrack_cli.datasets.catalog import select
from parttrack_cli.datasets.sequence import Sequence
from parttrack_cli.errors import InputError, foreign_code
from parttrack_cli.evaluation.running.executors import limited_threads
from parttrack_cli.evaluation.running.plan import THREAD_VARIABLES
from parttrack_cli.evaluation.running.tracking import batches
from parttrack_cli.evaluation.wording import counted
from parttrack_cli.progress import progress_bar
from parttrack_cli.report import terminal
from parttrack_cli.trackers.launcher import Launcher
from parttrack_cli.trackers.names import join, split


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
    timed = {}  # Each tracker with all its settings, by the name under which the JSON lists it.
    for tracker in trackers:
        name, in_name = split(tracker)
        full_name = join(name, settings | in_name)
        timed[full_name if tracker in peers else tracker] = Launcher(full_name, {})
    timed |= {peer: Launcher(peer, {}) for peer in peers}
    lengths = [min(len(sequence.frames), limit or sys.maxsize) for sequence in sequences]
    updates = sum(lengths) - len(sequences)
    if not updates:
        raise InputError("there is no second frame to time")
    with config.environment(**dict.fromkeys(THREAD_VARIABLES, str(threads))), redirect_stdout(sys.stderr):
        seconds = _time_updates(timed, sequences, limit, threads, updates)
    speeds, rows = {}, [["tracker", "frames/s", "ms/frame", f"x {peers[0]}"]]
    for name, launcher in timed.items():
        fps, ratio = updates / seconds[name], seconds[peers[0]] / seconds[name]
        speeds[name] = {"fps": fps, "ratio": ratio}
        rows.append([launcher.name, f"{fps:.0f}", f"{1000 / fps:.3f}", f"{ratio:.1f}"])
    if as_json:
        about = {"sequences": [sequence.annotation.id for sequence in sequences], "updates": updates}
        click.echo(terminal.as_json(about | {"peer": peers[0], "trackers": speeds}))
    else:
        where, each = counted(len(sequences), "sequence"), counted(threads, "thread")
        click.echo(f"{updates} updates on {where}, {each} each\n\n{terminal.table(rows)}")


def _time_updates(
    timed: dict[str, Launcher], sequences: list[Sequence], limit: int | None, threads: int, updates: int
) -> dict[str, float]:
    """Return each tracker's seconds. They take turns, so the machine's changing load falls on all alike."""
    seconds = dict.fromkeys(timed, 0.0)
    with progress_bar(updates, "bench") as bar, foreign_code("a tracker failed: "), ExitStack() as stack:
        trackers = {name: stack.enter_context(closing(launcher.create())) for name, launcher in timed.items()}
        stack.enter_context(limited_threads(threads))
        for sequence in sequences:
            frames = islice(sequence.read(), limit)
            first = next(frames)
            for tracker in trackers.values():
                tracker.init(first, sequence.to_tracker(sequence.annotation.truth[0]))
            for batch in batches(frames):
                for name, tracker in trackers.items():
                    began = time.perf_counter()
                    for frame in batch:
                        tracker.update(frame)
                    seconds[name] += time.perf_counter() - began
                bar.update(len(batch))
    return seconds
